//! Gives back their digits to the numbers that a script only passes on.
//!
//! JavaScript has doubles, in which `19.90` is `19.9` and a long amount loses its cents. So each
//! number that goes in is remembered by its double.

use std::collections::HashMap;

use thresher_data_plane::{Name, Number, Value};

/// A script may well compute a whole number below this that equals one which it has read.
const LARGEST_COUNT: f64 = 1e12;
/// It may as well compute a double of at most so many digits, as by rounding.
const ROUND_DIGITS: usize = 15;
/// A number of more digits is what a division has left, and so is itself only near the truth.
const EXACT_DIGITS: usize = 28;

const ROUNDING: [&str; 7] =
    ["round", "floor", "ceil", "trunc", "toFixed", "toPrecision", "parseInt"];

enum Original {
    One(Number),
    /// Numbers for which the double will do: equal ones with different scales, or inexact ones.
    Alike,
    Different(Number, Number),
}

pub(super) struct Originals {
    /// By the key that each stood under. Those that no script computes by chance are also under
    /// `None`.
    known: HashMap<(Option<Name>, u64), Original>,
    rounds: bool,
}

fn digits(number: Number) -> usize {
    let text = number.to_string().replace(['-', '.'], "");
    text.split(['e', 'E']).next().unwrap_or_default().trim_matches('0').len()
}

impl Originals {
    pub(super) fn for_script<'t>(mut words: impl Iterator<Item = &'t str>) -> Self {
        Self { known: HashMap::new(), rounds: words.any(|word| ROUNDING.contains(&word)) }
    }

    /// Remembers the numbers in a value that stands under a key.
    pub(super) fn note(&mut self, key: &Name, value: &Value) {
        match value.plain() {
            Value::List(items) => items.iter().for_each(|item| self.note(key, item)),
            Value::Map(map) => map.iter().for_each(|(key, value)| self.note(key, value)),
            &Value::Number(number) if as_big_integer(number).is_none() => {
                let double = number.to_f64();
                let is_count = double.fract() == 0.0 && double.abs() < LARGEST_COUNT;
                // Rounding `9.999…` gives its own double, and must not give it back.
                let is_nearly_round = Number::from_f64(double).is_some_and(|near| {
                    near != number
                        && (near.is_whole() && self.rounds || digits(near) <= ROUND_DIGITS)
                });
                if !(is_nearly_round && self.rounds) {
                    self.add(Some(key.clone()), number);
                }
                if !is_count && !is_nearly_round {
                    self.add(None, number);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, key: Option<Name>, new: Number) {
        let known = self.known.entry((key, new.to_f64().to_bits())).or_insert(Original::One(new));
        match *known {
            Original::One(old) if old != new && digits(old).max(digits(new)) <= EXACT_DIGITS => {
                *known = Original::Different(old, new);
            }
            Original::One(old) if old != new || old.scale() != new.scale() => {
                *known = Original::Alike
            }
            _ => {}
        }
    }

    /// The number that a double which comes back under a key stands for.
    pub(super) fn restore(&self, key: &Name, number: Number) -> Result<Number, String> {
        let under = |key| self.known.get(&(key, number.to_f64().to_bits()));
        match (under(Some(key.clone())), under(None)) {
            (Some(Original::Different(one, other)), _)
            | (_, Some(Original::Different(one, other))) => {
                Err(format!("JavaScript cannot tell the numbers {one} and {other} apart"))
            }
            (Some(Original::One(original)), _) | (None, Some(Original::One(original))) => {
                Ok(*original)
            }
            _ => Ok(number),
        }
    }
}

/// A whole number that only a `BigInt` holds exactly.
pub(super) fn as_big_integer(number: Number) -> Option<i128> {
    number.as_i128().filter(|it| it.abs() >= 1 << 53)
}

#[cfg(test)]
mod tests {
    use thresher_data_plane::json;

    use super::*;

    #[test]
    fn v1_a_number_that_comes_back_has_its_digits() {
        let read =
            r#"{"a": 1234567890123456.78, "b": [19.90, 0.00], "c": [0.1, 0.10000000000000000001]}"#;
        let mut originals = Originals::for_script([].into_iter());
        originals.note(&"o".into(), &json::parse(read).unwrap());
        let back = |key: &str, text| {
            originals.restore(&key.into(), Number::parse(text).unwrap()).map(|it| it.to_string())
        };
        assert_eq!(back("y", "1234567890123456.8").unwrap(), "1234567890123456.78");
        assert_eq!(back("y", "19.9").unwrap(), "19.90");
        assert_eq!([back("b", "0").unwrap(), back("count", "0").unwrap()], ["0.00", "0"]);
        assert!(back("c", "0.1").unwrap_err().contains("cannot tell"));
    }

    #[test]
    fn v1_rounding_is_not_undone() {
        let back = |word, key: &str, double| {
            let read = r#"{"x": 99.95000000000000000000000000000001, "long": 1234567890123456.78, "b": 12345678901.2300000001,
                "third": 0.3333333333333333333333333333333333, "near": 0.3333333333333333}"#;
            let mut originals = Originals::for_script([word].into_iter());
            originals.note(&"o".into(), &json::parse(read).unwrap());
            originals.restore(&key.into(), Number::parse(double).unwrap()).unwrap().to_string()
        };
        assert_eq!([back("toFixed", "x", "99.95"), back("max", "y", "99.95")], ["99.95"; 2]);
        assert_eq!(back("round", "y", "12345678901.23"), "12345678901.23");
        assert_eq!(back("max", "x", "99.95"), "99.95000000000000000000000000000001");
        assert_eq!(back("toFixed", "y", "1234567890123456.8"), "1234567890123456.78");
        assert_eq!(back("max", "y", "0.3333333333333333"), "0.3333333333333333");
    }
}
