//! The expression languages, through the crate's public API.
#![cfg(test)]

mod api;
mod feel;
mod juel;
mod limits;
mod native;
mod properties;
mod values;
mod xpath;

use thresher_data_plane::{Context, Map, Name, Timestamp, Value};
use thresher_expression::{Expression, Language, ParseErrorKind};

/// An instance in the middle of its run.
struct Sample(Map);

fn sample() -> Sample {
    let json = r#"{
        "x": 3, "half": 0.5, "name": "Ada", "digits": "42", "blank": "", "yes": true, "no": false,
        "nothing": null, "xs": [1, 2, 3], "none": [], "words": ["a", "b"], "loopCounter": 0,
        "Service Level": "gold", "Current Status": {"first name": "Bo"}, "local": 1,
        "order": {"id": "o-1", "note": null, "lines": [{"sku": "A", "qty": 2}, {"sku": "B", "qty": 0}]}
    }"#;
    Sample(serde_json::from_str(json).unwrap())
}

impl Context for Sample {
    fn get(&self, name: &str) -> Option<Value> {
        self.0.get(name).cloned()
    }

    fn get_local(&self, name: &str) -> Option<Value> {
        self.get(name).filter(|_| name == "local")
    }

    fn source(&self, name: &str, path: &[Name]) -> Option<Value> {
        let json =
            r#"{"ITERATIONS": {"review": {"completed": 2}}, "OWNERS": {"0": "zoe"}, "L": [7]}"#;
        let mut runtime: Map = serde_json::from_str(json).unwrap();
        runtime.insert("STARTED_AT", self.now());
        Value::from(runtime).at(path).filter(|_| name == "RUNTIME").cloned()
    }

    fn now(&self) -> Option<Timestamp> {
        "2030-01-31T09:00:00Z".parse().ok()
    }
}

/// Checks lines of `source => value`, and of `source => fails: part of the message`. Text is
/// quoted, so that its kind shows.
#[track_caller]
fn check(language: Language, table: &str) {
    let mut faults = Vec::new();
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (source, wanted) = line.rsplit_once(" => ").unwrap();
        let found = match Expression::parse_as(source, language).map(|it| it.evaluate(&sample())) {
            Ok(Ok(Value::Text(text))) => format!("{:?}", text.as_str()),
            Ok(Ok(value)) => value.to_string(),
            Ok(Err(error)) => format!("fails: {error}"),
            Err(error) => format!("refused: {error}"),
        };
        let matches = match wanted.split_once(": ") {
            Some((stage @ ("fails" | "refused"), part)) => {
                found.starts_with(stage) && found.contains(part)
            }
            _ => found == wanted,
        };
        if !matches {
            faults.push(format!("{line}\n    but found {found}"));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[track_caller]
fn assert_refused(language: Language, source: &str, kind: ParseErrorKind, name: &str) {
    let error = Expression::parse_as(source, language).unwrap_err();
    assert_eq!((error.kind(), error.name()), (kind, Some(name)), "{source}");
    assert!(error.to_string().contains(name), "{error}");
}

fn parse(source: &str) -> Expression {
    Expression::parse(source).unwrap()
}
