//! What a caller hands in to be deployed, and the checks on it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_bytes::ByteBuf;
use thresher_data_plane::{Name, Timestamp, json};
use thresher_import::Import;
use thresher_import::Options;
use thresher_model::Work;
use thresher_model::{DecisionBinding, Process};
use thresher_runtime::DefinitionId;
use thresher_store::RowChange;

use super::content::Content;
use super::decision::DecisionFiles;
use super::outline::{numbering, outline};
use super::{CatalogSnapshot, Definition, Deployed, Deployment, Loader};
use crate::error::{ErrorKind, Result};
use crate::memory::Memory;
use crate::tables::{
    Deployments, ResourceKind, StoredDeployment, StoredResource, StoredVersion, compress, encode,
};

/// How many errors the message of a refused deployment spells out.
const ERRORS_SHOWN: usize = 20;

/// Files and models to deploy in one step. A [`Process`] converts into one.
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    name: Option<Name>,
    origin: Option<Name>,
    tenant: Option<Name>,
    attachments: Vec<(Name, ByteBuf)>,
    parts: Vec<Part>,
    included: Vec<Name>,
    options: Options,
    is_lenient: bool,
    is_anew: bool,
    is_at_startup: bool,
}

#[derive(Clone, Debug)]
enum Part {
    File(Name, Vec<u8>),
    Model(Arc<Process>),
}

impl Bundle {
    /// About the bytes that its files take once they are compiled. That follows the number of their
    /// words and signs, since each may become a node of an expression.
    pub(crate) fn compiled_size(&self) -> u64 {
        const BYTES_PER_TOKEN: u64 = 100;
        let tokens = |text: &[u8]| {
            let runs = text
                .chunk_by(|one, next| one.is_ascii_alphanumeric() && next.is_ascii_alphanumeric());
            runs.filter(|run| run[0].is_ascii_graphic()).count() as u64
        };
        let size = |part: &Part| match part {
            Part::File(_, content) => tokens(content) * BYTES_PER_TOKEN,
            Part::Model(_) => 0,
        };
        self.parts.iter().map(size).sum()
    }

    /// An empty bundle.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a BPMN or a DMN file, or a Camunda Form if its name ends in `.form`. Otherwise the name
    /// is only for diagnostics and listings.
    #[must_use]
    pub fn file(mut self, name: impl Into<Name>, bytes: impl Into<Vec<u8>>) -> Self {
        let name = name.into();
        if name.ends_with(".form") {
            return self.attachment(name, bytes);
        }
        self.parts.push(Part::File(name, bytes.into()));
        self
    }

    /// Adds a model that was built in Rust.
    #[must_use]
    pub fn model(mut self, process: impl Into<Arc<Process>>) -> Self {
        self.parts.push(Part::Model(process.into()));
        self
    }

    /// Adds a file that is only kept, such as a form. Where these change, all its processes get
    /// new versions.
    #[must_use]
    pub fn attachment(mut self, name: impl Into<Name>, bytes: impl Into<Vec<u8>>) -> Self {
        self.attachments.push((name.into(), ByteBuf::from(bytes)));
        self
    }

    /// Labels the deployment with a tenant. The id of a process or a decision belongs to one tenant,
    /// or to none.
    #[must_use]
    pub fn tenant(self, tenant: impl Into<Name>) -> Self {
        Self { tenant: Some(tenant.into()), ..self }
    }

    /// Gives the deployment a name.
    #[must_use]
    pub fn named(self, name: impl Into<Name>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Records which tool it came from.
    #[must_use]
    pub fn origin(self, origin: impl Into<Name>) -> Self {
        Self { origin: Some(origin.into()), ..self }
    }

    /// Deploys this process even where its file marks it as not executable.
    #[must_use]
    pub fn including(mut self, process: impl Into<Name>) -> Self {
        self.included.push(process.into());
        self
    }

    /// Deploys the processes that have no error, where by default any error refuses the whole.
    #[must_use]
    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    /// Sets how its BPMN files are read: whether what is dropped is allowed, and whether listeners
    /// and JavaScript run.
    #[must_use]
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Makes new versions even of the processes whose sources have not changed.
    #[must_use]
    pub fn anew(self) -> Self {
        Self { is_anew: true, ..self }
    }

    /// Marks it as what a program deploys each time that it starts. A source that has not changed
    /// since the last such start then leaves alone the versions that others have deployed since.
    #[must_use]
    pub fn at_startup(self) -> Self {
        Self { is_at_startup: true, ..self }
    }

    pub(crate) fn check(self) -> Result<CheckedBundle> {
        let (mut files, mut sources, mut dmn_files) = (Vec::new(), Vec::new(), Vec::new());
        for part in self.parts {
            let (name, kind, content, processes) = match part {
                Part::Model(it) => {
                    (it.id().clone(), ResourceKind::Model, encode(it.declared())?, vec![it])
                }
                Part::File(name, bytes) => {
                    let import = thresher_import::read_with(&bytes, self.options);
                    if import.is_other_kind() && thresher_dmn::is_dmn(&bytes) {
                        dmn_files.push((name, bytes));
                        continue;
                    }
                    let wanted = import.processes().iter().filter(|it| {
                        it.is_executable() || self.included.iter().any(|id| id == it.id())
                    });
                    let processes = wanted.filter_map(|it| it.process().cloned()).collect();
                    files.push((name.to_string(), import));
                    (name, ResourceKind::Bpmn, bytes, processes)
                }
            };
            sources.push((
                StoredResource {
                    name,
                    kind,
                    content,
                    is_compressed: false,
                    base: None,
                    versions: Vec::new(),
                },
                processes,
            ));
        }
        let decisions = DecisionFiles::compile(dmn_files);
        files.extend(decisions.files().map(|(name, file)| {
            (name.to_string(), Import::without_processes(file.source(), file.diagnostics()))
        }));
        let Self { name, origin, options, is_lenient, is_anew, is_at_startup, .. } = self;
        let checked = CheckedBundle {
            tenant: self.tenant,
            attachments: self.attachments,
            name,
            origin,
            options,
            is_anew,
            is_at_startup,
            sources,
            decisions,
            files,
        };
        match checked.refusal(is_lenient) {
            Some(message) => Err(ErrorKind::Model.because(message).with_files(checked.files)),
            None => Ok(checked),
        }
    }
}

impl From<Process> for Bundle {
    fn from(process: Process) -> Self {
        Self::new().model(process)
    }
}

pub(crate) struct CheckedBundle {
    name: Option<Name>,
    origin: Option<Name>,
    tenant: Option<Name>,
    attachments: Vec<(Name, ByteBuf)>,
    is_anew: bool,
    is_at_startup: bool,
    options: Options,
    sources: Vec<(StoredResource, Vec<Arc<Process>>)>,
    decisions: DecisionFiles,
    files: Vec<(String, Import)>,
}

impl CheckedBundle {
    fn processes(&self) -> impl Iterator<Item = &Arc<Process>> + Clone {
        self.sources.iter().flat_map(|(_, processes)| processes)
    }

    fn refusal(&self, is_lenient: bool) -> Option<String> {
        let is_empty = self.processes().next().is_none() && self.decisions.ids().next().is_none();
        let has_broken_decisions = self.decisions.files().any(|(_, file)| file.has_errors());
        let errors = self.errors().filter(|_| is_empty || !is_lenient || has_broken_decisions);
        let nothing = || {
            (is_empty && (self.attachments.is_empty() || !self.files.is_empty()))
                .then(|| "there is no executable process to deploy".to_owned())
        };
        let decision_twice = || {
            let mut seen = BTreeSet::new();
            let twice = self.decisions.ids().find(|id| !seen.insert(*id))?;
            Some(format!("decision `{twice}` is in the deployment twice"))
        };
        let broken_form = || {
            let mut forms = self.attachments.iter().filter(|(name, _)| name.ends_with(".form"));
            forms.find_map(|(name, content)| {
                let text = String::from_utf8_lossy(content);
                let cause = json::parse(text.trim_start_matches('\u{feff}')).err()?;
                Some(format!("the form `{name}` is not valid JSON: {cause}"))
            })
        };
        errors.or_else(broken_form).or_else(nothing).or_else(decision_twice).or_else(|| {
            let mut seen = BTreeSet::new();
            let twice = self.processes().find(|process| !seen.insert(process.id()))?;
            Some(format!("process `{}` is in the deployment twice", twice.id()))
        })
    }

    fn errors(&self) -> Option<String> {
        let mut all = self.files.iter().flat_map(|(name, import)| {
            let errors = import.diagnostics().iter().filter(|it| it.is_error());
            errors.map(move |error| format!("{name}:{error}"))
        });
        let mut lines: Vec<_> = all.by_ref().take(ERRORS_SHOWN).collect();
        lines.extend(
            Some(all.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")),
        );
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// The deployment of the processes that have changed, and its row; `None` where none has.
    pub(crate) fn plan(
        &self,
        catalog: &CatalogSnapshot,
        memory: &Arc<Memory>,
        now: Timestamp,
    ) -> Result<Option<(Deployment, RowChange)>> {
        self.check_tenant(catalog)?;
        let (mut last, mut resources) = (catalog.last_definition(), Vec::new());
        let kept = self.decisions.deployed(catalog, self.is_at_startup);
        let kept = kept.iter().map(|version| version.is_some() && !self.is_anew);
        let (decisions, made) = self.decisions.plan(catalog, kept);
        let rebound = self.changed_with_callers(catalog);
        let has_new_attachments = self.has_new_attachments(catalog);
        for (resource, processes) in &self.sources {
            let mut versions = Vec::new();
            for process in processes {
                let is_rebound = has_new_attachments
                    || (!made.is_empty() && binds_to_its_deployment(process))
                    || rebound.contains(process.id());
                if self.is_anew || is_rebound || self.deployed(catalog, resource, process).is_none()
                {
                    last += 1;
                    versions.push(StoredVersion {
                        definition: DefinitionId::new(last),
                        process: process.id().clone(),
                        version: catalog.last_version(process.id()) + 1,
                        numbering: numbering(process)?,
                        outline: Some(compress(&encode(&outline(process))?).into()),
                    });
                }
            }
            if let Some(first) = versions.first() {
                let (content, base) =
                    Content::compress(&resource.content, catalog.latest(&first.process));
                resources.push(StoredResource {
                    name: resource.name.clone(),
                    kind: resource.kind,
                    content,
                    base,
                    is_compressed: true,
                    versions,
                });
            }
        }
        if resources.is_empty() && made.is_empty() && !has_new_attachments {
            return Ok(None);
        }
        let (name, origin, number) =
            (self.name.clone(), self.origin.clone(), catalog.last_number() + 1);
        let stored = StoredDeployment {
            tenant: self.tenant.clone(),
            attachments: self.attachments.clone(),
            name,
            origin,
            is_at_startup: self.is_at_startup,
            options: self.options,
            resources,
            decisions,
        };
        let row = Deployments::insert(number, now, &stored)?;
        let deployment = Loader::new(Some(catalog), memory).assemble(
            stored,
            number,
            now,
            &Vec::from_iter(self.processes().cloned()),
            made,
        )?;
        catalog.check_message_starts(deployment.definitions())?;
        Ok(Some((deployment, row)))
    }

    pub(crate) fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// Refuses to make a new version of another tenant's process or decision.
    fn check_tenant(&self, catalog: &CatalogSnapshot) -> Result<()> {
        let processes = self.processes().filter_map(|it| catalog.latest(it.id()));
        let processes = processes.map(|it| ("process", it.process_id(), it.tenant()));
        let decisions = self.decisions.ids().filter_map(|id| {
            Some(("decision", id, catalog.decision_versions(id).last()?.tenant()))
        });
        for (kind, id, owner) in processes.chain(decisions) {
            if owner != self.tenant() {
                let owner = owner.map_or("no tenant".to_owned(), |it| format!("the tenant `{it}`"));
                return Err(ErrorKind::Invalid.because(format!(
                    "{kind} `{id}` belongs to {owner}, and tenants cannot share the id of a {kind}"
                )));
            }
        }
        Ok(())
    }

    fn has_new_attachments(&self, catalog: &CatalogSnapshot) -> bool {
        self.attachments.iter().any(|(name, content)| {
            let deployments = catalog.deployments().rev().filter(|it| it.tenant == self.tenant);
            deployments
                .flat_map(Deployment::attachments)
                .find(|it| it.0 == name)
                .is_none_or(|it| *it.1 != content[..])
        })
    }

    /// The processes that have changed, and those whose calls are bound to the deployment of one.
    fn changed_with_callers(&self, catalog: &CatalogSnapshot) -> BTreeSet<&Name> {
        let all =
            self.sources.iter().flat_map(|(it, all)| all.iter().map(move |process| (it, process)));
        let mut changed: BTreeSet<_> = all
            .filter(|(resource, process)| self.deployed(catalog, resource, process).is_none())
            .map(|(_, process)| process.id())
            .collect();
        let bound: Vec<_> = self
            .processes()
            .flat_map(|it| bound_calls(it).map(|called| (it.id(), called)))
            .collect();
        let is_stale = |changed: &BTreeSet<&Name>, called: &Option<Name>| {
            called.as_ref().map_or(!changed.is_empty(), |called| changed.contains(called))
        };
        while let Some((caller, _)) = bound
            .iter()
            .find(|(caller, called)| !changed.contains(caller) && is_stale(&changed, called))
        {
            changed.insert(caller);
        }
        changed
    }

    /// The version that makes it needless to deploy this source again.
    fn deployed<'a>(
        &self,
        catalog: &'a CatalogSnapshot,
        resource: &StoredResource,
        process: &Process,
    ) -> Option<&'a Definition> {
        // A definition of format 1 runs on as it did, until its source changes or it is made anew.
        let is_read_alike = |it: Options| {
            it.is_format_1 || it.allow_dropped(true) == self.options.allow_dropped(true)
        };
        let is_same = |it: &&Definition| {
            *it.source.content.read() == *resource.content
                && (it.source.kind == ResourceKind::Model || is_read_alike(it.source.options))
        };
        if !self.is_at_startup {
            return catalog.latest(process.id()).filter(is_same);
        }
        let versions = catalog.deployments().rev().filter_map(|deployment| {
            let mut made = deployment.definitions().iter();
            Some((made.find(|it| it.process.id() == process.id())?, deployment.is_at_startup))
        });
        let mut candidates = versions.filter(|(it, is_at_startup)| is_same(it) || *is_at_startup);
        candidates.next().map(|(definition, _)| definition).filter(is_same)
    }

    pub(crate) fn outcome(
        self,
        catalog: &CatalogSnapshot,
        deployment: Option<Deployment>,
    ) -> Deployed {
        let made = deployment.iter().flat_map(Deployment::definitions);
        let sources = self.sources.iter().flat_map(|(it, all)| all.iter().map(move |p| (it, p)));
        let definitions = sources.filter_map(|(resource, process)| {
            let new = made.clone().find(|it| it.process.id() == process.id());
            new.or_else(|| self.deployed(catalog, resource, process)).cloned()
        });
        let decisions =
            self.decisions.deployed(catalog, self.is_at_startup).into_iter().flatten().collect();
        Deployed { definitions: definitions.collect(), decisions, deployment, files: self.files }
    }
}

/// The process of each call that is bound to its deployment; `None` where that is computed.
fn bound_calls(process: &Process) -> impl Iterator<Item = Option<Name>> {
    process.nodes().filter_map(|(_, node)| match node.work()? {
        Work::Call(call) if matches!(call.binding, Some(DecisionBinding::Deployment)) => {
            Some(call.process.as_constant().and_then(|id| id.as_str()).map(Name::from))
        }
        _ => None,
    })
}

/// Such a process needs a new version to see the new versions of the decisions beside it.
fn binds_to_its_deployment(process: &Process) -> bool {
    let mut calls = process.nodes().filter_map(|(_, node)| node.job()?.decision.as_deref());
    calls.any(|call| matches!(call.binding, DecisionBinding::Deployment))
}
