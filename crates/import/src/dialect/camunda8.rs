//! Camunda 8's `zeebe:` extensions.

use thresher_data_plane::{Name, Value};
use thresher_expression::{Expression, Language};
use thresher_model::{
    Activity, Call, DecisionBinding, DecisionCall, Event, Formula, Io, Job, Mapping, Marker,
    MultiInstance, ProcessBuilder, Results, Script, SubProcessKind, UserTask, Work, reserved,
};
use thresher_model::{AdHoc, ConditionWatch, Trigger};

use super::{Dialect, activiti, copy};
use crate::Effect;
use crate::cursor::Vendor;
use crate::cursor::{Namespaces, Place, Tag, Text};
use crate::standard::work;

pub(super) const ZEEBE: Namespaces = &["http://camunda.org/schema/zeebe/1.0"];

const COUNTER: &str = "loopCounter";

/// Camunda 8 counts iterations from 1, and its files are written to that.
pub(crate) fn adapt_feel(text: Text<'_>, parsed: Expression) -> Expression {
    if !text.file().declares(ZEEBE)
        || parsed.reads().is_some_and(|names| !names.contains(&COUNTER.into()))
    {
        return parsed;
    }
    let fault = format!("has {}, which reads loopCounter 1-based, as in Camunda 8", text.shown());
    let help = "Nothing needs to change here. Workers and other languages see it 0-based.";
    text.warn(Effect::Harmless, "loop-counter-base", fault, help);
    parsed.offset(COUNTER, 1)
}

/// Text that is FEEL where it starts with `=`, and otherwise stands for itself.
fn feel(text: Text<'_>) -> Formula {
    if text.value.starts_with('=') { expression(text) } else { text.literal() }
}

fn expression(text: Text<'_>) -> Formula {
    text.formula_in(Language::Feel)
}

pub(super) struct Camunda8;

impl Dialect for Camunda8 {
    fn process(&self, tag: Tag<'_>, process: &mut ProcessBuilder) {
        let is_theirs = tag.recent().is_some() && super::vendor(tag.file()) == Vendor::Camunda8;
        (process.compensates_at_once, process.shares_messages) = (is_theirs, is_theirs);
        process.version_tag = setting(tag, "versionTag", "value").map(Text::to_name);
        let forms = tag.extensions(ZEEBE, "userTaskForm").filter_map(Place::recent);
        process.forms = forms
            .filter_map(|form| Some((form.attr("id")?.to_name(), form.text()?.to_name())))
            .collect();
        // A file of Camunda 7 may declare the namespace without using it.
        let is_used = || tag.element.descendants().any(|it| ZEEBE.contains(&it.namespace.as_str()));
        process.stores_times_as_text =
            tag.file().declares(ZEEBE) && (!tag.file().declares(activiti::FAMILY) || is_used());
    }

    fn activity(&self, tag: Tag<'_>, activity: &mut Activity) {
        io_mapping(tag, &mut activity.io);
        match &mut activity.work {
            Work::SubProcess(inner) => {
                activity.io.confined = false;
                if let SubProcessKind::AdHoc(ad_hoc) = &mut inner.kind {
                    choose_activities(tag, ad_hoc);
                }
            }
            Work::Call(call) => {
                let item = activity
                    .markers
                    .first()
                    .and_then(Marker::multi_instance)
                    .and_then(|it| it.item.as_ref());
                propagation(tag, call, &activity.io, item);
            }
            _ => {}
        }
    }

    fn implementation(&self, tag: Tag<'_>) -> Option<Work> {
        if let Some(script) = tag.extension(ZEEBE, "script") {
            let result = script.attr("resultVariable").map(Text::to_name);
            return Some(Work::Script(Script::new(
                expression(script.required("expression")?),
                result,
            )));
        }
        let Some(topic) = setting(tag, "taskDefinition", "type") else {
            return called_decision(tag).map(Work::Job);
        };
        let mut job = Job::default();
        job.topic = Some(feel(topic));
        Some(Work::Job(job))
    }

    fn job(&self, tag: Tag<'_>, job: &mut Job) {
        let retries = setting(tag, "taskDefinition", "retries").and_then(Text::fixed::<u32>);
        job.computed_attempts = setting(tag, "taskDefinition", "retries")
            .and_then(Text::computed)
            .or(job.computed_attempts.take());
        job.attempts = retries.map(|attempts| attempts.max(1)).or(job.attempts);
        for header in
            tag.extensions(ZEEBE, "taskHeaders").flat_map(|it| it.children_in(ZEEBE, "header"))
        {
            if let Some(key) = header.attr("key") {
                job.headers.insert(key.value, header.attr("value").map_or("", |it| it.value));
            }
        }
    }

    fn user_task(&self, tag: Tag<'_>, task: &mut UserTask) {
        // It only picks between two implementations, of which there is one here.
        tag.extension(ZEEBE, "userTask");
        let assigned = |name| setting(tag, "assignmentDefinition", name).map(feel);
        task.assignee = assigned("assignee").or(task.assignee.take());
        task.users.extend(assigned("candidateUsers"));
        task.groups.extend(assigned("candidateGroups"));
        task.due = setting(tag, "taskSchedule", "dueDate").map(feel);
        task.priority = setting(tag, "priorityDefinition", "priority").and_then(Text::fixed);
        task.computed_priority =
            setting(tag, "priorityDefinition", "priority").and_then(Text::computed);
        task.form_key = form_key(tag);
    }

    fn called_element<'x>(&self, tag: Tag<'x>) -> Option<Text<'x>> {
        setting(tag, "calledElement", "processId")
    }

    fn multi_instance(&self, tag: Tag<'_>, marker: &mut MultiInstance) {
        let Some(tag) = tag.extension(ZEEBE, "loopCharacteristics") else { return };
        marker.collection =
            tag.attr("inputCollection").map(expression).or(marker.collection.take());
        marker.item = tag.attr("inputElement").map(Text::to_name).or(marker.item.take());
        match (tag.attr("outputCollection"), tag.attr("outputElement")) {
            (Some(name), Some(element)) => {
                marker.results.push(output(name.to_name(), expression(element)));
                // The condition reads it under its own name, which outside has no value yet.
                if let Some(condition) =
                    marker.completion.as_mut().filter(|_| tag.recent().is_some())
                {
                    *condition =
                        Expression::clone(condition).renamed(name.value, "loopDataOutput").into();
                }
            }
            (Some(half), None) | (None, Some(half)) => {
                half.ignore(
                    Effect::Harmless,
                    "Results are collected only with both outputCollection and outputElement.",
                );
            }
            (None, None) => {}
        }
    }

    fn event(&self, tag: Tag<'_>, event: &mut Event) {
        io_mapping(tag, &mut event.io);
        event.form_key = form_key(tag);
    }

    fn definition(&self, tag: Tag<'_>, event: &mut Event) {
        let is_theirs = tag.recent().is_some() && super::vendor(tag.file()) == Vendor::Camunda8;
        if let (true, Some(Trigger::Conditional(condition))) = (is_theirs, event.triggers.last()) {
            let watch = event.watch.insert(ConditionWatch::default());
            watch.variables = condition.reads().map(<[_]>::to_vec);
            watch.events =
                activiti::variable_events(setting(tag, "conditionalFilter", "variableEvents"));
        }
    }

    fn correlation_key(&self, tag: Tag<'_>) -> Option<Formula> {
        setting(tag, "subscription", "correlationKey").map(feel)
    }
}

fn form_key(tag: Tag<'_>) -> Option<Name> {
    let keys = ["formKey", "formId", "externalReference"];
    keys.iter().find_map(|it| setting(tag, "formDefinition", it)).map(Text::to_name)
}

/// Nothing starts by itself. A job's worker returns the ids of the activities to run.
fn choose_activities(tag: Tag<'_>, ad_hoc: &mut AdHoc) {
    ad_hoc.chosen = setting(tag, "adHoc", "activeElementsCollection").map(expression);
    if tag.recent().is_none() || super::vendor(tag.file()) != Vendor::Camunda8 {
        return;
    }
    if let Some(topic) = setting(tag, "taskDefinition", "type") {
        let what = "the choice of its activities";
        ad_hoc.chosen = Some(topic.job(what, topic.callee(topic.to_name()), Vec::new()));
        let fault =
            "asks its worker once for the activities to run, and Camunda 8 asks again after each";
        topic.warn(
            Effect::Differs,
            "ad-hoc-job",
            fault,
            "Return all their ids in the list `result`.",
        );
    } else {
        ad_hoc.waits_if_none = true;
        ad_hoc.chosen.get_or_insert_with(|| Expression::list([]).into());
    }
}

fn called_decision(tag: Tag<'_>) -> Option<Job> {
    let attribute = |name| setting(tag, "calledDecision", name);
    let (id, mut call) = (attribute("decisionId")?, DecisionCall::default());
    match attribute("bindingType").map(|binding| (binding.value, binding)) {
        None | Some(("latest", _)) => {}
        Some(("deployment", _)) => call.binding = DecisionBinding::Deployment,
        Some(("versionTag", _)) if let Some(version_tag) = attribute("versionTag") => {
            call.binding = DecisionBinding::VersionTag(feel(version_tag));
        }
        Some((_, binding)) => binding.ignore(Effect::Differs, "The latest version is evaluated."),
    }
    Some(work::decision(feel(id), attribute("resultVariable"), call))
}

/// An attribute of one of the element's extensions.
fn setting<'x>(tag: Tag<'x>, extension: &'static str, attribute: &str) -> Option<Text<'x>> {
    tag.extension(ZEEBE, extension)?.attr(attribute)
}

fn output(name: Name, element: Formula) -> Results {
    let root = element.root_variable().filter(|root| reserved::Attribute::named(root).is_none());
    let items: Vec<_> = root.cloned().into_iter().collect();
    let is_item = !items.is_empty() && element.as_variable().is_some();
    Results::array_of(name, items, (!is_item).then_some(element))
}

fn io_mapping(tag: Tag<'_>, io: &mut Io) {
    for list in tag.extensions(ZEEBE, "ioMapping") {
        io.inputs.extend(list.children_in(ZEEBE, "input").filter_map(mapping));
        for output in list.children_in(ZEEBE, "output").filter_map(mapping) {
            io.outputs.push(output);
            io.confined = true;
        }
    }
}

fn mapping(tag: Tag<'_>) -> Option<Mapping> {
    let source = tag.attr("source").map_or_else(|| Formula::constant(Value::Null), feel);
    let mut path = tag.required("target")?.value.split('.').map(Name::from);
    let mut mapping = Mapping::new(path.next()?, source);
    mapping.path = path.collect();
    Some(mapping)
}

fn propagation(tag: Tag<'_>, call: &mut Call, io: &Io, item: Option<&Name>) {
    let Some(called) = tag.extension(ZEEBE, "calledElement") else { return };
    call.pass_all = called.flag("propagateAllParentVariables").unwrap_or(true);
    // Output mappings read the child's variables whatever the flag says.
    call.take_all = called.flag("propagateAllChildVariables").unwrap_or(true) || io.confined;
    if !call.pass_all {
        call.pass_attributes = tag.recent().is_some() && !io.inputs.is_empty();
        let local = io.inputs.iter().map(|input| &input.target).chain(item);
        call.passed.extend(local.map(|name| copy(name.clone(), name.clone()).optional()));
    }
    let Some(binding) = called.recent().and_then(|it| it.attr("bindingType")) else { return };
    match (binding.value, called.attr("versionTag")) {
        ("latest", _) => {}
        ("deployment", _) => call.binding = Some(DecisionBinding::Deployment),
        ("versionTag", Some(tag)) => call.binding = Some(DecisionBinding::VersionTag(feel(tag))),
        _ => binding.ignore(Effect::Differs, "The latest version is called."),
    }
}
