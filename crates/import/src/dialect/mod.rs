//! What extension namespaces add to standard BPMN, one module for each.

mod activiti;
mod camunda7;
mod camunda8;
mod effect;
mod flowable;
mod listener;
pub(crate) mod thresher;

use thresher_data_plane::Name;
use thresher_expression::Expression;
use thresher_model::{
    Activity, CronDialect, DataObject, Event, Formula, Job, Mapping, MultiInstance, ProcessBuilder,
    Raised, Results, UserTask, Work,
};
use thresher_model::{Flow, Gateway};

pub(crate) use camunda8::adapt_feel;
pub(crate) use effect::effect;
pub(crate) use listener::SKIPPED as LISTENER_SKIPPED;

use crate::cursor::Vendor;
use crate::cursor::{File, Tag, Text};

/// In order of precedence. A file may mix them, so each is always asked.
pub(crate) const DIALECTS: &[&dyn Dialect] = &[
    &thresher::Thresher,
    &camunda8::Camunda8,
    &activiti::Activiti,
    &camunda7::Camunda7,
    &flowable::Flowable,
    &listener::Listeners,
];

/// The places at which a dialect has a say. One that takes `&mut` gets what the standard says.
pub(crate) trait Dialect {
    fn process(&self, _tag: Tag<'_>, _process: &mut ProcessBuilder) {}

    fn data_object(&self, _tag: Tag<'_>, _object: &mut DataObject) {}

    /// Called last, with the activity's work, markers and associations in place.
    fn activity(&self, _tag: Tag<'_>, _activity: &mut Activity) {}

    /// The work of an automatic task or a message throw.
    fn implementation(&self, _tag: Tag<'_>) -> Option<Work> {
        None
    }

    fn job(&self, _tag: Tag<'_>, _job: &mut Job) {}

    /// The variable that gets a script's value.
    fn result_variable<'x>(&self, _tag: Tag<'x>) -> Option<Text<'x>> {
        None
    }

    fn user_task(&self, _tag: Tag<'_>, _task: &mut UserTask) {}

    fn called_element<'x>(&self, _tag: Tag<'x>) -> Option<Text<'x>> {
        None
    }

    fn multi_instance(&self, _tag: Tag<'_>, _marker: &mut MultiInstance) {}

    /// The result strategies of either marker.
    fn results(&self, _tag: Tag<'_>) -> Vec<Results> {
        Vec::new()
    }

    fn event(&self, _tag: Tag<'_>, _event: &mut Event) {}

    fn gateway(&self, _tag: Tag<'_>, _gateway: &mut Gateway) {}

    fn flow(&self, _tag: Tag<'_>, _flow: &mut Flow) {}

    /// What one of an event's definitions says about the event as a whole.
    fn definition(&self, _tag: Tag<'_>, _event: &mut Event) {}

    /// Asked of the declared error or escalation, and then of the event's definition.
    fn raised(&self, _tag: Tag<'_>, _throws: bool, _raised: &mut Raised) {}

    /// Asked of a node, then of its definition, and for a wait then of its message.
    fn correlation_key(&self, _tag: Tag<'_>) -> Option<Formula> {
        None
    }

    /// How a message's key is found in its payload.
    fn payload_key(&self, _message: Tag<'_>) -> Option<Formula> {
        None
    }
}

/// Whether the file was written for an engine that lets a marker name variables directly, and
/// that only draws data.
pub(crate) fn is_vendor_file(file: &File<'_>) -> bool {
    file.declares(activiti::FAMILY) || file.declares(camunda8::ZEEBE)
}

pub(crate) fn vendor(file: &File<'_>) -> Vendor {
    use activiti::{ACTIVITI, CAMUNDA, FAMILY, FLOWABLE, OPERATON};
    // A file of Camunda 7 may declare Camunda 8's namespace without using it.
    match file.declares(camunda8::ZEEBE) {
        true if !file.declares(FAMILY) || file.uses(camunda8::ZEEBE) => Vendor::Camunda8,
        _ if file.declares(&[CAMUNDA, OPERATON]) => Vendor::Camunda7,
        _ if file.declares(&[FLOWABLE]) => Vendor::Flowable,
        _ if file.declares(&[ACTIVITI]) => Vendor::Activiti,
        _ => Vendor::None,
    }
}

/// Whether the file's engine runs a script in any language wherever it takes an expression.
pub(crate) fn runs_scripts(file: &File<'_>) -> bool {
    file.declares(activiti::FAMILY) && !file.options.is_format_1
}

/// Whose cron the file's timers are written for. Camunda's older files declare Activiti too.
pub(crate) fn cron(file: &File<'_>) -> CronDialect {
    use activiti::{ACTIVITI, CAMUNDA, FLOWABLE, OPERATON};
    if file.declares(camunda8::ZEEBE) {
        CronDialect::Spring
    } else if file.declares(&[FLOWABLE, ACTIVITI]) && !file.declares(&[CAMUNDA, OPERATON]) {
        CronDialect::Quartz
    } else {
        CronDialect::Unix
    }
}

/// Whether a performer without `${…}` is a name and no expression.
pub(crate) fn writes_names_bare(file: &File<'_>) -> bool {
    file.declares(activiti::FAMILY)
}

/// Whether a user task that declares nobody is closed to users.
pub(crate) fn authorizes_tasks(file: &File<'_>) -> bool {
    // A file of our own may declare their namespace without using it.
    let is_ours = || file.declares(&[thresher::NAMESPACE]) && !file.uses(activiti::FAMILY);
    file.declares(activiti::FAMILY) && !is_ours()
}

/// Whether what is left out of this namespace deserves a warning. A mistyped one of ours does.
pub(crate) fn recognises(namespace: &str) -> bool {
    namespace.starts_with("urn:thresher")
        || [activiti::FAMILY, camunda8::ZEEBE].iter().any(|it| it.contains(&namespace))
}

/// Sets one variable to another, whose name need not be valid in any language.
pub(crate) fn copy(target: Name, source: Name) -> Mapping {
    Mapping::new(target, Expression::variable(source))
}
