//! What a list's query parameters mean.

use thresher::TokenId;
use thresher::data::Time;
use thresher::model::MAX_NAME;
use utoipa::openapi::{ObjectBuilder, Type};

use crate::rest::wire::{Flag, Stamp};

type Text<T> = fn(&T) -> Option<&str>;

pub(super) type Test<T> = Box<dyn Fn(&T) -> bool + Send + Sync>;

/// How one parameter narrows a list of `T`.
pub(in crate::rest) enum Filter<T> {
    Is(Text<T>),
    /// As [`Self::Is`], for a field with these values only.
    OneOf(&'static [&'static str], Text<T>),
    In(Text<T>),
    /// As [`Self::Is`] and [`Self::In`], for ids, whose short forms match too.
    Id(Text<T>),
    IdIn(Text<T>),
    NotIn(Text<T>),
    Like(Text<T>),
    /// With `true`, those for which this holds. With `false`, all, as in Camunda.
    Only(fn(&T) -> bool),
    Before(fn(&T) -> Option<Stamp>),
    After(fn(&T) -> Option<Stamp>),
    /// Text that the list applies itself, with its description.
    Own(&'static str),
    /// As [`Self::Own`], for values with commas between them.
    OwnList(&'static str),
    /// A boolean that the list applies itself, with its description.
    OwnFlag(&'static str),
}

impl<T: 'static> Filter<T> {
    pub(super) fn given(&self, value: String) -> Result<Test<T>, String> {
        Ok(match *self {
            Self::OneOf(values, _) if !values.contains(&&*value) => {
                return Err(format!("`{value}` is none of {}", values.join(", ")));
            }
            Self::Is(field) | Self::OneOf(_, field) => {
                Box::new(move |item| field(item) == Some(&value))
            }
            Self::In(field) => Box::new(move |item| is_among(field(item), &value)),
            Self::Id(field) | Self::IdIn(field) => {
                let wanted: Vec<_> = value.split(',').map(str::to_owned).collect();
                Box::new(move |item| {
                    field(item).is_some_and(|id| wanted.iter().any(|it| refers_to(it, id)))
                })
            }
            Self::NotIn(field) => Box::new(move |item| !is_among(field(item), &value)),
            Self::Like(field) => {
                let pattern = Pattern::new(&value)?;
                Box::new(move |item| field(item).is_some_and(|text| pattern.matches(text)))
            }
            Self::Only(holds) => {
                let Flag(is_on) = value.try_into()?;
                Box::new(move |item| !is_on || holds(item))
            }
            Self::Before(field) => {
                let bound = time_in_query(&value)?.timestamp();
                Box::new(move |item| field(item).is_some_and(|Stamp(at)| at < bound))
            }
            Self::After(field) => {
                let bound = time_in_query(&value)?.timestamp();
                Box::new(move |item| field(item).is_some_and(|Stamp(at)| at > bound))
            }
            Self::Own(_) | Self::OwnList(_) => Box::new(|_| true),
            Self::OwnFlag(_) => Flag::try_from(value).map(|_| Box::new(|_: &T| true))?,
        })
    }

    pub(super) fn takes_list(&self) -> bool {
        matches!(self, Self::In(_) | Self::IdIn(_) | Self::NotIn(_) | Self::OwnList(_))
    }

    pub(super) fn schema(&self) -> ObjectBuilder {
        let of = |kind, about| ObjectBuilder::new().schema_type(kind).description(Some(about));
        match self {
            Self::Is(_) | Self::Id(_) => of(Type::String, "Only those with this value."),
            Self::OneOf(values, _) => {
                of(Type::String, "Only those with this value.").enum_values(Some(values.to_vec()))
            }
            Self::In(_) | Self::IdIn(_) => {
                of(Type::String, "Only those with one of these comma-separated values.")
            }
            Self::NotIn(_) => of(Type::String, "Not those with these comma-separated values."),
            Self::Like(_) => of(Type::String, "A pattern: `%` is any text, `_` any character."),
            Self::Only(_) => of(Type::Boolean, "Only such; `false` filters nothing."),
            Self::Before(_) | Self::After(_) => of(Type::String, "An ISO 8601 time."),
            Self::Own(about) | Self::OwnList(about) => of(Type::String, about),
            Self::OwnFlag(about) => of(Type::Boolean, about),
        }
    }
}

fn refers_to(given: &str, id: &str) -> bool {
    given == id || id.parse::<TokenId>().is_ok_and(|id| id.short().to_string() == given)
}

fn is_among(text: Option<&str>, list: &str) -> bool {
    list.split(',').any(|member| Some(member) == text)
}

pub(in crate::rest) fn time_in_query(text: &str) -> Result<Time, String> {
    // An offset's `+` that was not escaped arrives as a space.
    text.replace(' ', "+").parse().map_err(|cause| format!("{cause}"))
}

/// The pattern of an SQL `LIKE`.
pub(in crate::rest) struct Pattern(Vec<char>);

impl Pattern {
    pub(in crate::rest) fn new(pattern: &str) -> Result<Self, String> {
        if pattern.len() > MAX_NAME {
            return Err(format!("the pattern is longer than the limit of {MAX_NAME} bytes"));
        }
        Ok(Self(pattern.chars().collect()))
    }

    pub(in crate::rest) fn matches(&self, text: &str) -> bool {
        let (mut pattern, mut text) = (&self.0[..], text.chars());
        // After a mismatch, only the last `%` needs to take one more character.
        let mut fallback = None;
        loop {
            if let ['%', rest @ ..] = pattern {
                (pattern, fallback) = (rest, Some((rest, text.clone())));
                continue;
            }
            match (pattern, text.next(), &mut fallback) {
                (_, None, _) => return pattern.is_empty(),
                ([wanted, rest @ ..], Some(next), _) if *wanted == '_' || *wanted == next => {
                    pattern = rest;
                }
                (_, Some(_), Some((rest, from))) => {
                    from.next();
                    (pattern, text) = (rest, from.clone());
                }
                (_, Some(_), None) => return false,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_as_in_sql() {
        let matches = |pattern, text| Pattern::new(pattern).unwrap().matches(text);
        for (pattern, text) in [("", ""), ("%", ""), ("1.%", "1.2"), ("%ab", "aab"), ("_%é", "ßé")]
        {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("", "a"), ("_", ""), ("a%", "ba"), ("%a", "ab"), ("a%bc", "ab")] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }
}
