//! The inside of a process or a sub-process: its nodes, and the flows between them.

use std::collections::BTreeSet;

use thresher_model::{Body, Flow, Gateway, GatewayKind, MAX_NESTING};
use thresher_xml::quote;

use super::{activity, event};
use crate::cursor::{ACTIVITIES, EVENTS, GATEWAYS, Place, Tag, is_node};
use crate::dialect::DIALECTS;

pub(super) fn read(container: Tag<'_>, depth: usize) -> Body {
    let mut body = Body::new();
    if depth > MAX_NESTING {
        // The model refuses a body at this depth whatever it holds.
        return body;
    }
    let mut compensation = event::Compensation::default();
    let mut defaults = BTreeSet::new();
    for tag in container.standard_contents() {
        match tag.kind() {
            kind if ACTIVITIES.contains(&kind) => {
                body.elements.push(activity::read(tag.read(), depth).into())
            }
            kind if EVENTS.contains(&kind) => {
                body.elements.extend(event::read(tag.read(), &mut compensation));
            }
            kind if GATEWAYS.contains(&kind) => body.elements.push(gateway(tag.read()).into()),
            _ => continue,
        }
        defaults.extend(default_flow(tag).map(|flow| flow.span().start));
    }
    for tag in container.children("sequenceFlow") {
        let is_default = defaults.contains(&tag.span().start);
        body.flows.extend(flow(tag, container, is_default, &compensation));
    }
    compensation.attach(&mut body);
    body
}

fn gateway(tag: Tag<'_>) -> Gateway {
    let kind = match tag.kind() {
        "parallelGateway" => GatewayKind::Parallel,
        "inclusiveGateway" => GatewayKind::Inclusive,
        "eventBasedGateway" => GatewayKind::event_based(
            tag.flag("instantiate").unwrap_or(false),
            (tag.attr("eventGatewayType"))
                .and_then(|it| it.one_of(&[("Exclusive", false), ("Parallel", true)]))
                .unwrap_or(false),
        ),
        "complexGateway" => {
            GatewayKind::Complex(tag.child_text("activationCondition").map(|it| it.expression()))
        }
        _ => GatewayKind::Exclusive,
    };
    let mut gateway = Gateway::new(tag.id(), kind);
    gateway.name = tag.label();
    DIALECTS.iter().for_each(|dialect| dialect.gateway(tag, &mut gateway));
    gateway
}

fn tests_conditions(source: Tag<'_>) -> bool {
    !matches!(source.kind(), "parallelGateway" | "eventBasedGateway")
}

fn default_flow(node: Tag<'_>) -> Option<Tag<'_>> {
    let reference = tests_conditions(node).then(|| node.attr("default"))??;
    let leaves = |flow: Tag<'_>| {
        let source = flow.attr("sourceRef").and_then(|it| it.target());
        flow.kind() == "sequenceFlow" && source.is_some_and(|source| source.id() == node.id())
    };
    reference.resolve("a sequence flow that leaves it", leaves)
}

fn flow<'x>(
    tag: Tag<'x>,
    container: Tag<'x>,
    is_default: bool,
    compensation: &event::Compensation,
) -> Option<Flow> {
    let [source, target] = ["sourceRef", "targetRef"].map(|side| end(tag, side, container));
    let is_tested = !is_default && source.is_none_or(tests_conditions);
    let condition = is_tested.then(|| tag.child_text("conditionExpression")).flatten();
    let condition = condition.map(|it| it.expression());
    let (source, target) = (source?.id(), target?.id());
    if let Some(boundary) = [&source, &target].into_iter().find(|it| compensation.is_boundary(it)) {
        let fault =
            format!("is a sequence flow at the compensation boundary event {}", quote(boundary));
        tag.error("flow-misplaced", fault, "Join the event to its handler with an association.");
        return None;
    }
    let mut flow = Flow::new(source, target);
    flow.id = Some(tag.id());
    flow.condition = condition;
    flow.default = is_default;
    DIALECTS.iter().for_each(|dialect| dialect.flow(tag, &mut flow));
    Some(flow)
}

fn end<'x>(flow: Tag<'x>, side: &str, container: Tag<'x>) -> Option<Tag<'x>> {
    let reference = flow.required(side)?;
    let node = reference.resolve("an activity, an event or a gateway", |it| is_node(it.element))?;
    if !node.parent()?.is(container) {
        let fault =
            format!("has {}, which is not in {}", reference.shown(), quote(&container.id()));
        let help = "A sequence flow stays inside one process or sub-process. Move it or its end.";
        reference.error("flow-crosses-scope", fault, help);
        return None;
    }
    Some(node)
}
