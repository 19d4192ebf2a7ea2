//! Parses a text, asks all that the importer would ask, and evaluates it.

use std::sync::LazyLock;

use thresher_data_plane::{Context, Map, Name, Timestamp, Value};
use thresher_expression::{Expression, Language, Type};

/// The names that the expression tests use, since those are the seeds, and values at the edges.
static VARIABLES: LazyLock<Map> = LazyLock::new(|| {
    let json = r#"{
        "x": 3, "half": 0.5, "name": "Ada", "digits": "42", "blank": "", "yes": true, "no": false,
        "nothing": null, "xs": [1, 2, 3], "none": [], "words": ["a", "b"], "Service Level": "gold",
        "order": {"id": "o-1", "note": null, "lines": [{"sku": "A", "qty": 2}, {"qty": 0}]},
        "a": 9223372036854775807, "b": -9223372036854775808, "c": 1.7e308, "d": 5e-324,
        "e": 9.99e6144, "f": 1e-6176, "g": "ßİ🌾é", "h": [null, 1, "1", [[]], {}, 1e300, -0.0]
    }"#;
    let mut variables: Map = serde_json::from_str(json).expect("it is JSON");
    for (name, time) in
        [("t", "999999999-12-31T22:00:00@Pacific/Apia"), ("u", "-999999999-01-01"), ("v", "23:59")]
    {
        variables.insert(name, Value::Time(time.parse().expect("it is a time")));
    }
    for (name, span) in [("p", "P2147483647M"), ("q", "-P731999999268D"), ("r", "PT0.000000001S")] {
        variables.insert(name, Value::Duration(span.parse().expect("it is a duration")));
    }
    variables
});

pub(crate) struct Sample;

impl Context for Sample {
    fn get(&self, name: &str) -> Option<Value> {
        VARIABLES.get(name).cloned()
    }

    fn source(&self, name: &str, path: &[Name]) -> Option<Value> {
        Value::from(VARIABLES.clone()).at(path).filter(|_| name == "RUNTIME").cloned()
    }

    fn now(&self) -> Option<Timestamp> {
        Timestamp::from_second(1_900_000_000).ok()
    }
}

/// Besides not panicking, an expression must survive being stored, and so must its result.
pub fn check(text: &str, language: Language) {
    let expression = match Expression::parse_as(text, language) {
        Ok(expression) => expression,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let stored = serde_json::to_string(&expression).expect("an expression can be stored");
    let restored: Expression = serde_json::from_str(&stored).expect("and read again");
    assert_eq!(restored.reads(), expression.reads());
    match expression.evaluate(&Sample) {
        Ok(value) if value.weight() > 10_000 => {}
        Ok(value) => {
            let is_boolean = matches!(value, Value::Bool(_));
            assert!(
                expression.can_be(Type::Boolean) || !is_boolean,
                "it was said to be no boolean"
            );
            check_value(&value);
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

pub(crate) fn check_value(value: &Value) {
    let stored = rmp_serde::to_vec(value).expect("a value can be stored");
    let restored: Value = rmp_serde::from_slice(&stored).expect("and read again");
    assert_eq!(&restored, value);
    serde_json::to_string(value).expect("a value can be sent");
    assert_eq!(restored.to_string().is_empty(), value.to_string().is_empty());
}
