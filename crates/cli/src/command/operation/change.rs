//! The changes that can be made to one instance, or to many.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use thresher::{
    BatchOperation, Engine, IncidentChoice, InstanceHandle, Map, Migration, Name, Repair, Step,
};

use super::Version;
use crate::input::Ordinals;
use crate::output::{counted, shell_word};
use crate::report::label;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Change {
    Retry(IncidentChoice),
    Cancel,
    Delete,
    Set {
        written: Map,
        removed: Vec<Name>,
    },
    /// By default to the latest version of the instance's own process.
    Migrate {
        to: Option<Version>,
        renamed: BTreeMap<Name, Name>,
        is_dry_run: bool,
    },
    Repair(Box<Repair>),
}

impl From<Repair> for Change {
    fn from(repair: Repair) -> Self {
        Self::Repair(Box::new(repair))
    }
}

impl Change {
    /// What a batch does to the instances of this process.
    pub(super) async fn for_batch(self, engine: &Engine, process: &str) -> Result<BatchOperation> {
        Ok(match self {
            Self::Retry(choice) => BatchOperation::Retry(choice),
            Self::Cancel => BatchOperation::Cancel,
            Self::Delete => BatchOperation::Delete,
            Self::Set { written, removed } => BatchOperation::Modify(written, removed),
            Self::Repair(repair) => BatchOperation::Repair(repair),
            Self::Migrate { to, renamed, is_dry_run } => {
                let to = to.unwrap_or_else(|| Version::latest(process)).definition(engine).await?;
                let migration = Migration { renamed, is_dry_run, ..Migration::to(to.id()) };
                BatchOperation::Repair(Box::new(Repair::Migrate(migration)))
            }
        })
    }

    /// Returns what to tell the operator.
    pub(super) async fn apply(self, engine: &Engine, instance: &InstanceHandle) -> Result<String> {
        let id = instance.id().short();
        Ok(match self {
            Self::Retry(choice) => {
                format!("retried {}", counted(instance.retry(choice).await?, "incident"))
            }
            Self::Cancel => instance.cancel().await.map(|()| format!("cancelled instance {id}"))?,
            Self::Delete => instance.delete().await.map(|()| format!("deleted instance {id}"))?,
            Self::Set { written, removed } => set(instance, written, removed).await?,
            Self::Repair(repair) => apply_repair(engine, instance, *repair).await?,
            Self::Migrate { to, renamed, is_dry_run } => {
                let own = Version::latest(&instance.summary().await?.process);
                let to = to.unwrap_or(own).definition(engine).await?;
                let migration = Migration { renamed, is_dry_run, ..Migration::to(to.id()) };
                apply_repair(engine, instance, Repair::Migrate(migration)).await?
            }
        })
    }
}

async fn set(instance: &InstanceHandle, written: Map, removed: Vec<Name>) -> Result<String> {
    let names: Vec<_> = written.iter().map(|(name, _)| name.clone()).collect();
    let mut answer = format!("changed {}", counted(written.len() + removed.len(), "variable"));
    let written = written.answering(&instance.clone().paged().variables().await?);
    instance.modify(written, removed).await?;
    // The change may have ended the instance.
    let mut unread = instance.unread_variables(names).await.unwrap_or_default();
    unread.sort_by(|one, other| one.name.cmp(&other.name));
    unread.dedup_by(|later, first| later.name == first.name);
    for it in unread {
        let (name, local, step) = (&it.name, &it.local, label(&it.place));
        let ordinal = match &it.place.ordinals[..] {
            [] => String::new(),
            ordinals => format!(" --ordinal {}", Ordinals(ordinals.to_vec())),
        };
        let (element, variable) =
            (shell_word(&it.place.element), shell_word(&format!("{local}=VALUE")));
        answer += &format!(
            "\nA retry of {step} will not read `{name}`, since it has its own `{local}`. Mend that with:\n  \
             thresher set {} --element {element}{ordinal} --var {variable}",
            instance.id().short()
        );
    }
    Ok(answer)
}

async fn apply_repair(
    engine: &Engine,
    instance: &InstanceHandle,
    mut repair: Repair,
) -> Result<String> {
    if let Repair::SetLocal { step: Step::Element(element, ordinals), written, .. } = &mut repair
        && let Ok(step) = instance.step_at(element, ordinals).await
        && let Ok(seen) = engine.paged_variables_at(step).await
    {
        *written = std::mem::take(written).answering(&seen);
    }
    let (id, count) = (instance.id().short(), instance.repair(repair.clone()).await?);
    Ok(match repair {
        Repair::SetLocal { written, removed, .. } => {
            format!("changed {}", counted(written.len() + removed.len(), "local variable"))
        }
        Repair::Migrate(Migration { to, is_dry_run, .. }) => {
            let to = Version::of(&engine.definition(to).await?);
            match is_dry_run {
                true => format!("instance {id} can migrate to {to}"),
                false => format!("migrated instance {id} to {to}"),
            }
        }
        Repair::Move { .. } => format!("moved the tokens of instance {id}"),
        Repair::Suspend => format!("suspended instance {id}"),
        Repair::Activate => format!("activated instance {id}"),
        Repair::SetTimer { due: None, .. } => "fired the timer".to_owned(),
        Repair::SetTimer { due: Some(due), .. } => format!("moved the timer to {due:.0}"),
        Repair::SkipFailed(_) => format!("skipped {}", counted(count, "iteration")),
        Repair::RetryTolerated { .. } => format!("retried {}", counted(count, "iteration")),
    })
}
