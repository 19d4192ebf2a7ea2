//! Format 1 had no indexes for searches, and kept business keys and ends under other numbers.

use std::sync::Arc;

use thresher_runtime::Place;
use thresher_store::RowChange;

use super::Upgrade;
use crate::actor::Actors;
use crate::error::{ErrorKind, Result};
use crate::storage::PAGE;
use crate::tables::{
    BusinessKeys, Ended, Field, Incidents, Instances, Row, Table, Tasks, Terms, Variables,
};

impl Upgrade<'_> {
    pub(super) async fn index(&self, actors: &Actors) -> Result<()> {
        let catalog = actors.catalog.current().await?;
        let process_of =
            |place: &Place| catalog.definition(place.definition).map_or("", |it| it.process_id());
        self.derive(|row: Row<BusinessKeys>, rows| {
            rows.extend((row.id() == 0).then_some(RowChange::Delete(row.0.key)));
            Ok(())
        })
        .await?;
        self.derive(|row: Row<Ended>, rows| {
            if row.id() == 0 {
                rows.extend([
                    Ended::put(row.root(), true, row.time(), None)?,
                    RowChange::Delete(row.0.key),
                ]);
            }
            Ok(())
        })
        .await?;
        self.derive(|row: Row<Instances>, rows| {
            let stored = row.body()?;
            let summary = &stored.summary;
            rows.extend(BusinessKeys::put(summary));
            Terms::of_instance(summary, rows);
            for (name, value) in stored.variables.iter().filter(|_| !summary.repeated) {
                rows.push(Variables::put(summary.id.numbers(), name, value, summary.started)?);
            }
            Ok(())
        })
        .await?;
        self.derive(|row: Row<Tasks>, rows| {
            row.body().map(|it| Terms::of_task(&it, process_of(&it.place), rows))
        })
        .await?;
        self.derive(|row: Row<Incidents>, rows| {
            row.body().map(|it| Terms::of_incident(&it, process_of(&it.place), rows))
        })
        .await?;

        let mut roots = self.storage.scan(Instances::select(None, false));
        while let page @ [_, ..] = &roots.next_page().await?[..] {
            let mut rows = Vec::new();
            for root in page.iter().map(Row::root) {
                match rows_of_tree(actors, root).await {
                    // A damaged instance must not keep the store from opening.
                    Err(error)
                        if matches!(error.kind(), ErrorKind::Unusable | ErrorKind::Unknown) => {}
                    own => rows.extend(own?),
                }
            }
            self.commit(rows).await?;
        }
        Ok(())
    }

    /// Writes what follows from each row of a table. One that is damaged is passed over.
    async fn derive<T: Table>(
        &self,
        derive: impl Fn(Row<T>, &mut Vec<RowChange>) -> Result<()>,
    ) -> Result<()> {
        let mut scan = self.storage.scan(T::all().limit(PAGE));
        loop {
            let (page, mut rows) = (scan.next_page().await?, Vec::new());
            if page.is_empty() {
                return Ok(());
            }
            page.into_iter().for_each(|row| drop(derive(row, &mut rows)));
            self.commit(rows).await?;
        }
    }
}

async fn rows_of_tree(actors: &Actors, root: u64) -> Result<Vec<RowChange>> {
    let records = actors.storage.store.records(root).await?;
    let (loaded, mut rows) = actors.restore(root, records, Arc::default()).await?;
    if !loaded.view().repeated_calls(loaded.instance.id(), 1).is_empty() {
        rows.push(Field::RepeatedCalls.set((root, 0), Some(0)));
    }
    Ok(rows)
}
