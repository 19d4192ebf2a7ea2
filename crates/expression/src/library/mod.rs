//! The operators and functions.
//!
//! A module named after a language lists what that language offers. The others hold what is done
//! to one kind of value, which the languages share.

mod call;
pub(crate) mod decision_result;
mod family;
pub(crate) mod feel;
pub(crate) mod flowable;
pub(crate) mod java;
mod joda;
pub(crate) mod json_node;
pub(crate) mod juel;
pub(crate) mod list;
mod map;
pub(crate) mod native;
pub(crate) mod number;
pub(crate) mod operator;
pub(crate) mod paged;
mod pattern;
mod pattern_syntax;
pub(crate) mod range;
pub(crate) mod temporal;
mod text;
pub(crate) mod xpath;

pub(crate) use call::Call;
pub(crate) use native::path_parts;
pub(crate) use pattern::Patterns;

use thresher_data_plane::{Name, Value};

use crate::analysis::Kinds;
use crate::error::Outcome;

const ANY: Kinds = Kinds::ANY;
const BOOLEAN: Kinds = Kinds::BOOLEAN;
const LIST: Kinds = Kinds::LIST;
const NUMBER: Kinds = Kinds::NUMBER;
const OTHER: Kinds = Kinds::OTHER;
const TEXT: Kinds = Kinds::TEXT;

pub(crate) struct Function {
    /// Such as `round(n, scale?)` or `sum(items...)`: `?` may be left out, `...` may be repeated.
    pub(crate) signature: &'static str,
    pub(crate) yields: Kinds,
    /// Whether it yields text or a list only from operands that are all of that kind.
    pub(crate) is_closed: bool,
    /// Whether standard FEEL takes a single value as its first argument for a list of one.
    pub(crate) takes_list_first: bool,
    pub(crate) access: Access,
    pub(crate) run: fn(&Call) -> Outcome,
    /// What runs instead where the first of at most so many arguments is a paged list.
    pub(crate) paged: Option<(usize, PagedRun)>,
    /// Whether it looks at no item of any list among these arguments, so that none is loaded.
    pub(crate) ignores_items: fn(&[Value]) -> bool,
}

type PagedRun = fn(&Call, &thresher_data_plane::PagedList) -> Outcome;

/// What a function's first argument names in the context.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    None,
    Variable,
    Path,
}

const fn def(signature: &'static str, yields: Kinds, run: fn(&Call) -> Outcome) -> Function {
    Function {
        signature,
        yields,
        is_closed: false,
        takes_list_first: false,
        access: Access::None,
        run,
        paged: None,
        ignores_items: |_| false,
    }
}

impl Function {
    const fn closed(self) -> Self {
        Self { is_closed: true, ..self }
    }

    const fn paged(self, most_arguments: usize, run: PagedRun) -> Self {
        Self { paged: Some((most_arguments, run)), ..self }
    }

    /// For a function that only asks whether its arguments are null.
    const fn testing_for_null(self) -> Self {
        Self { ignores_items: |_| true, ..self }
    }

    /// For `=` and its like, which need no items to tell a list from null.
    const fn testing_equality(self) -> Self {
        Self { ignores_items: |operands| operands.iter().any(Value::is_null), ..self }
    }

    const fn of_list(self) -> Self {
        Self { takes_list_first: true, ..self }
    }

    /// Whether it is one of Java's, which is called on its first argument.
    pub(crate) fn is_method(&self) -> bool {
        self.parameters().next() == Some("this")
    }

    /// Whether it is a method of a JSON node that does more than ask whether there is one.
    pub(crate) fn reads_a_node(&self) -> bool {
        self.parameters().next() == Some("node")
            && !["isNull", "isMissingNode"].contains(&self.name())
    }

    const fn reading(self, access: Access) -> Self {
        Self { access, ..self }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or_default()
    }

    fn declarations(&self) -> impl Iterator<Item = &'static str> {
        let list = self.signature[self.name().len()..].trim_matches(['(', ')']);
        list.split(", ").filter(|declaration| !declaration.is_empty())
    }

    pub(crate) fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.declarations().map(|declaration| declaration.trim_end_matches(['?', '.']))
    }

    pub(crate) fn required(&self) -> usize {
        self.declarations().filter(|declaration| !declaration.ends_with('?')).count()
    }

    pub(crate) fn takes(&self, arguments: usize) -> bool {
        let repeats = self.signature.ends_with("...)");
        arguments >= self.required() && (repeats || arguments <= self.declarations().count())
    }

    /// Whether each label is a different parameter, and each required parameter has one.
    fn takes_labels(&self, labels: &[Name]) -> bool {
        let is_given = |parameter: &&str| labels.iter().any(|label| label == parameter);
        self.parameters().filter(is_given).count() == labels.len()
            && self.parameters().take(self.required()).all(|it| is_given(&it))
    }
}

/// The functions of a language. Several may share a name, and the first that fits is called.
pub(crate) struct Library(&'static [&'static [Function]]);

impl Library {
    pub(crate) fn named(&self, name: &str) -> impl Iterator<Item = &'static Function> {
        self.0.iter().copied().flatten().filter(move |function| {
            function.signature.strip_prefix(name).is_some_and(|rest| rest.starts_with('('))
        })
    }

    /// The function that a call means, and its arguments by position.
    pub(crate) fn resolve<T>(
        &self,
        name: &str,
        arguments: Vec<T>,
        labels: &[Name],
        null: impl Fn() -> T,
    ) -> Option<(&'static Function, Vec<T>)> {
        if labels.is_empty() {
            return Some((self.named(name).find(|it| it.takes(arguments.len()))?, arguments));
        }
        // `before(point, range)` and `before(range, point)` differ only in their order.
        let fitting = || self.named(name).filter(|function| function.takes_labels(labels));
        let in_order = |function: &&Function| labels.iter().eq(function.parameters());
        let function = fitting().find(in_order).or_else(|| fitting().next())?;
        let mut placed = Vec::new();
        for (label, argument) in labels.iter().zip(arguments) {
            let position = function.parameters().position(|parameter| parameter == label)?;
            placed.resize_with(placed.len().max(position + 1), &null);
            placed[position] = argument;
        }
        Some((function, placed))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.named(name).next().is_some()
    }
}
