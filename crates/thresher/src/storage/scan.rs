//! Reading many rows without holding them all.

use thresher_store::{Query, Store};

use crate::error::Result;
use crate::tables::{Row, Select, Table};

/// The most rows that one query reads.
pub(crate) const PAGE: usize = 256;

/// Reads a query's rows a page at a time; its limit is the size of a page.
pub(crate) struct Scan<'a, T> {
    store: &'a dyn Store,
    query: Option<Query>,
    page: std::vec::IntoIter<Row<T>>,
}

impl<'a, T: Table> Scan<'a, T> {
    pub(super) fn new(store: &'a dyn Store, select: Select<T>) -> Self {
        let limit = select.0.limit.clamp(1, PAGE);
        Self { store, query: Some(select.0.limit(limit)), page: Vec::new().into_iter() }
    }

    /// Goes through rows that have been read already.
    pub(crate) fn of_rows(store: &'a dyn Store, rows: Vec<Row<T>>) -> Self {
        Self { store, query: None, page: rows.into_iter() }
    }

    /// Empty at the end, and after an error.
    pub(crate) async fn next_page(&mut self) -> Result<Vec<Row<T>>> {
        let Some(mut query) = self.query.take() else { return Ok(Vec::new()) };
        let rows = self.store.rows(&query).await?;
        if let Some(last) = rows.last().filter(|_| rows.len() == query.limit) {
            query.after = Some((last.at, last.key.clone()));
            self.query = Some(query);
        }
        Ok(rows.into_iter().map(Row::new).collect())
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Row<T>>> {
        if self.page.len() == 0 {
            self.page = self.next_page().await?.into_iter();
        }
        Ok(self.page.next())
    }
}
