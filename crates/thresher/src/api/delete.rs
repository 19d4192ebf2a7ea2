//! Deleting instances and deployments.

use thresher_runtime::{InstanceState, Summary};
use thresher_store::RowChange;

use super::{Engine, InstanceFilter, InstanceHandle, Paging};
use crate::catalog::{Definition, Deployment};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::PAGE;
use crate::tables::{CatalogChange, Operation, Outbox, OutboxEntry};
use crate::{delete_instance, outbox};

impl InstanceHandle {
    /// Deletes a root that has ended or whose records are damaged, with all that it called.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] while it runs.
    pub async fn delete(&self) -> Result<()> {
        self.engine.check_tenant(self.id).await?;
        let (id, by) = (self.id, self.engine.by.clone());
        self.engine
            .uncancellable(async move |actors| {
                delete_instance::delete(&actors, id, by, Vec::new()).await
            })
            .await
    }
}

impl Engine {
    /// Deletes a deployment, so that the versions before it are the latest again. Its sources stay
    /// in the store, since ended instances are read with them.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] where it has running instances, unless `with_instances` has those
    /// cancelled and deleted.
    pub async fn delete_deployment(&self, number: u64, with_instances: bool) -> Result<()> {
        let deployments = self.deployments().await?;
        let deployment = deployments.iter().find(|it| it.number() == number);
        let deployment = deployment.ok_or_else(|| Error::unknown("deployment", number))?;
        let remove = async |instances: Vec<Summary>| match instances.first() {
            Some(running) if !with_instances => Err(ErrorKind::Invalid.because(format!(
                "deployment {number} has running instances, such as {}",
                running.id.short()
            ))),
            _ => self.cancel_and_delete(instances).await,
        };
        for definition in deployment.definitions() {
            let filter = InstanceFilter::default().with_called().definition(definition.id());
            let filter = if with_instances { filter } else { filter.state(InstanceState::Active) };
            let mut paging = Some(Paging::first(PAGE));
            while let Some(next) = paging {
                let page = self.instances(&filter, next).await?;
                paging = page.next.map(|cursor| next.after(cursor));
                remove(page.items).await?;
            }
            remove(
                self.repeated_calls(&filter, if with_instances { usize::MAX } else { 1 }).await?,
            )
            .await?;
        }
        let entry = self.audit_entry(Operation::DeleteDeployment, number);
        let timers = self.timer_starts_without(deployment, &deployments).await?;
        self.change_catalog(CatalogChange::Delete(number), &entry, timers).await?;
        self.actors().notifier.announce_outbox_entries();
        Ok(())
    }

    async fn cancel_and_delete(&self, instances: Vec<Summary>) -> Result<()> {
        for instance in instances.iter().map(|summary| self.instance(summary.id)) {
            instance
                .cancel()
                .await
                .or_else(|error| if error.is_gone() { Ok(()) } else { Err(error) })?;
            if instance.id.is_root() {
                instance.delete().await?;
            }
        }
        Ok(())
    }

    /// Sets the timers again that start the versions which become the latest. A timer stopped when
    /// it rang for a version that had been replaced. A date that has passed does not ring again.
    async fn timer_starts_without(
        &self,
        deleted: &Deployment,
        all: &[Deployment],
    ) -> Result<Vec<RowChange>> {
        let (catalog, now) = (self.actors().catalog.cached(), self.clock().now());
        let others = all.iter().filter(|it| it.number() != deleted.number());
        let previous = |latest: &Definition| {
            let mut versions = others.clone().flat_map(Deployment::definitions);
            versions.rfind(|it| it.process_id() == latest.process_id()).cloned()
        };
        let latest = deleted.definitions().iter().filter(|it| catalog.is_latest(it.id()));
        let mut starts =
            outbox::timer_starts(&Vec::from_iter(latest.filter_map(previous)), now, self.zone())?;
        starts.retain(|(due, _)| *due > now);
        let timer_of = |entry: &OutboxEntry| match entry {
            OutboxEntry::Start { definition, event, timer: Some(_), .. } => {
                Some((*definition, *event))
            }
            _ => None,
        };
        let mut pending = self.storage().scan(Outbox::earliest());
        while !starts.is_empty()
            && let Some(row) = pending.next().await?
        {
            let timer = row.body().ok().as_ref().and_then(timer_of);
            starts.retain(|(_, entry)| timer_of(entry) != timer);
        }
        let mut rows = Vec::new();
        for (due, entry) in starts {
            rows.extend(self.storage().enqueue(&[entry], due).await?);
        }
        Ok(rows)
    }
}
