//! Running one scenario from its file to its report.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use thresher::InstanceId;

use crate::error::{StepError, StepResult, failed};
use crate::format::{Action, ExpectedIncident, Scenario, Step};
use crate::harness::{Harness, START_TIME};
use crate::models::Models;
use crate::storage::Storage;
use crate::{actions, decision_tests, expect};

/// Runs scenarios, each on an engine, a store and a clock of its own.
#[derive(Clone, Default)]
pub struct Runner {
    restarts: bool,
    location: Option<String>,
    page_length: Option<u64>,
}

/// How one scenario went.
#[derive(Clone, Debug)]
pub struct Report {
    file: PathBuf,
    name: String,
    rules: Vec<String>,
    message: Option<String>,
    dropped: Vec<String>,
}

/// The incidents that the latest `expect` about each instance has listed.
type ListedIncidents<'a> = BTreeMap<InstanceId, &'a [ExpectedIncident]>;

impl Runner {
    /// A runner that works in memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Restarts the engine after every step. Unless a [store](Self::store) is set, it then runs
    /// on SQLite.
    #[must_use]
    pub fn restart_each_step(self, restarts: bool) -> Self {
        Self { restarts, ..self }
    }

    /// Runs on the kind of store that a location names, and leaves nothing behind. With a
    /// `postgres://` URL each scenario gets a schema of its own in that database, and with any
    /// other location a temporary SQLite file. A file at the location is never opened.
    #[must_use]
    pub fn store(self, location: &str) -> Self {
        Self { location: Some(location.to_owned()), ..self }
    }

    /// Keeps every list that is longer than this in pages of this length, to test the engine.
    #[doc(hidden)]
    #[must_use]
    pub fn page_length(self, items: u64) -> Self {
        Self { page_length: Some(items), ..self }
    }

    /// Runs the scenario in a file, on the current tokio runtime. One that cannot be read fails.
    pub async fn run(&self, file: &Path) -> Report {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let name = name.trim_end_matches(".scenario.yaml").to_owned();
        let mut report = Report {
            file: file.to_owned(),
            name,
            rules: Vec::new(),
            message: None,
            dropped: Vec::new(),
        };
        let result = match Scenario::read(file) {
            Ok(scenario) => {
                report.name = scenario.name.clone().unwrap_or(report.name);
                report.rules.clone_from(&scenario.rules);
                self.run_on_fresh_store(file, &scenario, &mut report.dropped).await
            }
            Err(error) => Err(error),
        };
        Report { message: result.err().map(|error| error.to_string()), ..report }
    }

    /// Runs a scenario, or each case of a file that [tests decisions](crate::find_with_decision_tests).
    /// A case's report has its id as its name.
    pub async fn run_cases(&self, file: &Path) -> Vec<Report> {
        if !decision_tests::is_xml(file) {
            return vec![self.run(file).await];
        }
        let whole_file = || file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let cases = decision_tests::run(file, START_TIME)
            .unwrap_or_else(|why| vec![(whole_file(), Some(why))]);
        let report = |(name, message)| Report {
            file: file.to_owned(),
            name,
            rules: Vec::new(),
            message,
            dropped: Vec::new(),
        };
        cases.into_iter().map(report).collect()
    }

    async fn run_on_fresh_store(
        &self,
        file: &Path,
        scenario: &Scenario,
        dropped: &mut Vec<String>,
    ) -> StepResult {
        scenario.check()?;
        let models = Models::read(file, scenario)?;
        dropped.clone_from(&models.dropped);
        let storage = match &self.location {
            Some(location) => Storage::of_same_kind(location).await?,
            None if self.restarts => Storage::on_sqlite()?,
            None => Storage::in_memory(),
        };
        let result = async {
            let mut harness =
                Harness::open(&storage, &scenario.tasks, self.page_length, models.topics.clone())
                    .await?;
            let result = match &scenario.rejected {
                Some(phrases) => models.expect_rejection(&harness.engine, phrases).await,
                None => self.run_steps(&mut harness, models, scenario).await,
            };
            harness.engine.shutdown().await;
            result
        };
        let result = result.await;
        result.and(storage.remove().await)
    }

    async fn run_steps(
        &self,
        harness: &mut Harness<'_>,
        models: Models,
        scenario: &Scenario,
    ) -> StepResult {
        let topics = models.topics.clone();
        harness.deployed = models.deploy(&harness.engine).await?;
        let stand_ins = scenario.tasks.keys().filter(|id| *id != "*" && !topics.contains(*id));
        let deployed = &harness.deployed;
        deployed.check_ids(stand_ins).map_err(|error| deployed.explain("`tasks`", &error))?;
        harness.engine.settle().await;
        let mut listed_incidents = ListedIncidents::new();
        for (number, step) in (1..).zip(&scenario.steps) {
            let mut result = run_step(harness, &step.value, &mut listed_incidents).await;
            if self.restarts && result.is_ok() {
                result = harness.restart().await;
            }
            if let Err(error) = result {
                let (key, line) = (step.value.key(), step.referenced.line());
                let place = format!("step {number} (`{key}`, line {line})");
                return Err(harness.deployed.explain(&place, &error));
            }
        }
        for root in harness.roots().await? {
            let listed = listed_incidents.get(&root.id()).copied().unwrap_or_default();
            expect::incidents::check_all_listed(&root, listed).await?;
        }
        Ok(())
    }
}

async fn run_step<'a>(
    harness: &mut Harness<'_>,
    step: &'a Step,
    listed_incidents: &mut ListedIncidents<'a>,
) -> StepResult {
    harness.deployed.check_ids(step.element_ids())?;
    match step {
        Step::Expect(expected) => {
            let instance = harness
                .latest(expected.process.as_deref())
                .await
                .map_err(StepError::into_failure)?;
            listed_incidents
                .insert(instance.id(), expected.incidents.as_deref().unwrap_or_default());
            expect::check(&harness.engine, &instance, expected).await
        }
        Step::Act { action, is_refused: false, .. } => perform_and_settle(harness, action).await,
        Step::Act { action, is_refused: true, .. } => {
            let before = harness.snapshot().await?;
            match perform_and_settle(harness, action).await {
                Ok(()) => failed("expected a refusal, but the engine did it"),
                Err(StepError::Refused(_)) if harness.snapshot().await? == before => Ok(()),
                Err(refusal @ StepError::Refused(_)) => {
                    failed(format!("something changed, though it was {refusal}"))
                }
                Err(failure) => Err(failure),
            }
        }
    }
}

async fn perform_and_settle(harness: &mut Harness<'_>, action: &Action) -> StepResult {
    let result = actions::perform(harness, action).await;
    harness.engine.settle().await;
    result
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let location = self.location.as_deref().map(thresher::store::display_location);
        f.debug_struct("Runner")
            .field("restarts", &self.restarts)
            .field("store", &location)
            .field("page_length", &self.page_length)
            .finish()
    }
}

impl Report {
    /// The scenario's file.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Its `name`, or else that of its file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The labels under its `rules`.
    pub fn rules(&self) -> &[String] {
        &self.rules
    }

    /// What its models have that does not run, a line for each. A scenario allows that.
    pub fn dropped(&self) -> &[String] {
        &self.dropped
    }

    /// Whether everything was as it expects.
    pub fn passed(&self) -> bool {
        self.message.is_none()
    }

    /// Why it failed: the step, what was expected and what was there.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }
}
