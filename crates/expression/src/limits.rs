//! What one expression may cost, and the meter that holds an evaluation to it.

use std::cell::Cell;

use thresher_data_plane::{Context, Value};

use crate::error::{EvalError, Outcome};

/// The longest source of an expression, in bytes.
pub const MAX_SOURCE_BYTES: usize = 256 * 1024;

/// How deeply brackets, calls and branches may nest. A chain such as `a + b + c`, `a.b().c()` or
/// `else if` is kept flat, so it counts as one level however long it is.
pub const MAX_NESTING: usize = 64;

/// How deeply one evaluation may nest, through all the functions that it calls. A function that
/// calls itself takes about four levels each time.
pub const MAX_CALL_DEPTH: u32 = 512;

/// The steps that one evaluation may take. A step is an operation, a list item that is read or
/// written, or eight bytes of text.
pub const MAX_WORK: u64 = 60_000_000;

/// The most items in a list that an expression builds.
pub const MAX_ITEMS: usize = 16_000_000;

/// The most that a paged list may weigh to be loaded whole.
pub const MAX_LOADED_WEIGHT: u64 = 256 << 20;

/// The longest text that an expression builds, in bytes.
pub const MAX_TEXT_BYTES: usize = 64 * 1024 * 1024;

const BYTES_PER_STEP: u64 = 8;
const STEPS_BETWEEN_CHECKS: u64 = 256;
const STEPS_PER_PAGED_ITEM: u64 = 128;

/// The steps and the levels that an evaluation has left.
pub(crate) struct Meter<'a> {
    context: &'a dyn Context,
    /// Those until the context is next asked whether to go on, and those after that.
    steps: Cell<u64>,
    later_steps: Cell<u64>,
    /// The length of the longest paged list that it has walked.
    longest_walk: Cell<u64>,
    levels: Cell<u32>,
}

/// A level of nesting, which is given back when this is dropped.
pub(crate) struct Level<'a>(&'a Cell<u32>);

impl Drop for Level<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.0.get() + 1);
    }
}

impl<'a> Meter<'a> {
    pub(crate) fn new(context: &'a dyn Context) -> Self {
        Self {
            context,
            steps: Cell::new(STEPS_BETWEEN_CHECKS),
            later_steps: Cell::new(MAX_WORK - STEPS_BETWEEN_CHECKS),
            longest_walk: Cell::new(0),
            levels: Cell::new(MAX_CALL_DEPTH),
        }
    }

    /// Raises the limit for a walk of a paged list, which may be longer than the limit itself.
    pub(crate) fn allow_walk(&self, length: u64) {
        let further = length.saturating_sub(self.longest_walk.get());
        self.longest_walk.set(self.longest_walk.get() + further);
        let granted = further.saturating_mul(STEPS_PER_PAGED_ITEM);
        self.later_steps.set(self.later_steps.get().saturating_add(granted));
    }

    #[cold]
    fn spend_later_steps(&self, steps: u64) -> Outcome<()> {
        let left = self.later_steps.get().saturating_add(self.steps.get());
        let left = left.checked_sub(steps).ok_or_else(exhausted)?;
        // A large expense is announced before it is made, and counts for as many checks.
        if !(0..=steps / STEPS_BETWEEN_CHECKS).all(|_| self.context.may_go_on()) {
            return Err(EvalError::fatal("the evaluation was interrupted"));
        }
        self.steps.set(left.min(STEPS_BETWEEN_CHECKS));
        self.later_steps.set(left - self.steps.get());
        Ok(())
    }

    /// Takes a step and a level. Every recursion of the evaluator passes through here.
    #[inline]
    pub(crate) fn descend(&self) -> Outcome<Level<'_>> {
        self.spend(1)?;
        self.levels.set(self.levels.get().checked_sub(1).ok_or_else(too_many_calls)?);
        Ok(Level(&self.levels))
    }

    #[inline]
    pub(crate) fn spend(&self, steps: usize) -> Outcome<()> {
        let Some(left) = self.steps.get().checked_sub(steps as u64) else {
            return self.spend_later_steps(steps as u64);
        };
        self.steps.set(left);
        Ok(())
    }

    pub(crate) fn spend_bytes(&self, bytes: u64) -> Outcome<()> {
        self.spend(usize::try_from(bytes / BYTES_PER_STEP).unwrap_or(usize::MAX))
    }

    /// Pays for a list of this length before it is built.
    pub(crate) fn reserve_items(&self, items: usize) -> Outcome<()> {
        check_items(items)?;
        self.spend(items)
    }

    /// Pays for a text of this length before it is built.
    pub(crate) fn reserve_text(&self, bytes: u64) -> Outcome<()> {
        check_text(bytes)?;
        self.spend_bytes(bytes)
    }

    pub(crate) fn push(&self, list: &mut Vec<Value>, item: Value) -> Outcome<()> {
        check_items(list.len() + 1)?;
        self.spend(1)?;
        list.push(item);
        Ok(())
    }

    pub(crate) fn write(&self, text: &mut String, more: &str) -> Outcome<()> {
        check_text((text.len() + more.len()) as u64)?;
        self.spend_bytes(more.len() as u64 + BYTES_PER_STEP)?;
        text.push_str(more);
        Ok(())
    }

    /// Compares in depth, which costs as much as the smaller value holds.
    pub(crate) fn equal(&self, left: &Value, right: &Value) -> Outcome<bool> {
        self.spend_bytes(left.weight().min(right.weight()))?;
        Ok(left == right)
    }
}

#[cold]
fn exhausted() -> EvalError {
    EvalError::fatal(format_args!("the expression takes more than the limit of {MAX_WORK} steps"))
}

#[cold]
fn too_many_calls() -> EvalError {
    EvalError::fatal(format_args!("calls nest deeper than the limit of {MAX_CALL_DEPTH} levels"))
}

pub(crate) fn check_items(items: usize) -> Outcome<()> {
    if items <= MAX_ITEMS {
        return Ok(());
    }
    Err(EvalError::fatal(format_args!("a list would pass the limit of {MAX_ITEMS} items")))
}

fn check_text(bytes: u64) -> Outcome<()> {
    if bytes <= MAX_TEXT_BYTES as u64 {
        return Ok(());
    }
    Err(EvalError::fatal(format_args!("a text would pass the limit of {MAX_TEXT_BYTES} bytes")))
}

pub(crate) fn too_deep() -> String {
    format!("the expression nests deeper than the limit of {MAX_NESTING} levels")
}
