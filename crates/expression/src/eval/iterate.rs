//! The forms that evaluate a node once for each item.

use thresher_data_plane::{List, Name, Value};

use super::{Binding, Evaluator, bounded};
use crate::error::Outcome;
use crate::library::{list, range::Range};
use crate::limits::check_items;
use crate::tree::{Node, PARTIAL, Purpose};

/// A loop that is under way.
struct Progress<'a> {
    purpose: Purpose,
    body: &'a Node,
    results: List,
}

/// How a loop goes on: `Some` ends it with that value.
type Exit = Option<Value>;

impl Evaluator<'_> {
    pub(super) fn run_loop(
        &mut self,
        purpose: Purpose,
        domains: &[(Name, Node)],
        body: &Node,
    ) -> Outcome {
        let mut progress = Progress { purpose, body, results: List::new() };
        Ok(match (self.run_over(domains, &mut progress)?, purpose) {
            (Some(exit), _) => exit,
            (None, Purpose::Collect) => progress.results.into(),
            (None, quantifier) => (quantifier == Purpose::All).into(),
        })
    }

    fn run_over(&mut self, domains: &[(Name, Node)], progress: &mut Progress) -> Outcome<Exit> {
        let Some(((name, domain), inner)) = domains.split_first() else {
            return self.run_body(progress);
        };
        let domain = self.value(domain)?;
        let Some(items) = Items::of(&domain) else { return Ok(Some(Value::Null)) };
        if progress.purpose == Purpose::Collect {
            check_items(items.len())?;
        }
        for index in 0..items.len() {
            self.meter.spend(1)?;
            let exit = self.scoped(|this| {
                this.bindings.push(Binding::Named(name.clone(), items.at(index)));
                this.run_over(inner, progress)
            })?;
            if exit.is_some() {
                return Ok(exit);
            }
        }
        Ok(None)
    }

    fn run_body(&mut self, progress: &mut Progress) -> Outcome<Exit> {
        if progress.purpose != Purpose::Collect {
            let holds = self.value(progress.body)? == Value::Bool(true);
            return Ok((holds == (progress.purpose == Purpose::Any)).then(|| holds.into()));
        }
        let result = self.scoped(|this| {
            let partial = progress.results.clone().into();
            this.bindings.push(Binding::Named(Name::new_static(PARTIAL), partial));
            this.value(progress.body)
        })?;
        let results = &mut progress.results;
        check_items(results.len() + 1)?;
        // A result that holds on to `partial` makes the next push copy it.
        self.meter.spend(if results.is_shared() { results.len() } else { 0 })?;
        results.push(result);
        bounded(results.clone().into()).map(|_| None)
    }

    pub(super) fn filter(&mut self, value: &Value, condition: &Node) -> Outcome {
        if value.is_null() {
            return Ok(Value::Null);
        }
        let mut kept = Vec::new();
        for item in list::items_of(value) {
            let verdict = self.scoped(|this| {
                this.bindings.push(Binding::Item(item.clone()));
                this.value(condition)
            })?;
            if verdict == Value::Bool(true) {
                self.meter.push(&mut kept, item.clone())?;
            }
        }
        Ok(kept.into())
    }

    pub(super) fn sort(&mut self, value: &Value, names: [&Name; 2], precedes: &Node) -> Outcome {
        let Some(items) = value.as_list() else { return Ok(Value::Null) };
        let sorted = list::merge_sort(items, |left, right| {
            self.scoped(|this| {
                this.bindings.push(Binding::Named(names[0].clone(), left.clone()));
                this.bindings.push(Binding::Named(names[1].clone(), right.clone()));
                Ok(this.value(precedes)? == Value::Bool(true))
            })
        })?;
        Ok(sorted.into())
    }
}

/// What a loop runs over. A range is counted through and never built.
enum Items<'a> {
    Listed(&'a [Value]),
    Counted { first: i128, step: i128, len: usize },
}

impl<'a> Items<'a> {
    fn of(domain: &'a Value) -> Option<Self> {
        if let Some(items) = domain.as_list() {
            return Some(Self::Listed(items));
        }
        let Range { start, end } = Range::of(domain)?;
        let (from, to) = (i128::from(start.value.as_i64()?), i128::from(end.value.as_i64()?));
        let step = if from <= to { 1 } else { -1 };
        let len = (to - from).abs() - 1 + i128::from(start.included) + i128::from(end.included);
        let first = if start.included { from } else { from + step };
        Some(Self::Counted { first, step, len: len.max(0).try_into().unwrap_or(usize::MAX) })
    }

    fn len(&self) -> usize {
        match self {
            Self::Listed(items) => items.len(),
            Self::Counted { len, .. } => *len,
        }
    }

    fn at(&self, index: usize) -> Value {
        match self {
            Self::Listed(items) => items[index].clone(),
            Self::Counted { first, step, .. } => {
                i64::try_from(first + step * index as i128).ok().into()
            }
        }
    }
}
