use thresher_data_plane::{Map, Timestamp, Zone};
use thresher_expression::Type;

use crate::problem::Subject;
use crate::{Event, Formula, Message, NodeId, Position, Process, SubProcessKind, Trigger};

pub(super) fn check(process: &Process, id: NodeId, event: &Event, subject: &mut Subject<'_>) {
    let scope = process[id].parent.unwrap_or(NodeId::PROCESS);
    if event.triggers.is_empty()
        && matches!(event.position, Position::Catch | Position::Boundary(_))
    {
        let help = "Give it a message, timer, signal or other event definition.";
        subject.report("trigger-missing", "catches nothing", help);
    }
    for trigger in &event.triggers {
        subject.trigger(trigger);
        if let Err(help) = placement(process, id, event, trigger) {
            let fault = format!(
                "has a trigger that this {} cannot have: {}",
                event.bpmn_tag(),
                trigger.kind()
            );
            subject.report("trigger-misplaced", fault, help);
        }
        if !event.throws() {
            catch(trigger, event.position == Position::Start && scope == NodeId::PROCESS, subject);
        } else if let Trigger::Compensation { activity: Some(target), .. } = trigger {
            compensation_target(process, scope, target, subject);
        }
    }
}

fn placement(
    process: &Process,
    id: NodeId,
    event: &Event,
    it: &Trigger,
) -> Result<(), &'static str> {
    let scope = &process[process[id].parent.unwrap_or(NodeId::PROCESS)];
    let is_transaction =
        |id: NodeId| matches!(process[id].sub_process(), Some(SubProcessKind::Transaction));
    let position = &event.position;
    let guards = matches!(position, Position::Boundary(_))
        || (*position == Position::Start && scope.is_event_sub_process());
    let (allowed, help) = match it {
        Trigger::Message(_) | Trigger::Signal(_) => (true, ""),
        Trigger::Timer(_) | Trigger::Conditional(_) => (!event.throws(), "It can only be caught."),
        Trigger::Error(_) => (
            guards || *position == Position::End,
            "Throw an error at an end event; catch it at a boundary or an event sub-process.",
        ),
        Trigger::Escalation(_) => {
            (guards || event.throws(), "Catch an escalation at a boundary or an event sub-process.")
        }
        Trigger::Cancel => (
            match position {
                Position::End => {
                    (process.around(id).find(|it| !process[*it].is_event_sub_process()))
                        .is_some_and(is_transaction)
                }
                Position::Boundary(host) => process.find(host).is_none_or(is_transaction),
                _ => false,
            },
            "A cancel event ends a transaction from inside, or is caught on a transaction's boundary.",
        ),
        Trigger::Compensation { .. } => (
            event.throws() || (guards && *position == Position::Start),
            "Compensation is thrown, starts an event sub-process, or runs an activity's handler.",
        ),
        Trigger::Link(_) => (
            matches!(position, Position::Catch | Position::Throw) && event.triggers.len() == 1,
            "A link is the only trigger of an intermediate event.",
        ),
        Trigger::Terminate => (*position == Position::End, "Only an end event can terminate."),
    };
    if allowed { Ok(()) } else { Err(help) }
}

/// What a catch must know before anything runs: its code, and at a process's start all of it.
fn catch(trigger: &Trigger, starts_process: bool, subject: &mut Subject<'_>) {
    let needed = match trigger {
        Trigger::Error(raised) | Trigger::Escalation(raised) => raised.code.as_ref(),
        Trigger::Message(message) if starts_process => Some(&message.name),
        Trigger::Signal(name) if starts_process => Some(name),
        Trigger::Timer(timer) if starts_process => Some(&timer.formula),
        _ => None,
    };
    let reads_data = |it: &&Formula| {
        !it.callees().is_empty() || it.evaluate(&Map::new()).is_err_and(|error| error.is_unset())
    };
    if let Some(formula) = needed.filter(reads_data) {
        let fault = format!("needs `{}` where there are no variables to read", **formula);
        subject.report("constant-needed", fault, "Write a fixed value.");
    }
}

fn compensation_target(process: &Process, scope: NodeId, target: &str, subject: &mut Subject<'_>) {
    let outer = process[scope].parent.filter(|_| process[scope].is_event_sub_process());
    let in_reach = process.find(target).map(|id| &process[id]).is_some_and(|node| {
        node.activity().is_some() && (node.parent == Some(scope) || node.parent == outer)
    });
    if !in_reach {
        subject.at("activityRef").report(
            "dangling-reference",
            format!("compensates `{target}`, which is no activity of its scope"),
            "Name an activity beside it, or leave activityRef out to compensate them all.",
        );
    }
}

impl Subject<'_> {
    pub(super) fn message(&mut self, message: &Message) {
        self.typed("messageRef", [&message.name], Type::Text);
        self.formulas("correlationKey", message.key.iter().chain(&message.key_in_payload));
    }

    pub(super) fn trigger(&mut self, trigger: &Trigger) {
        match trigger {
            Trigger::Message(message) => self.message(message),
            Trigger::Signal(name) => self.typed("signalRef", [name], Type::Text),
            Trigger::Conditional(condition) => self.typed("condition", [condition], Type::Boolean),
            Trigger::Error(raised) | Trigger::Escalation(raised) => {
                self.formulas("code", raised.code.iter().chain(&raised.message));
                for name in raised.code_variable.iter().chain(&raised.message_variable) {
                    self.writes("variable", name);
                }
            }
            Trigger::Timer(timer) => {
                self.formulas("timerEventDefinition", [&timer.formula]);
                let fixed = timer.formula.as_constant().filter(|_| timer.formula.fault().is_none());
                if let Some(Err(why)) =
                    fixed.map(|it| timer.first(it, Timestamp::UNIX_EPOCH, Zone::UTC))
                {
                    self.at("timerEventDefinition").report(
                        "bad-timer",
                        format!("has a timer that cannot be set: {why}"),
                        "Write a date (2030-01-31T09:00:00Z), a duration (PT15M) or a cycle (R3/PT1H, or cron).",
                    );
                }
            }
            Trigger::Cancel
            | Trigger::Compensation { .. }
            | Trigger::Link(_)
            | Trigger::Terminate => {}
        }
    }
}
