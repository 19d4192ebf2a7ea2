//! An engine that knows only of some tenants.

use thresher_data_plane::Name;
use thresher_runtime::InstanceId;

use super::Engine;
use crate::error::{Error, Result};

impl Engine {
    /// The same engine, for which only these of its tenants exist. `None` stands for what has no
    /// tenant. Other tenants' definitions, decisions, instances, tasks, jobs and incidents are
    /// unknown to it, and its messages and signals do not reach them.
    ///
    /// Topics, batches, facts, statistics and the audit of all instances belong to the whole engine.
    #[must_use]
    pub fn for_tenants(&self, tenants: impl IntoIterator<Item = Option<Name>>) -> Self {
        Self { tenants: self.tenants.narrowed_to(tenants.into_iter()), ..self.clone() }
    }

    pub(super) async fn knows_tree(&self, instance: InstanceId) -> Result<bool> {
        // Few handles are narrowed, and the others' futures stay small.
        Ok(self.tenants.are_all()
            || Box::pin(self.actors().catalog.admits_tree(&self.tenants, instance.numbers().0))
                .await?)
    }

    pub(super) async fn check_tenant(&self, instance: InstanceId) -> Result<()> {
        let is_known = self.knows_tree(instance).await?;
        is_known.then_some(()).ok_or_else(|| Error::unknown("instance", instance.root()))
    }
}
