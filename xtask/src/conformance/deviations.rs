//! The outside cases that must fail, because a rule says otherwise.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::rules::Coverage;
use super::suites::Suite;

const FILE: &str = "conformance/deviations.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Deviations {
    #[serde(default, rename = "deviation")]
    all: Vec<Deviation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Deviation {
    case: PathBuf,
    rule: String,
    reason: String,
}

impl Deviations {
    pub(super) fn read() -> Result<Self> {
        toml::from_str(&std::fs::read_to_string(crate::root().join(FILE)).context(FILE)?)
            .context(FILE)
    }

    pub(super) fn without_a_rule(&self, coverage: &Coverage) -> Vec<String> {
        let stray = self.all.iter().filter(|it| !coverage.knows(&it.rule));
        stray.map(|it| format!("{FILE}: there is no rule {}", it.rule)).collect()
    }

    pub(super) fn without_a_case(&self, suites: &[Suite]) -> Vec<String> {
        let exists = |file| suites.iter().flat_map(Suite::cases).any(|case| case.file == file);
        let stray = self.all.iter().filter(|it| !exists(it.case.as_path()));
        stray.map(|it| format!("{FILE}: there is no case {}", it.case.display())).collect()
    }

    /// The cases that fail and are not listed, or are listed and pass.
    pub(super) fn judge(&self, suite: &Suite) -> Vec<String> {
        let all =
            suite.runs.iter().flat_map(|(mode, cases)| cases.iter().map(move |it| (mode, it)));
        let problems = all.filter_map(|(mode, case)| {
            let listed = self.all.iter().find(|deviation| deviation.case == case.file);
            let problem = match (&case.message, listed) {
                (Some(message), None) => message.clone(),
                (None, Some(it)) => format!("it passes, though {FILE} says: {}", it.reason),
                _ => return None,
            };
            Some(format!("{} ({mode}): {problem}", case.file.display()))
        });
        problems.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::suites::Case;
    use super::*;

    #[test]
    fn a_case_must_fail_exactly_where_it_is_listed() {
        let entry = |case| format!("[[deviation]]\ncase = '{case}'\nrule = 'I2'\nreason = 'why'\n");
        let listed: Deviations = toml::from_str(&["a", "b", "gone"].map(entry).concat()).unwrap();
        let cases = [("a", Some("no")), ("b", None), ("c", Some("no")), ("d", None)].map(
            |(file, message)| Case {
                file: file.into(),
                name: String::new(),
                rules: Vec::new(),
                message: message.map(str::to_owned),
            },
        );
        let suite = Suite { name: "s".into(), runs: vec![("mode", cases.into())] };
        let passes = format!("b (mode): it passes, though {FILE} says: why");
        assert_eq!(listed.judge(&suite), [&passes, "c (mode): no"]);
        assert_eq!(listed.without_a_case(&[suite]), [format!("{FILE}: there is no case gone")]);
    }
}
