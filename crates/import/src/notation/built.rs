//! Shapes and connections from a built process. A shape's position is its node's number.

use thresher_model::{self as model, Element, GatewayKind, Marker, Node, NodeId, Process, Trigger};

use super::{
    Activity, ActivityKind, Connection, ConnectionKind, Event, Gateway, Kind, Notation, Position,
    Repeat, Shape, Symbol, tags,
};

pub(super) fn notation(process: &Process) -> Notation {
    let mut notation = Notation::default();
    for (_, node) in process.nodes() {
        let label =
            if node.parent.is_some() { node.name() } else { process.declared().name.as_ref() };
        let (label, parent) = (label.map(|label| label.as_str()), node.parent.map(position));
        notation.shapes.push(Shape::new(&node.id, label, kind(node), parent));
    }
    for (id, node) in process.nodes() {
        for boundary in &node.boundaries {
            notation.shapes[position(*boundary)].host = Some(position(id));
        }
        notation.connections.extend(node.outgoing.iter().map(|edge| flow(&process[*edge])));
        let handler = node.activity().and_then(|it| process.find(it.compensated_by.as_ref()?));
        if let Some(handler) = handler {
            add_compensation(&mut notation, node, position(id), position(handler));
        }
    }
    notation
}

fn position(node: NodeId) -> usize {
    node.index() as usize
}

fn flow(edge: &model::Edge) -> Connection {
    let kind = match (edge.flow.default, &edge.flow.condition) {
        (true, _) => ConnectionKind::Default,
        (false, Some(_)) => ConnectionKind::Conditional,
        (false, None) => ConnectionKind::Sequence,
    };
    let id = edge.flow.id.as_deref().unwrap_or_default().to_owned();
    let (source, target) = (Some(position(edge.source)), Some(position(edge.target)));
    Connection { id, label: String::new(), kind, source, target }
}

/// The model names a handler directly. The notation wants a boundary event and an association.
fn add_compensation(notation: &mut Notation, node: &Node, host: usize, handler: usize) {
    let drawn = node.boundaries.iter().map(|boundary| position(*boundary)).find(
        |boundary| matches!(notation.shapes[*boundary].kind, Kind::Event(it) if it == COMPENSATION),
    );
    let event = drawn.unwrap_or_else(|| {
        let event = Shape::new("", None, Kind::Event(COMPENSATION), node.parent.map(position));
        notation.shapes.push(Shape { host: Some(host), ..event });
        notation.shapes.len() - 1
    });
    if let Kind::Activity(activity) = &mut notation.shapes[handler].kind {
        activity.for_compensation = true;
    }
    notation.connections.push(Connection {
        id: String::new(),
        label: String::new(),
        kind: ConnectionKind::DIRECTED,
        source: Some(event),
        target: Some(handler),
    });
}

const COMPENSATION: Event =
    Event { position: Position::Boundary, symbol: Some(Symbol::Compensation), interrupting: true };

fn kind(node: &Node) -> Kind {
    let Some(element) = node.element() else { return Kind::Process };
    match element {
        Element::Activity(declared) => Kind::Activity(activity(node, declared)),
        Element::Event(declared) => Kind::Event(event(declared)),
        Element::Gateway(declared) => Kind::Gateway(match declared.kind {
            GatewayKind::Exclusive => Gateway::Exclusive,
            GatewayKind::Parallel => Gateway::Parallel,
            GatewayKind::Inclusive => Gateway::Inclusive,
            GatewayKind::Complex(_) => Gateway::Complex,
            GatewayKind::EventBased { instantiate, parallel, .. } => {
                Gateway::event_based(instantiate, parallel)
            }
        }),
    }
}

fn activity(node: &Node, declared: &model::Activity) -> Activity {
    let kind = tags::activity(node.tag(), node.is_event_sub_process());
    let global = declared.global_task.as_ref().map(|_| ActivityKind::GlobalCall);
    Activity {
        kind: global.or(kind).unwrap_or(ActivityKind::Task),
        task: tags::task(node.tag()),
        repeat: declared.marker().map(|marker| match marker {
            Marker::Loop(_) => Repeat::Loop,
            Marker::MultiInstance(_) if marker.is_parallel() => Repeat::Parallel,
            Marker::MultiInstance(_) => Repeat::Sequential,
        }),
        for_compensation: declared.for_compensation,
    }
}

fn event(declared: &model::Event) -> Event {
    Event {
        position: match declared.position {
            model::Position::Start => Position::Start,
            model::Position::Catch => Position::Catch,
            model::Position::Throw => Position::Throw,
            model::Position::End => Position::End,
            model::Position::Boundary(_) => Position::Boundary,
        },
        symbol: Symbol::of_all(declared.triggers.iter().map(symbol), declared.parallel),
        interrupting: declared.interrupting,
    }
}

fn symbol(trigger: &Trigger) -> Symbol {
    match trigger {
        Trigger::Message(_) => Symbol::Message,
        Trigger::Signal(_) => Symbol::Signal,
        Trigger::Timer(_) => Symbol::Timer,
        Trigger::Conditional(_) => Symbol::Conditional,
        Trigger::Error(_) => Symbol::Error,
        Trigger::Escalation(_) => Symbol::Escalation,
        Trigger::Cancel => Symbol::Cancel,
        Trigger::Compensation { .. } => Symbol::Compensation,
        Trigger::Link(_) => Symbol::Link,
        Trigger::Terminate => Symbol::Terminate,
    }
}
