//! Work that the embedding program does itself.

mod attempt;
mod error;
mod input;
mod limit;

use std::fmt;
use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde::de::DeserializeOwned;
use thresher_data_plane::{Map, Name};
use thresher_model::Node;
use thresher_runtime::{JobKind, JobQueue};

use self::attempt::FirstPoll;
pub(crate) use self::attempt::{Attempt, WaitingHandler};
pub use self::error::HandlerError;
pub use self::input::Input;
pub use self::limit::Limit;
use crate::variables::variables;

const DEFAULT_LIMIT: usize = 1000;

type HandlerFuture = BoxFuture<'static, Result<Map, HandlerError>>;

/// An async function that does jobs.
///
/// Its output is a struct or a map of results, or `()`. A panic is a failed attempt. Its future is
/// dropped where the job is no longer wanted. After a crash, a job that was in flight runs again
/// under the same [id](Input::id).
#[derive(Clone)]
pub struct Handler {
    begin: Arc<dyn Fn(&Input<'_>) -> HandlerFuture + Send + Sync>,
    pub(crate) limit: Limit,
    first_poll: Arc<FirstPoll>,
}

impl Handler {
    /// A handler whose argument is read from the variables that the task sees. A struct reads
    /// only its own fields, and a variable of the wrong type is an incident.
    pub fn new<I, O, F>(work: impl Fn(I) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        F: Future<Output = Result<O, HandlerError>> + Send + 'static,
    {
        Self::with_input(move |input| {
            let work = input.parse().map(&work);
            async move { work?.await }
        })
    }

    /// A handler that takes what it needs from the [`Input`], and then returns its future. The
    /// instance stands still until it has returned.
    pub fn with_input<O, F>(work: impl Fn(&Input<'_>) -> F + Send + Sync + 'static) -> Self
    where
        O: Serialize,
        F: Future<Output = Result<O, HandlerError>> + Send + 'static,
    {
        let begin = move |input: &Input<'_>| work(input).map(|output| results(&output?)).boxed();
        Self {
            begin: Arc::new(begin),
            limit: Limit::new(DEFAULT_LIMIT),
            first_poll: Arc::default(),
        }
    }

    /// Sets how many of its jobs run at once, in all instances together; by default 1,000.
    #[must_use]
    pub fn limit(self, limit: impl Into<Limit>) -> Self {
        Self { limit: limit.into(), ..self }
    }
}

fn results(output: &impl Serialize) -> Result<Map, HandlerError> {
    variables(output).map_err(|cause| HandlerError::fatal(format!("the handler's output: {cause}")))
}

impl fmt::Debug for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").finish_non_exhaustive()
    }
}

/// Which handler does which jobs.
#[derive(Debug, Default)]
pub(crate) struct Handlers {
    pub(crate) by_element: FxHashMap<Name, Handler>,
    pub(crate) by_topic: FxHashMap<Name, Handler>,
    pub(crate) fallback: Option<Handler>,
    /// It comes before the fallback, for the jobs of listeners.
    pub(crate) listener_fallback: Option<Handler>,
    /// The topics that both fallbacks leave to workers.
    pub(crate) excepted_topics: FxHashSet<Name>,
    /// The elements whose jobs the fallback leaves to workers.
    pub(crate) excepted: FxHashSet<Name>,
}

impl Handlers {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_element.is_empty()
            && self.by_topic.is_empty()
            && self.fallback.is_none()
            && self.listener_fallback.is_none()
    }

    /// The handler for a listed queue, of which only the topic tells whose work it is.
    pub(crate) fn find(&self, node: &Node, topic: &Name) -> Option<&Handler> {
        let is_of_code = node.formulas().flat_map(|it| it.callees()).any(|it| it.topic == *topic);
        let kind = if is_of_code && *topic != node.id { JobKind::Value } else { JobKind::Task };
        self.choose(node, kind, topic, None)
    }

    pub(crate) fn of_queue(&self, node: &Node, queue: &JobQueue) -> Option<&Handler> {
        self.choose(node, queue.kind(), queue.topic(), queue.alias())
    }

    /// An element's handler does only the element's own work, and not that of its code.
    fn choose(
        &self,
        node: &Node,
        kind: JobKind,
        topic: &Name,
        alias: Option<&Name>,
    ) -> Option<&Handler> {
        let global = node.activity().and_then(|activity| activity.global_task.as_ref());
        let ids = || std::iter::once(&node.id).chain(global);
        let topics = || std::iter::once(topic).chain(alias);
        let of_element =
            ids().filter(|_| kind == JobKind::Task).find_map(|id| self.by_element.get(id));
        of_element.or_else(|| topics().find_map(|topic| self.by_topic.get(topic))).or_else(|| {
            let of_listeners =
                self.listener_fallback.as_ref().filter(|_| kind == JobKind::Listener);
            let of_all =
                self.fallback.as_ref().filter(|_| !ids().any(|id| self.excepted.contains(id)));
            of_listeners
                .or(of_all)
                .filter(|_| !topics().any(|topic| self.excepted_topics.contains(topic)))
        })
    }
}
