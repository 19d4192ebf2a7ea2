//! FEEL's ranges.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ops::Bound;

use thresher_data_plane::{Number, Range, Value};

use super::feel::{self, types::FeelType};
use super::{BOOLEAN, Call, Function, OTHER, def, operator};
use crate::error::{EvalError, Outcome};
use crate::eval::Evaluator;
use crate::syntax::{self, Scope};
use crate::tree::Node;

/// Takes the start and whether it is included, and the same for the end.
pub(crate) static NEW: Function = def("..", OTHER, |call| {
    let end = |at| bound(call.value(at).clone(), call.value(at + 1).as_bool() == Some(true));
    Ok(Range::new(end(0), end(2)).into())
});

/// Takes a comparison's symbol and its operand.
pub(crate) static COMPARISON: Function =
    def("comparison", OTHER, |call| Ok(compared(call.text(0)?, call.value(1).clone()).into()));

fn bound(value: Value, is_included: bool) -> Bound<Value> {
    if is_included { Bound::Included(value) } else { Bound::Excluded(value) }
}

fn compared(symbol: &str, operand: Value) -> Range {
    match symbol {
        "<" | "<=" => Range::new(Bound::Unbounded, bound(operand, symbol == "<=")),
        ">" | ">=" => Range::new(bound(operand, symbol == ">="), Bound::Unbounded),
        _ => Range::equality(operand, symbol == "="),
    }
}

/// The ends of a range that is written with numbers alone.
pub(crate) fn of_constant_numbers(node: &Node) -> Option<(Bound<Number>, Bound<Number>)> {
    let Node::Call(call) = node else { return None };
    let parts: Option<Vec<_>> = call.arguments.iter().map(|it| it.as_constant().cloned()).collect();
    let range = match parts?.as_slice() {
        [Value::Text(symbol), operand] if std::ptr::eq(call.function, &raw const COMPARISON) => {
            compared(symbol, operand.clone())
        }
        [start, Value::Bool(has_start), end, Value::Bool(has_end)]
            if std::ptr::eq(call.function, &raw const NEW) =>
        {
            Range::new(bound(start.clone(), *has_start), bound(end.clone(), *has_end))
        }
        _ => return None,
    };
    let number = |end: Bound<&Value>| match end {
        Bound::Included(value) => value.as_number().map(Bound::Included),
        Bound::Excluded(value) => value.as_number().map(Bound::Excluded),
        Bound::Unbounded => Some(Bound::Unbounded),
    };
    number(range.start()).zip(number(range.end())).filter(|_| range.is_equal() != Some(false))
}

/// The standard names the parameters by what they are.
macro_rules! relations {
    ($($name:literal, $swapped:literal, $holds:ident $(, $mixed:literal)*;)+) => {
        &[
            def("range(from)", OTHER, parse),
            $(relations!($name, "(a, b)", $swapped, $holds),
            relations!($name, "(range1, range2)", $swapped, $holds),
            relations!($name, "(point1, point2)", $swapped, $holds),
            $(relations!($name, $mixed, $swapped, $holds),)*)+
        ]
    };
    ($name:literal, $parameters:literal, $swapped:literal, $holds:ident) => {
        def(concat!($name, $parameters), BOOLEAN, |call| relate(call, $swapped, $holds))
    };
}

pub(super) const FUNCTIONS: &[Function] = relations! {
    "before", false, before, "(point, range)", "(range, point)";
    "after", true, before, "(point, range)", "(range, point)";
    "meets", false, meets;
    "met by", true, meets;
    "overlaps", false, overlaps;
    "overlaps before", false, overlaps_before;
    "overlaps after", true, overlaps_before;
    "finishes", false, finishes, "(point, range)";
    "finished by", true, finishes, "(range, point)";
    "during", false, during, "(point, range)";
    "includes", true, during, "(range, point)";
    "starts", false, starts, "(point, range)";
    "started by", true, starts, "(range, point)";
    "coincides", false, coincides;
};

/// Reads a range whose ends are literals, or times and durations made of one.
fn parse(call: &Call) -> Outcome {
    let text = call.text(0)?;
    call.meter.spend(text.len() * 8)?;
    let tree = syntax::parse(text, call.language, &Scope::default()).map_err(EvalError::misfit)?;
    let is_literal = |node: &Node| match node {
        Node::Call(call) => {
            ["date", "time", "date and time", "duration"].contains(&call.function.name())
                && call.arguments.iter().all(|argument| argument.as_constant().is_some())
        }
        other => other.as_constant().is_some(),
    };
    if !matches!(&tree, Node::Call(it) if std::ptr::eq(it.function, &raw const NEW) && it.arguments.iter().all(is_literal))
    {
        return Err(call.needs(0, "a range of literals"));
    }
    let range = Evaluator::with(call.context, &[], |evaluator| evaluator.value(&tree))?;
    let Span { start, end } = Span::around(&range);
    let is_valid = match start.value.zip(end.value) {
        Some((start, end)) => {
            FeelType::of(start) == FeelType::of(end) && operator::order(call, start, end)?.is_le()
        }
        None => false,
    };
    if is_valid { Ok(range) } else { Err(call.needs(0, "a range whose ends are in order")) }
}

#[derive(Clone, Copy)]
struct End<'a> {
    /// `None` where the range goes on for ever.
    value: Option<&'a Value>,
    /// Where the end lies from its value, or from all values. One that is left out lies just inside.
    side: i8,
}

#[derive(Clone, Copy)]
struct Span<'a> {
    start: End<'a>,
    end: End<'a>,
}

impl<'a> Span<'a> {
    fn of(range: &'a Range) -> Self {
        let end = |end, inward: i8| match end {
            Bound::Included(value) => End { value: Some(value), side: 0 },
            Bound::Excluded(value) => End { value: Some(value), side: inward },
            Bound::Unbounded => End { value: None, side: -inward },
        };
        Self { start: end(range.start(), 1), end: end(range.end(), -1) }
    }

    /// A range as it is, and any other value as the range that holds it alone.
    fn around(value: &'a Value) -> Self {
        let point = End { value: Some(value), side: 0 };
        if let Value::Range(range) = value {
            Self::of(range)
        } else {
            Self { start: point, end: point }
        }
    }
}

fn order(call: &Call, left: End, right: End) -> Outcome<Ordering> {
    Ok(match (left.value, right.value) {
        (Some(first), Some(second)) => {
            operator::order(call, first, second)?.then(left.side.cmp(&right.side))
        }
        (None, None) => left.side.cmp(&right.side),
        (None, Some(_)) => left.side.cmp(&0),
        (Some(_), None) => 0.cmp(&right.side),
    })
}

/// How each end of one range lies to each end of another.
struct Relation {
    starts: Ordering,
    ends: Ordering,
    end_to_start: Ordering,
    start_to_end: Ordering,
}

fn relate(call: &Call, swapped: bool, holds: fn(&Relation) -> bool) -> Outcome {
    let [a, b] = [swapped, !swapped].map(|second| Span::around(call.value(second.into())));
    let relation = Relation {
        starts: order(call, a.start, b.start)?,
        ends: order(call, a.end, b.end)?,
        end_to_start: order(call, a.end, b.start)?,
        start_to_end: order(call, a.start, b.end)?,
    };
    Ok(holds(&relation).into())
}

pub(super) fn holds(call: &Call, range: &Range, point: &Value) -> Outcome<bool> {
    if let Some((wanted, operand)) = range.is_equal().zip(range.start_value()) {
        return Ok(feel::equal(call, point, operand)?.ok_or_else(|| call.misfit())? == wanted);
    }
    let (point, range) = (Span::around(point), Span::of(range));
    let (starts, ends) =
        (order(call, point.start, range.start)?, order(call, point.end, range.end)?);
    Ok(starts != Less && ends != Greater)
}

fn before(it: &Relation) -> bool {
    it.end_to_start == Less
}

fn meets(it: &Relation) -> bool {
    it.end_to_start == Equal
}

fn overlaps(it: &Relation) -> bool {
    it.end_to_start != Less && it.start_to_end != Greater
}

fn overlaps_before(it: &Relation) -> bool {
    it.starts == Less && it.end_to_start != Less && it.ends != Greater
}

fn during(it: &Relation) -> bool {
    it.starts != Less && it.ends != Greater
}

fn starts(it: &Relation) -> bool {
    it.starts == Equal && it.ends != Greater
}

fn finishes(it: &Relation) -> bool {
    it.ends == Equal && it.starts != Less
}

fn coincides(it: &Relation) -> bool {
    it.starts == Equal && it.ends == Equal
}
