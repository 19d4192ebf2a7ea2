//! FEEL's functions of contexts, which are maps.

use thresher_data_plane::{MAX_DEPTH, Map, Name, Value, ValueTooLarge};

use crate::error::{EvalError, Outcome};
use crate::library::{ANY, Call, Function, LIST, OTHER, def, list, map};

pub(super) const FUNCTIONS: &[Function] = &[
    def("get value(context, key)", ANY, get_value),
    def("get value(context, keys)", ANY, get_value),
    def("get value(m, key)", ANY, get_value),
    def("get entries(context)", LIST, entries),
    def("get entries(m)", LIST, entries),
    def("context(entries)", OTHER, from_entries).of_list(),
];

pub(super) const STANDARD: &[Function] = &[
    // A call by position finds the first, which takes a key or a list of them.
    def("context put(context, keys, value)", OTHER, put),
    def("context put(context, key, value)", OTHER, |call| call.text(1).and_then(|_| put(call))),
    def("context merge(contexts)", OTHER, map::merge),
];

pub(super) const CAMUNDA: &[Function] = &[
    def("context put(context, key, value)", OTHER, put),
    def("context put(context, keys, value)", OTHER, put),
    def("put(context, key, value)", OTHER, put),
    def("context merge(contexts...)", OTHER, map::merge),
    def("put all(contexts...)", OTHER, map::merge),
];

/// The second argument, which is a key or a list of them.
fn keys(call: &Call) -> Outcome<Vec<Name>> {
    let keys = list::items_of(call.value(1));
    call.meter.spend(keys.len())?;
    let texts = keys.iter().map(|key| key.as_str().map(Name::from));
    let keys = texts.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty());
    keys.ok_or_else(|| call.needs(1, "text or a list of texts"))
}

fn get_value(call: &Call) -> Outcome {
    Ok(call.value(0).at(&keys(call)?).cloned().into())
}

fn entries(call: &Call) -> Outcome {
    let map = call.map(0)?;
    call.meter.spend(map.len() * 2)?;
    let entry = |(key, value): (&Name, &Value)| {
        Map::from_iter([("key", key.clone().into()), ("value", value.clone())])
    };
    Ok(Value::List(map.iter().map(entry).collect()))
}

fn from_entries(call: &Call) -> Outcome {
    let entry = |item: &Value| {
        let entry = item.as_map()?;
        Some((Name::from(entry.get("key")?.as_str()?), entry.get("value")?.clone()))
    };
    call.meter.spend_bytes(call.value(0).weight())?;
    let map = call.list(0)?.iter().map(entry).collect::<Option<Map>>();
    let map = map.ok_or_else(|| call.refuses("needs entries with a `key` and a `value`"))?;
    if call.is_standard() && map.len() < call.list(0)?.len() {
        return Err(call.refuses("has a key twice"));
    }
    Ok(map.into())
}

fn put(call: &Call) -> Outcome {
    fn under(call: &Call, map: Option<&Map>, keys: &[Name]) -> Outcome {
        let Some((key, deeper)) = keys.split_first() else { return Ok(call.passed_on(2).clone()) };
        let mut map = map.cloned().unwrap_or_default();
        call.meter.spend(map.len())?;
        let inner = map.get(key).and_then(Value::as_map);
        if call.is_standard() && inner.is_none() && !deeper.is_empty() {
            return Err(call.needs(1, "keys that lead through contexts"));
        }
        let value = under(call, inner, deeper)?;
        map.insert(key.clone(), value);
        Ok(map.into())
    }
    let keys = keys(call)?;
    if keys.len() > MAX_DEPTH as usize {
        return Err(EvalError::fatal(ValueTooLarge::Deep));
    }
    under(call, Some(call.map(0)?), &keys)
}
