//! Messages and signals: who waits for them, and those that are on their way.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use thresher_data_plane::Value;
use thresher_data_plane::{Map, Name, Timestamp};
use thresher_model::{Alarm, NodeId};
use thresher_runtime::{DefinitionId, InstanceId, Subscription, WaitId};
use thresher_store::{RowChange, RowKey};

use super::StartClaims;
use super::{
    BatchItems, Buffer, Outbox, Select, Signals, Subscriptions, key, oldest, put_key, row,
};
use crate::error::Result;
use crate::tenants::Tenants;

const DEFERRED: &str = "deferred";
const DEFAULT_TIME_TO_LIVE: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredMessage {
    pub(crate) name: Name,
    pub(crate) key: Option<Name>,
    pub(crate) payload: Map,
    pub(crate) time_to_live: Duration,
    pub(crate) business_key: Option<Name>,
    #[serde(default, skip_serializing_if = "Audience::is_undecided")]
    pub(crate) audience: Audience,
    #[serde(default, skip_serializing_if = "Chain::is_empty")]
    pub(crate) chain: Chain,
    #[serde(default, skip_serializing_if = "Tenants::are_all")]
    pub(crate) tenants: Tenants,
    /// Who sent it, for the audit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) by: Option<Name>,
}

/// Who may take a message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Audience {
    /// Anyone, unless it is first copied for several audiences.
    #[default]
    Undecided,
    /// This process, which shares messages; or else all processes that do not.
    Only(Option<Name>),
}

impl Audience {
    pub(crate) fn is_undecided(&self) -> bool {
        matches!(self, Self::Undecided)
    }
}

impl StartClaims {
    /// A row has only one name, so the process is a number in its key.
    fn key(process: &Name, key: &Name) -> RowKey {
        super::key::<Self>((0, crc32fast::hash(process.as_bytes()).into())).named(key.clone())
    }

    /// It conflicts where an instance has the claim.
    pub(crate) fn insert(process: &Name, key: &Name, at: Timestamp) -> Result<RowChange> {
        row::<Self>(Self::key(process, key), process.clone(), at, &()).map(RowChange::Insert)
    }

    pub(crate) fn delete(process: &Name, key: &Name) -> RowChange {
        RowChange::Delete(Self::key(process, key))
    }

    pub(crate) fn select(process: &Name, key: &Name) -> Select<Self> {
        oldest(key.clone(), process.clone())
    }
}

/// How instances have started each other by events, with none of them waiting in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Chain {
    generations: u32,
    /// How many instances its last generation has, if all did as this one's forebears.
    breadth: u64,
}

impl Chain {
    const MOST_GENERATIONS: u32 = 1000;
    /// A pipeline of fewer stages may fan out as widely as it likes.
    const LEAST_RUNAWAY_GENERATIONS: u32 = 8;
    const MOST_BREADTH: u64 = 1000;

    fn is_empty(&self) -> bool {
        self.generations == 0
    }

    /// That of one of so many events that an instance sends, or of so many starts by one signal.
    pub(crate) fn times(self, count: usize) -> Self {
        Self { breadth: self.breadth.saturating_mul(count as u64), ..self }
    }

    /// That of the instance which an event starts.
    pub(crate) fn next(self) -> Self {
        Self { generations: self.generations.saturating_add(1), breadth: self.breadth.max(1) }
    }

    /// Why it must not go on, if so.
    pub(crate) fn refusal(self) -> Option<String> {
        let Self { generations, breadth } = self;
        let is_runaway =
            generations >= Self::LEAST_RUNAWAY_GENERATIONS && breadth > Self::MOST_BREADTH;
        (generations > Self::MOST_GENERATIONS || is_runaway).then(|| {
            format!("instances have started each other for {generations} generations without waiting; is that endless?")
        })
    }
}

impl StoredMessage {
    pub(crate) fn new(name: Name, key: Option<Name>, payload: Map) -> Self {
        Self {
            name,
            key,
            payload,
            time_to_live: DEFAULT_TIME_TO_LIVE,
            business_key: None,
            audience: Audience::Undecided,
            chain: Chain::default(),
            tenants: Tenants::default(),
            by: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredSubscription {
    pub(crate) wait: WaitId,
    pub(crate) instance: InstanceId,
    pub(crate) key: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) definition: Option<DefinitionId>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BufferedMessage {
    pub(crate) message: StoredMessage,
    pub(crate) expires: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OutboxEntry {
    /// A message whose receiver is still to be found.
    Message(StoredMessage),
    /// The copy of a message for one wait.
    ToWait { wait: WaitId, name: Name, payload: Map },
    /// The copy of a message for the process that starts on it, if one does.
    ToStart(StoredMessage),
    /// A subscription or a buffered message is new, and the other may be there. Each commits one
    /// of these, so whichever is delivered last sees both.
    Match { name: Name, keys: BTreeSet<Option<Name>> },
    /// This instance is no longer suspended, and messages may have been buffered for it.
    MatchInstance(InstanceId),
    /// The time to live has ended of the buffered message that has this entry's number.
    Expire { name: Name },
    /// A signal whose receivers are still to be found.
    Broadcast {
        name: Name,
        payload: Map,
        from: Option<InstanceId>,
        #[serde(default, skip_serializing_if = "Tenants::are_all")]
        tenants: Tenants,
        #[serde(default, skip_serializing_if = "Chain::is_empty")]
        chain: Chain,
    },
    /// The copy of a signal for one call tree.
    Signal { name: Name, payload: Map, to: InstanceId },
    /// An instance is to be started by a signal, or by a timer that may repeat.
    Start {
        definition: DefinitionId,
        event: NodeId,
        payload: Map,
        timer: Option<Alarm>,
        #[serde(default, skip_serializing_if = "Chain::is_empty")]
        chain: Chain,
    },
    /// A copy whose payload is in the entry with this number.
    Sharing(u64, Box<OutboxEntry>),
    /// The payload of the copies before it. Delivering it deletes it.
    Payload(Map),
}

impl OutboxEntry {
    /// A payload of this weight is stored once for all its copies.
    const SHARED_WEIGHT: u64 = 1024;

    pub(crate) fn set_chain(&mut self, new: Chain) {
        if let Self::Message(StoredMessage { chain, .. }) | Self::Broadcast { chain, .. } = self {
            *chain = new;
        }
    }

    /// The payload of a copy.
    pub(crate) fn payload_mut(&mut self) -> Option<&mut Map> {
        match self {
            Self::ToWait { payload, .. }
            | Self::Signal { payload, .. }
            | Self::Start { payload, .. } => Some(payload),
            _ => None,
        }
    }
}

/// The row that a delivery deletes in its receiver's commit, so that it has its effect once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum ConsumedRow {
    Outbox(u64),
    Buffer(u64, Name),
    /// A batch, and a position in it.
    BatchItem(u64, u64),
}

impl ConsumedRow {
    /// The first change conflicts where the row is gone.
    pub(crate) fn changes(self) -> Vec<RowChange> {
        match self {
            Self::Outbox(number) => vec![RowChange::Take(key::<Outbox>((0, number)))],
            Self::BatchItem(batch, position) => vec![BatchItems::take_pending((batch, position))],
            Self::Buffer(number, name) => {
                vec![RowChange::Take(Buffer::key(number, name)), Outbox::delete(number)]
            }
        }
    }
}

/// Tells no correlation key from an empty one.
fn key_label(key: Option<&Name>) -> Name {
    key.map(|key| format!("={key}").into()).unwrap_or_default()
}

impl Subscriptions {
    fn key(subscription: &Subscription) -> RowKey {
        key::<Self>(subscription.wait.numbers()).named(subscription.name.clone())
    }

    pub(crate) fn put(subscription: Subscription, opened: Timestamp) -> Result<RowChange> {
        let (row_key, Subscription { wait, instance, key, definition, .. }) =
            (Self::key(&subscription), subscription);
        let label = key_label(key.as_ref());
        let body = StoredSubscription { wait, instance, key, definition: Some(definition) };
        row::<Self>(row_key, label, opened, &body).map(RowChange::Put)
    }

    pub(crate) fn delete(subscription: &Subscription) -> RowChange {
        RowChange::Delete(Self::key(subscription))
    }

    pub(crate) fn with_key(name: &Name, key: Option<&Name>) -> Select<Self> {
        oldest(name.clone(), key_label(key))
    }

    pub(crate) fn with_any_key(name: &str) -> Select<Self> {
        oldest(name, "").with(|query| query.label = None)
    }
}

impl Buffer {
    fn key(number: u64, name: Name) -> RowKey {
        key::<Self>((0, number)).named(name)
    }

    pub(crate) fn put(number: u64, body: &BufferedMessage, sent: Timestamp) -> Result<RowChange> {
        let StoredMessage { name, key, .. } = &body.message;
        let (key, label) = (Self::key(number, name.clone()), key_label(key.as_ref()));
        row::<Self>(key, label, sent, body).map(RowChange::Put)
    }

    pub(crate) fn delete(number: u64, name: Name) -> RowChange {
        RowChange::Delete(Self::key(number, name))
    }

    pub(crate) fn with_key(name: &Name, key: Option<&Name>) -> Select<Self> {
        oldest(name.clone(), key_label(key))
    }

    pub(crate) fn with_any_key(name: &Name) -> Select<Self> {
        oldest(name.clone(), "").with(|query| query.label = None)
    }
}

impl Signals {
    pub(crate) fn put(root: u64, name: &Name) -> RowChange {
        put_key(key::<Self>((root, 0)).named(name.clone()), Timestamp::UNIX_EPOCH)
    }

    pub(crate) fn delete(root: u64, name: &Name) -> RowChange {
        RowChange::Delete(key::<Self>((root, 0)).named(name.clone()))
    }

    pub(crate) fn select(name: &Name) -> Select<Self> {
        oldest(name.clone(), "")
    }
}

impl Outbox {
    pub(crate) fn put(number: u64, entry: &OutboxEntry, due: Timestamp) -> Result<RowChange> {
        row::<Self>(key::<Self>((0, number)), "", due, entry).map(RowChange::Put)
    }

    /// An entry that is delivered once no others are due, and at the latest at its `turn`.
    pub(crate) fn put_deferred(
        number: u64,
        entry: &OutboxEntry,
        turn: Timestamp,
    ) -> Result<RowChange> {
        row::<Self>(key::<Self>((0, number)), DEFERRED, turn, entry).map(RowChange::Put)
    }

    /// The copies of one event, numbered from `first`. One more number may be used.
    pub(crate) fn put_copies(
        first: u64,
        copies: Vec<OutboxEntry>,
        payload: &Map,
        due: Timestamp,
    ) -> Result<Vec<RowChange>> {
        let is_shared =
            copies.len() > 1 && Value::from(payload.clone()).weight() > OutboxEntry::SHARED_WEIGHT;
        let last = first + copies.len() as u64;
        let stored =
            copies.into_iter().map(|mut copy| match copy.payload_mut().filter(|_| is_shared) {
                Some(own) => {
                    *own = Map::new();
                    OutboxEntry::Sharing(last, Box::new(copy))
                }
                None => copy,
            });
        let all = stored.chain(is_shared.then(|| OutboxEntry::Payload(payload.clone())));
        all.zip(first..).map(|(entry, number)| Self::put(number, &entry, due)).collect()
    }

    pub(crate) fn deferred() -> Select<Self> {
        oldest("", DEFERRED)
    }

    pub(crate) fn delete(number: u64) -> RowChange {
        RowChange::Delete(key::<Self>((0, number)))
    }

    pub(crate) fn earliest() -> Select<Self> {
        oldest("", "")
    }
}
