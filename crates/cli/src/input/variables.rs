//! The options that give variables.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use thresher::model::Process;
use thresher::{Map, Value};

use super::{Format, ItemOptions, Named, is_stdin, name_of, unused_list};
use crate::command::wrong_usage;
use crate::output;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Variables")]
pub(crate) struct Variables {
    /// A variable: JSON, or else text
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<Named>,
    /// A JSON object of variables; `-` is standard input
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// A list variable from JSON Lines, a JSON array or CSV; `-` is standard input
    #[arg(long, value_name = "NAME=FILE", value_parser = Named::filled)]
    items: Vec<Named>,
    #[command(flatten)]
    item_options: ItemOptions,
}

impl Variables {
    pub(super) fn without_lists(var: Vec<Named>, input: Vec<PathBuf>) -> Self {
        Self { var, input, items: Vec::new(), item_options: ItemOptions::default() }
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
            let object = object(&super::read_data(path)?).with_context(|| name_of(path))?;
            entries.extend(object.iter().map(|(name, value)| (name.clone(), value.clone())));
        }
        for (name, path) in lists {
            entries
                .push((name.into(), self.item_options.read(path, Format::AnyJson)?.items.into()));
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

fn object(bytes: &[u8]) -> Result<Map> {
    match super::json_value(bytes)? {
        Value::Map(variables) => Ok(variables),
        Value::List(_) => {
            bail!("it holds a list and no object; name the list with --items NAME=FILE")
        }
        other => bail!("it holds {}, and not an object of variables", other.kind()),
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
