//! What a call tree has open, in counts, for a host that indexes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp, Value};

use crate::executor::iteration::dormant::Part;
use crate::executor::iteration::inspect;
use crate::executor::task::QueueKey;
use crate::executor::task::job::{self, Status};
use crate::machine::prelude::*;
use crate::machine::process_state;
use crate::{DefinitionId, InstanceId, Occupancy, View};

/// The tokens, incidents and jobs of a call tree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    /// What is on each element.
    pub elements: Vec<(ElementGroup, Occupancy)>,
    /// How many jobs there are of each group.
    pub jobs: Vec<(JobGroup, u64)>,
}

/// One element of one instance.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ElementGroup {
    /// The number within the tree of the nearest instance that no iteration has called.
    pub instance: u64,
    /// The element's id.
    pub element: Name,
    /// The process that the element is in.
    pub definition: DefinitionId,
    /// Whether it is in instances that the iterations of that one have called.
    pub is_repeated: bool,
}

/// The jobs of one element that have one topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobGroup {
    /// Their topic.
    pub topic: Name,
    /// Whether they are locked, or pause before another attempt.
    pub is_held: bool,
    /// The process that the element is in.
    pub definition: DefinitionId,
    /// The element's id.
    pub element: Name,
}

#[derive(Default)]
struct Tally {
    elements: BTreeMap<ElementGroup, Occupancy>,
    jobs: BTreeMap<JobGroup, u64>,
}

impl Tally {
    fn add_jobs(&mut self, at: ExecutionRef, topic: Name, is_held: bool, count: u64) {
        let (definition, element) = (at.enclosing.definition, at.node.id.clone());
        *self.jobs.entry(JobGroup { topic, is_held, definition, element }).or_default() += count;
    }

    fn add_queue(&mut self, cx: ReadContext, queue: &QueueKey, is_held: bool, count: u64) {
        let Some(node) = cx.env.process(queue.definition).and_then(|it| it.get(queue.node)) else {
            return;
        };
        let (topic, definition, element) = (queue.topic.clone(), queue.definition, node.id.clone());
        *self.jobs.entry(JobGroup { topic, is_held, definition, element }).or_default() += count;
    }

    fn add(&mut self, cx: ReadContext, at: ExecutionRef, execution: &Execution) {
        let is_outside =
            |it: &Execution| matches!(it.role, Role::Process(_)) && !it.enclosing.in_iteration;
        let mut around = cx.tree.lineage(at.enclosing.instance);
        let instance = around.find(|(_, it)| is_outside(it)).map_or(Id::ROOT, |(id, _)| id);
        let own = |element: &Name| ElementGroup {
            instance: cx.tree.instance_id(instance).numbers().1,
            element: element.clone(),
            definition: at.enclosing.definition,
            is_repeated: instance != at.enclosing.instance,
        };
        let (is_token, has_incident) =
            (describe::is_token(execution), execution.incident.is_some());
        if is_token || has_incident {
            let occupancy = self.elements.entry(own(&at.node.id)).or_default();
            occupancy.tokens += u64::from(is_token);
            occupancy.incidents += u64::from(has_incident);
        }
        for (part, count) in execution.dormant_block().into_iter().flat_map(|it| it.hidden_parts())
        {
            let group = match part {
                Part::Token(node) => at.process.get(*node).map(|it| own(&it.id)),
                Part::CalledToken(definition, element) => Some(ElementGroup {
                    definition: *definition,
                    is_repeated: true,
                    ..own(element)
                }),
                Part::Queued(queue) | Part::Paused(queue) => {
                    if execution.dormant_block().is_ok_and(|block| block.offers_jobs()) {
                        self.add_queue(cx, queue, matches!(part, Part::Paused(_)), count);
                    }
                    None
                }
                _ => None,
            };
            if let Some(group) = group {
                self.elements.entry(group).or_default().tokens += count;
            }
        }
        if let Some(job) = execution.job().ok().filter(|job| job.status != Status::Withheld) {
            self.add_jobs(
                at,
                job.topic.clone(),
                matches!(job.status, Status::Locked(_) | Status::Paused(_)),
                1,
            );
        }
        if let lazy @ 1.. = inspect::lazy_count(execution)
            && let Some(topic) = job::fixed_topic(at)
        {
            self.add_jobs(at, topic, false, lazy);
        }
    }
}

#[doc(hidden)]
impl<'a> View<'a> {
    /// It visits every execution in memory, and reads no page.
    pub fn inventory(&self) -> Inventory {
        let (cx, mut tally) = (self.0, Tally::default());
        for (id, execution) in cx.tree.descendants(Id::ROOT, |_| true) {
            if let Ok(at) = cx.resolve(id, execution) {
                tally.add(cx, at, execution);
            }
        }
        Inventory {
            elements: tally.elements.into_iter().collect(),
            jobs: tally.jobs.into_iter().collect(),
        }
    }

    /// The root and the running instances that no iteration has called, each with its start and
    /// its own variables.
    pub fn outline_instances(
        &self,
    ) -> impl Iterator<
        Item = (InstanceId, Timestamp, impl Iterator<Item = (&'a Name, &'a Value)> + use<'a>),
    > + use<'a> {
        let tree: &'a Tree = self.0.tree;
        let inside =
            tree.descendants(Id::ROOT, |it| !matches!(it.state, ExecutorState::Activation(_)));
        let is_running = |it: &Execution| it.phase.instance_state() == crate::InstanceState::Active;
        let called =
            inside.filter(move |(_, it)| matches!(it.role, Role::Process(_)) && is_running(it));
        tree.find(Id::ROOT).map(|root| (Id::ROOT, root)).into_iter().chain(called).filter_map(
            move |(id, execution)| {
                let variables = execution
                    .frame
                    .slots()
                    .iter()
                    .filter_map(|it| Some((&it.name, it.value.as_ref()?)));
                Some((tree.instance_id(id), process_state::get(tree, id).ok()?.started, variables))
            },
        )
    }

    /// Whether a timer event may be set. It reads no page to find out.
    pub fn may_have_timers(&self) -> bool {
        let is_event = |id: Id| self.0.tree.find(id).is_some_and(|it| it.job().is_err());
        self.0.indexes.timers.iter().any(|(_, id)| is_event(*id))
    }

    /// Whether a loop or a fan-out is running.
    pub fn is_iterating(&self) -> bool {
        !self.0.indexes.activations.running.is_empty()
    }
}
