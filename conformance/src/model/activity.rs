//! From a plan to processes: an activity, its marker and what is attached to it.

use thresher_data_plane::Name;
use thresher_model::{
    Activity, AdHoc, Behavior, Call, ComplexBehavior, Event, Flow, Gateway, Job, Loop, Message,
    MultiInstance, Position, Results, SubProcessKind, Trigger, UserTask,
};
use thresher_runtime::IterationKind;

use super::NOTE;
use super::draw::{ModelWriter, PLANNED_ERROR, data_objects, formula, keyed};
use super::plan::{
    self, BehaviorKind, Cause, Compensation, Ending, JobFault, Repeat, ResultKind, Scope, Step,
    Visits, Work,
};

/// A collection's elements count from here, so that none is its own ordinal.
const FIRST_ITEM: u64 = 100;

/// Returns the element at which its paths have met again.
pub(super) fn draw(writer: &mut ModelWriter<'_>, from: Name, step: &Step) -> Name {
    let id = step.id;
    match step.visits {
        Visits::Once => visit(writer, Some(from), step),
        Visits::Again => {
            let forget =
                writer.then(from, Activity::script(format!("forget{id}"), step.value(), "null"));
            let last = visit(writer, Some(forget.clone()), step);
            let lap = writer.then(last, counter(format!("lap{id}"), step.laps()));
            let choice = writer.then(lap, Gateway::exclusive(format!("again{id}")));
            let is_first = formula(format!("{} % 2 == 1", step.laps()));
            writer.body.flows.push(Flow::new(choice.clone(), forget).when(is_first));
            writer.then(choice, Activity::task(format!("enough{id}")))
        }
        Visits::Twin => {
            let (mut double, mut halve) =
                (Activity::task(format!("double{id}")), Activity::task(format!("halve{id}")));
            (double.completion_quantity, halve.start_quantity) = (2, 2);
            let double = writer.then(from, double);
            let last = visit(writer, Some(double), step);
            writer.then(last, halve)
        }
    }
}

fn visit(writer: &mut ModelWriter<'_>, from: Option<Name>, step: &Step) -> Name {
    let mut activity = bare(writer, step);
    if let Some(repeat) = step.repeat {
        activity = marked(activity, step, repeat);
    }
    if let Some(compensation) = step.compensation {
        let id = format!("undo{}", step.id);
        let mut handler = match compensation {
            Compensation::Count => counter(id, step.undone()),
            Compensation::Job => Activity::service(id),
        };
        handler.for_compensation = true;
        activity = activity.compensated_by(writer.add(handler));
    }
    let host = writer.add(activity);
    from.map(|from| writer.link(from, host.clone()));
    let exits = boundaries(writer, step, &host);
    if exits.is_empty() {
        return host;
    }
    let merge = writer.then(host, Gateway::exclusive(format!("merge{}", step.id)));
    exits.into_iter().fold(merge, |merge, exit| writer.link(exit, merge))
}

fn counter(id: String, variable: String) -> Activity {
    Activity::script(id, variable.as_str(), formula(format!("{variable} + 1")))
}

/// Returns the ends of the paths that replace the activity's own.
fn boundaries(writer: &mut ModelWriter<'_>, step: &Step, host: &Name) -> Vec<Name> {
    let id = step.id;
    let mut exits = Vec::new();
    for guard in &step.guards {
        let last = writer.guard(*guard, Position::Boundary(host.clone()));
        exits.extend(last.filter(|_| guard.interrupting));
    }
    let planned = match (step.fault(), step.inner().map(|scope| scope.ending)) {
        (Some(JobFault::LastThrows), _) | (_, Some(Ending::Error)) => {
            Some(Trigger::error(PLANNED_ERROR))
        }
        (_, Some(Ending::Cancel)) => Some(Trigger::Cancel),
        _ => None,
    };
    exits.extend(
        planned.map(|it| writer.add(Event::boundary(format!("abort{id}"), host.clone(), it))),
    );
    if let Some(behavior) = step.repeat.and_then(|it| it.behavior).filter(|it| it.is_caught) {
        let mut event = Event::boundary(format!("heard{id}"), host.clone(), thrown(id, behavior));
        event.interrupting = behavior.interrupting;
        let event = writer.add(event);
        let last = writer.then(event, counter(format!("count{id}"), step.events()));
        exits.extend(behavior.interrupting.then_some(last));
    }
    exits
}

fn thrown(id: u64, behavior: plan::Behavior) -> Trigger {
    match (behavior.cause, behavior.is_caught) {
        // Other instances of the model must not hear it.
        (Cause::Signal, true) => Trigger::Signal(formula(format!("who + \"b{id}\""))),
        (Cause::Signal, false) => Trigger::signal("s0"),
        (Cause::Escalation, true) => Trigger::escalation(format!("b{id}")),
        (Cause::Escalation, false) => Trigger::escalation("alarm"),
        (Cause::Error, _) => Trigger::error(format!("b{id}")),
        _ => Trigger::Message(keyed(format!("b{id}"), "path")),
    }
}

/// An expression for the ordinals of one run, read from its item where it has one.
fn path(step: &Step) -> String {
    match step.repeat {
        None => "path".to_owned(),
        Some(Repeat { variant: true, kind, .. }) if kind != IterationKind::Loop => {
            format!("path + \"/\" + string(item - {FIRST_ITEM})")
        }
        Some(_) => "path + \"/\" + string(loopCounter)".to_owned(),
    }
}

fn summary(scope: &Scope) -> String {
    let names = scope.variables().into_iter().map(|(name, _)| format!(", {name}"));
    format!("[path{}]", names.collect::<String>())
}

fn bare(writer: &mut ModelWriter<'_>, step: &Step) -> Activity {
    let (id, path, output) = (step.element(), path(step), step.output());
    let stamp = format!("\"{id}\" + {path}");
    let (kind, scope) = match &step.work {
        Work::Pass => return Activity::task(id).output(output, formula(stamp)),
        Work::Script => {
            return Activity::script(id, output, formula(format!("1 / one > 0 ? {stamp} : null")));
        }
        Work::Job { has_input: false, .. } => {
            let mut task = Activity::service(id);
            task.global_task = step.id.is_multiple_of(4).then(|| "errand".into());
            return task;
        }
        Work::Job { .. } => {
            let job = Job::on(id.as_str()).timeout(std::time::Duration::from_secs(3600).into());
            return Activity::job(id, job).input("stamp", formula(stamp));
        }
        Work::Send => {
            let send = Activity::send(id, Message::named(NOTE));
            let send = send.input("note", formula(format!("who + {stamp}")));
            return send.output(output, formula(stamp));
        }
        Work::Receive => return Activity::receive(id.as_str(), keyed(id.clone(), &path)),
        Work::User => return Activity::user(id, UserTask::default().users("[\"ann\", \"bo\"]")),
        Work::Call(scope) => {
            let callee = format!("callee{}", scope.id);
            writer.process(&callee, scope);
            let call = Call::new(callee).pass("path", formula(path)).pass("who", "who");
            return Activity::call(id, call.pass("one", 1).take(output, formula(summary(scope))));
        }
        Work::Embedded(scope) => (SubProcessKind::Embedded, scope),
        Work::Transaction(scope) => (SubProcessKind::Transaction, scope),
        Work::AdHoc { scope, sequential, ends_on_first, awaits_remaining } => {
            let mut declared = AdHoc::default();
            (declared.sequential, declared.await_remaining) = (*sequential, *awaits_remaining);
            declared.completion = ends_on_first.then(|| formula("1 / one > 0"));
            (SubProcessKind::AdHoc(declared), scope)
        }
    };
    let mut inner = writer.inner();
    let body = if let SubProcessKind::AdHoc(_) = kind {
        scope.steps().into_iter().for_each(|step| drop(visit(&mut inner, None, step)));
        inner.body
    } else {
        inner.scope(scope)
    };
    let container = Activity::container(id, kind, body).input("path", formula(path));
    data_objects(scope).fold(container.output(output, formula(summary(scope))), Activity::data)
}

/// Its expressions divide by the variable `one`, so setting that to zero makes them fail.
fn marked(activity: Activity, step: &Step, repeat: Repeat) -> Activity {
    let width = repeat.width;
    let results = repeat.result_kind.map(|result_kind| match result_kind {
        ResultKind::Array => Results::array(step.value(), step.output()),
        ResultKind::Map => Results::map(step.value(), step.output(), "string(loopCounter / one)"),
    });
    if repeat.kind == IterationKind::Loop {
        let is_capped = width > 0 && step.id.is_multiple_of(3);
        let bound = if is_capped { width + 1 } else { width };
        let mut marker = Loop::new(formula(format!("loopCounter / one < {bound}")));
        marker.maximum = is_capped.then_some(width as i64);
        marker.test_before = repeat.variant;
        marker.results.extend(results);
        return activity.standard_loop(marker);
    }
    let mut marker = MultiInstance::times(formula(format!("{width} / one")));
    if repeat.variant {
        let items: Vec<_> = (FIRST_ITEM..FIRST_ITEM + width).collect();
        (marker.collection, marker.item) =
            (Some(formula(format!("{items:?}"))), Some("item".into()));
        marker.cardinality = None;
    }
    marker.sequential = repeat.kind == IterationKind::MiSequential;
    marker.max_concurrency = repeat.window.map(|limit| formula(limit.to_string()));
    marker.tolerated_failures = repeat.tolerance.map(|count| formula(count.to_string()));
    marker.completion =
        repeat.quorum.map(|it| formula(format!("numberOfCompletedInstances / one >= {it}")));
    marker.results.extend(results);
    marker.behavior = repeat.behavior.map_or(Behavior::All, |behavior| {
        let event = thrown(step.id, behavior);
        match behavior.when {
            BehaviorKind::Every => Behavior::None(event),
            BehaviorKind::First => Behavior::One(event),
            BehaviorKind::EvenOrdinals => {
                Behavior::Complex(vec![ComplexBehavior::new("loopCounter / one % 2 == 0", event)])
            }
        }
    });
    activity.multi_instance(marker)
}
