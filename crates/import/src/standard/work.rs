//! What a task does.

use thresher_expression::{Expression, Language};
use thresher_model::{DecisionCall, Formula, Job, Script, Work};

use super::{message, performer};
use crate::Effect;
use crate::cursor::{Place, Tag, Text};
use crate::dialect::DIALECTS;

/// The kind of task that a global task stands for.
pub(super) fn of_global(tag: Tag<'_>) -> Option<&'static str> {
    Some(match tag.kind() {
        "globalTask" => "task",
        "globalManualTask" => "manualTask",
        "globalUserTask" => "userTask",
        "globalScriptTask" => "scriptTask",
        "globalBusinessRuleTask" => "businessRuleTask",
        _ => return None,
    })
}

pub(super) fn of_task(tag: Tag<'_>, kind: &str) -> Work {
    let technology = technology(tag);
    let mut work = match kind {
        "task" | "manualTask" => Work::Pass,
        "userTask" => Work::User(performer::user_task(tag)),
        "scriptTask" => script_task(tag),
        "receiveTask" => {
            Work::receive(message::awaited(tag, tag), tag.flag("instantiate").unwrap_or(false))
        }
        "sendTask" => match (implementation(tag), message::sent(tag, tag)) {
            (Some(work), _) => work,
            (None, Some(message)) if technology.is_none() => Work::Send(message),
            (None, _) => Work::Job(operation(tag)),
        },
        _ => implementation(tag).unwrap_or_else(|| Work::Job(operation(tag))),
    };
    match (&mut work, technology) {
        (Work::Job(job), _) => {
            headers(job, technology);
            configure(tag, job);
        }
        (_, Some(technology)) => {
            technology.ignore(Effect::Harmless, "Only a task that is a job has one.")
        }
        _ => {}
    }
    work
}

/// The work that a dialect declares on a task or a message throw.
pub(super) fn implementation(tag: Tag<'_>) -> Option<Work> {
    DIALECTS.iter().find_map(|dialect| dialect.implementation(tag))
}

/// Retries, priority and headers. The first dialect has the last word.
pub(super) fn configure(tag: Tag<'_>, job: &mut Job) {
    DIALECTS.iter().rev().for_each(|dialect| dialect.job(tag, job));
}

/// Tells the worker about settings that only it can act on.
pub(crate) fn headers<'x>(job: &mut Job, settings: impl IntoIterator<Item = Text<'x>>) {
    for setting in settings {
        job.headers.insert(setting.part, setting.value);
    }
}

/// A job that does what the engine cannot: nothing sets its result variable but the worker.
pub(crate) fn leave_result_to_worker(job: &mut Job, result: Option<Text<'_>>) {
    if let Some(result) = result {
        let fault = format!("is a job, so {} is not set by the engine", result.shown());
        let help = "Have the worker return a variable of that name. It is in the job's headers.";
        result.warn(Effect::NeedsWorker, "result-by-worker", fault, help);
        headers(job, [result]);
    }
}

/// A job that a decision does once it is deployed. Until then its worker is told of the variable.
pub(crate) fn decision(id: Formula, result: Option<Text<'_>>, mut call: DecisionCall) -> Job {
    call.result = result.map(Text::to_name);
    let mut job = Job::default().decided(call);
    job.topic = Some(id);
    headers(&mut job, result);
    job
}

/// A task whose work is one expression. Where that is a call of a bean, it is a job.
pub(crate) fn evaluate(text: Text<'_>, language: Language, result: Option<Text<'_>>) -> Work {
    let as_job = || {
        let mut job = Job::default();
        headers(&mut job, [text].into_iter().chain(result));
        job
    };
    if text.recent().is_none()
        && text.is_in(Language::Juel)
        && Expression::calls_more_than_basic_methods(text.value)
    {
        return Work::Job(as_job());
    }
    let formula = match Expression::parse_as(text.value, language) {
        Err(error) if text.is_in(Language::Juel) && text.may_be_code(&error) => {
            text.juel_code_on(Some(text.owner_id()), false)
        }
        _ if !text.is_marked() => text.declared_in(language),
        parsed => text.accept(parsed, language),
    };
    let result = result.map(Text::to_name);
    let Some(callee) = formula.as_callee() else {
        return Work::Script(Script::new(formula, result));
    };
    let mut job = as_job();
    callee.headers.iter().for_each(|(name, value)| job.headers.insert(name.clone(), value.clone()));
    (job.call, job.result) = (Some(formula), result);
    Work::Job(job)
}

/// Says that a task's code has become a job.
pub(crate) fn needs_worker(code: Text<'_>, what: &str, topic: Option<&str>) {
    code.needs_worker(what, &code.callee(topic.map_or_else(|| code.owner_id(), Into::into)));
}

/// An `implementation` other than those that tools write by default.
fn technology(tag: Tag<'_>) -> Option<Text<'_>> {
    tag.attr("implementation").filter(|it| {
        let name = it.value.trim_start_matches('#');
        !["WebService", "unspecified"].iter().any(|default| default.eq_ignore_ascii_case(name))
    })
}

/// An operation may be declared in another file, so a reference that names nothing is its name.
fn operation(tag: Tag<'_>) -> Job {
    tag.attr("operationRef").map_or_else(Job::default, |reference| {
        let declared = reference.target().filter(|it| it.kind() == "operation");
        Job::on(declared.map_or_else(|| reference.unprefixed().into(), Tag::name_or_id))
    })
}

fn script_task(tag: Tag<'_>) -> Work {
    let format = tag.attr("scriptFormat").or_else(|| tag.attr("scriptLanguage"));
    let script = tag.child_text("script");
    let result = DIALECTS.iter().find_map(|dialect| dialect.result_variable(tag));
    let declared = format.and_then(|format| Language::named(format.value));
    let is_ours = |script: &Text<'_>| match format {
        Some(_) => declared.is_some(),
        None => result.is_some() || script.is_in(Language::Juel),
    };
    if let Some(script) = script.filter(is_ours) {
        let language = Language::of_text(script.value).or(declared).unwrap_or(Language::Native);
        return evaluate(script, language, result);
    }
    let mut work = implementation(tag).unwrap_or_else(|| {
        let has_resource = tag.element.attributes.iter().any(|it| it.name == "resource");
        if declared.is_some() && !has_resource {
            tag.error("script-missing", "is a script task with no script", "Write its expression.");
        }
        let Some(format) = format else { return Work::Job(Job::default()) };
        let what = match script.and_then(|it| it.javascript(format.value)) {
            Some(Ok(script)) => {
                return Work::Script(Script::new(script, result.map(Text::to_name)));
            }
            Some(Err(why)) => format!("a script that cannot run here ({why})"),
            None => format!("a script in {}", thresher_xml::quote(format.value)),
        };
        needs_worker(format, &what, None);
        Work::Job(Job::default())
    });
    if let Work::Job(job) = &mut work {
        headers(job, format.into_iter().chain(script));
        leave_result_to_worker(job, result);
    }
    work
}
