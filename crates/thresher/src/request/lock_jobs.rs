//! The request by which a worker gets jobs from one call tree.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Context, Map, Name, Value};
use thresher_runtime::{Claimant, Command, Failure, JobAction};
use thresher_runtime::{DefinitionId, InstanceId, Job, JobId, JobQueue, View};

use super::Request;
use crate::clock;
use crate::error::Result;
use crate::loaded::LoadedInstance;
use crate::tables::listed_priority;
use crate::topics::Refused;

/// A collection that is being iterated goes to workers that name no variables up to this length.
const LONGEST_COLLECTION_SENT: u64 = 1000;
/// Any other list goes to them up to this weight.
const HEAVIEST_LIST_SENT: u64 = 64 << 20;

/// A job that a worker now has.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LockedJob {
    /// The job.
    pub job: Job,
    /// The variables that its [`Topic`](crate::Topic) asked for.
    pub variables: Map,
}

/// What a worker asks of one topic, narrowed to the priorities whose turn it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct JobFilter {
    pub(crate) topic: Name,
    pub(crate) lock: Duration,
    pub(crate) variables: Option<Vec<Name>>,
    pub(crate) only_local: bool,
    pub(crate) business_key: Option<Name>,
    pub(crate) having: Map,
    pub(crate) definitions: Option<Vec<DefinitionId>>,
    /// Passes over the jobs whose tasks declare a lower priority.
    pub(crate) least_priority: Option<i64>,
    pub(crate) own_priority: OwnPriority,
}

/// Which jobs to take, by the priority that was set on them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) enum OwnPriority {
    #[default]
    Any,
    Exactly(Option<i32>),
}

impl JobFilter {
    pub(crate) fn admits(
        &self,
        definition: DefinitionId,
        priority: impl Fn() -> Option<i64>,
    ) -> bool {
        self.definitions.as_ref().is_none_or(|wanted| wanted.contains(&definition))
            && (self.least_priority.is_none() || priority() >= self.least_priority)
    }
}

/// Locks the oldest jobs that no handler does, for a worker.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LockJobs {
    pub(crate) worker: Name,
    pub(crate) filter: JobFilter,
    pub(crate) most: usize,
    /// The weight of variables after which it locks no further job.
    pub(crate) room: u64,
}

impl LockJobs {
    /// Enough of the oldest parts of the wanted queues, since each has at least one job.
    fn wanted(&self, loaded: &mut LoadedInstance) -> Result<Vec<JobQueue>> {
        let JobFilter { topic, business_key, having, own_priority, .. } = &self.filter;
        let queues = loaded.instance.job_queues_of(topic).filter(|queue| {
            self.filter.admits(queue.definition(), || loaded.priority(queue))
                && !matches!(own_priority, OwnPriority::Exactly(it) if *it != listed_priority(queue))
                && !loaded.has_handler(queue)
        });
        let queues: Vec<_> = queues.collect();
        for queue in queues.iter().filter(|_| !having.is_empty() || business_key.is_some()) {
            loaded.instance.wake_calls(queue, loaded.now)?;
        }
        let view = loaded.view();
        let has_values = |(instance, _): &(InstanceId, _)| {
            let context = view.context(*instance);
            (business_key.is_none() || view.business_key(*instance) == business_key.as_ref())
                && having.iter().all(|(name, it)| context.get(name).as_ref() == Some(it))
        };
        let mut parts = Vec::new();
        for queue in queues {
            let fitting = loaded.instance.split_queue(&queue).filter(has_values);
            parts.extend(fitting.take(self.most).map(|(_, part)| part));
        }
        parts.sort_by_key(JobQueue::since);
        Ok(parts)
    }

    fn variables(&self, view: View<'_>, id: JobId) -> Map {
        let JobFilter { variables: names, only_local, .. } = &self.filter;
        if *only_local {
            let locals = view.locals(id).unwrap_or_default();
            let is_named = |name| names.as_ref().is_none_or(|names| names.contains(name));
            let named = locals.iter().filter(|(name, _)| is_named(name));
            return named.map(|(name, value)| (name.clone(), value.clone())).collect();
        }
        if let Some(names) = names {
            let context = view.context(id);
            return names
                .iter()
                .filter_map(|it| Some((it.clone(), context.get_paged(it)?)))
                .collect();
        }
        let mut variables = view.variables(id).unwrap_or_default();
        for name in view.collections(id) {
            if variables.get(&name).and_then(Value::list_length) > Some(LONGEST_COLLECTION_SENT) {
                variables.remove(&name);
            }
        }
        let is_sent =
            |it: &Value| !matches!(it, Value::Paged(_)) || it.weight() <= HEAVIEST_LIST_SENT;
        let sent = variables.iter().filter(|(_, value)| is_sent(value));
        sent.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Locked {
    pub(crate) jobs: Vec<LockedJob>,
    pub(crate) weight: u64,
    pub(crate) refusal: Option<Refused>,
}

impl Request for LockJobs {
    type Answer = Locked;

    const WRITES: bool = true;

    fn answer_if_busy(&self) -> Option<Locked> {
        Some(Locked::default())
    }

    fn run(self, loaded: &mut LoadedInstance) -> Result<Self::Answer> {
        let until = clock::later(loaded.now, self.filter.lock);
        let mut locked = Locked::default();
        for queue in self.wanted(loaded)? {
            while locked.jobs.len() < self.most
                && locked.weight < self.room
                && loaded.instance.has_job(&queue)
            {
                locked.refusal = loaded.permits.lock(queue.topic(), loaded.now).err();
                if locked.refusal.is_some() {
                    return Ok(locked);
                }
                let id = loaded.instance.lock_job(&queue, &self.worker, until, loaded.now);
                let Some(job) = id.and_then(|id| loaded.view().job(id)) else { break };
                loaded.derived_rows.note_served(&queue);
                match loaded.view().resident(self.variables(loaded.view(), job.id)) {
                    Ok(variables) => {
                        locked.weight += Value::from(variables.clone()).weight();
                        locked.jobs.push(LockedJob { job, variables });
                    }
                    Err(refusal) => {
                        let fail = JobAction::Fail(Failure::fatal(refusal.to_string()));
                        loaded.instance.handle(
                            Command::Job(job.id, Claimant::Administrator, fail),
                            loaded.now,
                        )?;
                        return Ok(locked);
                    }
                }
            }
        }
        Ok(locked)
    }
}
