//! Which arguments of a command line another program runs as code.

use std::path::Path;

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash"];
/// Programs that run the argument of an option such as `-c` or `-e`.
const INTERPRETERS: &[&str] = &[
    "fish", "su", "flock", "python", "perl", "ruby", "node", "php", "lua", "Rscript", "psql",
    "mysql",
];
const AWKS: &[&str] = &["awk", "gawk", "mawk"];

/// Whether a word is a script, given those before it. Its program need not come first, since others
/// such as `timeout` and `sudo` run what follows them.
pub(super) fn is_code(before: &[String], word: &str) -> bool {
    (0..before.len()).any(|position| {
        let name = Path::new(&before[position]).file_name().and_then(|it| it.to_str());
        let name =
            name.unwrap_or_default().trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        let arguments = &before[position + 1..];
        match name {
            // `ssh` joins its arguments after the host into a script for the other side. `rsync`
            // and `git` take its name as an option's value.
            "ssh" => {
                position.checked_sub(1).is_none_or(|previous| before[previous] != "-e")
                    && arguments.iter().any(|it| !it.starts_with('-'))
            }
            _ if SHELLS.contains(&name) => {
                only_options(arguments, |it| it.ends_with(['o', 'O'])) && has_option(arguments, 'c')
            }
            _ if AWKS.contains(&name) => {
                only_options(arguments, |it| matches!(it, "-v" | "-F" | "-f"))
                    && !word.starts_with('-')
                    && !arguments.iter().any(|it| it.starts_with("-f"))
            }
            _ if INTERPRETERS.contains(&name) => {
                arguments.last().is_some_and(|it| takes_script(it)) || has_own_option(word)
            }
            _ => false,
        }
    })
}

/// Whether the next word is the first operand.
fn only_options(words: &[String], takes_value: impl Fn(&str) -> bool) -> bool {
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if !word.starts_with(['-', '+']) || (takes_value(word) && words.next().is_none()) {
            return false;
        }
    }
    true
}

fn has_option(words: &[String], letter: char) -> bool {
    words.iter().any(|it| it.starts_with('-') && !it.starts_with("--") && it.contains(letter))
}

fn takes_script(option: &str) -> bool {
    match option.strip_prefix("--") {
        Some(long) => matches!(long, "eval" | "command" | "execute"),
        None => option.starts_with('-') && option.ends_with(['c', 'e', 'E', 'r']),
    }
}

/// Whether the script is joined to its option, as in `--eval=…` or `-e…`.
fn has_own_option(word: &str) -> bool {
    let option = if word.starts_with("--") { word.split('=').next() } else { word.get(..2) };
    option.is_some_and(|option| option != word && takes_script(option))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends_in_code(line: &str) -> bool {
        let mut words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let last = words.pop().unwrap();
        is_code(&words, &last)
    }

    #[test]
    fn a_script_is_found_behind_any_options_and_wrappers() {
        for line in [
            "sh -c {}",
            "sh -c -- {}",
            "/bin/bash -cx {}",
            "bash -c -o pipefail {}",
            "bash -euo pipefail -c {}",
            "flock lock -c {}",
            "timeout 5 ssh host echo {}",
            "awk -F , {}",
            "python3.11 -c {}",
            "node --eval={}",
        ] {
            assert!(ends_in_code(line), "{line}");
        }
        for line in [
            "sh -c script sh {}",
            "bash -e work.sh {}",
            "bash -c -o {}",
            "ssh {}",
            "rsync -e ssh file {}",
            "awk -v {}",
            "awk program {}",
            "awk -f program {}",
            "python3 work.py {}",
            "grep -e {}",
        ] {
            assert!(!ends_in_code(line), "{line}");
        }
    }
}
