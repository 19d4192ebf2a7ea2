//! All that is deployed at one moment, indexed. It never changes; a deployment makes a new one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use thresher_data_plane::{Map, Name};
use thresher_model::{Formula, Node, NodeId};
use thresher_runtime::{DecisionVersion, DefinitionId, Detail, Environment};

use super::outline::evaluate_name;
use super::source::Source;
use super::{DecisionDefinition, Definition, Deployment};
use crate::error::{ErrorKind, Result};
use crate::tables::{CatalogChange, Outline};
use crate::tenants::Tenants;

/// Start events by the name of what they await, in the order of deployment.
type Starts = BTreeMap<Name, Vec<(DefinitionId, NodeId)>>;

#[derive(Clone, Debug)]
pub(crate) struct CatalogSnapshot {
    /// Those that have been deleted are here too.
    deployments: Vec<Deployment>,
    deleted: BTreeSet<u64>,
    /// How many changes it has seen.
    changes: u64,
    /// The environment with nothing deployed.
    empty: Arc<Environment>,
    definitions: Vec<Definition>,
    /// The versions of each decision, oldest first.
    decisions: BTreeMap<Name, Vec<DecisionDefinition>>,
    /// The same but for their [`Detail`], which changes as subscribers come and go.
    environments: [Arc<Environment>; 3],
    message_starts: Starts,
    signal_starts: Starts,
    keys_in_payloads: BTreeMap<Name, Formula>,
    /// For each message, who may take it: each process that shares it, and `None` for all others.
    audiences: BTreeMap<Name, BTreeSet<Option<Name>>>,
    /// The priorities that tasks declare, by topic; under `None` where that is computed.
    priorities: BTreeMap<Option<Name>, BTreeSet<i64>>,
}

impl CatalogSnapshot {
    pub(super) fn new(environment: Environment) -> Self {
        Self {
            deployments: Vec::new(),
            deleted: BTreeSet::new(),
            changes: 0,
            definitions: Vec::new(),
            decisions: BTreeMap::new(),
            environments: in_each_detail(&environment),
            message_starts: Starts::new(),
            signal_starts: Starts::new(),
            keys_in_payloads: BTreeMap::new(),
            audiences: BTreeMap::new(),
            priorities: BTreeMap::new(),
            empty: Arc::new(environment),
        }
    }

    pub(super) fn with(&self, deployments: Vec<Deployment>) -> Self {
        let mut next = self.clone();
        let mut environment = Environment::clone(self.environment(Detail::Off));
        let mut indexed = BTreeSet::new();
        let mut since = self.definitions.len() as u64 + 1;
        for deployment in &deployments {
            for it in
                deployment.decisions().iter().filter(|_| !self.is_deleted(deployment.number()))
            {
                let (id, tag) = (it.decision().id(), it.decision().version_tag().cloned());
                let (since, logic) = (DefinitionId::new(since), Arc::new(it.clone()));
                environment.define_decision(
                    id.clone(),
                    DecisionVersion {
                        version: it.version(),
                        tag,
                        since,
                        tenant: deployment.tenant.clone(),
                        logic,
                    },
                );
                next.decisions.entry(id.clone()).or_default().push(it.clone());
            }
            since += deployment.definitions().len() as u64;
            environment.end_deployment(DefinitionId::new(since - 1));
        }
        for definition in deployments.iter().flat_map(Deployment::definitions) {
            let Definition { id, version, process, tenant, .. } = definition;
            environment.define_lazily(*id, *version, process.clone());
            tenant.iter().for_each(|tenant| environment.set_tenant(*id, tenant.clone()));
            if self.is_deleted(definition.deployment) {
                environment.retire(*id);
            } else {
                next.index(definition, indexed.insert(Arc::as_ptr(&definition.outline)));
            }
            next.definitions.push(definition.clone());
        }
        for definition in deployments.iter().flat_map(Deployment::definitions) {
            let id = definition.process.id();
            if environment.find(id, None) == Some(definition.id) {
                next.replace_starts(self.environment(Detail::Off).find(id, None), definition);
            }
        }
        next.deployments.extend(deployments);
        Self { environments: in_each_detail(&environment), ..next }
    }

    pub(super) fn changed(&self, changes: &[CatalogChange]) -> Self {
        let (mut environment, mut deleted) =
            (Environment::clone(&self.empty), self.deleted.clone());
        for change in changes {
            match *change {
                CatalogChange::Suspend(id) => environment.suspended.insert(id),
                CatalogChange::Activate(id) => environment.suspended.remove(&id),
                CatalogChange::Delete(number) => deleted.insert(number),
            };
        }
        Self { deleted, changes: self.changes + changes.len() as u64, ..Self::new(environment) }
            .with(self.deployments.clone())
    }

    /// Each source, and whether it has the latest version of a process.
    pub(super) fn sources(&self) -> impl Iterator<Item = (&Arc<Source>, impl Fn() -> bool)> {
        let by_source = self.definitions.chunk_by(is_same_source);
        by_source.map(|all| (&all[0].source, || all.iter().any(|it| self.is_latest(it.id))))
    }

    /// The same, with the chosen sources not compiled.
    pub(super) fn unloaded(&self, is_chosen: impl Fn(&Arc<Source>) -> bool) -> Self {
        let unloaded = |all: &[Definition]| {
            let mut all = all.to_vec();
            if let Some(source) = is_chosen(&all[0].source).then(|| all[0].source.uncompiled()) {
                for it in &mut all {
                    it.process = source.lazy_process(it.process_id().clone());
                    it.source = source.clone();
                }
            }
            all
        };
        let deployments = self.deployments.iter().map(|it| Deployment {
            definitions: it.definitions.chunk_by(is_same_source).flat_map(unloaded).collect(),
            ..it.clone()
        });
        let empty = Self::new(Environment::clone(&self.empty));
        Self { deleted: self.deleted.clone(), changes: self.changes, ..empty }
            .with(deployments.collect())
    }

    pub(crate) fn changes(&self) -> u64 {
        self.changes
    }

    pub(crate) fn is_deleted(&self, deployment: u64) -> bool {
        self.deleted.contains(&deployment)
    }

    pub(crate) fn is_suspended(&self, id: DefinitionId) -> bool {
        self.empty.suspended.contains(&id)
    }

    pub(super) fn last_definition(&self) -> u64 {
        self.definitions.len() as u64
    }

    /// The number of a version that has been deleted is not used again.
    pub(super) fn last_version(&self, process: &str) -> u32 {
        self.definitions
            .iter()
            .rev()
            .find(|it| it.process.id() == process)
            .map_or(0, |it| it.version)
    }

    fn replace_starts(&mut self, replaced: Option<DefinitionId>, definition: &Definition) {
        for starts in self.message_starts.values_mut().chain(self.signal_starts.values_mut()) {
            starts.retain(|(id, _)| Some(*id) != replaced);
        }
        let Outline { message_starts, signal_starts, .. } = &*definition.outline;
        for (all, own) in
            [(&mut self.message_starts, message_starts), (&mut self.signal_starts, signal_starts)]
        {
            for (name, node) in own {
                all.entry(name.clone()).or_default().push((definition.id, *node));
            }
        }
    }

    fn index(&mut self, definition: &Definition, is_new_outline: bool) {
        let Outline { priorities, messages, keys_in_payloads, .. } = &*definition.outline;
        for name in messages {
            self.audiences.entry(name.clone()).or_default().insert(definition.audience().cloned());
        }
        self.keys_in_payloads.extend(keys_in_payloads.iter().cloned());
        for (topic, priority) in priorities.iter().take_while(|_| is_new_outline) {
            self.priorities.entry(topic.clone()).or_default().insert(*priority);
        }
    }

    pub(crate) fn environment(&self, detail: Detail) -> &Arc<Environment> {
        let [off, outline, full] = &self.environments;
        match detail {
            Detail::Off => off,
            Detail::Outline => outline,
            _ => full,
        }
    }

    pub(crate) fn last_number(&self) -> u64 {
        self.deployments.last().map_or(0, Deployment::number)
    }

    pub(crate) fn deployments(&self) -> impl DoubleEndedIterator<Item = &Deployment> {
        self.deployments.iter().filter(|it| !self.is_deleted(it.number()))
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.deployments().flat_map(Deployment::definitions)
    }

    pub(crate) fn definition(&self, id: DefinitionId) -> Option<&Definition> {
        self.definitions.get(usize::try_from(id.number()).ok()?.checked_sub(1)?)
    }

    pub(crate) fn latest(&self, process: &str) -> Option<&Definition> {
        self.definition(self.environment(Detail::Off).find(process, None)?)
    }

    /// The times to live that its processes declare, those of deleted ones too, and none.
    pub(crate) fn times_to_live(&self) -> BTreeSet<Option<u32>> {
        self.definitions.iter().map(Definition::history_time_to_live).chain([None]).collect()
    }

    /// The fixed topics of the jobs of all that is deployed.
    pub(crate) fn topics(&self) -> impl Iterator<Item = &Name> {
        let mut seen = BTreeSet::new();
        let outlines = self.definitions().map(|it| &it.outline);
        let outlines = outlines.filter(move |it| seen.insert(Arc::as_ptr(it).addr()));
        let all = outlines.flat_map(|it| &it.topics);
        let is_decided =
            |topic, calls_decision: &bool| *calls_decision && self.decisions.contains_key(topic);
        all.filter(move |(topic, calls_decision)| !is_decided(topic, calls_decision))
            .map(|(topic, _)| topic)
    }

    pub(crate) fn decision_versions(&self, id: &str) -> &[DecisionDefinition] {
        self.decisions.get(id).map_or(&[], Vec::as_slice)
    }

    pub(super) fn was_at_startup(&self, deployment: u64) -> bool {
        let place = self.deployments.binary_search_by_key(&deployment, Deployment::number);
        place.is_ok_and(|place| self.deployments[place].is_at_startup)
    }

    pub(crate) fn is_of(&self, tenants: &Tenants, id: DefinitionId) -> bool {
        self.definition(id).is_some_and(|it| tenants.admit(it.tenant()))
    }

    pub(crate) fn is_latest(&self, id: DefinitionId) -> bool {
        let latest = self.definition(id).and_then(|it| self.latest(it.process.id()));
        latest.is_some_and(|latest| latest.id == id)
    }

    /// Refuses new definitions of which one would take a message start from another process.
    pub(super) fn check_message_starts(&self, new: &[Definition]) -> Result<()> {
        let is_replaced = |id: &&Name| new.iter().any(|it| it.process.id() == *id);
        let mut owners = BTreeMap::new();
        for process in new.iter().filter(|it| it.audience().is_none()).map(Definition::process) {
            let messages = process.starts().flat_map(|node| process[node].messages());
            for name in messages.filter_map(|it| evaluate_name(&it.name, &Map::new())) {
                let deployed =
                    self.message_start(&name, None).and_then(|(id, _)| self.definition(id));
                let deployed = deployed.map(|it| it.process.id()).filter(|id| !is_replaced(id));
                let owner = *owners.entry(name.clone()).or_insert(deployed.unwrap_or(process.id()));
                if owner != process.id() {
                    return Err(ErrorKind::Model.because(format!(
                        "process `{}` starts on message `{name}`, which already starts process \
                         `{owner}`; give one of the two messages another name",
                        process.id()
                    )));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn message_start(
        &self,
        name: &str,
        audience: Option<&Name>,
    ) -> Option<(DefinitionId, NodeId)> {
        self.message_starts
            .get(name)?
            .iter()
            .rfind(|(id, _)| self.audience(*id) == audience)
            .copied()
    }

    /// Those of whom each gets a copy of a message.
    pub(crate) fn audiences(&self, message: &str) -> Vec<Option<Name>> {
        self.audiences.get(message).map_or_else(|| vec![None], |all| all.iter().cloned().collect())
    }

    pub(crate) fn audience(&self, id: DefinitionId) -> Option<&Name> {
        self.definition(id)?.audience()
    }

    pub(crate) fn signal_starts(&self, name: &str) -> &[(DefinitionId, NodeId)] {
        self.signal_starts.get(name).map_or(&[], Vec::as_slice)
    }

    /// The priorities that the jobs of a topic can be offered with.
    pub(crate) fn priorities(&self, topic: &Name) -> BTreeSet<i64> {
        let declared = [Some(topic.clone()), None].map(|topic| self.priorities.get(&topic));
        declared.into_iter().flatten().flatten().copied().collect()
    }

    pub(crate) fn node(&self, definition: DefinitionId, index: usize) -> Option<&Node> {
        Some(self.definition(definition)?.process().nodes().nth(index)?.1)
    }

    pub(crate) fn key_in_payload(&self, message: &str, payload: &Map) -> Option<Name> {
        evaluate_name(self.keys_in_payloads.get(message)?, payload)
    }
}

pub(super) fn is_same_source(one: &Definition, other: &Definition) -> bool {
    Arc::ptr_eq(&one.source, &other.source)
}

fn in_each_detail(environment: &Environment) -> [Arc<Environment>; 3] {
    [Detail::Off, Detail::Outline, Detail::Full].map(|detail| {
        let mut environment = environment.clone();
        environment.detail = detail;
        Arc::new(environment)
    })
}
