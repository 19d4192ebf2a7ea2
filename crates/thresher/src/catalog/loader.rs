//! From stored deployments to their definitions.

use std::collections::HashMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use thresher_data_plane::Timestamp;
use thresher_model::Process;
use thresher_runtime::DefinitionId;

use super::content::{Base, Content};
use super::outline::outline;
use super::source::{Source, no_longer_yields};
use super::{CatalogSnapshot, DecisionDefinition, Definition, Deployment, decision};
use crate::error::{ErrorKind, Result};
use crate::memory::Memory;
use crate::tables::{Outline, StoredDeployment, StoredResource, StoredVersion, decode, decompress};

/// Reads the deployments that follow those of a snapshot, in order.
pub(crate) struct Loader<'a> {
    earlier: Option<&'a CatalogSnapshot>,
    memory: &'a Arc<Memory>,
    /// By their stored form. Most versions have the outline of the one before.
    outlines: HashMap<Vec<u8>, Arc<Outline>>,
    /// The contents that later ones may be compressed against.
    bases: FxHashMap<DefinitionId, Arc<Content>>,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(earlier: Option<&'a CatalogSnapshot>, memory: &'a Arc<Memory>) -> Self {
        Self { earlier, memory, outlines: HashMap::new(), bases: FxHashMap::default() }
    }

    pub(crate) fn load(
        &mut self,
        mut stored: StoredDeployment,
        number: u64,
        at: Timestamp,
    ) -> Result<Deployment> {
        let decisions = decision::load(std::mem::take(&mut stored.decisions), number)?;
        self.assemble(stored, number, at, &[], decisions)
    }

    /// Without `processes`, its versions are compiled when they are first needed.
    pub(super) fn assemble(
        &mut self,
        stored: StoredDeployment,
        number: u64,
        at: Timestamp,
        processes: &[Arc<Process>],
        mut decisions: Vec<DecisionDefinition>,
    ) -> Result<Deployment> {
        let StoredDeployment { name, origin, is_at_startup, options, tenant, .. } = stored;
        decisions.iter_mut().for_each(|it| it.tenant.clone_from(&tenant));
        let mut definitions = Vec::new();
        for StoredResource { name, kind, content, is_compressed, base, versions } in
            stored.resources
        {
            let content =
                Content::new(content, is_compressed, base.map(|it| self.base(it)).transpose()?);
            let ids = versions.iter().map(|it| (it.process.clone(), it.numbering)).collect();
            let source = Source::new((kind, Arc::new(content), options), ids, self.memory.clone());
            if !processes.is_empty() {
                source.adopt(processes);
            }
            for StoredVersion { definition, process: id, version, outline: stored, .. } in versions
            {
                let compile = || source.process(&id).ok_or_else(|| no_longer_yields(&name, &id));
                let outline = match stored {
                    Some(stored) => self.outline(stored.into_vec())?,
                    None => Arc::new(outline(&*compile()?)),
                };
                let process = source.lazy_process(id);
                self.bases.extend(base.is_none().then(|| (definition, source.content.clone())));
                definitions.push(Definition {
                    id: definition,
                    version,
                    process,
                    outline,
                    deployment: number,
                    resource: name.clone(),
                    source: source.clone(),
                    tenant: tenant.clone(),
                });
            }
        }
        Ok(Deployment {
            number,
            tenant,
            attachments: stored.attachments.into(),
            name,
            origin,
            is_at_startup,
            at,
            definitions: definitions.into(),
            decisions: decisions.into(),
        })
    }

    fn base(&self, id: DefinitionId) -> Result<Base> {
        let earlier = || Some(&self.earlier?.definition(id)?.source.content);
        let missing = || format!("the source of definition {} is missing", id.number());
        let content = self.bases.get(&id).or_else(earlier);
        Ok((id, content.ok_or_else(|| ErrorKind::Unusable.because(missing()))?.clone()))
    }

    fn outline(&mut self, stored: Vec<u8>) -> Result<Arc<Outline>> {
        if let Some(known) = self.outlines.get(&stored) {
            return Ok(known.clone());
        }
        let outline = decode(&decompress(&stored)?, || "the outline of a process".to_owned())?;
        Ok(self.outlines.entry(stored).or_insert(Arc::new(outline)).clone())
    }
}
