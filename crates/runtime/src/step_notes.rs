//! What the evaluations of one step have left to do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};
use thresher_data_plane::{Map, Value};
use thresher_model::ListenerEvent;
use thresher_model::expression::{Callee, Change};

use crate::id::Id;

/// A job that an evaluation has asked for.
#[derive(Debug)]
pub(crate) struct Request {
    pub(crate) callee: Arc<Callee>,
    pub(crate) inputs: Map,
    pub(crate) reader: Id,
    /// Set where the code is a listener.
    pub(crate) event: Option<ListenerEvent>,
}

#[derive(Debug, Default)]
pub(crate) struct StepNotes {
    /// The execution whose step it is; 0 outside a step.
    stepping: AtomicU64,
    /// Most steps run no such code, and need not take the lock.
    has_any: AtomicBool,
    /// How often an evaluation that cannot be parked has asked for time.
    pub(crate) hurried_checks: AtomicU32,
    notes: Mutex<Notes>,
}

#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub(crate) request: Option<Request>,
    pub(crate) changes: Vec<(Id, Change)>,
    pub(crate) used: Vec<u64>,
}

impl StepNotes {
    #[inline]
    pub(crate) fn has_any(&self) -> bool {
        self.has_any.load(Relaxed)
    }

    pub(crate) fn edit(&self) -> MutexGuard<'_, Notes> {
        self.has_any.store(true, Relaxed);
        self.notes.lock()
    }

    pub(crate) fn stepping(&self) -> Option<Id> {
        Id::new(self.stepping.load(Relaxed))
    }

    /// Forgets all, and begins the step of an execution or something that is no step.
    #[inline]
    pub(crate) fn begin(&self, stepping: Option<Id>) {
        self.stepping.store(stepping.map_or(0, Id::get), Relaxed);
        if self.has_any() {
            *self.notes.lock() = Notes::default();
            self.has_any.store(false, Relaxed);
        }
    }

    /// Whether the present step has failed for want of a worker's answer.
    pub(crate) fn wants_answer(&self) -> bool {
        self.has_any() && self.stepping().is_some() && self.edit().request.is_some()
    }

    pub(crate) fn discard_changes(&self) {
        if self.has_any() {
            self.edit().changes.clear();
        }
    }

    /// What a reader has written to a name, or `Some(None)` if it has removed it.
    pub(crate) fn written(&self, reader: Id, wanted: &str) -> Option<Option<Value>> {
        let notes = self.edit();
        notes.changes.iter().rev().filter(|(by, _)| *by == reader).find_map(|(_, change)| {
            match change {
                Change::Set(name, value) | Change::SetLocal(name, value) if name == wanted => {
                    Some(Some(value.clone()))
                }
                Change::Remove(name) if name == wanted => Some(None),
                _ => None,
            }
        })
    }

    /// Takes out the plain writes, for a script task to commit them as its results.
    pub(crate) fn take_writes(&self) -> Map {
        let mut written = Map::new();
        if self.has_any() {
            self.edit().changes.retain(|(_, change)| {
                match change {
                    Change::Set(name, value) => written.insert(name.clone(), value.clone()),
                    Change::Remove(name) => drop(written.remove(name)),
                    _ => {}
                }
                !matches!(change, Change::Set(..))
            });
        }
        written
    }
}
