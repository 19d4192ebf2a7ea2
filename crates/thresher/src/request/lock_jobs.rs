//! The request by which a worker gets jobs from one call tree.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Context, Map, Name, Value};
use thresher_runtime::{DefinitionId, InstanceId, Job, JobId, JobQueue, View};

use super::Request;
use crate::clock;
use crate::error::Result;
use crate::loaded::LoadedInstance;
use crate::tables::listed_priority;
use crate::topics::Refused;

/// A collection that is being iterated goes to workers that name no variables up to this length.
const LONGEST_COLLECTION_SENT: usize = 1000;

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
}

impl LockJobs {
    /// Enough of the oldest parts of the wanted queues, since each has at least one job.
    fn wanted(&self, loaded: &LoadedInstance) -> Vec<JobQueue> {
        let (view, JobFilter { topic, business_key, having, own_priority, .. }) =
            (loaded.view(), &self.filter);
        let own_key = || view.summary(loaded.instance.id())?.business_key;
        if business_key.is_some() && *business_key != own_key() {
            return Vec::new();
        }
        let queues = loaded.instance.job_queues().filter(|queue| {
            queue.topic() == topic
                && self.filter.admits(queue.definition(), || loaded.priority(queue))
                && !matches!(own_priority, OwnPriority::Exactly(it) if *it != listed_priority(queue))
                && !loaded.has_handler(queue)
        });
        let has_values = |(instance, _): &(InstanceId, _)| {
            let context = view.context(*instance);
            having.iter().all(|(name, it)| context.get(name).as_ref() == Some(it))
        };
        let mut parts = Vec::new();
        for queue in queues {
            let fitting = loaded.instance.split_queue(&queue).filter(has_values);
            parts.extend(fitting.take(self.most).map(|(_, part)| part));
        }
        parts.sort_by_key(JobQueue::since);
        parts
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
            return names.iter().filter_map(|it| Some((it.clone(), context.get(it)?))).collect();
        }
        let mut variables = view.variables(id).unwrap_or_default();
        for name in view.collections(id) {
            let list = variables.get(&name).and_then(Value::as_list);
            if list.is_some_and(|list| list.len() > LONGEST_COLLECTION_SENT) {
                variables.remove(&name);
            }
        }
        variables
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Locked {
    pub(crate) jobs: Vec<LockedJob>,
    pub(crate) refusal: Option<Refused>,
}

impl Request for LockJobs {
    type Answer = Locked;

    const WRITES: bool = true;

    fn run(self, loaded: &mut LoadedInstance) -> Result<Self::Answer> {
        let until = clock::later(loaded.now, self.filter.lock);
        let mut locked = Locked::default();
        for queue in self.wanted(loaded) {
            while locked.jobs.len() < self.most && loaded.instance.has_job(&queue) {
                locked.refusal = loaded.permits.lock(queue.topic(), loaded.now).err();
                if locked.refusal.is_some() {
                    return Ok(locked);
                }
                let id = loaded.instance.lock_job(&queue, &self.worker, until, loaded.now);
                let Some(job) = id.and_then(|id| loaded.view().job(id)) else { break };
                loaded.derived_rows.note_served(&queue);
                let variables = self.variables(loaded.view(), job.id);
                locked.jobs.push(LockedJob { job, variables });
            }
        }
        Ok(locked)
    }
}
