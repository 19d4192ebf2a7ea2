//! What one expression may cost, and the meter that holds an evaluation to it.

use std::cell::Cell;

use thresher_data_plane::Value;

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

/// The longest text that an expression builds, in bytes.
pub const MAX_TEXT_BYTES: usize = 64 * 1024 * 1024;

const BYTES_PER_STEP: u64 = 8;

/// The steps and the levels that an evaluation has left.
pub(crate) struct Meter {
    steps: Cell<u64>,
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

impl Meter {
    pub(crate) fn new() -> Self {
        Self { steps: Cell::new(MAX_WORK), levels: Cell::new(MAX_CALL_DEPTH) }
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
        self.steps.set(self.steps.get().checked_sub(steps as u64).ok_or_else(exhausted)?);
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
