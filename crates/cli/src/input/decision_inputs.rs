//! The options that give a decision its variables, once or for each item.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use thresher::{Map, Value};

use super::variables::Variables;
use super::{Format, ItemFile, ItemOptions, Named, is_stdin};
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

    pub(crate) fn items(&self) -> Result<Option<DecisionItems<'_>>> {
        let Some(option) = &self.items else { return Ok(None) };
        let (name, path) = match option.split_once('=').filter(|_| !Path::new(option).exists()) {
            Some((name, path)) => (Some(name), Path::new(path)),
            None => (None, Path::new(option)),
        };
        if is_stdin(path) && self.input.iter().any(|it| is_stdin(it)) {
            wrong_usage("only one option can read standard input");
        }
        let items = DecisionItems { name, file: self.item_options.read(path, Format::AnyJson)? };
        if name.is_none() {
            items.own_variables().try_for_each(|variables| variables.map(drop))?;
        }
        Ok(Some(items))
    }
}

pub(crate) struct DecisionItems<'a> {
    name: Option<&'a str>,
    file: ItemFile,
}

impl DecisionItems<'_> {
    /// The variables for each item, whose own keys hide the `shared` ones.
    pub(crate) fn variables(&self, shared: &Map) -> impl Iterator<Item = Result<Map>> {
        self.own_variables().map(|own| {
            let own = own?;
            let all = shared.iter().chain(own.iter());
            Ok(all.map(|(name, value)| (name.clone(), value.clone())).collect())
        })
    }

    fn own_variables(&self) -> impl Iterator<Item = Result<Map>> {
        (1_u64..).zip(self.file.items()).map(|(number, item)| match (self.name, item?) {
            (Some(name), item) => Ok(Map::from_iter([(name, item)])),
            (None, Value::Map(variables)) => Ok(variables),
            (None, other) => bail!(
                "{}: item {number} is {} and no object; name it with --items NAME=FILE",
                self.file.name,
                other.kind()
            ),
        })
    }
}
