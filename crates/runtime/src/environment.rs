//! What instances share, and only read.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use thresher_data_plane::{Name, Source, Zone};
use thresher_model::{Process, RetryPolicy, Tolerance};

use crate::lazy_process::LazyProcess;
use crate::{DecisionVersion, DefinitionId};

type RetryPolicies = dyn Fn(&Name) -> RetryPolicy + Send + Sync;

/// The processes, settings and outside data that an instance runs with.
#[derive(Clone, Default)]
pub struct Environment {
    /// Where runaway models are stopped.
    pub limits: Limits,
    /// The bytes that what is open in one call tree may take.
    pub memory: Option<u64>,
    /// Which facts instances report.
    pub detail: Detail,
    /// Which repeating activities hand the host their [rows](crate::Effect::Rows): the outermost
    /// ones, or with [`Detail::Full`] those inside them too.
    pub rows: Detail,
    /// When a repeating activity halts, where its model does not say.
    pub halt: HaltPolicy,
    /// Whether new instances keep track of what [`Instance::poll_changes`](crate::Instance::poll_changes)
    /// must return.
    pub keeps_records: bool,
    /// The zone of cron, of `now()` and of times without an offset.
    pub zone: Zone,
    /// The versions of each decision, oldest first.
    pub(crate) decisions: FxHashMap<Name, Vec<DecisionVersion>>,
    /// In the order of their ids.
    definitions: Vec<(DefinitionId, Arc<LazyProcess>)>,
    versions: BTreeMap<Name, BTreeMap<u32, DefinitionId>>,
    /// The definitions that start nothing.
    pub suspended: FxHashSet<DefinitionId>,
    tenants: FxHashMap<DefinitionId, Name>,
    /// The last definition of each deployment.
    deployment_ends: BTreeSet<u64>,
    pub(crate) delegated: FxHashSet<Name>,
    pub(crate) sources: BTreeMap<Name, Arc<dyn Source>>,
    pub(crate) data_stores: Option<Arc<dyn Source>>,
    retry_policies: Option<Arc<RetryPolicies>>,
    nonces: Option<Arc<dyn Fn() -> u64 + Send + Sync>>,
}

impl Environment {
    /// Adds a version of a process, so that it can be started, called and restored.
    pub fn define(&mut self, id: DefinitionId, version: u32, process: Arc<Process>) {
        self.define_lazily(id, version, Arc::new(process.into()));
    }

    /// Like [`Self::define`], for a process that is compiled when it is first needed.
    #[doc(hidden)]
    pub fn define_lazily(&mut self, id: DefinitionId, version: u32, process: Arc<LazyProcess>) {
        self.versions.entry(process.id().clone()).or_default().insert(version, id);
        match self.definitions.binary_search_by_key(&id, |(id, _)| *id) {
            Ok(index) => self.definitions[index].1 = process,
            Err(index) => self.definitions.insert(index, (id, process)),
        }
    }

    /// Every step asks. An engine numbers its definitions from 1 without gaps, which saves a search.
    #[inline]
    fn definition(&self, id: DefinitionId) -> Option<&LazyProcess> {
        match self.definitions.get(id.number().wrapping_sub(1) as usize) {
            Some((found, process)) if *found == id => Some(process),
            _ => self.search_definition(id),
        }
    }

    #[cold]
    fn search_definition(&self, id: DefinitionId) -> Option<&LazyProcess> {
        let index = self.definitions.binary_search_by_key(&id, |(id, _)| *id).ok()?;
        Some(&self.definitions[index].1)
    }

    /// Gives a definition to a tenant. Only that tenant's processes can call it.
    pub fn set_tenant(&mut self, id: DefinitionId, tenant: Name) {
        self.tenants.insert(id, tenant);
    }

    /// The tenant that a definition belongs to.
    pub fn tenant(&self, id: DefinitionId) -> Option<&Name> {
        self.tenants.get(&id)
    }

    /// Refuses a process or a decision that belongs to another tenant than its caller does.
    pub(crate) fn check_tenant(
        &self,
        caller: DefinitionId,
        called: &str,
        owner: Option<&Name>,
    ) -> Result<(), String> {
        match owner.is_none_or(|owner| self.tenant(caller) == Some(owner)) {
            true => Ok(()),
            false => Err(format!("`{called}` belongs to another tenant")),
        }
    }

    /// Keeps a version from being found by its process's id. Its instances can still be restored.
    pub fn retire(&mut self, id: DefinitionId) {
        let process = self.definition(id).map(|process| process.id().clone());
        if let Some(versions) = process.and_then(|process| self.versions.get_mut(&process)) {
            versions.retain(|_, definition| *definition != id);
        }
    }

    /// Says that this definition is the last of its deployment, for the calls that are bound to theirs.
    pub fn end_deployment(&mut self, last: DefinitionId) {
        self.deployment_ends.insert(last.number());
    }

    /// The versions of a process, newest first.
    pub(crate) fn versions_of(
        &self,
        process: &str,
    ) -> impl Iterator<Item = (u32, DefinitionId)> + use<'_> {
        self.versions.get(process).into_iter().flatten().rev().map(|(version, id)| (*version, *id))
    }

    pub(crate) fn version_of(&self, id: DefinitionId) -> Option<u32> {
        self.versions_of(self.process(id)?.id())
            .find(|(_, it)| *it == id)
            .map(|(version, _)| version)
    }

    /// Whether `other` was deployed with a definition, or before it.
    pub(crate) fn is_no_later(&self, other: DefinitionId, than: DefinitionId) -> bool {
        self.deployment_ends.range(than.number()..).next().is_none_or(|end| other.number() <= *end)
    }

    /// Adds the newest version of a decision, so that business rule tasks evaluate it.
    pub fn define_decision(&mut self, id: Name, version: DecisionVersion) {
        self.decisions.entry(id).or_default().push(version);
    }

    /// Makes the task with this id a job, whatever its kind.
    pub fn delegate(&mut self, element: impl Into<Name>) {
        self.delegated.insert(element.into());
    }

    /// Serves read-only data under a name.
    pub fn add_source(&mut self, name: impl Into<Name>, source: Arc<dyn Source>) {
        self.sources.insert(name.into(), source);
    }

    /// Serves the values of data stores, by name. They change by [`Effect::Store`](crate::Effect::Store).
    pub fn set_data_stores(&mut self, stores: Arc<dyn Source>) {
        self.data_stores = Some(stores);
    }

    /// Supplies the random numbers that make ids unique: one for each start, and one for each
    /// restore. Without them all ids are [short](crate::JobId::short), and as unique as the
    /// numbers that the host gives its instances.
    pub fn set_nonces(&mut self, draw: impl Fn() -> u64 + Send + Sync + 'static) {
        self.nonces = Some(Arc::new(draw));
    }

    /// Supplies the retry settings of each topic, which come before those of its tasks.
    pub fn set_retry_policies(
        &mut self,
        of_topic: impl Fn(&Name) -> RetryPolicy + Send + Sync + 'static,
    ) {
        self.retry_policies = Some(Arc::new(of_topic));
    }

    pub(crate) fn retry_policy(&self, topic: &Name) -> RetryPolicy {
        self.retry_policies.as_ref().map(|of_topic| of_topic(topic)).unwrap_or_default()
    }

    pub(crate) fn draw_nonce(&self) -> u64 {
        self.nonces.as_ref().map_or(0, |draw| draw())
    }

    /// The process of a definition.
    #[inline]
    pub fn process(&self, id: DefinitionId) -> Option<&Arc<Process>> {
        self.definition(id)?.get()
    }

    /// A version of the process with this id; by default the latest.
    pub fn find(&self, process: &str, version: Option<u32>) -> Option<DefinitionId> {
        let versions = self.versions.get(process)?;
        version.map_or(versions.values().next_back(), |version| versions.get(&version)).copied()
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").field("versions", &self.versions).finish_non_exhaustive()
    }
}

/// The bounds past which a model gets an incident, and not the machine's memory or time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The steps that a token may take without waiting; by default 1,000,000.
    pub steps: u32,
    /// The count of one multi-instance activation; by default 100,000,000.
    pub width: u64,
    /// The tokens side by side in one scope; by default 100,000.
    pub tokens: u32,
    /// How deeply call activities nest; by default 1,000.
    pub call_depth: u32,
    /// Everything that is open and in memory, in one root instance and those that it called; by
    /// default 30,000,000.
    pub open: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: 1_000_000,
            width: 100_000_000,
            tokens: 100_000,
            call_depth: 1_000,
            open: 30_000_000,
        }
    }
}

/// When an activity that runs for many items starts no further one, until an operator
/// [lets it proceed](crate::Command::Proceed) or retries one of its incidents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HaltPolicy {
    /// It goes through all its items.
    #[default]
    Never,
    /// Once the first attempts at this many items have failed, and no attempt has succeeded. A
    /// later success at one of those items lifts the halt.
    FirstAttempts(u32),
    /// Once this many items, or this share of all, have failed for good.
    After(Tolerance),
}

/// How much an instance reports as [facts](crate::Fact).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Detail {
    /// No facts.
    #[default]
    Off,
    /// What happens outside loops and fan-outs, so that a wide one costs no more than a task.
    Outline,
    /// All facts, those of each iteration included.
    Full,
}
