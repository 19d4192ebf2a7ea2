//! The names of things in an instance, as callers see them.

pub(crate) mod nonce;

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use self::nonce::Nonces;

/// A number from an instance's one counter. A child's is always above its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Id(NonZeroU64);

impl Id {
    pub(crate) const ROOT: Self = Self(NonZeroU64::MIN);
    pub(crate) const MAX: Self = Self(NonZeroU64::MAX);

    pub(crate) fn new(number: u64) -> Option<Self> {
        NonZeroU64::new(number).map(Self)
    }

    pub(crate) fn get(self) -> u64 {
        self.0.get()
    }

    pub(crate) fn plus(self, offset: u64) -> Self {
        Self(self.0.saturating_add(offset))
    }
}

/// One version of one process, by the number that its [`Environment`](crate::Environment) has
/// for it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct DefinitionId(u64);

impl DefinitionId {
    /// The definition with this number.
    pub const fn new(number: u64) -> Self {
        Self(number)
    }

    /// Its number.
    pub const fn number(self) -> u64 {
        self.0
    }
}

/// Text that is no id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is no id; one looks like 17, 17-4 or 17-4_9f3ab2c41d07e655")]
pub struct ParseIdError(String);

/// What every public id is made of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GlobalId {
    /// The number of the root instance.
    pub(crate) root: u64,
    pub(crate) local: Id,
    pub(crate) nonces: Nonces,
}

impl GlobalId {
    fn short(self) -> Self {
        Self { nonces: Nonces::default(), ..self }
    }

    pub(crate) fn refers_to(self, other: Self) -> bool {
        self == other || self == other.short()
    }

    pub(crate) fn root(self) -> Self {
        Self { local: Id::ROOT, nonces: Nonces { own: self.nonces.root, ..self.nonces }, ..self }
    }

    /// The nonces that are written out: none, the one that is both, or the two.
    fn written_nonces(self) -> impl ExactSizeIterator<Item = u64> {
        let Nonces { root, own } = self.nonces;
        [root, own].into_iter().take(if own == root { usize::from(root != 0) } else { 2 })
    }

    fn from_parts(root: u64, local: u64, nonces: [Option<u64>; 2]) -> Option<Self> {
        let first = nonces[0].unwrap_or(0);
        let nonces = Nonces { root: first, own: nonces[1].unwrap_or(first) };
        (root.max(local) < 1 << 63).then_some(Self { root, local: Id::new(local)?, nonces })
    }

    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '_');
        let numbers = parts.next()?;
        let (root, local) = numbers.split_once('-').unwrap_or((numbers, "1"));
        let mut nonce = || parts.next().map(|it| u64::from_str_radix(it, 16)).transpose().ok();
        Self::from_parts(root.parse().ok()?, local.parse().ok()?, [nonce()?, nonce()?])
    }
}

impl fmt::Display for GlobalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.root)?;
        if self.local != Id::ROOT {
            write!(f, "-{}", self.local.get())?;
        }
        self.written_nonces().try_for_each(|nonce| write!(f, "_{nonce:016x}"))
    }
}

impl FromStr for GlobalId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        Self::parse(text).ok_or_else(|| ParseIdError(text.chars().take(80).collect()))
    }
}

impl Serialize for GlobalId {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match to.is_human_readable() {
            true => to.collect_str(self),
            false => to.collect_seq(
                [self.root, self.local.get()].into_iter().chain(self.written_nonces()),
            ),
        }
    }
}

impl<'de> Deserialize<'de> for GlobalId {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match from.is_human_readable() {
            true => from.deserialize_any(TextOrNumbers),
            false => from.deserialize_seq(TextOrNumbers),
        }
    }
}

/// Inside a tagged enum serde calls every format human-readable, so both forms come here.
struct TextOrNumbers;

impl<'de> de::Visitor<'de> for TextOrNumbers {
    type Value = GlobalId;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an id as text")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<GlobalId, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut numbers: A) -> Result<GlobalId, A::Error> {
        let mut next = || numbers.next_element::<u64>();
        let (root_and_local, nonces) = (next()?.zip(next()?), [next()?, next()?]);
        let id = root_and_local.and_then(|(root, local)| GlobalId::from_parts(root, local, nonces));
        id.ok_or_else(|| de::Error::custom("these numbers are no id"))
    }
}

macro_rules! ids {
    ($($(#[$doc:meta])+ $name:ident;)+) => {$(
        $(#[$doc])+
        ///
        /// As text it is its [short form](Self::short) and one or two random numbers, so nothing in
        /// another store, or after a backup is restored, has the same.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub(crate) GlobalId);

        impl $name {
            /// The root instance of the call tree that it belongs to.
            pub fn root(self) -> InstanceId {
                InstanceId(self.0.root())
            }

            /// The form for people to read and type, such as `12` or `12-7`. Every call takes it,
            /// for whatever has those numbers now. It does not equal the whole id.
            #[must_use]
            pub fn short(self) -> Self {
                Self(self.0.short())
            }

            /// Whether it is `other`, or the short form of `other`.
            pub fn refers_to(self, other: Self) -> bool {
                self.0.refers_to(other.0)
            }

            /// The root instance's number, and its own within that: what a store keys it by.
            #[doc(hidden)]
            pub fn numbers(self) -> (u64, u64) {
                (self.0.root, self.0.local.get())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIdError;

            fn from_str(text: &str) -> Result<Self, ParseIdError> {
                text.parse().map(Self)
            }
        }
    )+};
}

ids! {
    /// A process instance: a root, or one that a call activity started.
    InstanceId;
    /// A job. It stays the same across attempts and restarts, so it is an idempotency key.
    JobId;
    /// A user task.
    TaskId;
    /// A wait for an event: a receive task, a catch event, a boundary event.
    WaitId;
    /// An incident.
    IncidentId;
    /// One token's visit to an element.
    TokenId;
}

impl InstanceId {
    /// The short id of the root instance with this number.
    pub fn of_root(number: u64) -> Self {
        Self(GlobalId { root: number, local: Id::ROOT, nonces: Nonces::default() })
    }

    /// Whether no call activity started it.
    pub fn is_root(self) -> bool {
        self.0.local == Id::ROOT
    }
}
