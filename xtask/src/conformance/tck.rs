//! The DMN Technology Compatibility Kit, of which exactly the cases that the manual lists must fail.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::suites::{Case, Mode, Suite};

const MANUAL: &str = "docs/decisions.md";

/// The suite, and the cases that fail and are not listed, or are listed and do not fail.
pub(super) fn run(thresher: &Path, kit: &Path) -> Result<(Suite, Vec<String>)> {
    let suite = Suite::run(thresher, kit, &[Mode::Memory])?;
    let manual = std::fs::read_to_string(crate::root().join(MANUAL)).context(MANUAL)?;
    let problems = judge(&manual, suite.cases());
    Ok((suite, problems))
}

fn judge<'a>(manual: &str, cases: impl Iterator<Item = &'a Case>) -> Vec<String> {
    let (mut listed, mut problems) = (listed_failures(manual), Vec::new());
    for case in cases {
        let folder = case.file.parent().and_then(Path::file_name).unwrap_or_default();
        let key = (folder.to_string_lossy().into_owned(), case.name.clone());
        if let Some(message) = case.message.as_ref().filter(|_| !listed.remove(&key)) {
            problems.push(format!("{} {}: {message}", case.file.display(), case.name));
        }
    }
    let stale = listed.iter().map(|(folder, id)| format!("{MANUAL}: {folder} {id} does not fail"));
    problems.into_iter().chain(stale).collect()
}

/// The rows of the manual's table that start with a folder and its cases, each in backticks.
fn listed_failures(manual: &str) -> BTreeSet<(String, String)> {
    let section =
        manual.split("\n## ").find(|it| it.starts_with("Conformance")).unwrap_or_default();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    let cases = rows.flat_map(|(folder, rest)| {
        let ids = rest.split('|').next().unwrap_or_default().split('`').skip(1).step_by(2);
        ids.map(move |id| (folder.to_owned(), id.to_owned()))
    });
    cases.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_must_fail_exactly_where_the_manual_lists_it() {
        let manual = "# Decisions\n## Conformance\n| `java` | `1`, `2` | It calls `3`. |\n";
        let cases =
            [("1", Some("no")), ("2", None), ("3", Some("no"))].map(|(name, message)| Case {
                file: "java/t.xml".into(),
                name: name.into(),
                rules: Vec::new(),
                message: message.map(str::to_owned),
            });
        let stale = format!("{MANUAL}: java 2 does not fail");
        assert_eq!(judge(manual, cases.iter()), ["java/t.xml 3: no", &stale]);
    }
}
