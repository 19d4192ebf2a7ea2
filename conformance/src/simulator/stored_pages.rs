//! Gives a restored instance the pages that are on the disk, without an engine.

use serde::Deserialize;
use thresher::TableName;
use thresher::store::Row;
use thresher_data_plane::{List, ListId, PageError, PageSizes, PageStore, PagedList, Value};
use thresher_runtime::{Host, TimeLeft};

use super::Disk;

#[derive(Deserialize)]
struct Fragment {
    runs: Vec<(u64, Vec<Value>)>,
}

pub(super) struct StoredPages(Vec<Row>);

impl StoredPages {
    pub(super) fn of(disk: &Disk) -> Self {
        Self(disk.rows(TableName::Pages))
    }
}

impl PageStore for StoredPages {
    fn sizes(&self) -> PageSizes {
        PageSizes::default()
    }

    fn read(&self, list: &PagedList, index: u64) -> Result<(u64, List), PageError> {
        let is_own =
            |row: &&Row| list.id() == Some(ListId { owner: row.key.instance, number: row.key.id });
        let fragments = self
            .0
            .iter()
            .filter(is_own)
            .flat_map(|row| rmp_serde::from_slice::<Fragment>(&row.body));
        let mut runs = fragments.flat_map(|fragment| fragment.runs);
        match runs.find(|(first, items)| (*first..first + items.len() as u64).contains(&index)) {
            Some((first, items)) => Ok((first, items.into())),
            None if list.is_sparse() => Ok((index, vec![Value::Null].into())),
            None => Err(PageError::Unusable(format!("item {index} of a list is missing"))),
        }
    }

    fn write(&self, _: Option<ListId>, _: u64, _: &List) -> Result<Option<ListId>, PageError> {
        Ok(None)
    }
}

impl Host for StoredPages {
    fn check_time(&self) -> TimeLeft {
        TimeLeft::Plenty
    }
}
