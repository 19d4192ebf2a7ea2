//! Flattens a declared process into nodes and resolves its references.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use thresher_data_plane::Name;

use crate::ListenerEvent;
use crate::problem::Problems;
use crate::{
    Body, BuildError, Container, Edge, EdgeId, Element, Flow, Io, MAX_ELEMENTS, MAX_NESTING, Node,
    NodeId, NodeSet, Position, Process, ProcessBuilder, Trigger, Work, reach, validate,
};

pub(crate) fn compile(declared: ProcessBuilder) -> Result<Process, BuildError> {
    check_size(&declared)?;
    let mut pending = VecDeque::from([(NodeId::PROCESS, declared.body.clone())]);
    let mut root = new_node(declared.id.clone(), None, None);
    root.process_io.data.clone_from(&declared.data);
    let process =
        Process { declared, nodes: vec![root], edges: Vec::new(), by_id: BTreeMap::new() };
    let mut compiler = Compiler { process, problems: Problems::default() };
    while let Some((container, body)) = pending.pop_front() {
        for mut element in body.elements {
            let inner = take_body(&mut element);
            let id = compiler.add_node(container, element);
            pending.extend(inner.map(|inner| (id, inner)));
        }
        for flow in body.flows {
            compiler.add_edge(container, flow);
        }
        compiler.resolve_attachments(container);
        compiler.resolve_links(container);
    }
    for index in 0..compiler.process.nodes.len() {
        compiler.index_container(NodeId(index as u32));
    }
    let Compiler { mut process, mut problems } = compiler;
    attach_listeners(&mut process, &mut problems);
    validate::process(&process, &mut problems);
    problems.into_result(())?;
    reach::annotate(&mut process);
    Ok(process)
}

impl Process {
    /// A process with no element.
    #[doc(hidden)]
    pub fn empty(id: Name) -> Self {
        let nodes = vec![new_node(id.clone(), None, None)];
        Self { declared: Self::builder(id), nodes, edges: Vec::new(), by_id: BTreeMap::new() }
    }
}

/// An instance begins with one token on a start, which can wait for the process's start listeners.
fn attach_listeners(process: &mut Process, problems: &mut Problems) {
    let declared = process.declared.listeners.iter().cloned();
    let (at_start, others): (Vec<_>, _) = declared.partition(|it| it.event == ListenerEvent::Start);
    let starts: Vec<_> = process.starts().collect();
    if starts.is_empty() && !at_start.is_empty() {
        let fault = "has a start listener, and no start event";
        problems.about(&process.declared.id).report(
            "listener-misplaced",
            fault,
            "Add a start event.",
        );
    }
    process.nodes[0].listeners = others;
    for start in starts {
        process.nodes[start.0 as usize].listeners.splice(..0, at_start.iter().cloned());
    }
}

fn check_size(declared: &ProcessBuilder) -> Result<(), BuildError> {
    let (mut elements, mut flows, mut deepest) = (0, 0, 0);
    let mut pending = vec![(&declared.body, 0)];
    while let Some((body, depth)) = pending.pop() {
        elements += body.elements.len();
        flows += body.flows.len();
        deepest = deepest.max(depth);
        for element in &body.elements {
            if let Element::Activity(activity) = element
                && let Work::SubProcess(inner) = &activity.work
            {
                pending.push((&inner.body, depth + 1));
            }
        }
    }
    let mut problems = Problems::default();
    let help = "Move a part of it into a process of its own, and call that.";
    if elements.max(flows) > MAX_ELEMENTS {
        let fault = format!("has more elements or flows than the limit of {MAX_ELEMENTS}");
        problems.about(&declared.id).report("process-too-large", fault, help);
    }
    if deepest > MAX_NESTING {
        let fault = format!("nests sub-processes deeper than the limit of {MAX_NESTING}");
        problems.about(&declared.id).report("process-too-deep", fault, help);
    }
    problems.into_result(())
}

fn take_body(element: &mut Element) -> Option<Body> {
    let Element::Activity(activity) = element else { return None };
    let Work::SubProcess(inner) = &mut activity.work else { return None };
    Some(std::mem::take(&mut inner.body))
}

fn new_node(id: Name, parent: Option<NodeId>, element: Option<Element>) -> Node {
    Node {
        id,
        parent,
        incoming: Vec::new(),
        outgoing: Vec::new(),
        boundaries: Vec::new(),
        link: None,
        compensation: None,
        compensable: None,
        container: Container::default(),
        listeners: match &element {
            Some(Element::Activity(it)) => it.listeners.clone(),
            Some(Element::Event(it)) => it.listeners.clone(),
            Some(Element::Gateway(it)) => it.listeners.clone(),
            None => Vec::new(),
        },
        element,
        process_io: Io::default(),
    }
}

struct Compiler {
    process: Process,
    problems: Problems,
}

impl Compiler {
    fn node(&mut self, id: NodeId) -> &mut Node {
        &mut self.process.nodes[id.0 as usize]
    }

    fn add_node(&mut self, container: NodeId, element: Element) -> NodeId {
        let id = NodeId(self.process.nodes.len() as u32);
        let name = element.id().clone();
        if *self.process.by_id.entry(name.clone()).or_insert(id) != id {
            let help = "Give each element an id of its own.";
            self.problems.about(&name).report("duplicate-id", "is the id of two elements", help);
        }
        self.process.nodes.push(new_node(name, Some(container), Some(element)));
        self.node(container).container.children.push(id);
        id
    }

    /// The element `id` of this body, which `referrer` names in its attribute `part`.
    fn sibling(
        &mut self,
        container: NodeId,
        referrer: &Name,
        part: &'static str,
        id: &Name,
    ) -> Option<NodeId> {
        let found = self.process.find(id).filter(|id| self.process[*id].parent == Some(container));
        if found.is_none() {
            self.problems.about(referrer).at(part).report(
                "dangling-reference",
                format!(
                    "names `{id}` as its {part}, which is not in `{}`",
                    self.process[container].id
                ),
                "Name an element of the same process or sub-process.",
            );
        }
        found
    }

    fn add_edge(&mut self, container: NodeId, flow: Flow) {
        let name = flow.id.as_ref().unwrap_or(&flow.source);
        let source = self.sibling(container, name, "sourceRef", &flow.source);
        let target = self.sibling(container, name, "targetRef", &flow.target);
        let (Some(source), Some(target)) = (source, target) else { return };
        let id = EdgeId(self.process.edges.len() as u32);
        self.process.edges.push(Edge { source, target, flow, upstream: NodeSet::default() });
        self.node(source).outgoing.push(id);
        self.node(target).incoming.push(id);
    }

    fn resolve_attachments(&mut self, container: NodeId) {
        for id in self.process[container].container.children.clone() {
            let node = &self.process[id];
            let name = node.id.clone();
            if let Some(Position::Boundary(host)) = node.event().map(|event| event.position.clone())
            {
                if let Some(host) = self.sibling(container, &name, "attachedToRef", &host) {
                    self.node(host).boundaries.push(id);
                }
            } else if let Some(handler) = node.activity().and_then(|it| it.compensated_by.clone()) {
                self.node(id).compensation =
                    self.sibling(container, &name, "compensation handler", &handler);
            }
        }
    }

    fn resolve_links(&mut self, container: NodeId) {
        let links: Vec<_> = (self.process[container].container.children.iter())
            .filter_map(|id| {
                let event = self.process[*id].event()?;
                Some((*id, event.link()?.clone(), event.throws()))
            })
            .collect();
        let mut catches = BTreeMap::new();
        for (id, link, _) in links.iter().filter(|(_, _, throws)| !throws) {
            if catches.insert(link, *id).is_some() {
                self.problems.about(&self.process[*id].id).report(
                    "link-ambiguous",
                    format!("is a second catch event for the link `{link}`"),
                    "Give each link one catch event.",
                );
            }
        }
        for (id, link, _) in links.iter().filter(|(_, _, throws)| *throws) {
            self.node(*id).link = catches.get(link).copied();
            if self.process[*id].link.is_none() {
                self.problems.about(&self.process[*id].id).report(
                    "link-dangling",
                    format!("throws the link `{link}`, which nothing in its scope catches"),
                    "Add a link catch event with that name beside it.",
                );
            }
        }
    }

    fn index_container(&mut self, id: NodeId) {
        let process = &self.process;
        let children = &process[id].container.children;
        let those = |test: &dyn Fn(&Node) -> bool| -> Vec<NodeId> {
            children.iter().copied().filter(|child| test(&process[*child])).collect()
        };
        let event_starts: Vec<_> = (those(&Node::is_event_sub_process).iter())
            .flat_map(|inner| process[*inner].container.children.iter().copied())
            .filter(|start| process[*start].is_start_event())
            .collect();
        let undoing = event_starts.iter().map(|start| &process[*start]).find(|start| {
            start.triggers().iter().any(|trigger| matches!(trigger, Trigger::Compensation { .. }))
        });
        let compensation = process[id].compensation.or(undoing.and_then(|start| start.parent));
        let (entries, joins) = (entries(process, children), those(&Node::is_inclusive_join));
        let node = self.node(id);
        node.compensation = compensation;
        node.container.entries = entries;
        node.container.event_starts = event_starts;
        node.container.inclusive_joins = joins;
    }
}

/// The first plain start event, else the only start; with no start at all, everything that
/// nothing leads to.
fn entries(process: &Process, children: &[NodeId]) -> Vec<NodeId> {
    let starts: Vec<_> = children.iter().copied().filter(|id| process[*id].is_start()).collect();
    let is_plain =
        |id: &NodeId| process[*id].is_start_event() && process[*id].triggers().is_empty();
    if let Some(plain) = starts.iter().copied().find(is_plain) {
        return vec![plain];
    }
    if !starts.is_empty() {
        return if starts.len() == 1 { starts } else { Vec::new() };
    }
    let handlers: BTreeSet<_> =
        children.iter().filter_map(|id| process[*id].compensation).collect();
    let stands_first = |id: &NodeId| {
        let node = &process[*id];
        let is_entered_otherwise = match node.element() {
            Some(Element::Activity(it)) => it.for_compensation || node.is_event_sub_process(),
            Some(Element::Event(it)) => {
                it.link().is_some() || matches!(it.position, Position::Boundary(_) | Position::End)
            }
            _ => false,
        };
        node.incoming.is_empty() && !is_entered_otherwise && !handlers.contains(id)
    };
    children.iter().copied().filter(stands_first).collect()
}
