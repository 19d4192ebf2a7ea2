//! FEEL's functions of numbers and of lists of them.

use thresher_data_plane::{Number, Rounding, Value};

use crate::error::Outcome;
use crate::library::{BOOLEAN, Call, Function, LIST, NUMBER, def, list, number, operator, paged};

pub(super) const FUNCTIONS: &[Function] = &[
    def("decimal(n, scale)", NUMBER, |call| number::round(call, Rounding::HalfEven)),
    def("decimal(n, scale, mode)", NUMBER, decimal),
    def("floor(n, scale?)", NUMBER, |call| number::round(call, Rounding::Floor)),
    def("ceiling(n, scale?)", NUMBER, |call| number::round(call, Rounding::Ceiling)),
    def("round up(n, scale?)", NUMBER, |call| number::round(call, Rounding::Up)),
    def("round down(n, scale?)", NUMBER, |call| number::round(call, Rounding::Down)),
    def("round half up(n, scale?)", NUMBER, |it| number::round(it, Rounding::HalfUp)),
    def("round half down(n, scale?)", NUMBER, |it| number::round(it, Rounding::HalfDown)),
    def("abs(n)", NUMBER, number::abs),
    def("modulo(dividend, divisor)", NUMBER, modulo),
    def("sqrt(number)", NUMBER, |call| inexact(call, call.number(0)?, Number::sqrt)),
    def("log(number)", NUMBER, |call| inexact(call, call.number(0)?, Number::ln)),
    def("exp(number)", NUMBER, |call| inexact(call, call.number(0)?, Number::exp)),
    def("odd(number)", BOOLEAN, |call| has_parity(call, 1)),
    def("even(number)", BOOLEAN, |call| has_parity(call, 0)),
    def("sum(list...)", NUMBER, |call| count(call).and_then(|_| list::sum(call)))
        .paged(1, paged::reduce),
    def("product(list...)", NUMBER, |call| {
        count(call).and_then(|_| number::fold(call, 1, Number::checked_mul)).map(Value::from)
    }),
    def("mean(list...)", NUMBER, |call| call.in_range(mean(call)?)).paged(1, paged::mean),
    def("median(list...)", NUMBER, median),
    def("stddev(list...)", NUMBER, standard_deviation),
    def("mode(list...)", LIST, mode),
];

pub(super) const STANDARD: &[Function] = &[
    def("number(from)", NUMBER, convert),
    def("number(from, grouping separator, decimal separator)", NUMBER, convert),
];

pub(super) const CAMUNDA: &[Function] = &[
    def("number(from, grouping separator?, decimal separator?)", NUMBER, convert),
    def("abs(number)", NUMBER, number::abs),
];

/// The steps that a root, a logarithm or a power takes, to all digits.
pub(super) const SERIES: usize = 2000;

fn convert(call: &Call) -> Outcome {
    if call.value(0).as_number().is_some() && !call.is_standard() {
        return number::parse(call);
    }
    let mut text = call.text(0)?.to_string();
    for (index, allowed, canonical) in [(1, " ,.'\u{a0}\u{202f}", ""), (2, ",.", ".")] {
        let Some(separator) = call.optional(index, Call::text)? else { continue };
        let is_allowed = separator.chars().count() == 1 && allowed.contains(separator.as_str());
        if !is_allowed || call.value(1) == call.value(2) {
            return Err(call.needs(index, "a separator of its own"));
        }
        text = text.replace(separator.as_str(), canonical);
    }
    number::read(call, &text)
}

/// The modes have the names of Java's.
fn decimal(call: &Call) -> Outcome {
    let rounding = match call.text(2)?.to_ascii_uppercase().as_str() {
        "UP" => Rounding::Up,
        "DOWN" => Rounding::Down,
        "CEILING" => Rounding::Ceiling,
        "FLOOR" => Rounding::Floor,
        "HALF_UP" => Rounding::HalfUp,
        "HALF_DOWN" => Rounding::HalfDown,
        "HALF_EVEN" => Rounding::HalfEven,
        "UNNECESSARY" if number::round(call, Rounding::Down)? == *call.value(0) => Rounding::Down,
        _ => return Err(call.needs(2, "a rounding mode such as `HALF_UP`")),
    };
    number::round(call, rounding)
}

fn has_parity(call: &Call, wanted: i64) -> Outcome {
    let remainder = call.number(0)?.abs().checked_rem(2.into());
    Ok((remainder == Some(wanted.into())).into())
}

/// Has the sign of the divisor.
fn modulo(call: &Call) -> Outcome {
    let (zero, divisor) = (Number::from(0), call.number(1)?);
    let remainder = number::item(call, &operator::remainder(call)?)?;
    if remainder != zero && (remainder < zero) != (divisor < zero) {
        return call.in_range(remainder.checked_add(divisor));
    }
    Ok(remainder.into())
}

fn inexact(call: &Call, of: Number, function: fn(Number) -> Option<Number>) -> Outcome {
    call.meter.spend(SERIES)?;
    call.in_range(function(of))
}

/// How many items there are; FEEL has no sum or mean of none.
fn count(call: &Call) -> Outcome<usize> {
    match call.items()?.len() {
        0 => Err(call.refuses("cannot take an empty list")),
        count => Ok(count),
    }
}

fn mean(call: &Call) -> Outcome<Option<Number>> {
    Ok(number::fold(call, 0, Number::checked_add)?.checked_div(count(call)?.into()))
}

fn median(call: &Call) -> Outcome {
    let (count, sorted) = (count(call)?, list::sorted(call, call.items()?)?);
    let arguments = &sorted[(count - 1) / 2..=count / 2];
    number::item(call, &arguments[0])?;
    call.in_range(mean(&Call { arguments, ..*call })?)
}

/// That of a sample, which divides by one less than the count.
fn standard_deviation(call: &Call) -> Outcome {
    let mean = mean(call)?;
    let squares = number::fold(call, 0, |total, item| {
        let distance = item.checked_sub(mean?)?;
        total.checked_add(distance.checked_mul(distance)?)
    })?;
    let variance = squares.checked_div((count(call)? - 1).into());
    inexact(call, variance.ok_or_else(|| call.refuses("needs two numbers or more"))?, Number::sqrt)
}

fn mode(call: &Call) -> Outcome {
    call.items()?.iter().try_for_each(|item| number::item(call, item).map(drop))?;
    let counts = list::tally(call, call.items()?)?;
    let most = counts.iter().map(|(_, count)| *count).max();
    let modes = counts.iter().filter(|(_, count)| Some(*count) == most);
    let mut modes = modes.map(|(item, _)| number::item(call, item)).collect::<Outcome<Vec<_>>>()?;
    modes.sort_unstable();
    Ok(Value::List(modes.into_iter().collect()))
}
