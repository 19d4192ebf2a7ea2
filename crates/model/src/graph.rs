//! The built process: nodes and edges that refer to each other by index.

use std::collections::BTreeMap;
use std::ops::Index;

use serde::{Deserialize, Serialize};
use thresher_data_plane::Name;

use crate::Listener;
use crate::{
    Activity, Element, Event, Flow, Formula, Gateway, GatewayKind, Io, Job, Message, NodeSet,
    ProcessBuilder, SubProcessKind, Trigger, Work,
};

/// A node's place in its [`Process`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub(crate) u32);

impl NodeId {
    /// The node that stands for the process itself.
    pub const PROCESS: Self = Self(0);

    /// Its position among the process's nodes.
    #[inline]
    pub fn index(self) -> u32 {
        self.0
    }
}

/// An edge's place in its [`Process`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EdgeId(pub(crate) u32);

/// A process that is valid. Index it by [`NodeId`] and [`EdgeId`].
///
/// Nodes and edges are numbered in the order of declaration, a body's own before those of its
/// sub-processes. Stored instances hold these numbers.
#[derive(Debug)]
pub struct Process {
    pub(crate) declared: ProcessBuilder,
    pub(crate) nodes: Vec<Node>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) by_id: BTreeMap<Name, NodeId>,
}

/// An element, or the process itself, with its references resolved.
#[derive(Debug)]
#[non_exhaustive]
pub struct Node {
    /// The element's id.
    pub id: Name,
    /// The node whose body it is in; `None` for the process.
    pub parent: Option<NodeId>,
    /// The flows that lead to it.
    pub incoming: Vec<EdgeId>,
    /// The flows that leave it, in the order in which they are tried.
    pub outgoing: Vec<EdgeId>,
    /// The boundary events on it.
    pub boundaries: Vec<NodeId>,
    /// Where a link throw jumps to.
    pub link: Option<NodeId>,
    /// The activity or event sub-process that undoes it.
    pub compensation: Option<NodeId>,
    /// The nodes that a token can reach from it. Present only where it, or something inside it,
    /// can be compensated.
    #[doc(hidden)]
    pub compensable: Option<NodeSet>,
    /// What is inside it, for a process or a sub-process.
    #[doc(hidden)]
    pub container: Container,
    pub(crate) element: Option<Element>,
    pub(crate) process_io: Io,
    pub(crate) listeners: Vec<Listener>,
}

/// The inside of a process or a sub-process.
#[derive(Debug, Default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Container {
    /// The nodes of its body.
    pub children: Vec<NodeId>,
    /// Where tokens start when it is entered plainly.
    pub entries: Vec<NodeId>,
    /// The start events of its event sub-processes.
    pub event_starts: Vec<NodeId>,
    /// The joins that depend on where the scope's other tokens are.
    pub inclusive_joins: Vec<NodeId>,
}

/// A sequence flow with its ends resolved.
#[derive(Debug)]
#[non_exhaustive]
pub struct Edge {
    /// The node that it leaves.
    pub source: NodeId,
    /// The node that it leads to.
    pub target: NodeId,
    /// The flow as declared.
    pub flow: Flow,
    /// Into a watchful join: the nodes from which a token can get here without passing the join.
    #[doc(hidden)]
    pub upstream: NodeSet,
}

impl Process {
    /// Starts a process with this id.
    pub fn builder(id: impl Into<Name>) -> ProcessBuilder {
        ProcessBuilder { id: id.into(), ..ProcessBuilder::default() }
    }

    /// What it is started and called by.
    pub fn id(&self) -> &Name {
        &self.declared.id
    }

    /// The process as it was declared.
    #[inline]
    pub fn declared(&self) -> &ProcessBuilder {
        &self.declared
    }

    /// The node of an element's id.
    pub fn find(&self, id: &str) -> Option<NodeId> {
        self.by_id.get(id).copied()
    }

    /// A node by a number that may be another process's.
    #[inline]
    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id.0 as usize)
    }

    /// An edge by a number that may be another process's.
    pub fn edge(&self, id: EdgeId) -> Option<&Edge> {
        self.edges.get(id.0 as usize)
    }

    /// Every node, the process's own first.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    /// The sub-processes around a node, innermost first, and then the process.
    pub fn around(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self[id].parent, |outer| self[*outer].parent)
    }

    /// The nodes whose triggers start an instance: start events, and receive tasks and events
    /// behind a gateway that are marked to instantiate.
    pub fn starts(&self) -> impl Iterator<Item = NodeId> {
        self[NodeId::PROCESS].container.children.iter().copied().filter(|id| {
            let node = &self[*id];
            let mut sources = node.incoming.iter().map(|edge| &self[self[*edge].source]);
            let behind_gateway =
                sources.any(|source| source.gateway().is_some() && source.instantiates());
            node.gateway().is_none() && (node.is_start() || behind_gateway)
        })
    }
}

impl Index<NodeId> for Process {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl Index<EdgeId> for Process {
    type Output = Edge;

    #[inline]
    fn index(&self, id: EdgeId) -> &Edge {
        &self.edges[id.0 as usize]
    }
}

impl Node {
    /// The element; `None` for the process.
    pub fn element(&self) -> Option<&Element> {
        self.element.as_ref()
    }

    /// The activity, if it is one.
    #[inline]
    pub fn activity(&self) -> Option<&Activity> {
        if let Some(Element::Activity(activity)) = &self.element { Some(activity) } else { None }
    }

    /// The event, if it is one.
    #[inline]
    pub fn event(&self) -> Option<&Event> {
        if let Some(Element::Event(event)) = &self.element { Some(event) } else { None }
    }

    /// The kind of gateway, if it is one.
    #[inline]
    pub fn gateway(&self) -> Option<&GatewayKind> {
        let Some(Element::Gateway(gateway)) = &self.element else { return None };
        let Gateway { kind, .. } = &**gateway;
        Some(kind)
    }

    /// The element's label.
    pub fn name(&self) -> Option<&Name> {
        match self.element.as_ref()? {
            Element::Activity(activity) => activity.name.as_ref(),
            Element::Event(event) => event.name.as_ref(),
            Element::Gateway(gateway) => gateway.name.as_ref(),
        }
    }

    /// Its element's name in BPMN XML: `userTask`.
    pub fn tag(&self) -> &str {
        match &self.element {
            Some(Element::Activity(activity)) => activity.bpmn_tag(),
            Some(Element::Event(event)) => event.bpmn_tag(),
            Some(Element::Gateway(gateway)) => gateway.bpmn_tag(),
            None => "process",
        }
    }

    /// Its local variables, and its input and output mappings.
    #[inline]
    pub fn io(&self) -> &Io {
        match &self.element {
            Some(Element::Activity(activity)) => &activity.io,
            Some(Element::Event(event)) => &event.io,
            Some(Element::Gateway(_)) | None => &self.process_io,
        }
    }

    /// The code that runs at its events. A process's own start listeners are its start events' first.
    #[inline]
    pub fn listeners(&self) -> &[Listener] {
        &self.listeners
    }

    /// An activity's work.
    #[inline]
    pub fn work(&self) -> Option<&Work> {
        self.activity().map(|activity| &activity.work)
    }

    /// The job that it declares.
    #[inline]
    pub fn job(&self) -> Option<&Job> {
        if let Some(Work::Job(job)) = self.work() { Some(job) } else { self.event()?.job.as_ref() }
    }

    /// The topic of the job that it declares, unless that is computed.
    pub fn fixed_topic(&self) -> Option<Name> {
        match &self.job()?.topic {
            Some(topic) => topic.as_constant()?.as_str().map(Name::from),
            None => Some(self.id.clone()),
        }
    }

    /// An event's triggers.
    pub fn triggers(&self) -> &[Trigger] {
        self.event().map_or(&[], |event| &event.triggers)
    }

    /// The messages that it sends or awaits.
    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        let of_task = match self.work() {
            Some(Work::Send(message)) => Some(message),
            Some(Work::Receive { message, .. }) => message.as_ref(),
            _ => None,
        };
        of_task.into_iter().chain(self.triggers().iter().filter_map(|trigger| match trigger {
            Trigger::Message(message) => Some(message),
            _ => None,
        }))
    }

    /// The kind of sub-process, if it is one.
    #[inline]
    pub fn sub_process(&self) -> Option<&SubProcessKind> {
        self.activity()?.sub_process_kind()
    }

    /// Whether it is an event sub-process.
    pub fn is_event_sub_process(&self) -> bool {
        matches!(self.sub_process(), Some(SubProcessKind::Event))
    }

    /// A complex gateway's condition.
    pub fn activation_condition(&self) -> Option<&Formula> {
        if let GatewayKind::Complex(condition) = self.gateway()? {
            condition.as_ref()
        } else {
            None
        }
    }

    /// Whether it joins by looking at where the scope's other tokens are.
    #[doc(hidden)]
    pub fn is_inclusive_join(&self) -> bool {
        let merges =
            matches!(self.gateway(), Some(GatewayKind::Inclusive | GatewayKind::Complex(_)));
        (merges && self.incoming.len() > 1) || self.activation_condition().is_some()
    }

    pub(crate) fn is_start_event(&self) -> bool {
        self.event().is_some_and(|event| event.position == crate::Position::Start)
    }

    pub(crate) fn is_start(&self) -> bool {
        self.is_start_event() || (self.instantiates() && self.incoming.is_empty())
    }

    fn instantiates(&self) -> bool {
        matches!(self.gateway(), Some(GatewayKind::EventBased { instantiate: true, .. }))
            || matches!(self.work(), Some(Work::Receive { instantiate: true, .. }))
    }
}
