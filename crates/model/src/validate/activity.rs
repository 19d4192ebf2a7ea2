use thresher_expression::Type;

use crate::problem::Subject;
use crate::{Activity, Node, Process, SubProcessKind, Work};

pub(super) fn check(process: &Process, node: &Node, it: &Activity, subject: &mut Subject<'_>) {
    let quantities =
        [("startQuantity", it.start_quantity), ("completionQuantity", it.completion_quantity)];
    for (part, quantity) in quantities {
        if !(1..=MAX_QUANTITY).contains(&quantity) {
            let help = format!("Set it to a number from 1 to {MAX_QUANTITY}, or leave it out.");
            subject.at(part).report("bad-quantity", format!("has a {part} of {quantity}"), &help);
        }
    }
    if let Some(handler) = node.compensation.map(|handler| &process[handler])
        && (handler.activity().is_none() || handler.id == node.id)
    {
        let fault = format!("is compensated by `{}`, which is no other activity", handler.id);
        subject.report("wrong-kind", fault, "Name a task, a sub-process or a call activity.");
    }
    node.messages().for_each(|message| subject.message(message));
    subject.typed("skipExpression", &it.skip, Type::Boolean);
    match &it.work {
        Work::Script(script) => {
            subject.formulas("script", [&script.formula]);
            script.result.iter().for_each(|name| subject.writes("resultVariable", name));
        }
        Work::User(task) => {
            subject.formulas("humanPerformer", &task.assignee);
            subject.formulas("potentialOwner", task.users.iter().chain(&task.groups));
            subject.formulas("name", &task.title);
            subject.formulas("dueDate", &task.due);
        }
        Work::Call(call) => {
            subject.typed("calledElement", [&call.process], Type::Text);
            subject.mappings("input", &call.passed);
            subject.mappings("output", &call.taken);
        }
        Work::SubProcess(inner) => sub_process(process, node, &inner.kind, subject),
        Work::Pass | Work::Job(_) | Work::Send(_) | Work::Receive { .. } => {}
    }
}

const MAX_QUANTITY: u32 = 10_000;

fn sub_process(process: &Process, node: &Node, kind: &SubProcessKind, subject: &mut Subject<'_>) {
    let children = node.container.children.iter().map(|child| &process[*child]);
    let starts: Vec<_> = children.filter(|child| child.is_start()).collect();
    match kind {
        SubProcessKind::Event => {
            if starts.is_empty() || starts.iter().any(|start| start.triggers().is_empty()) {
                subject.report(
                    "event-sub-process-start",
                    "is an event sub-process, and needs a start event with a trigger",
                    "Give its start event a message, timer, signal, error or other trigger.",
                );
            }
        }
        _ if node.container.entries.is_empty() && !starts.is_empty() => subject.report(
            "sub-process-start",
            "has several start events, and none of them is plain",
            "Give it one start event with no trigger.",
        ),
        SubProcessKind::AdHoc(ad_hoc) => {
            subject.typed("completionCondition", &ad_hoc.completion, Type::Boolean);
            subject.typed("activeElementsCollection", &ad_hoc.chosen, Type::List);
        }
        SubProcessKind::Embedded | SubProcessKind::Transaction => {}
    }
}
