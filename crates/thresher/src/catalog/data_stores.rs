//! The values of BPMN data stores, which all instances read.

use parking_lot::Mutex;
use thresher_data_plane::{Map, Name, Source, Value};

#[derive(Debug, Default)]
pub(crate) struct DataStoreValues {
    values: Mutex<Map>,
    order: tokio::sync::Mutex<()>,
}

impl DataStoreValues {
    /// Held from before a data store is written or read until its value is set here, so that an
    /// older value never replaces a newer one.
    pub(crate) async fn lock(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.order.lock().await
    }

    pub(crate) fn set(&self, name: Name, value: Value) {
        self.values.lock().insert(name, value);
    }
}

impl Source for DataStoreValues {
    fn read(&self, path: &[Name]) -> Option<Value> {
        let (store, within) = path.split_first()?;
        self.values.lock().get(store)?.at(within).cloned()
    }
}
