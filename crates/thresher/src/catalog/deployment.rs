//! Deployments and definitions, as callers see them.

use std::sync::Arc;

use serde_bytes::ByteBuf;
use thresher_data_plane::{Name, Timestamp};
use thresher_import::Import;
use thresher_import::Options;
use thresher_model::Process;
use thresher_runtime::DefinitionId;
use thresher_runtime::LazyProcess;

use super::DecisionDefinition;
use super::source::Source;
use crate::tables::{Outline, ResourceKind};

/// One version of one process.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(super) id: DefinitionId,
    pub(super) version: u32,
    pub(super) process: Arc<LazyProcess>,
    pub(super) outline: Arc<Outline>,
    pub(super) deployment: u64,
    pub(super) resource: Name,
    pub(super) source: Arc<Source>,
    pub(super) tenant: Option<Name>,
}

impl Definition {
    /// What instances know it by.
    pub fn id(&self) -> DefinitionId {
        self.id
    }

    /// Counts from 1 among the definitions with its process id.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The compiled model. It is compiled now if it is not in memory.
    pub fn process(&self) -> &Arc<Process> {
        self.process.get_or_empty()
    }

    /// The id of its process, which needs no compiling.
    pub fn process_id(&self) -> &Name {
        self.process.id()
    }

    /// The name of its process. Like the four that follow, it needs no compiling.
    pub fn name(&self) -> Option<&str> {
        self.outline.name.as_deref()
    }

    /// The version tag of its process.
    pub fn version_tag(&self) -> Option<&str> {
        self.outline.version_tag.as_deref()
    }

    /// The documentation of its process.
    pub fn documentation(&self) -> Option<&str> {
        self.outline.documentation.as_deref()
    }

    /// The days for which its process asks that ended instances be kept.
    pub fn history_time_to_live(&self) -> Option<u32> {
        self.outline.history_time_to_live
    }

    /// Whether its process asks not to be offered for a start in task lists.
    pub fn is_hidden_from_task_lists(&self) -> bool {
        self.outline.is_hidden_from_task_lists
    }

    /// A process that shares messages is an audience of its own. All others are one.
    pub(super) fn audience(&self) -> Option<&Name> {
        self.outline.shares_messages.then(|| self.process.id())
    }

    /// The [number](Deployment::number) of the deployment that brought it.
    pub fn deployment(&self) -> u64 {
        self.deployment
    }

    /// The name of its file; for a model built in Rust, its process id.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// That of its deployment.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// How its file was read.
    pub fn options(&self) -> Options {
        self.source.options
    }

    /// The bytes of its file; `None` for a model built in Rust.
    pub fn source(&self) -> Option<&[u8]> {
        (self.source.kind == ResourceKind::Bpmn).then(|| self.source.content.keep())
    }
}

/// The definitions that were made in one step.
#[derive(Clone, Debug)]
pub struct Deployment {
    pub(super) number: u64,
    pub(super) name: Option<Name>,
    pub(super) origin: Option<Name>,
    pub(super) tenant: Option<Name>,
    pub(super) attachments: Arc<[(Name, ByteBuf)]>,
    pub(super) is_at_startup: bool,
    pub(super) at: Timestamp,
    pub(super) definitions: Arc<[Definition]>,
    pub(super) decisions: Arc<[DecisionDefinition]>,
}

impl Deployment {
    /// Counts from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// See [`Bundle::named`](crate::Bundle::named).
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// See [`Bundle::origin`](crate::Bundle::origin).
    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// See [`Bundle::tenant`](crate::Bundle::tenant).
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// The name and the bytes of each [attachment](crate::Bundle::attachment).
    pub fn attachments(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.attachments.iter().map(|(name, content)| (&**name, &content[..]))
    }

    /// When it was made.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// The versions that it made, in the order of its files.
    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    /// The versions of decisions that it made, in the order of its files.
    pub fn decisions(&self) -> &[DecisionDefinition] {
        &self.decisions
    }
}

/// What came of deploying a [`Bundle`](crate::Bundle).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deployed {
    /// The definition of each of its processes, new or not, in the order of its files.
    pub definitions: Vec<Definition>,
    /// The same for its decisions.
    pub decisions: Vec<DecisionDefinition>,
    /// The new deployment; `None` where nothing had changed.
    pub deployment: Option<Deployment>,
    /// Each file by name, with its text and its diagnostics.
    pub files: Vec<(String, Import)>,
}
