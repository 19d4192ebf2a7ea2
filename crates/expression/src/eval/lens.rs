//! A context in which one variable is shifted or goes by another name.

use thresher_data_plane::{Context, Name, PageStore, Timestamp, Value, Zone};

use super::Evaluator;
use crate::error::Outcome;
use crate::tree::{Lens, Node};

impl Evaluator<'_> {
    pub(super) fn through(&self, lens: &Lens, inner: &Node) -> Outcome {
        let context = &Lensed { lens, outer: self.context };
        let outcome = Evaluator { context, bindings: Vec::new(), ..*self }.paged_value(inner);
        match lens {
            Lens::Rename { from, to } => outcome.map_err(|error| error.renamed(from, to)),
            Lens::Offset { .. } => outcome,
        }
    }
}

struct Lensed<'a> {
    lens: &'a Lens,
    outer: &'a dyn Context,
}

impl Lensed<'_> {
    fn read(&self, name: &str, read: impl Fn(&str) -> Option<Value>) -> Option<Value> {
        match self.lens {
            lens if lens.target() != name => read(name),
            Lens::Rename { to, .. } => read(to),
            Lens::Offset { by, .. } => read(name).map(|value| {
                let shifted = value.as_number().and_then(|it| it.checked_add((*by).into()));
                shifted.map_or(value, Value::from)
            }),
        }
    }
}

impl Context for Lensed<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        self.read(name, |name| self.outer.get(name))
    }

    fn get_local(&self, name: &str) -> Option<Value> {
        self.read(name, |name| self.outer.get_local(name))
    }

    fn source(&self, name: &str, path: &[Name]) -> Option<Value> {
        self.read(name, |name| self.outer.source(name, path))
    }

    fn get_paged(&self, name: &str) -> Option<Value> {
        self.read(name, |name| self.outer.get_paged(name))
    }

    fn pages(&self) -> Option<&dyn PageStore> {
        self.outer.pages()
    }

    fn now(&self) -> Option<Timestamp> {
        self.outer.now()
    }

    fn zone(&self) -> Zone {
        self.outer.zone()
    }
}
