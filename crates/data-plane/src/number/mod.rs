//! Exact numbers: 64-bit integers, and decimals of 34 digits that keep their scale.

mod arithmetic;
mod notation;
mod wide;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

pub use arithmetic::Rounding;
pub use notation::NumberError;

/// A decimal number of up to [`Number::MAX_DIGITS`] significant digits, as IEEE 754's decimal128.
///
/// It keeps its scale, so `19.90` is written as `19.90`, and equals `19.9`. Arithmetic is exact
/// where the result fits, and rounds half to even at the last digit where it does not.
///
/// ```
/// use thresher_data_plane::Number;
///
/// let price: Number = "19.90".parse()?;
/// assert_eq!(price.checked_mul(3.into()).ok_or("overflow")?.to_string(), "59.70");
/// assert_eq!("3.0".parse::<Number>()?.as_i64(), Some(3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Number(Repr);

#[derive(Clone, Copy)]
enum Repr {
    /// Every number that fits and has no places.
    Integer(i64),
    /// The coefficient is in halves, since the alignment of an `i128` would grow every value.
    Decimal { high: i64, low: u64, exponent: i16 },
}

/// The number `coefficient × 10^exponent`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Parts {
    coefficient: i128,
    exponent: i32,
}

impl Parts {
    fn digits(self) -> i32 {
        self.coefficient.unsigned_abs().checked_ilog10().map_or(0, |log| log as i32 + 1)
    }

    /// The coefficient that it has with a smaller exponent.
    fn coefficient_at(self, exponent: i32) -> Option<i128> {
        if self.coefficient == 0 {
            return Some(0);
        }
        self.coefficient.checked_mul(power_of_ten(self.exponent - exponent)?)
    }

    /// Drops trailing zeros until the exponent is `ceiling`.
    fn reduced(mut self, ceiling: i32) -> Self {
        if self.coefficient == 0 {
            return Self { exponent: self.exponent.max(ceiling).min(0), ..self };
        }
        while self.exponent < ceiling && self.coefficient % 10 == 0 {
            self = Self { coefficient: self.coefficient / 10, exponent: self.exponent + 1 };
        }
        self
    }

    /// Adds trailing zeros until the exponent is `floor`, or the digits are used up.
    fn padded(self, floor: i32) -> Self {
        let room = Number::MAX_DIGITS as i32 - self.digits();
        let exponent = floor.max(self.exponent - room).min(self.exponent);
        self.coefficient_at(exponent).map_or(self, |coefficient| Self { coefficient, exponent })
    }
}

fn power_of_ten(exponent: i32) -> Option<i128> {
    10_i128.checked_pow(exponent.try_into().ok()?)
}

impl Number {
    /// The most significant digits that a number has.
    pub const MAX_DIGITS: u32 = 34;
    /// The place of the smallest digit.
    const MIN_EXPONENT: i32 = -6176;
    /// The most digits before the point.
    const MAX_MAGNITUDE: i32 = 6145;

    /// The number `coefficient × 10^-scale`; `None` where it cannot be held exactly.
    pub fn new(coefficient: i128, scale: i32) -> Option<Self> {
        // Far enough past the range to fail, and near enough for the sums below.
        Self::from_parts(Parts { coefficient, exponent: -scale.clamp(-100_000, 100_000) })
    }

    fn from_parts(parts: Parts) -> Option<Self> {
        const MAX_DIGITS: i32 = Number::MAX_DIGITS as i32;
        let excess = (parts.digits() - MAX_DIGITS).max(Self::MIN_EXPONENT - parts.exponent);
        let mut parts = parts.reduced(parts.exponent + excess);
        let magnitude = parts.digits() + parts.exponent;
        if parts.digits() > MAX_DIGITS
            || parts.exponent < Self::MIN_EXPONENT
            || magnitude > Self::MAX_MAGNITUDE
        {
            return None;
        }
        if parts.exponent > 0 && magnitude <= MAX_DIGITS {
            parts = parts.padded(0);
        }
        Some(Self(match i64::try_from(parts.coefficient) {
            Ok(integer) if parts.exponent == 0 => Repr::Integer(integer),
            _ => Repr::Decimal {
                high: (parts.coefficient >> 64) as i64,
                low: parts.coefficient as u64,
                exponent: parts.exponent as i16,
            },
        }))
    }

    fn parts(self) -> Parts {
        match self.0 {
            Repr::Integer(integer) => Parts { coefficient: integer.into(), exponent: 0 },
            Repr::Decimal { high, low, exponent } => Parts {
                coefficient: i128::from(high) << 64 | i128::from(low),
                exponent: exponent.into(),
            },
        }
    }

    /// The number that a double's shortest decimal form spells; `None` for infinity and NaN.
    pub fn from_f64(double: f64) -> Option<Self> {
        Self::parse(&format!("{double:e}"))
    }

    /// Reads decimal or scientific notation. [`str::parse`] also tells why it cannot.
    pub fn parse(text: &str) -> Option<Self> {
        notation::read(text).ok()
    }

    /// The number, if it is whole and fits. `3.0` is whole.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        match self.0 {
            Repr::Integer(integer) => Some(integer),
            Repr::Decimal { .. } => self.as_i128()?.try_into().ok(),
        }
    }

    /// The number, if it is whole and fits.
    pub fn as_i128(self) -> Option<i128> {
        self.parts().reduced(0).coefficient_at(0)
    }

    /// The number as a [`rust_decimal::Decimal`], if the 28 digits of that hold it.
    pub fn as_decimal(self) -> Option<rust_decimal::Decimal> {
        [self, self.normalized()].into_iter().find_map(|number| {
            let scale = number.scale();
            let coefficient = number.parts().coefficient_at(-(scale as i32))?;
            rust_decimal::Decimal::try_from_i128_with_scale(coefficient, scale).ok()
        })
    }

    /// The nearest double, which is infinite past a double's range.
    pub fn to_f64(self) -> f64 {
        match self.0 {
            Repr::Integer(integer) => integer as f64,
            Repr::Decimal { .. } => self.to_string().parse().unwrap_or_default(),
        }
    }

    /// The double that is written with the same digits, but for trailing zeros.
    pub fn as_f64(self) -> Option<f64> {
        Some(self.to_f64()).filter(|double| Self::from_f64(*double) == Some(self))
    }

    /// How many places it is written with: 2 for `19.90`.
    pub fn scale(self) -> u32 {
        self.parts().exponent.min(0).unsigned_abs()
    }

    /// The same number without trailing zeros after its point.
    #[must_use]
    pub fn normalized(self) -> Self {
        Self::from_parts(self.parts().reduced(0)).unwrap_or(self)
    }

    /// Whether it has no fraction.
    pub fn is_whole(self) -> bool {
        self.parts().reduced(0).exponent >= 0
    }

    /// Whether it is zero.
    pub fn is_zero(self) -> bool {
        self.parts().coefficient == 0
    }

    /// Whether it is below zero.
    pub fn is_negative(self) -> bool {
        self.parts().coefficient < 0
    }

    /// The integer, if the number is one that is written without a point.
    #[inline]
    pub(crate) fn as_bare_i64(self) -> Option<i64> {
        if let Repr::Integer(integer) = self.0 { Some(integer) } else { None }
    }
}

impl From<rust_decimal::Decimal> for Number {
    fn from(decimal: rust_decimal::Decimal) -> Self {
        // Its 96 bits and 28 places always fit.
        Self::new(decimal.mantissa(), decimal.scale() as i32).unwrap_or(Self(Repr::Integer(0)))
    }
}

macro_rules! number_from_integer {
    ($($integer:ty),+) => {$(
        impl From<$integer> for Number {
            #[inline]
            fn from(integer: $integer) -> Self {
                let large = Repr::Decimal { high: 0, low: integer as u64, exponent: 0 };
                Self(i64::try_from(integer).map_or(large, Repr::Integer))
            }
        }
    )+};
}

number_from_integer!(i32, i64, u32, u64, usize);

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.0, other.0) {
            (Repr::Integer(left), Repr::Integer(right)) => left.cmp(&right),
            _ => compare(self.parts(), other.parts()),
        }
    }
}

fn compare(left: Parts, right: Parts) -> Ordering {
    let exponent = left.exponent.min(right.exponent);
    // One side keeps its coefficient, so a side that overflows is the one further from zero.
    match (left.coefficient_at(exponent), right.coefficient_at(exponent)) {
        (Some(left), Some(right)) => left.cmp(&right),
        (None, _) => left.coefficient.cmp(&0),
        (_, None) => 0.cmp(&right.coefficient),
    }
}

impl PartialOrd for Number {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.as_i64() {
            Some(whole) => whole.hash(state),
            None => self.parts().reduced(i32::MAX).hash(state),
        }
    }
}
