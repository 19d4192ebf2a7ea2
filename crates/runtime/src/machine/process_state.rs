//! What a process instance remembers of its past, and serves as `RUNTIME`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name, Timestamp, Value};
use thresher_model::NodeId;

use super::prelude::*;
use crate::executor::iteration::{self, LatestActivation};

const INSTANCE_ID: &str = "INSTANCE_ID";
const BUSINESS_KEY: &str = "BUSINESS_KEY";
const STARTED_AT: &str = "STARTED_AT";
const COMPLETED_BY: &str = "COMPLETED_BY";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ProcessState {
    pub(crate) started: Timestamp,
    pub(crate) ended: Option<Timestamp>,
    /// Of a root that an operator has suspended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_suspended: bool,
    pub(crate) business_key: Option<Name>,
    /// How many calls it is away from the root.
    pub(crate) depth: u32,
    /// The last activation of each decorated activity.
    pub(crate) latest: BTreeMap<NodeId, LatestActivation>,
    pub(crate) completers: BTreeMap<NodeId, Name>,
}

impl ProcessState {
    pub(crate) fn new(started: Timestamp, business_key: Option<Name>, depth: u32) -> Self {
        let (latest, completers) = (BTreeMap::new(), BTreeMap::new());
        Self { started, ended: None, is_suspended: false, business_key, depth, latest, completers }
    }
}

const MISSING: &str = "an instance has no state";

pub(crate) fn get(tree: &Tree, instance: Id) -> StepResult<&ProcessState> {
    tree.get(instance)?.scope()?.process_state.as_deref().ok_or(broken(MISSING))
}

pub(crate) fn get_mut(tree: &mut Tree, instance: Id) -> StepResult<&mut ProcessState> {
    tree.edit(instance)?.scope_mut()?.process_state.as_deref_mut().ok_or(broken(MISSING))
}

pub(crate) fn record_completer(tree: &mut Tree, at: ExecutionRef, by: Option<&Name>) -> StepResult {
    let completers = &mut get_mut(tree, at.enclosing.instance)?.completers;
    match by {
        Some(name) => completers.insert(at.node_id, name.clone()),
        None => completers.remove(&at.node_id),
    };
    Ok(())
}

/// The part of `RUNTIME` under a path. Only that part is built.
pub(crate) fn read_runtime_source(cx: ReadContext, scope: Id, path: &[Name]) -> Option<Value> {
    let (process_state, at) = (get(cx.tree, scope).ok()?, cx.locate(scope).ok()?);
    let Some((section, rest)) = path.split_first() else {
        let sections = LatestActivation::SECTIONS
            .into_iter()
            .chain([INSTANCE_ID, BUSINESS_KEY, STARTED_AT, COMPLETED_BY])
            .map(Name::from);
        let all = sections.map(|it| (it.clone(), read_runtime_source(cx, scope, &[it])));
        return Some(all.collect::<Map>().into());
    };
    let whole: Value = match section.as_str() {
        INSTANCE_ID => cx.tree.instance_id(scope).to_string().into(),
        BUSINESS_KEY => get(cx.tree, Id::ROOT).ok()?.business_key.clone().into(),
        STARTED_AT => process_state.started.into(),
        COMPLETED_BY => {
            let names = process_state.completers.iter();
            let by_id = names.filter_map(|(node, by)| Some((&at.process.get(*node)?.id, by)));
            by_id.map(|(id, by)| (id.clone(), by.clone())).collect::<Map>().into()
        }
        _ => return iteration::read_section(cx, at, process_state, section, rest),
    };
    whole.at(rest).cloned()
}
