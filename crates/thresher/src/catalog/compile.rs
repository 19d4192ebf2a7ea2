//! From a stored deployment to its definitions.

use std::sync::Arc;

use thresher_data_plane::Timestamp;
use thresher_import::Options;
use thresher_model::{Process, ProcessBuilder};

use super::{DecisionDefinition, Definition, Deployment, decision};
use crate::error::{ErrorKind, Result};
use crate::tables::{
    ResourceKind, StoredDeployment, StoredResource, StoredVersion, decode, encode,
};

/// See [`StoredVersion::numbering`].
pub(super) fn numbering(process: &Process) -> Result<u32> {
    let nodes: Vec<_> = process.nodes().map(|(_, node)| (&node.id, &node.incoming)).collect();
    Ok(crc32fast::hash(&encode(&nodes)?))
}

fn compile(resource: &StoredResource, options: Options) -> Result<Vec<Arc<Process>>> {
    let mut processes: Vec<_> = match resource.kind {
        ResourceKind::Bpmn => {
            // What was accepted once is never refused again.
            let import = thresher_import::read_with(&resource.content, options.allow_dropped(true));
            import.processes().iter().filter_map(|it| it.process().cloned()).collect()
        }
        ResourceKind::Model => {
            let what = || format!("the stored model `{}`", resource.name);
            let built = decode::<ProcessBuilder>(&resource.content, what)?.build();
            built.into_iter().map(Arc::new).collect()
        }
    };
    processes.retain(|process| resource.versions.iter().any(|it| it.process == *process.id()));
    Ok(processes)
}

pub(crate) fn load(mut stored: StoredDeployment, number: u64, at: Timestamp) -> Result<Deployment> {
    let compiled: Vec<_> =
        stored.resources.iter().map(|it| compile(it, stored.options)).collect::<Result<_>>()?;
    let decisions = decision::load(std::mem::take(&mut stored.decisions), number)?;
    assemble(stored, number, at, compiled.iter().flatten(), decisions)
}

pub(super) fn assemble<'a>(
    StoredDeployment { name, origin, is_at_startup, options, resources, .. }: StoredDeployment,
    number: u64,
    at: Timestamp,
    processes: impl Iterator<Item = &'a Arc<Process>> + Clone,
    decisions: Vec<DecisionDefinition>,
) -> Result<Deployment> {
    let mut definitions = Vec::new();
    for StoredResource { name, kind, content, versions } in resources {
        let content: Arc<[u8]> = content.into();
        for StoredVersion { definition, process: id, version, numbering: expected } in versions {
            let is_it = |it: &&Arc<Process>| *it.id() == id && numbering(it).ok() == Some(expected);
            let Some(process) = processes.clone().find(is_it) else {
                let cause =
                    format!("the stored `{name}` no longer yields process `{id}` as it was");
                return Err(ErrorKind::Unusable.because(cause));
            };
            definitions.push(Definition {
                id: definition,
                version,
                process: process.clone(),
                deployment: number,
                resource: name.clone(),
                content: content.clone(),
                options,
                is_file: kind == ResourceKind::Bpmn,
            });
        }
    }
    Ok(Deployment {
        number,
        name,
        origin,
        is_at_startup,
        at,
        definitions: definitions.into(),
        decisions: decisions.into(),
    })
}
