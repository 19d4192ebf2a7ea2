//! A block's members as the items of a paged list: a directory, and then each member's executions.

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use thresher_data_plane::{
    Bytes, Frame, Hold, List, Map, Mark, Name, PageStore, PagedList, Timestamp, Value,
};

use super::shape::Sleeper;
use crate::executor::iteration::derived_frame;
use crate::machine::prelude::*;
use crate::machine::write_estimate::shared_identity;

/// The key of the list in a block's payload. The other keys are those of shared values.
const MEMBERS: &str = "members";
/// Members are mostly read one at a time, and each brings its page with it.
const MEMBERS_IN_A_PAGE: u64 = 32;

/// For each member, its executions' ids and its first deadline.
pub(super) type Directory = Vec<(Vec<Id>, Option<Timestamp>)>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Held {
    Is(Value),
    /// The key of a value in the block's payload.
    Shared(Name),
}

/// An execution, its slots and its payload.
#[derive(Serialize, Deserialize)]
struct Entry<E>(Id, E, Vec<(Name, Option<Held>, Hold, Option<Mark>)>, Vec<(Name, Held)>);

fn encode(body: &impl Serialize) -> StepResult<Value> {
    let bytes = rmp_serde::to_vec_named(body).or_else(|error| failed(error.to_string()))?;
    Ok(Bytes::from(bytes).into())
}

fn values(execution: &Execution) -> impl Iterator<Item = &Value> {
    let slots = execution.frame.slots().iter().filter_map(|slot| slot.value.as_ref());
    slots.chain(execution.payload.iter().map(|(_, value)| value))
}

fn frame_of(cx: ReadContext, activity: ExecutionRef, role: Role) -> StepResult<Frame> {
    Ok(match role {
        Role::Iteration(slot) => derived_frame(activity, cx.tree.get(activity.id)?, slot.ordinal),
        _ => Frame::default(),
    })
}

/// The payload of a block of these members. A large value that several hold stays in memory, once.
pub(super) fn payload(
    cx: ReadContext,
    activity: ExecutionRef,
    members: &[Sleeper],
) -> StepResult<Map> {
    let mut holders = FxHashMap::<usize, usize>::default();
    for member in members {
        let executions = member.ids.iter().filter_map(|id| cx.tree.find(*id));
        let mut own: Vec<_> = executions.flat_map(values).filter_map(shared_identity).collect();
        own.sort_unstable();
        own.dedup();
        own.into_iter().for_each(|address| *holders.entry(address).or_default() += 1);
    }
    let mut shared = Vec::<Value>::new();
    let mut hold = |value: &Value| {
        let is_same = |other: &Value| match value {
            Value::Paged(_) => other == value,
            _ => other.identity() == value.identity(),
        };
        if !matches!(value, Value::Paged(_))
            && shared_identity(value).is_none_or(|it| holders[&it] == 1)
        {
            return Held::Is(value.clone());
        }
        let position = shared.iter().position(is_same).unwrap_or(shared.len());
        shared.extend((position == shared.len()).then(|| value.clone()));
        Held::Shared(position.to_string().into())
    };
    let directory: Vec<_> = members.iter().map(|it| (&it.ids, it.due)).collect();
    let mut items = List::from(vec![encode(&directory)?]);
    for member in members {
        let mut entries = Vec::new();
        for &id in &member.ids {
            let execution = cx.tree.get(id)?;
            let derived = frame_of(cx, activity, execution.role)?;
            let own =
                execution.frame.slots().iter().filter(|it| derived.slot(&it.name) != Some(it));
            let slots =
                own.map(|it| (it.name.clone(), it.value.as_ref().map(&mut hold), it.hold, it.mark));
            let slots = slots.collect();
            let payload = execution.payload.iter().map(|(name, it)| (name.clone(), hold(it)));
            entries.push(Entry(id, execution, slots, payload.collect()));
        }
        items.push(encode(&entries)?);
    }
    let shared = shared.into_iter().enumerate().map(|(key, value)| (key.to_string(), value));
    let page = cx.host.sizes().page.min(MEMBERS_IN_A_PAGE);
    let list = (MEMBERS.to_owned(), PagedList::of(items, page).into());
    Ok(shared.chain([list]).collect())
}

fn decode<T: DeserializeOwned>(cx: ReadContext, block: Id, index: usize) -> StepResult<T> {
    let Some(Value::Paged(list)) = cx.tree.get(block)?.payload.get(MEMBERS) else {
        return Err(broken("a dormant block has no members"));
    };
    let item = list.get(index as u64, cx.host)?;
    let bytes = item.as_ref().and_then(Value::as_bytes).map_or(&[][..], |bytes| bytes);
    rmp_serde::from_slice(bytes)
        .or_else(|it| failed(format!("a stored iteration is damaged: {it}")))
}

pub(super) fn directory(cx: ReadContext, block: Id) -> StepResult<Directory> {
    decode(cx, block, 0)
}

/// A member's executions, parents first.
pub(super) fn member(
    cx: ReadContext,
    block: ExecutionRef,
    position: usize,
) -> StepResult<Vec<(Id, Execution)>> {
    let (activity, shared) = (cx.locate(block.parent()?)?, &cx.tree.get(block.id)?.payload);
    let value = |held| match held {
        Held::Is(value) => Ok(value),
        Held::Shared(key) => shared.get(&key).cloned().ok_or(broken("a shared value is missing")),
    };
    let entries: Vec<Entry<Execution>> = decode(cx, block.id, position + 1)?;
    let restore = |Entry(id, mut execution, slots, payload): Entry<Execution>| {
        execution.frame = frame_of(cx, activity, execution.role)?;
        for (name, held, hold, mark) in slots {
            let slot = execution.frame.entry(&name, hold);
            (slot.value, slot.mark) = (held.map(value).transpose()?, mark);
        }
        let payload = payload.into_iter().map(|(name, held)| Ok((name, value(held)?)));
        execution.payload = payload.collect::<StepResult<_>>()?;
        Ok((id, execution))
    };
    entries.into_iter().map(restore).collect()
}
