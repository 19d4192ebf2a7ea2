//! Giving values back the kinds that they lost on a trip through JSON.

use std::collections::HashMap;

use crate::{List, Map, Name, Value, json};

impl Value {
    /// This value from JSON, as the replacement of `former`. Where it reads the same it is the
    /// former value, and text that replaces a time or a duration is one too if it spells one.
    ///
    /// ```
    /// use thresher_data_plane::{Time, Value};
    ///
    /// let former = Value::from("2027-01-01".parse::<Time>()?);
    /// assert_eq!(Value::from("2027-02-01").replacing(&former).kind(), "a time");
    /// assert_eq!(Value::from("never").replacing(&former).kind(), "text");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn replacing(self, former: &Self) -> Self {
        if json::to_string(&self) == json::to_string(former) {
            return former.clone();
        }
        let converted = self.as_str().and_then(|text| match former.plain() {
            Self::Time(_) => text.parse().ok().map(Self::Time),
            Self::Duration(_) => text.parse().ok().map(Self::Duration),
            _ => None,
        });
        converted.unwrap_or(self)
    }
}

impl Map {
    /// These variables from a program that was `sent` others as JSON. Each [replaces](Value::replacing)
    /// the one of its name. A time, a duration or bytes that comes back elsewhere is one again,
    /// unless the same text was sent as text too.
    #[must_use]
    pub fn answering(self, sent: &Self) -> Self {
        let mut spellings = Spellings::default();
        sent.iter().for_each(|(_, value)| spellings.add(value));
        sent.iter().for_each(|(_, value)| spellings.remove_texts(value));
        let restored = self.iter().map(|(name, value)| {
            let value = spellings.restore(value);
            (name.clone(), sent.get(name).into_iter().fold(value, Value::replacing))
        });
        restored.collect()
    }
}

/// The values that JSON writes as text, by that text.
#[derive(Default)]
struct Spellings(HashMap<Name, Value>);

impl Spellings {
    fn add(&mut self, value: &Value) {
        match value.plain() {
            Value::Bytes(bytes) if bytes.is_empty() => {}
            Value::Time(_) | Value::Duration(_) | Value::Bytes(_) => {
                self.0.insert(value.to_string().into(), value.clone());
            }
            Value::List(list) => list.iter().for_each(|item| self.add(item)),
            Value::Map(map) => map.iter().for_each(|(_, item)| self.add(item)),
            _ => {}
        }
    }

    fn remove_texts(&mut self, value: &Value) {
        match value.plain() {
            _ if self.0.is_empty() => {}
            Value::Text(text) => drop(self.0.remove(text)),
            Value::List(list) => list.iter().for_each(|item| self.remove_texts(item)),
            Value::Map(map) => map.iter().for_each(|(_, item)| self.remove_texts(item)),
            _ => {}
        }
    }

    fn restore(&self, value: &Value) -> Value {
        match value {
            _ if self.0.is_empty() => value.clone(),
            Value::Text(text) => self.0.get(text).unwrap_or(value).clone(),
            Value::List(list) => list.iter().map(|it| self.restore(it)).collect::<List>().into(),
            Value::Map(map) => {
                map.iter().map(|(key, it)| (key.clone(), self.restore(it))).collect::<Map>().into()
            }
            _ => value.clone(),
        }
    }
}
