//! What is known of a tree without evaluating it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::BitOr;
use std::sync::Arc;

use thresher_data_plane::{Name, Value};

use crate::host::Callee;
use crate::library::Access;
use crate::tree::Hosted;
use crate::tree::{ITEM, Invocation, Lens, Node, PARTIAL, Purpose, Step};

/// What a place in a model needs an expression to yield.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// True or false.
    Boolean,
    /// A number without a fraction.
    WholeNumber,
    /// Text.
    Text,
    /// A list.
    List,
}

/// The set of [`Type`]s that a result may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kinds(u8);

impl Kinds {
    /// A time, a duration, a map, a fraction or null.
    pub(crate) const OTHER: Self = Self(0);
    pub(crate) const BOOLEAN: Self = Self::only(Type::Boolean);
    pub(crate) const NUMBER: Self = Self::only(Type::WholeNumber);
    pub(crate) const TEXT: Self = Self::only(Type::Text);
    pub(crate) const LIST: Self = Self::only(Type::List);
    pub(crate) const ANY: Self = Self(u8::MAX);

    const fn only(kind: Type) -> Self {
        Self(1 << kind as u8)
    }

    pub(crate) const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn has(self, kind: Type) -> bool {
        self.0 & Self::only(kind).0 != 0
    }

    fn of(value: &Value) -> Self {
        match value.plain() {
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number.as_i64().is_some() => Self::NUMBER,
            Value::Text(_) => Self::TEXT,
            Value::List(_) => Self::LIST,
            _ => Self::OTHER,
        }
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.or(other)
    }
}

impl Node {
    pub(crate) fn kinds(&self) -> Kinds {
        match self {
            Self::Constant(value) => Kinds::of(value),
            Self::Path(_) | Self::Form(_) | Self::Hosted(_) | Self::TooDeep => Kinds::ANY,
            Self::Let(_, result) => result.kinds(),
            Self::List(_) | Self::Loop { purpose: Purpose::Collect, .. } => Kinds::LIST,
            Self::Loop { .. } => Kinds::BOOLEAN,
            Self::Map { .. } | Self::Lambda(_) | Self::FunctionNamed(..) => Kinds::OTHER,
            Self::Call(invocation) => invocation.function.yields,
            Self::Chain(first, steps) => steps.iter().fold(first.kinds(), Self::kinds_after),
            Self::Branch { arms, otherwise, .. } => {
                arms.iter().fold(otherwise.kinds(), |kinds, (_, result)| kinds | result.kinds())
            }
            Self::OrNull(inner) | Self::Through(_, inner) => inner.kinds(),
        }
    }

    fn kinds_after(before: Kinds, step: &Step) -> Kinds {
        match step {
            Step::Apply(Invocation { function, arguments, .. }) if function.is_closed => {
                // Numbers come from fractions and durations too, so only the others narrow.
                let shared = arguments.iter().fold(before.0, |kinds, it| kinds & it.kinds().0);
                let textual = [Kinds::TEXT, Kinds::LIST].iter().any(|only| only.0 == shared);
                let number = if textual { Kinds::OTHER } else { Kinds::NUMBER };
                Kinds(function.yields.0 & (shared & !Kinds::NUMBER.0 | number.0))
            }
            Step::Apply(invocation) => invocation.function.yields,
            Step::Logic { .. } | Step::InstanceOf(_) => Kinds::BOOLEAN,
            Step::Filter(_) => Kinds::LIST,
            Step::Key(..) | Step::Index(..) | Step::Invoke(_) | Step::Coerce(_) => Kinds::ANY,
        }
    }

    /// The variable that the node reads and nothing more, or with `within`, reads a part of.
    pub(crate) fn variable_read(&self, within: bool) -> Option<&Name> {
        match self {
            Self::Path(path) => (within || path.keys.is_empty()).then_some(&path.root),
            Self::Chain(first, steps) if within => {
                let access = |step: &Step| matches!(step, Step::Key(..) | Step::Index(..));
                first.variable_read(true).filter(|_| steps.iter().all(access))
            }
            Self::OrNull(inner) => inner.variable_read(within),
            Self::Through(lens, inner) => {
                let name = inner.variable_read(within)?;
                let shifted = matches!(lens, Lens::Offset { .. }) && lens.target() == name;
                (!shifted).then(|| lens.outer(name))
            }
            _ => None,
        }
    }

    /// The calls of workers in it. Only JUEL and built expressions have any.
    pub(crate) fn find_callees(&self, found: &mut Vec<Arc<Callee>>) {
        let parts: Vec<&Self> = match self {
            Self::List(items) | Self::Call(Invocation { arguments: items, .. }) => {
                items.iter().collect()
            }
            Self::Map { entries, .. } => entries.iter().map(|(_, node)| node).collect(),
            Self::Chain(first, steps) => {
                let operands = steps.iter().flat_map(|step| match step {
                    Step::Apply(invocation) => &invocation.arguments[..],
                    Step::Logic { operand, .. } | Step::Index(_, operand) => {
                        std::slice::from_ref(operand)
                    }
                    _ => &[],
                });
                [&**first].into_iter().chain(operands).collect()
            }
            Self::Branch { arms, otherwise, .. } => arms
                .iter()
                .flat_map(|(test, result)| [test, result])
                .chain([&**otherwise])
                .collect(),
            Self::OrNull(inner) | Self::Through(_, inner) => vec![inner],
            Self::Hosted(hosted) => match &**hosted {
                Hosted::Job { callee, inputs, .. } => {
                    found.push(callee.clone());
                    inputs.iter().map(|(_, node)| node).collect()
                }
                Hosted::Change(_, arguments) => arguments.iter().collect(),
                Hosted::Dereference(inner) => vec![inner],
                Hosted::Properties(_) | Hosted::Variables { .. } | Hosted::JavaScript(_) => {
                    Vec::new()
                }
            },
            _ => Vec::new(),
        };
        parts.into_iter().for_each(|part| part.find_callees(found));
    }

    /// The variables that it may read, in order; `None` where a name is computed.
    pub(crate) fn free_names(&self) -> Option<BTreeSet<Name>> {
        let mut names = Names::default();
        names.visit(self)?;
        Some(names.free)
    }
}

#[derive(Default)]
struct Bound<'a> {
    stack: Vec<&'a str>,
    /// How often each name is on the stack, which a large context makes too long to search.
    counts: BTreeMap<&'a str, usize>,
}

impl<'a> Bound<'a> {
    fn extend(&mut self, names: impl IntoIterator<Item = &'a str>) {
        for name in names {
            self.stack.push(name);
            *self.counts.entry(name).or_default() += 1;
        }
    }

    fn truncate(&mut self, len: usize) {
        for name in self.stack.drain(len..) {
            self.counts.entry(name).and_modify(|count| *count -= 1);
        }
    }

    fn has(&self, name: &str) -> bool {
        self.counts.get(name).is_some_and(|count| *count > 0)
    }
}

#[derive(Default)]
struct Names<'a> {
    bound: Bound<'a>,
    free: BTreeSet<Name>,
}

impl<'a> Names<'a> {
    fn visit(&mut self, node: &'a Node) -> Option<()> {
        let outer = self.bound.stack.len();
        match node {
            Node::Constant(_) | Node::TooDeep => {}
            Node::Path(path) => self.read(&path.root),
            Node::FunctionNamed(_, name) => self.read(name),
            Node::Lambda(lambda) => {
                self.bound.extend(lambda.name.as_deref());
                lambda.free.iter().for_each(|name| self.read(name));
            }
            Node::Let(entries, result) => {
                self.visit_entries(entries, true)?;
                self.visit(result)?;
            }
            Node::Form(form) => {
                form.terms().into_iter().try_for_each(|term| self.visit(&term.0))?
            }
            Node::List(items) => items.iter().try_for_each(|item| self.visit(item))?,
            Node::Map { entries, scoped } => self.visit_entries(entries, *scoped)?,
            Node::Call(invocation) => self.visit_call(invocation)?,
            Node::Chain(first, steps) => {
                self.visit(first)?;
                steps.iter().try_for_each(|step| self.visit_step(step))?;
            }
            Node::Branch { arms, otherwise, .. } => {
                let parts = arms.iter().flat_map(|(condition, result)| [condition, result]);
                parts.chain([&**otherwise]).try_for_each(|part| self.visit(part))?;
            }
            Node::Loop { purpose, domains, body } => {
                self.visit_entries(domains, true)?;
                self.bound.extend((*purpose == Purpose::Collect).then_some(PARTIAL));
                self.visit(body)?;
            }
            Node::OrNull(inner) => self.visit(inner)?,
            Node::Hosted(_) => return None,
            Node::Through(lens, inner) => {
                self.free.extend(inner.free_names()?.iter().map(|name| lens.outer(name).clone()));
            }
        }
        self.bound.truncate(outer);
        Some(())
    }

    fn read(&mut self, name: &Name) {
        if !self.bound.has(name) {
            self.free.insert(name.clone());
        }
    }

    fn visit_entries(&mut self, entries: &'a [(Name, Node)], binding: bool) -> Option<()> {
        entries.iter().try_for_each(|(name, node)| {
            self.visit(node)?;
            self.bound.extend(binding.then_some(name.as_str()));
            Some(())
        })
    }

    fn visit_call(&mut self, invocation: &'a Invocation) -> Option<()> {
        let name = || invocation.arguments.first()?.as_constant()?.as_str();
        match invocation.function.access {
            Access::None => {}
            Access::Variable => _ = self.free.insert(name()?.into()),
            Access::Path => self.free.extend(crate::library::path_parts(name()?).next()),
        }
        invocation.arguments.iter().try_for_each(|argument| self.visit(argument))
    }

    fn visit_step(&mut self, step: &'a Step) -> Option<()> {
        let outer = self.bound.stack.len();
        match step {
            Step::Apply(invocation) => self.visit_call(invocation)?,
            Step::Key(..) | Step::InstanceOf(_) | Step::Coerce(_) => {}
            Step::Logic { operand, .. } | Step::Index(_, operand) => self.visit(operand)?,
            Step::Filter(condition) => {
                self.bound.extend([ITEM]);
                self.visit(condition)?;
            }
            Step::Invoke(arguments) => arguments.values.iter().try_for_each(|it| self.visit(it))?,
        }
        self.bound.truncate(outer);
        Some(())
    }
}
