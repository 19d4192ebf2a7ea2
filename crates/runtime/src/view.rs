//! Reading an instance without changing it.

use std::collections::BTreeMap;

use thresher_data_plane::{Context, Map, Name, Timestamp};

use crate::executor::iteration::dormant::{self, Part};
use crate::executor::iteration::{inspect, rows};
use crate::executor::{event, repair};
use crate::machine::output::choice;
use crate::machine::output::describe::{awaited, is_token};
use crate::machine::prelude::*;
use crate::machine::read;
use crate::{
    Awaited, Band, Counts, FanOutProgress, FanOutRecord, Incident, IncidentChoice, IncidentId,
    IncidentState, InstanceId, InstanceState, Iteration, IterationRow, IterationState, Job, JobId,
    Occupancy, Summary, Task, TaskId, TaskState, Token, TokenId, Wait,
};
use crate::{Place, Timer, UnreadVariable, WaitId};

/// An [`Instance`](crate::Instance) as it is now, with all that it called.
///
/// Methods that take an id answer `None` where it names nothing that is open.
#[derive(Clone, Copy)]
pub struct View<'a>(pub(crate) ReadContext<'a, 'a>);

impl<'a> View<'a> {
    fn at(&self, id: impl Into<TokenId>) -> Option<ExecutionRef<'a>> {
        let id: TokenId = id.into();
        let local = self.0.tree.local_id(id.0)?;
        dormant::want(self.0, local);
        self.0.locate(local).ok()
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
        let is_ours = self.at(top).is_some();
        let all = cx.tree.descendants(top.0.local, enter).take_while(move |_| is_ours);
        all.filter_map(move |(id, execution)| Some((cx.resolve(id, execution).ok()?, execution)))
    }

    /// Up to `limit` items after the first `skip`. `items` gives those of an execution, and `is_item`
    /// tells which parts of a dormant iteration are one each.
    fn page<T, I: Iterator<Item = T>>(
        &self,
        executions: impl Iterator<Item = (ExecutionRef<'a>, &'a Execution)>,
        (mut skip, limit): (usize, usize),
        is_item: fn(&Part) -> bool,
        items: impl Fn(ExecutionRef<'a>, &'a Execution) -> I,
    ) -> Vec<T> {
        let (mut page, mut unseen) = (Vec::new(), 0);
        for (at, execution) in executions {
            if page.len() + unseen >= limit {
                break;
            }
            let parts = hidden_parts(execution).filter(|(part, _)| is_item(part));
            let hidden = parts.map(|(_, count)| count as usize).sum::<usize>();
            if hidden > skip {
                dormant::want_block(self.0, at.id);
                unseen += hidden - skip;
            }
            skip = skip.saturating_sub(hidden);
            let own =
                items(at, execution).filter(|_| skip.checked_sub(1).map(|it| skip = it).is_none());
            page.extend(own.take(limit - page.len()));
        }
        page
    }

    fn everything(&self) -> impl Iterator<Item = (ExecutionRef<'a>, &'a Execution)> + use<'a> {
        self.inside(InstanceId::of_root(self.0.tree.root), |_| true)
    }

    /// An instance's summary.
    pub fn summary(&self, instance: InstanceId) -> Option<Summary> {
        describe::summary(self.0.tree, self.at(instance)?)
    }

    /// An instance's own business key, or else that of the nearest caller that has one.
    pub fn business_key(&self, instance: InstanceId) -> Option<&'a Name> {
        process_state::business_key(self.0.tree, self.at(instance)?.id)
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
    pub fn repeated_calls(&self, instance: InstanceId, limit: usize) -> Vec<Summary> {
        let enter =
            |it: &Execution| !matches!(it.role, Role::Process(_)) || it.enclosing.in_iteration;
        self.repeated_calls_among(self.inside(instance, enter), (0, limit))
    }

    /// Up to `limit` such instances of the whole call tree, after the first `skip`.
    pub fn page_of_repeated_calls(&self, skip: usize, limit: usize) -> Vec<Summary> {
        self.repeated_calls_among(self.everything(), (skip, limit))
    }

    fn repeated_calls_among(
        &self,
        executions: impl Iterator<Item = (ExecutionRef<'a>, &'a Execution)>,
        page: (usize, usize),
    ) -> Vec<Summary> {
        let running = |at: ExecutionRef, _: &Execution| {
            let is_called = matches!(at.role, Role::Process(_)) && at.enclosing.in_iteration;
            let summary = is_called.then(|| describe::summary(self.0.tree, at)).flatten();
            summary.filter(|it| it.state == InstanceState::Active).into_iter()
        };
        self.page(executions, page, |part| *part == Part::Call, running)
    }

    /// The tokens and incidents on each element of an instance. This visits all that is open in it.
    pub fn occupancy(&self, instance: InstanceId) -> BTreeMap<Name, Occupancy> {
        let mut by_node = BTreeMap::new();
        for (at, execution) in self.inside(instance, |it| !matches!(it.role, Role::Process(_))) {
            let (tokens, incidents) = (is_token(execution), execution.incident.is_some());
            for (part, count) in hidden_parts(execution) {
                if let Part::Token(node) = part
                    && let Some(element) = at.process.get(*node)
                {
                    by_node.entry(*node).or_insert((&element.id, Occupancy::default())).1.tokens +=
                        count;
                }
            }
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
        self.everything().flat_map(move |(at, execution)| waits_of(cx, at, execution))
    }

    /// Up to `limit` of the [waits](Self::waits) after the first `skip`.
    pub fn page_of_waits(&self, skip: usize, limit: usize) -> Vec<Wait> {
        let is_wait = |part: &Part| part.waiting_element().is_some();
        self.page(self.everything(), (skip, limit), is_wait, |at, it| waits_of(self.0, at, it))
    }

    /// Whether it has any [wait](Self::waits).
    pub fn has_waits(&self) -> bool {
        self.everything().any(|(at, execution)| {
            hidden_parts(execution).any(|(part, _)| part.waiting_element().is_some())
                || waits_of(self.0, at, execution).next().is_some()
        })
    }

    /// How many [waits](Self::waits) each element has.
    pub fn waiting(&self) -> BTreeMap<Name, u64> {
        let mut counts = BTreeMap::new();
        for (at, execution) in self.everything() {
            let own = u64::from(awaited(self.0, at, execution).is_some());
            let dormant =
                hidden_parts(execution).filter_map(|(it, n)| Some((it.waiting_element()?, n)));
            let all = dormant.chain([(&at.node.id, own + inspect::lazy_count(execution))]);
            for (element, count) in all.filter(|(_, count)| *count > 0) {
                *counts.entry(element.clone()).or_default() += count;
            }
        }
        counts
    }

    /// Every job, those that have failed included.
    pub fn jobs(&self) -> impl Iterator<Item = Job> + use<'a> {
        let cx = self.0;
        self.everything().flat_map(move |(at, execution)| jobs_of(cx, at, execution))
    }

    /// Up to `limit` of the [jobs](Self::jobs) after the first `skip`.
    pub fn page_of_jobs(&self, skip: usize, limit: usize) -> Vec<Job> {
        self.page(self.everything(), (skip, limit), Part::is_job, |at, it| jobs_of(self.0, at, it))
    }

    /// Up to `limit` of the timer events that are set, after the first `skip`.
    pub fn timers(&self, skip: usize, limit: usize) -> Vec<Timer> {
        let tree = self.0.tree;
        self.page(
            self.everything(),
            (skip, limit),
            |part| *part == Part::Timer,
            |at, execution| {
                let id = WaitId(tree.global_id(at.id));
                let timer = |(_, due)| Timer { id, place: describe::place(tree, at), due };
                event::next_timer(execution).map(timer).into_iter()
            },
        )
    }

    /// Those of an instance's variables with these names that a failed step will not read when it
    /// is retried, because it has a local variable in their place.
    pub fn unread_variables(&self, instance: InstanceId, names: &[Name]) -> Vec<UnreadVariable> {
        self.at(instance).map_or(Vec::new(), |at| repair::unread_variables(self.0, at.id, names))
    }

    /// The first open or failed step at an element, in the iterations whose ordinals end in these.
    pub fn step_at(&self, element: &str, ordinals: &[u64]) -> Option<TokenId> {
        let cx = self.0;
        for base in cx.indexes.activations.running.keys() {
            ordinals.iter().for_each(|ordinal| dormant::want(cx, base.plus(*ordinal)));
        }
        let at_element = self.everything().filter(|(at, it)| {
            at.node.id == element && at.role != Role::Dormant && !it.phase.has_completed()
        });
        let found =
            at_element.filter(|(at, _)| inspect::ordinals(cx.tree, at.id).ends_with(ordinals));
        let (at, _) = found.min_by_key(|(_, it)| it.incident.is_none())?;
        Some(TokenId(cx.tree.global_id(at.id)))
    }

    /// Where a token, a job that has an execution, a task or a wait is.
    pub fn place(&self, of: impl Into<TokenId>) -> Option<Place> {
        Some(describe::place(self.0.tree, self.at(of)?))
    }

    /// When a timer event rings next.
    pub fn due(&self, of: impl Into<TokenId>) -> Option<Timestamp> {
        event::next_timer(self.0.tree.find(self.at(of)?.id)?).map(|(_, due)| due)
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
        let local = of.into().0.local;
        dormant::want(self.0, local);
        Evaluator::new(self.0, local)
    }

    /// The variables with their paged lists loaded.
    ///
    /// # Errors
    /// Where a list is too long for that, or cannot be read.
    #[doc(hidden)]
    pub fn resident(&self, variables: Map) -> Result<Map, crate::Refusal> {
        Ok(Evaluator::new(self.0, Id::ROOT).all_resident(variables)?)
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

fn hidden_parts(execution: &Execution) -> impl Iterator<Item = (&Part, u64)> {
    execution.dormant_block().into_iter().flat_map(|block| block.hidden_parts())
}

fn waits_of<'a>(
    cx: ReadContext<'a, 'a>,
    at: ExecutionRef<'a>,
    execution: &'a Execution,
) -> impl Iterator<Item = Wait> + use<'a> {
    let own = awaited(cx, at, execution).map(|on| (on, None));
    let lazy = inspect::lazy(execution).map(move |(local, ordinal)| {
        (Awaited::Job(JobId(cx.tree.global_id(local))), Some(ordinal))
    });
    let all = own.into_iter().chain(lazy);
    all.map(move |(on, ordinal)| Wait { place: describe::place_of(cx.tree, at, ordinal), on })
}

fn jobs_of<'a>(
    cx: ReadContext<'a, 'a>,
    at: ExecutionRef<'a>,
    execution: &'a Execution,
) -> impl Iterator<Item = Job> + use<'a> {
    let all = std::iter::once(None).chain(inspect::lazy(execution).map(Some));
    all.filter_map(move |lazy| describe::job(cx.tree, at, lazy))
}
