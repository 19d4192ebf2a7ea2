//! The [latest activations](super::latest) as expressions read them, under `RUNTIME`.

use thresher_data_plane::{Map, Name, Value};
use thresher_model::NodeId;

use super::latest::LatestActivation;
use crate::Counts;
use crate::machine::prelude::*;
use crate::machine::process_state::ProcessState;

const COUNTS: &str = "ITERATIONS";
const OWNERS: &str = "ITERATION_OWNERS";

impl LatestActivation {
    /// The parts of `RUNTIME` that are read here.
    pub(crate) const SECTIONS: [&'static str; 2] = [COUNTS, OWNERS];
}

/// Reads `RUNTIME` under one of [`LatestActivation::SECTIONS`].
pub(crate) fn read_section(
    cx: ReadContext,
    process: ExecutionRef,
    process_state: &ProcessState,
    section: &str,
    path: &[Name],
) -> Option<Value> {
    let of = |node: NodeId| -> Option<Value> {
        let counts =
            process_state.latest.get(&node)?.counts(cx.tree, process.process.get(node)?)?;
        Some(
            if section == COUNTS { counts_map(counts) } else { owners(cx, process.id, node) }
                .into(),
        )
    };
    match (section, path) {
        (COUNTS | OWNERS, []) => {
            let nodes = process_state.latest.keys();
            let all = nodes.filter_map(|it| Some((process.process.get(*it)?.id.clone(), of(*it)?)));
            Some(all.collect::<Map>().into())
        }
        (OWNERS, [activity, ordinal]) => {
            let key = (process.id, process.process.find(activity)?, ordinal.parse().ok()?);
            cx.indexes.activations.owners.get(&key).cloned().map(Value::from)
        }
        (COUNTS | OWNERS, [activity, rest @ ..]) => {
            of(process.process.find(activity)?)?.at(rest).cloned()
        }
        _ => None,
    }
}

fn counts_map(counts: Counts) -> Map {
    let numbers = [
        ("total", counts.total),
        ("completed", Some(counts.completed)),
        ("terminated", Some(counts.terminated)),
    ];
    let numbers = numbers.into_iter().filter_map(|(name, count)| Some((name, Value::from(count?))));
    numbers.chain([("kind", counts.kind.as_str().into())]).collect()
}

fn owners(cx: ReadContext, scope: Id, node: NodeId) -> Map {
    let owners = cx.indexes.activations.owners_of(scope, node);
    owners.map(|(key, owner)| (key.2.to_string(), owner.clone())).collect()
}
