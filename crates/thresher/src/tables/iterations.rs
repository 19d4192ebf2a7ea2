//! Loops and fan-outs, and the rows of their iterations that have ended.
//!
//! Ordinals are cut into pages. What one commit ends in one page is one row, named by its lowest
//! ordinal. So a commit writes only what is new, and a page is a range of keys.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp, Value};
use thresher_runtime::{FanOutRecord, IterationRow, RowRun, RowState};
use thresher_store::RowChange;

use super::{FanOuts, Iterations, Row, Select, Table, key, put_unlabelled, row};
use crate::error::Result;

const PAGE: u64 = 1024;

/// The states that a row can end in. Their positions are stored.
const ENDINGS: [RowState; 4] =
    [RowState::Completed, RowState::Failed, RowState::Skipped, RowState::Cancelled];

/// A [`RowRun`]: its first ordinal, ending, item, result, error, attempts, the start and the duration
/// in microseconds, its length, and whether the item was mended. There can be millions of these, so
/// their fields have no names.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredRun(
    u64,
    u8,
    Option<Value>,
    Option<Value>,
    Option<String>,
    u32,
    Option<i64>,
    Option<u64>,
    u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")] bool,
);

impl StoredRun {
    fn new(row: IterationRow, length: u64) -> Self {
        let IterationRow { ordinal, state, item, result, error, attempts, is_mended, .. } = row;
        let ending = ENDINGS.iter().position(|it| *it == state).unwrap_or(ENDINGS.len()) as u8;
        let started = row.started.map(|it| it.as_microsecond());
        let micros = row.duration.map(|it| it.as_micros() as u64);
        Self(ordinal, ending, item, result, error, attempts, started, micros, length, is_mended)
    }

    /// Its rows that have one of these ordinals.
    pub(crate) fn rows(self, ordinals: Range<u64>) -> impl Iterator<Item = IterationRow> {
        let Self(first, ending, item, result, error, attempts, started, micros, length, is_mended) =
            self;
        let state = ENDINGS.get(usize::from(ending)).copied().unwrap_or(RowState::Cancelled);
        let mut row = IterationRow::untried(first, state, item);
        (row.result, row.error, row.attempts, row.is_mended) = (result, error, attempts, is_mended);
        row.started = started.and_then(|it| Timestamp::from_microsecond(it).ok());
        row.duration = micros.map(Duration::from_micros);
        let own = first.max(ordinals.start)..first.saturating_add(length).min(ordinals.end);
        own.map(move |ordinal| with_ordinal(row.clone(), ordinal))
    }
}

fn with_ordinal(mut row: IterationRow, ordinal: u64) -> IterationRow {
    row.ordinal = ordinal;
    row
}

/// A run in parts, none of which crosses the end of a page.
fn by_page(RowRun { first, length }: RowRun) -> impl Iterator<Item = StoredRun> {
    let (mut next, end) = (first.ordinal, first.ordinal + length);
    std::iter::from_fn(move || {
        let start = Some(next).filter(|start| *start < end)?;
        next = end.min(start - start % PAGE + PAGE);
        Some(StoredRun::new(with_ordinal(first.clone(), start), next - start))
    })
}

impl FanOuts {
    pub(crate) fn put(record: &FanOutRecord) -> Result<RowChange> {
        let key = key::<Self>((record.token.root().numbers().0, record.number));
        row::<Self>(key, "", record.started, record).map(RowChange::Put)
    }
}

/// Text that sorts as the ordinals do.
fn name_of(ordinal: u64) -> Name {
    thresher_data_plane::smol_str::format_smolstr!("{ordinal:016x}")
}

impl Iterations {
    /// `numbers` are those of the root instance and of the activation.
    pub(crate) fn put(
        numbers: (u64, u64),
        mut ended: Vec<RowRun>,
        into: &mut Vec<RowChange>,
    ) -> Result<()> {
        ended.sort_unstable_by_key(|run| run.first.ordinal);
        let mut ended = ended.into_iter().flat_map(by_page).peekable();
        while let Some(first) = ended.peek().map(|it| it.0) {
            let is_in_page = |it: &StoredRun| it.0 / PAGE == first / PAGE;
            let page = std::iter::from_fn(|| ended.next_if(is_in_page)).collect();
            let key = key::<Self>(numbers).named(name_of(first));
            into.push(put_unlabelled::<Self>(key, Timestamp::UNIX_EPOCH, &page)?);
        }
        Ok(())
    }

    /// The row of an iteration that has ended before. It is read after those that may have its
    /// earlier endings.
    pub(crate) fn put_again(
        numbers: (u64, u64),
        revision: u64,
        ended: IterationRow,
    ) -> Result<RowChange> {
        let key = key::<Self>(numbers).named(format!("{}-{revision:016x}", name_of(ended.ordinal)));
        let body = vec![StoredRun::new(ended, 1)];
        put_unlabelled::<Self>(key, Timestamp::UNIX_EPOCH, &body)
    }

    /// The rows from the page of an ordinal on.
    pub(crate) fn from_page_of(record: &FanOutRecord, ordinal: u64) -> Select<Self> {
        let numbers = (record.token.root().numbers().0, record.number);
        let before = (ordinal - ordinal % PAGE).checked_sub(1);
        let after = before.map(|it| (0, key::<Self>(numbers).named(name_of(it))));
        Self::all()
            .of_root(Some(numbers.0))
            .with(|query| (query.id, query.after) = (Some(numbers.1), after))
    }
}

impl Row<Iterations> {
    pub(crate) fn lowest_ordinal(&self) -> u64 {
        u64::from_str_radix(self.name().split('-').next().unwrap_or_default(), 16)
            .unwrap_or(u64::MAX)
    }
}
