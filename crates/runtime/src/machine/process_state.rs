//! What a process instance remembers of its past, and serves as `RUNTIME`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name, Timestamp, Value};
use thresher_model::MAX_NAME;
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) claim: Option<(Name, Name)>,
    /// How many calls it is away from the root.
    pub(crate) depth: u32,
    /// The last activation of each decorated activity.
    pub(crate) latest: BTreeMap<NodeId, LatestActivation>,
    pub(crate) completers: BTreeMap<NodeId, Name>,
}

impl ProcessState {
    pub(crate) fn claiming(self, claim: Option<(Name, Name)>) -> Self {
        Self { claim, ..self }
    }

    pub(crate) fn new(started: Timestamp, business_key: Option<Name>, depth: u32) -> Self {
        let (latest, completers) = (BTreeMap::new(), BTreeMap::new());
        Self {
            started,
            ended: None,
            claim: None,
            is_suspended: false,
            business_key,
            depth,
            latest,
            completers,
        }
    }
}

const MISSING: &str = "an instance has no state";

pub(crate) fn get(tree: &Tree, instance: Id) -> StepResult<&ProcessState> {
    tree.get(instance)?.scope()?.process_state.as_deref().ok_or(broken(MISSING))
}

pub(crate) fn get_mut(tree: &mut Tree, instance: Id) -> StepResult<&mut ProcessState> {
    tree.edit(instance)?.scope_mut()?.process_state.as_deref_mut().ok_or(broken(MISSING))
}

/// An instance's own business key, or else that of the nearest caller that has one.
pub(crate) fn business_key(tree: &Tree, instance: Id) -> Option<&Name> {
    let caller = |id: &Id| Some(tree.find(tree.find(*id)?.parent?)?.enclosing.instance);
    std::iter::successors(Some(instance), caller)
        .find_map(|id| get(tree, id).ok()?.business_key.as_ref())
}

pub(crate) fn as_business_key(value: &Value) -> StepResult<Option<Name>> {
    match value.plain() {
        Value::Null => Ok(None),
        Value::List(_) | Value::Map(_) => {
            failed(format!("a business key cannot be {}", value.kind()))
        }
        other => match other.to_string() {
            key if key.len() > MAX_NAME => {
                failed(format!("the business key is longer than the limit of {MAX_NAME} bytes"))
            }
            key => Ok(Some(key.into()).filter(|key: &Name| !key.is_empty())),
        },
    }
}

pub(crate) fn set_business_key(cx: &mut StepContext, instance: Id, key: &Value) -> StepResult {
    let key = as_business_key(key)?;
    let former = std::mem::replace(&mut get_mut(cx.tree, instance)?.business_key, key);
    let summary = describe::summary(cx.tree, cx.locate(instance)?).ok_or(broken(MISSING))?;
    cx.outputs.effects.push(crate::Effect::BusinessKey { summary: Box::new(summary), former });
    Ok(())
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
        BUSINESS_KEY => business_key(cx.tree, scope).cloned().into(),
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
