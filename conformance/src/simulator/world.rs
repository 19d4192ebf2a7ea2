//! One run: the order of events, the engine's lives, and the passing of time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use thresher::model::Process;
use thresher::{Builder, Bundle, Clock, Detail, Engine, Map, Name, TableName, Timestamp};
use tokio::task::{JoinHandle, yield_now};

use super::callers::{Act, Caller, KEEPERS};
use super::cast::{self, AUDIENCE, KEEPER, SCRIBE};
use super::staff::Staff;
use super::{Disk, Sabotage, Tally, audit, coverage};
use crate::violation::{ensure, violation};
use crate::{Checked, Dice, Model, Temper};

/// The rounds of a calm phase, after which an instance that has not ended counts as stuck.
const PATIENCE: u64 = 1_000;

/// The seconds for which a commit stays late at most. A lull gives the engine twice that.
const LATEST: u64 = 20;

/// More turns than any task needs to get from one call of the store to the next.
const TURNS: u64 = 16;

pub(super) struct World {
    staff: Arc<Staff>,
    disk: Disk,
    dice: Dice,
    clock: Clock,
    engine: Engine,
    /// The life of the disk that `engine` has.
    life: u64,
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

impl World {
    pub(super) async fn run(seed: u64, sabotage: Option<Sabotage>) -> Checked<Tally> {
        let mut world = Self::new(seed).await?;
        world.disk.state().sabotage = sabotage;
        let outcome = world.live().await;
        let complaint = world.staff.ledger().complaint.take();
        let last = world.moves.len().saturating_sub(30);
        complaint.map_or(outcome, |it| Err(violation!("{it}"))).map_err(|why| {
            violation!("{why}\nthe last moves: {}", world.moves[last..].join(", "))
        })?;
        let state = world.disk.state();
        Ok(Tally { trace: state.witness.trace(), ..state.tally.clone() })
    }

    async fn new(seed: u64) -> Checked<Self> {
        let mut dice = Dice::new(seed).fork();
        let temper = if dice.one_in(4) { Temper::Wild } else { Temper::Confluent };
        let (model, disk) = (Model::generate(seed, temper), Disk::new(dice.fork()));
        let declared = model.processes().iter().cloned().chain(cast::processes());
        let processes: Vec<_> =
            declared.map(|it| it.build().map(Arc::new)).collect::<Result<_, _>>()?;
        let nodes = processes.iter().flat_map(|process| process.nodes());
        let jobs =
            nodes.filter(|(_, node)| node.job().is_some()).map(|it| it.1.id.clone()).collect();
        let clock = Clock::manual("2030-01-01T00:00:00Z".parse::<Timestamp>()?);
        let engine = Engine::builder().store(disk.connect()).clock(clock.clone());
        let engine = engine.history(Detail::Full).seed(0).build().await?;
        Self::open(&engine, &processes, dice.among(1..=2)).await?;
        let staff = Staff::new(model, &processes, disk.clone(), dice.fork());
        let (topics, calls, moves) = (Arc::default(), Vec::new(), Vec::new());
        let (life, poller, lateness) = (0, None, 0);
        Ok(Self {
            staff,
            disk,
            dice,
            clock,
            engine,
            life,
            jobs,
            topics,
            calls,
            poller,
            lateness,
            moves,
        })
    }

    /// Deploys, and starts those that must be there to hear all.
    async fn open(engine: &Engine, processes: &[Arc<Process>], scribes: u64) -> Checked {
        engine.deploy(processes.iter().cloned().fold(Bundle::new(), Bundle::model)).await?;
        engine.start(AUDIENCE, ()).await?;
        for who in KEEPERS {
            engine.start(KEEPER, Map::from_iter([("who", who)])).await?;
        }
        for _ in 0..scribes {
            engine.start(SCRIBE, ()).await?;
        }
        Ok(())
    }

    async fn live(&mut self) -> Checked {
        self.disk.slow_down(self.dice.one_of([0, 1, 3, 8]));
        self.restart().await?;
        self.caller().act(Act::Start).await;
        for _ in 0..self.dice.among(1..=3) {
            self.storm().await?;
            self.lull().await?;
        }
        self.calm().await?;
        audit::outcomes(&self.engine, &self.staff).await?;
        coverage::count(&self.engine, &self.disk).await?;
        self.wind_up().await
    }

    async fn storm(&mut self) -> Checked {
        self.staff.ledger().is_stormy = true;
        self.disk.state().rarity = self.dice.one_of([4, 8, 8, 20, 60]);
        for _ in 0..self.dice.below(40) {
            self.make_a_move().await?;
            if self.dice.one_in(2) {
                self.finish_calls().await?;
            }
            for _ in 0..self.dice.below(8) {
                yield_now().await;
            }
            self.recover().await?;
        }
        Ok(())
    }

    async fn make_a_move(&mut self) -> Checked {
        use Act::*;
        let is_wild = self.staff.model.temper == Temper::Wild;
        let act = match self.dice.below(32) {
            0..=3 => Fetch,
            4..=8 => self.dice.one_of([FinishJob, FinishJob, FinishJobs]),
            9..=14 => self.dice.one_of([FinishTask, SendAwaited, SendAwaited, Retry]),
            15..=20 => self.dice.one_of([SendNote, SendParcel, SendParcel, Cheer, Cheer, Mark]),
            21 if is_wild && self.dice.one_in(4) => Cancel,
            21 if self.dice.one_in(2) => Start,
            21 => DeployAlarm,
            22 | 23 if is_wild => self.dice.one_of([Signal, SendToGuard]),
            22 if self.poller.as_ref().is_none_or(JoinHandle::is_finished) => {
                self.moves.push("Poll".to_owned());
                self.poller = Some(tokio::spawn(self.caller().act(Poll)));
                return Ok(());
            }
            22..=26 => {
                let gates = &mut self.staff.ledger().gates;
                gates.retain(|gate| !gate.is_closed() && self.dice.one_in(2));
                self.moves.push("handlers answer".to_owned());
                return Ok(());
            }
            27 if self.dice.one_in(3) => return self.restart().await,
            27 => {
                self.moves.push("a caller gives up".to_owned());
                self.calls.last().inspect(|call| call.abort());
                return Ok(());
            }
            28 if self.dice.one_in(4) => {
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
                let seconds = self.dice.one_of([1, 1, 2, 5, 11]);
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
        let (engine, staff) = (self.engine.clone(), self.staff.clone());
        Caller { engine, staff, dice: self.dice.fork(), topics: self.topics.clone() }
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
        if self.disk.state().life == self.life { Ok(()) } else { self.restart().await }
    }

    /// Crashes the engine, if it still lives, and opens another with other settings.
    async fn restart(&mut self) -> Checked {
        self.moves.push("restart".to_owned());
        self.disk.state().life += 1;
        self.staff.count("restarts");
        self.engine.shutdown().await;
        self.calls.extend(self.poller.take());
        self.finish_calls().await?;
        // A dead process has nothing on its way.
        self.land();
        let downtime = self.dice.one_of([0, 0, 1, 15]);
        let later = self.later(downtime);
        self.clock.set(later);
        let share = self.dice.one_of([0, 1, 1, 2]);
        self.topics = self.jobs.iter().filter(|_| self.dice.below(2) < share).cloned().collect();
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
        self.life = self.disk.state().life;
        let builder = builder
            .history(Detail::Full)
            .seed(self.life)
            .slice(self.dice.one_of([1, 3, 10, u32::MAX, u32::MAX]))
            .residents(self.dice.one_of([0, 3, 2000]))
            .idle_time(Duration::from_secs(self.dice.one_of([0, 2, 30])))
            .fallback(self.staff.handler().limit(self.dice.one_of([1, 3, 1000])));
        self.topics.iter().cloned().fold(builder, Builder::except)
    }

    /// The faults end, nobody calls, and time passes.
    async fn lull(&mut self) -> Checked {
        self.moves.push("lull".to_owned());
        self.finish_calls().await?;
        self.disk.state().rarity = 0;
        self.staff.ledger().is_stormy = false;
        self.staff.ledger().gates.clear();
        self.recover().await?;
        self.wait(1).await;
        self.land();
        for _ in 0..2 {
            self.wait(LATEST + 2).await;
        }
        self.finish_calls().await?;
        let is_polling = self.poller.as_ref().is_some_and(|it| !it.is_finished());
        let left_to_workers = if is_polling { &[] } else { &*self.topics };
        audit::nothing_is_overdue(&self.engine, &self.disk, left_to_workers).await
    }

    async fn calm(&mut self) -> Checked {
        use Act::*;
        self.moves.push("calm".to_owned());
        self.poller.take().inspect(|poller| poller.abort());
        for _ in 0..PATIENCE {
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
            if !is_busy && self.staff.model.temper == Temper::Wild {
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
    async fn wind_up(&mut self) -> Checked {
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
