//! Deploying, and what is deployed.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use futures_util::future::BoxFuture;
use thresher_import::MAX_FILE_BYTES;
use thresher_runtime::DefinitionId;
use thresher_store::Batch;

use super::Engine;
use crate::actor::Actors;
use crate::catalog::{Bundle, Definition, Deployed, Deployment};
use crate::error::{ErrorKind, Result, found};
use crate::tables::{Audit, Operation};
use crate::{outbox, peers};

/// The numbers of deployments' audit entries begin here, past all that the store reserves.
const DEPLOYMENT_ENTRIES: u64 = 1 << 62;

/// A deployment that needs no more bytes than this is taken under any budget.
const ALWAYS_COMPILED: u64 = 16 << 20;

impl Engine {
    /// Makes a new version of each process and decision whose source has changed. Running instances keep
    /// theirs.
    ///
    /// # Errors
    /// [`ErrorKind::Model`], with the diagnostics; nothing is then deployed.
    /// [`ErrorKind::Invalid`] where compiling it would take more than the budget of memory.
    pub async fn deploy(&self, bundle: impl Into<Bundle>) -> Result<Deployed> {
        self.deploy_boxed(bundle.into()).await
    }

    fn deploy_boxed(&self, bundle: Bundle) -> BoxFuture<'_, Result<Deployed>> {
        Box::pin(self.deploy_bundle(bundle))
    }

    async fn deploy_bundle(&self, bundle: Bundle) -> Result<Deployed> {
        let Actors { storage, catalog, notifier, clock, memory, .. } = &**self.actors();
        let (needed, budget) = (bundle.compiled_size(), self.memory_budget());
        if needed > budget.max(ALWAYS_COMPILED) {
            return Err(ErrorKind::Invalid.because(format!(
                "compiling these files takes about {} MiB of memory, and the budget is {} MiB",
                needed >> 20,
                budget >> 20
            )));
        }
        let _room = self.reserve_memory(needed).await?;
        let bundle = bundle.check()?;
        if !self.tenants.admit(bundle.tenant()) {
            return Err(ErrorKind::Invalid.because("the deployment is for another tenant"));
        }
        // Deployments are numbered without gaps, so of two that race, one is planned again.
        loop {
            catalog.refresh_deployments().await?;
            let (snapshot, now) = (catalog.cached(), clock.now());
            let Some((deployment, row)) = bundle.plan(&snapshot, memory, now)? else {
                return Ok(bundle.outcome(&snapshot, None));
            };
            // Before the commit, so that no job of the new models starts without them.
            for (_, node) in deployment.definitions().iter().flat_map(|it| it.process().nodes()) {
                let limits = node.job().map(|job| job.topic_limits).filter(|it| !it.is_unlimited());
                if let Some((topic, limits)) = node.fixed_topic().zip(limits) {
                    catalog
                        .topics
                        .update(&topic, |it| it.limits = limits.or(it.limits), None)
                        .await?;
                }
            }
            let made = deployment.definitions().iter();
            let entry =
                made.fold(self.audit_entry(Operation::Deploy, deployment.number()), |entry, it| {
                    let id = it.process_id();
                    entry.change(
                        id.clone(),
                        snapshot.latest(id).map(Definition::version),
                        it.version(),
                    )
                });
            // A deployment's own number keeps it from using up one that an instance would get.
            let mut rows =
                vec![row, Audit::put((0, DEPLOYMENT_ENTRIES + deployment.number()), &entry)?];
            for (due, entry) in outbox::timer_starts(deployment.definitions(), now, self.zone())? {
                rows.extend(storage.enqueue(&[entry], due).await?);
            }
            match storage.commit(Batch::of_rows(rows)).await {
                Err(error) if error.kind() == thresher_store::ErrorKind::Conflict => continue,
                committed => committed.map(|()| catalog.extend(vec![deployment.clone()]))?,
            }
            peers::share_catalog(storage).await;
            notifier.announce_outbox_entries();
            return Ok(bundle.outcome(&catalog.cached(), Some(deployment)));
        }
    }

    /// Reads a BPMN or DMN file, and [deploys](Self::deploy) it.
    pub async fn deploy_file(&self, path: impl AsRef<Path>) -> Result<Deployed> {
        let (path, name) = (path.as_ref().to_owned(), path.as_ref().display().to_string());
        let read = tokio::task::spawn_blocking(move || read_bounded(&path)).await;
        let bytes = read
            .unwrap_or_else(|cause| Err(cause.into()))
            .map_err(|cause| ErrorKind::Invalid.because(format!("cannot read {name}: {cause}")))?;
        self.deploy(Bundle::new().file(name, bytes)).await
    }

    /// Every deployment, oldest first.
    pub async fn deployments(&self) -> Result<Vec<Deployment>> {
        let catalog = self.actors().catalog.current().await?;
        Ok(catalog.deployments().filter(|it| self.tenants.admit(it.tenant())).cloned().collect())
    }

    /// Every version of every process, oldest first.
    pub async fn definitions(&self) -> Result<Vec<Definition>> {
        let catalog = self.actors().catalog.current().await?;
        Ok(catalog.definitions().filter(|it| self.tenants.admit(it.tenant())).cloned().collect())
    }

    /// One version of one process.
    pub async fn definition(&self, id: DefinitionId) -> Result<Definition> {
        let mut catalog = self.actors().catalog.cached();
        if catalog.definition(id).is_none() {
            catalog = self.actors().catalog.current().await?;
        }
        let known = catalog.definition(id).filter(|it| self.tenants.admit(it.tenant()));
        found(known.cloned(), "definition", id.number())
    }

    /// The latest version of the process with this id.
    pub async fn latest(&self, process: &str) -> Result<Definition> {
        let latest = self.actors().catalog.current().await?.latest(process).cloned();
        found(
            latest.filter(|it| self.tenants.admit(it.tenant())),
            "process",
            format_args!("`{process}`"),
        )
    }
}

/// Reads no more than it takes for the importer to refuse a file that is too large.
fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
