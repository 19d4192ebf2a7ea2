//! From a stored deployment to its definitions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::OnceLock;

use thresher_data_plane::Map;
use thresher_data_plane::Timestamp;
use thresher_data_plane::{Name, Value};
use thresher_import::Options;
use thresher_model::Formula;
use thresher_model::MAX_NAME;
use thresher_model::{Message, Node, Work};
use thresher_model::{Process, ProcessBuilder};
use thresher_runtime::LazyProcess;

use super::content::Content;
use super::{DecisionDefinition, Definition, Deployment, decision};
use crate::error::{ErrorKind, Result};
use crate::tables::Outline;
use crate::tables::{
    ResourceKind, StoredDeployment, StoredResource, StoredVersion, decode, decompress, encode,
};

/// See [`StoredVersion::numbering`].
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
    Outline {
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

/// A process that is compiled when it is first needed. Those of one source share `compiled`.
fn on_demand(
    (kind, source, options): (ResourceKind, &Arc<Content>, Options),
    compiled: &Arc<OnceLock<Vec<Arc<Process>>>>,
    id: Name,
    expected_numbering: u32,
) -> LazyProcess {
    let (source, compiled, wanted) = (source.clone(), compiled.clone(), id.clone());
    LazyProcess::new(id, move || {
        let mut all = compiled.get_or_init(|| compile(kind, &source.read(), options)).iter();
        let found =
            all.find(|it| *it.id() == wanted && numbering(it).ok() == Some(expected_numbering));
        if found.is_none() {
            tracing::error!(process = %wanted, "its stored source no longer yields it");
        }
        found.cloned()
    })
}

/// The same definition, without its compiled process.
pub(super) fn uncompiled(definition: &Definition) -> Definition {
    let Definition { kind, content, options, numbering, .. } = definition;
    let id = definition.process_id().clone();
    let process = on_demand((*kind, content, *options), &Arc::default(), id, *numbering);
    Definition { process: Arc::new(process), ..definition.clone() }
}

/// Compiles the latest of these versions of each process, and fails where that cannot be done.
pub(super) fn check_latest(deployments: &[Deployment]) -> Result<()> {
    let mut seen = BTreeSet::new();
    let newest_first = deployments.iter().rev().flat_map(Deployment::definitions);
    newest_first
        .filter(|it| seen.insert(it.process.id()))
        .try_for_each(|it| compiled(&it.process, &it.resource).map(drop))
}

fn compiled<'p>(process: &'p LazyProcess, resource: &str) -> Result<&'p Arc<Process>> {
    process.get().ok_or_else(|| {
        let id = process.id();
        ErrorKind::Unusable
            .because(format!("the stored `{resource}` no longer yields process `{id}` as it was"))
    })
}

/// The outlines that have been read. Most versions have that of the one before.
#[derive(Default)]
pub(crate) struct Outlines(HashMap<Vec<u8>, Arc<Outline>>);

impl Outlines {
    fn read(&mut self, stored: Vec<u8>) -> Result<Arc<Outline>> {
        if let Some(known) = self.0.get(&stored) {
            return Ok(known.clone());
        }
        let outline = decode(&decompress(&stored)?, || "the outline of a process".to_owned())?;
        Ok(self.0.entry(stored).or_insert(Arc::new(outline)).clone())
    }
}

pub(crate) fn load(
    mut stored: StoredDeployment,
    number: u64,
    at: Timestamp,
    outlines: &mut Outlines,
) -> Result<Deployment> {
    let decisions = decision::load(std::mem::take(&mut stored.decisions), number)?;
    assemble(stored, number, at, [].iter(), decisions, outlines)
}

/// A version that is not among `processes` is compiled when it is first needed.
pub(super) fn assemble<'a>(
    StoredDeployment {
        name, origin, is_at_startup, options, resources, tenant, attachments, ..
    }: StoredDeployment,
    number: u64,
    at: Timestamp,
    processes: impl Iterator<Item = &'a Arc<Process>> + Clone,
    mut decisions: Vec<DecisionDefinition>,
    outlines: &mut Outlines,
) -> Result<Deployment> {
    decisions.iter_mut().for_each(|it| it.tenant.clone_from(&tenant));
    let mut definitions = Vec::new();
    for StoredResource { name, kind, content, is_compressed, versions } in resources {
        let content = Arc::new(Content::new(content, is_compressed));
        let of_resource = Arc::default();
        for StoredVersion { definition, process: id, version, numbering, outline } in versions {
            let process = Arc::new(match processes.clone().find(|it| *it.id() == id) {
                Some(process) => process.clone().into(),
                None => on_demand((kind, &content, options), &of_resource, id, numbering),
            });
            let outline = match outline {
                Some(stored) => outlines.read(stored.into_vec())?,
                None => Arc::new(self::outline(compiled(&process, &name)?)),
            };
            definitions.push(Definition {
                id: definition,
                version,
                process,
                outline,
                deployment: number,
                resource: name.clone(),
                content: content.clone(),
                options,
                tenant: tenant.clone(),
                kind,
                numbering,
            });
        }
    }
    Ok(Deployment {
        number,
        tenant,
        attachments: attachments.into(),
        name,
        origin,
        is_at_startup,
        at,
        definitions: definitions.into(),
        decisions: decisions.into(),
    })
}

pub(super) fn evaluate_name(formula: &Formula, variables: &Map) -> Option<Name> {
    match formula.evaluate(variables).ok()?.into_plain() {
        Value::Null | Value::List(_) | Value::Map(_) => None,
        Value::Number(number) => Some(number.normalized().to_string().into()),
        scalar => Some(Name::from(scalar.to_string())).filter(|name| name.len() <= MAX_NAME),
    }
}
