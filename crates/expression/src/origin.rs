//! Where an expression came from. This is its stored form, so the tree is free to change.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use thresher_data_plane::{Name, Value};

use crate::{Callee, Expression, Language, Site};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Source { text: Box<str>, language: Language },
    Constant(Value),
    Variable(Name),
    List(Vec<Expression>),
    Map(Vec<(Name, Expression)>),
    OrNull(Expression),
    Offset { of: Expression, name: Name, by: i64 },
    Renamed { of: Expression, from: Name, to: Name },
    TooDeep,
    Code { text: Box<str>, site: Site },
    JavaScript(Box<str>),
    Job { callee: Callee, inputs: Vec<(Name, Expression)> },
    Branch { test: Expression, then: Expression, otherwise: Expression },
    Dereferenced(Expression),
    LocalVariables,
}

impl Origin {
    /// The expression that this one changes a little.
    pub(crate) fn wrapped(&self) -> Option<&Expression> {
        match self {
            Self::OrNull(of) | Self::Offset { of, .. } | Self::Renamed { of, .. } => Some(of),
            _ => None,
        }
    }
}

impl Serialize for Expression {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.origin().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Origin::deserialize(deserializer)? {
            Origin::Source { text, language } => {
                Self::parse_as(&text, language).map_err(serde::de::Error::custom)?
            }
            Origin::Constant(value) => Self::constant(value),
            Origin::Variable(name) => Self::variable(name),
            Origin::List(items) => Self::list(items),
            Origin::Map(entries) => Self::map(entries),
            Origin::OrNull(of) => of.or_null(),
            Origin::Offset { of, name, by } => of.offset(name, by),
            Origin::Renamed { of, from, to } => of.renamed(from, to),
            Origin::TooDeep => Self::too_deep(),
            Origin::Code { text, site } => {
                Self::parse_code(&text, site).map_err(serde::de::Error::custom)?
            }
            Origin::JavaScript(text) => {
                Self::javascript(&text).map_err(serde::de::Error::custom)?
            }
            Origin::Job { callee, inputs } => Self::job(callee, inputs),
            Origin::Branch { test, then, otherwise } => Self::branch(test, then, otherwise),
            Origin::Dereferenced(of) => of.dereferenced(),
            Origin::LocalVariables => Self::local_variables(),
        })
    }
}

/// The source as its author wrote it, or for a built expression, its parts.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        match self.origin() {
            Origin::Source { text, .. } | Origin::Code { text, .. } | Origin::JavaScript(text) => {
                f.write_str(text)
            }
            Origin::Job { callee, .. } => f.write_str(&callee.topic),
            Origin::Branch { test, then, otherwise } => write!(f, "{test} ? {then} : {otherwise}"),
            Origin::Dereferenced(of) => write!(f, "{of}"),
            Origin::LocalVariables => f.write_str("local variables"),
            Origin::Constant(value) => write!(f, "{value}"),
            Origin::Variable(name) => f.write_str(name),
            Origin::List(items) => {
                f.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", separator(index))?;
                }
                f.write_str("]")
            }
            Origin::Map(entries) => {
                f.write_str("{")?;
                for (index, (key, item)) in entries.iter().enumerate() {
                    write!(f, "{}{key}: {item}", separator(index))?;
                }
                f.write_str("}")
            }
            Origin::OrNull(of) | Origin::Offset { of, .. } | Origin::Renamed { of, .. } => {
                write!(f, "{of}")
            }
            Origin::TooDeep => f.write_str("…"),
        }
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{self}`")
    }
}
