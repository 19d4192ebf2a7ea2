//! The forms that evaluate a node once for each item.

use std::ops::Bound;

use thresher_data_plane::{List, ListWriter, Name, PagedList, Range, Time, TimeForm, Value};

use super::{Binding, Evaluator, bounded};
use crate::Language;
use crate::error::Outcome;
use crate::library::paged::Pages;
use crate::library::{list, range};
use crate::limits::check_items;
use crate::tree::{Node, PARTIAL, Purpose};

/// A loop that is under way.
struct Progress<'a, 'n> {
    purpose: Purpose,
    body: &'n Node,
    results: List,
    /// Takes the results instead, where there are many and the body does not read them.
    writer: Option<ListWriter<'a>>,
    /// Whether a quantifier's condition was neither true nor false for some item.
    is_unknown: bool,
}

/// How a loop goes on: `Some` ends it with that value.
type Exit = Option<Value>;

impl<'a> Evaluator<'a> {
    pub(super) fn run_loop(
        &mut self,
        purpose: Purpose,
        domains: &[(Name, Node)],
        body: &Node,
    ) -> Outcome {
        let mut progress =
            Progress { purpose, body, results: List::new(), writer: None, is_unknown: false };
        Ok(match (self.run_over(domains, &mut progress)?, purpose) {
            (Some(exit), _) => exit,
            (None, Purpose::Collect) => match progress.writer {
                Some(writer) => writer.finish()?,
                None => progress.results.into(),
            },
            (None, _) if progress.is_unknown => Value::Null,
            (None, quantifier) => (quantifier == Purpose::All).into(),
        })
    }

    fn run_over(
        &mut self,
        domains: &[(Name, Node)],
        progress: &mut Progress<'a, '_>,
    ) -> Outcome<Exit> {
        let Some(((name, node), inner)) = domains.split_first() else {
            return self.run_body(progress);
        };
        let _level = self.meter.descend()?;
        let domain = self.paged_value(node)?;
        if let Value::Paged(list) = &domain {
            return self.run_over_pages(name, list, inner, progress);
        }
        let Some(items) = Items::of(&domain, may_descend(node)) else {
            return Ok(Some(Value::Null));
        };
        if progress.purpose == Purpose::Collect {
            check_items(items.len())?;
        }
        for index in 0..items.len() {
            if let exit @ Some(_) = self.run_with(name, items.at(index), inner, progress)? {
                return Ok(exit);
            }
        }
        Ok(None)
    }

    fn run_over_pages(
        &mut self,
        name: &Name,
        list: &PagedList,
        inner: &[(Name, Node)],
        progress: &mut Progress<'a, '_>,
    ) -> Outcome<Exit> {
        let pages = Pages { context: self.context, meter: self.meter };
        let reads_results = || progress.body.free_names().is_none_or(|it| it.contains(PARTIAL));
        if progress.writer.is_none() && progress.results.is_empty() && !reads_results() {
            progress.writer = Some(pages.writer());
        }
        for run in pages.runs(list, 0..list.len())? {
            for item in run?.iter() {
                if let exit @ Some(_) = self.run_with(name, item.clone(), inner, progress)? {
                    return Ok(exit);
                }
            }
        }
        Ok(None)
    }

    fn run_with(
        &mut self,
        name: &Name,
        item: Value,
        inner: &[(Name, Node)],
        progress: &mut Progress<'a, '_>,
    ) -> Outcome<Exit> {
        self.meter.spend(1)?;
        self.scoped(|this| {
            this.bind(name.clone(), item);
            this.run_over(inner, progress)
        })
    }

    fn run_body(&mut self, progress: &mut Progress) -> Outcome<Exit> {
        if progress.purpose != Purpose::Collect {
            let truth = self.value(progress.body)?.as_bool();
            progress.is_unknown |= truth.is_none();
            return Ok(truth
                .filter(|it| *it == (progress.purpose == Purpose::Any))
                .map(Value::from));
        }
        if let Some(writer) = &mut progress.writer {
            let result = self.value(progress.body)?;
            return self.pages().push(writer, result).map(|()| None);
        }
        let result = self.scoped(|this| {
            this.bind(Name::new_static(PARTIAL), progress.results.clone().into());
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
        if let Some(group) = self.matching_group(value, condition)? {
            self.meter.reserve_items(group.len())?;
            return Ok(group.into());
        }
        if let Value::Paged(list) = value {
            let pages = Pages { context: self.context, meter: self.meter };
            return pages.filter_map(list, |item| {
                let is_kept = self.for_item(item, condition)?.as_bool() == Some(true);
                Ok(is_kept.then(|| item.clone()))
            });
        }
        let mut kept = Vec::new();
        for item in list::items_of(value) {
            if self.for_item(item, condition)?.as_bool() == Some(true) {
                self.meter.push(&mut kept, item.clone())?;
            }
        }
        Ok(kept.into())
    }

    pub(super) fn for_item(&mut self, item: &Value, node: &Node) -> Outcome {
        self.scoped(|this| {
            this.bindings.push(Binding::Item(item.clone()));
            this.value(node)
        })
    }
}

/// To the standard `3..1` counts down, but `[3..1]` is no range.
fn may_descend(domain: &Node) -> bool {
    !matches!(domain, Node::Call(call)
        if call.language == Language::StandardFeel && std::ptr::eq(call.function, &raw const range::NEW))
}

/// What a loop runs over. A range is counted through and never built.
enum Items<'a> {
    Listed(&'a List),
    /// Whole numbers, or with `days_from`, the dates so many days after that one.
    Counted {
        first: i128,
        step: i128,
        len: usize,
        days_from: Option<Time>,
    },
}

impl<'a> Items<'a> {
    fn of(domain: &'a Value, may_descend: bool) -> Option<Self> {
        match domain.plain() {
            Value::List(items) => Some(Self::Listed(items)),
            Value::Range(range) => Self::counted(range, may_descend),
            _ => None,
        }
    }

    fn counted(range: &Range, may_descend: bool) -> Option<Self> {
        let (start, end) = (range.start_value()?, range.end_value()?);
        let date = |end: &Value| end.as_time().filter(|time| time.form() == TimeForm::Date);
        let (from, to): (i128, i128) = match date(start).zip(date(end)) {
            Some((start, end)) => (0, (end.duration_since(start).as_hours() / 24).into()),
            None => (start.as_i64()?.into(), end.as_i64()?.into()),
        };
        let step = if from <= to { 1 } else { may_descend.then_some(-1)? };
        let [has_start, has_end] =
            [range.start(), range.end()].map(|end| matches!(end, Bound::Included(_)));
        let len = (to - from).abs() - 1 + i128::from(has_start) + i128::from(has_end);
        let first = if has_start { from } else { from + step };
        let len = len.max(0).try_into().unwrap_or(usize::MAX);
        Some(Self::Counted { first, step, len, days_from: date(start) })
    }

    fn len(&self) -> usize {
        match self {
            Self::Listed(items) => items.len(),
            Self::Counted { len, .. } => *len,
        }
    }

    fn at(&self, index: usize) -> Value {
        match self {
            Self::Listed(items) => items.get(index).cloned().into(),
            Self::Counted { first, step, days_from, .. } => {
                let count = i64::try_from(first + step * index as i128).ok();
                match days_from {
                    Some(start) => count.and_then(|days| start.checked_add_days(days)).into(),
                    None => count.into(),
                }
            }
        }
    }
}
