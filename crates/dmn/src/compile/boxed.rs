//! Literal and boxed expressions. One with an error compiles to null, and its decision is broken.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use thresher_data_plane::{Name, Value};
use thresher_expression::term::{Evaluator, FeelType, Form, LoopKind, Term, UnaryTests};
use thresher_expression::{EvalError, Language};
use thresher_xml::{Element as Tag, quote};

use super::file::{File, child, children, text};
use crate::graph::{Evaluated, describe};

const EXPRESSIONS: [&str; 12] = [
    "literalExpression",
    "decisionTable",
    "context",
    "invocation",
    "functionDefinition",
    "list",
    "relation",
    "conditional",
    "filter",
    "for",
    "some",
    "every",
];

/// The expressions that are directly in an element.
pub(super) fn expressions(tag: &Tag) -> impl Iterator<Item = &Tag> {
    tag.children
        .iter()
        .filter(|it| it.namespace == tag.namespace && EXPRESSIONS.contains(&&*it.name))
}

fn null() -> Term {
    Term::constant(Value::Null)
}

/// Camunda 7 lets JUEL go without its braces.
fn source(tag: &Tag, language: Language) -> Cow<'_, str> {
    match text(tag) {
        "" | "-" => text(tag).into(),
        bare if language == Language::Juel && Language::of_text(bare) != Some(language) => {
            format!("${{{bare}}}").into()
        }
        whole => whole.into(),
    }
}

impl File<'_> {
    /// The `text` in an element; `None` where it is empty.
    pub(super) fn literal(&self, tag: &Tag) -> Option<Term> {
        let language = (!text(tag).is_empty()).then(|| self.language(tag))??;
        let parsed = Term::parse(&source(tag, language), language, &self.scope);
        Some(parsed.inspect_err(|error| self.bad_expression(tag, error)).unwrap_or_else(|_| null()))
    }

    pub(super) fn tests(&self, tag: &Tag) -> Option<UnaryTests> {
        let language = if text(tag).is_empty() { Language::Feel } else { self.language(tag)? };
        let parsed = UnaryTests::parse(&source(tag, language), language, &self.scope);
        parsed.inspect_err(|error| self.bad_expression(tag, error)).ok()
    }

    /// The expression in an element; null where there is none.
    fn inner(&self, tag: &Tag) -> Term {
        expressions(tag).next().map_or_else(null, |inner| self.expression(inner))
    }

    /// The expression in a child that must be there.
    fn part(&self, tag: &Tag, name: &'static str) -> Term {
        let expression = child(tag, name).and_then(|part| expressions(part).next());
        if expression.is_none() {
            let fault = format!("the `{}` has no expression as its `{name}`", tag.name);
            self.error(tag, "incomplete", fault, "Add one.");
        }
        expression.map_or_else(null, |it| self.expression(it))
    }

    fn condition(&self, tag: &Tag, name: &'static str) -> Term {
        Term::form(Arc::new(Condition(self.part(tag, name))))
    }

    pub(super) fn name_of(&self, tag: &Tag, attribute: &str) -> Name {
        tag.attribute(attribute).map(Name::from).unwrap_or_else(|| {
            self.error(
                tag,
                "incomplete",
                format!("a `{}` has no `{attribute}`", tag.name),
                "Add one.",
            );
            Name::default()
        })
    }

    pub(super) fn expression(&self, tag: &Tag) -> Term {
        let term = self.scope.within(|| match &*tag.name {
            "literalExpression" => self.literal(tag).unwrap_or_else(null),
            "decisionTable" => Term::form(Arc::new(self.table(tag))),
            "context" => self.context(tag),
            "invocation" => self.invocation(tag),
            "functionDefinition" => self.function(tag, None, FeelType::Any),
            "list" => Term::list(expressions(tag).map(|item| self.expression(item)).collect()),
            "relation" => self.relation(tag),
            "conditional" => Term::conditional(
                self.condition(tag, "if"),
                self.part(tag, "then"),
                self.part(tag, "else"),
            ),
            "filter" => self.part(tag, "in").filtered(self.condition(tag, "match")),
            "for" => self.iteration(tag, LoopKind::For),
            "some" => self.iteration(tag, LoopKind::Some),
            _ => self.iteration(tag, LoopKind::Every),
        });
        // The type of a function's box may be that of its result, and that of a table of one row.
        let is_typed = !matches!(&*tag.name, "functionDefinition" | "decisionTable");
        if is_typed { term.coerced(self.type_of(tag).feel_type) } else { term }
    }

    fn context(&self, tag: &Tag) -> Term {
        let (mut entries, mut result, mut seen) = (Vec::new(), None, HashSet::new());
        for entry in children(tag, "contextEntry") {
            let Some(variable) = child(entry, "variable") else {
                result = Some(self.inner(entry));
                continue;
            };
            let name = self.name_of(variable, "name");
            if !seen.insert(name.clone()) {
                let fault = format!("a context has the entry {} twice", quote(&name));
                self.error(variable, "duplicate-name", fault, "Give each entry a name of its own.");
            }
            self.scope.declare(&name);
            let is_function = child(entry, "functionDefinition").is_some();
            let declared =
                if is_function { FeelType::Any } else { self.type_of(variable).feel_type };
            entries.push((name, self.inner(entry).coerced(declared)));
        }
        Term::context(entries, result)
    }

    fn invocation(&self, tag: &Tag) -> Term {
        let argument = |binding: &Tag| {
            (
                self.name_of(child(binding, "parameter").unwrap_or(binding), "name"),
                self.inner(binding),
            )
        };
        self.inner(tag).invoked(children(tag, "binding").map(argument).collect())
    }

    /// A `functionDefinition`, or the `encapsulatedLogic` of the knowledge model with this name.
    pub(super) fn function(&self, tag: &Tag, name: Option<Name>, result: FeelType) -> Term {
        if let Some(kind) = tag.attribute("kind").filter(|kind| *kind != "FEEL") {
            let fault = format!("a function of the kind {} cannot run here", quote(kind));
            self.error(tag, "unknown-function", fault, "Write it in FEEL.");
        }
        let parameter = |it: &Tag| (self.name_of(it, "name"), self.type_of(it).feel_type);
        let parameters: Vec<_> = children(tag, "formalParameter").map(parameter).collect();
        let names = name.iter().chain(parameters.iter().map(|(name, _)| name));
        names.for_each(|name| self.scope.declare(name));
        Term::function(name, parameters, self.inner(tag).coerced(result))
    }

    fn relation(&self, tag: &Tag) -> Term {
        let column = |it: &Tag| (self.name_of(it, "name"), self.type_of(it).feel_type);
        let columns: Vec<_> = children(tag, "column").map(column).collect();
        let row = |row: &Tag| {
            self.check_width(row, "row", expressions(row).count(), columns.len());
            let cells = columns.iter().cloned().zip(expressions(row));
            Term::record(
                cells.map(|((name, to), it)| (name, self.expression(it).coerced(to))).collect(),
            )
        };
        Term::list(children(tag, "row").map(row).collect())
    }

    fn iteration(&self, tag: &Tag, kind: LoopKind) -> Term {
        let (name, domain) = (self.name_of(tag, "iteratorVariable"), self.part(tag, "in"));
        self.scope.declare(&name);
        let body = match kind {
            LoopKind::For => self.part(tag, "return"),
            LoopKind::Some | LoopKind::Every => self.condition(tag, "satisfies"),
        };
        Term::iteration(kind, name, domain, body)
    }

    pub(super) fn check_width(&self, at: &Tag, what: &str, cells: usize, columns: usize) {
        if cells != columns {
            let fault = format!("a {what} has {cells} cells for {columns} columns");
            self.error(at, "ragged-row", fault, "Give it one cell for each column.");
        }
    }
}

/// A box that must be true, false or null.
struct Condition(Term);

impl Form for Condition {
    fn evaluate(&self, evaluator: &mut Evaluator) -> Evaluated {
        match evaluator.evaluate(&self.0)? {
            truth if truth.is_null() || truth.as_bool().is_some() => Ok(truth),
            other => Err(EvalError::fatal(format_args!("a condition is {}", describe(&other)))),
        }
    }

    fn terms(&self) -> Vec<&Term> {
        vec![&self.0]
    }
}
