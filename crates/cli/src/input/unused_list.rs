//! Noticing a list that was given under the wrong name.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use thresher::model::{Node, Process, Work};
use thresher::{Map, Name};

use crate::output::some_of;

/// Refuses a list that the process never reads, while it iterates over one that nothing sets. Such
/// a run would complete at once, having done nothing.
pub(super) fn refuse(process: &Process, list: &str, given: &Map) -> Result<()> {
    // An expression that computes a name may read any.
    let may_read = |names: Option<&[Name]>| names.is_none_or(|all| all.iter().any(|it| it == list));
    let nodes = || process.nodes().map(|(_, node)| node);
    // Where the name is that of an item, the item is what is read.
    let is_item = nodes().filter_map(item_of).any(|item| item == list);
    if !is_item && process.formulas().any(|formula| may_read(formula.reads())) {
        return Ok(());
    }
    let written: BTreeSet<_> = nodes().flat_map(written_by).collect();
    let mut unset: BTreeSet<_> = nodes().flat_map(read_by_collection).collect();
    unset.retain(|name| given.get(name).is_none() && !written.contains(name));
    if unset.is_empty() {
        return Ok(());
    }
    let unset = some_of(unset.iter().map(|name| format!("`{name}`")));
    bail!("`{}` never reads --items `{list}`, and nothing sets its list {unset}", process.id())
}

fn item_of(node: &Node) -> Option<&Name> {
    node.activity()?.marker()?.multi_instance()?.item.as_ref()
}

fn read_by_collection(node: &Node) -> &[Name] {
    let marker = node.activity().and_then(|it| it.marker()?.multi_instance());
    marker.and_then(|it| it.collection.as_ref()?.reads()).unwrap_or_default()
}

fn written_by(node: &Node) -> Vec<&Name> {
    let io = node.io();
    let mut names: Vec<_> = io.inputs.iter().chain(&io.outputs).map(|it| &it.target).collect();
    match node.work() {
        Some(Work::Script(script)) => names.extend(&script.result),
        Some(Work::Call(call)) => names.extend(call.taken.iter().map(|it| &it.target)),
        _ => {}
    }
    if let Some(marker) = node.activity().and_then(|it| it.marker()) {
        names.extend(marker.results().map(|results| results.name()));
    }
    names.extend(item_of(node));
    names
}
