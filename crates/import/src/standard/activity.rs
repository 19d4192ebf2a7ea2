use thresher_model::{Activity, AdHoc, Call, FormField, Mapping, SubProcess, SubProcessKind, Work};

use super::association::{self, Ports};
use super::{body, data, marker, work};
use crate::Effect;
use crate::cursor::{Place, Tag, Text};
use crate::dialect::{DIALECTS, copy};

pub(super) fn read(tag: Tag<'_>, depth: usize) -> Activity {
    let mut activity = Activity::task(tag.id());
    activity.name = tag.label();
    activity.documentation = tag.documentation();
    activity.tag = Some(tag.kind().into());
    activity.for_compensation = tag.flag("isForCompensation").unwrap_or(false);
    let quantity = |name| tag.attr(name).and_then(|it| it.parsed("a whole number from 1"));
    activity.start_quantity = quantity("startQuantity").unwrap_or(1);
    activity.completion_quantity = quantity("completionQuantity").unwrap_or(1);
    activity.work = match tag.kind() {
        "subProcess" | "transaction" | "adHocSubProcess" => {
            Work::SubProcess(SubProcess::new(sub_process_kind(tag), body::read(tag, depth + 1)))
        }
        "callActivity" => call(tag, &mut activity),
        kind => work::of_task(tag, kind),
    };

    let mut ports = Ports::of(tag);
    activity.markers = marker::read(tag, &mut ports);
    activity.io = association::io(tag, &ports);
    data::add_held(tag, &mut activity.io.data);
    match &mut activity.work {
        Work::Call(call) => match_by_name(call, &ports, &activity.io.inputs),
        Work::User(task) if task.form.is_empty() => task.form = form(&ports),
        _ => {}
    }
    DIALECTS.iter().for_each(|dialect| dialect.activity(tag, &mut activity));
    activity
}

fn sub_process_kind(tag: Tag<'_>) -> SubProcessKind {
    let triggered = tag.flag("triggeredByEvent").unwrap_or(false);
    if triggered && tag.kind() != "subProcess" {
        let fault = format!("is a `<{}>`, which cannot be triggered by an event", tag.kind());
        tag.error("bad-value", fault, "Remove triggeredByEvent, or make it a subProcess.");
    }
    match tag.kind() {
        _ if triggered => SubProcessKind::Event,
        "transaction" => SubProcessKind::Transaction,
        "adHocSubProcess" => SubProcessKind::AdHoc(ad_hoc(tag)),
        _ => SubProcessKind::Embedded,
    }
}

fn ad_hoc(tag: Tag<'_>) -> AdHoc {
    let mut ad_hoc = AdHoc::default();
    let ordering = tag.attr("ordering");
    ad_hoc.sequential = ordering
        .and_then(|it| it.one_of(&[("Parallel", false), ("Sequential", true)]))
        == Some(true);
    ad_hoc.await_remaining = tag.flag("cancelRemainingInstances") == Some(false);
    ad_hoc.completion = tag.child_text("completionCondition").map(Text::expression);
    ad_hoc
}

fn call(tag: Tag<'_>, activity: &mut Activity) -> Work {
    let standard = tag.attr("calledElement");
    let named = DIALECTS.iter().find_map(|dialect| dialect.called_element(tag));
    if let Some(overruled) =
        standard.filter(|it| named.is_some_and(|named| named.value != it.value))
    {
        overruled
            .ignore(Effect::Harmless, "Remove it: the extension names the process that is called.");
    }
    let Some(called) = named.or_else(|| tag.required("calledElement")) else {
        return Work::Call(Call::new(tag.id()));
    };
    if named.is_none()
        && let Some(kind) = called.target().and_then(work::of_global)
        && let Some(global) = called.definition("a global task", |_| true)
    {
        activity.global_task = Some(global.id());
        return work::of_task(global, kind);
    }
    let process = called.target().filter(|it| it.kind() == "process");
    let mut call = Call::new(process.map_or_else(|| called.unprefixed().into(), Tag::id));
    if called.is_marked() {
        call.process = called.template();
    }
    Work::Call(call)
}

/// The child gets the call's data inputs, and returns its data outputs, under their own names.
fn match_by_name(call: &mut Call, ports: &Ports<'_>, associated: &[Mapping]) {
    let declared = ports.inputs.iter().map(|input| input.name_or_id());
    let passed = declared.chain(associated.iter().map(|input| input.target.clone()));
    let by_name = |name: thresher_data_plane::Name| copy(name.clone(), name).optional();
    call.passed = data::distinct(passed).into_iter().map(by_name).collect();
    let taken = ports.outputs.iter().map(|output| output.name_or_id());
    call.taken = data::distinct(taken).into_iter().map(by_name).collect();
}

fn form(ports: &Ports<'_>) -> Vec<FormField> {
    let field = |output: &Tag<'_>| {
        let mut field = data::field(*output);
        field.required = !ports.is_optional(*output);
        field
    };
    ports.outputs.iter().map(field).collect()
}
