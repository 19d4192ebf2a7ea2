//! Reading an instance without changing it.

use std::collections::BTreeMap;

use thresher_data_plane::{Context, Map, Name};

use crate::executor::iteration::{inspect, rows};
use crate::machine::output::choice;
use crate::machine::prelude::*;
use crate::machine::read;
use crate::{
    Awaited, Band, Counts, FanOutProgress, FanOutRecord, Incident, IncidentChoice, IncidentId,
    IncidentState, InstanceId, InstanceState, Iteration, IterationRow, IterationState, Job, JobId,
    Occupancy, Summary, Task, TaskId, TaskState, Token, TokenId, Wait, WaitId,
};

/// An [`Instance`](crate::Instance) as it is now, with all that it called.
///
/// Methods that take an id answer `None` where it names nothing that is open.
#[derive(Clone, Copy)]
pub struct View<'a>(pub(crate) ReadContext<'a, 'a>);

impl<'a> View<'a> {
    fn at(&self, id: impl Into<TokenId>) -> Option<ExecutionRef<'a>> {
        let id: TokenId = id.into();
        self.0.locate(self.0.tree.local_id(id.0)?).ok()
    }

    fn lazy(&self, id: TokenId) -> Option<(ExecutionRef<'a>, u64)> {
        inspect::find_lazy(self.0, self.0.tree.local_id(id.0)?)
    }

    fn inside(
        &self,
        top: InstanceId,
        enter: fn(&Execution) -> bool,
    ) -> impl Iterator<Item = (ExecutionRef<'a>, &'a Execution)> + use<'a> {
        let cx = self.0;
        let is_ours = cx.tree.local_id(top.0).is_some();
        let all = cx.tree.descendants(top.0.local, enter).take_while(move |_| is_ours);
        all.filter_map(move |(id, execution)| Some((cx.resolve(id, execution).ok()?, execution)))
    }

    /// An instance's summary.
    pub fn summary(&self, instance: InstanceId) -> Option<Summary> {
        describe::summary(self.0.tree, self.at(instance)?)
    }

    /// An instance's tokens, parents first, but not those inside iterations or called instances.
    pub fn tokens(&self, instance: InstanceId) -> impl Iterator<Item = Token> + use<'a> {
        let cx = self.0;
        let inside = self.inside(instance, |it| {
            matches!(it.state, ExecutorState::Scope(_)) && it.role == Role::Token
        });
        let tokens = inside.filter(|(_, it)| is_token(it));
        tokens.map(move |(at, execution)| describe::token(cx, at, execution))
    }

    /// The running instances that an instance has called from inside a loop or a fan-out, and
    /// those that they called.
    pub fn repeated_calls(&self, instance: InstanceId) -> impl Iterator<Item = Summary> + use<'a> {
        let cx = self.0;
        let inside = self.inside(instance, |it| {
            !matches!(it.role, Role::Process(_)) || it.enclosing.in_iteration
        });
        let called = inside
            .filter(|(at, _)| matches!(at.role, Role::Process(_)) && at.enclosing.in_iteration);
        let summaries = called.filter_map(move |(at, _)| describe::summary(cx.tree, at));
        summaries.filter(|it| it.state == InstanceState::Active)
    }

    /// The tokens and incidents on each element of an instance. This visits all that is open in it.
    pub fn occupancy(&self, instance: InstanceId) -> BTreeMap<Name, Occupancy> {
        let mut by_node = BTreeMap::new();
        for (at, execution) in self.inside(instance, |it| !matches!(it.role, Role::Process(_))) {
            let (tokens, incidents) = (is_token(execution), execution.incident.is_some());
            if tokens || incidents {
                let entry: &mut (&Name, Occupancy) =
                    by_node.entry(at.node_id).or_insert((&at.node.id, Occupancy::default()));
                entry.1.tokens += u64::from(tokens);
                entry.1.incidents += u64::from(incidents);
            }
        }
        by_node.into_values().map(|(id, occupancy)| (id.clone(), occupancy)).collect()
    }

    /// Every open wait. Boundary events and the starts of event sub-processes are none.
    pub fn waits(&self) -> impl Iterator<Item = Wait> + use<'a> {
        let cx = self.0;
        self.inside(InstanceId::of_root(self.0.tree.root), |_| true).flat_map(
            move |(at, execution)| {
                let own = awaited(cx, at, execution).map(|on| (on, None));
                let lazy = inspect::lazy(execution).map(move |(local, ordinal)| {
                    (Awaited::Job(JobId(cx.tree.global_id(local))), Some(ordinal))
                });
                let all = own.into_iter().chain(lazy);
                all.map(move |(on, ordinal)| Wait {
                    place: describe::place_of(cx.tree, at, ordinal),
                    on,
                })
            },
        )
    }

    /// How many [waits](Self::waits) each element has.
    pub fn waiting(&self) -> BTreeMap<Name, u64> {
        let mut counts = BTreeMap::new();
        for (at, execution) in self.inside(InstanceId::of_root(self.0.tree.root), |_| true) {
            let own = u64::from(awaited(self.0, at, execution).is_some());
            let count = own + inspect::lazy_count(execution);
            if count > 0 {
                *counts.entry(at.node.id.clone()).or_default() += count;
            }
        }
        counts
    }

    /// Every job, those that have failed included.
    pub fn jobs(&self) -> impl Iterator<Item = Job> + use<'a> {
        let cx = self.0;
        self.inside(InstanceId::of_root(self.0.tree.root), |_| true).flat_map(
            move |(at, execution)| {
                let lazy = inspect::lazy(execution).map(Some);
                std::iter::once(None)
                    .chain(lazy)
                    .filter_map(move |it| describe::job(cx.tree, at, it))
            },
        )
    }

    /// The job with this id.
    pub fn job(&self, id: JobId) -> Option<Job> {
        match self.at(id) {
            Some(at) => describe::job(self.0.tree, at, None),
            None => {
                let (activity, ordinal) = self.lazy(id.into())?;
                describe::job(self.0.tree, activity, Some((id.0.local, ordinal)))
            }
        }
    }

    /// The open user task with this id.
    pub fn task(&self, id: TaskId) -> Option<Task> {
        describe::task(self.0, self.at(id)?, TaskState::Open, None)
    }

    /// The chosen open incidents, oldest first.
    pub fn incidents<'c>(
        &self,
        choice: &'c IncidentChoice,
    ) -> impl Iterator<Item = Incident> + use<'a, 'c> {
        let cx = self.0;
        choice::chosen_incidents(cx, choice)
            .filter_map(move |id| describe::incident(cx, cx.locate(id).ok()?, IncidentState::Open))
    }

    /// The open incident that opened last.
    pub fn newest_incident(&self) -> Option<IncidentId> {
        let (local, _) = self.0.indexes.incidents.last_key_value()?;
        Some(IncidentId(self.0.tree.global_id(*local)))
    }

    /// How many incidents are open.
    pub fn incident_count(&self) -> u64 {
        self.0.indexes.incidents.len() as u64
    }

    /// All that a token, a wait or an instance reads by name, the attributes of iteration too.
    pub fn variables(&self, of: impl Into<TokenId>) -> Option<Map> {
        let id = of.into();
        match self.at(id) {
            Some(at) => Some(read::all_variables(self.0, at.id)),
            None => self
                .lazy(id)
                .and_then(|(activity, ordinal)| inspect::lazy_variables(self.0, activity, ordinal)),
        }
    }

    /// The variables of a token's own frame.
    pub fn locals(&self, of: impl Into<TokenId>) -> Option<Map> {
        let slots = self.0.tree.find(self.at(of)?.id)?.frame.slots().iter();
        Some(slots.filter_map(|slot| Some((slot.name.clone(), slot.value.clone()?))).collect())
    }

    /// The names of the collections that the activities around a token iterate over.
    pub fn collections(&self, of: impl Into<TokenId>) -> Vec<Name> {
        let id = of.into();
        let at = self.at(id).or_else(|| Some(self.lazy(id)?.0));
        at.into_iter().flat_map(|at| inspect::collections(self.0, at.id)).collect()
    }

    /// Reads single names and sources as a token does. A job must have been taken.
    pub fn context(&self, of: impl Into<TokenId>) -> impl Context + 'a {
        Evaluator::new(self.0, of.into().0.local)
    }

    /// The nearest iteration that a token is, or is in.
    pub fn ordinal(&self, of: impl Into<TokenId>) -> Option<u64> {
        inspect::enclosing_iterations(self.0.tree, of.into().0.local)
            .next()
            .map(|(_, ordinal)| ordinal)
    }

    /// Every running loop and fan-out, oldest first.
    pub fn activations(&self) -> impl Iterator<Item = FanOutProgress> + use<'a> {
        let cx = self.0;
        let hosts = cx.indexes.activations.running.values();
        hosts.filter_map(move |activity| inspect::summary(cx, cx.locate(*activity).ok()?))
    }

    /// The records of every running loop and fan-out, oldest first.
    pub fn fan_out_records(&self) -> impl Iterator<Item = FanOutRecord> + use<'a> {
        let cx = self.0;
        let activities = cx.indexes.activations.running.values();
        activities.filter_map(move |id| rows::running_record(cx, cx.locate(*id).ok()?))
    }

    /// Up to `limit` rows of the running activation with this token and number. Those that have
    /// ended lack their attempts and times, which the host has been [given](crate::Effect::Rows).
    pub fn rows(
        &self,
        token: TokenId,
        number: u64,
        from: u64,
        limit: usize,
    ) -> Option<Vec<IterationRow>> {
        rows::running_rows(self.0, self.at(token)?, number, from, limit)
    }

    /// The number of a taken job's attempt, from 1.
    pub fn attempt(&self, id: JobId) -> Option<u32> {
        Some(self.0.tree.find(self.at(id)?.id)?.job().ok()?.attempt())
    }

    /// The running loop or fan-out of a token.
    pub fn activation(&self, token: TokenId) -> Option<FanOutProgress> {
        inspect::summary(self.0, self.at(token)?)
    }

    /// The counts of each iterated activity's latest activation in an instance, running or not.
    pub fn counts(&self, instance: InstanceId) -> BTreeMap<Name, Counts> {
        let found = self.at(instance).zip(process_state::get(self.0.tree, instance.0.local).ok());
        let latest = found.into_iter().flat_map(|(at, process_state)| {
            process_state.latest.iter().filter_map(move |(node, latest)| {
                let node = at.process.get(*node)?;
                Some((node.id.clone(), latest.counts(self.0.tree, node)?))
            })
        });
        latest.collect()
    }

    /// Up to `limit` of a token's iterations from an ordinal on: all, or those in one state.
    pub fn iterations(
        &self,
        token: TokenId,
        only: Option<IterationState>,
        from: u64,
        limit: usize,
    ) -> Option<Vec<Iteration>> {
        inspect::page(self.0, self.at(token)?, only, from, limit)
    }

    /// All of a token's iterations, summed up in at most `count` bands.
    pub fn bands(&self, token: TokenId, count: u64) -> Option<Vec<Band>> {
        inspect::bands(self.0, self.at(token)?, count)
    }
}

impl std::fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("View").field(&self.0.tree.root).finish()
    }
}

fn is_token(execution: &Execution) -> bool {
    execution.role == Role::Token
        && !matches!(execution.phase, Phase::Compensable | Phase::Joining(None))
}

fn awaited(cx: ReadContext, at: ExecutionRef, execution: &Execution) -> Option<Awaited> {
    let is_behind_gateway = || {
        at.parent.and_then(|id| cx.locate(id).ok()).is_some_and(|it| it.node.gateway().is_some())
    };
    match &execution.state {
        ExecutorState::Job(job) if job.is_open() => {
            Some(Awaited::Job(JobId(cx.tree.global_id(at.id))))
        }
        ExecutorState::UserTask(_) => Some(Awaited::Task(TaskId(cx.tree.global_id(at.id)))),
        ExecutorState::Wait(_) if at.role != Role::Listener || is_behind_gateway() => {
            Some(Awaited::Event(WaitId(cx.tree.global_id(at.id))))
        }
        _ => None,
    }
}
