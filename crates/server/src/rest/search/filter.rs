//! What a list's query parameters mean.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use thresher::TokenId;
use thresher::data::{Time, Zone};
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
    IsInAnyCase(Text<T>),
    LikeInAnyCase(Text<T>),
    /// With `true`, those for which this holds. With `false`, all, as in Camunda.
    Only(fn(&T) -> bool),
    /// Those whose number compares so with the given one.
    Number(fn(Ordering) -> bool, fn(&T) -> i64),
    Before(fn(&T) -> Option<Stamp>),
    After(fn(&T) -> Option<Stamp>),
    /// Conditions on the variables of an instance, which the list applies itself.
    Variables,
    /// Text that the list applies itself, with its description.
    Own(&'static str),
    /// As [`Self::Own`], for values with commas between them.
    OwnList(&'static str),
    /// A boolean that the list applies itself, with its description.
    OwnFlag(&'static str),
}

impl<T: 'static> Filter<T> {
    pub(super) fn given(&self, values: &[String], zone: Zone) -> Result<Test<T>, String> {
        if values.len() > 1 && !self.takes_list() {
            return Err("it is given twice".into());
        }
        let (value, wanted) = (
            values.first().cloned().unwrap_or_default(),
            BTreeSet::from_iter(values.iter().cloned()),
        );
        Ok(match *self {
            Self::OneOf(values, _) if !values.contains(&&*value) => {
                return Err(format!("`{value}` is none of {}", values.join(", ")));
            }
            Self::Is(field) | Self::OneOf(_, field) => {
                Box::new(move |item| field(item) == Some(&value))
            }
            Self::In(field) => {
                Box::new(move |item| field(item).is_some_and(|it| wanted.contains(it)))
            }
            Self::Id(field) | Self::IdIn(field) => Box::new(move |item| {
                field(item).is_some_and(|id| {
                    wanted.contains(id) || short_form(id).is_some_and(|id| wanted.contains(&id))
                })
            }),
            Self::NotIn(field) => {
                Box::new(move |item| field(item).is_none_or(|it| !wanted.contains(it)))
            }
            Self::Like(field) => {
                let pattern = Pattern::new(&value)?;
                Box::new(move |item| field(item).is_some_and(|text| pattern.matches(text)))
            }
            Self::IsInAnyCase(field) => {
                let wanted = value.to_lowercase();
                Box::new(move |item| field(item).is_some_and(|text| text.to_lowercase() == wanted))
            }
            Self::LikeInAnyCase(field) => {
                let pattern = Pattern::new(&value.to_lowercase())?;
                Box::new(move |item| {
                    field(item).is_some_and(|text| pattern.matches(&text.to_lowercase()))
                })
            }
            Self::Only(holds) => {
                let Flag(is_on) = value.try_into()?;
                Box::new(move |item| !is_on || holds(item))
            }
            Self::Number(holds, field) => {
                let given: i64 =
                    value.parse().map_err(|_| format!("`{value}` is no whole number"))?;
                Box::new(move |item| holds(field(item).cmp(&given)))
            }
            Self::Before(field) => {
                let bound = time_in_query(&value)?.or_in(zone).timestamp();
                Box::new(move |item| {
                    field(item).is_some_and(|at| at.millis_until(Stamp(bound)) > 0)
                })
            }
            Self::After(field) => {
                let bound = time_in_query(&value)?.or_in(zone).timestamp();
                Box::new(move |item| {
                    field(item).is_some_and(|at| at.millis_until(Stamp(bound)) < 0)
                })
            }
            Self::Own(_) | Self::OwnList(_) | Self::Variables => Box::new(|_| true),
            Self::OwnFlag(_) => Flag::try_from(value).map(|_| Box::new(|_: &T| true))?,
        })
    }

    pub(super) fn takes_list(&self) -> bool {
        matches!(
            self,
            Self::In(_) | Self::IdIn(_) | Self::NotIn(_) | Self::OwnList(_) | Self::Variables
        )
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
            Self::IsInAnyCase(_) => of(Type::String, "Only those with this value, in any case."),
            Self::Like(_) | Self::LikeInAnyCase(_) => {
                of(Type::String, "A pattern: `%` is any text, `_` any character, and `\\` escapes.")
            }
            Self::Only(_) => of(Type::Boolean, "Only such; `false` filters nothing."),
            Self::Number(..) => of(Type::Integer, "The number to compare with."),
            Self::Before(_) | Self::After(_) => of(Type::String, "An ISO 8601 time."),
            Self::Own(about) | Self::OwnList(about) => of(Type::String, about),
            Self::Variables => {
                of(Type::String, "Comma-separated conditions, each `name_operator_value`.")
            }
            Self::OwnFlag(about) => of(Type::Boolean, about),
        }
    }
}

fn short_form(id: &str) -> Option<String> {
    Some(id.parse::<TokenId>().ok()?.short().to_string())
}

pub(in crate::rest) fn time_in_query(text: &str) -> Result<Time, String> {
    // An offset's `+` that was not escaped arrives as a space.
    text.replace(' ', "+").parse().map_err(|cause| format!("{cause}"))
}

/// The pattern of an SQL `LIKE`.
pub(in crate::rest) struct Pattern(Vec<Part>);

enum Part {
    AnyText,
    AnyCharacter,
    Character(char),
}

impl Pattern {
    pub(in crate::rest) fn new(pattern: &str) -> Result<Self, String> {
        if pattern.len() > MAX_NAME {
            return Err(format!("the pattern is longer than the limit of {MAX_NAME} bytes"));
        }
        let (mut parts, mut characters) = (Vec::new(), pattern.chars());
        while let Some(character) = characters.next() {
            parts.push(match character {
                '%' => Part::AnyText,
                '_' => Part::AnyCharacter,
                '\\' => Part::Character(characters.next().unwrap_or(character)),
                _ => Part::Character(character),
            });
        }
        Ok(Self(parts))
    }

    pub(in crate::rest) fn matches(&self, text: &str) -> bool {
        let (mut pattern, mut text) = (&self.0[..], text.chars());
        // After a mismatch, only the last `%` needs to take one more character.
        let mut fallback = None;
        loop {
            if let [Part::AnyText, rest @ ..] = pattern {
                (pattern, fallback) = (rest, Some((rest, text.clone())));
                continue;
            }
            match (pattern, text.next(), &mut fallback) {
                (_, None, _) => return pattern.is_empty(),
                ([Part::AnyCharacter, rest @ ..], Some(_), _) => pattern = rest,
                ([Part::Character(wanted), rest @ ..], Some(next), _) if *wanted == next => {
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
