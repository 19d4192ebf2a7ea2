//! The options that give variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use thresher::model::Process;
use thresher::{Engine, Map, Name, Value};

use super::{Format, ItemFile, ItemOptions, Named, is_stdin, name_of};
use crate::command::wrong_usage;
use crate::signals::Signals;
use crate::{output, paged};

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

    /// The variables with their lists in memory, for a change that is made in one commit.
    pub(crate) fn read(&self) -> Result<Map> {
        let GivenVariables { mut values, lists } = self.given()?;
        for (name, file) in lists {
            values.insert(name, file.items().collect::<Result<Vec<_>>>()?);
        }
        Ok(values)
    }

    /// `--var` overrides `--items`, which overrides `--input`.
    fn given(&self) -> Result<GivenVariables> {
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
        let mut files = BTreeMap::new();
        for (name, path) in lists {
            files.insert(Name::from(name), self.item_options.read(path, Format::AnyJson)?);
            entries.push((name.into(), Value::Null));
        }
        files.retain(|name, _| self.var.iter().all(|it| it.name != name.as_str()));
        entries.extend(self.var.iter().map(|it| (it.name.as_str().into(), json_or_text(it))));
        Ok(GivenVariables { values: entries.into(), lists: files })
    }

    /// The variables with which this process is to start.
    pub(crate) fn read_for(&self, process: &Process) -> Result<GivenVariables> {
        let given = self.given()?;
        self.items
            .iter()
            .try_for_each(|list| refuse_if_unused(process, &list.name, &given.values))?;
        Ok(given)
    }
}

/// Variables whose lists are still in their files.
pub(crate) struct GivenVariables {
    /// Each list has its place here as `null`.
    values: Map,
    lists: BTreeMap<Name, ItemFile>,
}

impl GivenVariables {
    /// Writes the lists to the store, and calls `start`. If that fails, they are deleted again.
    pub(crate) async fn start_with<T>(
        self,
        engine: &Engine,
        signals: &mut Signals,
        start: impl AsyncFnOnce(Map) -> Result<T>,
    ) -> Result<T> {
        let Self { mut values, lists } = self;
        let started = async {
            for (name, file) in lists {
                values.insert(name, paged::upload(engine, signals, file.items()).await?);
            }
            start(values.clone()).await
        };
        let started = started.await;
        for (_, list) in values.iter().filter(|_| started.is_err()) {
            drop(engine.discard_list(list).await);
        }
        started
    }
}

impl Serialize for GivenVariables {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in self.values.iter() {
            match self.lists.get(name) {
                Some(file) => map.serialize_entry(name, file)?,
                None => map.serialize_entry(name, value)?,
            }
        }
        map.end()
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

fn refuse_if_unused(process: &Process, list: &str, given: &Map) -> Result<()> {
    let unset = process.lists_meant_by(list, given);
    if unset.is_empty() {
        return Ok(());
    }
    let unset = output::some_of(unset.iter().map(|name| format!("`{name}`")));
    bail!("`{}` never reads --items `{list}`, and nothing sets its list {unset}", process.id())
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
