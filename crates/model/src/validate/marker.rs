use thresher_expression::Type;

use crate::problem::{Problems, Subject};
use crate::{
    Behavior, Formula, Loop, Marker, MultiInstance, Node, NodeId, Position, Process, Results,
    Tolerance, Trigger, Work,
};

pub(super) fn check(node: &Node, marker: &Marker, problems: &mut Problems) {
    let (tag, section) = match marker {
        Marker::Loop(_) => ("standardLoopCharacteristics", "13.3.6"),
        Marker::MultiInstance(_) => ("multiInstanceLoopCharacteristics", "13.3.7"),
    };
    let mut subject = problems.about(&node.id).citing(section);
    let subject = &mut subject.at(tag);
    if node.activity().is_some_and(|activity| activity.markers.len() > 1) {
        let help = "Keep one. To repeat a fan-out, put it in a sub-process that carries the other.";
        subject.report("marker-repeated", "has two loop markers, where 0..1 are allowed", help);
    }
    if node.is_event_sub_process() {
        let help = "Its trigger starts it. Move the marker to a sub-process inside it.";
        subject.report(
            "marker-misplaced",
            "is an event sub-process, which cannot be iterated",
            help,
        );
    }
    if marker.all_results().len() > 1 {
        let help = "Keep one of the output collection, resultArray, resultMap and resultReduce.";
        subject.report("result-repeated", "declares two result strategies", help);
    }
    marker.all_results().iter().for_each(|declared| results(declared, subject));
    match marker {
        Marker::Loop(it) => standard_loop(it, subject),
        Marker::MultiInstance(it) => {
            source(it, subject);
            controls(it, subject);
            behavior(&it.behavior, subject);
        }
    }
}

fn standard_loop(marker: &Loop, subject: &mut Subject<'_>) {
    subject.typed("loopCondition", &marker.condition, Type::Boolean);
    if marker.condition.is_none() {
        subject.report(
            "loop-condition-missing",
            "is a loop with no condition, so nothing decides when it stops",
            "Add a loopCondition, or use a multi-instance marker with a loopCardinality.",
        );
    }
    if let Some(maximum) = marker.maximum.filter(|maximum| *maximum < 1) {
        let help = "Set it to 1 or more, or leave it out.";
        let fault = format!("has a loopMaximum of {maximum}");
        subject.at("loopMaximum").report("loop-maximum", fault, help);
    }
}

fn source(marker: &MultiInstance, subject: &mut Subject<'_>) {
    subject.typed("loopCardinality", &marker.cardinality, Type::WholeNumber);
    subject.typed("loopDataInputRef", &marker.collection, Type::List);
    subject.typed("completionCondition", &marker.completion, Type::Boolean);
    marker.item.iter().for_each(|item| subject.writes("inputDataItem", item));
    marker.index.iter().for_each(|index| subject.writes("elementIndexVariable", index));
    match (&marker.cardinality, &marker.collection) {
        (None, None) => subject.report(
            "count-missing",
            "is multi-instance with neither a cardinality nor an input collection",
            "Add a loopCardinality, or a loopDataInputRef with its inputDataItem.",
        ),
        (Some(_), Some(_)) => subject.report(
            "count-ambiguous",
            "is multi-instance with both a cardinality and an input collection",
            "Remove the loopCardinality or the collection.",
        ),
        _ => {}
    }
    match (&marker.collection, &marker.item) {
        (Some(_), None) if !marker.item_optional => subject.at("loopDataInputRef").report(
            "item-missing",
            "has an input collection, but no item name",
            "Add an inputDataItem, under whose name each iteration reads its element.",
        ),
        (None, Some(item)) => subject.at("inputDataItem").report(
            "collection-missing",
            format!("has the input item `{item}`, but no input collection"),
            "Add a loopDataInputRef, or remove the inputDataItem.",
        ),
        _ => {}
    }
}

fn controls(marker: &MultiInstance, subject: &mut Subject<'_>) {
    let fixed = |formula: &Option<Formula>| {
        formula.as_ref().filter(|it| it.fault().is_none())?.as_constant().cloned()
    };
    subject.typed("maxConcurrency", &marker.max_concurrency, Type::WholeNumber);
    if fixed(&marker.max_concurrency).and_then(|limit| limit.as_i64()).is_some_and(|it| it < 1) {
        let fault = "has a maxConcurrency that lets nothing run";
        subject.at("maxConcurrency").report("bad-concurrency", fault, "Set it to 1 or more.");
    }
    subject.formulas("toleratedFailures", &marker.tolerated_failures);
    if let Some(value) = fixed(&marker.tolerated_failures)
        && Tolerance::from_value(&value).is_none()
    {
        let help = "Write a count such as 3, or a percentage such as 5%.";
        let fault = format!("tolerates `{value}` failures");
        subject.at("toleratedFailures").report("bad-tolerance", fault, help);
    }
    subject.formulas("haltAfter", &marker.halt_after);
    if let Some(value) = fixed(&marker.halt_after)
        && Tolerance::from_value(&value).is_none()
    {
        let help = "Write a count such as 3, or a percentage such as 5%.";
        let fault = format!("halts after `{value}` failures");
        subject.at("haltAfter").report("bad-tolerance", fault, help);
    }
    marker.failures.iter().for_each(|name| subject.writes("failuresRef", name));
}

fn results(results: &Results, subject: &mut Subject<'_>) {
    subject.writes("loopDataOutputRef", results.name());
    results.items().iter().for_each(|item| subject.writes("outputDataItem", item));
    match results {
        Results::Array { items, value: None, .. } if items.is_empty() => {
            subject.at("loopDataOutputRef").report(
                "item-missing",
                "has an output collection, but no item name",
                "Add an outputDataItem, under whose name each iteration writes its result.",
            );
        }
        Results::Array { value, .. } => subject.formulas("outputElement", value),
        Results::Map { key, .. } => subject.formulas("key", [key]),
        Results::Reduce { .. } => {}
    }
}

fn behavior(behavior: &Behavior, subject: &mut Subject<'_>) {
    match behavior {
        Behavior::All => {}
        Behavior::None(event) | Behavior::One(event) => behavior_event(event, subject),
        Behavior::Complex(definitions) if definitions.is_empty() => subject.at("behavior").report(
            "behavior-incomplete",
            "has the behavior Complex, but no definition",
            "Add a complexBehaviorDefinition with a condition and an event.",
        ),
        Behavior::Complex(definitions) => {
            for definition in definitions {
                subject.typed("condition", [&definition.condition], Type::Boolean);
                subject.mappings("input", &definition.payload);
                behavior_event(&definition.event, subject);
            }
        }
    }
}

fn behavior_event(event: &Trigger, subject: &mut Subject<'_>) {
    subject.trigger(event);
    if !matches!(
        event,
        Trigger::Signal(_) | Trigger::Message(_) | Trigger::Escalation(_) | Trigger::Error(_)
    ) {
        let fault = format!("has a {} as its behavior event, which cannot be thrown", event.kind());
        let help = "Use a signal, a message, an escalation or an error.";
        subject.at("behavior").report("wrong-kind", fault, help);
    }
}

/// With many waits for one message at once, only a key says which of them it is for.
pub(super) fn correlation(process: &Process, id: NodeId, problems: &mut Problems) {
    let node = &process[id];
    let waits = matches!(node.work(), Some(Work::Receive { .. }))
        || node.event().is_some_and(|event| event.position == Position::Catch);
    if !waits || node.messages().all(|message| message.key.is_some()) {
        return;
    }
    let mut levels = std::iter::once(id).chain(process.around(id)).map(|level| &process[level]);
    let is_parallel =
        |it: &&Node| it.activity().and_then(|it| it.marker()).is_some_and(Marker::is_parallel);
    if let Some(fan_out) = levels.find(is_parallel) {
        problems.about(&node.id).report(
            "correlation-missing",
            format!(
                "waits for a message in every iteration of the parallel `{}`, with no correlation key",
                fan_out.id
            ),
            "Add thresher:correlationKey=\"…\", an expression that tells the iterations apart, \
             with xmlns:thresher=\"urn:thresher:bpmn:1\".",
        );
    }
}
