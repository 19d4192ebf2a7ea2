//! The results that a machine integer cannot hold, correctly rounded to a number's digits.

use dashu_float::round::mode::HalfEven;
use dashu_float::{Context, FBig, FpResult, Repr};
use dashu_int::IBig;

use super::{Number, Parts};

const CONTEXT: Context<HalfEven> = Context::new(Number::MAX_DIGITS as usize);

/// The natural logarithm of a result that is surely out of range. It is refused before the work.
const MAX_LOGARITHM: f64 = 15_000.0;

fn big(parts: Parts) -> Repr<10> {
    Repr::new(parts.coefficient.into(), parts.exponent as isize)
}

/// The coefficient that a number has with a smaller exponent.
fn aligned(parts: Parts, exponent: i32) -> IBig {
    IBig::from(parts.coefficient) * IBig::from(10).pow((parts.exponent - exponent) as usize)
}

/// A result comes without trailing zeros, and gets them back down to the `preferred` exponent.
fn number(result: FpResult<FBig<HalfEven, 10>>, preferred: i32) -> Option<Number> {
    let (coefficient, exponent) = result.ok()?.value().into_repr().into_parts();
    let exponent = if coefficient == IBig::ZERO { 0 } else { i16::try_from(exponent).ok()?.into() };
    let parts = Parts { coefficient: coefficient.try_into().ok()?, exponent };
    Number::from_parts(parts.padded(preferred))
}

pub(super) fn add(left: Parts, right: Parts, preferred: i32) -> Option<Number> {
    // A term this far below the other changes none of its digits.
    const GAP: i32 = 3 * Number::MAX_DIGITS as i32;
    for (large, small) in [(left, right), (right, left)] {
        if large.coefficient != 0 && large.exponent - small.exponent > GAP {
            return Number::from_parts(large.padded(preferred));
        }
    }
    // The library's own sum may keep a digit too many, and rounding that again could be wrong.
    let sum = aligned(left, preferred) + aligned(right, preferred);
    let exact = FBig::<HalfEven, 10>::from_parts(sum, preferred as isize);
    number(Ok(exact.with_precision(CONTEXT.precision())), preferred)
}

pub(super) fn multiply(left: Parts, right: Parts, preferred: i32) -> Option<Number> {
    number(CONTEXT.mul(&big(left), &big(right)), preferred)
}

pub(super) fn divide(left: Parts, right: Parts, preferred: i32) -> Option<Number> {
    number(CONTEXT.div(&big(left), &big(right)), preferred)
}

pub(super) fn remainder(left: Parts, right: Parts) -> Option<Number> {
    let exponent = left.exponent.min(right.exponent);
    let remainder =
        (right.coefficient != 0).then(|| aligned(left, exponent) % aligned(right, exponent))?;
    Number::from_parts(Parts { coefficient: remainder.try_into().ok()?, exponent })
}

pub(super) fn sqrt(of: Parts) -> Option<Number> {
    number(CONTEXT.sqrt(&big(of)), i32::MAX)
}

pub(super) fn ln(of: Parts) -> Option<Number> {
    number(CONTEXT.ln(&big(of), None), i32::MAX)
}

pub(super) fn exp(of: Number) -> Option<Number> {
    if is_negligible(of) {
        return Some(1.into());
    }
    (of.to_f64().abs() < MAX_LOGARITHM).then(|| number(CONTEXT.exp(&big(of.parts()), None), 0))?
}

pub(super) fn power(base: Number, exponent: Number) -> Option<Number> {
    if base.is_zero() {
        return (!exponent.is_negative()).then(|| i64::from(exponent.is_zero()).into());
    }
    if base.is_negative() {
        let is_odd = !exponent.is_whole().then(|| exponent.checked_rem(2.into()))??.is_zero();
        return power(-base, exponent).map(|size| if is_odd { -size } else { size });
    }
    let base = base.parts();
    if let Some(small) = exponent.as_i64().filter(|whole| whole.unsigned_abs() <= 10_000) {
        return number(CONTEXT.powi(&big(base), small.into()), i32::MAX);
    }
    let logarithm = ln(base)?.checked_mul(exponent)?;
    if is_negligible(logarithm) {
        return Some(1.into());
    }
    let raise = || number(CONTEXT.powf(&big(base), &big(exponent.parts()), None), i32::MAX);
    (logarithm.to_f64().abs() < MAX_LOGARITHM).then(raise)?
}

/// Whether `e` to this power is 1 in every digit. Proving that takes as many digits as it has zeros.
fn is_negligible(logarithm: Number) -> bool {
    logarithm.to_f64().abs() < 1e-40
}
