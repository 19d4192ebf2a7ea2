//! Where a Thresher engine keeps its state: one contract, [`Store`], and its back ends.
//!
//! A store holds two things. *Records* are an instance's private state, as small keyed pieces
//! that only its owner reads. *Rows* are what must be found without loading an instance, in
//! numbered [tables](Table) whose meaning is the engine's. One [`Batch`] changes both, all or nothing.
//!
//! This crate knows nothing of BPMN: keys and bodies are bytes that it never looks into.
//!
//! [`MemoryStore`] is always there. The features `sqlite` and `postgres` add `SqliteStore` and
//! `PostgresStore`, which need a tokio runtime of either flavour; [`open`] picks one by location.
//!
//! ```
//! use thresher_store::{Acquired, Batch, ErrorKind, Lease, MemoryStore, RecordChange, Store};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), thresher_store::Error> {
//! let store = MemoryStore::new();
//! let instance = store.reserve(1).await?;
//!
//! let mut batch = Batch::default();
//! batch.lease = Some(Lease::first(instance));
//! batch.creates = true;
//! batch.records.push(RecordChange::Put(b"token".to_vec(), b"at the start".to_vec()));
//! store.commit(batch.clone()).await?;
//!
//! // Whoever acquires the instance gets its records, and shuts the earlier owner out.
//! assert!(matches!(store.acquire(instance).await?, Acquired::Owned(_, it) if it.len() == 1));
//! batch.creates = false;
//! assert_eq!(store.commit(batch).await.unwrap_err().kind(), ErrorKind::Conflict);
//! # Ok(())
//! # }
//! ```

mod batch;
mod cluster;
mod contract;
mod error;
mod limits;
mod location;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod row;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use async_trait::async_trait;
pub use batch::{Batch, Lease, RecordChange, RowChange};
pub use cluster::ClusterNodeId;
#[doc(hidden)]
pub use cluster::{Call, Cluster, Hint};
pub use contract::{Acquired, Durability, Record, Store};
pub use error::{Error, ErrorKind};
pub use location::{display_location, open, open_read_only};
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
#[cfg(feature = "postgres")]
#[doc(hidden)]
pub use postgres::{Scratch, Traffic};
pub use row::{Order, Query, Row, RowKey, Table};
pub use smol_str::SmolStr;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;

/// The version of the stored format that this release writes, and the newest that it opens.
pub const FORMAT_VERSION: u32 = 2;
