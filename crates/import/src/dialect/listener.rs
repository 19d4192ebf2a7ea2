//! Execution listeners and task listeners, as each vendor writes them.

use thresher_data_plane::Name;
use thresher_expression::{Expression, Language};
use thresher_model::{
    Activity, Event, Flow, Formula, Gateway, Listener, ListenerEvent, ProcessBuilder, Work,
};

use super::activiti::{self, FAMILY};
use super::camunda8::ZEEBE;
use super::{Dialect, vendor};
use crate::Effect;
use crate::cursor::{Place, Tag, Text, Vendor};

pub(crate) const SKIPPED: &str = "listener-skipped";

pub(super) struct Listeners;

impl Dialect for Listeners {
    fn process(&self, tag: Tag<'_>, process: &mut ProcessBuilder) {
        process.listeners = read(tag, false);
    }

    fn activity(&self, tag: Tag<'_>, activity: &mut Activity) {
        activity.listeners = read(tag, matches!(activity.work, Work::User(_)));
    }

    fn event(&self, tag: Tag<'_>, event: &mut Event) {
        event.listeners = read(tag, false);
    }

    fn gateway(&self, tag: Tag<'_>, gateway: &mut Gateway) {
        gateway.listeners = read(tag, false);
    }

    fn flow(&self, tag: Tag<'_>, flow: &mut Flow) {
        flow.listeners = read(tag, false);
    }
}

fn read(owner: Tag<'_>, is_user_task: bool) -> Vec<Listener> {
    let of_kind = |(one, list): (&'static str, &'static str)| {
        let listed = owner.extensions(ZEEBE, list).flat_map(move |it| it.children_in(ZEEBE, one));
        owner.extensions(FAMILY, one).chain(listed)
    };
    let of_task =
        is_user_task.then(|| of_kind(("taskListener", "taskListeners"))).into_iter().flatten();
    let mut listeners = Vec::new();
    for tag in of_kind(("executionListener", "executionListeners")).chain(of_task) {
        if tag.file().options.skip_listeners {
            tag.read_whole();
            tag.warn(
                Effect::Dropped,
                SKIPPED,
                "has a listener, which is skipped as asked",
                "Check that the process does not depend on it.",
            );
            continue;
        }
        let events = events(owner, tag);
        match (!events.is_empty()).then(|| code(tag)).flatten() {
            Some(code) => {
                listeners.extend(events.into_iter().map(|event| Listener::new(event, code.clone())))
            }
            None => tag.read_whole(),
        }
    }
    listeners
}

fn events(owner: Tag<'_>, tag: Tag<'_>) -> Vec<ListenerEvent> {
    use ListenerEvent::{
        Assignment, Complete, Completed, Create, Delete, End, Start, Take, Update,
    };
    let written = tag.attr("event").or_else(|| tag.attr("eventType"));
    let is_flowable = matches!(vendor(tag.file()), Vendor::Flowable | Vendor::Activiti);
    match (tag.kind(), written.map_or("all", |it| it.value)) {
        _ if owner.kind() == "sequenceFlow" => vec![Take],
        ("executionListener", "start") => vec![Start],
        ("executionListener", "end") if ZEEBE.contains(&tag.element.namespace.as_str()) => {
            vec![Completed]
        }
        ("executionListener", "end") => vec![End],
        ("taskListener", "create" | "creating") => vec![Create],
        ("taskListener", "assignment" | "assigning") => vec![Assignment],
        ("taskListener", "update" | "updating") => vec![Update],
        ("taskListener", "complete" | "completing") => vec![Complete],
        // These engines delete a task that is done, too.
        ("taskListener", "delete") if is_flowable => vec![Complete, Delete],
        ("taskListener", "delete" | "canceling") => vec![Delete],
        ("taskListener", "all") => vec![Create, Assignment, Complete, Delete],
        (_, other) => {
            let effect = if other == "take" { Effect::Harmless } else { Effect::Dropped };
            let fault =
                format!("has a listener of {}, which does not run", thresher_xml::quote(other));
            tag.warn(
                effect,
                "ignored",
                fault,
                "Use another event. For a time-out, use a timer boundary event.",
            );
            Vec::new()
        }
    }
}

fn code(tag: Tag<'_>) -> Option<Formula> {
    let has_task = tag.kind() == "taskListener";
    let found = if ZEEBE.contains(&tag.element.namespace.as_str()) {
        let Some(topic) = tag.required("type").filter(|it| !it.is_marked()) else {
            tag.warn(
                Effect::Dropped,
                "ignored",
                "has a listener whose type is not fixed, which does not run",
                "Write a fixed type.",
            );
            return None;
        };
        let mut callee = topic.callee(topic.to_name());
        callee.attempts = tag.attr("retries").and_then(Text::fixed::<u32>).map(|it| it.max(1));
        Some(topic.job("a listener", callee, Vec::new()))
    } else if let Some(script) = tag.children_in(FAMILY, "script").next() {
        script_code(script, has_task)
    } else if let Some(class) = tag.attr("class") {
        script_in_fields(tag, class).or_else(|| Some(delegate(tag, class, class.to_name())))
    } else if let Some(bean) = tag.attr("delegateExpression") {
        Some(delegate(tag, bean, activiti::bean_name(bean).into()))
    } else {
        tag.attr("expression").map(|it| it.juel_code(has_task))
    };
    if found.is_none() {
        tag.warn(Effect::Harmless, "ignored", "has a listener with nothing to run", "Remove it.");
    }
    found
}

fn script_code(script: Tag<'_>, has_task: bool) -> Option<Formula> {
    let format = script
        .attr("scriptFormat")
        .or_else(|| script.attr("language"))
        .map_or("juel", |it| it.value);
    let Some(text) = script.text() else { return Some(script.attr("resource")?.script(format)) };
    Some(match Language::named(format) {
        Some(Language::Juel) => text.juel_code(has_task),
        Some(language) => text.declared_in(language),
        None => text.script(format),
    })
}

/// Flowable's and Activiti's own classes that run the script in their fields.
fn script_in_fields(tag: Tag<'_>, class: Text<'_>) -> Option<Formula> {
    let is_theirs = ["org.flowable.", "org.activiti."].iter().any(|it| class.value.starts_with(it));
    let runs_script = ["ScriptExecutionListener", "ScriptTaskListener"]
        .iter()
        .any(|it| class.value.ends_with(it));
    let field = |name| fields(tag).find(|(own, _)| own.value == name).map(|(_, value)| value);
    if !is_theirs || !runs_script || field("resultVariable").is_some() {
        return None;
    }
    Some(field("script")?.script(field("language")?.value))
}

fn fields(tag: Tag<'_>) -> impl Iterator<Item = (Text<'_>, Text<'_>)> {
    tag.children_in(FAMILY, "field").filter_map(|it| it.attr("name").zip(activiti::field_value(it)))
}

/// As on a task, a field is a header, and one that is an expression is also a variable of the job.
fn delegate(tag: Tag<'_>, written: Text<'_>, topic: Name) -> Formula {
    let (mut callee, mut inputs) = (written.callee(topic), Vec::new());
    callee.headers.insert(written.part, written.value);
    for (name, value) in fields(tag) {
        callee.headers.insert(name.value, value.value);
        let is_computed = value.part == "expression" && value.is_in(Language::Juel);
        let parsed = is_computed.then(|| Expression::parse(value.value).ok()).flatten();
        inputs.extend(parsed.map(|it| (name.to_name(), it.or_null())));
    }
    written.job(&format!("a listener with {}", written.shown()), callee, inputs)
}
