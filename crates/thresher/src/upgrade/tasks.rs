//! Format 1 took every task that names nobody to be for anyone, and kept no caller.

use std::collections::HashMap;

use thresher_model::{Eligibility, Work};
use thresher_runtime::TaskState;

use super::Upgrade;
use crate::catalog::Loader;
use crate::error::Result;
use crate::memory::Memory;
use crate::storage::PAGE;
use crate::tables::{Audiences, Deployments, Table, Tasks};

impl Upgrade<'_> {
    pub(super) async fn rewrite_tasks(&self) -> Result<()> {
        let mut declared = HashMap::new();
        let uncounted = Memory::new(u64::MAX);
        let mut loader = Loader::new(None, &uncounted);
        let mut deployments = self.storage.scan(Deployments::all());
        while let Some(row) = deployments.next().await? {
            for definition in loader.load(row.body()?, row.id(), row.time())?.definitions() {
                for (_, node) in definition.process().nodes() {
                    if let Some(Work::User(task)) = node.work() {
                        declared.insert((definition.id(), node.id.clone()), task.eligibility);
                    }
                }
            }
        }
        let (mut tasks, mut changes) = (self.storage.scan(Tasks::all()), Vec::new());
        while let Some(row) = tasks.next().await? {
            // A damaged row is shown to nobody, and must not keep the store from opening.
            let Ok(mut task) = row.body() else { continue };
            let is_open = task.state == TaskState::Open;
            if is_open {
                // Out of its former inboxes, as if it had closed.
                task.state = TaskState::Withdrawn;
                Audiences::update(&task, &[], &mut changes);
                task.state = TaskState::Open;
            } else if task.state != TaskState::Withdrawn {
                task.caller.clone_from(&task.holder);
            }
            let eligibility = declared.get(&(task.place.definition, task.place.element.clone()));
            task.eligibility = eligibility.copied().unwrap_or(Eligibility::Undeclared);
            if is_open {
                Audiences::update(&task, &[], &mut changes);
            }
            changes.push(Tasks::put(&task)?);
            if changes.len() >= PAGE {
                self.commit(std::mem::take(&mut changes)).await?;
            }
        }
        self.commit(changes).await
    }
}
