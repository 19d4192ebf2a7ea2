//! What SQLite and PostgreSQL have in common: their tables are alike, and so is the SQL that reads
//! them. Text is stored as bytes, so that it may hold NUL and sorts the same everywhere.

use std::cmp::Ordering;

use smol_str::SmolStr;

use crate::limits::{MAX_KEY, MAX_NUMBER};
use crate::{Error, ErrorKind, FORMAT_VERSION, Order, Query, RowKey};

pub(crate) const RECORDS: &str = "SELECT key, bytes FROM records WHERE instance = $1 ORDER BY key";

/// Changes nothing, and returns nothing, where the sum would overflow.
pub(crate) const RESERVE: &str = "UPDATE thresher SET reserved = reserved + $1 \
    WHERE reserved < 9223372036854775807 - $1 RETURNING reserved - $1 + 1";

/// True of every row that has a label. The index by time is declared for those, so a planner takes
/// that index only for a statement that asks for it, however misleading its statistics are.
const BY_TIME: &str = "length(label) >= 0";

/// A transaction takes in further waiting batches until it has this many bytes.
pub(crate) const GROUP_BYTES: usize = 8 << 20;
/// How many batches may wait before their callers have to.
pub(crate) const QUEUE_LENGTH: usize = 4096;

/// How many of the first things of these sizes share a statement: at least one, if there is any.
#[cfg(feature = "postgres")]
pub(crate) fn group_length(sizes: impl Iterator<Item = usize>) -> usize {
    let before = sizes.scan(0, |total, size| Some(std::mem::replace(total, *total + size)));
    before.take_while(|before| *before < GROUP_BYTES).count()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Parameter {
    Number(i64),
    Bytes(Vec<u8>),
}

impl Parameter {
    /// A number too large to be stored becomes a negative one, which no row has.
    fn exactly(number: u64) -> Self {
        Self::Number(number.cast_signed())
    }

    fn at_most(number: u64) -> Self {
        Self::exactly(number.min(MAX_NUMBER))
    }

    fn text(text: &SmolStr) -> Self {
        Self::Bytes(text.as_bytes().to_vec())
    }
}

/// A query as a statement. Its text depends only on the query's shape, so it can be cached.
pub(crate) struct Select {
    pub(crate) text: String,
    pub(crate) parameters: Vec<Parameter>,
}

impl Select {
    /// Yields the columns instance, id, name, label, at and body.
    pub(crate) fn rows(query: &Query) -> Self {
        let mut select = Self::matching("instance, id, name, label, at, body", query);
        let order = match query.order {
            Order::Key => "instance, id, name",
            Order::KeyDescending => "instance DESC, id DESC, name DESC",
            Order::Time => "at, instance, id, name",
            Order::TimeDescending => "at DESC, instance DESC, id DESC, name DESC",
        };
        let limit = select.bind(Parameter::at_most(query.limit as u64));
        select.text += &format!(" ORDER BY {order} LIMIT {limit}");
        select
    }

    pub(crate) fn count(query: &Query) -> Self {
        Self::matching("count(*)", query)
    }

    fn matching(columns: &str, query: &Query) -> Self {
        let mut select = Self {
            text: format!("SELECT {columns} FROM list_rows WHERE list = $1"),
            parameters: vec![Parameter::Number(query.table.0.into())],
        };
        let filters = [
            ("instance", query.instance.map(Parameter::exactly)),
            ("id", query.id.map(Parameter::exactly)),
            ("name", query.name.as_ref().map(Parameter::text)),
            ("label", query.label.as_ref().map(Parameter::text)),
        ];
        for (column, value) in &filters {
            if let Some(value) = value {
                let value = select.bind(value.clone());
                select.text += &format!(" AND {column} = {value}");
            }
        }
        if query.name.is_some() && query.label.is_some() && query.instance.is_none() {
            select.text += &format!(" AND {BY_TIME}");
        }
        select.skip_to_cursor(query, &filters);
        select
    }

    /// Columns that a filter pins are compared here, because a database seeks in an index only
    /// for a comparison that starts at the first free column.
    fn skip_to_cursor(&mut self, query: &Query, filters: &[(&str, Option<Parameter>)]) {
        let Some((at, key)) = &query.after else { return };
        let cursor = [
            ("at", Parameter::Number(*at)),
            ("instance", Parameter::at_most(key.instance)),
            ("id", Parameter::at_most(key.id)),
            ("name", Parameter::text(&key.name)),
        ];
        let (mut free, sign, later) = match query.order {
            Order::Time => (&cursor[..], '>', Ordering::Greater),
            Order::TimeDescending => (&cursor[..], '<', Ordering::Less),
            Order::Key => (&cursor[1..], '>', Ordering::Greater),
            Order::KeyDescending => (&cursor[1..], '<', Ordering::Less),
        };
        while let [(column, value), rest @ ..] = free {
            let filter = filters.iter().find(|(filtered, _)| filtered == column);
            match filter.and_then(|(_, pinned)| Some(pinned.as_ref()?.cmp(value))) {
                Some(Ordering::Equal) => free = rest,
                Some(order) if order == later => return,
                Some(_) => free = &[],
                None => break,
            }
        }
        if free.is_empty() {
            self.text += " AND false";
            return;
        }
        let (columns, values): (Vec<_>, Vec<_>) =
            free.iter().map(|(column, value)| (*column, self.bind(value.clone()))).unzip();
        self.text += &format!(" AND ({}) {sign} ({})", columns.join(", "), values.join(", "));
    }

    fn bind(&mut self, value: Parameter) -> String {
        self.parameters.push(value);
        format!("${}", self.parameters.len())
    }
}

/// The values of list, instance, id and name.
pub(crate) fn key_columns(key: &RowKey) -> (i64, i64, i64, &[u8]) {
    (key.table.0.into(), key.instance.cast_signed(), key.id.cast_signed(), key.name.as_bytes())
}

/// The least key that sorts after every key with this prefix.
pub(crate) fn prefix_end(prefix: &[u8]) -> Vec<u8> {
    match prefix.iter().rposition(|byte| *byte < u8::MAX) {
        Some(last) => [&prefix[..last], &[prefix[last] + 1]].concat(),
        None => vec![u8::MAX; MAX_KEY + 1],
    }
}

/// The steps that bring a store of some format up to date, of one step for each format.
pub(crate) fn missing_steps<'a>(
    steps: &'a [&'a str; FORMAT_VERSION as usize],
    format: u32,
    place: &str,
) -> Result<&'a [&'a str], Error> {
    steps.get(format as usize..).ok_or_else(|| {
        let cause = format!(
            "a newer release wrote it in format {format}, and this one knows up to {FORMAT_VERSION}"
        );
        Error::at(ErrorKind::Unusable, place, cause)
    })
}

pub(crate) fn no_store(place: &str) -> Error {
    Error::at(ErrorKind::Unusable, place, "there is no store here")
}

pub(crate) fn read_only(place: &str) -> Error {
    Error::at(ErrorKind::Unusable, place, "it was opened only for reading")
}

pub(crate) fn closed(place: &str) -> Error {
    Error::at(ErrorKind::Unavailable, place, "it is closed")
}
