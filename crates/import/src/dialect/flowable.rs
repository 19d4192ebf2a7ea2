//! What Flowable, and Activiti since they parted, added to the extensions that they share.

use thresher_data_plane::{Number, Time, Value};
use thresher_expression::Expression;
use thresher_model::{Activity, DataObject, FieldKind, Results, Work};

use super::Dialect;
use super::activiti::{ACTIVITI, FLOWABLE, juel};
use crate::cursor::{Namespaces, Place, Tag, Text};
use crate::standard::data;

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
                by.ignore("A process is called by the id that it has in its file.");
            }
        }
    }

    fn results(&self, tag: Tag<'_>) -> Vec<Results> {
        tag.extensions(BOTH, "variableAggregation").filter_map(aggregation).collect()
    }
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
