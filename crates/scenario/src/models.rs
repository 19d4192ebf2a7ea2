//! A scenario's BPMN and DMN files: deploying them, or seeing them refused.

use std::collections::BTreeSet;
use std::path::Path;

use thresher::import::{Diagnostic, Import};
use thresher::{Bundle, Engine, ErrorKind, Name};

use crate::error::{StepError, StepResult, failed};

pub(crate) struct Models {
    /// In one bundle, since they may import each other. They are deployed first.
    decisions: Option<Bundle>,
    processes: Vec<Bundle>,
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
}

impl Deployed {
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
    pub(crate) fn read(scenario: &Path, names: &[String]) -> StepResult<Self> {
        let mut models = Self { decisions: None, processes: Vec::new() };
        for name in names {
            match std::fs::read(scenario.with_file_name("").join(name)) {
                Ok(bytes) if thresher::dmn::is_dmn(&bytes) => {
                    models.decisions = Some(models.decisions.unwrap_or_default().file(name, bytes));
                }
                Ok(bytes) => models.processes.push(Bundle::new().file(name, bytes)),
                Err(cause) => return failed(format!("cannot read the model {name}: {cause}")),
            }
        }
        Ok(models)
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
        for definition in engine.definitions().await? {
            for (_, node) in definition.process().nodes() {
                deployed.ids.insert(node.id.clone());
                deployed.ids.extend(node.activity().and_then(|it| it.global_task.clone()));
            }
        }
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
