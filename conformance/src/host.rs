//! A host for one instance, with no tokio: it keeps the records and what the effects ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use thresher_data_plane::{Map, Name, Timestamp};
use thresher_model::ProcessBuilder;
use thresher_runtime::{
    Change, Command, DefinitionId, Detail, Effect, Environment, Fact, IncidentChoice, IncidentId,
    IncidentState, Instance, InstanceId, InstanceState, Refusal, Start, Subscription, TaskId,
    TaskState, View, WaitId,
};

use crate::Checked;
use crate::violation::{ensure, ensure_eq};

/// An instance's records, by key.
#[derive(Clone, Debug, Default)]
pub struct Records(pub BTreeMap<Vec<u8>, Vec<u8>>);

impl Records {
    /// Applies changes, and returns the bytes of their keys and bodies.
    pub fn apply(&mut self, changes: Vec<Change>) -> usize {
        let sizes = changes.into_iter().map(|change| match change {
            Change::Put(key, body) => {
                let size = key.len() + body.len();
                self.0.insert(key, body);
                size
            }
            Change::Delete(key) => {
                self.0.remove(&key);
                key.len()
            }
            Change::DeletePrefix(prefix) => {
                self.0.retain(|key, _| !key.starts_with(&prefix));
                prefix.len()
            }
        });
        sizes.sum()
    }

    /// As [`Instance::restore`] takes them.
    pub fn to_vec(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        self.0.clone().into_iter().collect()
    }
}

/// An environment that keeps records and reports everything. The last process is definition 1.
///
/// # Errors
/// Where a process does not build.
pub fn environment(processes: &[ProcessBuilder]) -> Checked<Environment> {
    let mut env = Environment::default();
    (env.detail, env.keeps_records) = (Detail::Full, true);
    for (number, process) in (1..).zip(processes.iter().rev()) {
        env.define(DefinitionId::new(number), 1, Arc::new(process.clone().build()?));
    }
    Ok(env)
}

/// When a [`Host`] drops its instance, and restores it from the records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restarts {
    /// It does not.
    Never,
    /// After every command and every step.
    EveryStep,
    /// After so many, and it takes the changes only then.
    Every(u64),
}

/// Runs definition 1 of an environment, and holds its effects against each other.
#[derive(Debug)]
pub struct Host {
    /// The instance.
    pub instance: Instance,
    /// The time.
    pub now: Timestamp,
    /// What is stored.
    pub records: Records,
    /// Every fact so far.
    pub facts: Vec<Fact>,
    /// Every effect so far.
    pub effects: Vec<Effect>,
    /// The open subscriptions, by wait and name.
    pub subscriptions: BTreeMap<(WaitId, Name), Subscription>,
    pub(crate) tasks: BTreeSet<TaskId>,
    pub(crate) incidents: BTreeSet<IncidentId>,
    pub(crate) instances: BTreeSet<InstanceId>,
    env: Arc<Environment>,
    restarts: Restarts,
    moves: u64,
}

impl Host {
    /// Starts the instance, which takes no step yet.
    ///
    /// # Errors
    /// Where the start is refused.
    pub fn start(env: Environment, variables: Map, restarts: Restarts) -> Checked<Self> {
        let (env, now) = (Arc::new(env), Timestamp::UNIX_EPOCH);
        let mut host = Self {
            instance: Instance::start(
                env.clone(),
                1,
                Start::new(DefinitionId::new(1), variables),
                now,
            )?,
            now,
            records: Records::default(),
            facts: Vec::new(),
            effects: Vec::new(),
            subscriptions: BTreeMap::new(),
            tasks: BTreeSet::new(),
            incidents: BTreeSet::new(),
            instances: BTreeSet::new(),
            env,
            restarts,
            moves: 0,
        };
        host.collect()?;
        Ok(host)
    }

    /// Reads the instance.
    pub fn view(&self) -> View<'_> {
        self.instance.view(self.now)
    }

    /// The root's variables.
    pub fn variables(&self) -> Map {
        self.view().variables(self.instance.id()).unwrap_or_default()
    }

    /// Whether the root has ended.
    pub fn has_ended(&self) -> bool {
        self.instance.state() != InstanceState::Active
    }

    /// Moves the clock on.
    pub fn wait(&mut self, seconds: u64) {
        self.now += std::time::Duration::from_secs(seconds);
    }

    /// Gives the instance a command, and takes no step.
    ///
    /// # Errors
    /// Where the effects contradict each other, or the records do not restore.
    pub fn handle(&mut self, command: Command) -> Checked<Result<u64, Refusal>> {
        let outcome = self.instance.handle(command, self.now);
        self.collect()?;
        Ok(outcome)
    }

    /// Takes one step, and says whether there was one.
    ///
    /// # Errors
    /// As for [`Self::handle`].
    pub fn step(&mut self) -> Checked<bool> {
        let has_moved = self.instance.advance(1, self.now) > 0;
        self.collect()?;
        Ok(has_moved)
    }

    /// Takes steps until there is none.
    ///
    /// # Errors
    /// As for [`Self::handle`], and where they do not come to an end.
    pub fn settle(&mut self) -> Checked {
        let most = self.moves + 1_000_000;
        while self.step()? {
            ensure!(self.moves < most, "the instance does not come to rest");
        }
        Ok(())
    }

    /// Gives it a command that it must accept, and lets it come to rest.
    ///
    /// # Errors
    /// As for [`Self::settle`], and where it is refused.
    pub fn apply(&mut self, command: Command) -> Checked {
        self.handle(command)??;
        self.settle()
    }

    /// Stores what has changed, and goes on with an instance that is restored from the records.
    ///
    /// # Errors
    /// Where they do not restore.
    pub fn restart(&mut self) -> Checked {
        self.save()?;
        self.instance = Instance::restore(self.env.clone(), 1, self.records.to_vec())?;
        Ok(())
    }

    /// Stores what has changed, and returns how many bytes that wrote.
    ///
    /// # Errors
    /// Where a record cannot be encoded.
    pub fn save(&mut self) -> Checked<usize> {
        Ok(self.records.apply(self.instance.poll_changes()?))
    }

    pub(crate) fn collect(&mut self) -> Checked {
        self.facts.extend(self.instance.poll_facts());
        for effect in self.instance.poll_effects() {
            ensure!(self.carry_out(&effect), "this effect repeats or undoes nothing: {effect:?}");
            self.effects.push(effect);
        }
        self.moves += 1;
        match self.restarts {
            Restarts::EveryStep => self.restart(),
            Restarts::Every(moves) if self.moves.is_multiple_of(moves) => self.restart(),
            _ => Ok(()),
        }
    }

    /// Says whether it fits what came before.
    fn carry_out(&mut self, effect: &Effect) -> bool {
        fn note<T: Ord>(open: &mut BTreeSet<T>, id: T, is_open: bool) -> bool {
            if is_open { open.insert(id) } else { open.remove(&id) }
        }
        match effect {
            Effect::Instance { summary: it, .. } => {
                let is_open = it.state == InstanceState::Active;
                note(&mut self.instances, it.id, is_open) || is_open
            }
            Effect::Task { task: it, .. } => {
                let is_open = it.state == TaskState::Open;
                note(&mut self.tasks, it.id, is_open) || is_open
            }
            Effect::Incident(it) => {
                let is_open = it.state == IncidentState::Open;
                note(&mut self.incidents, it.id, is_open) || is_open
            }
            Effect::Subscribe(it) => {
                self.subscriptions.insert((it.wait, it.name.clone()), it.clone()).is_none()
            }
            Effect::Unsubscribe(it) => {
                self.subscriptions.remove(&(it.wait, it.name.clone())).as_ref() == Some(it)
            }
            _ => true,
        }
    }

    /// Checks that the instance has ended, and left nothing but its variables.
    ///
    /// # Errors
    /// With what is left.
    pub fn check_nothing_is_left(&mut self) -> Checked {
        ensure!(self.has_ended(), "the instance has not ended");
        let (view, instance) = (self.view(), &self.instance);
        let left = [
            ("jobs", view.jobs().count() + instance.job_queues().count()),
            ("tasks", self.tasks.len()),
            ("timers", usize::from(instance.next_deadline().is_some())),
            ("subscriptions", self.subscriptions.len() + instance.signals().count()),
            (
                "incidents",
                self.incidents.len() + view.incidents(&IncidentChoice::default()).count(),
            ),
            ("instances", self.instances.len()),
            ("activations", view.activations().count()),
            ("executions", instance.size() as usize - 1),
        ];
        for (what, count) in left {
            ensure_eq!(count, 0, "{what} left by an ended instance");
        }
        self.save()?;
        self.check_only_variables_are_stored()
    }

    fn check_only_variables_are_stored(&self) -> Checked {
        let count = |kind: u8| self.records.0.keys().filter(|key| key[0] == kind).count();
        let variables = self.variables();
        let large = variables.iter().filter(|(_, value)| value.weight() >= 400).count();
        ensure_eq!((count(b'h'), count(b'x')), (1, 1), "header and execution records");
        ensure!(count(b'b') <= large, "{} blobs are left for {large} large values", count(b'b'));
        ensure_eq!(self.records.0.len(), 2 + count(b'v') + count(b'b'), "records");
        let restored = Instance::restore(self.env.clone(), 1, self.records.to_vec())?;
        let stored = restored.view(self.now).variables(restored.id());
        ensure_eq!(stored, Some(variables), "the stored variables");
        Ok(())
    }
}
