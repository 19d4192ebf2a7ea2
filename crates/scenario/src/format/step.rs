//! One step: an action or an expectation.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use thresher::Name;
use thresher::data::Duration;

use super::literal::Variables;
use super::{Expectation, Ordinals};

#[derive(Debug)]
pub(crate) enum Step {
    Act { key: String, action: Action, is_refused: bool },
    Expect(Expectation),
}

#[derive(Debug)]
pub(crate) enum Action {
    Start(Start),
    Complete(Complete),
    Claim(Claim),
    Unclaim(Claim),
    Reassign(Reassign),
    Fail(Fail),
    Error(Throw),
    Retry(Retry),
    Skip(Skip),
    Limit(Limit),
    Message(Message),
    Signal(Signal),
    Advance(Duration),
    Set(Variables),
    Cancel(NoFields),
    Restart(NoFields),
    SetLocal(SetLocal),
    Migrate(Migrate),
    Move(Move),
    Suspend(NoFields),
    Activate(NoFields),
    Fire(Fire),
}

impl Action {
    fn target(&self) -> Option<Target<'_>> {
        match self {
            Self::Complete(it) => Some(it.target()),
            Self::Claim(it) | Self::Unclaim(it) => Some(it.target()),
            Self::Reassign(it) => Some(it.target()),
            Self::Fail(it) => Some(it.target()),
            Self::Error(it) => Some(it.target()),
            Self::Retry(it) => Some(it.target()),
            Self::Skip(it) => Some(it.target()),
            Self::Limit(it) => Some(it.target()),
            Self::SetLocal(it) => Some(it.target()),
            Self::Fire(it) => Some(it.target()),
            Self::Migrate(_)
            | Self::Move(_)
            | Self::Suspend(_)
            | Self::Activate(_)
            | Self::Start(_)
            | Self::Message(_)
            | Self::Signal(_)
            | Self::Advance(_)
            | Self::Set(_)
            | Self::Cancel(_)
            | Self::Restart(_) => None,
        }
    }
}

/// An element, and which of its iterations.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target<'a>(pub(crate) &'a Name, pub(crate) &'a Ordinals);

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}{}`", self.0, self.1)
    }
}

/// Serde cannot both flatten shared fields and deny unknown ones.
macro_rules! targeted {
    ($($name:ident { $($(#[$rule:meta])* $field:ident: $type:ty),* })+) => {$(
        #[derive(Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            element: Name,
            #[serde(default)]
            ordinal: Ordinals,
            $($(#[$rule])* pub(crate) $field: $type),*
        }

        impl $name {
            pub(crate) fn target(&self) -> Target<'_> {
                Target(&self.element, &self.ordinal)
            }
        }
    )+};
}

targeted! {
    Complete {
        #[serde(default)] variables: Variables,
        #[serde(rename = "as")] user: Option<String>,
        #[serde(default)] groups: Vec<String>
    }
    Claim { #[serde(rename = "as")] user: Option<String>, #[serde(default)] groups: Vec<String> }
    Reassign { to: String, #[serde(default)] groups: Vec<String> }
    Fail { message: Option<String> }
    Throw { code: String, #[serde(default)] variables: Variables }
    Retry { #[serde(default)] all: bool }
    Skip { #[serde(default)] all: bool }
    SetLocal { variables: Variables }
    Fire {}
    Limit { to: Option<u64> }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Start {
    pub(crate) process: Option<String>,
    pub(crate) variables: Variables,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Message {
    pub(crate) name: String,
    pub(crate) key: Option<String>,
    #[serde(default)]
    pub(crate) variables: Variables,
    pub(crate) ttl: Option<Duration>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Signal {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) variables: Variables,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Migrate {
    pub(crate) to: String,
    #[serde(default)]
    pub(crate) map: BTreeMap<Name, Name>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Move {
    pub(crate) from: Option<Name>,
    pub(crate) ordinal: Ordinals,
    pub(crate) to: Option<Name>,
    pub(crate) variables: Variables,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoFields {}

const KEYS: &[&str] = &[
    "expect", "start", "complete", "claim", "unclaim", "reassign", "fail", "error", "retry",
    "skip", "limit", "message", "signal", "advance", "set", "cancel", "restart", "setLocal",
    "migrate", "move", "suspend", "activate", "fire", "refused",
];

impl Step {
    pub(crate) fn key(&self) -> &str {
        match self {
            Self::Act { key, .. } => key,
            Self::Expect(_) => "expect",
        }
    }

    /// The file that it deploys.
    pub(crate) fn model(&self) -> Option<&String> {
        if let Self::Act { action: Action::Migrate(it), .. } = self { Some(&it.to) } else { None }
    }

    /// The ids of the elements that it names.
    pub(crate) fn element_ids(&self) -> Vec<&Name> {
        match self {
            Self::Act { action: Action::Move(it), .. } => it.from.iter().chain(&it.to).collect(),
            Self::Act { action, .. } => action.target().iter().map(|target| target.0).collect(),
            Self::Expect(expected) => expected.element_ids().collect(),
        }
    }

    fn under<'de, A: MapAccess<'de>>(key: String, map: &mut A) -> Result<Self, A::Error> {
        let action = match key.as_str() {
            "expect" => return map.next_value().map(Self::Expect),
            "start" => Action::Start(map.next_value()?),
            "complete" => Action::Complete(map.next_value()?),
            "claim" => Action::Claim(map.next_value()?),
            "unclaim" => Action::Unclaim(map.next_value()?),
            "reassign" => Action::Reassign(map.next_value()?),
            "fail" => Action::Fail(map.next_value()?),
            "error" => Action::Error(map.next_value()?),
            "retry" => Action::Retry(map.next_value()?),
            "skip" => Action::Skip(map.next_value()?),
            "limit" => Action::Limit(map.next_value()?),
            "message" => Action::Message(map.next_value()?),
            "signal" => Action::Signal(map.next_value()?),
            "advance" => Action::Advance(map.next_value()?),
            "set" => Action::Set(map.next_value()?),
            "cancel" => Action::Cancel(map.next_value()?),
            "restart" => Action::Restart(map.next_value()?),
            "setLocal" => Action::SetLocal(map.next_value()?),
            "migrate" => Action::Migrate(map.next_value()?),
            "move" => Action::Move(map.next_value()?),
            "suspend" => Action::Suspend(map.next_value()?),
            "activate" => Action::Activate(map.next_value()?),
            "fire" => Action::Fire(map.next_value()?),
            unknown => return Err(de::Error::unknown_field(unknown, KEYS)),
        };
        Ok(Self::Act { key, action, is_refused: false })
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(StepVisitor)
    }
}

struct StepVisitor;

impl<'de> Visitor<'de> for StepVisitor {
    type Value = Step;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a step, such as `start: {}`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Step, A::Error> {
        let (mut steps, mut refused) = (Vec::new(), false);
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "refused" => refused = map.next_value()?,
                _ => steps.push(Step::under(key, &mut map)?),
            }
        }
        match <[Step; 1]>::try_from(steps) {
            Ok([Step::Act { key, action, .. }]) => {
                Ok(Step::Act { key, action, is_refused: refused })
            }
            Ok([_]) if refused => Err(de::Error::custom("an `expect` cannot be `refused`")),
            Ok([expectation]) => Ok(expectation),
            Err(_) => Err(de::Error::custom("a step is exactly one action or one `expect`")),
        }
    }
}
