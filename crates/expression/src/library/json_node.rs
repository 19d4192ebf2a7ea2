//! The methods of Spin's and of Jackson's JSON nodes. A node is any value here, and where a method
//! needs a list or a map, text is read as JSON. A parameter `node` may be the null that an earlier
//! method has given for a missing node.

use thresher_data_plane::{Map, Typed, Value, json};

use super::{ANY, BOOLEAN, Call, Function, LIST, NUMBER, TEXT, def, java, juel};
use crate::error::{Outcome, excerpt};

pub(super) const METHODS: &[Function] = &[
    def("prop(this, name)", ANY, |call| {
        let name = juel::to_text(call.meter, call.value(1))?;
        let found = child(&container(call)?, &name).cloned().map(as_node);
        found.ok_or_else(|| call.refuses(format_args!("finds no property `{}`", excerpt(&name))))
    }),
    def("hasProp(node, name)", BOOLEAN, |call| Ok(entry(call)?.is_some().into())),
    def("elements(this)", LIST, elements),
    def("elementList(this)", LIST, elements),
    def("fieldNames(this)", LIST, |call| {
        super::map::keys(&Call { arguments: &[container(call)?], ..*call })
    }),
    def("jsonPath(this, path)", ANY, json_path),
    def("element(node)", ANY, |call| Ok(call.passed_on(0).clone())),
    def("value(node)", ANY, |call| Ok(call.value(0).clone())),
    def("mapTo(this, class)", ANY, container),
    def("stringValue(node)", TEXT, |call| Ok(call.text(0)?.clone().into())),
    def("numberValue(node)", NUMBER, |call| Ok(call.number(0)?.into())),
    def("boolValue(node)", BOOLEAN, |call| {
        call.value(0).as_bool().map(Value::from).ok_or_else(|| call.needs(0, "a boolean"))
    }),
    def("isArray(node)", BOOLEAN, |call| Ok(call.value(0).as_list().is_some().into())),
    def("isObject(node)", BOOLEAN, |call| Ok(call.value(0).as_map().is_some().into())),
    def("isValue(node)", BOOLEAN, |call| {
        Ok((!matches!(call.value(0), Value::List(_) | Value::Map(_))).into())
    }),
    def("isString(node)", BOOLEAN, |call| Ok(call.value(0).as_str().is_some().into())),
    def("isTextual(node)", BOOLEAN, |call| Ok(call.value(0).as_str().is_some().into())),
    def("isNumber(node)", BOOLEAN, |call| Ok(call.value(0).as_number().is_some().into())),
    def("isBoolean(node)", BOOLEAN, |call| Ok(call.value(0).as_bool().is_some().into())),
    def("isNull(node)", BOOLEAN, |call| Ok(call.value(0).is_null().into())),
    def("isMissingNode(node)", BOOLEAN, |call| Ok(call.value(0).is_null().into())),
    def("path(node, key)", ANY, |call| Ok(entry(call)?.map(as_node).into())),
    def("at(node, pointer)", ANY, |call| {
        let keys =
            call.text(1)?.split('/').skip(1).map(|it| it.replace("~1", "/").replace("~0", "~"));
        Ok(descend(&container(call)?, keys).into())
    }),
    def("has(node, key)", BOOLEAN, |call| Ok(entry(call)?.is_some().into())),
    def("hasNonNull(node, key)", BOOLEAN, |call| {
        Ok(entry(call)?.is_some_and(|it| !it.is_null()).into())
    }),
    def("textValue(node)", TEXT, |call| Ok(call.value(0).as_str().into())),
    def("asText(node, default?)", TEXT, |call| match call.value(0) {
        Value::List(_) | Value::Map(_) => Ok("".into()),
        value => {
            Ok(juel::to_text(call.meter, if value.is_null() { call.value(1) } else { value })?
                .into())
        }
    }),
    def("asInt(node, default?)", NUMBER, as_whole),
    def("asLong(node, default?)", NUMBER, as_whole),
    def("asDouble(node, default?)", NUMBER, as_number),
    def("asBoolean(node, default?)", BOOLEAN, |call| {
        Ok(Value::Bool(match call.value(0) {
            Value::Bool(truth) => *truth,
            Value::Number(number) => !number.is_zero(),
            other => {
                other.as_str().and_then(|it| it.trim().parse().ok()).or(call.value(1).as_bool())
                    == Some(true)
            }
        }))
    }),
];

/// Whether it was declared as JSON, and so is JSON as text too.
pub(crate) fn is_json(value: &Value) -> bool {
    value.as_typed().is_some_and(|it| it.type_name().eq_ignore_ascii_case("json"))
}

/// A list or a map as JSON. Anything else stays as it is.
pub(crate) fn as_node(value: Value) -> Value {
    match value.plain() {
        Value::List(_) | Value::Map(_) if !is_json(&value) => {
            Typed::new("Json", Map::new(), value).into()
        }
        _ => value,
    }
}

/// Spin's `S`.
pub(super) fn read(call: &Call) -> Outcome {
    match call.value(0) {
        Value::Text(_) => json::parse(call.text(0)?)
            .map(as_node)
            .map_err(|why| call.refuses(format_args!("needs JSON: {why}"))),
        _ => Ok(as_node(call.passed_on(0).clone())),
    }
}

fn container(call: &Call) -> Outcome {
    let is_json_text =
        call.value(0).as_str().is_some_and(|it| it.trim_start().starts_with(['{', '[']));
    Ok(if is_json_text { read(call)?.into_plain() } else { call.value(0).clone() })
}

fn child<'v>(parent: &'v Value, key: &str) -> Option<&'v Value> {
    match parent.plain() {
        Value::List(items) => items.get(key.parse::<usize>().ok()?),
        other => other.as_map()?.get(key),
    }
}

fn entry(call: &Call) -> Outcome<Option<Value>> {
    Ok(child(&container(call)?, &juel::to_text(call.meter, call.value(1))?).cloned())
}

fn descend(top: &Value, mut keys: impl Iterator<Item = impl AsRef<str>>) -> Option<Value> {
    keys.try_fold(top, |parent, key| child(parent, key.as_ref())).cloned().map(as_node)
}

fn elements(call: &Call) -> Outcome {
    Some(container(call)?)
        .filter(|it| it.as_list().is_some())
        .ok_or_else(|| call.needs(0, "a list"))
}

/// The paths that name one node, such as `$.lines[0]['unit price']`.
fn json_path(call: &Call) -> Outcome {
    let path = call.text(1)?;
    if path.contains(['*', '?', ':', ',', '(']) || path.contains("..") {
        return Err(call.refuses("takes only a path of names and indexes"));
    }
    let keys = path.trim_start_matches('$').split(['.', '[', ']']).filter(|it| !it.is_empty());
    let found = descend(&container(call)?, keys.map(|it| it.trim_matches(['\'', '"'])));
    found.ok_or_else(|| call.refuses(format_args!("finds nothing at `{}`", excerpt(path))))
}

/// Jackson gives its default for whatever is no number.
fn as_number(call: &Call) -> Outcome {
    let own = match call.value(0) {
        Value::Bool(truth) => Some(i64::from(*truth).into()),
        Value::Null => None,
        other => juel::to_number(call.meter, other).ok(),
    };
    own.map_or_else(|| juel::to_number(call.meter, call.value(1)), Ok).map(Value::from)
}

fn as_whole(call: &Call) -> Outcome {
    java::as_whole(&Call { arguments: &[as_number(call)?], ..*call }, 0).map(Value::from)
}
