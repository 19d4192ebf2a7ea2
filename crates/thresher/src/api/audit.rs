//! Who changed what.

use thresher_data_plane::Name;
use thresher_runtime::InstanceId;

use super::search::{is_in, root_number};
use super::{Engine, Page, Paging};
use crate::error::Result;
use crate::tables::{Audit, AuditEntry, Operation};

impl Engine {
    /// The same engine, whose handles record their changes under this name.
    #[must_use]
    pub fn acting_as(&self, name: impl Into<Name>) -> Self {
        Self { by: Some(name.into()), ..self.clone() }
    }

    /// Lists what people and operators have changed, oldest first: everything, or what concerns
    /// one call tree. An instance's entries are kept at every level of history, and deleted with it.
    pub async fn audit(
        &self,
        tree: Option<InstanceId>,
        paging: Paging,
    ) -> Result<Page<AuditEntry>> {
        if let Some(tree) = tree {
            self.check_tenant(tree).await?;
        }
        let wanted = |it: &AuditEntry| it.instance.is_none_or(|instance| is_in(tree, instance));
        paging
            .collect_if(self.storage(), Audit::select(root_number(tree)), |row| row.body(), wanted)
            .await
    }

    pub(super) fn audit_entry(&self, operation: Operation, subject: impl ToString) -> AuditEntry {
        AuditEntry::new(operation, self.by.clone(), self.clock().now()).about(subject)
    }
}
