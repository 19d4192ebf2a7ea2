//! Plays the world for an instance of any process, for a bounded number of moves.

use std::sync::Arc;
use std::time::Duration;

use thresher_conformance::{Records, Rng};
use thresher_data_plane::{Context, Map, Timestamp};
use thresher_runtime::{
    Awaited, BpmnError, Claimant, Command, Detail, Effect, Environment, Failure, IncidentChoice,
    Instance, JobAction, Principal, Subscription, TaskAction, TokenId,
};

const MOVES: usize = 16;
const STEPS: u32 = 300;
/// How many of each kind of thing are looked at.
const SAMPLE: usize = 4;

/// An environment that reports all, and whose limits are near enough to be met.
pub(crate) fn environment() -> Environment {
    let mut env = Environment::default();
    (env.detail, env.keeps_records) = (Detail::Full, true);
    let limits = &mut env.limits;
    (limits.steps, limits.width, limits.tokens) = (200, 100, 30);
    (limits.call_depth, limits.open) = (5, 500);
    env
}

pub(crate) struct World {
    instance: Instance,
    records: Records,
    subscriptions: Vec<Subscription>,
    rng: Rng,
    now: Timestamp,
}

impl World {
    pub(crate) fn new(instance: Instance, records: Records, seed: u64) -> Self {
        let (rng, now) = (Rng::new(seed), Timestamp::UNIX_EPOCH);
        Self { instance, records, subscriptions: Vec::new(), rng, now }
    }

    pub(crate) fn play(&mut self) {
        for turn in 0..MOVES {
            if turn % 5 == 0 {
                self.look();
            }
            self.settle();
            let Some(command) = self.choose() else { break };
            // A refusal is as good an answer as any.
            let _ = self.instance.handle(command, self.now);
        }
        self.settle();
    }

    pub(crate) fn restart(&mut self, env: Arc<Environment>) {
        let restored = Instance::restore(env, 1, self.records.to_vec());
        self.instance = restored.expect("what was stored can be restored");
    }

    pub(crate) fn cancel(mut self) {
        let _ = self.instance.handle(Command::Cancel(self.instance.id()), self.now);
        self.settle();
        self.look();
    }

    fn settle(&mut self) {
        self.instance.advance(STEPS, self.now);
        self.records.apply(self.instance.poll_changes().unwrap_or_default());
        self.instance.poll_facts();
        for effect in self.instance.poll_effects() {
            if let Effect::Subscribe(subscription) = effect {
                self.subscriptions.push(subscription);
            }
        }
    }

    /// `None` where the instance awaits nothing more.
    fn choose(&mut self) -> Option<Command> {
        let (view, rng) = (self.instance.view(self.now), &mut self.rng);
        let mut commands = Vec::new();
        for wait in view.waits().take(SAMPLE) {
            commands.extend([answer(wait.on, rng), answer(wait.on, rng)]);
        }
        for it in view.activations().take(SAMPLE) {
            commands.push(match rng.below(2) {
                0 => Command::Skip(it.token, rng.below(3)),
                _ => Command::Limit(it.token, rng.one_of([None, Some(1), Some(3)])),
            });
        }
        let messages = self.subscriptions.iter().rev().take(SAMPLE);
        commands.extend(messages.map(|it| Command::Deliver {
            wait: it.wait,
            name: it.name.clone(),
            payload: results(),
        }));
        commands.extend(self.instance.signals().map(|it| Command::Signal(it.clone(), results())));
        commands
            .extend((view.incident_count() > 0).then(|| Command::Retry(IncidentChoice::default())));
        if let Some(queue) = rng.pick(self.instance.job_queues()) {
            let until = self.now.checked_add(Duration::from_secs(5)).unwrap_or(self.now);
            self.instance.lock_job(&queue, &"worker".into(), until, self.now);
        }
        if let Some(due) = self.instance.next_deadline()
            && (commands.is_empty() || rng.one_in(4))
        {
            self.now = self.now.max(due);
            commands.push(Command::Set {
                instance: self.instance.id(),
                written: results(),
                removed: Vec::new(),
            });
        }
        rng.pick(commands)
    }

    fn look(&self) {
        let (view, root) = (self.instance.view(self.now), self.instance.id());
        let _ = (view.summary(root), view.occupancy(root), view.counts(root), view.waiting());
        let _ = (view.jobs().count(), view.incidents(&IncidentChoice::default()).count());
        let tokens = view.tokens(root).map(|token| token.id).take(SAMPLE);
        for token in tokens.chain(view.waits().map(|it| TokenId::from(it.on)).take(SAMPLE)) {
            let _ = (view.variables(token), view.locals(token), view.collections(token));
            let _ = (view.ordinal(token), view.context(token).source("RUNTIME", &[]));
        }
        for it in view.activations().take(SAMPLE) {
            let _ = (view.iterations(it.token, None, 0, 20), view.bands(it.token, 7));
        }
    }
}

fn results() -> Map {
    Map::from_iter([("result", 1), ("output", 2)])
}

fn answer(awaited: Awaited, rng: &mut Rng) -> Command {
    let job = |id, action| Command::Job(id, Claimant::Administrator, action);
    let task = |id, action| Command::Task(id, Principal::Administrator(Some("ann".into())), action);
    match (awaited, rng.below(8)) {
        (Awaited::Job(id), 0) => job(id, JobAction::Fail(Failure::new("flaky"))),
        (Awaited::Job(id), 1) => job(id, JobAction::Fail(Failure::fatal("broken"))),
        (Awaited::Job(id), 2) => job(id, JobAction::Throw(BpmnError::new("mishap"))),
        (Awaited::Job(id), _) => job(id, JobAction::Complete(results())),
        (Awaited::Task(id), 0) => task(id, TaskAction::Claim),
        (Awaited::Task(id), 1) => task(id, TaskAction::Throw(BpmnError::new("mishap"))),
        (Awaited::Task(id), _) => task(id, TaskAction::Complete(results())),
        (Awaited::Event(id), _) => Command::Receive(id, results()),
        // `Awaited` is non-exhaustive. A new kind must stop the fuzzer, or it would go unfuzzed.
        (other, _) => panic!("{other:?} is no job, task or event"),
    }
}
