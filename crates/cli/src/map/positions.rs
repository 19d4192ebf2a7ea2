//! Which positions of the input the ordinals of a part stand for.

use std::ops::Range;

use thresher::data::List;
use thresher::{Map, Value};

const ORDINALS: &str = "ordinals";
const POSITIONS: &str = "positions";

/// Rising positions, as ranges. Appended items are one range, however many they are.
#[derive(Default)]
pub(super) struct Positions(Vec<Range<u64>>);

impl Positions {
    pub(super) fn add(&mut self, range: Range<u64>) {
        match self.0.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.0.push(range),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn contains(&self, position: u64) -> bool {
        let index = self.0.partition_point(|range| range.end <= position);
        self.0.get(index).is_some_and(|range| range.contains(&position))
    }

    /// Each range, after the ordinal of its start.
    pub(super) fn with_ordinals(&self) -> impl Iterator<Item = (u64, Range<u64>)> {
        self.0.iter().scan(0, |next, range| {
            Some((std::mem::replace(next, *next + range.end - range.start), range.clone()))
        })
    }

    /// The first ordinal and the first position of each range. Inside a map they are never paged,
    /// so each job can look up its own.
    pub(super) fn to_value(&self) -> Value {
        let number = |it: u64| Value::from(it.cast_signed());
        let (ordinals, positions): (Vec<_>, Vec<_>) =
            self.with_ordinals().map(|(first, range)| (number(first), number(range.start))).unzip();
        Map::from_iter([(ORDINALS, ordinals), (POSITIONS, positions)]).into()
    }

    /// Reads those of a part with this many items.
    pub(super) fn from_value(value: &Value, count: u64) -> Option<Self> {
        let (ordinals, positions) = columns(value)?;
        let ranges = (0..ordinals.len()).map(|index| {
            let length = number_at(ordinals, index + 1).unwrap_or(count);
            let length = length.checked_sub(number_at(ordinals, index)?)?;
            number_at(positions, index).map(|start| start..start.saturating_add(length))
        });
        ranges.collect::<Option<_>>().map(Self)
    }

    /// Looks up one ordinal in what [`Self::to_value`] made.
    pub(super) fn of_ordinal(value: &Value, ordinal: u64) -> Option<u64> {
        let (ordinals, positions) = columns(value)?;
        let is_begun = |first: &Value| first.as_i64() <= Some(ordinal.cast_signed());
        let index = ordinals.partition_point(is_begun).checked_sub(1)?;
        Some(number_at(positions, index)? + ordinal - number_at(ordinals, index)?)
    }
}

fn columns(value: &Value) -> Option<(&List, &List)> {
    let column = |name| value.as_map()?.get(name)?.as_list();
    column(ORDINALS).zip(column(POSITIONS))
}

fn number_at(list: &List, index: usize) -> Option<u64> {
    list.get(index)?.as_i64()?.try_into().ok()
}
