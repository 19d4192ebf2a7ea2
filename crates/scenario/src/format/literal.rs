//! Values in YAML, with every digit of their numbers.

use std::cell::RefCell;
use std::fmt;
use std::ops::Deref;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;
use thresher::{Map, Name, Value};

thread_local! {
    /// The document that is being read. Serde hands a decimal over as a double, so its digits are
    /// read from here, and it has no way to pass a context down.
    static SOURCE: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(super) fn with_source<T>(source: &str, parse: impl FnOnce(&str) -> T) -> T {
    SOURCE.set(source.to_owned());
    let parsed = parse(source);
    SOURCE.take();
    parsed
}

#[derive(Debug)]
pub(crate) struct Literal(pub(crate) Value);

/// A mapping of names to values.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Literal")]
pub(crate) struct Variables(Map);

impl Deref for Variables {
    type Target = Map;

    fn deref(&self) -> &Map {
        &self.0
    }
}

impl TryFrom<Literal> for Variables {
    type Error = String;

    fn try_from(Literal(value): Literal) -> Result<Self, String> {
        match value {
            Value::Map(variables) => Ok(Self(variables)),
            other => Err(format!("expected a map of variables, found {}", other.kind())),
        }
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let node = Spanned::<Node>::deserialize(from)?;
        if let Node::Exact(value) = node.value {
            return Ok(Self(value));
        }
        let span = node.defined.span();
        let digits = SOURCE.with_borrow(|source| {
            let start = usize::try_from(span.byte_offset()?).ok()?;
            let text = source.get(start..)?.get(..usize::try_from(span.byte_len()?).ok()?)?;
            Some(text.replace('_', ""))
        });
        let number = digits.unwrap_or_default().parse().map_err(de::Error::custom)?;
        Ok(Self(Value::Number(number)))
    }
}

enum Node {
    Exact(Value),
    /// A number that is no 64-bit integer.
    WideNumber,
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Exact(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Exact(Value::Null))
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Node, E> {
        Ok(Node::Exact(truth.into()))
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Node, E> {
        Ok(Node::Exact(integer.into()))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Node, E> {
        Ok(Node::Exact(integer.into()))
    }

    fn visit_i128<E>(self, _: i128) -> Result<Node, E> {
        Ok(Node::WideNumber)
    }

    fn visit_u128<E>(self, _: u128) -> Result<Node, E> {
        Ok(Node::WideNumber)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Node, E> {
        Ok(Node::WideNumber)
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Exact(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let mut list = Vec::new();
        while let Some(Literal(item)) = items.next_element()? {
            list.push(item);
        }
        Ok(Node::Exact(list.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        let mut map = Vec::<(Name, Value)>::new();
        while let Some((name, Literal(value))) = entries.next_entry()? {
            map.push((name, value));
        }
        Ok(Node::Exact(Map::from(map).into()))
    }
}
