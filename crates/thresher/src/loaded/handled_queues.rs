//! The queues of jobs that this node has handlers for. There may be one for each iteration, so
//! choosing the next looks at only a few.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use thresher_runtime::{Instance, JobQueue};

use crate::handler::Limit;

/// How many of a limit's queues are compared to find the oldest job.
const COMPARED: usize = 16;

#[derive(Default)]
pub(super) struct HandledQueues {
    /// In the order in which they got jobs. Some may have none any more.
    by_limit: Vec<(Limit, VecDeque<Arc<JobQueue>>)>,
    known: BTreeSet<Arc<JobQueue>>,
}

impl HandledQueues {
    pub(super) fn add(&mut self, queue: &JobQueue, limit: &Limit) {
        let queue = Arc::new(queue.clone());
        if self.known.insert(queue.clone()) {
            match self.by_limit.iter_mut().find(|(it, _)| it.is(limit)) {
                Some((_, queues)) => queues.push_back(queue),
                None => self.by_limit.push((limit.clone(), [queue].into())),
            }
        }
    }

    pub(super) fn has_any(&self, instance: &Instance) -> bool {
        self.by_limit.iter().flat_map(|(_, queues)| queues).any(|queue| instance.has_job(queue))
    }

    /// The queue with the oldest job that may start, and the position of the next oldest.
    pub(super) fn oldest(
        &mut self,
        instance: &Instance,
        has_room: impl Fn(&Limit) -> bool,
        may_start: impl Fn(&JobQueue) -> bool,
    ) -> Option<(Arc<JobQueue>, u64)> {
        let (mut best, mut runner_up) = (None::<(u64, &Arc<JobQueue>)>, u64::MAX);
        for (_, queues) in self.by_limit.iter_mut().filter(|(limit, _)| has_room(limit)) {
            let (mut index, mut compared) = (0, 0);
            while let Some(queue) = queues.get(index).filter(|_| compared < COMPARED) {
                if instance.has_job(queue) {
                    (index, compared) = (index + 1, compared + usize::from(may_start(queue)));
                } else {
                    self.known.remove(queue);
                    queues.remove(index);
                }
            }
            for queue in queues.iter().take(index).filter(|queue| may_start(queue)) {
                let position = instance.position(queue).unwrap_or(u64::MAX);
                match best {
                    Some((oldest, _)) if oldest <= position => runner_up = runner_up.min(position),
                    _ => runner_up = best.replace((position, queue)).map_or(u64::MAX, |(it, _)| it),
                }
            }
        }
        best.map(|(_, queue)| (queue.clone(), runner_up))
    }
}
