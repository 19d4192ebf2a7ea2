//! Runs the `console` blocks of the manual's pages word for word, and compares what they show.
//!
//! A page is one shell session in a folder that holds `examples/`. A command follows `$ `, and
//! goes on after a `\` or through a here-document that ends in `EOF`. The lines below it are its
//! standard output and error. There, `…` stands for any text, or alone for any number of lines.
//! `cargo run --` stands for the built binary. Blocks marked `sh` are not run.

use crate::support::{Folder, has, repository};

const SEPARATOR: char = '\u{1e}';
const PRELUDE: &str = r#"
exec 2>&1
cargo() { [ "$1 $2" = "run --" ] && shift 2 && thresher "$@"; }
"#;

struct Step {
    command: String,
    shown: Vec<String>,
}

fn steps(page: &str) -> Vec<Step> {
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let (mut lines, mut steps) = (blocks.flat_map(str::lines), Vec::<Step>::new());
    while let Some(line) = lines.next() {
        let Some(mut command) = line.strip_prefix("$ ").map(str::to_owned) else {
            steps.last_mut().unwrap().shown.push(line.to_owned());
            continue;
        };
        while command.ends_with('\\') || (command.contains("<<") && !command.ends_with("\nEOF")) {
            command = format!("{command}\n{}", lines.next().unwrap());
        }
        steps.push(Step { command, shown: Vec::new() });
    }
    steps
}

fn fits(shown: &[String], printed: &[&str]) -> bool {
    match (shown, printed) {
        ([any, rest @ ..], _) if any == "…" => {
            (0..=printed.len()).any(|n| fits(rest, &printed[n..]))
        }
        ([pattern, rest @ ..], [line, others @ ..]) => {
            fits_line(pattern.trim_end(), line.trim_end()) && fits(rest, others)
        }
        _ => shown.is_empty() && printed.is_empty(),
    }
}

fn fits_line(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == line };
    line.strip_prefix(start).is_some_and(|line| {
        (0..=line.len()).filter_map(|at| line.get(at..)).any(|end| fits_line(rest, end))
    })
}

/// What differs from the page.
fn differences(page: &str) -> Vec<String> {
    let steps = steps(page);
    assert!(!steps.is_empty(), "the page has no command");
    let mark = format!("last=$?; printf {SEPARATOR}; (exit $last)");
    let script: String = steps.iter().map(|step| format!("{}\n{mark}\n", step.command)).collect();
    let transcript = Folder::new().run(&format!("{PRELUDE}{script}")).stdout;
    assert_eq!(transcript.matches(SEPARATOR).count(), steps.len(), "{transcript}");
    let pairs = steps.iter().zip(transcript.split(SEPARATOR));
    let wrong =
        pairs.filter(|(step, printed)| !fits(&step.shown, &Vec::from_iter(printed.lines())));
    wrong.map(|(step, printed)| format!("$ {}\nprints:\n{printed}", step.command)).collect()
}

fn follow(page: &str) {
    if has(&["jq", "sha256sum", "python3"]) {
        let wrong = differences(&std::fs::read_to_string(repository().join(page)).unwrap());
        assert!(wrong.is_empty(), "{page} shows something else:\n{}", wrong.join("\n"));
    }
}

#[test]
fn the_readme_works() {
    follow("README.md");
}

#[test]
fn the_tutorial_works() {
    follow("docs/tutorial.md");
}

#[test]
fn the_reference_works() {
    follow("docs/command.md");
    follow("docs/map.md");
    follow("docs/repair.md");
}

#[test]
fn the_examples_work() {
    follow("examples/README.md");
}

#[test]
fn the_scenario_of_the_testing_page_passes() {
    let page = std::fs::read_to_string(repository().join("docs/testing.md")).unwrap();
    let (scenario, _) = page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap();
    let folder = Folder::new();
    folder.write("examples/page.scenario.yaml", scenario);
    folder.run("thresher test examples/page.scenario.yaml").exits(0);
}

#[test]
fn the_reference_names_every_command_and_option() {
    let read = |page| std::fs::read_to_string(repository().join(page)).unwrap();
    let page = read("docs/command.md") + &read("docs/map.md") + &read("docs/decisions.md");
    let script = Folder::new().run("thresher completions fish").exits(0).stdout;
    let rules = script.lines().filter(|line| line.starts_with("complete "));
    let words: Vec<_> = rules.flat_map(str::split_whitespace).collect();
    let named = words.windows(2).filter_map(|pair| match pair {
        ["-l", option] => Some(format!("--{option}")),
        ["-a", command] if command.ends_with('"') => Some(command.replace('"', "")),
        _ => None,
    });
    // Help leaves this one out, since it only tests the engine.
    let named = named.filter(|name| name != "--page-length");
    let (found, missing): (Vec<_>, Vec<_>) = named.partition(|name| page.contains(name));
    assert!(found.len() > 50 && missing.is_empty(), "{missing:?}");
}

#[test]
fn a_page_that_shows_something_else_is_noticed() {
    let page =
        |shown| format!("```console\n$ false\n$ echo $? two; \\\n  cargo run -- -V\n{shown}```");
    for right in ["1 two\nthresher …\n", "1 t…o\n…\n", "…\nthresher 0…\n…\n"] {
        assert_eq!(differences(&page(right)), [""; 0]);
    }
    for wrong in ["", "1 two\n", "0 two\n…\n", "1 t…x\n…\n", "1 two\nthresher …\nmore\n"] {
        assert_eq!(differences(&page(wrong)).len(), 1, "{wrong}");
    }
}
