//! The rules that a process must keep, one module for each family of elements.

mod activity;
mod event;
mod flow;
mod marker;

use thresher_data_plane::Name;
use thresher_expression::Type;

use crate::problem::{Problems, Subject};
use crate::{Element, Formula, Io, Job, MAX_NAME, Mapping, Process, reserved};
use crate::{Listener, ListenerEvent};

pub(crate) fn process(process: &Process, problems: &mut Problems) {
    for (id, node) in process.nodes() {
        let mut subject = problems.about(&node.id);
        if node.id.is_empty() || node.id.len() > MAX_NAME {
            let help = format!("Give it an id of 1 to {MAX_NAME} bytes.");
            subject.report("bad-id", "is no usable id", &help);
        }
        subject.io(node.io());
        let is_user_task = matches!(node.work(), Some(crate::Work::User(_)));
        subject.listeners(node.listeners(), |it| {
            it != ListenerEvent::Take && (is_user_task || !it.is_of_task())
        });
        if let Some(declared) = node.job() {
            subject.job(declared);
        }
        flow::connections(process, node, &mut subject);
        match node.element() {
            Some(Element::Activity(it)) => activity::check(process, node, it, &mut subject),
            Some(Element::Event(it)) => event::check(process, id, it, &mut subject),
            Some(Element::Gateway(it)) => flow::gateway(process, node, it, &mut subject),
            None => process.declared().stores.iter().for_each(|it| subject.writes("dataStore", it)),
        }
        marker::correlation(process, id, problems);
        if let Some(marker) = node.activity().and_then(|activity| activity.marker()) {
            marker::check(node, marker, problems);
        }
    }
    for edge in &process.edges {
        let mut subject = problems.about(edge.flow.id.as_ref().unwrap_or(&edge.flow.source));
        subject.typed("conditionExpression", &edge.flow.condition, Type::Boolean);
        subject.listeners(&edge.flow.listeners, |it| it == ListenerEvent::Take);
    }
}

impl Subject<'_> {
    fn formulas<'f>(&mut self, part: &'static str, all: impl IntoIterator<Item = &'f Formula>) {
        for fault in all.into_iter().filter_map(Formula::fault) {
            let fault = format!("has a {part} that does not parse: {fault}");
            self.at(part).report("expression-syntax", fault, "Correct the expression.");
        }
    }

    fn typed<'f>(
        &mut self,
        part: &'static str,
        all: impl IntoIterator<Item = &'f Formula>,
        wanted: Type,
    ) {
        for formula in all {
            self.formulas(part, [formula]);
            if formula.fault().is_none() && !formula.can_be(wanted) {
                let noun = match wanted {
                    Type::Boolean => "true or false",
                    Type::WholeNumber => "a whole number",
                    Type::List => "a list",
                    _ => "text",
                };
                self.at(part).report(
                    "expression-type",
                    format!("has the {part} `{}`, which is never {noun}", **formula),
                    &format!("Write an expression that yields {noun}."),
                );
            }
        }
    }

    /// A variable that the element writes or holds.
    fn writes(&mut self, part: &'static str, name: &Name) {
        if reserved::is_reserved(name) {
            let fault = format!("uses the reserved name `{name}` for its {part}");
            self.at(part).report(
                "reserved-name",
                fault,
                "The engine serves that name. Choose another.",
            );
        } else if name.is_empty() || name.len() > MAX_NAME {
            let help = format!("Give it a name of 1 to {MAX_NAME} bytes.");
            self.at(part).report("bad-name", format!("has no usable name for its {part}"), &help);
        }
    }

    fn mappings(&mut self, part: &'static str, mappings: &[Mapping]) {
        for mapping in mappings {
            self.writes(part, &mapping.target);
            self.formulas(part, [&mapping.source]);
        }
    }

    fn listeners(&mut self, listeners: &[Listener], has: impl Fn(ListenerEvent) -> bool) {
        self.formulas("listener", listeners.iter().map(|listener| &listener.code));
        for Listener { event, .. } in listeners.iter().filter(|it| !has(it.event)) {
            let fault = format!("has a listener of `{}`, which never happens to it", event.name());
            self.report("listener-misplaced", fault, "Move it to an element that has this event.");
        }
    }

    fn io(&mut self, io: &Io) {
        io.data.iter().for_each(|data| self.writes("dataObject", &data.name));
        self.mappings("input", &io.inputs);
        self.mappings("output", &io.outputs);
    }

    fn job(&mut self, job: &Job) {
        self.typed("topic", &job.topic, Type::Text);
        self.typed("expression", job.errors.iter().map(|error| &error.condition), Type::Boolean);
        job.result.iter().for_each(|name| self.writes("resultVariable", name));
        if job.attempts == Some(0) {
            let help = "The number counts the first attempt too. Set it to 1 or more.";
            self.at("retries").report("bad-retries", "allows no attempt at all", help);
        }
        if let Err(cause) = job.retry.check() {
            let fault = format!("has a backoff out of range: {cause}");
            self.at("backoff").report("bad-retries", fault, "Set it within that range.");
        }
        if !job.topic_limits.is_unlimited()
            && job.topic.as_ref().is_some_and(|it| it.as_constant().is_none())
        {
            let help = "Give it a fixed topic, or set the limits of each topic on the engine.";
            self.at("topic").report("bad-concurrency", "limits a topic that it computes", help);
        }
        if job.timeout.is_some_and(|timeout| timeout <= Default::default()) {
            let help = "Set a duration such as PT30S.";
            self.at("timeout").report("bad-timeout", "has a timeout that leaves no time", help);
        }
    }
}
