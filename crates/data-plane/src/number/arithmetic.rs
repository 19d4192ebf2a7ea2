//! Arithmetic. Each operation first tries machine integers, which hold nearly all amounts exactly.

use std::cmp::Ordering;
use std::ops::Neg;

use super::{Number, Parts, Repr, power_of_ten, wide};

/// Which neighbour a number is rounded to. The names are those of Java's `RoundingMode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Away from zero.
    Up,
    /// Toward zero.
    Down,
    /// Toward positive infinity.
    Ceiling,
    /// Toward negative infinity.
    Floor,
    /// To the nearest, and a half away from zero.
    HalfUp,
    /// To the nearest, and a half toward zero.
    HalfDown,
    /// To the nearest, and a half to the even neighbour.
    HalfEven,
}

impl Number {
    /// The sum, with the larger scale; `None` out of range.
    #[inline]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.on_integers(other, i64::checked_add).or_else(|| add(self.parts(), other.parts()))
    }

    /// The difference, with the larger scale; `None` out of range.
    #[inline]
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.on_integers(other, i64::checked_sub).or_else(|| add(self.parts(), (-other).parts()))
    }

    /// The product, with the sum of the scales; `None` out of range.
    #[inline]
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        self.on_integers(other, i64::checked_mul).or_else(|| multiply(self.parts(), other.parts()))
    }

    /// The real quotient; `None` for a division by zero, and out of range.
    pub fn checked_div(self, other: Self) -> Option<Self> {
        let whole = |a: i64, b| (a.checked_rem(b)? == 0).then(|| a / b);
        self.on_integers(other, whole).or_else(|| divide(self.parts(), other.parts()))
    }

    /// The remainder, with the sign of `self`; `None` for a division by zero.
    pub fn checked_rem(self, other: Self) -> Option<Self> {
        self.on_integers(other, i64::checked_rem)
            .or_else(|| wide::remainder(self.parts(), other.parts()))
    }

    /// The number to a power; `None` where that is not real, and out of range.
    pub fn checked_pow(self, exponent: Self) -> Option<Self> {
        let small = |base: i64, exponent: i64| base.checked_pow(exponent.try_into().ok()?);
        self.on_integers(exponent, small).or_else(|| wide::power(self, exponent))
    }

    /// The square root; `None` below zero.
    pub fn sqrt(self) -> Option<Self> {
        (!self.is_negative()).then(|| wide::sqrt(self.parts()))?
    }

    /// Euler's number to this power; `None` out of range.
    pub fn exp(self) -> Option<Self> {
        wide::exp(self)
    }

    /// The natural logarithm; `None` from zero down.
    pub fn ln(self) -> Option<Self> {
        (self > 0.into()).then(|| wide::ln(self.parts()))?
    }

    /// The number without its sign.
    #[must_use]
    pub fn abs(self) -> Self {
        if self.is_negative() { -self } else { self }
    }

    /// The number with `places` places, as far as its digits reach: `12.5` to 2 places is `12.50`.
    /// Negative places round to tens, hundreds and so on. `None` out of range.
    pub fn round(self, places: i32, rounding: Rounding) -> Option<Self> {
        let (parts, exponent) = (self.parts(), -places.clamp(-100_000, 100_000));
        if exponent <= parts.exponent {
            return Self::from_parts(parts.padded(exponent.max(Self::MIN_EXPONENT)));
        }
        // A unit that overflows is above twice any coefficient, and so is the largest integer.
        let unit = power_of_ten(exponent - parts.exponent).unwrap_or(i128::MAX);
        let (kept, dropped) = (parts.coefficient / unit, (parts.coefficient % unit).abs());
        let to_half = (dropped * 2).cmp(&unit);
        let goes_outward = dropped != 0
            && match rounding {
                Rounding::Up => true,
                Rounding::Down => false,
                Rounding::Ceiling => !self.is_negative(),
                Rounding::Floor => self.is_negative(),
                Rounding::HalfUp => to_half.is_ge(),
                Rounding::HalfDown => to_half.is_gt(),
                Rounding::HalfEven => to_half.then((kept % 2).abs().cmp(&0)) == Ordering::Greater,
            };
        let coefficient = kept + i128::from(goes_outward) * parts.coefficient.signum();
        Self::from_parts(Parts { coefficient, exponent })
    }

    #[inline]
    fn on_integers(self, other: Self, operate: impl Fn(i64, i64) -> Option<i64>) -> Option<Self> {
        operate(self.as_bare_i64()?, other.as_bare_i64()?).map(|it| Self(Repr::Integer(it)))
    }
}

impl Neg for Number {
    type Output = Self;

    fn neg(self) -> Self {
        let parts = self.parts();
        // The range is the same on both sides of zero.
        Self::from_parts(Parts { coefficient: -parts.coefficient, ..parts }).unwrap_or(self)
    }
}

fn add(left: Parts, right: Parts) -> Option<Number> {
    let exponent = left.exponent.min(right.exponent);
    let sum = || left.coefficient_at(exponent)?.checked_add(right.coefficient_at(exponent)?);
    let exact = sum().and_then(|coefficient| Number::from_parts(Parts { coefficient, exponent }));
    exact.or_else(|| wide::add(left, right, exponent))
}

fn multiply(left: Parts, right: Parts) -> Option<Number> {
    let exponent = left.exponent + right.exponent;
    let product = left.coefficient.checked_mul(right.coefficient);
    let exact = product.and_then(|coefficient| Number::from_parts(Parts { coefficient, exponent }));
    exact.or_else(|| wide::multiply(left, right, exponent))
}

fn divide(left: Parts, right: Parts) -> Option<Number> {
    let (exponent, widened) = (left.exponent - right.exponent, left.padded(i32::MIN));
    if widened.coefficient.checked_rem(right.coefficient)? != 0 {
        return wide::divide(left, right, exponent);
    }
    let coefficient = widened.coefficient / right.coefficient;
    let quotient = Parts { coefficient, exponent: widened.exponent - right.exponent };
    Number::from_parts(quotient.reduced(exponent))
}
