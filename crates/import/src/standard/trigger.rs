//! Event definitions. One that is at fault yields a stand-in, so that the other checks go on.

use thresher_data_plane::Name;
use thresher_model::{Formula, Message, Raised, Timer, TimerKind, Trigger};
use thresher_xml::quote;

use super::message;
use crate::Effect;
use crate::cursor::Vendor;
use crate::cursor::{Place, Tag, Text};
use crate::dialect::{self, DIALECTS};

const DEFINITIONS: &[&str] = &[
    "cancelEventDefinition",
    "compensateEventDefinition",
    "conditionalEventDefinition",
    "errorEventDefinition",
    "escalationEventDefinition",
    "linkEventDefinition",
    "messageEventDefinition",
    "signalEventDefinition",
    "terminateEventDefinition",
    "timerEventDefinition",
];

/// An event's definitions, its own and those that it names.
pub(super) fn definitions(event: Tag<'_>) -> impl Iterator<Item = Tag<'_>> {
    event.standard_contents().filter_map(|child| match child.kind() {
        "eventDefinitionRef" => named(child.read().text()?),
        kind if kind.ends_with("EventDefinition") && !DEFINITIONS.contains(&kind) => {
            let fault = format!("has a `<{kind}>`, which is no event definition of BPMN");
            child.read().error("unknown-element", fault, "Check its spelling.");
            None
        }
        kind => DEFINITIONS.contains(&kind).then(|| child.read()),
    })
}

pub(super) fn named(reference: Text<'_>) -> Option<Tag<'_>> {
    reference.definition("an event definition", |it| DEFINITIONS.contains(&it.kind()))
}

pub(super) fn read<'x>(event: Tag<'x>, definition: Tag<'x>, throws: bool) -> Trigger {
    match definition.kind() {
        "messageEventDefinition" => {
            let read = if throws { message::sent } else { message::awaited };
            Trigger::Message(read(event, definition).unwrap_or_else(|| {
                incomplete(definition, "messageRef", "Declare a message, and name it here.");
                Message::named(event.id()).key(0)
            }))
        }
        "signalEventDefinition" => Trigger::Signal(signal(definition)),
        "timerEventDefinition" => Trigger::Timer(timer(definition)),
        "conditionalEventDefinition" => {
            Trigger::Conditional(definition.child_text("condition").map_or_else(
                || {
                    incomplete(definition, "condition", "Write the condition that it waits for.");
                    Formula::constant(true)
                },
                Text::expression,
            ))
        }
        "errorEventDefinition" => Trigger::Error(error(definition, throws)),
        "escalationEventDefinition" => Trigger::Escalation(escalation(definition, throws)),
        "compensateEventDefinition" => Trigger::compensation(
            (definition.attr("activityRef"))
                .map(|it| it.target().map_or_else(|| it.to_name(), Tag::id)),
            definition.flag("waitForCompletion").unwrap_or(true),
        ),
        "linkEventDefinition" => Trigger::Link(link(definition)),
        "cancelEventDefinition" => Trigger::Cancel,
        _ => Trigger::Terminate,
    }
}

fn incomplete(definition: Tag<'_>, lacking: &str, help: &str) {
    let fault = format!("has a {} with no {lacking}", definition.kind());
    definition.error("trigger-incomplete", fault, help);
}

fn signal(definition: Tag<'_>) -> Formula {
    let reference = definition.attr("signalRef");
    if reference.is_none() {
        incomplete(definition, "signalRef", "Declare a signal, and name it here.");
    }
    let signal = reference.and_then(|it| it.definition("a signal", |it| it.kind() == "signal"));
    message::name_of(signal.unwrap_or(definition))
}

pub(super) const NEVER_RINGS: &str = "timer-never-rings";

fn timer(definition: Tag<'_>) -> Timer {
    let kinds = [
        ("timeDate", TimerKind::Date),
        ("timeDuration", TimerKind::Duration),
        ("timeCycle", TimerKind::Cycle),
    ];
    let mut written =
        kinds.into_iter().filter_map(|(name, kind)| Some((kind, definition.child_text(name)?)));
    let Some((kind, text)) = written.next() else {
        incomplete(definition, "timeDate, timeDuration or timeCycle", "Say when it rings.");
        return Timer::after("PT1S");
    };
    if let Some((_, second)) = written.next() {
        let fault = format!("has a timer with both a {} and a {}", text.part, second.part);
        second.error("bad-timer", fault, "Keep one.");
    }
    let is_literal = looks_like_a_time(text.value)
        || (!text.has_language() && dialect::is_vendor_file(text.file()));
    let mut timer = Timer::new(kind, if is_literal { text.template() } else { text.expression() });
    timer.cron = dialect::cron(text.file());
    let weekday = text.value.split_whitespace().nth(5).filter(|_| kind == TimerKind::Cycle);
    let is_number = |it: &str| it.starts_with(|it: char| it.is_ascii_digit());
    if weekday.is_some_and(is_number) && dialect::vendor(text.file()) == Vendor::Camunda7 {
        let fault = format!(
            "has the cycle {}, whose weekday 1 is Monday here and Sunday in Camunda 7",
            quote(text.value)
        );
        text.warn(Effect::Differs, "cron-weekday", fault, "Write the days by name, as in MON-FRI.");
    }
    if timer.never_rings() {
        let fault = format!("has the cycle {}, which can never ring", quote(text.value));
        text.error(NEVER_RINGS, fault, "Write a day that the calendar has, and a count above 0.");
    }
    timer
}

/// Generous, so that a mistyped `PT5X` is a bad timer and not a variable.
fn looks_like_a_time(text: &str) -> bool {
    let designators = text.strip_prefix(['P', 'R']).is_some_and(|rest| {
        rest.trim_start_matches('T')
            .starts_with(|it: char| it.is_ascii_digit() || "/-".contains(it))
    });
    designators || text.starts_with(|it: char| it.is_ascii_digit() || "*-@".contains(it))
}

/// An `errorRef` that names no error is the code itself.
fn error(definition: Tag<'_>, throws: bool) -> Raised {
    let reference = definition.attr("errorRef");
    let is_declared = |it: &Text<'_>| it.target().is_some_and(|it| it.kind() == "error");
    let declared = reference.filter(is_declared).and_then(|it| it.definition("an error", |_| true));
    let code = declared.map_or(reference, |error| error.attr("errorCode"));
    raised(definition, declared, code, throws)
}

fn escalation(definition: Tag<'_>, throws: bool) -> Raised {
    let declared = (definition.attr("escalationRef"))
        .and_then(|it| it.definition("an escalation", |it| it.kind() == "escalation"));
    raised(definition, declared, declared.and_then(|it| it.attr("escalationCode")), throws)
}

fn raised<'x>(
    definition: Tag<'x>,
    declared: Option<Tag<'x>>,
    code: Option<Text<'x>>,
    throws: bool,
) -> Raised {
    let mut raised = Raised::default();
    raised.code = code.map(Text::template);
    for dialect in DIALECTS {
        for tag in declared.into_iter().chain([definition]) {
            dialect.raised(tag, throws, &mut raised);
        }
    }
    raised
}

/// A throw that names its catch by id takes the catch's name. Link names are often labels, so
/// where their lines break does not count.
fn link(definition: Tag<'_>) -> Name {
    // A catch's sources say again what the throws' targets say.
    definition.children("source").for_each(drop);
    let target = definition.child_text("target").and_then(Text::target);
    let named = target.filter(|it| it.kind() == "linkEventDefinition").unwrap_or(definition);
    let name = named.label().or_else(|| named.parent()?.label()).unwrap_or_else(|| named.id());
    name.split_whitespace().collect::<Vec<_>>().join(" ").into()
}
