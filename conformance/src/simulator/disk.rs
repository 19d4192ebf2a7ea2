//! A store in memory that is slow, fails, and crashes its engine.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use thresher::TableName;
use thresher::store::{
    Acquired, Batch, Error, ErrorKind, Lease, MemoryStore, Query, Record, Row, RowChange, Store,
    async_trait,
};
use thresher::unpack_records;

use super::commit_log::CommitLog;
use super::{Statistics, StoreBug, at_once, lock};
use crate::violation::ensure;
use crate::{Checked, Rng};

/// A full disk gives in after so many commits, so that an engine that spins comes to rest.
const MAX_REFUSED_COMMITS: u64 = 5_000;

/// What becomes of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommitFault {
    /// It is applied and acknowledged.
    NoFault,
    /// It is refused, as by a full disk.
    Refused,
    /// It is applied, and the answer is lost.
    AppliedUnanswered,
    /// It is not applied, and the answer is lost.
    Lost,
    /// The answer is lost, and it is applied [later](Disk::land), if its guards still hold.
    Late,
    /// The engine dies just before it is applied.
    CrashBefore,
    /// The engine dies just after.
    CrashAfter,
    /// It is applied, and acknowledged only once it is [let go](Disk::release_answers).
    AnswerHeld,
}

/// The content that outlives engines. Clones are the same disk.
#[derive(Clone)]
pub struct Disk {
    content: MemoryStore,
    state: Arc<Mutex<State>>,
}

pub(super) struct State {
    rng: Rng,
    /// One call in so many fails; none with zero.
    pub(super) fault_interval: u64,
    /// A call takes up to this many turns of other tasks, each way.
    latency: u64,
    pub(super) bug: Option<StoreBug>,
    pub(super) commit_log: CommitLog,
    pub(super) statistics: Statistics,
    /// Grows with each call's start and end.
    pub(super) traffic: u64,
    /// The engine that may call; each crash raises it.
    pub(super) generation: u64,
    /// The latest of each instance that was loaded.
    leases: BTreeMap<u64, Lease>,
    late: VecDeque<Batch>,
    injected: VecDeque<(TableName, CommitFault)>,
    refused_loads: u32,
    is_holding: bool,
    /// While it is full, how many commits it has refused.
    full: Option<u64>,
}

impl Disk {
    /// An empty disk with no faults.
    pub fn new(rng: Rng) -> Self {
        let state = State {
            rng,
            fault_interval: 0,
            latency: 0,
            bug: None,
            commit_log: CommitLog::default(),
            statistics: Statistics::default(),
            traffic: 0,
            generation: 0,
            leases: BTreeMap::new(),
            late: VecDeque::new(),
            injected: VecDeque::new(),
            refused_loads: 0,
            is_holding: false,
            full: None,
        };
        Self { content: MemoryStore::new(), state: Arc::new(Mutex::new(state)) }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The store for a new engine. All calls of earlier engines fail from now on.
    pub fn connect(&self) -> Arc<dyn Store> {
        self.state().generation += 1;
        Arc::new(Connection { disk: self.clone(), generation: self.state().generation })
    }

    /// From now on, each call lets other tasks have up to so many turns first.
    pub fn slow_down(&self, turns: u64) {
        self.state().latency = turns;
    }

    /// Gives this fault to the next commit that changes a row of this list.
    pub fn inject(&self, list: TableName, fault: CommitFault) {
        self.state().injected.push_back((list, fault));
    }

    /// Refuses all commits from now on.
    pub fn fill(&self) {
        self.state().full.get_or_insert(0);
    }

    /// Accepts commits again.
    ///
    /// # Errors
    /// Where the engine has tried again and again without a pause.
    pub fn make_room(&self) -> Checked {
        let refused = self.state().full.take().unwrap_or_default();
        ensure!(refused < MAX_REFUSED_COMMITS, "the engine spins on a full disk");
        Ok(())
    }

    /// Refuses the next load of an instance.
    pub fn refuse_a_load(&self) {
        self.state().refused_loads += 1;
    }

    /// Lets the commits go on that are [unanswered](CommitFault::AnswerHeld).
    pub fn release_answers(&self) {
        self.state().is_holding = false;
    }

    /// Applies the commits that are [late](CommitFault::Late), or whose callers did not wait.
    pub fn land(&self) {
        let late = std::mem::take(&mut self.state().late);
        for batch in late {
            let has_landed = self.apply(batch).is_ok();
            self.state().statistics.count(if has_landed { "landed late" } else { "fenced out" });
        }
    }

    /// All the rows of a list.
    pub fn rows(&self, list: TableName) -> Vec<Row> {
        at_once(self.content.rows(&Query::all(list))).and_then(Result::ok).unwrap_or_default()
    }

    /// All the records of a root instance.
    pub fn records(&self, root: u64) -> Vec<Record> {
        at_once(self.content.records(root)).and_then(Result::ok).unwrap_or_default()
    }

    fn apply(&self, mut batch: Batch) -> Result<(), Error> {
        let mut state = self.state();
        let bug = state.bug.filter(|_| state.fault_interval > 0);
        match bug {
            Some(StoreBug::ForgetCommits) if state.rng.one_in(10) => {
                return Ok(());
            }
            Some(StoreBug::KeepOutboxEntries) if state.rng.one_in(4) => {
                batch.rows.retain(|change| !matches!(change, RowChange::Take(_)));
            }
            Some(StoreBug::TearCommits) if state.rng.one_in(10) => batch.records.clear(),
            Some(StoreBug::ForgetDueTimes) => {
                batch.rows.retain(|it| list_of(it) != Some(TableName::Due))
            }
            _ => {}
        }
        if let (Some(StoreBug::IgnoreFences), Some(lease)) = (state.bug, &mut batch.lease) {
            *lease = state.leases.get(&lease.instance).copied().unwrap_or(*lease);
        }
        at_once(self.content.commit(batch.clone())).unwrap_or_else(|| Err(refusal()))?;
        state.commit_log.see(&batch);
        state.statistics.count("commits");
        Ok(())
    }
}

impl State {
    fn draws_fault(&mut self) -> bool {
        self.fault_interval > 0 && self.rng.one_in(self.fault_interval)
    }

    fn fault(&mut self, batch: &Batch) -> CommitFault {
        use CommitFault::{
            AppliedUnanswered, CrashAfter, CrashBefore, Late, Lost, NoFault, Refused,
        };
        if let Some(refused) = self.full.as_mut().filter(|refused| **refused < MAX_REFUSED_COMMITS)
        {
            *refused += 1;
            self.statistics.count("commits on a full disk");
            return Refused;
        }
        let changes =
            |list: TableName| batch.rows.iter().any(|change| list_of(change) == Some(list));
        let fault = match self.injected.pop_front_if(|(list, _)| changes(*list)) {
            Some((_, fault)) => fault,
            None if !self.draws_fault() => return NoFault,
            None => self.rng.one_of([
                Refused,
                AppliedUnanswered,
                AppliedUnanswered,
                Lost,
                Late,
                Late,
                CrashBefore,
                CrashAfter,
            ]),
        };
        self.statistics.count(&format!("commits with the fault {fault:?}"));
        self.is_holding |= fault == CommitFault::AnswerHeld;
        fault
    }
}

fn list_of(change: &RowChange) -> Option<TableName> {
    match change {
        RowChange::Put(row) | RowChange::Insert(row) => TableName::of(&row.key),
        RowChange::Delete(key) | RowChange::Take(key) => TableName::of(key),
    }
}

/// Misspells the name under which a record has that state, wherever that record is packed.
fn drop_scope_state(root: u64, stored: &mut [Record]) {
    const FIELD: &[u8] = b"\xa6ledger";
    let find = |whole: &[u8], part: &[u8]| whole.windows(part.len()).position(|it| it == part);
    for (key, body) in unpack_records(root, stored.to_vec()).unwrap_or_default() {
        let Some(field) = find(&body, FIELD) else { continue };
        let mut changed = body[..body.len() - 4].to_vec();
        changed[field + 1] = b'_';
        changed.extend(crc32fast::hash(&[&key[..], &changed].concat()).to_be_bytes());
        for (_, whole) in stored.iter_mut() {
            if let Some(at) = find(whole, &body) {
                whole[at..][..body.len()].copy_from_slice(&changed);
            }
        }
    }
}

fn refusal() -> Error {
    Error::new(ErrorKind::Unavailable, "the simulated disk is full")
}

/// One engine's way to the disk.
struct Connection {
    disk: Disk,
    generation: u64,
}

/// A batch on its way. It arrives even where its sender stops waiting.
struct InFlight<'a>(&'a Connection, Option<Batch>);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if self.0.is_alive() {
            self.0.disk.state().late.extend(self.1.take());
        }
    }
}

impl Connection {
    fn is_alive(&self) -> bool {
        self.disk.state().generation == self.generation
    }

    async fn travel(&self) {
        let turns = {
            let mut state = self.disk.state();
            let latency = state.latency;
            state.rng.below(latency + 1)
        };
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
        self.disk.state().traffic += 1;
    }

    /// A call that may be made and still fail.
    async fn call<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.travel().await;
        if !self.is_alive() {
            return Err(refusal());
        }
        let answer = call.await;
        self.travel().await;
        let mut state = self.disk.state();
        if state.draws_fault() && state.rng.one_in(2) {
            state.statistics.count("failed reads");
            return Err(refusal());
        }
        answer
    }
}

#[async_trait]
impl Store for Connection {
    async fn commit(&self, batch: Batch) -> Result<(), Error> {
        let fault =
            if self.is_alive() { self.disk.state().fault(&batch) } else { CommitFault::Refused };
        let mut flight = InFlight(self, Some(batch));
        self.travel().await;
        let Some(batch) = flight.1.take().filter(|_| self.is_alive()) else {
            return Err(refusal());
        };
        let uncertain = Err(match self.disk.state().bug {
            Some(StoreBug::DenyUncertainty) => refusal(),
            _ => Error::new(ErrorKind::Uncertain, "the simulated disk did not answer"),
        });
        let answer = match fault {
            CommitFault::NoFault | CommitFault::AnswerHeld => self.disk.apply(batch),
            CommitFault::Refused => Err(refusal()),
            CommitFault::AppliedUnanswered | CommitFault::CrashAfter => {
                self.disk.apply(batch).and(uncertain)
            }
            CommitFault::Lost | CommitFault::CrashBefore => uncertain,
            CommitFault::Late => {
                self.disk.state().late.push_back(batch);
                uncertain
            }
        };
        if matches!(fault, CommitFault::CrashBefore | CommitFault::CrashAfter) {
            self.disk.state().generation += 1;
        }
        while fault == CommitFault::AnswerHeld && self.disk.state().is_holding {
            tokio::task::yield_now().await;
        }
        self.travel().await;
        answer
    }

    async fn acquire(&self, instance: u64) -> Result<Acquired, Error> {
        let refused_loads = self.disk.state().refused_loads;
        if let Some(left) = refused_loads.checked_sub(1) {
            self.disk.state().refused_loads = left;
            return Err(refusal());
        }
        self.disk.state().statistics.count("loads");
        let mut acquired = self.call(self.disk.content.acquire(instance)).await;
        if let Ok(Acquired::Owned(lease, records)) = &mut acquired {
            self.disk.state().leases.insert(instance, *lease);
            if self.disk.state().bug == Some(StoreBug::DropScopeState) {
                drop_scope_state(instance, records);
            }
        }
        acquired
    }

    async fn release(&self, lease: Lease) -> Result<(), Error> {
        self.call(self.disk.content.release(lease)).await
    }

    async fn records(&self, instance: u64) -> Result<Vec<Record>, Error> {
        self.call(self.disk.content.records(instance)).await
    }

    async fn rows(&self, query: &Query) -> Result<Vec<Row>, Error> {
        self.call(self.disk.content.rows(query)).await
    }

    async fn count(&self, query: &Query) -> Result<u64, Error> {
        self.call(self.disk.content.count(query)).await
    }

    async fn reserve(&self, count: u64) -> Result<u64, Error> {
        self.call(self.disk.content.reserve(count)).await
    }
}
