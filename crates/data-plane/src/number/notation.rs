//! Numbers as text. What is written is also a number of JSON.

use std::fmt;
use std::str::FromStr;

use super::{Number, Parts, Repr};

/// The most places that are written out. A smaller number is written with an exponent.
const MAX_PLAIN_SCALE: i32 = 2 * Number::MAX_DIGITS as i32;

/// Text is no number, or one that cannot be held without rounding it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` {fault}")]
pub struct NumberError {
    text: String,
    fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("is not a number")]
    Syntax,
    #[error("has more than the {} significant digits of a number", Number::MAX_DIGITS)]
    Digits,
    #[error("is outside the range of a number, 1e-6176 to 1e6145")]
    Range,
}

impl NumberError {
    /// Whether the text is a number, but too long, too large or too small a one.
    pub fn is_out_of_range(&self) -> bool {
        self.fault != Fault::Syntax
    }
}

pub(super) fn read(text: &str) -> Result<Number, Fault> {
    if let Ok(integer) = text.parse::<i64>() {
        return Ok(integer.into());
    }
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    fn unsigned(part: &str) -> &str {
        part.strip_prefix(['+', '-']).unwrap_or(part)
    }
    let (mantissa, power) = unsigned(text).split_once(['e', 'E']).unwrap_or((unsigned(text), "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if (whole.is_empty() && fraction.is_empty())
        || unsigned(power).is_empty()
        || ![whole, fraction, unsigned(power)].into_iter().all(is_digits)
    {
        return Err(Fault::Syntax);
    }
    let mut digits = whole.bytes().chain(fraction.bytes()).skip_while(|digit| *digit == b'0');
    let kept = digits.by_ref().take(Number::MAX_DIGITS as usize);
    let size = kept.fold(0, |size, digit| size * 10 + i128::from(digit - b'0'));
    let zeros = digits.try_fold(0, |zeros, digit| (digit == b'0').then_some(zeros + 1));
    let power = i64::from(power.parse::<i32>().map_err(|_| Fault::Range)?);
    let scale = fraction.len() as i64 - zeros.ok_or(Fault::Digits)? - power;
    let coefficient = if text.starts_with('-') { -size } else { size };
    scale.try_into().ok().and_then(|scale| Number::new(coefficient, scale)).ok_or(Fault::Range)
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Self, NumberError> {
        read(text).map_err(|fault| NumberError { text: text.chars().take(80).collect(), fault })
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Repr::Integer(integer) = self.0 {
            return write!(f, "{integer}");
        }
        let Parts { coefficient, exponent } = self.parts();
        let sign = if coefficient < 0 { "-" } else { "" };
        let digits = coefficient.unsigned_abs().to_string();
        if exponent == 0 {
            write!(f, "{sign}{digits}")
        } else if (-MAX_PLAIN_SCALE..0).contains(&exponent) {
            let scale = exponent.unsigned_abs() as usize;
            let digits = format!("{digits:0>width$}", width = scale + 1);
            let (whole, fraction) = digits.split_at(digits.len() - scale);
            write!(f, "{sign}{whole}.{fraction}")
        } else {
            let (first, rest) = digits.split_at(1);
            let point = if rest.is_empty() { "" } else { "." };
            write!(f, "{sign}{first}{point}{rest}e{}", exponent + rest.len() as i32)
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
