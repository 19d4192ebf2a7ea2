//! Reads a text as JSON, and as a number.

use thresher_data_plane::{Number, json};

use crate::expression::check_value;

/// What is read must be JSON to another reader too, and must keep its digits when it is written.
pub fn check(text: &str) {
    if let Ok(number) = text.parse::<Number>() {
        let written = number.to_string();
        assert_eq!(written.parse::<Number>().map(|it| it.to_string()), Ok(written));
    }
    let other = serde_json::from_str::<serde_json::Value>(text);
    match json::parse(text) {
        Ok(value) => {
            // A double ends long before a number does.
            assert!(
                other.is_ok() || other.is_err_and(|it| it.to_string().contains("out of range"))
            );
            let written = json::to_string(&value);
            assert_eq!(json::parse(&written).map(|it| json::to_string(&it)), Ok(written));
            check_value(&value);
        }
        Err(error) => {
            let is_past_a_limit = ["number", "limit"].iter().any(|it| error.message().contains(it));
            assert!(other.is_err() || is_past_a_limit, "{error}");
        }
    }
}
