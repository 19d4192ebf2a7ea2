//! What is done to lists.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use thresher_data_plane::{Name, Number, Value};

use super::{Call, number, operator, paged};
use crate::error::{EvalError, Outcome};
use crate::limits::check_items;

/// The items of a list, none of null, and of any other value the value itself.
pub(crate) fn items_of(value: &Value) -> &[Value] {
    match value.plain() {
        Value::List(items) => items,
        Value::Null => &[],
        _ => std::slice::from_ref(value),
    }
}

/// The item at a 0-based index.
pub(crate) fn item(items: &[Value], index: Number) -> Outcome {
    let found = index.as_i64().and_then(|index| items.get(usize::try_from(index).ok()?));
    found.cloned().ok_or_else(|| no_index(items.len(), index))
}

pub(super) fn no_index(len: usize, index: Number) -> EvalError {
    EvalError::misfit(format_args!("a list of length {len} has no index {index}"))
}

/// A null among lists is a chunk without a result. As one item, it would shift all that follow.
pub(super) fn null_among_lists(call: &Call, index: usize) -> EvalError {
    call.refuses(format_args!("finds null among lists, at index {index}"))
}

/// The index of a position that counts from 1 at the start, or from -1 at the end.
pub(crate) fn index_at(position: i64, len: usize) -> Option<usize> {
    let distance =
        usize::try_from(position.unsigned_abs()).ok().filter(|it| (1..=len).contains(it))?;
    Some(if position > 0 { distance - 1 } else { len - distance })
}

pub(super) fn size(call: &Call) -> Outcome {
    Ok(Value::from(match call.value(0) {
        Value::List(items) => items.len(),
        Value::Map(map) => map.len(),
        Value::Text(_) => call.text(0)?.chars().count(),
        _ => return Err(call.needs(0, "text, a list or a map")),
    }))
}

pub(super) fn position<'a>(
    call: &Call,
    items: impl IntoIterator<Item = &'a Value>,
    wanted: &Value,
) -> Outcome<Option<usize>> {
    for (index, item) in items.into_iter().enumerate() {
        if call.meter.equal(item, wanted)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

pub(super) fn contains(call: &Call) -> Outcome {
    let items = call.value(0).as_list().ok_or_else(|| call.needs(0, "a list"))?;
    Ok(position(call, items, call.value(1))?.is_some().into())
}

pub(super) fn append(call: &Call) -> Outcome {
    let (items, more) = (call.list(0)?, &call.arguments[1..]);
    check_items(items.len() + more.len())?;
    Ok(paged::for_appending(call, [items, more].concat()))
}

pub(super) fn concatenate(call: &Call) -> Outcome {
    let lists = (0..call.arguments.len()).map(|index| Ok(&**call.list(index)?));
    let lists = lists.collect::<Outcome<Vec<_>>>()?;
    check_items(lists.iter().map(|items| items.len()).sum())?;
    Ok(lists.concat().into())
}

/// The items of the first argument from `start` up to `end`, as far as it has them.
pub(super) fn part(call: &Call, start: usize, end: usize) -> Outcome {
    if let Value::Paged(list) = call.value(0) {
        return paged::part(call, list, start, end);
    }
    let items = call.value(0).as_list().ok_or_else(|| call.needs(0, "a list"))?;
    let end = end.min(items.len());
    let part = &items[start.min(end)..end];
    if part.len() == items.len() {
        return Ok(items.clone().into());
    }
    call.meter.reserve_items(part.len())?;
    Ok(part.to_vec().into())
}

/// Like [`concatenate`], for a result that leaves the function.
pub(super) fn joined(call: &Call) -> Outcome {
    Ok(paged::for_appending(call, items_of(&concatenate(call)?).to_vec()))
}

pub(super) fn chunk_size(call: &Call) -> Outcome<usize> {
    let size = call.count(1).ok().filter(|size| *size > 0);
    size.ok_or_else(|| call.needs(1, "a whole number from 1 up"))
}

pub(super) fn chunks(call: &Call) -> Outcome {
    let (items, size) = (call.list(0)?, chunk_size(call)?);
    call.meter.reserve_items(items.len().div_ceil(size))?;
    Ok(Value::List(items.chunks(size).map(<[Value]>::to_vec).collect()))
}

/// Puts the items of inner lists in their place, through as many `levels`.
pub(super) fn flatten(call: &Call, levels: u32) -> Outcome {
    fn unpack(call: &Call, items: &[Value], levels: u32, flat: &mut Vec<Value>) -> Outcome<()> {
        call.meter.spend(1)?;
        items.iter().try_for_each(|item| match item.plain() {
            Value::List(inner) if levels > 0 => unpack(call, inner, levels - 1, flat),
            _ => call.meter.push(flat, item.clone()),
        })
    }
    let items = call.list(0)?;
    if !items.iter().any(|item| item.as_list().is_some()) {
        return Ok(items.clone().into());
    }
    let mut flat = Vec::new();
    unpack(call, items, levels, &mut flat)?;
    Ok(flat.into())
}

pub(super) fn reverse(call: &Call) -> Outcome {
    Ok(Value::List(call.list(0)?.iter().rev().cloned().collect()))
}

pub(super) fn sum(call: &Call) -> Outcome {
    number::fold(call, 0, Number::checked_add).map(Value::from)
}

pub(super) fn min(call: &Call) -> Outcome {
    extreme(call, Ordering::Less)
}

pub(super) fn max(call: &Call) -> Outcome {
    extreme(call, Ordering::Greater)
}

fn extreme(call: &Call, side: Ordering) -> Outcome {
    let items = call.items()?;
    let mut best = items.first().ok_or_else(|| call.refuses("cannot take an empty list"))?;
    for item in items {
        if operator::order(call, item, best)? == side {
            best = item;
        }
    }
    Ok(best.clone())
}

pub(super) fn sort(call: &Call) -> Outcome {
    Ok(sorted(call, call.list(0)?)?.into())
}

pub(super) fn sorted(call: &Call, items: &[Value]) -> Outcome<Vec<Value>> {
    merge_sort(items, |left, right| {
        call.meter.spend(1)?;
        Ok(operator::order(call, left, right)?.is_lt())
    })
}

/// A stable sort. The standard one cannot stop at an error, and panics on a user's order that
/// contradicts itself.
pub(crate) fn merge_sort(
    items: &[Value],
    mut precedes: impl FnMut(&Value, &Value) -> Outcome<bool>,
) -> Outcome<Vec<Value>> {
    let mut order: Vec<&Value> = items.iter().collect();
    let (mut merged, mut width) = (Vec::with_capacity(order.len()), 1);
    while width < order.len() {
        for runs in order.chunks(2 * width) {
            let (mut left, mut right) = runs.split_at(width.min(runs.len()));
            while let (Some(first), Some(second)) = (left.first(), right.first()) {
                let run = if precedes(second, first)? { &mut right } else { &mut left };
                merged.extend(run.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        std::mem::swap(&mut order, &mut merged);
        merged.clear();
        width *= 2;
    }
    Ok(order.into_iter().cloned().collect())
}

/// The items of all arguments, each once.
pub(super) fn union(call: &Call) -> Outcome {
    let all = concatenate(call)?;
    Ok(Value::List(tally(call, items_of(&all))?.into_iter().map(|(it, _)| it.clone()).collect()))
}

/// The items by the text of their entry under a key.
pub(super) fn groups(call: &Call) -> Outcome {
    let (mut groups, key) = (BTreeMap::<Name, Vec<Value>>::new(), call.text(1)?);
    for (index, item) in call.list(0)?.iter().enumerate() {
        let name = match item.as_map().and_then(|map| map.get(key)).map(Value::plain) {
            None | Some(Value::Null | Value::List(_) | Value::Map(_)) => {
                return Err(call.refuses(format_args!("finds no single `{key}` at index {index}")));
            }
            Some(Value::Number(number)) => number.normalized().to_string(),
            Some(other) => other.to_string(),
        };
        call.meter.spend_bytes(name.len() as u64)?;
        groups.entry(name.into()).or_default().push(item.clone());
    }
    Ok(Value::Map(groups.into_iter().collect()))
}

/// Each different item with how often it occurs, in the order of first occurrence.
pub(super) fn tally<'a>(call: &Call, items: &'a [Value]) -> Outcome<Vec<(&'a Value, usize)>> {
    let (mut places, mut counts) = (HashMap::new(), Vec::new());
    for item in items {
        call.meter.spend_bytes(item.weight())?;
        let place = *places.entry(item).or_insert(counts.len());
        match counts.get_mut(place) {
            Some((_, count)) => *count += 1,
            None => counts.push((item, 1)),
        }
    }
    Ok(counts)
}
