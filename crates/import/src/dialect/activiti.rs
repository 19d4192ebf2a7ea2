//! Activiti's extensions, which Camunda 7, Operaton and Flowable inherited under namespaces of
//! their own. What each has added since is in its own module.

use thresher_data_plane::Name;
use thresher_data_plane::Value;
use thresher_expression::{Expression, Language};
use thresher_model::{
    Activity, Call, Event, FieldKind, FormField, Formula, Io, Job, Mapping, MultiInstance,
    Position, ProcessBuilder, Raised, UserTask, Work, reserved,
};
use thresher_model::{ConditionWatch, DataObject, VariableEvent};

use super::Dialect;
use crate::Effect;
use crate::cursor::Vendor;
use crate::cursor::{Namespaces, Place, Tag, Text};
use crate::standard::{data, performer, work};

pub(super) const ACTIVITI: &str = "http://activiti.org/bpmn";
pub(super) const CAMUNDA: &str = "http://camunda.org/schema/1.0/bpmn";
pub(super) const OPERATON: &str = "http://operaton.org/schema/1.0/bpmn";
pub(super) const FLOWABLE: &str = "http://flowable.org/bpmn";
pub(super) const FAMILY: Namespaces = &[CAMUNDA, OPERATON, FLOWABLE, ACTIVITI];

/// Text in which only `${…}` and `#{…}` are evaluated.
pub(super) fn juel(text: Text<'_>) -> Formula {
    text.template_in(Language::Juel)
}

pub(super) struct Activiti;

impl Dialect for Activiti {
    fn process(&self, tag: Tag<'_>, process: &mut ProcessBuilder) {
        let starts = tag
            .standard_contents()
            .filter(|it| it.kind() == "startEvent")
            .filter_map(Place::recent);
        process.initiator =
            starts.filter_map(|it| it.attr_in(FAMILY, "initiator")).last().map(Text::to_name);
        if let Some(name) = process
            .initiator
            .as_ref()
            .filter(|name| process.data.iter().all(|it| it.name != **name))
        {
            let mut nobody = DataObject::new(name.clone());
            nobody.initial = Some(Value::Null);
            process.data.push(nobody);
        }
        let listed = |name| tag.attr_in(FAMILY, name).into_iter().flat_map(performer::entries);
        process.starter_users.extend(listed("candidateStarterUsers").filter_map(starter));
        process.starter_groups.extend(listed("candidateStarterGroups").filter_map(starter));
        let roles = tag.extensions(FAMILY, "potentialStarter").filter_map(performer::assignment);
        for entry in roles.flat_map(performer::entries) {
            let group = performer::wrapped(entry, "group").unwrap_or(entry);
            match performer::wrapped(entry, "user") {
                Some(user) => process.starter_users.extend(starter(user)),
                None => process.starter_groups.extend(starter(group)),
            }
        }
    }

    fn activity(&self, tag: Tag<'_>, activity: &mut Activity) {
        match &mut activity.work {
            Work::Call(call) => {
                let item =
                    activity.markers.first().and_then(|it| it.multi_instance()?.item.as_ref());
                call_variables(tag, call, &mut activity.io, item);
            }
            Work::Job(_) => computed_fields(tag, &mut activity.io),
            _ => {}
        }
    }

    fn implementation(&self, tag: Tag<'_>) -> Option<Work> {
        let attribute = |name| tag.attr_in(FAMILY, name);
        let kind = attribute("type").filter(|it| !it.value.starts_with("external"));
        let mut job = if let Some(declared) = attribute("topic").or(kind) {
            let mut job = Job::default();
            job.topic = Some(juel(declared));
            job
        } else if let Some(class) = attribute("class") {
            work::needs_worker(class, &class.shown(), Some(class.value));
            Job::on(class.value)
        } else if let Some(delegate) = attribute("delegateExpression") {
            work::needs_worker(delegate, &delegate.shown(), Some(bean_name(delegate)));
            Job::on(bean_name(delegate))
        } else if let Some(expression) = attribute("expression") {
            return Some(work::evaluate(expression, Language::Juel, self.result_variable(tag)));
        } else {
            attribute("type").map(|_| Job::default())?
        };
        work::leave_result_to_worker(&mut job, self.result_variable(tag));
        Some(Work::Job(job))
    }

    fn job(&self, tag: Tag<'_>, job: &mut Job) {
        if let Some(cycle) = tag.extension(FAMILY, "failedJobRetryTimeCycle").and_then(Tag::text) {
            match thresher_model::retry_cycle(cycle.value) {
                Some((attempts, backoff)) => {
                    (job.attempts, job.backoff) = (Some(attempts), backoff)
                }
                None if cycle.is_marked() => job.computed_attempts = cycle.computed(),
                None => {
                    cycle.ignore(Effect::Differs, "Write a cycle such as R5/PT1M or PT1M,PT10M.")
                }
            }
        }
        for field in tag.extensions(FAMILY, "field") {
            if let (Some(name), Some(value)) = (field.attr("name"), field_value(field)) {
                job.headers.insert(name.value, value.value);
            }
        }
    }

    fn result_variable<'x>(&self, tag: Tag<'x>) -> Option<Text<'x>> {
        tag.attr_in(FAMILY, "resultVariable").or_else(|| tag.attr_in(FAMILY, "resultVariableName"))
    }

    fn user_task(&self, tag: Tag<'_>, task: &mut UserTask) {
        let attribute = |name| tag.attr_in(FAMILY, name);
        task.assignee = attribute("assignee").map(juel).or(task.assignee.take());
        task.users.extend(attribute("candidateUsers").map(juel));
        task.groups.extend(attribute("candidateGroups").map(juel));
        task.due = attribute("dueDate").map(juel).or(task.due.take());
        task.priority = attribute("priority").and_then(Text::fixed).or(task.priority);
        task.computed_priority =
            attribute("priority").and_then(Text::computed).or(task.computed_priority.take());
        task.form_key = attribute("formKey").map(Text::to_name).or(task.form_key.take());
        task.form.extend(tag.extensions(FAMILY, "formProperty").filter_map(form_property));
        // A label that does not parse is only a label.
        let name = tag.attr("name").filter(|it| it.is_in(Language::Juel));
        task.title = name.and_then(|it| Expression::parse(it.value).ok()).map(Formula::from);
    }

    fn multi_instance(&self, tag: Tag<'_>, marker: &mut MultiInstance) {
        if let Some(text) = tag.attr_in(FAMILY, "collection") {
            let named = || Expression::variable(text.value).into();
            marker.collection = Some(if text.is_marked() { text.template() } else { named() });
        }
        let name = |attribute| tag.attr_in(FAMILY, attribute).map(Text::to_name);
        marker.item = name("elementVariable").or(marker.item.take());
        let is_ordinal =
            |name: &str| reserved::Attribute::named(name) == Some(reserved::Attribute::Ordinal);
        marker.shares_variables = tag.file().declares(FAMILY);
        marker.index = name("elementIndexVariable").filter(|name| !is_ordinal(name));
    }

    fn event(&self, tag: Tag<'_>, event: &mut Event) {
        if event.position == Position::Start {
            event.form.extend(tag.extensions(FAMILY, "formProperty").filter_map(form_property));
            event.form_key = ["formKey", "formRef"]
                .iter()
                .find_map(|it| tag.attr_in(FAMILY, it))
                .map(Text::to_name);
        }
    }

    fn definition(&self, tag: Tag<'_>, event: &mut Event) {
        let is_theirs = !matches!(super::vendor(tag.file()), Vendor::None | Vendor::Camunda8);
        let Some(tag) =
            tag.recent().filter(|it| is_theirs && it.kind() == "conditionalEventDefinition")
        else {
            return;
        };
        let watch = event.watch.insert(ConditionWatch::default());
        watch.variables = tag.attr_in(FAMILY, "variableName").map(|name| vec![name.to_name()]);
        watch.events = variable_events(tag.attr_in(FAMILY, "variableEvents"));
    }

    fn raised(&self, tag: Tag<'_>, throws: bool, raised: &mut Raised) {
        let message = tag.attr_in(FAMILY, "errorMessage").filter(|_| throws);
        raised.message = message.map(juel).or(raised.message.take());
    }
}

fn starter(entry: Text<'_>) -> Option<Name> {
    if entry.is_in(Language::Juel) {
        entry.ignore(
            Effect::Dropped,
            "A starter is a fixed name: before a start there are no variables.",
        );
        return None;
    }
    Some(entry.to_name())
}

/// The `shipper` of `${shipper}`.
pub(super) fn bean_name(delegate: Text<'_>) -> &str {
    delegate.value.trim_start_matches(['$', '#', '{']).trim_end_matches('}').trim()
}

pub(super) fn field_value(field: Tag<'_>) -> Option<Text<'_>> {
    let child = |name| field.children_in(FAMILY, name).find_map(Tag::text);
    (field.attr("stringValue").or_else(|| child("string")))
        .or_else(|| field.attr("expression").or_else(|| child("expression")))
}

/// A header is fixed, so a field that is an expression is also an input.
fn computed_fields(tag: Tag<'_>, io: &mut Io) {
    for field in tag.extensions(FAMILY, "field") {
        let value =
            field_value(field).filter(|it| it.part == "expression" && it.is_in(Language::Juel));
        let (Some(name), Some(value)) = (field.attr("name"), value) else { continue };
        match Expression::parse(value.value) {
            Ok(parsed) => io.inputs.push(Mapping::new(name.value, parsed).optional()),
            Err(why) => {
                let fault = format!("has {}, which is not evaluated: {why}", value.shown());
                value.warn(
                    Effect::Differs,
                    "ignored",
                    fault,
                    "The worker finds its text in the job's headers.",
                );
            }
        }
    }
}

pub(super) fn variable_events(list: Option<Text<'_>>) -> Vec<VariableEvent> {
    use VariableEvent::{Create, Delete, Update};
    let entries = list.into_iter().flat_map(performer::entries);
    entries
        .filter_map(|it| it.one_of(&[("create", Create), ("update", Update), ("delete", Delete)]))
        .collect()
}

fn is_local(parameter: Tag<'_>) -> bool {
    parameter.recent().and_then(|it| it.flag("local")) == Some(true)
}

fn is_all(parameter: Tag<'_>) -> bool {
    parameter.attr("variables").is_some_and(|it| it.one_of(&[("all", ())]).is_some())
}

/// What is local to a call is its input parameters and its item.
fn call_variables(tag: Tag<'_>, call: &mut Call, io: &mut Io, item: Option<&Name>) {
    let inputs = tag
        .extensions(FAMILY, "inputOutput")
        .flat_map(|it| it.children_in(FAMILY, "inputParameter"));
    let names = || {
        inputs.filter_map(|it| it.attr("name")).map(Text::to_name).chain(item.cloned()).collect()
    };
    let locals: Vec<Name> =
        if tag.extensions(FAMILY, "in").any(is_local) { names() } else { Vec::new() };
    for parameter in tag.extensions(FAMILY, "in") {
        let key = parameter.recent().and_then(|it| it.attr("businessKey"));
        call.business_key = key.map(juel).or(call.business_key.take());
        let mut mapping = variable_mapping(parameter);
        match (is_local(parameter), is_all(parameter)) {
            (true, true) => {
                call.pass_attributes = true;
                call.passed
                    .extend(locals.iter().map(|it| super::copy(it.clone(), it.clone()).optional()));
            }
            (true, false) => {
                let is_hidden = |name: &Name| {
                    !locals.contains(name) && reserved::Attribute::named(name).is_none()
                };
                if let Some(mapping) =
                    mapping.as_mut().filter(|it| it.source.root_variable().is_some_and(is_hidden))
                {
                    mapping.source = Formula::constant(Value::Null);
                }
            }
            (false, is_all) => call.pass_all |= is_all,
        }
        call.passed.extend(mapping);
    }
    for parameter in tag.extensions(FAMILY, "out") {
        let mapping = variable_mapping(parameter);
        call.take_all |= is_all(parameter);
        call.take_on_error = true;
        if is_local(parameter) {
            io.confined |= is_all(parameter);
            io.data.extend(mapping.as_ref().map(|it| DataObject::new(it.target.clone())));
        }
        call.taken.extend(mapping);
    }
    // Where the results stay in the call, those that are not local leave it as its outputs.
    if io.confined && tag.extensions(FAMILY, "out").any(is_local) {
        let others = tag
            .extensions(FAMILY, "out")
            .filter(|it| !is_local(*it))
            .filter_map(|it| it.attr("target"));
        io.outputs.extend(others.map(|it| super::copy(it.to_name(), it.to_name())));
    }
}

/// An `in` or an `out` that names one variable. An unset source gives null.
pub(super) fn variable_mapping(parameter: Tag<'_>) -> Option<Mapping> {
    let expression = parameter.attr("sourceExpression");
    let source = expression.or_else(|| parameter.attr("source"))?;
    let target = parameter.required("target")?.to_name();
    let is_name = expression.is_none() && !source.is_in(Language::Juel);
    let value =
        if is_name { Expression::variable(source.value) } else { Expression::clone(&juel(source)) };
    Some(match parameter.recent() {
        Some(_) => Mapping::new(target, value.or_null()),
        None => Mapping::new(target, value).optional(),
    })
}

fn form_property(tag: Tag<'_>) -> Option<FormField> {
    let name = tag.attr("variable").or_else(|| tag.attr("id"))?;
    let mut field = form_field(name.to_name(), tag);
    field.label = tag.label();
    field.required = tag.flag("required").unwrap_or(false);
    field.default = tag.attr("default").map(Text::to_name);
    field.date_pattern = tag.attr("datePattern").map(Text::to_name);
    let is_denied =
        |right| tag.attr(right).is_some_and(|it| it.value.eq_ignore_ascii_case("false"));
    field.rules.read_only = is_denied("writable");
    field.rules.hidden |= is_denied("readable");
    Some(field)
}

/// A field of the type that its tag names.
pub(super) fn form_field(name: Name, tag: Tag<'_>) -> FormField {
    let choices = || tag.children_in(FAMILY, "value").map(|it| (it.id(), it.name_or_id()));
    let type_name = tag.attr("type").map_or("", |it| it.value);
    let mut field = match type_name {
        "enum" => FormField::new(name, FieldKind::Choice(choices().collect())),
        _ => data::field_of_type(name, type_name),
    };
    field.rules.hidden = type_name == "hidden";
    field
}
