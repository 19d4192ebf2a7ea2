//! FEEL's list functions. Positions count from 1, or from -1 at the end.

use thresher_data_plane::Value;

use crate::error::Outcome;
use crate::library::{ANY, BOOLEAN, Call, Function, LIST, NUMBER, def, list, paged};
use crate::limits::check_items;

pub(super) const FUNCTIONS: &[Function] = &[
    def("count(list)", NUMBER, |call| Ok(length(call)?.into())).of_list().paged(1, paged::length),
    def("is empty(list)", BOOLEAN, |call| Ok((length(call)? == 0).into()))
        .of_list()
        .paged(1, paged::is_empty),
    def("list contains(list, element)", BOOLEAN, list::contains)
        .of_list()
        .paged(2, paged::contains),
    def("index of(list, match)", LIST, index_of).of_list(),
    def("min(list...)", ANY, list::min).paged(1, paged::reduce),
    def("max(list...)", ANY, list::max).paged(1, paged::reduce),
    def("all(list...)", BOOLEAN, |call| decide(call, false)).paged(1, paged::reduce),
    def("any(list...)", BOOLEAN, |call| decide(call, true)).paged(1, paged::reduce),
    def("and(list...)", BOOLEAN, |call| decide(call, false)),
    def("or(list...)", BOOLEAN, |call| decide(call, true)),
    def("sublist(list, start position, length?)", LIST, sublist)
        .of_list()
        .paged(3, |call, _| sublist(call)),
    def("append(list, items...)", LIST, list::append).of_list().paged(usize::MAX, paged::append),
    def("concatenate(lists...)", LIST, |call| of_lists(call, list::joined))
        .paged(2, paged::concatenate),
    def("insert before(list, position, newItem)", LIST, insert_before).of_list(),
    def("remove(list, position)", LIST, |call| splice(call, index(call)?, 1)).of_list(),
    def("list replace(list, position, newItem)", LIST, replace).of_list(),
    def("list replace(list, match, newItem)", LIST, replace).of_list(),
    def("reverse(list)", LIST, list::reverse).of_list(),
    def("union(list...)", LIST, |call| of_lists(call, list::union)),
    def("distinct values(list)", LIST, list::union).of_list(),
    def("duplicate values(list)", LIST, duplicates).of_list(),
    def("flatten(list)", LIST, |call| list::flatten(call, u32::MAX))
        .of_list()
        .paged(1, paged::flatten),
    def("sort(list, precedes?)", LIST, sort).of_list(),
    def("partition(list, size)", LIST, list::chunks).of_list().paged(2, paged::chunks),
];

fn length(call: &Call) -> Outcome<usize> {
    call.value(0).list_length().map(|length| length as usize).ok_or_else(|| call.needs(0, "a list"))
}

fn index(call: &Call) -> Outcome<usize> {
    let index = list::index_at(call.whole(1)?, length(call)?);
    index.ok_or_else(|| call.needs(1, "a position in the list"))
}

fn index_of(call: &Call) -> Outcome {
    let mut positions = Vec::new();
    for (index, item) in call.list(0)?.iter().enumerate() {
        if call.meter.equal(item, call.value(1))? {
            positions.push(Value::from(index + 1));
        }
    }
    Ok(positions.into())
}

/// One `decisive` item decides. Without one, an item that is no boolean leaves it unknown.
fn decide(call: &Call, decisive: bool) -> Outcome {
    let truths = call.items()?.iter().map(Value::as_bool);
    if truths.clone().any(|truth| truth == Some(decisive)) {
        return Ok(decisive.into());
    }
    Ok(truths.clone().all(|truth| truth.is_some()).then_some(!decisive).into())
}

fn sublist(call: &Call) -> Outcome {
    let end = length(call)?;
    let start = if call.count(1).is_ok_and(|position| position > end) { end } else { index(call)? };
    let length = call.optional(2, Call::count)?.unwrap_or(usize::MAX);
    list::part(call, start, start.saturating_add(length))
}

fn insert_before(call: &Call) -> Outcome {
    let end = length(call)?;
    let appends = usize::try_from(call.whole(1)?) == Ok(end + 1);
    splice(call, if appends { end } else { index(call)? }, 0)
}

/// Puts the third argument, if there is one, in the place of `removed` items.
fn splice(call: &Call, at: usize, removed: usize) -> Outcome {
    let (items, added) = (call.list(0)?, &call.arguments[2..]);
    check_items(items.len() + added.len() - removed)?;
    Ok([&items[..at], added, &items[at + removed..]].concat().into())
}

fn replace(call: &Call) -> Outcome {
    if !matches!(call.value(1), Value::Function(_)) {
        return splice(call, index(call)?, 1);
    }
    let new = call.passed_on(2);
    let items = call.list(0)?.iter();
    let replaced = items.map(|item| Ok(if call.ask(1, item, new)? { new } else { item }.clone()));
    replaced.collect::<Outcome<Vec<_>>>().map(Value::from)
}

fn sort(call: &Call) -> Outcome {
    if call.value(1).is_null() {
        return list::sort(call);
    }
    list::merge_sort(call.list(0)?, |left, right| call.ask(1, left, right)).map(Value::from)
}

/// The standard takes each single value for a list of one.
fn of_lists(call: &Call, operate: fn(&Call) -> Outcome) -> Outcome {
    let listed = |value: &Value| match value.plain() {
        Value::Null | Value::List(_) => value.clone(),
        _ if call.is_standard() => vec![value.clone()].into(),
        _ => value.clone(),
    };
    operate(&Call { arguments: &call.arguments.iter().map(listed).collect::<Vec<_>>(), ..*call })
}

fn duplicates(call: &Call) -> Outcome {
    let repeated = list::tally(call, call.list(0)?)?.into_iter().filter(|(_, count)| *count > 1);
    Ok(Value::List(repeated.map(|(item, _)| item.clone()).collect()))
}
