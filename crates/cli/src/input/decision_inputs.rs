//! The options that give a decision its variables, once or for each item.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use thresher::{Map, Value};

use super::variables::Variables;
use super::{Format, ItemOptions, Named, is_stdin, name_of};
use crate::command::wrong_usage;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Variables")]
pub(crate) struct DecisionInputs {
    /// A variable: JSON, or else text
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<Named>,
    /// A JSON object of variables; `-` is standard input
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// Decides for each item of a file. An item's keys are variables, or with NAME the item is one
    #[arg(long, value_name = "[NAME=]FILE")]
    items: Option<String>,
    #[command(flatten)]
    item_options: ItemOptions,
}

impl DecisionInputs {
    pub(crate) fn variables(&self) -> Result<Map> {
        Variables::without_lists(self.var.clone(), self.input.clone()).read()
    }

    /// The variables for each item, whose own keys hide the `shared` ones.
    pub(crate) fn items<'a>(
        &'a self,
        shared: &'a Map,
    ) -> Result<Option<impl Iterator<Item = Map> + 'a>> {
        let Some(option) = &self.items else { return Ok(None) };
        let (name, path) = match option.split_once('=').filter(|_| !Path::new(option).exists()) {
            Some((name, path)) => (Some(name), Path::new(path)),
            None => (None, Path::new(option)),
        };
        if is_stdin(path) && self.input.iter().any(|it| is_stdin(it)) {
            wrong_usage("only one option can read standard input");
        }
        let items = self.item_options.read(path, Format::AnyJson)?.items;
        let is_unfit = |(_, item): &(usize, &Value)| name.is_none() && item.as_map().is_none();
        if let Some((number, item)) = (1..).zip(items.iter()).find(is_unfit) {
            let (file, kind) = (name_of(path), item.kind());
            bail!("{file}: item {number} is {kind} and no object; name it with --items NAME=FILE");
        }
        Ok(Some((0..items.len()).filter_map(move |index| {
            let item = items.get(index)?;
            let own = name.map_or_else(
                || item.as_map().cloned(),
                |name| Some(Map::from_iter([(name, item.clone())])),
            )?;
            Some(
                shared
                    .iter()
                    .chain(own.iter())
                    .map(|(name, value)| (name.clone(), value.clone()))
                    .collect(),
            )
        })))
    }
}
