//! Reading an instance without changing it.

pub(crate) mod describe;
mod fact;
mod items;
mod iterations;
pub(crate) mod report;

use std::collections::BTreeMap;

use thresher_data_plane::{Context, Map, Name};

pub use self::fact::{Fact, FactKind};
pub use self::items::{
    Awaited, FailedAttempts, Incident, IncidentState, InstanceState, Job, JobStatus, Occupancy,
    Place, Summary, Task, TaskState, Token, TokenState, Wait,
};
pub use self::iterations::{
    Band, Counts, Failing, FanOutProgress, Iteration, IterationKind, IterationState,
};
use crate::IncidentId;
use crate::container::ledger;
use crate::id::Id;
use crate::iteration::inspect;
use crate::machine::read::{self, Reader};
use crate::machine::{At, Execution, Look, Phase, Role, Work};
use crate::{IncidentChoice, InstanceId, JobId, TaskId, TokenId, WaitId};

/// An [`Instance`](crate::Instance) as it is now, with all that it called.
///
/// Methods that take an id answer `None` where it names nothing that is open.
#[derive(Clone, Copy)]
pub struct View<'a>(pub(crate) Look<'a, 'a>);

impl<'a> View<'a> {
    fn at(&self, id: impl Into<TokenId>) -> Option<At<'a>> {
        let id: TokenId = id.into();
        self.0.at(self.0.local_id(id.0)?).ok()
    }

    fn dormant(&self, id: TokenId) -> Option<(At<'a>, u64)> {
        inspect::find_dormant(self.0, self.0.local_id(id.0)?)
    }

    fn inside(
        &self,
        top: InstanceId,
        enter: fn(&Execution) -> bool,
    ) -> impl Iterator<Item = (At<'a>, &'a Execution)> + use<'a> {
        let look = self.0;
        let is_ours = look.local_id(top.0).is_some();
        let all = look.state.tree.descendants(top.0.local, enter).take_while(move |_| is_ours);
        all.filter_map(move |(id, execution)| Some((look.locate(id, execution).ok()?, execution)))
    }

    /// An instance's summary.
    pub fn summary(&self, instance: InstanceId) -> Option<Summary> {
        describe::summary(self.0, self.at(instance)?)
    }

    /// An instance's tokens, parents first, but not those inside iterations or called instances.
    pub fn tokens(&self, instance: InstanceId) -> impl Iterator<Item = Token> + use<'a> {
        let look = self.0;
        let inside =
            self.inside(instance, |it| matches!(it.work, Work::Scope(_)) && it.role == Role::Token);
        let tokens = inside.filter(|(_, it)| is_token(it));
        tokens.map(move |(at, execution)| describe::token(look, at, execution))
    }

    /// The running instances that an instance has called from inside a loop or a fan-out, and
    /// those that they called.
    pub fn repeated_calls(&self, instance: InstanceId) -> impl Iterator<Item = Summary> + use<'a> {
        let look = self.0;
        let inside =
            self.inside(instance, |it| !matches!(it.role, Role::Process(_)) || it.home.repeated);
        let called =
            inside.filter(|(at, _)| matches!(at.role, Role::Process(_)) && at.home.repeated);
        let summaries = called.filter_map(move |(at, _)| describe::summary(look, at));
        summaries.filter(|it| it.state == InstanceState::Active)
    }

    /// What stands on each element of an instance. This visits everything that is open in it.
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
        let look = self.0;
        self.inside(InstanceId::of_root(self.0.root), |_| true).flat_map(move |(at, execution)| {
            let own = awaited(look, at, execution).map(|on| (on, None));
            let dormant = inspect::dormant(execution).map(move |(local, ordinal)| {
                (Awaited::Job(JobId(look.global_id(local))), Some(ordinal))
            });
            let all = own.into_iter().chain(dormant);
            all.map(move |(on, ordinal)| Wait { place: describe::place_of(look, at, ordinal), on })
        })
    }

    /// How many [waits](Self::waits) each element has.
    pub fn waiting(&self) -> BTreeMap<Name, u64> {
        let mut counts = BTreeMap::new();
        for (at, execution) in self.inside(InstanceId::of_root(self.0.root), |_| true) {
            let own = u64::from(awaited(self.0, at, execution).is_some());
            let count = own + inspect::dormant_count(execution);
            if count > 0 {
                *counts.entry(at.node.id.clone()).or_default() += count;
            }
        }
        counts
    }

    /// Every job, those that have failed included.
    pub fn jobs(&self) -> impl Iterator<Item = Job> + use<'a> {
        let look = self.0;
        self.inside(InstanceId::of_root(self.0.root), |_| true).flat_map(move |(at, execution)| {
            let dormant = inspect::dormant(execution).map(Some);
            std::iter::once(None).chain(dormant).filter_map(move |it| describe::job(look, at, it))
        })
    }

    /// One job.
    pub fn job(&self, id: JobId) -> Option<Job> {
        match self.at(id) {
            Some(at) => describe::job(self.0, at, None),
            None => {
                let (host, ordinal) = self.dormant(id.into())?;
                describe::job(self.0, host, Some((id.0.local, ordinal)))
            }
        }
    }

    /// One open user task.
    pub fn task(&self, id: TaskId) -> Option<Task> {
        describe::task(self.0, self.at(id)?, TaskState::Open, None)
    }

    /// The chosen open incidents, oldest first.
    pub fn incidents<'c>(
        &self,
        choice: &'c IncidentChoice,
    ) -> impl Iterator<Item = Incident> + use<'a, 'c> {
        let look = self.0;
        chosen_incidents(look, choice)
            .filter_map(move |id| describe::incident(look, look.at(id).ok()?, IncidentState::Open))
    }

    /// The open incident that opened last.
    pub fn newest_incident(&self) -> Option<IncidentId> {
        let (local, _) = self.0.incidents.last_key_value()?;
        Some(IncidentId(self.0.global_id(*local)))
    }

    /// How many incidents are open.
    pub fn incident_count(&self) -> u64 {
        self.0.incidents.len() as u64
    }

    /// All that a token, a wait or an instance reads by name, the attributes of iteration too.
    pub fn variables(&self, of: impl Into<TokenId>) -> Option<Map> {
        let id = of.into();
        match self.at(id) {
            Some(at) => Some(read::everything(self.0, at.id)),
            None => self
                .dormant(id)
                .and_then(|(host, ordinal)| inspect::dormant_sees(self.0, host, ordinal)),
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
        let at = self.at(id).or_else(|| Some(self.dormant(id)?.0));
        at.into_iter().flat_map(|at| inspect::collections(self.0, at.id)).collect()
    }

    /// Reads single names and sources as a token does. A job must have been taken.
    pub fn context(&self, of: impl Into<TokenId>) -> impl Context + 'a {
        Reader::new(self.0, of.into().0.local)
    }

    /// The nearest iteration that a token is, or is in.
    pub fn ordinal(&self, of: impl Into<TokenId>) -> Option<u64> {
        inspect::members(self.0, of.into().0.local).next().map(|(_, ordinal)| ordinal)
    }

    /// Every running loop and fan-out, oldest first.
    pub fn activations(&self) -> impl Iterator<Item = FanOutProgress> + use<'a> {
        let look = self.0;
        let hosts = look.state.decorators.hosts.values();
        hosts.filter_map(move |host| inspect::summary(look, look.at(*host).ok()?))
    }

    /// The running loop or fan-out of a token.
    pub fn activation(&self, token: TokenId) -> Option<FanOutProgress> {
        inspect::summary(self.0, self.at(token)?)
    }

    /// The counts of each iterated activity's latest activation in an instance, running or not.
    pub fn counts(&self, instance: InstanceId) -> BTreeMap<Name, Counts> {
        let found = self.at(instance).zip(ledger::of(self.0, instance.0.local).ok());
        let latest = found.into_iter().flat_map(|(at, ledger)| {
            ledger.latest.iter().filter_map(move |(node, latest)| {
                Some((at.process.get(*node)?.id.clone(), latest.counts(self.0)?))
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
        f.debug_tuple("View").field(&self.0.root).finish()
    }
}

fn is_token(execution: &Execution) -> bool {
    execution.role == Role::Token && !matches!(execution.phase, Phase::Kept | Phase::Joining(None))
}

fn awaited(look: Look<'_, '_>, at: At<'_>, execution: &Execution) -> Option<Awaited> {
    let is_behind_gateway =
        || at.parent.and_then(|id| look.at(id).ok()).is_some_and(|it| it.node.gateway().is_some());
    match &execution.work {
        Work::Job(job) if job.is_open() => Some(Awaited::Job(JobId(look.global_id(at.id)))),
        Work::Offer(_) => Some(Awaited::Task(TaskId(look.global_id(at.id)))),
        Work::Catch(_) if at.role != Role::Listener || is_behind_gateway() => {
            Some(Awaited::Event(WaitId(look.global_id(at.id))))
        }
        _ => None,
    }
}

/// The executions whose incidents a choice names.
pub(crate) fn chosen_incidents<'a, 'c>(
    look: Look<'a, 'a>,
    choice: &'c IncidentChoice,
) -> impl Iterator<Item = Id> + use<'a, 'c> {
    let is_ours = choice.id.is_none_or(|id| look.local_id(id.0).is_some())
        && choice.token.is_none_or(|id| look.local_id(id.0).is_some());
    let (first, last) = choice.id.map_or((Id::ROOT, Id::MAX), |id| (id.0.local, id.0.local));
    let newest = choice.newest.map_or(Id::MAX, |id| id.0.local);
    let open = look.state.incidents.range(first..=last);
    let open = open.take_while(move |(incident, _)| **incident <= newest).map(|(_, id)| *id);
    open.filter(move |id| is_ours && is_chosen(look, *id, choice))
}

fn is_chosen(look: Look<'_, '_>, failed: Id, choice: &IncidentChoice) -> bool {
    let is_named = |(id, execution): &(Id, &Execution)| {
        let is_token = |token: TokenId| {
            token.0.local == *id
                || (matches!(execution.role, Role::Member(_))
                    && execution.parent == Some(token.0.local))
        };
        let is_element =
            |element: &Name| look.locate(*id, execution).is_ok_and(|at| at.node.id == *element);
        choice.token.is_none_or(is_token) && choice.element.as_ref().is_none_or(is_element)
    };
    let named = look.tree.lineage(failed).find(is_named);
    named.is_some_and(|(id, _)| {
        choice.ordinals.is_empty() || inspect::ordinals(look, id).ends_with(&choice.ordinals)
    })
}
