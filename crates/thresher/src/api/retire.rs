//! Deleting instances and deployments, and suspending definitions.

use thresher_runtime::{DefinitionId, InstanceState};
use thresher_store::Batch;

use super::{Engine, InstanceFilter, InstanceHandle, Paging};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::PAGE;
use crate::tables::{AuditEntry, CatalogChange, CatalogChanges, Operation};
use crate::{peers, retirement};

impl InstanceHandle {
    /// Deletes a root that has ended or whose records are damaged, with all that it called.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] while it runs.
    pub async fn delete(&self) -> Result<()> {
        let (id, by) = (self.id, self.engine.1.clone());
        self.engine
            .uncancellable(async move |actors| {
                retirement::delete(&actors, id, by, Vec::new()).await
            })
            .await
    }
}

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
        self.change_catalog(change, &entry).await
    }

    /// Whether a definition [starts nothing](Self::set_definition_suspended).
    pub fn is_definition_suspended(&self, id: DefinitionId) -> bool {
        self.actors().catalog.cached().is_suspended(id)
    }

    /// Deletes a deployment, so that the versions before it are the latest again. Its sources stay
    /// in the store, since ended instances are read with them.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] where it has running instances, unless `with_instances` has those
    /// cancelled and deleted.
    pub async fn delete_deployment(&self, number: u64, with_instances: bool) -> Result<()> {
        let deployments = self.deployments().await?;
        let deployment = deployments.iter().find(|it| it.number() == number);
        let definitions =
            deployment.ok_or_else(|| Error::unknown("deployment", number))?.definitions();
        for definition in definitions {
            let filter = InstanceFilter::default().with_called().definition(definition.id());
            let filter = if with_instances { filter } else { filter.state(InstanceState::Active) };
            let mut paging = Some(Paging::first(PAGE));
            while let Some(next) = paging {
                let page = self.instances(&filter, next).await?;
                paging = page.next.map(|cursor| next.after(cursor));
                for summary in page.items {
                    if !with_instances {
                        let id = summary.id.short();
                        return Err(ErrorKind::Invalid.because(format!(
                            "deployment {number} has running instances, such as {id}"
                        )));
                    }
                    let instance = self.instance(summary.id);
                    instance
                        .cancel()
                        .await
                        .or_else(|error| if error.is_gone() { Ok(()) } else { Err(error) })?;
                    if summary.id.is_root() {
                        instance.delete().await?;
                    }
                }
            }
        }
        self.change_catalog(
            CatalogChange::Delete(number),
            &self.audit_entry(Operation::DeleteDeployment, number),
        )
        .await
    }

    /// Refuses a definition that is unknown, or whose deployment has been deleted.
    pub(super) async fn check_deployed(&self, id: DefinitionId) -> Result<()> {
        let deployment = self.definition(id).await?.deployment();
        match self.actors().catalog.cached().is_deleted(deployment) {
            true => Err(Error::unknown("definition", id.number())),
            false => Ok(()),
        }
    }

    async fn change_catalog(&self, change: CatalogChange, entry: &AuditEntry) -> Result<()> {
        let (storage, catalog) = (self.storage(), &self.actors().catalog);
        loop {
            catalog.refresh_changes().await?;
            let row = CatalogChanges::insert(catalog.cached().changes() + 1, entry.at, &change)?;
            match storage.commit(Batch::of_rows(vec![row, storage.audit(entry).await?])).await {
                Err(error) if error.kind() == thresher_store::ErrorKind::Conflict => {}
                committed => break committed?,
            }
        }
        catalog.refresh_changes().await?;
        peers::share_catalog(storage).await;
        Ok(())
    }
}
