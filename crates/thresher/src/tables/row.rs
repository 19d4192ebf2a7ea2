//! The store's rows and queries, with the type of their table, and the encoding of bodies.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use thresher_data_plane::{Name, Timestamp};
use thresher_store::{self as store, Query, RowKey};

use super::Table;
use crate::error::{Error, ErrorKind, Result};

/// Room for most bodies, so that they are written without growing.
const USUAL_BODY: usize = 256;

/// MessagePack with named fields.
pub(crate) fn encode(body: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(USUAL_BODY);
    rmp_serde::encode::write_named(&mut bytes, body)
        .map_err(|cause| ErrorKind::Invalid.because(format!("it cannot be stored: {cause}")))?;
    Ok(bytes)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8], what: impl Fn() -> String) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|cause| damaged(&what(), &cause))
}

fn damaged(what: &str, cause: &rmp_serde::decode::Error) -> Error {
    ErrorKind::Unusable.because(format!("{what} is damaged: {cause}"))
}

/// A query of one table.
pub(crate) struct Select<T>(pub(crate) Query, PhantomData<fn() -> T>);

impl<T> Clone for Select<T> {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl<T> Select<T> {
    pub(super) fn new(query: Query) -> Self {
        Self(query, PhantomData)
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Query)) -> Self {
        change(&mut self.0);
        self
    }

    pub(crate) fn of_root(self, root: Option<u64>) -> Self {
        self.with(|query| query.instance = root)
    }

    pub(crate) fn limit(self, limit: usize) -> Self {
        self.with(|query| query.limit = limit)
    }
}

/// A row that was read from one table.
pub(crate) struct Row<T>(pub(crate) store::Row, PhantomData<fn() -> T>);

impl<T: Table> Row<T> {
    pub(crate) fn new(row: store::Row) -> Self {
        Self(row, PhantomData)
    }

    /// The number of the root instance that it belongs to.
    pub(crate) fn root(&self) -> u64 {
        self.0.key.instance
    }

    pub(crate) fn id(&self) -> u64 {
        self.0.key.id
    }

    pub(crate) fn name(&self) -> &Name {
        &self.0.key.name
    }

    pub(crate) fn time(&self) -> Timestamp {
        Timestamp::from_microsecond(self.0.at).unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn body(&self) -> Result<T::Body> {
        let RowKey { instance, id, .. } = self.0.key;
        let what = || format!("row {instance}-{id} of the store's table {:?}", T::NAME);
        T::decode_body(&self.0.body).map_err(|cause| damaged(&what(), &cause))
    }
}
