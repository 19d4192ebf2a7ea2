//! What Camunda 7, and Operaton after it, added to Activiti's extensions.

mod decision;
mod parameter;

use thresher_model::{
    Activity, Call, Event, FormField, Job, Position, ProcessBuilder, Raised, UserTask, Work,
};
use thresher_model::{DecisionBinding, Flow, Formula, JobError};

use self::parameter::input_output;
use super::Dialect;
use super::activiti::{self, ACTIVITI, CAMUNDA, OPERATON, juel};
use crate::Effect;
use crate::cursor::Place;
use crate::cursor::{Namespaces, Tag, Text};
use crate::standard::work;

/// Camunda's first releases wrote their extensions in Activiti's namespace.
const CAMUNDA_7: Namespaces = &[CAMUNDA, OPERATON, ACTIVITI];

pub(super) struct Camunda7;

impl Dialect for Camunda7 {
    fn process(&self, tag: Tag<'_>, process: &mut ProcessBuilder) {
        if let Some(version) = tag.attr_in(CAMUNDA_7, "versionTag") {
            process.version_tag = Some(version.to_name());
        }
        let is_startable = tag.attr_in(CAMUNDA_7, "isStartableInTasklist");
        process.is_hidden_from_task_lists =
            is_startable.is_some_and(|it| it.value.eq_ignore_ascii_case("false"));
        if let Some(days) = tag.attr_in(CAMUNDA_7, "historyTimeToLive") {
            process.history_time_to_live =
                days.value.trim_start_matches('P').trim_end_matches('D').parse().ok();
            if process.history_time_to_live.is_none() {
                days.ignore(Effect::Differs, "Write a number of days, as in 30 or P30D.");
            }
        }
    }

    fn activity(&self, tag: Tag<'_>, activity: &mut Activity) {
        let connector =
            matches!(activity.work, Work::Job(_)).then(|| tag.extension(CAMUNDA_7, "connector"));
        let inner =
            connector.flatten().into_iter().flat_map(|it| it.children_in(CAMUNDA_7, "inputOutput"));
        let levels: Vec<_> = tag.extensions(CAMUNDA_7, "inputOutput").chain(inner).collect();
        input_output(&levels, &mut activity.io);
        if let Work::Call(call) = &mut activity.work {
            binding(tag, call);
        }
    }

    fn implementation(&self, tag: Tag<'_>) -> Option<Work> {
        if let Some(job) = decision::job(tag) {
            return Some(Work::Job(job));
        }
        let connector = || {
            tag.extension(CAMUNDA_7, "connector")?
                .children_in(CAMUNDA_7, "connectorId")
                .find_map(Tag::text)
        };
        let mut job = Job::default();
        job.topic = Some(juel(connector()?));
        work::leave_result_to_worker(&mut job, tag.attr_in(CAMUNDA_7, "resultVariable"));
        Some(Work::Job(job))
    }

    fn job(&self, tag: Tag<'_>, job: &mut Job) {
        let of_process = || {
            let mut around = std::iter::successors(tag.recent(), |it| it.parent());
            around.find(|it| it.kind() == "process")?.attr_in(CAMUNDA_7, "taskPriority")
        };
        let priority = tag.attr_in(CAMUNDA_7, "taskPriority").or_else(of_process);
        job.priority = priority.and_then(Text::fixed).unwrap_or(job.priority);
        job.computed_priority = priority.and_then(Text::computed);
        job.errors.extend(tag.extensions(CAMUNDA_7, "errorEventDefinition").filter_map(job_error));
        work::headers(job, tag.attr_in(CAMUNDA_7, "resource"));
        let lists = tag.extensions(CAMUNDA_7, "properties");
        for property in lists.flat_map(|it| it.children_in(CAMUNDA_7, "property")) {
            if let Some(name) = property.attr("name") {
                job.headers.insert(name.value, property.attr("value").map_or("", |it| it.value));
            }
        }
    }

    fn user_task(&self, tag: Tag<'_>, task: &mut UserTask) {
        task.form.extend(form(tag));
        if task.form_key.is_none() {
            task.form_key = tag.attr_in(CAMUNDA_7, "formRef").map(Text::to_name);
        }
    }

    fn event(&self, tag: Tag<'_>, event: &mut Event) {
        input_output(&tag.extensions(CAMUNDA_7, "inputOutput").collect::<Vec<_>>(), &mut event.io);
        if event.position == Position::Start {
            event.form.extend(form(tag));
        }
    }

    /// A condition whose script is outside the file.
    fn flow(&self, tag: Tag<'_>, flow: &mut Flow) {
        let Some(condition) = tag.recent().filter(|_| flow.condition.is_none() && !flow.default)
        else {
            return;
        };
        let Some(condition) =
            condition.standard_contents().find(|it| it.kind() == "conditionExpression")
        else {
            return;
        };
        if let Some(resource) = condition.attr_in(CAMUNDA_7, "resource") {
            flow.condition = Some(
                resource.script(condition.read().attr("language").map_or("juel", |it| it.value)),
            );
        }
    }

    fn definition(&self, tag: Tag<'_>, event: &mut Event) {
        if event.throws() && tag.kind() == "signalEventDefinition" {
            event
                .io
                .inputs
                .extend(tag.extensions(CAMUNDA_7, "in").filter_map(activiti::variable_mapping));
        }
    }

    fn raised(&self, tag: Tag<'_>, throws: bool, raised: &mut Raised) {
        if !throws {
            let name = |attribute| tag.attr_in(CAMUNDA_7, attribute).map(Text::to_name);
            raised.code_variable =
                name("errorCodeVariable").or_else(|| name("escalationCodeVariable"));
            raised.message_variable = name("errorMessageVariable");
        }
    }
}

fn job_error(tag: Tag<'_>) -> Option<JobError> {
    tag.recent()?.attr("id");
    let mut raised = Raised::default();
    let declared = tag.required("errorRef")?.definition("an error", |it| it.kind() == "error")?;
    raised.code = Some(
        declared.attr("errorCode").map_or_else(|| Formula::constant(declared.id()), Text::template),
    );
    raised.message = [tag, declared]
        .iter()
        .find_map(|it| it.attr_in(CAMUNDA_7, "errorMessage"))
        .or(tag.attr("errorMessage"))
        .map(juel);
    Some(JobError::new(tag.required("expression")?.juel_code(false), raised))
}

fn binding(tag: Tag<'_>, call: &mut Call) {
    let attribute = |name| tag.attr_in(CAMUNDA_7, name);
    let Some(binding) = attribute("calledElementBinding") else { return };
    let bound = match (binding.value, attribute("calledElementVersion")) {
        ("latest", _) => return,
        ("version", Some(version)) if !version.is_marked() => {
            return call.version = version.parsed("a version number");
        }
        ("version", version) => version.map(juel).map(DecisionBinding::Version),
        ("versionTag", _) => {
            attribute("calledElementVersionTag").map(juel).map(DecisionBinding::VersionTag)
        }
        ("deployment", _) => Some(DecisionBinding::Deployment),
        _ => None,
    };
    call.binding = tag.recent().and(bound);
    if call.binding.is_none() {
        binding.ignore(
            Effect::Differs,
            "The latest version is called. To pin one, give its version or its tag.",
        );
    }
}

fn form(tag: Tag<'_>) -> impl Iterator<Item = FormField> {
    let fields =
        tag.extensions(CAMUNDA_7, "formData").flat_map(|it| it.children_in(CAMUNDA_7, "formField"));
    fields.filter_map(|tag| {
        let mut field = activiti::form_field(tag.required("id")?.to_name(), tag);
        field.label = tag.attr("label").map(Text::to_name);
        field.default = tag.attr("defaultValue").map(Text::to_name);
        field.date_pattern = tag.attr("datePattern").map(Text::to_name);
        let validations = tag.children_in(CAMUNDA_7, "validation");
        for constraint in validations.flat_map(|it| it.children_in(CAMUNDA_7, "constraint")) {
            let setting = constraint.attr("config");
            let Some(name) = constraint.attr("name") else { continue };
            let (is_on, bound) =
                (setting.is_none_or(|it| it.value != "false"), setting.map(Text::to_name));
            match name.value {
                "required" => field.required = is_on,
                "readonly" => field.rules.read_only = is_on,
                "min" => field.rules.min = bound,
                "max" => field.rules.max = bound,
                "minlength" => field.rules.min_length = bound,
                "maxlength" => field.rules.max_length = bound,
                _ => name.ignore(
                    Effect::Dropped,
                    "No validator of your own is run; check the answer in the process.",
                ),
            }
        }
        Some(field)
    })
}
