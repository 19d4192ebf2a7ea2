//! What is stored about a process, so that it is known without being compiled.

use thresher_data_plane::{Map, Name, Value};
use thresher_model::{Formula, MAX_NAME, Message, Node, Process, Trigger, Work};

use crate::error::Result;
use crate::tables::{Outline, encode};

/// See [`StoredVersion::numbering`](crate::tables::StoredVersion::numbering).
pub(super) fn numbering(process: &Process) -> Result<u32> {
    let nodes: Vec<_> = process.nodes().map(|(_, node)| (&node.id, &node.incoming)).collect();
    Ok(crc32fast::hash(&encode(&nodes)?))
}

pub(super) fn outline(process: &Process) -> Outline {
    let nodes = || process.nodes().map(|(_, node)| node);
    let name = |message: &Message| evaluate_name(&message.name, &Map::new());
    let takes = |node: &&Node| {
        node.event().map_or(!matches!(node.work(), Some(Work::Send(_))), |it| !it.throws())
    };
    let keys = nodes().flat_map(Node::messages).filter_map(|it| {
        let key = it.key_in_payload.clone()?;
        Some((name(it)?, key))
    });
    let declared = process.declared();
    let is_decision = |node: &&Node| node.job().is_some_and(|job| job.decision.is_some());
    let (mut message_starts, mut signal_starts) = (Vec::new(), Vec::new());
    for node in process.starts() {
        message_starts.extend(process[node].messages().filter_map(|it| Some((name(it)?, node))));
        signal_starts.extend(process[node].triggers().iter().filter_map(|trigger| {
            let Trigger::Signal(signal) = trigger else { return None };
            Some((evaluate_name(signal, &Map::new())?, node))
        }));
    }
    Outline {
        message_starts,
        signal_starts,
        name: declared.name.clone(),
        version_tag: declared.version_tag.clone(),
        documentation: declared.documentation.clone(),
        history_time_to_live: declared.history_time_to_live,
        is_hidden_from_task_lists: declared.is_hidden_from_task_lists,
        topics: nodes()
            .filter_map(|node| Some((node.fixed_topic()?, is_decision(&node))))
            .collect(),
        priorities: nodes()
            .filter_map(|node| Some((node.fixed_topic(), node.job()?.priority)))
            .collect(),
        messages: nodes().filter(takes).flat_map(Node::messages).filter_map(name).collect(),
        shares_messages: process.declared().shares_messages,
        keys_in_payloads: keys.collect(),
    }
}

pub(super) fn evaluate_name(formula: &Formula, variables: &Map) -> Option<Name> {
    match formula.evaluate(variables).ok()?.into_plain() {
        Value::Null | Value::List(_) | Value::Map(_) => None,
        Value::Number(number) if number.is_whole() => Some(number.normalized().to_string().into()),
        scalar => Some(Name::from(scalar.to_string())).filter(|name| name.len() <= MAX_NAME),
    }
}
