//! A store for one scenario, which outlasts its engines and nothing else.

use std::sync::Arc;

use tempfile::TempDir;
use thresher::store::{self, MemoryStore, Store};

use crate::error::{StepError, StepResult};

pub(crate) enum Storage {
    Memory(Arc<MemoryStore>),
    Sqlite(TempDir),
    #[cfg(feature = "postgres")]
    Postgres(store::Scratch),
}

impl Storage {
    pub(crate) fn in_memory() -> Self {
        Self::Memory(Arc::new(MemoryStore::new()))
    }

    pub(crate) fn on_sqlite() -> StepResult<Self> {
        let folder = TempDir::with_prefix("thresher-scenario-");
        folder
            .map(Self::Sqlite)
            .map_err(|cause| StepError::Failed(format!("cannot make a temporary store: {cause}")))
    }

    /// An empty store of the kind that a location names. What is at the location stays untouched.
    pub(crate) async fn of_same_kind(location: &str) -> StepResult<Self> {
        match location.split_once("://") {
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => {
                Ok(Self::Postgres(store::PostgresStore::scratch(location).await?))
            }
            #[cfg(not(feature = "postgres"))]
            Some(("postgres" | "postgresql", _)) => {
                crate::error::failed("this program was built without the feature `postgres`")
            }
            _ => Self::on_sqlite(),
        }
    }

    pub(crate) async fn open(&self) -> StepResult<Arc<dyn Store>> {
        Ok(match self {
            Self::Memory(store) => store.clone(),
            Self::Sqlite(folder) => {
                store::open(&folder.path().join("scenario.db").to_string_lossy()).await?
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(scratch) => store::open(scratch.url()).await?,
        })
    }

    pub(crate) async fn remove(self) -> StepResult {
        #[cfg(feature = "postgres")]
        if let Self::Postgres(scratch) = self {
            scratch.remove().await?;
        }
        Ok(())
    }
}
