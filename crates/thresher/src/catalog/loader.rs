//! From stored deployments to their definitions.

use std::collections::HashMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use thresher_data_plane::Timestamp;
use thresher_model::Process;
use thresher_runtime::DefinitionId;

use super::compile::{counted, from_source, no_longer_yields, outline};
use super::content::{Base, Content};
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
        self.assemble(stored, number, at, [].iter(), decisions)
    }

    /// A version that is not among `processes` is compiled when it is first needed.
    pub(super) fn assemble<'p>(
        &mut self,
        stored: StoredDeployment,
        number: u64,
        at: Timestamp,
        processes: impl Iterator<Item = &'p Arc<Process>> + Clone,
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
            let (content, of_resource) = (Arc::new(content), Arc::default());
            for StoredVersion { definition, process: id, version, numbering, outline: stored } in
                versions
            {
                let given = processes.clone().find(|it| *it.id() == id).cloned();
                let is_compiled = given.is_some() || stored.is_none();
                let compile =
                    from_source((kind, &content, options), &of_resource, id.clone(), numbering);
                let make = move || given.clone().or_else(&compile);
                let outline = match stored {
                    Some(stored) => self.outline(stored.into_vec())?,
                    None => {
                        Arc::new(outline(&*make().ok_or_else(|| no_longer_yields(&name, &id))?))
                    }
                };
                let process = counted(id, (self.memory, outline.weight), make);
                if is_compiled {
                    process.get();
                }
                self.bases.extend(base.is_none().then(|| (definition, content.clone())));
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
        let earlier = || Some(&self.earlier?.definition(id)?.content);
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
