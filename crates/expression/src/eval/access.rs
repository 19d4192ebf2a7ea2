//! Reading names, keys and indexes.

use thresher_data_plane::{Name, Value};

use super::{Binding, Evaluator, function};
use crate::Language;
use crate::error::{EvalError, Outcome, excerpt};
use crate::library::{decision_result, juel, list, temporal};
use crate::tree::{ITEM, Node, Path};

impl Evaluator<'_> {
    pub(super) fn path(&self, path: &Path) -> Outcome {
        self.meter.spend(path.keys.len() + self.bindings.len() / 4)?;
        if let Some(bound) = self.bound(&path.root) {
            return self.descend(path, bound, 0);
        }
        match self.context.get_paged(&path.root) {
            Some(variable) => self.descend(path, &variable, 0),
            None => self.read_source(path),
        }
    }

    pub(super) fn bound(&self, wanted: &Name) -> Option<&Value> {
        self.bindings.iter().rev().find_map(|binding| match binding {
            Binding::Named(name, value) => (name == wanted).then_some(value),
            Binding::Item(item) => {
                let entry = item.as_map().and_then(|map| map.get(wanted));
                entry.or((wanted == ITEM).then_some(item))
            }
        })
    }

    fn is_filtering(&self) -> bool {
        self.bindings.iter().any(|binding| matches!(binding, Binding::Item(_)))
    }

    /// A source knows only keys of maps. The rest of a path, such as FEEL's `.year`, is read from
    /// the longest start of it that the source has.
    fn read_source(&self, path: &Path) -> Outcome {
        let shortest = if path.language == Language::Native { path.keys.len() } else { 0 };
        for known in (shortest..=path.keys.len()).rev() {
            if let Some(value) = self.context.source(&path.root, &path.keys[..known]) {
                return self.descend(path, &value, known);
            }
        }
        match path.language {
            Language::Native => Err(EvalError::unset(&path.root, &path.keys)),
            Language::Juel => Err(EvalError::unset(&path.root, &[])),
            // Under a filter it is more likely a key that this item lacks.
            Language::StandardFeel if path.keys.is_empty() && !self.is_filtering() => {
                Ok(function::builtin(path.language, &path.root).into())
            }
            Language::Feel | Language::StandardFeel | Language::XPath => Ok(Value::Null),
        }
    }

    /// Follows the keys of a path from `value`, which the first `read` of them led to.
    fn descend(&self, path: &Path, mut value: &Value, mut read: usize) -> Outcome {
        while let Some(inner) = path.keys.get(read).and_then(|key| value.as_map()?.get(key)) {
            (value, read) = (inner, read + 1);
        }
        if path.language == Language::Native
            && read < path.keys.len()
            && matches!(value.plain(), Value::Map(_) | Value::Null)
        {
            return Err(EvalError::unset(&path.root, &path.keys[..=read]));
        }
        let mut rest = path.keys[read..].iter();
        rest.try_fold(value.clone(), |value, key| self.member(path.language, &value, key))
    }

    pub(super) fn member(&self, language: Language, value: &Value, key: &str) -> Outcome {
        match (language, value.plain()) {
            (_, Value::File(file)) => self.member(language, &file.properties().into(), key),
            (_, Value::Range(range)) => self.member(language, &range.properties().into(), key),
            (Language::Native, Value::Map(map)) => {
                map.get(key).cloned().ok_or_else(|| EvalError::no_key(key))
            }
            (Language::Juel, Value::List(_) | Value::Map(_))
                if let Some(property) = decision_result::property(value.plain(), key) =>
            {
                property
            }
            (_, Value::Map(map)) => Ok(map.get(key).cloned().into()),
            (Language::Feel | Language::StandardFeel, Value::List(items)) => {
                self.meter.reserve_items(items.len())?;
                let projected = items.iter().map(|item| self.member(language, item, key));
                Ok(projected.collect::<Outcome<Vec<_>>>()?.into())
            }
            (Language::Feel | Language::StandardFeel, Value::Paged(list)) => {
                self.pages().filter_map(list, |item| self.member(language, item, key).map(Some))
            }
            (Language::Juel, Value::Paged(list)) if let Ok(index) = key.parse() => {
                Ok(self.pages().get(list, index)?.into())
            }
            (Language::Feel | Language::StandardFeel, _) => {
                Ok(temporal::property(value.plain(), key).into())
            }
            (Language::XPath, _) | (Language::Juel, Value::Null) => Ok(Value::Null),
            (Language::Juel, Value::List(items)) if key.parse::<usize>().is_ok() => {
                Ok(key.parse().ok().and_then(|index: usize| items.get(index)).cloned().into())
            }
            _ => Err(unreadable(&format!("`{}`", excerpt(key)), value)),
        }
    }

    pub(super) fn index(&mut self, language: Language, value: Value, node: &Node) -> Outcome {
        let index = self.value(node)?;
        match (language, value.plain(), index.plain()) {
            (_, Value::Map(_), Value::Text(key)) => self.member(language, &value, key),
            (Language::Juel, Value::Paged(list), Value::Number(_) | Value::Text(_)) => {
                let index = juel::to_number(self.meter, &index)?.to_f64();
                let item = (index >= 0.0).then(|| self.pages().get(list, index as u64));
                Ok(item.transpose()?.flatten().into())
            }
            (_, Value::Paged(list), Value::Number(position)) => {
                self.pages().index(language, list, *position)
            }
            (Language::Feel | Language::StandardFeel, _, Value::Number(position)) => {
                let items = list::items_of(&value);
                let index = position.as_i64().and_then(|it| list::index_at(it, items.len()));
                Ok(index.map(|index| items[index].clone()).into())
            }
            // Only its value tells that `items[flag]` is a filter.
            (Language::Feel | Language::StandardFeel, ..) => self.filter(&value, node),
            (Language::Juel, Value::Null, _) | (Language::Juel, _, Value::Null) => Ok(Value::Null),
            (Language::Juel, Value::Map(_), _) => {
                self.member(language, &value, &juel::to_text(self.meter, &index)?)
            }
            (Language::Juel, Value::List(items), _) => {
                let index = juel::to_number(self.meter, &index)?.to_f64();
                Ok((index >= 0.0).then(|| items.get(index as usize)).flatten().cloned().into())
            }
            (_, Value::List(items), Value::Number(number)) => list::item(items, *number),
            _ => Err(unreadable(&format!("an index that is {}", index.kind()), &value)),
        }
    }
}

fn unreadable(part: &str, value: &Value) -> EvalError {
    EvalError::misfit(format_args!("cannot read {part} from {}", value.kind()))
}
