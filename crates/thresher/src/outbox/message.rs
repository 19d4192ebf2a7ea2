//! A message reaches one receiver: a wait with its key, else a wait without a key, else a start
//! event. Otherwise it is buffered.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name};
use thresher_model::NodeId;
use thresher_runtime::DefinitionId;
use thresher_runtime::{Command, InstanceId, Start, WaitId};
use thresher_store::Batch;

use super::multicast::SENDERS_TURN;
use crate::actor::Actors;
use crate::actor::Origin;
use crate::catalog::CatalogSnapshot;
use crate::clock::later;
use crate::error::{ErrorKind, Result};
use crate::request::Apply;
use crate::routing::ask;
use crate::tables::{Audience, StartClaims};
use crate::tables::{
    Buffer, BufferedMessage, ConsumedRow, Outbox, OutboxEntry, StoredMessage, StoredSubscription,
    Subscriptions,
};

/// A message to send.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message(pub(crate) StoredMessage);

impl Message {
    /// A message with no key and no payload.
    pub fn new(name: impl Into<Name>) -> Self {
        Self(StoredMessage::new(name.into(), None, Map::new()))
    }

    /// Sets the correlation key. Keys compare as text.
    #[must_use]
    pub fn key(self, key: impl ToString) -> Self {
        Self(StoredMessage { key: Some(key.to_string().into()), ..self.0 })
    }

    /// Sets the [variables](crate::variables()) that its receiver gets.
    #[must_use]
    pub fn payload(self, payload: Map) -> Self {
        Self(StoredMessage { payload, ..self.0 })
    }

    /// Sets how long it is buffered for want of a receiver; by default an hour. With zero, it is
    /// refused instead.
    #[must_use]
    pub fn time_to_live(self, time_to_live: Duration) -> Self {
        Self(StoredMessage { time_to_live, ..self.0 })
    }

    /// Sets the business key of the instance, should the message start one.
    #[must_use]
    pub fn business_key(self, key: impl Into<Name>) -> Self {
        Self(StoredMessage { business_key: Some(key.into()), ..self.0 })
    }
}

/// What became of a [`Message`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// This wait has it.
    Received(Receiver),
    /// It started this instance.
    Started(InstanceId),
    /// It waits for a receiver.
    Buffered,
}

/// A wait for a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Receiver {
    /// The wait's id.
    pub wait: WaitId,
    /// The instance that waits, root or called.
    pub instance: InstanceId,
    /// Its correlation key.
    pub key: Option<Name>,
}

impl Receiver {
    pub(crate) fn new(StoredSubscription { wait, instance, key, .. }: StoredSubscription) -> Self {
        Self { wait, instance, key }
    }
}

pub(crate) async fn send(
    actors: &Arc<Actors>,
    mut message: StoredMessage,
    consumed: Option<ConsumedRow>,
) -> Result<Delivery> {
    let catalog = &actors.catalog;
    if message.key.is_none() {
        message.key = catalog.current().await?.key_in_payload(&message.name, &message.payload);
    }
    if message.audience.is_undecided() {
        match &catalog.current().await?.audiences(&message.name)[..] {
            [] | [None] => {}
            [only] => message.audience = Audience::Only(only.clone()),
            several => return send_copies(actors, &message, several, consumed).await,
        }
    }
    send_one(actors, message, consumed).await
}

/// Gives each audience a copy. They are committed together, and then delivered as any message is.
async fn send_copies(
    actors: &Arc<Actors>,
    message: &StoredMessage,
    audiences: &[Option<Name>],
    consumed: Option<ConsumedRow>,
) -> Result<Delivery> {
    let Actors { storage, notifier, clock, .. } = &**actors;
    let copy = |it: &Option<Name>| StoredMessage {
        audience: Audience::Only(it.clone()),
        ..message.clone()
    };
    let (first, due) = (storage.reserve(audiences.len() as u64).await?, clock.after(SENDERS_TURN));
    let mut rows = consumed.map(ConsumedRow::changes).unwrap_or_default();
    for (audience, number) in audiences.iter().zip(first..) {
        rows.push(Outbox::put(number, &OutboxEntry::Message(copy(audience)), due)?);
    }
    storage.commit(Batch::of_rows(rows)).await?;
    notifier.announce_outbox_entries();

    let mut best = None;
    for (audience, number) in audiences.iter().zip(first..) {
        let delivery =
            match send_one(actors, copy(audience), Some(ConsumedRow::Outbox(number))).await {
                Err(error) if error.kind() == ErrorKind::NoReceiver => {
                    storage.commit(Batch::of_rows(vec![Outbox::delete(number)])).await?;
                    continue;
                }
                // It stays in the outbox.
                outcome => outcome.unwrap_or(Delivery::Buffered),
            };
        best = best.filter(|it| *it != Delivery::Buffered).or(Some(delivery));
    }
    best.ok_or_else(|| no_receiver(message))
}

fn no_receiver(StoredMessage { name, key, .. }: &StoredMessage) -> crate::Error {
    let key = key.as_ref().map(|key| format!(" with key `{key}`")).unwrap_or_default();
    ErrorKind::NoReceiver.because(format!("nothing waits for message `{name}`{key}"))
}

fn start_event(
    catalog: &CatalogSnapshot,
    message: &StoredMessage,
) -> Option<(DefinitionId, NodeId)> {
    let start = match &message.audience {
        Audience::Only(audience) => catalog.message_start(&message.name, audience.as_ref()),
        Audience::Undecided => {
            let audiences = catalog.audiences(&message.name);
            audiences.iter().find_map(|it| catalog.message_start(&message.name, it.as_ref()))
        }
    };
    start.filter(|(id, _)| catalog.is_of(&message.tenants, *id))
}

async fn send_one(
    actors: &Arc<Actors>,
    message: StoredMessage,
    consumed: Option<ConsumedRow>,
) -> Result<Delivery> {
    let Actors { storage, catalog, .. } = &**actors;
    let (StoredMessage { name, key, .. }, may_wait) = (&message, !message.time_to_live.is_zero());
    // Those that were sent before it go first, though the dispatcher has not come to them yet.
    let has_to_queue = may_wait
        && storage.first(Buffer::with_key(name, key.as_ref())).await?.is_some()
        && start_event(&*catalog.current().await?, &message).is_none();
    if !has_to_queue {
        if let Some(receiver) = deliver_to_oldest_wait(actors, &message, consumed.as_ref()).await? {
            return Ok(Delivery::Received(receiver));
        }
        if let Some(instance) = start_by_message(actors, &message, consumed.clone()).await? {
            return Ok(Delivery::Started(instance));
        }
    }
    if may_wait {
        return buffer(actors, message, consumed).await;
    }
    Err(no_receiver(&message))
}

async fn deliver_to_oldest_wait(
    actors: &Arc<Actors>,
    StoredMessage { name, key, payload, audience, tenants, by, .. }: &StoredMessage,
    consumed: Option<&ConsumedRow>,
) -> Result<Option<Receiver>> {
    for key in key.iter().map(Some).chain([None]) {
        let mut waits = actors.storage.scan(Subscriptions::with_key(name, key).limit(1));
        while let Some(row) = waits.next().await? {
            let subscription = row.body()?;
            if !actors.catalog.admits_tree(tenants, row.root()).await? {
                continue;
            }
            if let Audience::Only(wanted) = audience {
                let catalog = actors.catalog.current().await?;
                if subscription.definition.and_then(|id| catalog.audience(id)) != wanted.as_ref() {
                    continue;
                }
            }
            let receiver @ Receiver { wait, .. } = Receiver::new(subscription);
            let command = Command::Deliver { wait, name: name.clone(), payload: payload.clone() };
            match ask(
                actors,
                wait.root(),
                Apply { command, consumed: consumed.cloned(), by: by.clone() },
            )
            .await
            {
                Err(error) if error.is_gone() => {}
                answer => return answer.map(|_| Some(receiver)),
            }
        }
    }
    Ok(None)
}

pub(crate) async fn start_by_message(
    actors: &Arc<Actors>,
    message: &StoredMessage,
    consumed: Option<ConsumedRow>,
) -> Result<Option<InstanceId>> {
    let catalog = actors.catalog.current().await?;
    let awaited = start_event(&catalog, message).filter(|(it, _)| !catalog.is_suspended(*it));
    let Some((definition, event)) = awaited else { return Ok(None) };
    let mut start = Start::new(definition, message.payload.clone());
    (start.triggered, start.business_key) = (Some(event), message.business_key.clone());
    let entry = match consumed {
        Some(ConsumedRow::Outbox(number)) => Some(number),
        _ => None,
    };
    let origin = Origin::Event(message.chain.next(), entry);
    let mut rows = consumed.map(ConsumedRow::changes).unwrap_or_default();
    let Some((process, key)) = catalog.audience(definition).zip(message.key.as_ref()) else {
        return Ok(Some(actors.start(start, rows, origin).await?.0));
    };
    let is_claimed = async || {
        Ok::<_, crate::Error>(
            actors.storage.first(StartClaims::select(process, key)).await?.is_some(),
        )
    };
    if is_claimed().await? {
        return Ok(None);
    }
    start.claim = Some((process.clone(), key.clone()));
    rows.push(StartClaims::insert(process, key, actors.clock.now())?);
    match actors.start(start, rows, origin).await {
        Err(error) if error.kind() != ErrorKind::Uncertain && is_claimed().await? => Ok(None),
        outcome => Ok(Some(outcome?.0)),
    }
}

async fn buffer(
    Actors { storage, notifier, clock, .. }: &Actors,
    message: StoredMessage,
    consumed: Option<ConsumedRow>,
) -> Result<Delivery> {
    let (number, now) = (storage.reserve(2).await?, clock.now());
    let (name, key) = (message.name.clone(), message.key.clone());
    let expires = later(now, message.time_to_live);
    let mut rows = consumed.map(ConsumedRow::changes).unwrap_or_default();
    rows.extend([
        Buffer::put(number, &BufferedMessage { message, expires }, now)?,
        Outbox::put(number, &OutboxEntry::Expire { name: name.clone() }, expires)?,
        Outbox::put(number + 1, &OutboxEntry::Match { name, keys: [key].into() }, now)?,
    ]);
    storage.commit(Batch::of_rows(rows)).await?;
    notifier.announce_outbox_entries();
    Ok(Delivery::Buffered)
}

/// Gives buffered messages, oldest first, to the waits with these keys. A wait without a key may
/// get any.
pub(super) async fn match_buffered(
    actors: &Arc<Actors>,
    name: &Name,
    keys: BTreeSet<Option<Name>>,
) -> Result<()> {
    if keys.len() > 1 && actors.storage.first(Buffer::with_any_key(name)).await?.is_none() {
        return Ok(());
    }
    for key in keys {
        let select =
            key.map_or_else(|| Buffer::with_any_key(name), |it| Buffer::with_key(name, Some(&it)));
        let mut messages = actors.storage.scan(select.limit(1));
        while let Some(row) = messages.next().await? {
            let BufferedMessage { message, expires } = row.body()?;
            let consumed = ConsumedRow::Buffer(row.id(), name.clone());
            if expires <= actors.clock.now()
                || deliver_to_oldest_wait(actors, &message, Some(&consumed)).await?.is_some()
            {
                continue;
            }
            match message.audience {
                Audience::Undecided if message.tenants.are_all() => break,
                // It may have waited for the end of the instance that had its key.
                Audience::Only(Some(_)) => {
                    start_by_message(actors, &message, Some(consumed)).await?;
                }
                Audience::Only(None) | Audience::Undecided => {}
            }
        }
    }
    Ok(())
}
