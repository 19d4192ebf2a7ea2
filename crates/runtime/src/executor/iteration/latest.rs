//! What outlives an activation: the counts of each activity's latest one, and who answered it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use thresher_data_plane::Name;
use thresher_model::{Node, NodeId};

use super::activation::{activation, kind};
use crate::Counts;
use crate::machine::prelude::*;

/// A process instance, an activity and an ordinal.
pub(crate) type OwnerKey = (Id, NodeId, u64);

/// An activity's latest activation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct LatestActivation {
    #[serde(rename = "host")]
    activity: Id,
    ended: Option<FinalCounts>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct FinalCounts {
    total: Option<u64>,
    completed: u64,
    terminated: u64,
}

impl LatestActivation {
    pub(crate) fn counts(self, tree: &Tree, node: &Node) -> Option<Counts> {
        let marker = node.activity()?.marker()?;
        let Some(FinalCounts { total, completed, terminated }) = self.ended else {
            return Some(activation(tree, self.activity).ok()?.counts(marker));
        };
        Some(Counts { kind: kind(marker), total, active: 0, completed, terminated })
    }
}

/// What a call tree keeps of its activations outside their executions.
#[derive(Debug, Default)]
pub(crate) struct Activations {
    /// The token of each running activation, by the first id that it reserved.
    pub(crate) running: BTreeMap<Id, Id>,
    /// The sum of their totals. Each iteration has a slot from the start, and may be a job.
    pub(super) width: u64,
    pub(crate) dormant: super::dormant::DormantIndex,
    /// Who holds or completed each iteration of a user task.
    pub(crate) owners: BTreeMap<OwnerKey, Name>,
    /// For the next records: the owners that have changed, and the tokens whose log is obsolete.
    pub(crate) changed_owners: BTreeSet<OwnerKey>,
    pub(crate) obsolete_logs: Vec<Id>,
}

impl Activations {
    pub(super) fn add_running(&mut self, base: Id, activity: Id, total: Option<u64>) {
        self.running.insert(base, activity);
        self.width = self.width.saturating_add(total.unwrap_or(0));
    }

    pub(super) fn owners_of(
        &self,
        scope: Id,
        node: NodeId,
    ) -> impl Iterator<Item = (&OwnerKey, &Name)> {
        self.owners.range((scope, node, 0)..=(scope, node, u64::MAX))
    }

    fn forget_owners(&mut self, from: OwnerKey, belongs: impl Fn(&OwnerKey) -> bool) {
        let keys = self.owners.range(from..).map(|(key, _)| *key).take_while(belongs);
        for key in keys.collect::<Vec<_>>() {
            self.owners.remove(&key);
            self.changed_owners.insert(key);
        }
    }

    /// Follows an instance's activities to their new nodes.
    pub(crate) fn remap_owners(
        &mut self,
        instance: Id,
        new_node: impl Fn(NodeId) -> Option<NodeId>,
    ) {
        let own = self
            .owners
            .range((instance, NodeId::PROCESS, 0)..)
            .take_while(|(key, _)| key.0 == instance);
        let moved = own
            .filter_map(|(key, owner)| Some(((instance, new_node(key.1)?, key.2), owner.clone())));
        let moved: Vec<_> = moved.collect();
        self.remove_owners(instance);
        self.changed_owners.extend(moved.iter().map(|(key, _)| *key));
        self.owners.extend(moved);
    }

    /// Drops the owners of a process instance that has ended.
    pub(crate) fn remove_owners(&mut self, instance: Id) {
        self.forget_owners((instance, NodeId::PROCESS, 0), |key| key.0 == instance);
    }
}

fn is_latest(tree: &Tree, activity: ExecutionRef) -> bool {
    let process = process_state::get(tree, activity.enclosing.instance).ok();
    process
        .and_then(|it| it.latest.get(&activity.node_id))
        .is_some_and(|it| it.activity == activity.id)
}

pub(super) fn record_start(
    cx: &mut StepContext,
    at: ExecutionRef,
    base: Id,
    total: Option<u64>,
) -> StepResult {
    let (scope, node) = (at.enclosing.instance, at.node_id);
    cx.indexes.activations.add_running(base, at.id, total);
    cx.indexes.activations.forget_owners((scope, node, 0), |key| (key.0, key.1) == (scope, node));
    let latest = LatestActivation { activity: at.id, ended: None };
    process_state::get_mut(cx.tree, scope)?.latest.insert(node, latest);
    Ok(())
}

pub(super) fn record_end(
    cx: &mut StepContext,
    at: ExecutionRef,
    base: Id,
    counts: Counts,
    has_log: bool,
) -> StepResult {
    let Counts { total, completed, terminated, .. } = counts;
    let all = &mut cx.indexes.activations;
    all.running.remove(&base);
    all.width = all.width.saturating_sub(total.unwrap_or(0));
    all.obsolete_logs.extend(has_log.then_some(at.id));
    if all.running.is_empty() {
        cx.tree.free_spare();
    }
    if is_latest(cx.tree, at) {
        let ended = Some(FinalCounts { total, completed, terminated });
        let latest = LatestActivation { activity: at.id, ended };
        process_state::get_mut(cx.tree, at.enclosing.instance)?.latest.insert(at.node_id, latest);
    }
    Ok(())
}

pub(super) fn record_owner(
    cx: &mut StepContext,
    activity: ExecutionRef,
    ordinal: u64,
    owner: Option<&Name>,
) {
    if !is_latest(cx.tree, activity) {
        return;
    }
    let key = (activity.enclosing.instance, activity.node_id, ordinal);
    let before = match owner {
        Some(owner) => cx.indexes.activations.owners.insert(key, owner.clone()),
        None => cx.indexes.activations.owners.remove(&key),
    };
    if before.as_ref() != owner {
        cx.indexes.activations.changed_owners.insert(key);
    }
}

pub(super) fn owner(cx: ReadContext, activity: ExecutionRef, ordinal: u64) -> Option<Name> {
    let owner = cx.indexes.activations.owners.get(&(
        activity.enclosing.instance,
        activity.node_id,
        ordinal,
    ));
    owner.filter(|_| is_latest(cx.tree, activity)).cloned()
}
