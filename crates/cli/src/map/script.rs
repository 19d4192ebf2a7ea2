//! Which arguments of a command line another program runs as code.

use std::path::Path;

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash"];

/// A program that runs the argument of an option.
struct Interpreter {
    names: &'static [&'static str],
    /// The letters of the options that take a script, of those that take another value, and of
    /// those whose value can only be joined to them.
    script: &'static str,
    valued: &'static str,
    joined: &'static str,
    /// Whether its options end at its first operand, which is a file to run with the rest.
    runs_a_file: bool,
}

const INTERPRETERS: &[Interpreter] = &[
    Interpreter { names: &["python"], script: "c", valued: "WX", joined: "m", runs_a_file: true },
    Interpreter {
        names: &["perl"],
        script: "eE",
        valued: "I",
        joined: "CFMimx",
        runs_a_file: true,
    },
    Interpreter { names: &["ruby"], script: "e", valued: "CEIr", joined: "Fix", runs_a_file: true },
    Interpreter { names: &["node"], script: "ep", valued: "Cr", joined: "", runs_a_file: true },
    Interpreter { names: &["php"], script: "BERr", valued: "cd", joined: "", runs_a_file: true },
    Interpreter {
        names: &["lua", "Rscript"],
        script: "e",
        valued: "l",
        joined: "",
        runs_a_file: true,
    },
    Interpreter { names: &["fish"], script: "Cc", valued: "dfop", joined: "", runs_a_file: true },
    Interpreter {
        names: &["su", "flock", "psql"],
        script: "c",
        valued: "Udfh",
        joined: "",
        runs_a_file: false,
    },
    Interpreter { names: &["mysql"], script: "e", valued: "Dhu", joined: "p", runs_a_file: false },
];
const LONG_SCRIPT_OPTIONS: &[&str] = &["eval", "print", "command", "execute"];
const AWKS: &[&str] = &["awk", "gawk", "mawk"];

/// Whether a word is a script, given those before it. Its program need not come first, since others
/// such as `timeout` and `sudo` run what follows them.
pub(super) fn is_code(before: &[String], word: &str) -> bool {
    // `env -S` splits its value into words.
    let split = |(position, it): (usize, &String)| match before[..position].last() {
        Some(option) if option == "-S" => it.split_whitespace().map(str::to_owned).collect(),
        _ => vec![it.clone()],
    };
    let before: Vec<_> = before.iter().enumerate().flat_map(split).collect();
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
            "env" => arguments.last().is_some_and(|it| it == "-S"),
            _ if SHELLS.contains(&name) => {
                let takes_value = |option: &str| match option.strip_prefix("--") {
                    Some(long) => matches!(long, "rcfile" | "init-file"),
                    None => option.contains(['o', 'O']),
                };
                only_options(arguments, takes_value) && has_option(arguments, 'c')
            }
            _ if AWKS.contains(&name) => {
                only_options(arguments, |it| matches!(it, "-v" | "-F" | "-f"))
                    && !word.starts_with('-')
                    && !arguments.iter().any(|it| it.starts_with("-f"))
            }
            _ => {
                (INTERPRETERS.iter()).any(|it| it.names.contains(&name) && it.runs(arguments, word))
            }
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

/// What a word of an interpreter's command line is.
#[derive(Clone, Copy, PartialEq)]
enum Word {
    BeforeScript,
    BeforeValue,
    /// A long option that is not known here, and may take the next word.
    Unknown,
    Script,
    Operand,
    Other,
}

impl Interpreter {
    fn runs(&self, arguments: &[String], word: &str) -> bool {
        let mut last = Word::Other;
        for argument in arguments {
            last = self.classify(last, argument);
            if last == Word::Operand && self.runs_a_file {
                return false;
            }
        }
        self.classify(last, word) == Word::Script
    }

    fn classify(&self, previous: Word, word: &str) -> Word {
        match (previous, word.strip_prefix('-')) {
            (Word::BeforeScript, _) => Word::Script,
            (Word::BeforeValue, _) | (Word::Unknown, None) => Word::Other,
            (_, None | Some("" | "-")) => Word::Operand,
            (_, Some(long)) if let Some(long) = long.strip_prefix('-') => {
                let (name, value) =
                    long.split_once('=').map_or((long, None), |(a, b)| (a, Some(b)));
                match (LONG_SCRIPT_OPTIONS.contains(&name), value) {
                    (true, Some(_)) => Word::Script,
                    (true, None) => Word::BeforeScript,
                    (false, Some(_)) => Word::Other,
                    (false, None) => Word::Unknown,
                }
            }
            (_, Some(letters)) => self.classify_letters(letters),
        }
    }

    fn classify_letters(&self, letters: &str) -> Word {
        let takes_rest = |it: char| [self.script, self.valued, self.joined].concat().contains(it);
        let Some((at, letter)) = letters.char_indices().find(|(_, it)| takes_rest(*it)) else {
            return Word::Other;
        };
        // Node takes `-pe` for one option.
        let is_last = at + 1 == letters.len() || letters == "pe";
        match (self.script.contains(letter), is_last) {
            (true, true) => Word::BeforeScript,
            (true, false) => Word::Script,
            (false, true) if self.valued.contains(letter) => Word::BeforeValue,
            (false, _) => Word::Other,
        }
    }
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
            "node --require x -p {}",
            "node -pe {}",
            "perl -Mstrict -le{}",
            "perl -i.bak -pe {}",
            "python3 -W ignore -Bc{}",
            "psql shop -c {}",
            "ruby -C /tmp -e {}",
            "fish -d 1 -c {}",
            "bash --rcfile /dev/null -c {}",
            "bash -oc pipefail {}",
            "env -S {}",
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
            "python3 work.py -c {}",
            "python3 -m work -c {}",
            "node work.js --eval {}",
            "perl -e program {}",
            "grep -e {}",
        ] {
            assert!(!ends_in_code(line), "{line}");
        }
    }
}
