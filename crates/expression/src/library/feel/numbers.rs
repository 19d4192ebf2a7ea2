//! FEEL's functions of numbers and of lists of them.

use thresher_data_plane::{Number, Rounding, Value};

use crate::error::Outcome;
use crate::library::{BOOLEAN, Call, Function, LIST, NUMBER, def, list, number, operator};

pub(super) const FUNCTIONS: &[Function] = &[
    def("number(from, grouping separator?, decimal separator?)", NUMBER, convert),
    def("decimal(n, scale)", NUMBER, |call| number::round(call, Rounding::HalfEven)),
    def("floor(n, scale?)", NUMBER, |call| number::round(call, Rounding::Floor)),
    def("ceiling(n, scale?)", NUMBER, |call| number::round(call, Rounding::Ceiling)),
    def("round up(n, scale?)", NUMBER, |call| number::round(call, Rounding::Up)),
    def("round down(n, scale?)", NUMBER, |call| number::round(call, Rounding::Down)),
    def("round half up(n, scale?)", NUMBER, |it| number::round(it, Rounding::HalfUp)),
    def("round half down(n, scale?)", NUMBER, |it| number::round(it, Rounding::HalfDown)),
    def("abs(n)", NUMBER, number::abs),
    def("abs(number)", NUMBER, number::abs),
    def("modulo(dividend, divisor)", NUMBER, modulo),
    def("sqrt(number)", NUMBER, |call| inexact(call, call.number(0)?, f64::sqrt)),
    def("log(number)", NUMBER, |call| inexact(call, call.number(0)?, f64::ln)),
    def("exp(number)", NUMBER, |call| inexact(call, call.number(0)?, f64::exp)),
    def("odd(number)", BOOLEAN, |call| Ok((call.whole(0)? % 2 != 0).into())),
    def("even(number)", BOOLEAN, |call| Ok((call.whole(0)? % 2 == 0).into())),
    def("sum(list...)", NUMBER, |call| count(call).and_then(|_| list::sum(call))),
    def("product(list...)", NUMBER, |call| {
        count(call).and_then(|_| number::fold(call, 1, Number::checked_mul)).map(Value::from)
    }),
    def("mean(list...)", NUMBER, |call| call.in_range(mean(call)?)),
    def("median(list...)", NUMBER, median),
    def("stddev(list...)", NUMBER, standard_deviation),
    def("mode(list...)", LIST, mode),
];

fn convert(call: &Call) -> Outcome {
    if call.value(0).as_number().is_some() {
        return number::parse(call);
    }
    let mut text = call.text(0)?.to_string();
    for (index, canonical) in [(1, ""), (2, ".")] {
        if let Some(separator) = call.optional(index, Call::text)? {
            text = text.replace(separator.as_str(), canonical);
        }
    }
    number::read(call, &text)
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

fn inexact(call: &Call, of: Number, function: fn(f64) -> f64) -> Outcome {
    call.in_range(Number::from_f64(function(of.to_f64())))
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
    inexact(call, variance.ok_or_else(|| call.refuses("needs two numbers or more"))?, f64::sqrt)
}

fn mode(call: &Call) -> Outcome {
    let counts = list::tally(call, call.items()?)?;
    let most = counts.iter().map(|(_, count)| *count).max();
    let modes = counts.iter().filter(|(_, count)| Some(*count) == most);
    let mut modes = modes.map(|(item, _)| number::item(call, item)).collect::<Outcome<Vec<_>>>()?;
    modes.sort_unstable();
    Ok(Value::List(modes.into_iter().collect()))
}
