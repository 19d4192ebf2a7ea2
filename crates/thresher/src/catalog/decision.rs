//! Deployed decisions: their versions, their files, and their results as tasks ask for them.

use std::sync::Arc;

use thresher_data_plane::{Context, Map, Name, Value};
use thresher_dmn::{Decision, Definitions, Outcome};
use thresher_model::ResultMapping;
use thresher_runtime::{Decide, MatchedRules};

use super::CatalogSnapshot;
use crate::error::{ErrorKind, Result};
use crate::tables::StoredDecisionFile;

/// One version of one decision or decision service.
#[derive(Clone, Debug)]
pub struct DecisionDefinition {
    decision: Decision,
    version: u32,
    deployment: u64,
    pub(super) tenant: Option<Name>,
    file: Arc<DecisionFile>,
    /// Every file that it was compiled with, its own included.
    sources: Arc<[Arc<DecisionFile>]>,
}

#[derive(Debug)]
struct DecisionFile {
    name: Name,
    content: Vec<u8>,
    definitions: Definitions,
}

impl DecisionDefinition {
    /// The compiled decision.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// Counts from 1 among the versions with its id.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The [number](crate::Deployment::number) of the deployment that brought it.
    pub fn deployment(&self) -> u64 {
        self.deployment
    }

    /// That of its deployment.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// The name of its file.
    pub fn resource(&self) -> &str {
        &self.file.name
    }

    /// Its file, with the other decisions in it.
    pub fn file(&self) -> &Definitions {
        &self.file.definitions
    }

    /// A decision that it may require, from its own file or else from one that came with it.
    pub fn related(&self, id: &str) -> Option<&Decision> {
        let files = [&self.file].into_iter().chain(&*self.sources);
        files.flat_map(|file| file.definitions.decisions()).find(|decision| decision.id() == id)
    }

    fn has_sources_of(&self, other: &Self) -> bool {
        let is_in_other =
            |file: &Arc<DecisionFile>| other.sources.iter().any(|it| it.content == file.content);
        self.sources.len() == other.sources.len() && self.sources.iter().all(is_in_other)
    }
}

/// The DMN files of a bundle or of a deployment, compiled together.
#[derive(Default)]
pub(super) struct DecisionFiles(Arc<[Arc<DecisionFile>]>);

impl DecisionFiles {
    pub(super) fn compile(files: Vec<(Name, Vec<u8>)>) -> Self {
        let contents: Vec<_> = files.iter().map(|(_, content)| &content[..]).collect();
        let compiled = thresher_dmn::read_together(&contents);
        let file =
            |((name, content), definitions)| Arc::new(DecisionFile { name, content, definitions });
        Self(files.into_iter().zip(compiled).map(file).collect())
    }

    pub(super) fn files(&self) -> impl Iterator<Item = (&Name, &Definitions)> {
        self.0.iter().map(|file| (&file.name, &file.definitions))
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &Name> {
        self.files().flat_map(|(_, file)| file.decisions()).map(Decision::id)
    }

    /// The decisions of a file, without numbers yet. Where any file imports another, they all
    /// change together.
    fn drafts<'a>(
        &'a self,
        file: &'a Arc<DecisionFile>,
    ) -> impl Iterator<Item = DecisionDefinition> {
        let sources = if self.are_linked() { self.0.clone() } else { [file.clone()].into() };
        file.definitions.decisions().iter().map(move |decision| DecisionDefinition {
            decision: decision.clone(),
            version: 0,
            deployment: 0,
            tenant: None,
            file: file.clone(),
            sources: sources.clone(),
        })
    }

    fn are_linked(&self) -> bool {
        self.files().any(|(_, file)| file.has_imports())
    }

    /// For each decision, the version that makes it needless to deploy it again.
    pub(super) fn deployed(
        &self,
        catalog: &CatalogSnapshot,
        is_at_startup: bool,
    ) -> Vec<Option<DecisionDefinition>> {
        let drafts = self.0.iter().flat_map(|file| self.drafts(file));
        let find = |draft: DecisionDefinition| {
            let is_same = |it: &&DecisionDefinition| it.has_sources_of(&draft);
            let mut versions = catalog.decision_versions(draft.decision.id()).iter().rev();
            let counts = |it: &&DecisionDefinition| {
                !is_at_startup || is_same(it) || catalog.was_at_startup(it.deployment)
            };
            versions.find(counts).filter(is_same).cloned()
        };
        drafts.map(find).collect()
    }

    /// The files to store, and the new versions. `kept` says for each decision whether it has one
    /// that will do.
    pub(super) fn plan(
        &self,
        catalog: &CatalogSnapshot,
        mut kept: impl Iterator<Item = bool>,
    ) -> (Vec<StoredDecisionFile>, Vec<DecisionDefinition>) {
        let (mut stored, mut made) = (Vec::new(), Vec::new());
        for file in &*self.0 {
            let mut versions = Vec::new();
            for draft in self.drafts(file).filter(|_| kept.next() != Some(true)) {
                let id = draft.decision.id();
                let version = catalog.decision_versions(id).last().map_or(1, |it| it.version + 1);
                versions.push((id.clone(), version));
                made.push(DecisionDefinition {
                    version,
                    deployment: catalog.last_number() + 1,
                    ..draft
                });
            }
            stored.push(StoredDecisionFile {
                name: file.name.clone(),
                content: file.content.clone(),
                versions,
            });
        }
        stored.retain(|file| !file.versions.is_empty() || (self.are_linked() && !made.is_empty()));
        (stored, made)
    }
}

pub(super) fn load(
    stored: Vec<StoredDecisionFile>,
    deployment: u64,
) -> Result<Vec<DecisionDefinition>> {
    let (files, versions): (Vec<_>, Vec<_>) =
        stored.into_iter().map(|file| ((file.name, file.content), file.versions)).unzip();
    let (compiled, mut loaded) = (DecisionFiles::compile(files), Vec::new());
    for (file, versions) in compiled.0.iter().zip(versions) {
        let mut drafts = compiled.drafts(file);
        for (id, version) in versions {
            let Some(draft) = drafts.find(|draft| *draft.decision.id() == id) else {
                let cause = format!("the stored `{}` no longer yields decision `{id}`", file.name);
                return Err(ErrorKind::Unusable.because(cause));
            };
            loaded.push(DecisionDefinition { version, deployment, ..draft });
        }
    }
    Ok(loaded)
}

impl Decide for DecisionDefinition {
    fn decide(
        &self,
        context: &dyn Context,
        mapping: ResultMapping,
        matched: Option<&mut Vec<MatchedRules>>,
    ) -> Result<Value, String> {
        let outcome = self.decision.evaluate(context).map_err(|error| error.to_string())?;
        if let Some(matched) = matched {
            matched.extend(outcome.matches().iter().map(|table| MatchedRules {
                decision: table.decision().clone(),
                rules: table.rules().iter().map(|position| position + 1).collect(),
            }));
        }
        self.map_result(outcome, mapping)
    }
}

impl DecisionDefinition {
    fn map_result(&self, outcome: Outcome, mapping: ResultMapping) -> Result<Value, String> {
        let rows = || self.decision.rows(&outcome);
        let too_many = |count, what| {
            let name = self.decision.name();
            format!("decision `{name}` gives {count} {what}, and the task's mapping takes only one")
        };
        let only_row = || match &rows()[..] {
            several @ [_, _, ..] => Err(too_many(several.len(), "rows")),
            rows => Ok(rows.first().cloned()),
        };
        let only_entry = |row: &Map| match row.len() {
            0 | 1 => Ok(row.iter().next().map(|(_, value)| value.clone())),
            count => Err(too_many(count, "outputs")),
        };
        Ok(match mapping {
            ResultMapping::Value => return Ok(outcome.into_value()),
            ResultMapping::SingleEntry => only_entry(&only_row()?.unwrap_or_default())?.into(),
            ResultMapping::SingleResult => only_row()?.into(),
            ResultMapping::CollectEntries => {
                let entries = rows().iter().map(only_entry).collect::<Result<Vec<_>, _>>()?;
                Value::List(entries.into_iter().flatten().collect())
            }
            ResultMapping::ResultList => Value::List(rows().into_iter().collect()),
        })
    }
}
