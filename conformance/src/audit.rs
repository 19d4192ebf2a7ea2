//! A second account of a run, kept from the facts alone, that the instance must agree with.

use std::collections::{BTreeMap, BTreeSet};

use thresher_data_plane::{Context, Value};
use thresher_runtime::{
    Counts, Fact, FactKind, FanOutProgress, Incident, IncidentState, IterationKind, IterationState,
    JobStatus, TokenId, View,
};

use crate::model::oracle::assemble;
use crate::model::plan::{Repeat, Step};
use crate::model::{path, stamp};
use crate::violation::{ensure, ensure_eq, violation};
use crate::{Checked, Host, Model};

/// One activation.
#[derive(Debug)]
struct ActivationLog<'m> {
    step: &'m Step,
    repeat: Repeat,
    total: Option<u64>,
    limit: Option<u64>,
    ordinals: Vec<u64>,
    started: BTreeSet<u64>,
    failed: BTreeSet<u64>,
    completed: BTreeSet<u64>,
    terminated: BTreeSet<u64>,
    /// How many held a place in the window after the last step.
    placed: u64,
    /// The activity has had an incident, and has not moved since. Its retry may have to queue.
    has_failed: bool,
    /// It may complete, and fail before it has left.
    may_linger: bool,
    has_ended: bool,
}

#[derive(Debug)]
pub(crate) struct Audit<'m> {
    model: &'m Model,
    facts_read: usize,
    /// Whether each token that has entered an element is still there.
    tokens: BTreeMap<TokenId, bool>,
    logs: BTreeMap<TokenId, ActivationLog<'m>>,
}

impl<'m> Audit<'m> {
    pub(crate) fn new(model: &'m Model) -> Self {
        Self { model, facts_read: 0, tokens: BTreeMap::new(), logs: BTreeMap::new() }
    }

    pub(crate) fn set_limit(&mut self, token: TokenId, limit: Option<u64>) {
        self.logs.entry(token).and_modify(|log| log.limit = limit);
    }

    /// Records the facts of one step, and compares.
    pub(crate) fn check(&mut self, host: &Host) -> Checked {
        let (view, facts) = (host.view(), &host.facts[self.facts_read..]);
        self.facts_read = host.facts.len();
        for fact in facts {
            self.record(view, fact).map_err(|why| violation!("{why}\nat {fact:?}"))?;
        }
        // An iteration goes on when what failed in it is interrupted, and nothing can make it queue.
        let may_overflow = facts.iter().any(|fact| match fact.kind {
            FactKind::Incident { state, .. } => state == IncidentState::Cancelled,
            FactKind::ElementTerminated | FactKind::IterationsTerminated { .. } => true,
            _ => false,
        });
        let running = self.logs.iter_mut().filter(|(_, log)| !log.has_ended);
        let mut count = 0;
        for (token, log) in running {
            let shown =
                view.activation(*token).ok_or_else(|| violation!("{token} is not shown"))?;
            let mut outcome = log.compare(view, &shown, may_overflow);
            if host.instance.is_idle() {
                outcome = outcome.and_then(|()| log.check_no_place_is_free(view, &shown));
                outcome = outcome.and_then(|()| log.check_no_job_is_over_the_limit(view));
            }
            outcome.map_err(|why| violation!("{why}\nin {shown:?}"))?;
            count += 1;
        }
        ensure_eq!(view.activations().count(), count, "running activations");
        ensure_eq!(view.incident_count(), host.incidents.len() as u64, "open incidents");
        Ok(())
    }

    /// Checks that all that was entered has been left.
    pub(crate) fn close(&self) -> Checked {
        let open: Vec<_> = self.tokens.iter().filter(|(_, is_there)| **is_there).collect();
        ensure!(open.is_empty(), "these tokens never left their elements: {open:?}");
        ensure!(self.logs.is_empty(), "these never ended: {:?}", self.logs.keys());
        Ok(())
    }

    fn record(&mut self, view: View<'_>, fact: &Fact) -> Checked {
        match &fact.kind {
            FactKind::ElementStarted => {
                ensure!(self.tokens.insert(fact.token, true).is_none(), "it is entered twice");
            }
            FactKind::ElementCompleted { .. } | FactKind::ElementTerminated => {
                let was_there = self.tokens.insert(fact.token, false);
                ensure_eq!(was_there, Some(true), "whether the token that leaves was there");
                if let Some(log) = self.logs.remove(&fact.token) {
                    log.check_published(view, fact)?;
                }
            }
            FactKind::Activated { kind, total, .. } => {
                let step = self.model.step(&fact.element);
                let planned = step.and_then(|step| Some((step, step.repeat?)));
                let (step, repeat) = planned.ok_or_else(|| violation!("it has no marker"))?;
                let width = (repeat.kind != IterationKind::Loop).then_some(repeat.width);
                ensure_eq!((*kind, *total), (repeat.kind, width), "kind and total");
                let log = ActivationLog::open(step, repeat, width, self.model.may_linger(step));
                let earlier = self.logs.insert(fact.token, log);
                ensure!(earlier.is_none(), "it is activated twice");
            }
            FactKind::Incident { message, .. } => {
                ensure!(!message.starts_with(Incident::BROKEN_INVARIANT), "{message}");
                self.logs.entry(fact.token).and_modify(|log| log.has_failed = true);
            }
            FactKind::IterationsStarted { .. }
            | FactKind::IterationCompleted { .. }
            | FactKind::IterationFailed { .. }
            | FactKind::IterationsTerminated { .. }
            | FactKind::ActivationEnded { .. } => {
                let log = self.logs.get_mut(&fact.token).filter(|it| !it.has_ended);
                log.ok_or_else(|| violation!("its activation is not running"))?
                    .record(&fact.kind)?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl<'m> ActivationLog<'m> {
    fn open(step: &'m Step, repeat: Repeat, total: Option<u64>, may_linger: bool) -> Self {
        Self {
            step,
            repeat,
            total,
            limit: if repeat.kind == IterationKind::MiParallel { repeat.window } else { Some(1) },
            ordinals: Vec::new(),
            started: BTreeSet::new(),
            failed: BTreeSet::new(),
            completed: BTreeSet::new(),
            terminated: BTreeSet::new(),
            placed: 0,
            has_failed: false,
            may_linger,
            has_ended: false,
        }
    }

    fn is_parallel(&self) -> bool {
        self.repeat.kind == IterationKind::MiParallel
    }

    fn is_over(&self, ordinal: u64) -> bool {
        self.completed.contains(&ordinal) || self.terminated.contains(&ordinal)
    }

    fn unfinished(&self) -> impl Iterator<Item = u64> {
        self.started.iter().copied().filter(|ordinal| !self.is_over(*ordinal))
    }

    fn width(&self) -> u64 {
        self.total.unwrap_or(self.started.len() as u64)
    }

    fn record(&mut self, kind: &FactKind) -> Checked {
        match kind {
            FactKind::IterationsStarted { ordinals, .. } => {
                self.has_failed = false;
                ordinals.clone().try_for_each(|ordinal| self.start(ordinal))?;
            }
            FactKind::IterationFailed { ordinal, .. } => {
                ensure!(self.unfinished().any(|it| it == *ordinal), "it is not under way");
                self.failed.insert(*ordinal);
            }
            FactKind::IterationCompleted { ordinal, .. } => {
                ensure!(self.unfinished().any(|it| it == *ordinal), "it is not under way");
                self.completed.insert(*ordinal);
            }
            FactKind::IterationsTerminated { ordinals, .. } => {
                for ordinal in ordinals.clone() {
                    ensure!(ordinal < self.width(), "iteration {ordinal} does not exist");
                    ensure!(!self.is_over(ordinal), "iteration {ordinal} ends twice");
                    self.terminated.insert(ordinal);
                }
            }
            FactKind::ActivationEnded { counts, .. } => {
                self.has_ended = true;
                ensure!((0..self.width()).all(|it| self.is_over(it)), "an iteration never ended");
                self.check_counts(counts)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn start(&mut self, ordinal: u64) -> Checked {
        let is_new = |it: &u64| !self.started.contains(it) && !self.is_over(*it);
        ensure_eq!(Some(ordinal), (0..).find(is_new), "the ordinal that starts");
        self.started.insert(ordinal);
        let is_placed = |it: &u64| !(self.is_parallel() && self.failed.contains(it));
        let placed = self.unfinished().filter(is_placed).count() as u64;
        ensure!(self.limit.is_none_or(|it| placed <= it), "{placed} exceed {:?}", self.limit);
        Ok(())
    }

    fn check_counts(&self, shown: &Counts) -> Checked {
        let active = if self.is_parallel() {
            (0..self.width()).filter(|ordinal| !self.is_over(*ordinal)).count()
        } else {
            self.unfinished().count()
        };
        let recorded = [active, self.completed.len(), self.terminated.len()].map(|it| it as u64);
        let shown = (shown.total, [shown.active, shown.completed, shown.terminated]);
        ensure_eq!(shown, (self.total, recorded), "total, and active, completed and terminated");
        Ok(())
    }

    fn compare(&mut self, view: View<'_>, shown: &FanOutProgress, may_overflow: bool) -> Checked {
        self.ordinals.clone_from(&shown.place.ordinals);
        let Counts { total, active, completed, terminated, .. } = shown.counts;
        self.check_counts(&shown.counts)?;
        let context = view.context(shown.token);
        if let Some(total) = total {
            let read = ["", "Active", "Completed", "Terminated"]
                .map(|which| context.get(&format!("numberOf{which}Instances")));
            let counts = [total, active, completed, terminated].map(|it| Some(Value::from(it)));
            ensure_eq!(read, counts, "the counts that expressions read");
        }
        ensure_eq!(context.get(&self.step.value()), Some(Value::Null), "the unpublished result");
        let placed = self.compare_states(view, shown)?;
        let is_within = placed <= self.placed || self.limit.is_none_or(|limit| placed <= limit);
        ensure!(is_within || may_overflow, "{placed} iterations exceed {:?}", self.limit);
        self.placed = placed;
        Ok(())
    }

    /// Nothing queues in an instance at rest, unless the window is full or the activity failed.
    fn check_no_place_is_free(&self, view: View<'_>, shown: &FanOutProgress) -> Checked {
        let queued = view.iterations(shown.token, Some(IterationState::Queued), 0, 1);
        let taken = self.placed + if self.is_parallel() { 0 } else { shown.failed };
        let is_full = self.limit.is_some_and(|limit| taken >= limit);
        let is_stuck = queued != Some(Vec::new()) && !is_full && !self.has_failed;
        ensure!(!is_stuck || is_in_stopped_iteration(view, shown), "{queued:?} could start");
        Ok(())
    }

    /// Only work that was taken before the limit was lowered may keep an activity above it.
    fn check_no_job_is_over_the_limit(&self, view: View<'_>) -> Checked {
        let mut own = view.jobs().filter(|job| {
            job.place.element == self.step.element()
                && job.place.ordinals.split_last().is_some_and(|it| it.1 == self.ordinals)
        });
        let is_over = self.limit.is_some_and(|limit| self.placed > limit);
        let ready = own.find(|job| is_over && job.status == JobStatus::Ready);
        ensure!(ready.is_none(), "{ready:?} is on offer beyond the limit");
        Ok(())
    }

    /// Returns how many iterations hold a place.
    fn compare_states(&self, view: View<'_>, shown: &FanOutProgress) -> Checked<u64> {
        use IterationState::{Completed, Incident, Queued, Running, Terminated, Waiting};
        let all = view.iterations(shown.token, None, 0, usize::MAX).unwrap_or_default();
        ensure_eq!(all.len() as u64, self.width(), "the iterations that are listed");
        for iteration in &all {
            let ordinal = &iteration.ordinal;
            let possible: &[_] = match () {
                () if self.completed.contains(ordinal) => &[Completed],
                () if self.terminated.contains(ordinal) => &[Terminated],
                () if self.failed.contains(ordinal) => &[Incident, Queued, Running, Waiting],
                () if self.started.contains(ordinal) => &[Queued, Running, Waiting],
                () => &[Queued],
            };
            ensure!(possible.contains(&iteration.state), "{iteration:?} is not {possible:?}");
        }
        let count = |state| all.iter().filter(|it| it.state == state).count() as u64;
        let bands = view.bands(shown.token, 2).unwrap_or_default();
        let banded = bands.iter().fold([0; 4], |[a, b, c, d], it| {
            [a + it.queued + it.active, b + it.failed, c + it.completed, d + it.terminated]
        });
        let placed = count(Running) + count(Waiting);
        let listed = [count(Queued) + placed, count(Incident), count(Completed), count(Terminated)];
        ensure_eq!(banded, listed, "open, failed, completed and terminated in the bands");
        Ok(placed)
    }

    /// Each slot must hold the stamp of its own ordinal, if that completed, and else nothing.
    fn check_published(&self, view: View<'_>, fact: &Fact) -> Checked {
        ensure!(self.has_ended, "the activity is left before its activation has ended");
        let Some(scope) = fact.scope.filter(|scope| view.locals(*scope).is_some()) else {
            return Ok(());
        };
        let published = view.context(scope).get(&self.step.value()).unwrap_or_default();
        if fact.kind == FactKind::ElementTerminated && (published.is_null() || !self.may_linger) {
            ensure_eq!(published, Value::Null, "the result of an interrupted activity");
            return Ok(());
        }
        let mut done = Vec::new();
        for &ordinal in &self.completed {
            let path = format!("{}/{ordinal}", path(&self.ordinals));
            let slot = match &published {
                Value::List(slots) => slots.get(ordinal as usize),
                other => other.at(&[ordinal.to_string().into()]),
            };
            // A container's summary begins with its path. Its other parts had their own check.
            let is_own = |it: &&Value| it.as_list().is_some_and(|it| it[0] == path.as_str().into());
            done.push(match self.step.inner() {
                Some(_) => (ordinal, slot.filter(is_own).cloned().unwrap_or(path.into())),
                None => (ordinal, stamp(self.step, &path)),
            });
        }
        ensure_eq!(published, assemble(self.repeat, self.width(), done), "the published result");
        Ok(())
    }
}

/// Whether an activation is inside an iteration that holds no place in its own window.
fn is_in_stopped_iteration(view: View<'_>, inner: &FanOutProgress) -> bool {
    view.activations().any(|outer| {
        let rest = inner.place.ordinals.strip_prefix(&outer.place.ordinals[..]).unwrap_or_default();
        let around = rest.first().and_then(|it| view.iterations(outer.token, None, *it, 1));
        let is_stopped = |state| matches!(state, IterationState::Queued | IterationState::Incident);
        around.into_iter().flatten().any(|iteration| is_stopped(iteration.state))
    })
}
