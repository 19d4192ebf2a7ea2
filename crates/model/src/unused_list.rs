//! Noticing a list that was given under the wrong name.

use std::collections::BTreeSet;

use thresher_data_plane::{Map, Name};

use crate::{Node, Process, Work};

impl Process {
    /// If it never reads `list`, the lists that it iterates over and that nothing sets. An instance
    /// would then complete at once, having done nothing.
    #[doc(hidden)]
    pub fn lists_meant_by(&self, list: &str, given: &Map) -> BTreeSet<&Name> {
        // An expression that computes a name may read any.
        let may_read =
            |names: Option<&[Name]>| names.is_none_or(|all| all.iter().any(|it| it == list));
        let nodes = || self.nodes().map(|(_, node)| node);
        // Where the name is that of an item, the item is what is read.
        let is_item = nodes().filter_map(item_of).any(|item| item == list);
        if !is_item && self.formulas().any(|formula| may_read(formula.reads())) {
            return BTreeSet::new();
        }
        let written: BTreeSet<_> = nodes().flat_map(written_by).collect();
        let is_unset =
            |name: &&Name| *name != list && given.get(name).is_none() && !written.contains(name);
        nodes().flat_map(read_by_collection).filter(is_unset).collect()
    }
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
