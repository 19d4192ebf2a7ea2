//! Which outbox entries may be delivered at the same time.

use std::collections::BTreeSet;

use thresher_data_plane::{Map, Value};
use thresher_model::{Process, Trigger, Work};

use crate::actor::Actors;
use crate::error::Result;
use crate::tables::{OutboxEntry, StoredMessage, Subscriptions};

/// The weight of the payloads that are on their way at once.
const MOST_WEIGHT: u64 = 16 << 20;

fn weight(payload: &Map) -> u64 {
    Value::from(payload.clone()).weight()
}

/// How many of the first entries no receiver can tell the order of. It is at least one.
pub(super) async fn count(actors: &Actors, entries: &[(u64, OutboxEntry)]) -> Result<usize> {
    use OutboxEntry::{Message, Signal, Start};
    // In virtual time, instances get their numbers in a fixed order.
    let is_real_time = !actors.clock.is_manual();
    let mut total = 0;
    let are_neighbours = |pair: &&[(u64, OutboxEntry)]| {
        let (is_independent, payload) = match (&pair[0].1, &pair[1].1) {
            (Signal { to, .. }, Signal { to: next, payload, .. }) => (to < next, Some(payload)),
            (Start { .. }, Start { payload, .. }) => (is_real_time, Some(payload)),
            (Message(one), Message(next)) => {
                (is_real_time && one.name == next.name, Some(&next.payload))
            }
            _ => (false, None),
        };
        total += payload.map_or(0, weight);
        is_independent && total <= MOST_WEIGHT
    };
    let count = 1 + entries.windows(2).take_while(are_neighbours).count();
    let messages = entries[..count].iter().filter_map(|(_, entry)| match entry {
        Message(message) => Some(message),
        _ => None,
    });
    match &messages.collect::<Vec<_>>()[..] {
        messages @ [_, _, ..] => with_own_receivers(actors, messages).await,
        _ => Ok(count),
    }
}

/// How many of the first messages of one name each start an instance, or reach another call tree.
async fn with_own_receivers(actors: &Actors, messages: &[&StoredMessage]) -> Result<usize> {
    let (storage, name) = (&actors.storage, &messages[0].name);
    if storage.first(Subscriptions::with_key(name, None)).await?.is_some() {
        return Ok(1);
    }
    let catalog = actors.catalog.current().await?;
    // An instance that one message starts may wait for the next.
    if catalog.audiences(name).iter().any(Option::is_some)
        || messages.iter().any(|it| !it.tenants.are_all())
    {
        return Ok(1);
    }
    let start = catalog.message_start(name, None).filter(|(it, _)| !catalog.is_suspended(*it));
    let process =
        start.and_then(|(definition, _)| catalog.definition(definition)).map(|it| it.process());
    let may_be_awaited = process.is_none_or(|it| may_wait_for_messages(it));
    let (mut keys, mut roots) = (BTreeSet::new(), BTreeSet::new());
    for (count, message) in messages.iter().enumerate() {
        let key = message.key.clone().or_else(|| catalog.key_in_payload(name, &message.payload));
        let is_own = match key {
            None => !may_be_awaited,
            Some(key) => {
                let wait = storage.first(Subscriptions::with_key(name, Some(&key))).await?;
                keys.insert(key) && wait.is_none_or(|wait| roots.insert(wait.root()))
            }
        };
        if !is_own {
            return Ok(count.max(1));
        }
    }
    Ok(messages.len())
}

fn may_wait_for_messages(process: &Process) -> bool {
    let starts: Vec<_> = process.starts().collect();
    process.nodes().filter(|(id, _)| !starts.contains(id)).any(|(_, node)| {
        let catches = node.event().is_some_and(|it| !it.throws());
        matches!(node.work(), Some(Work::Receive { .. } | Work::Call(_)))
            || (catches && node.triggers().iter().any(|it| matches!(it, Trigger::Message(_))))
    })
}
