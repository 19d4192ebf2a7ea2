//! What a name means to an execution.

use std::fmt::Display;

use thresher_data_plane::{Context, Map, Name, Timestamp, Value, scope};
use thresher_model::reserved::RUNTIME;
use thresher_model::{Formula, MAX_NAME};

use super::executor::{every_published, published};
use super::{Fault, Look, Step, Work, failed};
use crate::container::ledger;
use crate::id::Id;

/// The name under which a completed user task reads who completed it.
const COMPLETED_BY: &str = "completedBy";

/// Names that hide all others.
pub(crate) type Overlay<'a> = &'a dyn Fn(&str) -> Option<Value>;

/// The context in which an execution evaluates expressions.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    look: Look<'a, 'a>,
    reader: Id,
    first_frame: Id,
    overlay: Option<Overlay<'a>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(look: Look<'a, 'a>, reader: Id) -> Self {
        Self { look, reader, first_frame: reader, overlay: None }
    }

    /// Skips the frames inside `frame`.
    pub(crate) fn starting_at(self, frame: Id) -> Self {
        Self { first_frame: frame, ..self }
    }

    pub(crate) fn under(self, overlay: Overlay<'a>) -> Self {
        Self { overlay: Some(overlay), ..self }
    }

    /// `what` says which of the element's expressions it is, for an incident's message.
    pub(crate) fn value(&self, what: impl Display, formula: &Formula) -> Step<Value> {
        let value = formula.evaluate(self).map_err(|error| blame(&what, formula, error))?;
        value.check_size().map_err(|error| blame(&what, formula, error))?;
        Ok(value)
    }

    pub(crate) fn test(&self, what: impl Display, formula: &Formula) -> Step<bool> {
        formula.test(self).map_err(|error| blame(what, formula, error))
    }

    /// A name, a code or a key: any single value, as text.
    pub(crate) fn name(&self, what: &str, formula: &Formula) -> Step<Name> {
        let name = match self.value(what, formula)?.into_plain() {
            Value::Text(text) => text,
            other @ (Value::Null | Value::List(_) | Value::Map(_)) => {
                return Err(blame(what, formula, format!("it is {}", other.kind())));
            }
            // A key of `7.0` must find one of `7`.
            Value::Number(number) => number.normalized().to_string().into(),
            other => other.to_string().into(),
        };
        if name.len() > MAX_NAME {
            return failed(format!("the {what} is longer than the limit of {MAX_NAME} bytes"));
        }
        Ok(name)
    }

    fn data_store(&self, name: &str) -> Option<Value> {
        let process = self.look.at(self.reader).ok()?.process;
        let store = process.declared().stores.iter().find(|store| *store == name)?;
        let stored = || self.look.env.data_stores.as_ref()?.read(std::slice::from_ref(store));
        self.look.store_writes.get(name).cloned().or_else(stored)
    }
}

pub(crate) fn blame(what: impl Display, formula: &Formula, cause: impl Display) -> Fault {
    let source = formula.to_string();
    let source = source.trim();
    let shown = &source[..source.floor_char_boundary(200)];
    Fault::Failed(format!("the {what} `{shown}` failed: {cause}"))
}

impl Context for Reader<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        if let Some(value) = self.overlay.and_then(|overlay| overlay(name)) {
            return Some(value);
        }
        if name == COMPLETED_BY
            && let Work::Answered(by) = &self.look.tree.find(self.reader)?.work
        {
            return Some(by.clone().into());
        }
        published(self.look, self.reader, name)
            .or_else(|| self.look.transient.get(name).cloned())
            .or_else(|| scope::read(&self.look.tree, self.first_frame, name).cloned())
            .or_else(|| self.data_store(name))
    }

    fn get_local(&self, name: &str) -> Option<Value> {
        if let Some(value) = self.overlay.and_then(|overlay| overlay(name)) {
            return Some(value);
        }
        // A token with nothing of its own stands for its scope, as an execution does in Camunda.
        let mut frames = self.look.tree.local_lineage(self.first_frame);
        let (_, nearest) = frames.find(|(_, execution)| {
            !execution.frame.slots().is_empty() || matches!(execution.work, Work::Scope(_))
        })?;
        nearest.frame.get(name).cloned().or_else(|| published(self.look, self.reader, name))
    }

    fn source(&self, name: &str, path: &[Name]) -> Option<Value> {
        if name == RUNTIME {
            return ledger::read(self.look, self.look.tree.find(self.reader)?.home.scope, path);
        }
        self.look.env.sources.get(name)?.read(path)
    }

    fn now(&self) -> Option<Timestamp> {
        Some(self.look.now)
    }
}

/// Every variable and attribute that an execution can read by name.
pub(crate) fn everything(look: Look<'_, '_>, id: Id) -> Map {
    let mut all = scope::visible(&look.tree, id);
    for (name, value) in every_published(look, id) {
        all.insert(name, value);
    }
    all
}
