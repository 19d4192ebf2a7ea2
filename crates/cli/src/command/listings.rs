//! `timers`, `deployments`, `batches` and `audit`.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use thresher::data::json;
use thresher::{AuditEntry, Engine, InstanceId, Paging, Timestamp};

use super::operation::batch_report;
use super::{Operation, Version};
use crate::output::{self, one_line, printable};
use crate::report::Location;
use crate::store::{self, Choice, Existing, Writable};

const PAGE: usize = 10_000;

/// A line of JSON for each entry, or else a row of text.
fn write<T: Serialize, const N: usize>(
    out: &mut dyn Write,
    is_json: bool,
    entries: &[T],
    row: impl Fn(&T) -> [String; N],
) -> Result<()> {
    let lines = match is_json {
        true => entries.iter().map(serde_json::to_string).collect::<Result<_, _>>()?,
        false => {
            Vec::from_iter(output::table(entries.iter().map(row)).iter().map(|it| printable(it)))
        }
    };
    Ok(lines.iter().try_for_each(|line| writeln!(out, "{line}"))?)
}

#[derive(Debug, clap::Args)]
pub(crate) struct Timers {
    #[command(flatten)]
    instance: Choice,
    #[command(flatten)]
    store: Existing,
    /// Prints JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct TimerLine {
    #[serde(flatten)]
    at: Location,
    due: Timestamp,
}

impl Timers {
    pub(super) async fn run(self) -> Result<()> {
        let print = async |engine: &Engine, out: &mut dyn Write| {
            let instance = self.instance.find(engine).await?;
            for skip in (0..).step_by(PAGE) {
                let timers = instance.timers(skip, PAGE).await?;
                let lines =
                    timers.iter().map(|it| TimerLine { at: (&it.place).into(), due: it.due });
                write(out, self.json, &Vec::from_iter(lines), |it| {
                    [it.at.to_string(), format!("{:.0}", it.due)]
                })?;
                if timers.len() < PAGE {
                    break;
                }
            }
            Ok(())
        };
        self.store
            .read(async |engine| output::stream(async |out| print(engine, out).await).await)
            .await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Deployments {
    #[command(flatten)]
    store: Existing,
    /// Prints JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct DeploymentLine {
    deployment: u64,
    at: Timestamp,
    processes: Vec<String>,
    suspended: Vec<String>,
}

impl Deployments {
    pub(super) async fn run(self) -> Result<()> {
        let list = async |engine: &Engine| {
            let lines = engine.deployments().await?.into_iter().map(|deployment| {
                let all = deployment.definitions().iter();
                let suspended = all.clone().filter(|it| engine.is_definition_suspended(it.id()));
                DeploymentLine {
                    deployment: deployment.number(),
                    at: deployment.at(),
                    processes: all.map(|it| Version::of(it).to_string()).collect(),
                    suspended: suspended.map(|it| Version::of(it).to_string()).collect(),
                }
            });
            Ok(Vec::from_iter(lines))
        };
        let row = |it: &DeploymentLine| {
            let mark = |version| if it.suspended.contains(version) { " (suspended)" } else { "" };
            let processes =
                it.processes.iter().map(|version| format!("{version}{}", mark(version)));
            [
                it.deployment.to_string(),
                format!("{:.0}", it.at),
                Vec::from_iter(processes).join(", "),
            ]
        };
        let lines = self.store.read(list).await?;
        output::stream(async |out| write(out, self.json, &lines, row)).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Batches {
    /// Only this batch, with each instance that it could not change
    number: Option<u64>,
    /// Carries out what a crash has left of them, and waits for that
    #[arg(long, conflicts_with = "number")]
    finish: bool,
    #[command(flatten)]
    store: Writable,
}

impl Batches {
    pub(super) async fn run(self) -> Result<()> {
        if self.finish {
            return self.store.operate(Operation::FinishBatches).await;
        }
        let print = async |engine: &Engine| {
            if let Some(number) = self.number {
                return output::line(batch_report(engine, number, Paging::ALL).await?);
            }
            for batch in store::readable(engine.batches(Paging::ALL).await?) {
                output::line(batch_report(engine, batch.number, Paging::first(3)).await?)?;
            }
            Ok(())
        };
        self.store.store.read(print).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Audit {
    /// Only the changes to this instance, and to those that it called
    instance: Option<InstanceId>,
    #[command(flatten)]
    store: Existing,
    /// Prints JSON Lines
    #[arg(long)]
    json: bool,
}

impl Audit {
    pub(super) async fn run(self) -> Result<()> {
        let print = async |engine: &Engine, out: &mut dyn Write| {
            if self.instance.is_some() {
                store::find(engine, self.instance).await?;
            }
            let mut next = Some(Paging::first(PAGE));
            while let Some(paging) = next {
                let page = engine.audit(self.instance, paging).await?;
                next = page.next.map(|cursor| paging.after(cursor));
                write(out, self.json, &store::readable(page), audit_row)?;
            }
            Ok(())
        };
        self.store
            .read(async |engine| output::stream(async |out| print(engine, out).await).await)
            .await
    }
}

/// When, who, and what.
pub(super) fn audit_row(entry: &AuditEntry) -> [String; 3] {
    let AuditEntry { at, by, on_behalf_of, operation, instance, subject, changes, .. } = entry;
    let behalf = on_behalf_of.as_ref().map(|user| format!(" for {user}")).unwrap_or_default();
    let mut what = thresher::data::to_value(operation).unwrap_or_default().to_string();
    what.extend(subject.as_ref().map(|subject| format!(" {}", one_line(subject))));
    what.extend(instance.map(|id| format!(" in instance {}", id.short())));
    for it in changes {
        what +=
            &format!("; {}: {} -> {}", it.name, json::to_string(&it.old), json::to_string(&it.new));
    }
    [format!("{at:.3}"), format!("{}{behalf}", by.as_deref().unwrap_or("-")), what]
}
