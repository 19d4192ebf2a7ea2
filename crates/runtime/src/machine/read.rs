//! What a name means to an execution.

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;

use thresher_data_plane::{Context, Map, Name, PageStore, Timestamp, Value, Zone, scope};
use thresher_model::ListenerEvent;
use thresher_model::expression::{MAX_ITEMS, MAX_LOADED_WEIGHT};
use thresher_model::reserved::RUNTIME;
use thresher_model::{Formula, MAX_NAME};

use super::prelude::*;
use crate::executor::iteration::{all_attributes, attribute_value};

/// The name under which a completed user task reads who completed it.
const COMPLETED_BY: &str = "completedBy";

/// How often an evaluation that cannot be parked may ask for time: about half a second's worth.
const HURRIED_CHECKS: u32 = 250_000;

/// Names that hide all others.
pub(crate) type Overlay<'a> = &'a dyn Fn(&str) -> Option<Value>;

/// The context in which an execution evaluates expressions.
#[derive(Clone, Copy)]
pub(crate) struct Evaluator<'a> {
    pub(super) cx: ReadContext<'a, 'a>,
    pub(super) reader: Id,
    first_frame: Id,
    overlay: Option<Overlay<'a>>,
    /// Set where it runs a listener.
    pub(super) event: Option<ListenerEvent>,
    /// Whether it cannot be parked, and so has only a short time.
    pub(super) is_hurried: bool,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(cx: ReadContext<'a, 'a>, reader: Id) -> Self {
        Self { cx, reader, first_frame: reader, overlay: None, event: None, is_hurried: false }
    }

    /// Skips the frames inside `frame`.
    pub(crate) fn starting_at(self, frame: Id) -> Self {
        Self { first_frame: frame, ..self }
    }

    pub(crate) fn under(self, overlay: Overlay<'a>) -> Self {
        Self { overlay: Some(overlay), ..self }
    }

    pub(crate) fn listening_to(self, event: ListenerEvent) -> Self {
        Self { event: Some(event), ..self }
    }

    pub(crate) fn hurried(self) -> Self {
        self.cx.host.code.hurried_checks.store(0, Relaxed);
        Self { is_hurried: true, ..self }
    }

    pub(crate) fn discard_changes(&self) {
        self.cx.host.code.discard_changes();
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.cx.host.code.hurried_checks.load(Relaxed) > HURRIED_CHECKS
    }

    /// `what` says which of the element's expressions it is, for an incident's message.
    pub(crate) fn value(&self, what: impl Display, formula: &Formula) -> StepResult<Value> {
        let value = formula
            .evaluate_in(self, self)
            .map_err(|error| expression_error(&what, formula, error))?;
        value.check_size().map_err(|error| expression_error(&what, formula, error))?;
        Ok(value)
    }

    /// The value for a variable. A long list may stay in its pages.
    pub(crate) fn variable(&self, what: &str, formula: &Formula) -> StepResult<Value> {
        let failure = |error: &dyn Display| expression_error(what, formula, error);
        let value = formula.evaluate_paged_in(self, self).map_err(|error| failure(&error))?;
        value.check_size().map_err(|error| failure(&error))?;
        self.stored(value)
    }

    /// The value with its items in memory, as it must be to leave the call tree or to become a
    /// part of another.
    #[inline]
    pub(crate) fn resident(&self, value: Value) -> StepResult<Value> {
        let Value::Paged(list) = &value else { return Ok(value) };
        if list.len() > MAX_ITEMS as u64 || value.weight() > MAX_LOADED_WEIGHT {
            return failed(format!(
                "{list} is needed whole, and is past the limit of {MAX_ITEMS} items or \
                 {MAX_LOADED_WEIGHT} bytes for that"
            ));
        }
        Ok(list.load(self.cx.host)?.into())
    }

    pub(crate) fn all_resident(&self, variables: Map) -> StepResult<Map> {
        if !variables.iter().any(|(_, value)| matches!(value, Value::Paged(_))) {
            return Ok(variables);
        }
        variables.iter().map(|(name, it)| Ok((name.clone(), self.resident(it.clone())?))).collect()
    }

    /// The form in which a variable holds what an expression of this process has yielded.
    pub(crate) fn stored(&self, mut value: Value) -> StepResult<Value> {
        let is_text =
            self.cx.locate(self.reader).is_ok_and(|at| at.process.declared().stores_times_as_text);
        if matches!(&value, Value::Paged(list) if list.is_live() || (is_text && list.has_times())) {
            value = self.resident(value)?;
        }
        Ok(if is_text { value.with_times_as_text() } else { value })
    }

    pub(crate) fn test(&self, what: impl Display, formula: &Formula) -> StepResult<bool> {
        formula.test_in(self, self).map_err(|error| expression_error(what, formula, error))
    }

    /// A name, a code or a key: any single value, as text.
    pub(crate) fn name(&self, what: &str, formula: &Formula) -> StepResult<Name> {
        let name = match self.value(what, formula)?.into_plain() {
            Value::Text(text) => text,
            // A key of `7.0` must find one of `7`, and `2024.10` the text that spells it.
            Value::Number(number) if number.is_whole() => number.normalized().to_string().into(),
            other @ (Value::Null | Value::List(_) | Value::Map(_)) => {
                return Err(expression_error(what, formula, format!("it is {}", other.kind())));
            }
            other => other.to_string().into(),
        };
        if name.len() > MAX_NAME {
            return failed(format!("the {what} is longer than the limit of {MAX_NAME} bytes"));
        }
        Ok(name)
    }

    fn data_store(&self, name: &str) -> Option<Value> {
        let process = self.cx.locate(self.reader).ok()?.process;
        let store = process.declared().stores.iter().find(|store| *store == name)?;
        let stored = || self.cx.env.data_stores.as_ref()?.read(std::slice::from_ref(store));
        self.cx.overrides.store_writes.get(name).cloned().or_else(stored)
    }
}

pub(crate) fn expression_error(
    what: impl Display,
    formula: &Formula,
    cause: impl Display,
) -> StepError {
    let source = formula.to_string();
    let source = source.trim();
    let shown = &source[..source.floor_char_boundary(200)];
    StepError::Failed(format!("the {what} `{shown}` failed: {cause}"))
}

impl Context for Evaluator<'_> {
    /// A list that is too long to be loaded stays paged, which whoever reads it then refuses.
    fn get(&self, name: &str) -> Option<Value> {
        match self.get_paged(name)? {
            paged @ Value::Paged(_) => Some(self.resident(paged.clone()).unwrap_or(paged)),
            value => Some(value),
        }
    }

    fn pages(&self) -> Option<&dyn PageStore> {
        self.cx.host.host.as_ref().map(|_| self.cx.host as &dyn PageStore)
    }

    fn may_go_on(&self) -> bool {
        if self.is_hurried {
            return self.cx.host.code.hurried_checks.fetch_add(1, Relaxed) < HURRIED_CHECKS;
        }
        self.cx.host.may_compute()
    }

    fn get_paged(&self, name: &str) -> Option<Value> {
        if self.cx.host.code.has_any()
            && let Some(written) = self.cx.host.code.written(self.reader, name)
        {
            return written;
        }
        // Before the task's results, in which a person could name someone else.
        if name == COMPLETED_BY
            && let ExecutorState::CompletedUserTask(by) = &self.cx.tree.find(self.reader)?.state
        {
            return Some(by.clone().into());
        }
        if let Some(value) = self.overlay.and_then(|overlay| overlay(name)) {
            return Some(value);
        }
        attribute_value(self.cx, self.reader, name)
            .or_else(|| self.cx.overrides.transient.get(name).cloned())
            .or_else(|| scope::read(self.cx.tree, self.first_frame, name).cloned())
            .or_else(|| self.data_store(name))
    }

    fn get_local(&self, name: &str) -> Option<Value> {
        if self.cx.host.code.has_any()
            && let Some(written) = self.cx.host.code.written(self.reader, name)
        {
            return written;
        }
        if let Some(value) = self.overlay.and_then(|overlay| overlay(name)) {
            return Some(value);
        }
        // A token with nothing of its own stands for its scope, as an execution does in Camunda.
        let mut frames = self.cx.tree.local_lineage(self.first_frame);
        let (_, nearest) = frames.find(|(_, execution)| {
            !execution.frame.slots().is_empty()
                || matches!(execution.state, ExecutorState::Scope(_))
        })?;
        nearest.frame.get(name).cloned().or_else(|| attribute_value(self.cx, self.reader, name))
    }

    fn source(&self, name: &str, path: &[Name]) -> Option<Value> {
        if name == RUNTIME {
            return process_state::read_runtime_source(
                self.cx,
                self.cx.tree.find(self.reader)?.enclosing.instance,
                path,
            );
        }
        self.cx.env.sources.get(name)?.read(path)
    }

    fn now(&self) -> Option<Timestamp> {
        Some(self.cx.now)
    }

    fn zone(&self) -> Zone {
        self.cx.env.zone
    }
}

/// Every variable and attribute that an execution can read by name.
pub(crate) fn all_variables(cx: ReadContext, id: Id) -> Map {
    let mut all = scope::visible(cx.tree, id);
    for (name, value) in all_attributes(cx, id) {
        all.insert(name, value);
    }
    all
}
