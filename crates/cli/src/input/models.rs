//! BPMN and DMN files, and what of them can be deployed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use thresher::Bundle;
use thresher::dmn::{self, Definitions};
use thresher::import::Options;
use thresher::import::{self, Diagnostic, Import, ImportedProcess};
use thresher::model::Process;

use crate::diagnostics;
use crate::output::{self, counted, shell_word, some_of};

/// One BPMN or DMN file, or a form.
pub(crate) struct Model {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
    /// For a DMN file, it has only the diagnostics.
    pub(crate) import: Import,
    pub(crate) decisions: Option<Definitions>,
}

impl Model {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::read_with(path, Options::default())
    }

    pub(crate) fn read_with(path: &Path, options: Options) -> Result<Self> {
        let bytes = super::read(path, import::MAX_FILE_BYTES)?;
        let name = super::name_of(path);
        let import = if name.ends_with(".form") {
            super::json_value(&bytes)
                .with_context(|| format!("the form {name} is not valid JSON"))?;
            Import::without_processes("", &[])
        } else {
            import::read_with(&bytes, options)
        };
        Ok(Self { name, import, decisions: None, bytes })
    }

    /// Reads as DMN those that are, together, since they may import each other.
    pub(crate) fn read_decisions<'a>(models: impl IntoIterator<Item = &'a mut Self>) {
        let is_dmn = |it: &&mut Self| it.import.is_other_kind() && dmn::is_dmn(&it.bytes);
        let models: Vec<_> = models.into_iter().filter(is_dmn).collect();
        let compiled =
            dmn::read_together(&models.iter().map(|it| &it.bytes[..]).collect::<Vec<_>>());
        for (model, file) in models.into_iter().zip(compiled) {
            model.import = Import::without_processes(file.source(), file.diagnostics());
            model.decisions = Some(file);
        }
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.import.diagnostics().iter().filter(|it| it.is_error())
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.import.diagnostics().iter().filter(|it| !it.is_error())
    }

    pub(crate) fn show<'a>(&self, which: impl IntoIterator<Item = &'a Diagnostic>) {
        which.into_iter().for_each(|it| diagnostics::show(&self.name, self.import.source(), it));
    }
}

/// The files of one deployment.
pub(crate) struct Models(Vec<Model>, Options);

impl Models {
    /// Shows their errors, and counts their warnings.
    pub(crate) fn read(paths: &[PathBuf]) -> Result<Self> {
        Self::read_with(paths, Options::default())
    }

    pub(crate) fn read_with(paths: &[PathBuf], options: Options) -> Result<Self> {
        let mut models: Vec<_> =
            paths.iter().map(|path| Model::read_with(path, options)).collect::<Result<_>>()?;
        Model::read_decisions(&mut models);
        for model in &models {
            model.show(model.errors());
            if let count @ 1.. = model.warnings().count() {
                let (count, file) = (counted(count, "warning"), shell_word(&model.name));
                output::note(format_args!("{}: {count}; see `thresher check {file}`", model.name));
            }
        }
        Ok(Self(models, options))
    }

    /// The process to start: the named one, or else the first that is executable. An
    /// error in another process is no obstacle, but a file of which nothing is left is.
    pub(crate) fn choose(&self, named: Option<&str>) -> Result<&Process> {
        let is_named = |it: &ImportedProcess| Some(it.id()) == named;
        let is_usable = |it: &ImportedProcess| it.is_deployable() || is_named(it);
        for Model { name, import, .. } in &self.0 {
            let is_lost = import.has_errors() && !import.processes().iter().any(is_usable);
            ensure!(!is_lost, "{name} has errors");
        }
        let all = self
            .0
            .iter()
            .flat_map(|model| model.import.processes().iter().map(move |process| (model, process)));
        let ids = some_of(all.clone().map(|(_, it)| format!("`{}`", it.id())));
        ensure!(!ids.is_empty(), "there is no process to run");
        let (model, chosen) = match named {
            Some(id) => all
                .clone()
                .find(|(_, it)| is_named(it))
                .with_context(|| format!("there is no process `{id}`, only {ids}")),
            None => all.clone().find(|(_, it)| it.is_executable()).with_context(|| {
                format!("no process is marked as executable; --process runs one anyway: {ids}")
            }),
        }?;
        let id = chosen.id();
        let Some(process) = chosen.process() else {
            if !chosen.is_executable() {
                model.show(model.warnings());
            }
            bail!("process `{id}` has faults, and cannot run");
        };
        let executable = model.import.processes().iter().filter(|it| it.is_executable());
        if named.is_none() && executable.count() > 1 {
            output::note(format_args!("Running `{id}`; --process chooses among {ids}."));
        }
        Ok(process)
    }

    pub(crate) fn decision_files(&self) -> impl Iterator<Item = &Definitions> {
        self.0.iter().filter_map(|model| model.decisions.as_ref())
    }

    pub(crate) fn faultless(self) -> Result<Self> {
        match self.0.iter().find(|it| it.import.has_errors()) {
            Some(model) => bail!("{} has errors", model.name),
            None => Ok(self),
        }
    }

    pub(crate) fn into_files(self) -> Vec<(String, Vec<u8>)> {
        self.0.into_iter().map(|it| (it.name, it.bytes)).collect()
    }

    pub(crate) fn into_bundle(self) -> Bundle {
        self.0
            .into_iter()
            .fold(Bundle::new().options(self.1), |bundle, it| bundle.file(it.name, it.bytes))
    }
}
