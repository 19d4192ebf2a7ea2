//! The options that give variables.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use thresher::model::Process;
use thresher::{Map, Value};

use super::json::{self, NamedFormat};
use super::{Named, is_stdin, name_of, unused_list};
use crate::command::wrong_usage;
use crate::output;

const MAX_FILE_BYTES: usize = 1 << 30;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Variables")]
pub(crate) struct Variables {
    /// A variable: JSON, or else text
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<Named>,
    /// A JSON object of variables; `-` is standard input
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// A list variable from a JSON Lines file or a JSON array; `-` is standard input
    #[arg(long, value_name = "NAME=FILE", value_parser = Named::filled)]
    items: Vec<Named>,
}

impl Variables {
    pub(super) fn without_lists(var: Vec<Named>, input: Vec<PathBuf>) -> Self {
        Self { var, input, items: Vec::new() }
    }

    /// `--var` overrides `--items`, which overrides `--input`.
    pub(crate) fn read(&self) -> Result<Map> {
        let lists = self.items.iter().map(|it| (&it.name, Path::new(&it.value)));
        let files = self.input.iter().map(PathBuf::as_path).chain(lists.clone().map(|it| it.1));
        if files.filter(|path| is_stdin(path)).count() > 1 {
            wrong_usage("only one option can read standard input");
        }
        let mut entries = Vec::new();
        for path in &self.input {
            let object = parse(path, object)?;
            entries.extend(object.iter().map(|(name, value)| (name.clone(), value.clone())));
        }
        for (name, path) in lists {
            entries.push((name.into(), read_items(path)?));
        }
        entries.extend(self.var.iter().map(|it| (it.name.as_str().into(), json_or_text(it))));
        Ok(entries.into())
    }

    /// The variables with which this process is to start.
    pub(crate) fn read_for(&self, process: &Process) -> Result<Map> {
        let given = self.read()?;
        self.items.iter().try_for_each(|list| unused_list::refuse(process, &list.name, &given))?;
        Ok(given)
    }
}

pub(super) fn read_items(path: &Path) -> Result<Value> {
    parse(path, |bytes| json::items(bytes, named_format(path)))
}

fn parse<T>(path: &Path, parser: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let name = name_of(path);
    let too_large = || format!("{name} is larger than the limit of {} GiB", MAX_FILE_BYTES >> 30);
    ensure!(!path.metadata().is_ok_and(|it| it.len() > MAX_FILE_BYTES as u64), too_large());
    let bytes = super::read(path, MAX_FILE_BYTES)?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, too_large());
    parser(&bytes).with_context(|| name.clone())
}

fn object(bytes: &[u8]) -> Result<Map> {
    match json::value(bytes)? {
        Value::Map(variables) => Ok(variables),
        Value::List(_) => {
            bail!("it holds a list and no object; name the list with --items NAME=FILE")
        }
        other => bail!("it holds {}, and not an object of variables", other.kind()),
    }
}

fn named_format(path: &Path) -> NamedFormat {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => NamedFormat::Json,
        Some("jsonl" | "ndjson") => NamedFormat::JsonLines,
        _ => NamedFormat::Unknown,
    }
}

fn json_or_text(Named { name, value }: &Named) -> Value {
    serde_json::from_str(value).unwrap_or_else(|cause| {
        if value.starts_with(['[', '{']) {
            output::warning(format_args!(
                "`{name}` is taken as text, since it is no JSON: {cause}"
            ));
        }
        value.as_str().into()
    })
}
