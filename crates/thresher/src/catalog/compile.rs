//! From a stored source to its processes.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use thresher_data_plane::{Map, Name, Value};
use thresher_import::Options;
use thresher_model::{Formula, MAX_NAME, Message, Node, Process, ProcessBuilder, Trigger, Work};
use thresher_runtime::LazyProcess;

use super::content::Content;
use super::{Definition, Deployment};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::Memory;
use crate::tables::{Outline, ResourceKind, decode, encode};

/// About the bytes that a compiled element takes, and those for each byte of an expression.
const ELEMENT_WEIGHT: u64 = 2048;
const EXPRESSION_WEIGHT: u64 = 50;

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
    let expressions: u64 = process.formulas().map(|it| it.to_string().len() as u64).sum();
    Outline {
        message_starts,
        signal_starts,
        weight: nodes().count() as u64 * ELEMENT_WEIGHT + expressions * EXPRESSION_WEIGHT,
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

/// The processes of a source. One that cannot be read has none.
fn compile(kind: ResourceKind, content: &[u8], options: Options) -> Vec<Arc<Process>> {
    match kind {
        ResourceKind::Bpmn => {
            // What was accepted once is never refused again.
            let import = thresher_import::read_with(content, options.allow_dropped(true));
            import.processes().iter().filter_map(|it| it.process().cloned()).collect()
        }
        ResourceKind::Model => {
            let declared = decode::<ProcessBuilder>(content, || "a stored model".to_owned());
            let declared = declared.inspect_err(|error| tracing::error!("{error}"));
            declared.into_iter().flat_map(ProcessBuilder::build).map(Arc::new).collect()
        }
    }
}

/// Makes the process of a version when it is first needed. Those of one source share `compiled`.
pub(super) fn from_source(
    (kind, source, options): (ResourceKind, &Arc<Content>, Options),
    compiled: &Arc<OnceLock<Vec<Arc<Process>>>>,
    id: Name,
    expected_numbering: u32,
) -> impl Fn() -> Option<Arc<Process>> + Send + Sync + use<> {
    let (source, compiled) = (source.clone(), compiled.clone());
    move || {
        let mut all = compiled.get_or_init(|| compile(kind, &source.read(), options)).iter();
        let found = all.find(|it| *it.id() == id && numbering(it).ok() == Some(expected_numbering));
        if found.is_none() {
            tracing::error!(process = %id, "its stored source no longer yields it");
        }
        found.cloned()
    }
}

/// A process that takes its weight of the budget from when it is made until it is dropped.
pub(super) fn counted(
    id: Name,
    (memory, weight): (&Arc<Memory>, u64),
    make: impl Fn() -> Option<Arc<Process>> + Send + Sync + 'static,
) -> Arc<LazyProcess> {
    let (memory, reservation) = (memory.clone(), OnceLock::new());
    Arc::new(LazyProcess::new(id, move || {
        reservation.get_or_init(|| memory.count(weight));
        make()
    }))
}

/// The same definition, without its compiled process.
pub(super) fn uncompiled(definition: &Definition, memory: &Arc<Memory>) -> Definition {
    let Definition { kind, content, options, numbering, outline, .. } = definition;
    let id = definition.process_id();
    let make = from_source((*kind, content, *options), &Arc::default(), id.clone(), *numbering);
    let process = counted(id.clone(), (memory, outline.weight), make);
    Definition { process, ..definition.clone() }
}

/// Compiles the latest of these versions of each process, and fails where that cannot be done. Once
/// those that stay compiled weigh `room`, the others are dropped again.
pub(super) fn check_latest(
    deployments: &[Deployment],
    memory: &Arc<Memory>,
    mut room: u64,
) -> Result<()> {
    let mut seen = BTreeSet::new();
    let newest_first = deployments.iter().rev().flat_map(Deployment::definitions);
    for latest in newest_first.filter(|it| seen.insert(it.process.id())) {
        room = room.saturating_sub(latest.outline.weight);
        let tried = if room > 0 { latest.clone() } else { uncompiled(latest, memory) };
        tried
            .process
            .get()
            .ok_or_else(|| no_longer_yields(&latest.resource, latest.process_id()))?;
    }
    Ok(())
}

pub(super) fn no_longer_yields(resource: &str, process: &str) -> Error {
    let message = format!("the stored `{resource}` no longer yields process `{process}` as it was");
    ErrorKind::Unusable.because(message)
}

pub(super) fn evaluate_name(formula: &Formula, variables: &Map) -> Option<Name> {
    match formula.evaluate(variables).ok()?.into_plain() {
        Value::Null | Value::List(_) | Value::Map(_) => None,
        Value::Number(number) => Some(number.normalized().to_string().into()),
        scalar => Some(Name::from(scalar.to_string())).filter(|name| name.len() <= MAX_NAME),
    }
}
