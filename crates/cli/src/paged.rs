//! Lists on their way to the store and from it, a page at a time.

use anyhow::{Context, Result};
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use thresher::{Engine, Map, Value};
use tokio::runtime::Handle;

use crate::signals::{Signals, Stopped};

/// Writes a list for an instance to take. After a failure or a signal, nothing of it is left.
pub(crate) async fn upload(
    engine: &Engine,
    signals: &mut Signals,
    items: impl Iterator<Item = Result<Value>>,
) -> Result<Value> {
    let mut list = engine.new_list();
    let fill = async {
        for item in items {
            list.push(item?).await.context("cannot store the items")?;
        }
        anyhow::Ok(())
    };
    let filled = tokio::select! {
        biased;
        signal = signals.next() => Err(Stopped(signal).into()),
        filled = fill => filled,
    };
    match filled {
        Ok(()) => list.finish().await.context("cannot store the items"),
        Err(error) => {
            // If the store cannot be written now, its next engine deletes the list.
            drop(list.discard().await);
            Err(error)
        }
    }
}

/// Reads a list at rising indexes.
pub(crate) struct ListCursor<'a> {
    engine: &'a Engine,
    list: &'a Value,
    first: u64,
    items: Vec<Value>,
}

impl<'a> ListCursor<'a> {
    pub(crate) fn new(engine: &'a Engine, list: &'a Value) -> Self {
        Self { engine, list, first: 0, items: Vec::new() }
    }

    pub(crate) async fn get(&mut self, index: u64) -> Result<Option<&Value>> {
        if !(self.first..self.first + self.items.len() as u64).contains(&index) {
            (self.first, self.items) = (index, self.engine.read_list(self.list, index).await?);
        }
        Ok(self.items.get((index - self.first) as usize))
    }
}

/// Variables whose long lists are read as they are serialized. That blocks its thread.
pub(crate) struct PagedVariables {
    pub(crate) engine: Engine,
    pub(crate) variables: Map,
}

impl PagedVariables {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, impl Serialize)> {
        self.variables.iter().map(|(name, value)| (name.as_str(), PagedValue(&self.engine, value)))
    }
}

impl Serialize for PagedVariables {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

struct PagedValue<'a>(&'a Engine, &'a Value);

impl Serialize for PagedValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(engine, list @ Value::Paged(_)) = self else {
            return self.1.serialize(serializer);
        };
        let (mut sequence, mut read) = (serializer.serialize_seq(None)?, 0);
        loop {
            let page = wait_for(engine.read_list(list, read)).map_err(S::Error::custom)?;
            if page.is_empty() {
                return sequence.end();
            }
            page.iter().try_for_each(|item| sequence.serialize_element(item))?;
            read += page.len() as u64;
        }
    }
}

/// For a serializer, which cannot await.
pub(crate) fn wait_for<T>(read: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| Handle::current().block_on(read))
}
