//! What is stored of a job.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Duration, Name, Timestamp};
use thresher_model::expression::Callee;

use super::queue::QueueKey;
use crate::JobKind;
use crate::machine::prelude::*;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JobState {
    pub(crate) topic: Name,
    /// The step at which it was first offered.
    pub(super) since: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) history: Option<Box<History>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) code: Option<Box<JobCode>>,
}

/// What a job has that stands for code in the model.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct JobCode {
    pub(super) kind: JobKind,
    /// Its other topic. The two change places when it is taken under this one.
    pub(super) alias: Option<Name>,
    /// Set where it is not the work of its node.
    pub(super) callee: Option<Callee>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    #[default]
    Ready,
    /// With the host, until its time-out if it has one. A restart makes it ready again.
    Running(Option<Timestamp>),
    Locked(Timestamp),
    /// Between two attempts.
    Paused(Timestamp),
    /// In an incident, or retried and not offered again yet.
    Failed,
    /// Out of its queue, until the concurrency limit around it has room.
    Withheld,
}

/// What most jobs never have.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct History {
    /// Who locked it last. An expired lock still lets that worker finish.
    pub(crate) worker: Option<Name>,
    /// The failures that count, since it was last retried after an incident.
    pub(crate) failures: u32,
    /// Those that do not count.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) throttled: u32,
    /// Those of both kinds from before that retry.
    #[serde(skip_serializing_if = "is_default")]
    earlier: u32,
    pub(crate) retries: Option<u32>,
    pub(crate) failure: Option<LastFailure>,
    pub(crate) priority: Option<i64>,
    /// The pauses of a retry cycle that was computed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) pauses: Vec<Duration>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LastFailure {
    pub(crate) message: String,
    pub(crate) details: Option<String>,
    pub(crate) retries: Option<u32>,
    pub(crate) delay: Option<Duration>,
}

impl History {
    pub(super) fn begin_anew_if_spent(&mut self) {
        if self.retries == Some(0) {
            self.earlier = self.past_attempts();
            (self.retries, self.failures, self.throttled) = (None, 0, 0);
        }
    }

    fn past_attempts(&self) -> u32 {
        self.earlier.saturating_add(self.failures).saturating_add(self.throttled)
    }
}

impl JobState {
    /// The message of its latest failed attempt.
    pub(crate) fn latest_failure(&self) -> Option<&str> {
        Some(&self.history.as_ref()?.failure.as_ref()?.message)
    }

    /// A job for a callee, in no queue yet.
    pub(crate) fn of_callout(callee: Callee, kind: JobKind, since: u64) -> Self {
        let (topic, alias) = (callee.topic.clone(), callee.alias.clone());
        let code = Some(Box::new(JobCode { kind, alias, callee: Some(callee) }));
        Self { topic, since, status: Status::Withheld, history: None, code }
    }

    pub(crate) fn kind(&self) -> JobKind {
        self.code.as_ref().map_or(JobKind::Task, |code| code.kind)
    }

    pub(crate) fn alias(&self) -> Option<&Name> {
        self.code.as_ref()?.alias.as_ref()
    }

    pub(crate) fn callee(&self) -> Option<&Callee> {
        self.code.as_ref()?.callee.as_ref()
    }

    /// Follows its call to another place in the model.
    pub(crate) fn set_site(&mut self, site: u64) {
        self.code.iter_mut().flat_map(|code| &mut code.callee).for_each(|it| it.site = site);
    }

    /// Its queue, and that of its other topic.
    pub(super) fn for_each_queue(&self, at: ExecutionRef, mut visit: impl FnMut(QueueKey)) {
        visit(self.queue(at));
        if let Some(topic) = self.alias().cloned() {
            visit(QueueKey { topic, alias: Some(self.topic.clone()), ..self.queue(at) });
        }
    }

    /// The number of its current or next attempt, from 1.
    pub(crate) fn attempt(&self) -> u32 {
        self.history.as_deref().map_or(0, History::past_attempts).saturating_add(1)
    }

    pub(crate) fn is_open(&self) -> bool {
        !matches!(self.status, Status::Failed | Status::Withheld)
    }

    /// Its position in its queue. A job that has been tried goes before all untried ones.
    pub(crate) fn position(&self) -> u64 {
        let was_tried = |it: &History| it.failure.is_some() || it.worker.is_some();
        if self.history.as_deref().is_some_and(was_tried) { 0 } else { self.since }
    }

    pub(crate) fn queue(&self, at: ExecutionRef) -> QueueKey {
        let own_priority = self.history.as_ref().and_then(|history| history.priority);
        QueueKey {
            own_priority,
            alias: self.alias().cloned(),
            kind: self.kind(),
            ..QueueKey::new(at, self.topic.clone())
        }
    }
}

impl Status {
    pub(super) fn deadline(self) -> Option<Timestamp> {
        match self {
            Self::Running(deadline) => deadline,
            Self::Locked(until) | Self::Paused(until) => Some(until),
            Self::Ready | Self::Failed | Self::Withheld => None,
        }
    }
}
