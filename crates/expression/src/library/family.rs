//! The operators that come as a set, where languages differ only in how they treat the operands.

use std::cmp::Ordering;

use super::{BOOLEAN, Call, Function, NUMBER, def, operator};
use crate::error::Outcome;

pub(super) trait Compares {
    /// Whether the operands' equality is as `wanted`.
    fn equality(call: &Call, wanted: bool) -> Outcome;

    fn order(call: &Call, holds: fn(Ordering) -> bool) -> Outcome;
}

pub(super) trait Calculates {
    /// Converts the operands to numbers, and operates on those.
    fn numeric(call: &Call, operate: fn(&Call) -> Outcome) -> Outcome;
}

pub(crate) struct Comparisons {
    pub(crate) equal: Function,
    pub(crate) unequal: Function,
    pub(crate) less: Function,
    pub(crate) at_most: Function,
    pub(crate) greater: Function,
    pub(crate) at_least: Function,
}

impl Comparisons {
    pub(super) const fn of<Rules: Compares>() -> Self {
        Self {
            equal: def("==", BOOLEAN, |call| Rules::equality(call, true)).testing_equality(),
            unequal: def("!=", BOOLEAN, |call| Rules::equality(call, false)).testing_equality(),
            less: def("<", BOOLEAN, |call| Rules::order(call, Ordering::is_lt)),
            at_most: def("<=", BOOLEAN, |call| Rules::order(call, Ordering::is_le)),
            greater: def(">", BOOLEAN, |call| Rules::order(call, Ordering::is_gt)),
            at_least: def(">=", BOOLEAN, |call| Rules::order(call, Ordering::is_ge)),
        }
    }
}

pub(crate) struct Arithmetic {
    pub(crate) add: Function,
    pub(crate) subtract: Function,
    pub(crate) multiply: Function,
    pub(crate) divide: Function,
    pub(crate) remainder: Function,
    pub(crate) negate: Function,
}

impl Arithmetic {
    pub(super) const fn of<Rules: Calculates>() -> Self {
        Self {
            add: def("+", NUMBER, |call| Rules::numeric(call, operator::add)),
            subtract: def("-", NUMBER, |call| Rules::numeric(call, operator::subtract)),
            multiply: def("*", NUMBER, |call| Rules::numeric(call, operator::multiply)),
            divide: def("div", NUMBER, |call| Rules::numeric(call, operator::divide)),
            remainder: def("mod", NUMBER, |call| Rules::numeric(call, operator::remainder)),
            negate: def("-", NUMBER, |call| Rules::numeric(call, operator::negate)),
        }
    }
}
