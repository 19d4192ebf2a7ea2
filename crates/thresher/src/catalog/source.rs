//! A deployed file or model, and its processes while they are compiled.
//!
//! All processes of a file are compiled together, so they also count against the budget of memory
//! together, and leave it together.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use thresher_data_plane::Name;
use thresher_import::Options;
use thresher_model::{Process, ProcessBuilder};
use thresher_runtime::LazyProcess;

use super::Deployment;
use super::content::Content;
use super::outline::numbering;
use super::snapshot::is_same_source;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Memory, Reservation};
use crate::tables::{ResourceKind, decode};

/// About the bytes that a compiled element takes, and those for each byte of an expression.
const ELEMENT_WEIGHT: u64 = 2048;
const EXPRESSION_WEIGHT: u64 = 50;

#[derive(Debug)]
pub(super) struct Source {
    pub(super) kind: ResourceKind,
    pub(super) content: Arc<Content>,
    pub(super) options: Options,
    /// The id and the numbering of each process that it made a version of.
    versions: Vec<(Name, u32)>,
    memory: Arc<Memory>,
    compiled: OnceLock<Compiled>,
}

#[derive(Debug)]
pub(super) struct Compiled {
    processes: Vec<Arc<Process>>,
    pub(super) weight: u64,
    pub(super) since: Instant,
    _reservation: Reservation,
}

impl Source {
    pub(super) fn new(
        (kind, content, options): (ResourceKind, Arc<Content>, Options),
        versions: Vec<(Name, u32)>,
        memory: Arc<Memory>,
    ) -> Arc<Self> {
        Arc::new(Self { kind, content, options, versions, memory, compiled: OnceLock::new() })
    }

    /// The same source, without its compiled processes.
    pub(super) fn uncompiled(&self) -> Arc<Self> {
        let stored = (self.kind, self.content.clone(), self.options);
        Self::new(stored, self.versions.clone(), self.memory.clone())
    }

    pub(super) fn compiled(&self) -> Option<&Compiled> {
        self.compiled.get()
    }

    /// Takes its processes from among those that a deployment has just compiled.
    pub(super) fn adopt(&self, processes: &[Arc<Process>]) {
        self.compiled.get_or_init(|| self.keep(processes.to_vec()));
    }

    /// Compiles it, unless that has been done.
    pub(super) fn process(&self, id: &Name) -> Option<Arc<Process>> {
        let compiled = self.compiled.get_or_init(|| self.keep(self.read()));
        let found = compiled.processes.iter().find(|it| it.id() == id);
        if found.is_none() {
            tracing::error!(process = %id, "its stored source no longer yields it");
        }
        found.cloned()
    }

    pub(super) fn lazy_process(self: &Arc<Self>, id: Name) -> Arc<LazyProcess> {
        let source = self.clone();
        Arc::new(LazyProcess::new(id.clone(), move || source.process(&id)))
    }

    /// One that cannot be read has no process.
    fn read(&self) -> Vec<Arc<Process>> {
        let content = self.content.read();
        match self.kind {
            ResourceKind::Bpmn => {
                // What was accepted once is never refused again.
                let import = thresher_import::read_with(&content, self.options.allow_dropped(true));
                import.processes().iter().filter_map(|it| it.stored_process().cloned()).collect()
            }
            ResourceKind::Model => {
                let declared = decode::<ProcessBuilder>(&content, || "a stored model".to_owned());
                let declared = declared.inspect_err(|error| tracing::error!("{error}"));
                declared.into_iter().flat_map(ProcessBuilder::build).map(Arc::new).collect()
            }
        }
    }

    fn keep(&self, mut processes: Vec<Arc<Process>>) -> Compiled {
        processes.retain(|process| {
            let version = self.versions.iter().find(|(id, _)| id == process.id());
            version.is_some_and(|(_, stored)| numbering(process).ok() == Some(*stored))
        });
        let weight = processes.iter().map(|process| weight_of(process)).sum();
        Compiled {
            processes,
            weight,
            since: Instant::now(),
            _reservation: self.memory.count(weight),
        }
    }
}

fn weight_of(process: &Process) -> u64 {
    let expressions: u64 = process.formulas().map(|it| it.to_string().len() as u64).sum();
    process.nodes().count() as u64 * ELEMENT_WEIGHT + expressions * EXPRESSION_WEIGHT
}

/// Compiles the latest of these versions of each process, and fails where that cannot be done. Only
/// those stay compiled that fit in `room`.
pub(super) fn check_latest(deployments: &[Deployment], mut room: u64) -> Result<()> {
    let (mut seen, mut heaviest) = (BTreeSet::new(), 0);
    let newest_first = deployments.iter().rev().flat_map(Deployment::definitions);
    let latest: Vec<_> = newest_first.filter(|it| seen.insert(it.process_id())).collect();
    for of_source in latest.chunk_by(|one, next| is_same_source(one, next)) {
        let source = &of_source[0].source;
        let tried = if room > heaviest { source.clone() } else { source.uncompiled() };
        for it in of_source {
            tried
                .process(it.process_id())
                .ok_or_else(|| no_longer_yields(&it.resource, it.process_id()))?;
        }
        let weight = tried.compiled().map_or(0, |it| it.weight);
        (room, heaviest) = (room.saturating_sub(weight), heaviest.max(weight));
    }
    Ok(())
}

pub(super) fn no_longer_yields(resource: &str, process: &str) -> Error {
    let message = format!("the stored `{resource}` no longer yields process `{process}` as it was");
    ErrorKind::Unusable.because(message)
}
