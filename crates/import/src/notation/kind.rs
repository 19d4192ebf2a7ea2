//! The vocabulary of BPMN's notation.

/// What a shape is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A process. It has no outline of its own, though some tools place it like a pool.
    Process,
    /// A participant.
    Pool {
        /// The process that it holds; none for a black box.
        process: Option<usize>,
        /// Whether it stands for several participants.
        multiple: bool,
    },
    /// A lane.
    Lane,
    /// A task, a sub-process or a call activity.
    Activity(Activity),
    /// An event.
    Event(Event),
    /// A gateway.
    Gateway(Gateway),
    /// A data object, input or output.
    Data {
        /// Which of them.
        role: Data,
        /// Whether it is a collection.
        collection: bool,
    },
    /// A data store.
    Store,
    /// A text annotation.
    Annotation,
    /// A group.
    Group,
}

impl ActivityKind {
    /// Whether it stands for a whole flow, and so can be expanded or collapsed.
    pub fn has_body(self) -> bool {
        !matches!(self, Self::Task | Self::GlobalCall)
    }
}

impl Kind {
    /// Whether a token can stand on it.
    pub fn is_flow_node(&self) -> bool {
        matches!(self, Self::Activity(_) | Self::Event(_) | Self::Gateway(_))
    }
}

/// How an activity looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// The kind of element, which decides its outline.
    pub kind: ActivityKind,
    /// Its icon. A call activity has that of the global task that it calls.
    pub task: Option<Task>,
    /// Its loop or multi-instance marker.
    pub repeat: Option<Repeat>,
    /// Whether it is a compensation handler.
    pub for_compensation: bool,
}

/// The outlines of activities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActivityKind {
    /// A task of any type.
    Task,
    /// A call of a process.
    Call,
    /// A call of a global task.
    GlobalCall,
    /// An embedded sub-process.
    SubProcess,
    /// An event sub-process.
    EventSubProcess,
    /// A transaction.
    Transaction,
    /// An ad-hoc sub-process.
    AdHoc,
}

/// The types of task that have an icon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// A gear.
    Service,
    /// A dark envelope.
    Send,
    /// A light envelope.
    Receive,
    /// A person.
    User,
    /// A hand.
    Manual,
    /// A table.
    BusinessRule,
    /// A scroll.
    Script,
}

/// How an activity repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// A standard loop.
    Loop,
    /// A parallel multi-instance.
    Parallel,
    /// A sequential multi-instance.
    Sequential,
}

/// How an event looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The kind of element, which decides its outline.
    pub position: Position,
    /// What its event definitions come to.
    pub symbol: Option<Symbol>,
    /// False where its outline is dashed.
    pub interrupting: bool,
}

/// Where an event stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// At the start.
    Start,
    /// In the flow, waiting.
    Catch,
    /// In the flow, throwing.
    Throw,
    /// At the end.
    End,
    /// On an activity.
    Boundary,
}

/// What is drawn in an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    /// An envelope.
    Message,
    /// A clock.
    Timer,
    /// A triangle.
    Signal,
    /// A flash.
    Error,
    /// An arrowhead.
    Escalation,
    /// A lined page.
    Conditional,
    /// A rewind sign.
    Compensation,
    /// A cross.
    Cancel,
    /// An arrow.
    Link,
    /// A disc.
    Terminate,
    /// A pentagon, for several definitions.
    Multiple,
    /// A plus, for several definitions that are all awaited.
    ParallelMultiple,
}

impl Symbol {
    pub(super) fn of_all(mut each: impl Iterator<Item = Self>, parallel: bool) -> Option<Self> {
        let first = each.next()?;
        let several = if parallel { Self::ParallelMultiple } else { Self::Multiple };
        Some(each.next().map_or(first, |_| several))
    }
}

/// What is drawn in a gateway.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gateway {
    /// A cross.
    Exclusive,
    /// A plus.
    Parallel,
    /// A ring.
    Inclusive,
    /// An asterisk.
    Complex,
    /// A pentagon in two rings.
    EventBased,
    /// A pentagon in one ring: the first event starts an instance.
    EventBasedStart,
    /// A plus in one ring: the instance then awaits the other events too.
    ParallelEventBasedStart,
}

impl Gateway {
    pub(super) fn event_based(instantiate: bool, parallel: bool) -> Self {
        match (instantiate, parallel) {
            (_, true) => Self::ParallelEventBasedStart,
            (true, false) => Self::EventBasedStart,
            (false, false) => Self::EventBased,
        }
    }
}

/// The roles of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// A data object.
    Object,
    /// An input.
    Input,
    /// An output.
    Output,
}

/// What a connection is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConnectionKind {
    /// A sequence flow.
    Sequence,
    /// A default flow.
    Default,
    /// A sequence flow with a condition.
    Conditional,
    /// A message flow.
    Message,
    /// An association or a data association.
    Association {
        /// Whether it has an arrowhead at its target.
        forward: bool,
        /// Whether it has one at its source.
        backward: bool,
    },
}

impl ConnectionKind {
    pub(super) const DIRECTED: Self = Self::Association { forward: true, backward: false };
}
