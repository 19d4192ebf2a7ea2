use std::collections::{BTreeMap, BTreeSet};

use thresher_data_plane::Name;
use thresher_model::{Activity, Body, Element, Event, Position, Trigger, Work};
use thresher_xml::quote;

use super::association::{self, Ports};
use super::{data, message, trigger, work};
use crate::Effect;
use crate::cursor::{ACTIVITIES, Place, Tag};
use crate::dialect::DIALECTS;

/// `None` for a boundary event that is no node: one that only names a compensation handler.
pub(super) fn read(tag: Tag<'_>, compensation: &mut Compensation) -> Option<Element> {
    let host = (tag.kind() == "boundaryEvent").then(|| host(tag)).flatten();
    let position = match tag.kind() {
        "startEvent" => Position::Start,
        "intermediateThrowEvent" => Position::Throw,
        "endEvent" => Position::End,
        // A boundary event with no usable host goes on as a catch, so that its flows are checked.
        _ => host.map_or(Position::Catch, |host| Position::Boundary(host.id())),
    };
    let mut event = Event::new(tag.id(), position);
    event.name = tag.label();
    event.parallel = tag.flag("parallelMultiple").unwrap_or(false) && !event.throws();
    event.io = association::io(tag, &Ports::of(tag));
    data::add_held(tag, &mut event.io.data);
    let scripts: Vec<_> =
        trigger::definitions(tag).filter_map(|it| add_definition(tag, it, &mut event)).collect();
    event.interrupting = interrupts(tag, &event);
    DIALECTS.iter().for_each(|dialect| dialect.event(tag, &mut event));
    if tag.kind() == "boundaryEvent" {
        return boundary(tag, host, event, compensation).map(Element::from);
    }
    Some(if scripts.is_empty() { event.into() } else { script_task(tag, event, scripts).into() })
}

fn boundary<'x>(
    tag: Tag<'x>,
    host: Option<Tag<'x>>,
    mut event: Event,
    compensation: &mut Compensation,
) -> Option<Event> {
    let declared = event.triggers.len();
    event.triggers.retain(|it| !matches!(it, Trigger::Compensation { .. }));
    if event.triggers.len() < declared {
        compensation.add(tag, host, event.triggers.is_empty());
        return Some(event).filter(|event| !event.triggers.is_empty());
    }
    if host.is_none() {
        event.triggers.clear();
    }
    Some(event)
}

fn is_activity(tag: Tag<'_>) -> bool {
    ACTIVITIES.contains(&tag.kind())
}

fn host(boundary: Tag<'_>) -> Option<Tag<'_>> {
    let beside =
        |it: Tag<'_>| it.parent().map(|it| it.span()) == boundary.parent().map(|it| it.span());
    let reference = boundary.required("attachedToRef")?;
    reference.resolve("an activity in the same scope", |it| is_activity(it) && beside(it))
}

/// Returns the expression that a message throw evaluates in place of sending, if it has one.
fn add_definition<'x>(tag: Tag<'x>, definition: Tag<'x>, event: &mut Event) -> Option<Work> {
    if definition.kind() != "messageEventDefinition" || !event.throws() {
        event.triggers.push(trigger::read(tag, definition, event.throws()));
        DIALECTS.iter().for_each(|dialect| dialect.definition(definition, event));
        return None;
    }
    let message = message::sent(tag, definition);
    match [definition, tag].into_iter().find_map(work::implementation) {
        Some(Work::Job(mut job)) => {
            [definition, tag].into_iter().for_each(|it| work::configure(it, &mut job));
            event.job = Some(job);
        }
        Some(script) => return Some(script),
        None if message.is_none() => {
            let fault = "throws no message and has no implementation, so it does nothing";
            definition.warn(
                Effect::Harmless,
                "ignored",
                fault,
                "Add a messageRef, or a thresher:topic for a worker.",
            );
        }
        None => message::warn_of_sending(definition),
    }
    event.triggers.extend(message.map(Trigger::Message));
    None
}

/// A throw that only evaluates an expression does what a script task does.
fn script_task(tag: Tag<'_>, event: Event, mut scripts: Vec<Work>) -> Activity {
    if scripts.len() + event.triggers.len() > 1 || event.job.is_some() {
        let fault = "throws several things, one of them by an expression";
        tag.error("unsupported", fault, "Move the expression to a service task before it.");
    }
    let mut task = Activity::new(event.id, scripts.pop().unwrap_or(Work::Pass));
    task.listeners = event.listeners;
    (task.name, task.io, task.tag) = (event.name, event.io, Some(tag.kind().into()));
    task
}

fn interrupts(tag: Tag<'_>, event: &Event) -> bool {
    let declared = match tag.kind() {
        "startEvent" => tag.attr("isInterrupting"),
        "boundaryEvent" => tag.attr("cancelActivity"),
        _ => None,
    };
    let Some(declared) = declared.filter(|it| it.flag() == Some(false)) else { return true };
    let must = event.triggers.iter().any(|it| matches!(it, Trigger::Error(_) | Trigger::Cancel));
    if must {
        declared
            .ignore(Effect::Harmless, "Remove it: an error or a cancellation always interrupts.");
    }
    must
}

/// What the compensation boundary events of one body say.
#[derive(Default)]
pub(super) struct Compensation {
    handlers: BTreeMap<Name, Name>,
    boundaries: BTreeSet<Name>,
}

impl Compensation {
    fn add<'x>(&mut self, boundary: Tag<'x>, host: Option<Tag<'x>>, is_all: bool) {
        if is_all {
            self.boundaries.insert(boundary.id());
        }
        let ends = (boundary.links("association"))
            .flat_map(|it| [it.attr("targetRef"), it.attr("sourceRef")])
            .filter_map(|end| end?.target());
        let handlers = data::distinct(ends.filter(|it| is_activity(*it)).map(Tag::id));
        if handlers.is_empty() {
            let fault = "is a compensation boundary event with no handler, so it does nothing";
            boundary.warn(
                Effect::Harmless,
                "ignored",
                fault,
                "Join it to an activity with an association.",
            );
        }
        let Some(host) = host.map(Tag::id) else { return };
        for handler in handlers {
            if self.handlers.insert(host.clone(), handler).is_some() {
                let fault = format!("gives {} a second compensation handler", quote(&host));
                let help = "Keep one. To undo it in several steps, make the handler a sub-process.";
                boundary.error("compensation-repeated", fault, help);
            }
        }
    }

    pub(super) fn is_boundary(&self, id: &str) -> bool {
        self.boundaries.contains(id)
    }

    pub(super) fn attach(mut self, body: &mut Body) {
        for element in &mut body.elements {
            if let Element::Activity(activity) = element {
                activity.compensated_by = self.handlers.remove(&activity.id);
            }
        }
    }
}
