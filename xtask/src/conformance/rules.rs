//! The rules that the manual labels, and what of our own covers each.

use std::fmt;

use anyhow::{Context, Result, ensure};

use super::suites::Case;

/// The pages on which a rule is a list item that starts with its label in bold.
const PAGES: [&str; 3] = ["docs/iteration.md", "docs/bpmn.md", "docs/repair.md"];

pub(super) struct Coverage(Vec<Rule>);

struct Rule {
    label: String,
    scenarios: usize,
    tests: usize,
}

fn is_label(word: &str) -> bool {
    matches!(word.as_bytes(), [letter, digits @ ..]
        if letter.is_ascii_alphabetic() && !digits.is_empty() && digits.iter().all(u8::is_ascii_digit))
}

/// The labels that a test's name starts with.
pub(super) fn labels(test: &str) -> impl Iterator<Item = &str> {
    test.rsplit("::").take(1).flat_map(|name| name.split('_')).take_while(|word| is_label(word))
}

impl Coverage {
    pub(super) fn of_documented_rules() -> Result<Self> {
        let mut rules = Vec::new();
        for page in PAGES {
            let found = Self::of(&std::fs::read_to_string(crate::root().join(page)).context(page)?);
            ensure!(!found.0.is_empty(), "{page} labels no rule");
            rules.extend(found.0);
        }
        Ok(Self(rules))
    }

    fn of(page: &str) -> Self {
        let bold =
            page.lines().filter_map(|line| Some(line.strip_prefix("- **")?.split_once("**")?.0));
        let rule = |label: &str| Rule { label: label.to_owned(), scenarios: 0, tests: 0 };
        Self(bold.filter(|word| is_label(word)).map(rule).collect())
    }

    pub(super) fn knows(&self, label: &str) -> bool {
        self.0.iter().any(|rule| rule.label == label)
    }

    pub(super) fn add_test(&mut self, name: &str) {
        for rule in &mut self.0 {
            rule.tests += usize::from(labels(name).any(|it| it.eq_ignore_ascii_case(&rule.label)));
        }
    }

    /// Returns a complaint for each of its labels that names no rule.
    pub(super) fn add_scenario(&mut self, case: &Case) -> Vec<String> {
        for rule in &mut self.0 {
            rule.scenarios += usize::from(case.rules.contains(&rule.label));
        }
        let unknown = case.rules.iter().filter(|label| !self.knows(label));
        unknown.map(|label| format!("{}: there is no rule {label}", case.file.display())).collect()
    }

    pub(super) fn gaps(&self) -> impl Iterator<Item = String> {
        let bare = self.0.iter().filter(|rule| rule.scenarios + rule.tests == 0);
        bare.map(|rule| format!("no scenario or test covers rule {}", rule.label))
    }
}

/// A row for each family of rules.
impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "rule: own scenarios + tests")?;
        for family in self.0.chunk_by(|one, next| one.label[..1] == next.label[..1]) {
            let cells = family.iter().map(|Rule { label, scenarios, tests }| {
                format!("{:<12}", format!("{label}: {scenarios}+{tests}"))
            });
            writeln!(f, "{}", cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_covered_by_a_scenario_or_by_the_start_of_a_test_s_name() {
        let mut coverage =
            Coverage::of("- **R1** a\n- **R2** b\n- **Note** c\n- **E1** d\n- **E10** e");
        coverage.add_test("e1::t4_r1_keeps_r2");
        coverage.add_test("e10_versions");
        let case = Case {
            file: "a".into(),
            name: String::new(),
            rules: vec!["R2".into(), "Z9".into()],
            message: None,
        };
        assert_eq!(coverage.add_scenario(&case), ["a: there is no rule Z9"]);
        assert_eq!(coverage.gaps().collect::<Vec<_>>(), ["no scenario or test covers rule E1"]);
    }
}
