//! Which kinds of element a run has taken to their end.

use std::collections::BTreeSet;

use thresher::model::{Marker, Node};
use thresher::{DefinitionId, Engine, Name};

use super::Disk;
use crate::Checked;

/// Counts each kind once.
pub(super) async fn count(engine: &Engine, disk: &Disk) -> Checked {
    let definitions = engine.definitions().await?;
    let node = |(id, element): &(DefinitionId, Name)| {
        let process = definitions.iter().find(|it| it.id() == *id)?.process();
        process.get(process.find(element)?)
    };
    let mut state = disk.state();
    let all: BTreeSet<_> =
        state.commit_log.elements.iter().filter_map(node).flat_map(kinds).collect();
    all.iter().for_each(|kind| state.statistics.count(&format!("seeds that ran: {kind}")));
    Ok(())
}

fn kinds(node: &Node) -> Vec<String> {
    let (tag, activity) = (node.tag(), node.activity());
    let marker = activity.and_then(|it| it.marker()).map(|marker| match marker {
        Marker::Loop(_) => "loop",
        _ if marker.is_parallel() => "parallel multi-instance",
        _ => "sequential multi-instance",
    });
    let others = [
        node.triggers().is_empty().then_some(tag),
        marker,
        (node.triggers().len() > 1).then_some("multiple event"),
        node.is_event_sub_process().then_some("event sub-process"),
        activity.filter(|it| it.for_compensation).map(|_| "compensation handler"),
        activity.and_then(|it| it.global_task.as_ref()).map(|_| "global task"),
        (!node.io().inputs.is_empty()).then_some("data input"),
        (!node.io().outputs.is_empty()).then_some("data output"),
    ];
    let events = node.triggers().iter().map(|trigger| format!("{} {tag}", trigger.kind()));
    others.into_iter().flatten().map(str::to_owned).chain(events).collect()
}
