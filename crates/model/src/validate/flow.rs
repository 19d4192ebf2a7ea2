//! Where sequence flows may start and end.

use thresher_expression::Type;

use crate::problem::Subject;
use crate::{Gateway, GatewayKind, Node, Position, Process, Work};

pub(super) fn connections(process: &Process, node: &Node, subject: &mut Subject<'_>) {
    let (what, takes, gives) = match node.event().map(|event| &event.position) {
        Some(Position::Start) => ("a start event", false, true),
        Some(Position::Boundary(_)) => ("a boundary event", false, true),
        Some(Position::End) => ("an end event", true, false),
        _ if node.is_event_sub_process() => ("an event sub-process", false, false),
        _ => ("", true, true),
    };
    if !takes && !node.incoming.is_empty() {
        let fault = format!("is {what}, and a sequence flow leads to it");
        subject.report("flow-misplaced", fault, "Remove that flow, or lead it elsewhere.");
    }
    if !gives && !node.outgoing.is_empty() {
        let fault = format!("is {what}, and a sequence flow leaves it");
        subject.report("flow-misplaced", fault, "Remove that flow, or start it elsewhere.");
    }
    if node.outgoing.iter().filter(|edge| process[**edge].flow.default).count() > 1 {
        subject.at("default").report("default-repeated", "has two default flows", "Keep one.");
    }
    if !node.boundaries.is_empty() && node.activity().is_none() {
        let help = "Attach it to a task, a sub-process or a call activity.";
        subject.report("boundary-misplaced", "cannot carry a boundary event", help);
    }
}

pub(super) fn gateway(process: &Process, node: &Node, it: &Gateway, subject: &mut Subject<'_>) {
    subject.typed("activationCondition", node.activation_condition(), Type::Boolean);
    if !matches!(it.kind, GatewayKind::EventBased { .. }) {
        return;
    }
    for target in node.outgoing.iter().map(|edge| &process[process[*edge].target]) {
        let receives = matches!(target.work(), Some(Work::Receive { message: Some(_), .. }))
            && target.activity().is_some_and(|task| task.markers.is_empty());
        let catches =
            target.event().is_some_and(|it| it.position == Position::Catch && it.link().is_none());
        if !receives && !catches {
            subject.report(
                "event-gateway-target",
                format!(
                    "is event-based, and leads to `{}`, which awaits no single event",
                    target.id
                ),
                "Lead each flow to a catch event, or to a receive task with a message and no loop.",
            );
        }
    }
}
