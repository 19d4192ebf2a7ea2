//! A scenario's BPMN and DMN files: deploying them, or seeing them refused.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use thresher::import::{Diagnostic, Effect, Import, Options};
use thresher::model::Process;
use thresher::{Bundle, Engine, ErrorKind, Name};

use crate::error::{StepError, StepResult, failed};
use crate::format::Scenario;

#[derive(Default)]
pub(crate) struct Models {
    /// In one bundle, since they may import each other. They are deployed first.
    decisions: Option<Bundle>,
    processes: Vec<Bundle>,
    /// The topics of listeners and of calls in expressions, other than the ids of elements.
    pub(crate) topics: BTreeSet<Name>,
    pub(crate) dropped: Vec<String>,
    later_sources: BTreeMap<String, Vec<u8>>,
}

/// What the steps need to know of the deployed models.
#[derive(Default)]
pub(crate) struct Deployed {
    /// The first executable process of the first file, unless it has errors.
    pub(crate) first: Option<Name>,
    /// Why processes were left out.
    pub(crate) errors: Vec<String>,
    /// The ids of the processes, their elements, and the global tasks that those call.
    ids: BTreeSet<Name>,
    /// The files that steps will deploy, by name.
    pub(crate) later_sources: BTreeMap<String, Vec<u8>>,
}

impl Deployed {
    fn add_ids(&mut self, process: &Process) {
        for (_, node) in process.nodes() {
            self.ids.insert(node.id.clone());
            self.ids.extend(node.activity().and_then(|it| it.global_task.clone()));
        }
    }

    /// Refuses an id that no model has, since `completed: { typo: 0 }` would always pass.
    pub(crate) fn check_ids<'a>(&self, ids: impl IntoIterator<Item = &'a Name>) -> StepResult {
        match ids.into_iter().find(|id| !self.ids.contains(*id)) {
            Some(id) => failed(format!("the models have no element `{id}`")),
            None => Ok(()),
        }
    }

    /// A failure's message, with why processes were left out, which may be its cause.
    pub(crate) fn explain(&self, place: &str, error: &StepError) -> StepError {
        let lines = [&[error.to_string()], self.errors.as_slice()].concat();
        StepError::Failed(format!("{place}:\n  {}", lines.join("\n").replace('\n', "\n  ")))
    }
}

impl Models {
    pub(crate) fn read(file: &Path, scenario: &Scenario) -> StepResult<Self> {
        let read = |name: &String| {
            let bytes = std::fs::read(file.with_file_name("").join(name));
            bytes.or_else(|cause| failed(format!("cannot read the model {name}: {cause}")))
        };
        let mut models = Self::default();
        for name in &scenario.models {
            match read(name)? {
                bytes if thresher::dmn::is_dmn(&bytes) => {
                    models.decisions = Some(models.decisions.unwrap_or_default().file(name, bytes));
                }
                bytes => models.add_processes(name, bytes),
            }
        }
        for name in scenario.steps.iter().filter_map(|step| step.value.model()) {
            models.later_sources.insert(name.clone(), read(name)?);
        }
        Ok(models)
    }

    fn add_processes(&mut self, name: &str, bytes: Vec<u8>) {
        let options = Options::default().allow_dropped(true);
        let import = thresher::import::read_with(&bytes, options);
        let dropped = import.diagnostics().iter().filter(|it| it.effect == Some(Effect::Dropped));
        self.dropped.extend(dropped.map(|found| format!("{name}:{found}")));
        for process in import.processes().iter().filter_map(|it| it.process()) {
            let callees = process.formulas().flat_map(|formula| formula.callees());
            let topics =
                callees.flat_map(|it| [Some(it.topic.clone()), it.alias.clone()]).flatten();
            self.topics.extend(topics.filter(|topic| process.find(topic).is_none()));
        }
        self.processes.push(Bundle::new().file(name, bytes).options(options));
    }

    /// An error in one process leaves the file's others alone.
    pub(crate) async fn deploy(self, engine: &Engine) -> StepResult<Deployed> {
        let mut deployed = Deployed::default();
        let refused = |cause| StepError::Failed(format!("the models were refused:\n{cause}"));
        if let Some(decisions) = self.decisions {
            engine.deploy(decisions).await.map_err(refused)?;
        }
        for (position, bundle) in self.processes.into_iter().enumerate() {
            for (name, import) in engine.deploy(bundle.lenient()).await.map_err(refused)?.files {
                if position == 0 {
                    let first = import.processes().iter().find(|it| it.is_executable());
                    deployed.first = first.filter(|it| it.is_deployable()).map(|it| it.id().into());
                }
                let errors = import.diagnostics().iter().filter(|it| it.is_error());
                deployed.errors.extend(errors.map(|error| format!("{name}:{error}")));
            }
        }
        engine.definitions().await?.iter().for_each(|it| deployed.add_ids(it.process()));
        for import in self.later_sources.values().map(|source| thresher::import::read(source)) {
            import
                .processes()
                .iter()
                .filter_map(|it| it.process())
                .for_each(|it| deployed.add_ids(it));
        }
        deployed.later_sources = self.later_sources;
        Ok(deployed)
    }

    pub(crate) async fn expect_rejection(self, engine: &Engine, phrases: &[String]) -> StepResult {
        for bundle in self.decisions.into_iter().chain(self.processes) {
            match engine.deploy(bundle).await {
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::Model => return mentions(&error, phrases),
                Err(error) => return failed(error.to_string()),
            }
        }
        failed("expected the models to be rejected, but they were deployed")
    }
}

fn mentions(refusal: &thresher::Error, phrases: &[String]) -> StepResult {
    let imports = || refusal.files().map(|(_, import)| import);
    let mut lines: Vec<_> = imports().flat_map(Import::diagnostics).map(full_text).collect();
    // Otherwise it repeats the errors beside a file's name, in which a phrase must not be found.
    if !imports().any(Import::has_errors) {
        lines.push(refusal.to_string());
    }
    let text = lines.join("\n");
    match phrases.iter().find(|phrase| !text.to_lowercase().contains(&phrase.to_lowercase())) {
        Some(phrase) => failed(format!("expected a diagnostic with `{phrase}`, found:\n{text}")),
        None => Ok(()),
    }
}

fn full_text(diagnostic: &Diagnostic) -> String {
    let Diagnostic { code, element, message, help, .. } = diagnostic;
    format!("[{code}] {}: {message}; {help}", element.as_deref().unwrap_or("the file"))
}
