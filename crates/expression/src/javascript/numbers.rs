//! Gives back their digits to the numbers that a script only passes on.
//!
//! JavaScript has doubles, in which `19.90` is `19.9` and a long amount loses its cents. So each
//! number that goes in is remembered by its double.

use std::collections::HashMap;

use thresher_data_plane::{Name, Number, Value};

/// A script may well compute a whole number below this that equals one which it has read.
const LARGEST_COUNT: f64 = 1e12;

enum Original {
    One(Number),
    /// Equal numbers with different scales.
    Equal,
    Different(Number, Number),
}

#[derive(Default)]
pub(super) struct Originals(HashMap<(Name, u64), Original>);

/// A count is taken for one that was read only under the same key.
fn identity(key: &Name, number: Number) -> (Name, u64) {
    let double = number.to_f64();
    let is_count = double.fract() == 0.0 && double.abs() < LARGEST_COUNT;
    (if is_count { key.clone() } else { Name::default() }, double.to_bits())
}

impl Originals {
    /// Remembers the numbers in a value that stands under a key.
    pub(super) fn note(&mut self, key: &Name, value: &Value) {
        match value.plain() {
            Value::List(items) => items.iter().for_each(|item| self.note(key, item)),
            Value::Map(map) => map.iter().for_each(|(key, value)| self.note(key, value)),
            &Value::Number(new) if as_big_integer(new).is_none() => {
                let known = self.0.entry(identity(key, new)).or_insert(Original::One(new));
                match *known {
                    Original::One(old) if old != new => *known = Original::Different(old, new),
                    Original::One(old) if old.scale() != new.scale() => *known = Original::Equal,
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// The number that a double which comes back under a key stands for.
    pub(super) fn restore(&self, key: &Name, number: Number) -> Result<Number, String> {
        match self.0.get(&identity(key, number)) {
            Some(Original::One(original)) => Ok(*original),
            Some(Original::Different(one, other)) => {
                Err(format!("JavaScript cannot tell the numbers {one} and {other} apart"))
            }
            Some(Original::Equal) | None => Ok(number),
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
        let mut originals = Originals::default();
        originals.note(&"o".into(), &json::parse(read).unwrap());
        let back = |key: &str, text| {
            originals.restore(&key.into(), Number::parse(text).unwrap()).map(|it| it.to_string())
        };
        assert_eq!(back("y", "1234567890123456.8").unwrap(), "1234567890123456.78");
        assert_eq!(back("y", "19.9").unwrap(), "19.90");
        assert_eq!([back("b", "0").unwrap(), back("count", "0").unwrap()], ["0.00", "0"]);
        assert!(back("c", "0.1").unwrap_err().contains("cannot tell"));
    }
}
