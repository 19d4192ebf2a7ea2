//! What a worker outside the engine asks for.

use std::time::Duration;

use thresher_data_plane::{Name, Value};
use thresher_runtime::DefinitionId;
use thresher_store::Order;

use crate::request::JobFilter;

/// A worker's request for jobs.
#[derive(Clone, Debug)]
pub struct Fetch {
    pub(crate) worker: Name,
    pub(crate) most: usize,
    pub(crate) topics: Vec<JobFilter>,
    pub(super) timeout: Duration,
    pub(crate) is_by_priority: bool,
    pub(super) order: Order,
}

impl Fetch {
    /// A request for at most this many jobs, and fewer where their variables pass 16 MiB.
    /// It needs a [topic](Self::topic).
    pub fn new(worker: impl Into<Name>, most: usize) -> Self {
        let (worker, timeout) = (worker.into(), Duration::ZERO);
        Self {
            worker,
            most,
            topics: Vec::new(),
            timeout,
            is_by_priority: false,
            order: Order::Time,
        }
    }

    /// Adds a topic.
    #[must_use]
    pub fn topic(mut self, topic: Topic) -> Self {
        self.topics.push(topic.0);
        self
    }

    /// Where there is no job, waits up to this long for one.
    #[must_use]
    pub fn wait(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Takes first the jobs of the instance and element that got work last, where by default those
    /// go first that have waited longest.
    #[must_use]
    pub fn newest_first(self) -> Self {
        Self { order: Order::TimeDescending, ..self }
    }

    /// Takes first the jobs with the highest priority: that which was
    /// [set](crate::JobHandle::set_priority) on the job, or else that which its task declares.
    #[must_use]
    pub fn by_priority(self) -> Self {
        Self { is_by_priority: true, ..self }
    }
}

/// Which jobs a worker wants, and what it wants with them.
#[derive(Clone, Debug)]
pub struct Topic(JobFilter);

impl Topic {
    /// The jobs with this topic, each to be locked for this long.
    pub fn new(name: impl Into<Name>, lock: Duration) -> Self {
        Self(JobFilter { topic: name.into(), lock, ..JobFilter::default() })
    }

    /// Sends only these variables. By default a job comes with all that it sees, less any
    /// collection being iterated that has over 1,000 elements, and any list of over 64 MiB.
    #[must_use]
    pub fn variables(mut self, names: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        self.0.variables = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Sends only variables of the job's own frame, such as its mapped inputs.
    #[must_use]
    pub fn only_local(mut self) -> Self {
        self.0.only_local = true;
        self
    }

    /// Takes only the jobs of these definitions.
    #[must_use]
    pub fn definitions(mut self, definitions: impl IntoIterator<Item = DefinitionId>) -> Self {
        self.0.definitions = Some(definitions.into_iter().collect());
        self
    }

    /// Takes only jobs whose root instance has this business key.
    #[must_use]
    pub fn business_key(mut self, key: impl Into<Name>) -> Self {
        self.0.business_key = Some(key.into());
        self
    }

    /// Takes only jobs whose own instance has a variable with this value.
    #[must_use]
    pub fn having(mut self, name: impl Into<Name>, value: impl Into<Value>) -> Self {
        self.0.having.insert(name, value);
        self
    }
}
