//! JavaScript, in an embedded engine that has no files, network or processes.

#[cfg(feature = "javascript")]
mod bridge;
#[cfg(feature = "javascript")]
mod engine;
#[cfg(feature = "javascript")]
mod numbers;

use std::time::Duration;

#[cfg(feature = "javascript")]
use self::bridge::check_syntax;
#[cfg(feature = "javascript")]
pub(crate) use self::bridge::run;
use crate::MAX_SOURCE_BYTES;
use crate::host::{Change, Subject, property_of};

/// The bytes that one run of a script may allocate.
pub const MAX_SCRIPT_MEMORY: usize = 64 << 20;

/// The calls and jumps that one run of a script may make.
pub const MAX_SCRIPT_STEPS: u64 = 30_000_000;

/// How long one run of a script may take.
pub const MAX_SCRIPT_TIME: Duration = Duration::from_secs(10);

#[cfg(not(feature = "javascript"))]
fn check_syntax(_: &str) -> Result<(), String> {
    Err("this build has no JavaScript engine".to_owned())
}

#[cfg(not(feature = "javascript"))]
pub(crate) fn run(
    text: &str,
    _: &dyn thresher_data_plane::Context,
    _: &dyn crate::Host,
) -> Result<thresher_data_plane::Value, String> {
    check_syntax(text).map(|()| thresher_data_plane::Value::Null)
}

/// Whether a script can run here, and if not, why.
pub(crate) fn check(text: &str) -> Result<(), String> {
    if text.len() > MAX_SOURCE_BYTES {
        return Err(format!("it is longer than the limit of {MAX_SOURCE_BYTES} bytes"));
    }
    match paths(text).find(|path| needs_java(path)) {
        Some(path) => Err(format!("it uses `{}`, which needs Java", crate::error::excerpt(path))),
        None => check_syntax(text),
    }
}

/// The runs of words with dots between them that are outside comments and quotes.
fn paths(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_part = |it: char| it.is_alphanumeric() || "_$.".contains(it);
    std::iter::from_fn(move || {
        loop {
            let first = rest.chars().next()?;
            let end = match first {
                _ if is_part(first) => {
                    let (path, after) =
                        rest.split_at(rest.find(|it| !is_part(it)).unwrap_or(rest.len()));
                    rest = after;
                    return Some(path);
                }
                _ if rest.starts_with("//") => rest.find('\n'),
                _ if rest.starts_with("/*") => rest.find("*/").map(|at| at + 2),
                '"' | '\'' => {
                    let mut is_escaped = true;
                    let mut closes = |it| {
                        let was_escaped = is_escaped;
                        is_escaped = it == '\\' && !was_escaped;
                        !was_escaped && (it == first || it == '\n')
                    };
                    rest.char_indices().find(|(_, it)| closes(*it)).map(|(at, _)| at + 1)
                }
                _ => Some(first.len_utf8()),
            };
            rest = &rest[end?..];
        }
    })
}

fn needs_java(path: &str) -> bool {
    let words: Vec<_> = path.split('.').collect();
    let is_class = |word: &&str| word.starts_with(char::is_uppercase);
    let lacks = |subject: Subject, name: &str| {
        let property = property_of(name).unwrap_or_else(|| name.to_owned());
        let reads = ["getVariable", "hasVariable", "setVariables", "variables"]
            .iter()
            .any(|it| name.starts_with(it));
        let leads_on = subject == Subject::Task && property == "execution";
        !(reads || leads_on || subject.has(&property) || Change::arity(subject, name).is_some())
    };
    match words[..] {
        ["Java" | "Packages" | "javax", _, ..]
        | ["importPackage" | "importClass" | "JavaImporter" | "XML" | "load"] => true,
        ["java" | "org" | "com" | "net" | "io" | "de", _, ref rest @ ..] => {
            rest.iter().any(is_class)
        }
        ["execution", name, ..] => !name.is_empty() && lacks(Subject::Execution, name),
        // `task` may be a variable, whose keys are no methods of Java's.
        ["task", name, ..] => {
            ["get", "set", "add", "delete", "complete"].iter().any(|it| name.starts_with(it))
                && name.contains(char::is_uppercase)
                && lacks(Subject::Task, name)
        }
        _ => words.iter().any(|it| it.starts_with("getProcessEngine")),
    }
}
