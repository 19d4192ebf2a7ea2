//! What an instance asks of the world.

use std::collections::BTreeMap;

use thresher_data_plane::{List, ListId, Map, Name, PagedList, Timestamp, Value};

use crate::{Incident, JobId, RowUpdate, Summary, Task, WaitId};

/// A change that the host must carry out, once the records of the same slice are durable.
///
/// Jobs, timers and signal waits need none: the host asks the instance for
/// [them](crate::Instance::job_queues) after each slice.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Effect {
    /// An instance has started or ended.
    #[non_exhaustive]
    Instance {
        /// Its state and its times.
        summary: Box<Summary>,
        /// The variables that it ended with; none at its start.
        variables: Map,
    },
    /// A root instance has ended that had this [claim](crate::Start::claim).
    Release(Name, Name),
    /// A running instance has got another business key.
    #[non_exhaustive]
    BusinessKey {
        /// The instance, with its new key.
        summary: Box<Summary>,
        /// The key that it had.
        former: Option<Name>,
    },
    /// A user task was offered, changed hands or closed.
    #[non_exhaustive]
    Task {
        /// The task as it is now.
        task: Box<Task>,
        /// Its holder and assignee before that.
        former: Vec<Name>,
    },
    /// An incident was opened or closed.
    Incident(Box<Incident>),
    /// A wait subscribes to a message.
    Subscribe(Subscription),
    /// A subscription has ended.
    Unsubscribe(Subscription),
    /// A message to publish. The receiver may be this instance.
    #[non_exhaustive]
    Publish {
        /// The message's name.
        name: Name,
        /// The message's correlation key.
        key: Option<Name>,
        /// The message's variables.
        payload: Map,
    },
    /// A signal for all other call trees, with its payload. This one has had it.
    Signal(Name, Map),
    /// The host's attempt at this job is no longer wanted.
    Abandon(JobId),
    /// The data store with this name has a new value.
    Store(Name, Value),
    /// No job of this topic is to start before this time, in any instance.
    PauseTopic(Name, Timestamp),
    /// The call tree is no longer suspended, so its subscriptions can be served again.
    Activated,
    /// Something to keep of an activity that repeats.
    Rows(RowUpdate),
    /// A change of the pages of lists. Polling the changes of records adds these.
    #[doc(hidden)]
    Pages(PageUpdate),
}

/// What the host is to do with pages, in the commit of the records that refer to them.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub enum PageUpdate {
    /// The instance refers to this list from now on. It may have been written ahead.
    Hold(PagedList),
    /// Runs of the list's items, by their first index.
    Write(PagedList, BTreeMap<u64, List>),
    /// Nothing refers to it any more.
    Release(ListId),
}

/// A wait for a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subscription {
    /// Where to deliver it.
    pub wait: WaitId,
    /// The process that waits.
    pub definition: crate::DefinitionId,
    /// The instance that waits.
    pub instance: crate::InstanceId,
    /// The message's name.
    pub name: Name,
    /// The correlation key.
    pub key: Option<Name>,
}
