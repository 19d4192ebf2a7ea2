//! The world around one instance of a random model: workers, people, operators and the clock.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use thresher_data_plane::{Map, Name, Value};
use thresher_runtime::{
    Awaited, BpmnError, Claimant, Command, Failure, IncidentChoice, JobAction, JobId, JobStatus,
    Principal, TaskAction, TaskId, TokenId, User,
};
use thresher_runtime::{DefinitionId, Environment, Migration, Repair};

use crate::audit::Audit;
use crate::model::twin;
use crate::violation::{ensure, ensure_eq, violation};
use crate::{Answer, Checked, Host, Model, ModelKind, Restarts, Rng, environment};

/// The moves of a final phase, after which an instance that has not ended counts as stuck.
const MAX_ROUNDS: u64 = 2_000;

/// One run: random moves, and then a final phase in which all is answered and the instance must
/// end. After every step the instance is held against its facts.
#[derive(Debug)]
pub struct Session<'m> {
    model: &'m Model,
    host: Host,
    audit: Audit<'m>,
    rng: Rng,
    /// Chooses the commands that must be refused, where there are any.
    invalid_commands: Option<Rng>,
    /// For each definition its twin, and the map to the twin's ids.
    twins: BTreeMap<DefinitionId, (DefinitionId, BTreeMap<Name, Name>)>,
    log: String,
}

impl<'m> Session<'m> {
    /// Starts an instance.
    ///
    /// # Errors
    /// Where the model does not build.
    pub fn new(model: &'m Model, seed: u64, restarts: Restarts) -> Checked<Self> {
        Self::in_environment(model, environment(model.processes())?, seed, restarts)
    }

    /// A session in which instances are migrated back and forth between their processes and copies
    /// that have other ids, in another order.
    pub fn migrating(model: &'m Model, seed: u64, restarts: Restarts) -> Checked<Self> {
        let (mut env, mut twins) = (environment(model.processes())?, BTreeMap::new());
        for (number, process) in (1..).zip(model.processes().iter().rev()) {
            let (own, other) = (DefinitionId::new(number), DefinitionId::new(number + 1000));
            let (twin, renamed) = twin::of(process);
            env.define(other, 2, Arc::new(twin.build()?));
            twins.insert(
                other,
                (own, renamed.iter().map(|(old, new)| (new.clone(), old.clone())).collect()),
            );
            twins.insert(own, (other, renamed));
        }
        Ok(Self { twins, ..Self::in_environment(model, env, seed, restarts)? })
    }

    fn in_environment(
        model: &'m Model,
        env: Environment,
        seed: u64,
        restarts: Restarts,
    ) -> Checked<Self> {
        let host = Host::start(env, Model::start_variables("w"), restarts)?;
        let (audit, rng) = (Audit::new(model), Rng::new(seed).fork());
        Ok(Self {
            model,
            host,
            audit,
            rng,
            invalid_commands: None,
            twins: BTreeMap::new(),
            log: String::new(),
        })
    }

    /// Also sends commands that must be refused.
    #[must_use]
    pub fn with_invalid_commands(self) -> Self {
        Self { invalid_commands: Some(self.rng.clone().fork()), ..self }
    }

    /// Runs it to its end.
    ///
    /// # Errors
    /// With the first violation, and the commands that led to it.
    pub fn run(mut self) -> Checked<Host> {
        let outcome = self.faulty_phase().and_then(|()| self.final_phase());
        outcome.map_err(|why| violation!("{why}\nafter these commands:\n{:.20000}", self.log))?;
        Ok(self.host)
    }

    /// Makes only the random moves.
    ///
    /// # Errors
    /// With the first violation.
    pub fn run_halfway(mut self) -> Checked<Host> {
        self.faulty_phase()?;
        Ok(self.host)
    }

    fn faulty_phase(&mut self) -> Checked {
        self.settle()?;
        // A quiet start carries the random moves to the late parts of a model.
        for _ in 0..self.rng.one_of([0, 0, 5, 15]) {
            self.answer()?;
        }
        let race_weight = self.rng.one_of([1, 3, 6]);
        // Where most jobs fail, incidents and retries meet in one iteration.
        let fails_mostly = self.rng.one_in(3);
        for _ in 0..self.rng.below(100) {
            if self.host.has_ended() {
                break;
            }
            self.send_invalid_command()?;
            self.migrate()?;
            match self.rng.below(7 + race_weight) {
                0..=2 if fails_mostly && !self.rng.one_in(5) => self.fail()?,
                0..=2 if fails_mostly => self.retry()?,
                0..=3 => drop(self.answer()?),
                7.. if self.model.kind == ModelKind::Racy => self.disturb()?,
                _ => self.delay()?,
            }
        }
        if self.model.kind == ModelKind::Racy && self.rng.one_in(6) {
            self.cancel_amid_steps()?;
        }
        Ok(())
    }

    fn final_phase(&mut self) -> Checked {
        self.set("one", 1.into())?;
        for _ in 0..MAX_ROUNDS {
            if self.host.has_ended() {
                self.audit.close()?;
                return self.host.check_nothing_is_left();
            }
            self.migrate()?;
            if !self.answer()? {
                self.send(Command::Retry(IncidentChoice::default()))?;
                self.wait(5)?;
                if self.model.kind == ModelKind::Racy {
                    self.signal()?;
                }
            }
        }
        let (view, id) = (self.host.view(), self.host.instance.id());
        let (places, incidents) = (view.occupancy(id), IncidentChoice::default());
        Err(violation!("it is stuck at {places:?}, {:?}", view.incidents(&incidents).next()))
    }

    fn settle(&mut self) -> Checked {
        for _ in 0..100_000 {
            self.audit.check(&self.host)?;
            if !self.host.step()? {
                return Ok(());
            }
        }
        Err(violation!("the instance does not come to rest"))
    }

    /// Says whether it was accepted.
    fn give(&mut self, command: Command) -> Checked<bool> {
        let shown = format!("{command:?}");
        let outcome = self.host.handle(command)?;
        if outcome.is_ok() {
            writeln!(self.log, "  {shown:.200}")?;
        }
        Ok(outcome.is_ok())
    }

    fn send(&mut self, command: Command) -> Checked<bool> {
        let is_accepted = self.give(command)?;
        self.settle()?;
        Ok(is_accepted)
    }

    fn send_accepted(&mut self, command: Command) -> Checked {
        ensure!(self.send(command.clone())?, "this was refused: {command:?}");
        Ok(())
    }

    fn wait(&mut self, seconds: u64) -> Checked {
        self.host.wait(seconds);
        writeln!(self.log, "  {seconds} seconds pass")?;
        self.settle()
    }

    fn set(&mut self, name: &str, value: Value) -> Checked {
        let variables = Map::from_iter([(name, value)]);
        self.send(Command::Set {
            instance: self.host.instance.id(),
            written: variables,
            removed: Vec::new(),
        })
        .map(drop)
    }

    fn migrate(&mut self) -> Checked {
        if self.twins.is_empty() || !self.rng.one_in(3) {
            return Ok(());
        }
        let instance = self.rng.pick(self.host.instances.iter().copied());
        let Some(summary) = instance.and_then(|id| self.host.view().summary(id)) else {
            return Ok(());
        };
        let Some((to, renamed)) = self.twins.get(&summary.definition).cloned() else {
            return Ok(());
        };
        let repair = Repair::Migrate(Migration { renamed, ..Migration::to(to) });
        writeln!(self.log, "  {} migrates", summary.id)?;
        self.host.handle(Command::Repair(summary.id, Box::new(repair)))??;
        self.settle()
    }

    fn signal(&mut self) -> Checked {
        let name = self.rng.one_of(["s0", "s1"]);
        self.send_accepted(Command::Signal(name.into(), Map::from_iter([("scratch", 2)])))
    }

    /// Answers one thing that the model awaits, and says whether there was any.
    fn answer(&mut self) -> Checked<bool> {
        if self.rng.one_in(3) && self.work_off_a_queue()? {
            return Ok(true);
        }
        let waits = self.host.view().waits().filter_map(|wait| {
            match (wait.on, self.model.answer(&wait.place.element, &wait.place.ordinals)) {
                (Awaited::Job(id), answer) => {
                    Some((id.into(), Command::Job(id, Claimant::Administrator, action(answer))))
                }
                (Awaited::Task(id), Answer::Complete(results)) => Some((
                    id.into(),
                    Command::Task(
                        id,
                        Principal::Administrator(None),
                        TaskAction::Complete(results),
                    ),
                )),
                _ => None,
            }
        });
        let messages = self.host.subscriptions.values().filter_map(|it| {
            let reply = it.name.starts_with('r').then(Map::new);
            let payload = self.model.payload(&it.name, it.key.as_ref()?).or(reply)?;
            Some((
                it.wait.into(),
                Command::Deliver { wait: it.wait, name: it.name.clone(), payload },
            ))
        });
        let mut open: Vec<(TokenId, _)> = waits.chain(messages).collect();
        open.sort_by_key(|(id, _)| *id);
        let Some((_, command)) = self.rng.pick(open) else { return Ok(false) };
        self.send_accepted(command).map(|()| true)
    }

    /// Takes a job as the host, and answers it at once: a restart in between would free it.
    fn work_off_a_queue(&mut self) -> Checked<bool> {
        let Some(queue) = self.rng.pick(self.host.instance.job_queues()) else { return Ok(false) };
        let id = self.host.instance.take_job(&queue, self.host.now);
        let job = id.and_then(|id| self.host.view().job(id));
        let job = job.ok_or_else(|| violation!("{queue:?} is listed, and has no job"))?;
        let answer = self.model.answer(&job.place.element, &job.place.ordinals);
        self.send_accepted(Command::Job(job.id, Claimant::Host, action(answer))).map(|()| true)
    }

    fn some_job(&mut self) -> Option<(JobId, Name)> {
        let open = self.host.view().jobs().filter(|job| job.status != JobStatus::Failed);
        let mut jobs: Vec<_> = open.map(|job| (job.id, job.place.element)).collect();
        jobs.sort();
        self.rng.pick(jobs)
    }

    fn some_task(&mut self) -> Option<TaskId> {
        self.rng.pick(self.host.tasks.iter().copied())
    }

    fn fail(&mut self) -> Checked {
        let Some((id, element)) = self.some_job() else { return Ok(()) };
        let mut failure = Failure::new("flaky");
        let is_fatal = self.model.survives_incident(&element) && !self.rng.one_in(4);
        failure.retries = Some(if is_fatal { 0 } else { 2 });
        self.send_accepted(Command::Job(id, Claimant::Administrator, JobAction::Fail(failure)))
    }

    fn retry(&mut self) -> Checked {
        let Some(id) = self.rng.pick(self.host.incidents.iter().copied()) else { return Ok(()) };
        let choice =
            if self.rng.one_in(3) { IncidentChoice::default() } else { IncidentChoice::one(id) };
        self.send_accepted(Command::Retry(choice))
    }

    /// A move that changes no confluent model's result.
    fn delay(&mut self) -> Checked {
        let until = self.host.now + std::time::Duration::from_secs(3);
        let worker = Name::from("worker");
        let activation = self.rng.pick(self.host.view().activations());
        match (self.rng.below(9), self.some_job(), self.some_task(), activation) {
            (0 | 1, ..) => self.fail(),
            (2, Some((id, _)), ..) => {
                use JobAction::{Extend, Lock, SetPriority, SetRetries, Unlock};
                let actions = [
                    Lock(until),
                    Lock(until),
                    Extend(until),
                    Unlock,
                    SetRetries(3),
                    SetPriority(1),
                ];
                let action = self.rng.pick(actions).unwrap_or(Unlock);
                self.send(Command::Job(id, Claimant::Worker(worker), action)).map(drop)
            }
            (3, ..) => {
                if let Some(queue) = self.rng.pick(self.host.instance.job_queues()) {
                    let job = self.host.instance.lock_job(&queue, &worker, until, self.host.now);
                    writeln!(self.log, "  a worker locks {job:?}")?;
                }
                self.settle()
            }
            (4, _, Some(id), _) => {
                use TaskAction::{Claim, Reassign, Unclaim};
                let actions = [Claim, Claim, Unclaim, Reassign(User::new("bo"))];
                let action = self.rng.pick(actions).unwrap_or(Claim);
                let actor = self.rng.one_of(["ann", "bo"]).into();
                self.send(Command::Task(id, actor, action)).map(drop)
            }
            (5, .., Some(activation)) => {
                let limit = self.rng.one_of([None, Some(1), Some(2), Some(3)]);
                if self.give(Command::Limit(activation.token, limit))? {
                    self.audit.set_limit(activation.token, limit);
                }
                self.settle()
            }
            (6 | 7, ..) => self.retry(),
            _ => self.wait(2),
        }
    }

    /// A move that races the normal flow.
    fn disturb(&mut self) -> Checked {
        let error = BpmnError::new("mishap").with_variables(Map::from_iter([("scratch", 1)]));
        let activation = self.rng.pick(self.host.view().activations());
        let message =
            self.rng.pick(self.host.subscriptions.keys().filter(|it| it.1.starts_with('g')));
        let command = match (self.rng.below(12), message.cloned(), activation) {
            (0 | 1, Some((wait, name)), _) => {
                Some(Command::Deliver { wait, name, payload: Map::new() })
            }
            (2..=4, _, Some(it)) => {
                Some(Command::Skip(it.token, self.rng.below(it.counts.total.unwrap_or(3))))
            }
            (5, ..) => (self.some_job())
                .map(|(id, _)| Command::Job(id, Claimant::Administrator, JobAction::Throw(error))),
            (6, ..) => (self.some_task()).map(|id| {
                Command::Task(id, Principal::Administrator(None), TaskAction::Throw(error))
            }),
            (7, ..) => {
                self.rng.pick(self.host.instances.iter().skip(1)).map(|id| Command::Cancel(*id))
            }
            (8, ..) => return self.signal(),
            (9, ..) => {
                let flag = self.rng.one_in(2);
                return self.set("flag", flag.into());
            }
            _ => {
                let one = self.rng.below(2);
                return self.set("one", one.into());
            }
        };
        command.map_or(Ok(()), |command| self.send(command).map(drop))
    }

    /// The root's cancellation is the one command that need not wait for the instance to rest.
    fn cancel_amid_steps(&mut self) -> Checked {
        if let Some((id, element)) = self.some_job() {
            let ordinals = self.host.view().job(id).map(|job| job.place.ordinals);
            let answer = self.model.answer(&element, &ordinals.unwrap_or_default());
            self.give(Command::Job(id, Claimant::Administrator, action(answer)))?;
            for _ in 0..self.rng.below(12) {
                self.audit.check(&self.host)?;
                self.host.step()?;
            }
        }
        self.audit.check(&self.host)?;
        self.send(Command::Cancel(self.host.instance.id())).map(drop)
    }

    /// Sends a wrong command to some id, which may be open, closed or yet to come.
    fn send_invalid_command(&mut self) -> Checked {
        let Some(rng) = &mut self.invalid_commands else { return Ok(()) };
        let view = self.host.view();
        let open = view.waits().map(|wait| TokenId::from(wait.on).to_string());
        let open = open.chain(view.activations().map(|it| it.token.to_string()));
        let any = format!("1-{}", rng.among(1..=99));
        let id = rng.pick(open).filter(|_| !rng.one_in(4)).unwrap_or(any);
        let (none, stranger) = (Map::new, Claimant::Worker("stranger".into()));
        let misnamed = Map::from_iter([("x".repeat(600), 1)]);
        let command = match rng.below(10) {
            0 => Command::Job(id.parse()?, stranger, JobAction::Complete(none())),
            1 => Command::Job(id.parse()?, Claimant::Host, JobAction::Unlock),
            2 => Command::Job(id.parse()?, Claimant::Administrator, JobAction::Complete(misnamed)),
            3 => Command::Task(id.parse()?, "stranger".into(), TaskAction::Claim),
            4 => Command::Task(
                id.parse()?,
                Principal::Administrator(None),
                TaskAction::Complete(misnamed),
            ),
            5 => Command::Deliver { wait: id.parse()?, name: "unheard of".into(), payload: none() },
            6 => Command::Skip(id.parse()?, 1_000),
            7 => Command::Limit(id.parse()?, Some(0)),
            8 => Command::Retry(IncidentChoice::at("nowhere")),
            _ => Command::Set {
                instance: id.parse()?,
                written: Map::from_iter([("a", 1), ("loopCounter", 1)]),
                removed: vec!["path".into()],
            },
        };
        self.host.save()?;
        let before = (self.host.facts.len(), self.host.effects.len(), 0);
        let outcome = self.host.handle(command.clone())?;
        ensure!(outcome.is_err(), "this was accepted: {command:?}");
        let after = (self.host.facts.len(), self.host.effects.len(), self.host.save()?);
        ensure_eq!(after, before, "facts, effects and bytes written after {command:?}");
        Ok(())
    }
}

fn action(answer: Answer) -> JobAction {
    match answer {
        Answer::Complete(results) => JobAction::Complete(results),
        Answer::Fail => JobAction::Fail(Failure::fatal("hopeless")),
        Answer::Throw(error) => JobAction::Throw(error),
    }
}
