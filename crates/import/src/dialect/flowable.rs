//! What Flowable, and Activiti since they parted, added to the extensions that they share.

use thresher_data_plane::{Number, Time, Value};
use thresher_expression::Expression;
use thresher_model::{Activity, DataObject, FieldKind, Results, Work};
use thresher_model::{
    DecisionBinding, Event, Flow, Formula, MultiInstance, Position, TimerKind, Trigger,
};

use super::Dialect;
use super::activiti::{ACTIVITI, FLOWABLE, juel};
use crate::Effect;
use crate::cursor::Vendor;
use crate::cursor::{Namespaces, Place, Tag, Text};
use crate::standard::data;
use crate::standard::marker;

const BOTH: Namespaces = &[FLOWABLE, ACTIVITI];

/// Flowable takes an aggregation's `variable` in whatever namespace is the default.
const VARIABLE: Namespaces = &[FLOWABLE, ACTIVITI, crate::BPMN, ""];

pub(super) struct Flowable;

impl Dialect for Flowable {
    fn data_object(&self, tag: Tag<'_>, object: &mut DataObject) {
        if let Some(text) = tag.extension(BOTH, "value").and_then(Tag::text) {
            object.initial = typed(text, &data::field(tag).kind);
        }
    }

    fn activity(&self, tag: Tag<'_>, activity: &mut Activity) {
        if let Work::Call(call) = &mut activity.work {
            call.pass_all |=
                tag.attr_in(BOTH, "inheritVariables").and_then(Text::flag) == Some(true);
            if let Some(by) = tag.attr_in(BOTH, "calledElementType").filter(|it| it.value != "key")
            {
                by.ignore(
                    Effect::Dropped,
                    "A process is called by the id that it has in its file.",
                );
            }
        }
        let Some(tag) = tag.recent() else { return };
        let is_set = |name| tag.attr_in(BOTH, name).and_then(Text::flag) == Some(true);
        let mut markers = tag.standard_contents().filter(|it| marker::section(*it).is_some());
        activity.io.confined |=
            activity.sub_process_kind().is_none() && markers.any(marker::gathers_locals);
        activity.skip = skip(tag, Expression::constant(false));
        let kept = &mut activity.io.kept_in_scope;
        if is_set("useLocalScopeForResultVariable") {
            kept.extend(
                ["resultVariable", "resultVariableName"]
                    .iter()
                    .find_map(|it| tag.attr_in(BOTH, it))
                    .map(Text::to_name),
            );
        }
        let Work::Call(call) = &mut activity.work else { return };
        if is_set("useLocalScopeForOutParameters") {
            kept.extend(call.taken.iter().map(|mapping| mapping.target.clone()));
        }
        if is_set("sameDeployment") {
            call.binding = Some(DecisionBinding::Deployment);
        }
        let inherited = || Formula::from("${execution.processBusinessKey}");
        let key = tag
            .attr_in(BOTH, "businessKey")
            .map(juel)
            .or(is_set("inheritBusinessKey").then(inherited));
        call.business_key = key.or(call.business_key.take());
    }

    fn flow(&self, tag: Tag<'_>, flow: &mut Flow) {
        let otherwise =
            flow.condition.as_deref().map_or_else(|| Expression::constant(true), Expression::clone);
        flow.condition = tag.recent().and_then(|it| skip(it, otherwise)).or(flow.condition.take());
    }

    fn multi_instance(&self, tag: Tag<'_>, marker: &mut MultiInstance) {
        if tag.recent().is_none()
            || !matches!(super::vendor(tag.file()), Vendor::Flowable | Vendor::Activiti)
        {
            return;
        }
        let holder = tag.extension(BOTH, "collection");
        if let Some(parser) = holder
            .and_then(|it| it.attr_in(BOTH, "class").or(it.attr_in(BOTH, "delegateExpression")))
        {
            parser.ignore(Effect::Dropped, "Make the list in a task before it.");
        }
        let inner = |name| holder?.children_in(BOTH, name).find_map(Tag::text);
        let written = inner("expression").or_else(|| inner("string")).map(juel);
        let is_computed = |it: &Formula| written.is_some() || it.to_string().contains('{');
        if let Some(collection) = written.clone().or(marker.collection.clone()).filter(is_computed)
        {
            marker.collection = Some(Expression::clone(&collection).dereferenced().into());
        }
    }

    fn definition(&self, tag: Tag<'_>, event: &mut Event) {
        let Some(tag) = tag.recent() else { return };
        let starts_instance = event.position == Position::Start
            && tag.parent().and_then(Tag::parent).is_some_and(|it| it.kind() == "process");
        match event.triggers.last_mut() {
            Some(Trigger::Terminate) => {
                event.terminates_all =
                    tag.attr_in(BOTH, "terminateAll").and_then(Text::flag) == Some(true);
            }
            Some(Trigger::Timer(timer)) => {
                if let Some(end) = tag
                    .child("timeCycle")
                    .filter(|_| timer.kind == TimerKind::Cycle)
                    .and_then(|it| it.attr_in(BOTH, "endDate"))
                {
                    timer.formula = Expression::list(
                        [&timer.formula, &juel(end)].map(|it| Expression::clone(it)),
                    )
                    .into();
                }
            }
            Some(Trigger::Signal(name)) => {
                let scope = tag
                    .attr("signalRef")
                    .and_then(Text::target)
                    .and_then(|it| it.attr_in(BOTH, "scope"));
                if scope.is_some_and(|it| it.value == "processInstance") && !starts_instance {
                    // Under this name, only the instance's own throws and waits meet.
                    *name = Formula::from(&*format!("{}@${{execution.processInstanceId}}", **name));
                }
            }
            _ => {}
        }
    }

    fn results(&self, tag: Tag<'_>) -> Vec<Results> {
        tag.extensions(BOTH, "variableAggregation").filter_map(aggregation).collect()
    }
}

/// A `skipExpression` counts only where a variable has switched those on.
fn skip(tag: Tag<'_>, otherwise: Expression) -> Option<Formula> {
    let expression = Expression::clone(&juel(tag.attr_in(BOTH, "skipExpression")?));
    let is_on = Formula::from(
        "${var:eq(_FLOWABLE_SKIP_EXPRESSION_ENABLED, true) || var:eq(_ACTIVITI_SKIP_EXPRESSION_ENABLED, true)}",
    );
    Some(Expression::branch(Expression::clone(&is_on), expression, otherwise).into())
}

fn typed(text: Text<'_>, kind: &FieldKind) -> Option<Value> {
    match kind {
        FieldKind::Boolean => text.flag().map(Value::from),
        FieldKind::Date => text.parsed::<Time>("an ISO 8601 date").map(Value::from),
        FieldKind::Number => Number::parse(text.value).map(Value::from).or_else(|| {
            text.error(
                "bad-value",
                format!("has {}, which is not a number", text.shown()),
                "Write a number.",
            );
            None
        }),
        _ => Some(text.value.into()),
    }
}

/// A list with a map of the named variables for each iteration.
fn aggregation(tag: Tag<'_>) -> Option<Results> {
    let target = if is_plain(tag) { tag.required("target") } else { tag.attr("target") };
    if tag.attr("class").or(tag.attr("delegateExpression")).is_none()
        && tag.children_in(VARIABLE, "variable").next().is_none()
    {
        let fault = "has a variableAggregation that names no variable".to_owned();
        tag.error("unsupported", fault, "Add a `<variable source=…>` for each one to gather.");
    }
    let (mut items, mut entries) = (Vec::new(), Vec::new());
    for variable in tag.children_in(VARIABLE, "variable").filter(|it| is_plain(*it)) {
        if let Some(source) = variable.attr("sourceExpression") {
            let value = Expression::clone(&juel(source));
            entries.extend(variable.required("target").map(|target| (target.to_name(), value)));
        } else if let Some(source) = variable.required("source") {
            items.push(source.to_name());
            let target = variable.attr("target").unwrap_or(source);
            entries.push((target.to_name(), Expression::variable(source.value).or_null()));
        }
    }
    let value = Some(Expression::map(entries).into());
    Some(Results::array_of(target?.to_name(), items, value))
}

fn is_plain(tag: Tag<'_>) -> bool {
    let custom =
        ["class", "delegateExpression", "targetExpression"].iter().find_map(|it| tag.attr(it));
    if let Some(custom) = custom {
        let fault = format!(
            "aggregates with {}, and only a plain variableAggregation is run",
            custom.shown()
        );
        custom.error(
            "unsupported",
            fault,
            "Use fixed targets, and reshape the list in a later task.",
        );
    }
    custom.is_none()
}
