//! One run: the order of events, the engine's restarts, and the passing of time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use thresher::model::Process;
use thresher::{Builder, Bundle, Clock, Detail, Engine, Map, Name, TableName, Timestamp};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, yield_now};

use super::callers::{Action, COLLECTOR_KEYS, Caller};
use super::fixed_processes::{self, KEYED_COLLECTOR, MESSAGE_COLLECTOR, SIGNAL_COLLECTOR};
use super::workload::Workload;
use super::{Disk, Statistics, StoreBug, audit, coverage};
use super::{repairs, searches};
use crate::violation::{ensure, violation};
use crate::{Checked, Model, ModelKind, Rng};

/// The rounds of a final phase, after which an instance that has not ended counts as stuck.
const MAX_ROUNDS: u64 = 1_000;

/// The seconds for which a commit stays late at most. An idle phase gives the engine twice that.
const LATEST: u64 = 20;

/// More turns than any task needs to get from one call of the store to the next.
const TURNS: u64 = 16;

pub(super) struct Simulation {
    workload: Arc<Workload>,
    disk: Disk,
    rng: Rng,
    clock: Clock,
    engine: Engine,
    /// The generation of the disk that `engine` has.
    generation: u64,
    /// The elements that have jobs, each of which is its own topic.
    jobs: BTreeSet<Name>,
    /// Those that `engine` leaves to workers.
    topics: Arc<[Name]>,
    calls: Vec<JoinHandle<bool>>,
    poller: Option<JoinHandle<bool>>,
    /// The seconds since late commits last landed.
    lateness: u64,
    moves: Vec<String>,
}

impl Simulation {
    pub(super) async fn run(
        seed: u64,
        bug: Option<StoreBug>,
        parked: &Notify,
    ) -> Checked<Statistics> {
        let mut simulation = Self::new(seed).await?;
        simulation.disk.state().bug = bug;
        let outcome = tokio::select! {
            biased;
            outcome = simulation.live() => outcome,
            () = parked.notified() => Err(violation!("every task waits for another")),
        };
        let broken_invariant = simulation.disk.state().commit_log.broken_invariant.take();
        let violation = broken_invariant.or(simulation.workload.call_log().violation.take());
        let last = simulation.moves.len().saturating_sub(30);
        violation.map_or(outcome, |it| Err(violation!("{it}"))).map_err(|why| {
            violation!("{why}\nthe last moves: {}", simulation.moves[last..].join(", "))
        })?;
        let state = simulation.disk.state();
        Ok(Statistics { trace: state.commit_log.trace(), ..state.statistics.clone() })
    }

    async fn new(seed: u64) -> Checked<Self> {
        let mut rng = Rng::new(seed).fork();
        let kind = if rng.one_in(4) { ModelKind::Racy } else { ModelKind::Confluent };
        let (model, disk) = (Model::generate(seed, kind), Disk::new(rng.fork()));
        let declared = model.processes().iter().cloned().chain(fixed_processes::processes());
        let processes: Vec<_> =
            declared.map(|it| it.build().map(Arc::new)).collect::<Result<_, _>>()?;
        let nodes = processes.iter().flat_map(|process| process.nodes());
        let jobs =
            nodes.filter(|(_, node)| node.job().is_some()).map(|it| it.1.id.clone()).collect();
        let clock = Clock::manual("2030-01-01T00:00:00Z".parse::<Timestamp>()?);
        let engine = Engine::builder().store(disk.connect()).clock(clock.clone());
        let engine = engine.history(Detail::Full).seed(0).build().await?;
        Self::open(&engine, &processes, rng.among(1..=2)).await?;
        let workload = Workload::new(model, &processes, disk.clone(), rng.fork());
        let (topics, calls, moves) = (Arc::default(), Vec::new(), Vec::new());
        let (generation, poller, lateness) = (0, None, 0);
        Ok(Self {
            workload,
            disk,
            rng,
            clock,
            engine,
            generation,
            jobs,
            topics,
            calls,
            poller,
            lateness,
            moves,
        })
    }

    /// Deploys, and starts those that must be there to hear all.
    async fn open(engine: &Engine, processes: &[Arc<Process>], collectors: u64) -> Checked {
        engine.deploy(processes.iter().cloned().fold(Bundle::new(), Bundle::model)).await?;
        engine.start(SIGNAL_COLLECTOR, ()).await?;
        for who in COLLECTOR_KEYS {
            engine.start(KEYED_COLLECTOR, Map::from_iter([("who", who)])).await?;
        }
        for _ in 0..collectors {
            engine.start(MESSAGE_COLLECTOR, ()).await?;
        }
        Ok(())
    }

    async fn live(&mut self) -> Checked {
        self.disk.slow_down(self.rng.one_of([0, 1, 3, 8]));
        self.restart().await?;
        self.caller().act(Action::Start).await;
        for _ in 0..self.rng.among(1..=3) {
            self.faulty_phase().await?;
            self.idle_phase().await?;
        }
        self.final_phase().await?;
        audit::outcomes(&self.engine, &self.workload).await?;
        coverage::count(&self.engine, &self.disk).await?;
        self.check_cleanup().await
    }

    async fn faulty_phase(&mut self) -> Checked {
        self.workload.call_log().has_faults = true;
        self.disk.state().fault_interval = self.rng.one_of([4, 8, 8, 20, 60]);
        for _ in 0..self.rng.below(40) {
            self.make_a_move().await?;
            if self.rng.one_in(2) {
                self.finish_calls().await?;
            }
            for _ in 0..self.rng.below(8) {
                yield_now().await;
            }
            self.recover().await?;
        }
        Ok(())
    }

    async fn make_a_move(&mut self) -> Checked {
        use Action::*;
        let is_racy = self.workload.model.kind == ModelKind::Racy;
        let act = match self.rng.below(36) {
            32.. => Repair,
            0..=3 => Fetch,
            4..=8 => self.rng.one_of([FinishJob, FinishJob, FinishJobs]),
            9..=14 => self.rng.one_of([FinishTask, SendAwaited, SendAwaited, Retry]),
            15..=20 => self.rng.one_of([
                SendNote,
                SendKeyedNote,
                SendKeyedNote,
                Broadcast,
                Broadcast,
                Mark,
            ]),
            21 if is_racy && self.rng.one_in(4) => Cancel,
            21 if self.rng.one_in(2) => Start,
            21 => DeployAlarm,
            22 | 23 if is_racy => self.rng.one_of([Signal, SendToGuard]),
            22 if self.poller.as_ref().is_none_or(JoinHandle::is_finished) => {
                self.moves.push("Poll".to_owned());
                self.poller = Some(tokio::spawn(self.caller().act(Poll)));
                return Ok(());
            }
            22..=26 => {
                let gates = &mut self.workload.call_log().gates;
                gates.retain(|gate| !gate.is_closed() && self.rng.one_in(2));
                self.moves.push("handlers answer".to_owned());
                return Ok(());
            }
            27 if self.rng.one_in(3) => return self.restart().await,
            27 => {
                self.moves.push("a caller gives up".to_owned());
                self.calls.last().inspect(|call| call.abort());
                return Ok(());
            }
            28 if self.rng.one_in(4) => {
                self.moves.push("the disk is full".to_owned());
                self.disk.fill();
                self.wait(3).await;
                return self.disk.make_room();
            }
            28 => {
                self.moves.push("late commits land".to_owned());
                self.land();
                return Ok(());
            }
            _ => {
                self.finish_calls().await?;
                let seconds = self.rng.one_of([1, 1, 2, 5, 11]);
                let later = self.later(seconds);
                self.clock.set(later);
                return Ok(());
            }
        };
        self.moves.push(format!("{act:?}"));
        let call = tokio::spawn(self.caller().act(act));
        self.calls.push(call);
        Ok(())
    }

    fn caller(&mut self) -> Caller {
        let (engine, workload) = (self.engine.clone(), self.workload.clone());
        Caller { engine, workload, rng: self.rng.fork(), topics: self.topics.clone() }
    }

    fn land(&mut self) {
        self.disk.land();
        self.lateness = 0;
    }

    /// The time in so many seconds. No commit is to be late for too long by then.
    fn later(&mut self, seconds: u64) -> Timestamp {
        self.lateness += seconds;
        if self.lateness > LATEST {
            self.land();
            self.lateness = seconds;
        }
        self.moves.push(format!("{seconds} s pass"));
        self.clock.now() + Duration::from_secs(seconds)
    }

    async fn wait(&mut self, seconds: u64) {
        let later = self.later(seconds);
        self.engine.advance_to(later).await;
    }

    /// Also holds [`Engine::settle`] to its word.
    async fn finish_calls(&mut self) -> Checked {
        for call in std::mem::take(&mut self.calls) {
            ensure!(!call.await.is_err_and(|cause| cause.is_panic()), "a call panicked");
        }
        loop {
            let is_polling = self.poller.as_ref().is_some_and(|it| !it.is_finished());
            self.engine.settle().await;
            let traffic = self.disk.state().traffic;
            for _ in 0..TURNS {
                yield_now().await;
            }
            if self.disk.state().traffic == traffic {
                return Ok(());
            }
            ensure!(is_polling, "the engine used the store after it had settled");
        }
    }

    async fn recover(&mut self) -> Checked {
        if self.disk.state().generation == self.generation { Ok(()) } else { self.restart().await }
    }

    /// Crashes the engine, if it still lives, and opens another with other settings.
    async fn restart(&mut self) -> Checked {
        self.moves.push("restart".to_owned());
        self.disk.state().generation += 1;
        self.workload.count("restarts");
        self.engine.shutdown().await;
        self.calls.extend(self.poller.take());
        self.finish_calls().await?;
        // A dead process has nothing on its way.
        self.land();
        let downtime = self.rng.one_of([0, 0, 1, 15]);
        let later = self.later(downtime);
        self.clock.set(later);
        let share = self.rng.one_of([0, 1, 1, 2]);
        self.topics = self.jobs.iter().filter(|_| self.rng.below(2) < share).cloned().collect();
        self.engine = loop {
            match self.builder().build().await {
                Err(error) if error.kind() == thresher::ErrorKind::Unavailable => {}
                opened => break opened?,
            }
        };
        Ok(())
    }

    fn builder(&mut self) -> Builder {
        let builder = Engine::builder().store(self.disk.connect()).clock(self.clock.clone());
        self.generation = self.disk.state().generation;
        let builder = builder
            .history(Detail::Full)
            .seed(self.generation)
            .slice(self.rng.one_of([1, 3, 10, u32::MAX, u32::MAX]))
            .page_length(self.rng.one_of([2, 3, 1024]))
            .residents(self.rng.one_of([0, 3, 2000]))
            .idle_time(Duration::from_secs(self.rng.one_of([0, 2, 30])))
            .fallback(self.workload.handler().limit(self.rng.one_of([1, 3, 1000])));
        self.topics.iter().cloned().fold(builder, Builder::except)
    }

    /// The faults end, nobody calls, and time passes.
    async fn idle_phase(&mut self) -> Checked {
        self.moves.push("idle phase".to_owned());
        self.finish_calls().await?;
        self.disk.state().fault_interval = 0;
        self.workload.call_log().has_faults = false;
        self.workload.call_log().gates.clear();
        self.recover().await?;
        self.wait(1).await;
        self.land();
        for _ in 0..2 {
            self.finish_calls().await?;
            repairs::activate_all(&self.engine, &self.disk).await?;
            self.wait(LATEST + 2).await;
        }
        self.finish_calls().await?;
        let is_polling = self.poller.as_ref().is_some_and(|it| !it.is_finished());
        let left_to_workers = if is_polling { &[] } else { &*self.topics };
        audit::nothing_is_overdue(&self.engine, &self.disk, left_to_workers).await?;
        self.finish_calls().await?;
        searches::agree_with_a_scan(&self.engine).await
    }

    async fn final_phase(&mut self) -> Checked {
        use Action::*;
        self.moves.push("final phase".to_owned());
        self.poller.take().inspect(|poller| poller.abort());
        for _ in 0..MAX_ROUNDS {
            let mut is_busy = false;
            for act in [Fetch, FinishJobs, FinishJob, FinishTask, SendAwaited, Retry] {
                is_busy |= self.caller().act(act).await;
            }
            self.engine.settle().await;
            if !is_busy && audit::unfinished(&self.disk).is_none() {
                return Ok(());
            }
            if !is_busy {
                self.engine.advance_to(self.clock.now() + Duration::from_secs(1)).await;
            }
            if !is_busy && self.workload.model.kind == ModelKind::Racy {
                self.caller().act(Signal).await;
            }
        }
        let mut places = Vec::new();
        for id in audit::active(&self.disk) {
            places.push((id, self.engine.instance(id).waiting().await?));
        }
        let first = audit::unfinished(&self.disk).unwrap_or_default();
        Err(violation!("it is stuck, with waits at {places:?}: {first}"))
    }

    /// Once all has ended and expired nothing is open, and after the retention nothing is left.
    async fn check_cleanup(&mut self) -> Checked {
        for id in audit::active(&self.disk) {
            self.engine.instance(id).cancel().await?;
        }
        self.wait(2 * 3600).await;
        audit::nothing_is_open(&self.disk)?;
        let roots: Vec<_> =
            self.disk.rows(TableName::Ended).iter().map(|it| it.key.instance).collect();
        self.engine.shutdown().await;
        self.engine = self.builder().retention(Duration::from_secs(3 * 3600)).build().await?;
        self.wait(3 * 3600).await;
        audit::nothing_is_kept(&self.disk, &roots)
    }
}
