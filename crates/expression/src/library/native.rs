//! What the native language offers.

use jiff::tz::Offset;
use smallvec::SmallVec;
use thresher_data_plane::{Name, Rounding, TimeForm, Value, Zone};

use super::{
    ANY, Access, BOOLEAN, Call, Function, LIST, Library, NUMBER, OTHER, TEXT, def, list, map,
    number, operator, paged, pattern, temporal, text,
};
use crate::error::Outcome;

pub(crate) static ADD: Function =
    def("+", NUMBER.or(TEXT).or(LIST), add).closed().paged(2, paged::concatenate);
pub(crate) static SUBTRACT: Function = def("-", NUMBER, |call| on_clock(call, operator::subtract));

pub(crate) static LIBRARY: Library = Library(&[&[
    def("has(path)", BOOLEAN, has).reading(Access::Path),
    def("len(value)", NUMBER, list::size).paged(1, paged::length),
    def("contains(whole, part)", BOOLEAN, contains).paged(2, paged::contains),
    def("string(value)", TEXT, |call| Ok(text::shown(call.meter, call.value(0))?.into())),
    def("number(value)", NUMBER, number::parse),
    def("time(value)", OTHER, temporal::any_time),
    def("duration(value)", OTHER, temporal::duration),
    def("now()", OTHER, temporal::now),
    def("sum(items...)", NUMBER, list::sum).paged(1, paged::reduce),
    def("min(items...)", ANY, list::min).paged(1, paged::reduce),
    def("max(items...)", ANY, list::max).paged(1, paged::reduce),
    def("abs(number)", NUMBER, number::abs),
    def("floor(number, places?)", NUMBER, |call| number::round(call, Rounding::Floor)),
    def("ceil(number, places?)", NUMBER, |call| number::round(call, Rounding::Ceiling)),
    def("round(number, places?)", NUMBER, |call| number::round(call, Rounding::HalfUp)),
    def("append(list, items...)", LIST, list::append).paged(usize::MAX, paged::append),
    def("chunks(list, size)", LIST, list::chunks).paged(2, paged::chunks),
    def("flatten(list)", LIST, flatten).paged(1, paged::flatten),
    def("groups(list, key)", OTHER, list::groups),
    def("range(end)", LIST, |call| range(call, 0, call.whole(0)?)),
    def("range(start, end)", LIST, |call| range(call, call.whole(0)?, call.whole(1)?)),
    def("slice(list, start, end?)", LIST, slice).paged(3, |call, _| slice(call)),
    def("reverse(list)", LIST, list::reverse),
    def("sort(list)", LIST, list::sort),
    def("distinct(list)", LIST, list::union),
    def("keys(map)", LIST, map::keys),
    def("values(map)", LIST, map::values),
    def("merge(maps...)", OTHER, map::merge),
    def("join(list, separator)", TEXT, |call| text::join(call, call.list(0)?, call.text(1)?)),
    def("split(text, separator)", LIST, text::split),
    def("lower(text)", TEXT, text::lower),
    def("upper(text)", TEXT, text::upper),
    def("trim(text)", TEXT, text::trim),
    def("startsWith(text, start)", BOOLEAN, text::starts_with),
    def("endsWith(text, end)", BOOLEAN, text::ends_with),
    def("replace(text, old, new)", TEXT, text::replace),
    def("matches(text, pattern)", BOOLEAN, pattern::matches),
]]);

fn add(call: &Call) -> Outcome {
    match call.pair() {
        (Value::List(_), Value::List(_)) => list::joined(call),
        _ => on_clock(call, operator::add),
    }
}

/// Gives a date its midnight where hours are added or taken away, which a date would lose.
fn on_clock(call: &Call, operate: fn(&Call) -> Outcome) -> Outcome {
    let has_hours = |value: &Value| matches!(value, Value::Duration(by) if by.exact().as_nanos() % 86_400_000_000_000 != 0);
    if ![call.value(0), call.value(1)].into_iter().any(has_hours) {
        return operate(call);
    }
    let arguments = &[call.value(0), call.value(1)].map(|value| match value {
        Value::Time(date) if date.form() == TimeForm::Date => {
            let zone = call.context.zone();
            if zone == Zone::UTC { date.at_offset(Offset::UTC) } else { date.in_zone(zone) }.into()
        }
        other => other.clone(),
    });
    operate(&Call { arguments, ..*call })
}

/// The name and the keys in a path such as `order.lines[0]["unit price"]`.
pub(crate) fn path_parts(mut path: &str) -> impl Iterator<Item = Name> {
    std::iter::from_fn(move || {
        path = path.trim_start_matches(['.', '[', ']']);
        let (part, rest) = match path.chars().next()? {
            quote @ ('"' | '\'' | '`') => path[1..].split_once(quote)?,
            _ => path.split_at(path.find(['.', '[', ']']).unwrap_or(path.len())),
        };
        path = rest;
        Some(part.into())
    })
}

fn has(call: &Call) -> Outcome {
    let parts: SmallVec<[Name; 6]> = path_parts(call.text(0)?).collect();
    let Some((root, keys)) = parts.split_first() else { return Ok(false.into()) };
    let leads_on = |value: Value, keys: &[Name]| {
        let end = keys.iter().try_fold(&value, |value, key| match value.plain() {
            Value::List(items) => items.get(key.parse::<usize>().ok()?),
            other => other.as_map()?.get(key),
        });
        end.is_some()
    };
    match (call.context.get_paged(root), keys) {
        (Some(Value::Paged(list)), [index, rest @ ..]) => {
            let pages = paged::Pages { context: call.context, meter: call.meter };
            let item = pages.get(&list, index.parse().unwrap_or(u64::MAX))?;
            return Ok(item.is_some_and(|item| leads_on(item, rest)).into());
        }
        (Some(variable), _) => return Ok(leads_on(variable, keys).into()),
        (None, _) => {}
    }
    // A source cannot index a list, so it is asked for the list where a key may be an index.
    let indexes = keys.iter().enumerate().filter(|(_, key)| key.parse::<usize>().is_ok());
    let mut cuts = [keys.len()].into_iter().chain(indexes.map(|(at, _)| at).take(1));
    let found = cuts.find_map(|at| Some((call.context.source(root, &keys[..at])?, &keys[at..])));
    Ok(found.is_some_and(|(value, rest)| leads_on(value, rest)).into())
}

fn contains(call: &Call) -> Outcome {
    match call.value(0) {
        Value::Text(_) => text::contains(call),
        Value::List(_) => list::contains(call),
        Value::Map(_) => map::has_key(call),
        _ => Err(call.needs(0, "text, a list or a map")),
    }
}

fn flatten(call: &Call) -> Outcome {
    let items = call.list(0)?;
    match items.iter().position(Value::is_null) {
        Some(index) if items.iter().any(|item| item.as_list().is_some()) => {
            Err(list::null_among_lists(call, index))
        }
        _ => list::flatten(call, 1),
    }
}

fn range(call: &Call, start: i64, end: i64) -> Outcome {
    call.meter.reserve_items(end.saturating_sub(start).max(0).try_into().unwrap_or(usize::MAX))?;
    paged::numbers(call, start..end)
}

fn slice(call: &Call) -> Outcome {
    let end = call.optional(2, Call::count)?.unwrap_or(usize::MAX);
    list::part(call, call.count(1)?, end)
}
