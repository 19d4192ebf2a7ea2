//! The command of a map, filled in for some items.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use thresher::{Name, Value};
use tokio::process::Command;

use super::script;
use super::template::{Fields, Template, os_string, write_bare};
use crate::input::{Format, ItemFile};

/// Linux takes no longer argument. A batch stays within it too, as those of `xargs` do.
pub(super) const MAX_ARGUMENT_BYTES: usize = (128 << 10) - 1;

const KEYS_PER_PASS: u64 = 800_000;

/// How a command gets an item that none of its arguments has a place for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Delivery {
    LastArgument,
    Stdin,
    Worker,
}

struct Argument {
    template: Template,
    is_code: bool,
}

pub(super) struct Invocation {
    /// Found once, and not for each item.
    program: PathBuf,
    arguments: Vec<Argument>,
    key: Option<Template>,
    /// What ends each item on standard input, if they go there.
    terminator: Option<u8>,
}

impl Invocation {
    /// Refuses what would fail for any item, before there is any work.
    pub(super) fn new(
        words: &[String],
        delivery: Delivery,
        key: Option<&str>,
        file: &ItemFile,
    ) -> Result<Self> {
        let known = &field_names(file);
        let (program, rest) = words.split_first().context("there is no command")?;
        let mut arguments = Vec::new();
        for (position, word) in rest.iter().enumerate() {
            let is_code = script::is_code(&words[..=position], word);
            let is_strict = !is_code && delivery != Delivery::Worker && file.count > 0;
            let template = match delivery {
                Delivery::Worker => Template::literal(word),
                _ => Template::parse(word, Fields { known, is_strict })?,
            };
            arguments.push(Argument { template, is_code });
        }
        if delivery == Delivery::LastArgument
            && arguments.iter().all(|it| it.template.is_constant())
        {
            arguments.push(Argument {
                template: Template::whole_item(),
                is_code: script::is_code(words, ""),
            });
        }
        let is_strict = file.count > 0;
        let key = key.map(|key| Template::parse(key, Fields { known, is_strict })).transpose()?;
        let terminator = if file.format == Format::Nul { b'\0' } else { b'\n' };
        let terminator = (delivery == Delivery::Stdin).then_some(terminator);
        let invocation = Self { program: find_program(program)?, arguments, key, terminator };
        invocation.check(file).map(|()| invocation)
    }

    /// Only some of the keys are held at a time, so a long file is read several times.
    fn check(&self, file: &ItemFile) -> Result<()> {
        let passes = if self.key.is_some() { file.count.div_ceil(KEYS_PER_PASS) } else { 1 };
        let hasher = RandomState::new();
        for pass in 0..passes {
            let mut keys = HashMap::new();
            for (position, item) in (0..).zip(file.items()) {
                let item = item?;
                let key = self.argument_bytes(&item).and_then(|_| self.key(&item));
                let Some(key) = key.with_context(|| file.place(position))? else { continue };
                let key_hash = (hasher.hash_one(&key), hasher.hash_one((&key, 1)));
                if key_hash.0 % passes != pass {
                    continue;
                }
                let item_hash = hasher.hash_one(thresher::data::json::to_string(&item));
                let (first, first_hash) = *keys.entry(key_hash).or_insert((position, item_hash));
                ensure!(
                    first_hash == item_hash,
                    "two items differ and have the key `{key}`: {} and {}",
                    file.place(first),
                    file.place(position)
                );
            }
        }
        Ok(())
    }

    /// What an item adds to the command line.
    pub(super) fn argument_bytes(&self, item: &Value) -> Result<usize> {
        let variable = self.arguments.iter().filter(|it| !it.template.is_constant());
        variable.map(|it| Ok(it.render(item)?.len() + 1)).sum()
    }

    pub(super) fn key(&self, item: &Value) -> Result<Option<String>> {
        let Some(template) = &self.key else { return Ok(None) };
        let check = |value: &[u8]| match value {
            [] => bail!("--key has an empty part"),
            _ => refuse_nul(value),
        };
        Ok(Some(String::from_utf8(template.render(item, check)?)?))
    }

    /// Each argument with a place for the item is repeated for each item of a batch.
    pub(super) fn command(&self, items: &[Value]) -> Result<Command> {
        let mut command = Command::new(&self.program);
        for argument in &self.arguments {
            let items = if argument.template.is_constant() { &[Value::Null] } else { items };
            for item in items {
                command.arg(os_string(argument.render(item)?));
            }
        }
        Ok(command)
    }

    /// A worker's arguments have no place for an item.
    pub(super) fn worker_command(&self) -> Command {
        self.command(&[]).unwrap_or_else(|_| Command::new(&self.program))
    }

    pub(super) fn stdin(&self, items: &[Value]) -> Option<Vec<u8>> {
        let (terminator, mut input) = (self.terminator?, Vec::new());
        for item in items {
            write_bare(item, &mut input);
            input.push(terminator);
        }
        Some(input)
    }

    /// A script cannot be repeated for each item, and nor can a pair such as `--id {id}`.
    pub(super) fn check_batchable(&self) -> Result<()> {
        let variable: Vec<_> =
            self.arguments.iter().filter(|it| !it.template.is_constant()).collect();
        ensure!(
            matches!(variable[..], [] | [Argument { is_code: false, .. }]),
            "with --batch, only one argument can take the items, and it cannot be a script"
        );
        Ok(())
    }
}

impl Argument {
    fn render(&self, item: &Value) -> Result<Vec<u8>> {
        let check =
            |value: &[u8]| if self.is_code { refuse_syntax(value) } else { refuse_nul(value) };
        let rendered = self.template.render(item, check)?;
        ensure!(
            rendered.len() <= MAX_ARGUMENT_BYTES,
            "an argument would have {} bytes, and the system takes {MAX_ARGUMENT_BYTES}; \
             --stdin passes an item of any size",
            rendered.len()
        );
        Ok(rendered)
    }
}

fn refuse_nul(value: &[u8]) -> Result<()> {
    ensure!(!value.contains(&0), "a command cannot be given a NUL, except with --stdin");
    Ok(())
}

/// Only a word that means the same in any script may be pasted into one.
fn refuse_syntax(value: &[u8]) -> Result<()> {
    let is_inert =
        |it: &u8| it.is_ascii_alphanumeric() || !it.is_ascii() || b"_-./:+,=@".contains(it);
    ensure!(
        !value.is_empty() && value.iter().all(is_inert),
        "the item would be read as code where the command has it. Pass it as an argument of the \
         script, as in: sh -c 'echo \"$1\"' sh {{}}"
    );
    Ok(())
}

fn field_names(file: &ItemFile) -> Vec<Name> {
    if !file.columns.is_empty() {
        return file.columns.clone();
    }
    file.fields.iter().cloned().collect()
}

fn find_program(name: &str) -> Result<PathBuf> {
    which::which(name).map_err(|_| match Path::new(name).exists() {
        true if name.contains('/') => anyhow!("the program `{name}` is not executable"),
        true => {
            anyhow!("there is no program `{name}` on the PATH; for the file here, write ./{name}")
        }
        false if name.contains(' ') => anyhow!(
            "there is no program `{name}`; no shell splits it, so give each argument as a word of \
             its own"
        ),
        false => anyhow!("there is no program `{name}`"),
    })
}
