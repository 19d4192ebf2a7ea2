//! `thresher decide`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use thresher::data::Zone;
use thresher::dmn::{Decision, Inputs};
use thresher::{Map, Timestamp, Value};

use crate::Exit;
use crate::input::{DecisionInputs, Models};
use crate::output::{self, counted, some_of};
use crate::store::ZONE_VARIABLE;

#[derive(Debug, clap::Args)]
pub(crate) struct Decide {
    /// The DMN file, and those that it imports
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The id or name of the decision [default: the one in the first file that no other requires]
    #[arg(long, value_name = "ID")]
    decision: Option<String>,
    /// The zone of `now()` and of times without an offset, such as Europe/Berlin
    #[arg(long, env = ZONE_VARIABLE, default_value = "UTC")]
    zone: Zone,
    #[command(flatten)]
    inputs: DecisionInputs,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Line {
    Decided {
        result: Value,
        /// The numbers of the matching rules from 1, where the decision is a table.
        #[serde(skip_serializing_if = "Option::is_none")]
        rules: Option<Vec<usize>>,
    },
    Failed {
        error: String,
    },
}

impl Decide {
    pub(super) fn run(self) -> Result<Exit> {
        let models = Models::read(&self.files)?.faultless()?;
        let decision = choose(&models, self.decision.as_deref())?;
        let (now, zone) = (Timestamp::now(), self.zone);
        let decide = |variables: Map| {
            let outcome = decision.evaluate(&Inputs { variables, now, zone })?;
            let own = outcome.matches().last().filter(|_| decision.table().is_some());
            let rules =
                own.map(|table| table.rules().iter().map(|position| position + 1).collect());
            anyhow::Ok(Line::Decided { result: outcome.into_value(), rules })
        };
        let variables = self.inputs.variables()?;
        let Some(items) = self.inputs.items()? else {
            return output::json(&decide(variables)?).map(|()| Exit::Done);
        };
        let (mut failed, mut first_failure) = (0_u64, None);
        output::print(|out| {
            (1_u64..).zip(items.variables(&variables)).try_for_each(|(number, variables)| {
                let variables = variables.map_err(std::io::Error::other)?;
                let line = decide(variables).unwrap_or_else(|error| {
                    failed += 1;
                    first_failure.get_or_insert_with(|| format!("item {number}: {error}"));
                    Line::Failed { error: error.to_string() }
                });
                serde_json::to_writer(&mut *out, &line)?;
                writeln!(out)
            })
        })?;
        match first_failure {
            Some(first) => bail!("{} failed; the first is {first}", counted(failed, "item")),
            None => Ok(Exit::Done),
        }
    }
}

fn choose<'a>(models: &'a Models, named: Option<&str>) -> Result<&'a Decision> {
    let files = || models.decision_files();
    let first = files().next().context("none of the files is DMN")?;
    let ids = |all: &[&Decision]| some_of(all.iter().map(|it| format!("`{}`", it.id())));
    if let Some(name) = named {
        let all: Vec<_> = files().flat_map(|file| file.decisions()).collect();
        let found = files().find_map(|file| file.decision(name));
        return found.with_context(|| format!("there is no decision `{name}`, only {}", ids(&all)));
    }
    let decisions = || first.decisions().iter().filter(|it| !it.is_service());
    let required: BTreeSet<_> = decisions().flat_map(Decision::required).collect();
    match &decisions().filter(|it| !required.contains(it.id())).collect::<Vec<_>>()[..] {
        [] => bail!("the file has no decision"),
        [only] => Ok(only),
        several => bail!("--decision must choose among {}", ids(several)),
    }
}
