//! Whose deployments, and so whose instances, a caller or an event may reach.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use thresher_data_plane::Name;

/// Some tenants, where `None` stands for what has no tenant. The default is all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tenants(Option<Arc<BTreeSet<Option<Name>>>>);

impl Tenants {
    /// Those that a tenant's process reaches. One without a tenant reaches all.
    pub(crate) fn reached_by(tenant: Option<&Name>) -> Self {
        Self(tenant.map(|own| Arc::new([Some(own.clone()), None].into())))
    }

    pub(crate) fn narrowed_to(&self, tenants: impl Iterator<Item = Option<Name>>) -> Self {
        Self(Some(Arc::new(tenants.filter(|it| self.admit(it.as_deref())).collect())))
    }

    pub(crate) fn are_all(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn admit(&self, tenant: Option<&str>) -> bool {
        self.0.as_ref().is_none_or(|some| some.iter().any(|it| it.as_deref() == tenant))
    }
}
