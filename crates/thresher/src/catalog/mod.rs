//! The deployed processes, and the values of their data stores.

mod bundle;
mod content;
mod data_stores;
mod decision;
mod deployment;
mod eviction;
mod loader;
mod outline;
mod snapshot;
mod source;

use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt};
use parking_lot::Mutex;
use thresher_runtime::{Detail, Environment, InstanceId};

pub use self::bundle::Bundle;
use self::data_stores::DataStoreValues;
pub use self::decision::DecisionDefinition;
pub use self::deployment::{Definition, Deployed, Deployment};
pub(crate) use self::loader::Loader;
pub(crate) use self::snapshot::CatalogSnapshot;
use crate::error::Result;
use crate::memory::Memory;
use crate::storage::Storage;
use crate::tables::{CatalogChanges, DataStores, Deployments, Instances, Table};
use crate::tenants::Tenants;
use crate::topics::Topics;

/// All compiled processes together may take this part of the budget of memory.
const SHARE_OF_THE_BUDGET: u64 = 4;

pub(crate) struct Catalog {
    storage: Arc<Storage>,
    memory: Arc<Memory>,
    pub(crate) topics: Arc<Topics>,
    snapshot: Mutex<Arc<CatalogSnapshot>>,
    pub(crate) data_stores: Arc<DataStoreValues>,
}

impl Catalog {
    pub(crate) async fn open(
        storage: Arc<Storage>,
        memory: Arc<Memory>,
        topics: Arc<Topics>,
        mut environment: Environment,
    ) -> Result<Self> {
        let data_stores = Arc::<DataStoreValues>::default();
        environment.set_data_stores(data_stores.clone());
        let of_topics = topics.clone();
        environment.set_retry_policies(move |topic| of_topics.retry_policy(topic));
        let snapshot = Mutex::new(Arc::new(CatalogSnapshot::new(environment)));
        let catalog = Self { storage, memory, topics, snapshot, data_stores };
        catalog.refresh_all().await.map(|()| catalog)
    }

    /// The deployments that this node knows of.
    pub(crate) fn cached(&self) -> Arc<CatalogSnapshot> {
        self.snapshot.lock().clone()
    }

    /// The deployments, with those that other processes or uncertain commits have made.
    pub(crate) async fn current(&self) -> Result<Arc<CatalogSnapshot>> {
        if self.storage.uncertain_commits.may_land() {
            self.refresh_all().await?;
        } else if self.storage.cluster().is_some() || self.storage.is_read_only() {
            self.refresh_deployments().await?;
        }
        Ok(self.cached())
    }

    /// Whether a call tree is of one of these tenants. It has the tenant of its root.
    pub(crate) async fn admits_tree(&self, tenants: &Tenants, root: u64) -> Result<bool> {
        if tenants.are_all() {
            return Ok(true);
        }
        let stored = self.storage.find::<Instances>(InstanceId::of_root(root).numbers()).await?;
        let Some(id) = stored.map(|it| it.summary.definition) else { return Ok(false) };
        if self.cached().definition(id).is_none() {
            self.refresh_deployments().await?;
        }
        Ok(self.cached().is_of(tenants, id))
    }

    /// The cached environment, unless it is this one.
    pub(crate) fn newer_environment(
        &self,
        had: &Arc<Environment>,
        detail: Detail,
    ) -> Option<Arc<Environment>> {
        Some(self.snapshot.lock().environment(detail)).filter(|it| !Arc::ptr_eq(it, had)).cloned()
    }

    /// Learns of the deployments that are newer than the newest one known.
    pub(crate) fn refresh_deployments(&self) -> BoxFuture<'_, Result<()>> {
        async {
            let known = self.cached();
            // Rows of this table can be large.
            let mut scan = self.storage.scan(Deployments::after(known.last_number()).limit(64));
            let (mut found, mut loader) = (Vec::new(), Loader::new(Some(&known), &self.memory));
            while let Some(row) = scan.next().await? {
                found.push(loader.load(row.body()?, row.id(), row.time())?);
            }
            source::check_latest(&found, self.most_compiled())?;
            self.extend(found);
            Ok(())
        }
        .boxed()
    }

    fn most_compiled(&self) -> u64 {
        self.memory.budget / SHARE_OF_THE_BUDGET
    }

    /// Learns of suspensions and deletions.
    pub(crate) async fn refresh_changes(&self) -> Result<()> {
        let rows = self.storage.rows(CatalogChanges::after(self.cached().changes())).await?;
        self.refresh_deployments().await?;
        let mut snapshot = self.snapshot.lock();
        let new = rows.iter().filter(|row| row.id() > snapshot.changes());
        let changes = new.map(|row| row.body()).collect::<Result<Vec<_>>>()?;
        if !changes.is_empty() {
            *snapshot = Arc::new(snapshot.changed(&changes));
        }
        Ok(())
    }

    /// Lets compiled processes go where there are too many. Instances in memory keep theirs until
    /// their next round, in which what they need is compiled again. Returns whether any went.
    pub(crate) fn unload_some(&self) -> bool {
        let mut snapshot = self.snapshot.lock();
        let lighter = eviction::evict(&snapshot, self.most_compiled());
        lighter.map(|lighter| *snapshot = Arc::new(lighter)).is_some()
    }

    pub(crate) fn refresh_all(&self) -> BoxFuture<'_, Result<()>> {
        async {
            self.refresh_changes().await?;
            self.topics.refresh().await?;
            let _lock = self.data_stores.lock().await;
            for row in self.storage.rows(DataStores::all()).await? {
                self.data_stores.set(row.name().clone(), row.body()?);
            }
            Ok(())
        }
        .boxed()
    }

    pub(crate) fn extend(&self, mut deployments: Vec<Deployment>) {
        let mut snapshot = self.snapshot.lock();
        deployments.retain(|deployment| deployment.number() > snapshot.last_number());
        if !deployments.is_empty() {
            *snapshot = Arc::new(snapshot.with(deployments));
            drop(snapshot);
            self.unload_some();
        }
    }
}
