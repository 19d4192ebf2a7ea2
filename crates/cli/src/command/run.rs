//! `thresher run` and `thresher resume`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use thresher::{Engine, InstanceFilter, InstanceState, Launch, Paging};

use super::check::ImportFlags;
use crate::Exit;
use crate::digest::digest;
use crate::drive::Driver;
use crate::input::GivenVariables;
use crate::input::{Models, Variables};
use crate::jobs::Exec;
use crate::output::{self, some_of};
use crate::signals::Signals;
use crate::store::{self, Choice, Existing, History};

#[derive(Debug, clap::Args)]
pub(super) struct Messages {
    /// Writes standard error as JSON Lines, as the result is
    #[arg(long)]
    pub(super) json: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Run {
    /// The BPMN and DMN files: the process, and what it calls
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    import: ImportFlags,
    /// The process to start [default: the first executable one]
    #[arg(long, value_name = "ID")]
    process: Option<String>,
    /// Keeps the run in an SQLite file or in PostgreSQL, so that it can be resumed
    #[arg(long, value_name = "PATH|URL", env = store::VARIABLE, hide_env_values = true)]
    store: Option<String>,
    /// Starts an instance even if the store has an unfinished one with the same input
    #[arg(long)]
    new: bool,
    #[command(flatten)]
    history: History,
    #[command(flatten)]
    pub(super) messages: Messages,
    #[command(flatten)]
    variables: Variables,
    #[command(flatten)]
    exec: Exec,
}

impl Run {
    pub(super) async fn run(self) -> Result<Exit> {
        let (exec, store) = (&self.exec, self.store.as_deref());
        let runner = &exec.runner(store);
        let builder = exec.register(runner, self.history.builder_for(store)).on_demand();
        let models = Models::read_with(&self.files, self.import.options())?;
        let process = models.choose(self.process.as_deref())?;
        let (variables, process) = (self.variables.read_for(process)?, process.id().clone());
        let key = store.map(|_| input_key(&process, &variables)).transpose()?;
        let engine = &builder
            .store(store::open_or_temporary(store).await?)
            .build()
            .await?
            .acting_as(crate::operator::name());
        let driver = Driver { engine, exec, runner, store };
        let start = async |signals: &mut Signals| {
            if let Some(key) = key.as_deref().filter(|_| !self.new) {
                refuse_repeat(&driver, key).await?;
            }
            engine.deploy(models.into_bundle().lenient().including(process.clone())).await?;
            exec.warn_of_unknown_tasks(&engine.definitions().await?);
            mention_unfinished(engine, &process).await?;
            let definition = engine.latest(&process).await?.id();
            let launch = async |variables| {
                let launch = Launch::new(definition, variables);
                Ok(engine.launch(key.into_iter().fold(launch, Launch::business_key)).await?)
            };
            variables.start_with(engine, signals, launch).await
        };
        driver.run(start).await
    }
}

/// The business key of a stored run. Its variables change as it goes, so they cannot be compared.
fn input_key(process: &str, variables: &GivenVariables) -> Result<String> {
    Ok(format!("run-{}", digest(&(process, variables))?))
}

/// After a crash it is easy to repeat `run` where `resume` was meant, and so to do all work twice.
async fn refuse_repeat(driver: &Driver<'_>, key: &str) -> Result<()> {
    let filter = InstanceFilter::default().business_key(key).state(InstanceState::Active);
    match store::readable(driver.engine.instances(&filter, Paging::first(1)).await?).first() {
        None => Ok(()),
        Some(earlier) => bail!(
            "instance {} has the same input, and has not finished. Go on with it:\n  {}\n\
             or add --new to start another.",
            earlier.id.short(),
            driver.resume_command(earlier.id).unwrap_or_default(),
        ),
    }
}

async fn mention_unfinished(engine: &Engine, process: &str) -> Result<()> {
    let filter = InstanceFilter::default().state(InstanceState::Active).process(process);
    let earlier = engine.instances(&filter, Paging::first(11)).await?.items;
    if !earlier.is_empty() {
        let ids = some_of(earlier.iter().map(|it| it.id.short()));
        output::note(format_args!(
            "Starting a new instance. `resume` goes on with one that has not finished: {ids}"
        ));
    }
    Ok(())
}

#[derive(Debug, clap::Args)]
pub(crate) struct Resume {
    #[command(flatten)]
    instance: Choice,
    #[command(flatten)]
    store: Existing,
    #[command(flatten)]
    history: History,
    #[command(flatten)]
    pub(super) messages: Messages,
    #[command(flatten)]
    exec: Exec,
}

impl Resume {
    pub(super) async fn run(self) -> Result<Exit> {
        let (exec, store) = (&self.exec, Some(self.store.location.as_str()));
        let runner = &exec.runner(store);
        let engine = &self.store.open(exec.register(runner, self.history.builder())).await?;
        let find = async |_: &mut Signals| {
            runner.supervisor.find_orphans().await;
            let root = self.instance.find(engine).await?.id().root();
            exec.warn_of_unknown_tasks(&engine.definitions().await?);
            let instance = engine.instance(root);
            for halted in instance.fan_outs(usize::MAX).await?.iter().filter(|it| it.is_halted) {
                engine.fan_out(halted.token).proceed().await?;
            }
            Ok(instance)
        };
        Driver { engine, exec, runner, store }.run(find).await
    }
}
