//! Suspending definitions, and storing any change to what is deployed.

use thresher_runtime::DefinitionId;
use thresher_store::{Batch, RowChange};

use super::Engine;
use crate::error::{Error, Result};
use crate::peers;
use crate::tables::{AuditEntry, CatalogChange, CatalogChanges, Operation};

impl Engine {
    /// Stops a definition from starting anything, by hand, by an event or by a call; or lets it
    /// again. Its running instances go on.
    pub async fn set_definition_suspended(
        &self,
        id: DefinitionId,
        is_suspended: bool,
    ) -> Result<()> {
        self.check_deployed(id).await?;
        let was_suspended = self.is_definition_suspended(id);
        let (change, operation) = match is_suspended {
            true => (CatalogChange::Suspend(id), Operation::SuspendDefinition),
            false => (CatalogChange::Activate(id), Operation::ActivateDefinition),
        };
        let entry = self.audit_entry(operation, id.number()).change(
            "suspended",
            was_suspended,
            is_suspended,
        );
        self.change_catalog(change, &entry, Vec::new()).await
    }

    /// Whether a definition [starts nothing](Self::set_definition_suspended).
    pub fn is_definition_suspended(&self, id: DefinitionId) -> bool {
        self.actors().catalog.cached().is_suspended(id)
    }

    /// Refuses a definition that is unknown, or whose deployment has been deleted.
    pub(super) async fn check_deployed(&self, id: DefinitionId) -> Result<()> {
        let deployment = self.definition(id).await?.deployment();
        match self.actors().catalog.cached().is_deleted(deployment) {
            true => Err(Error::unknown("definition", id.number())),
            false => Ok(()),
        }
    }

    /// `rows` are written in the same commit.
    pub(super) async fn change_catalog(
        &self,
        change: CatalogChange,
        entry: &AuditEntry,
        rows: Vec<RowChange>,
    ) -> Result<()> {
        let (storage, catalog) = (self.storage(), &self.actors().catalog);
        loop {
            catalog.refresh_changes().await?;
            let row = CatalogChanges::insert(catalog.cached().changes() + 1, entry.at, &change)?;
            match storage
                .commit(Batch::of_rows(
                    [vec![row, storage.audit(entry).await?], rows.clone()].concat(),
                ))
                .await
            {
                Err(error) if error.kind() == thresher_store::ErrorKind::Conflict => {}
                committed => break committed?,
            }
        }
        catalog.refresh_changes().await?;
        peers::share_catalog(storage).await;
        Ok(())
    }
}
