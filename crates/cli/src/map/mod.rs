//! `thresher map`: a fan-out with no model to write.

mod batcher;
mod invocation;
mod model;
mod options;
mod outputs;
mod positions;
mod reconcile;
mod script;
mod template;
mod work;

use std::convert::Infallible;
use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use thresher::ErrorKind;
use thresher::{Detail, Engine, InstanceHandle};
use tokio::sync::Semaphore;

use self::batcher::Batcher;
use self::invocation::{Delivery, Invocation};
use self::model::Settings;
pub(crate) use self::model::{StoredMap, TASK};
pub(crate) use self::options::MapOptions;
use self::outputs::{Files, OutputFile, Printer, Summary};
use self::positions::Positions;
use self::work::{Mode, Reading, Work};
use crate::command::wrong_usage;
use crate::control::ControlSocket;
use crate::input::{Format, ItemFile, OrNone};
use crate::jobs::JobRunner;
use crate::output::{self, counted};
use crate::signals::{Signal, Signals};
use crate::{Exit, progress};

/// How often finished results are looked for. Being told of each would cost more than its job.
const PRINT_INTERVAL: Duration = Duration::from_millis(50);

impl MapOptions {
    pub(crate) async fn run(self) -> Result<Exit> {
        let files = self.output_files()?;
        self.retry_policy().check().map_err(anyhow::Error::msg)?;
        if self.items == Path::new("-") && std::io::stdin().is_terminal() {
            output::note("Reading items from the terminal; Ctrl-D ends them.");
        }
        let fallback = if self.null { Format::Nul } else { Format::Lines };
        let input = self.item_options.read(&self.items, fallback)?;
        let work = self.work(&input)?;
        let runner = work.runner.clone();

        let store = crate::store::open_or_temporary(self.store.as_deref()).await?;
        let builder = Engine::builder().store(store).on_demand().history(Detail::Outline);
        let builder = builder.halt(self.jobs.halt_policy()).on_topic(TASK, work.into_handler());
        let mut signals = Signals::new()?;
        let engine = builder.build().await?.acting_as(crate::operator::name());
        let control = ControlSocket::listen(&engine, self.store.as_deref());
        let exit = self.execute(&engine, &runner, &mut signals, &input, &files).await;
        drop(control);
        runner.shut_down(&engine, signals).await;
        let (summary, signal, is_halted) = exit.map_err(|error| self.with_advice(error))?;
        Ok(self.conclude(&input, &summary, signal, is_halted))
    }

    fn with_advice(&self, error: anyhow::Error) -> anyhow::Error {
        let is_passing = |it: &thresher::Error| {
            matches!(it.kind(), ErrorKind::Unavailable | ErrorKind::Uncertain)
        };
        match self.store.is_some() && error.downcast_ref().is_some_and(is_passing) {
            true => anyhow::anyhow!("{error:#}\nThe same command line goes on where it stopped."),
            false => error,
        }
    }

    fn output_files(&self) -> Result<Files> {
        let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let store = self.store.as_deref().map(Path::new);
        let paths = [Some(&*self.items), store, self.out.as_deref(), self.failed.as_deref()];
        let paths: Vec<_> =
            paths.into_iter().flatten().filter(|it| !it.starts_with("/dev")).map(real).collect();
        if (1..paths.len()).any(|later| paths[..later].contains(&paths[later])) {
            wrong_usage("--items, --store, --out and --failed must name different files");
        }
        let rows = self
            .out
            .as_deref()
            .map(|it| anyhow::Ok((OutputFile::new(it)?, outputs::row_format(it)?)));
        Ok(Files {
            rows: rows.transpose()?,
            failed: self.failed.as_deref().map(OutputFile::new).transpose()?,
        })
    }

    fn work(&self, input: &ItemFile) -> Result<Work> {
        let (delivery, batch) = (self.delivery(), self.batch_size().get());
        let invocation =
            Arc::new(Invocation::new(&self.command, delivery, self.key.as_deref(), input)?);
        ensure!(
            delivery == Delivery::Worker || self.jobs.prefetch() == 1,
            "--prefetch needs --worker"
        );
        let runner =
            JobRunner::new(&self.jobs, self.store.as_deref(), batch * self.jobs.prefetch());
        let mode = if delivery == Delivery::Worker {
            let invocation = invocation.clone();
            Mode::Workers(runner.start_workers(&self.jobs, runner.limit.clone(), move || {
                invocation.worker_command()
            }))
        } else if batch > 1 {
            invocation.check_batchable()?;
            Mode::Batches(Batcher::new(batch), Semaphore::new(self.jobs.concurrency()))
        } else {
            Mode::OneByOne
        };
        let reading = match (self.json, &self.out) {
            (true, _) => Reading::Json,
            (false, Some(_)) => Reading::TextOfEachItem,
            (false, None) => Reading::Text,
        };
        Ok(Work { runner, invocation, reading, permanent_statuses: self.permanent.clone(), mode })
    }

    async fn start(
        &self,
        engine: &Engine,
        runner: &JobRunner,
        signals: &mut Signals,
        input: &ItemFile,
    ) -> Result<StoredMap> {
        let settings = Settings {
            command: self.identity(),
            columns: input.columns.clone(),
            count: input.count,
        };
        // Reading a stored map brings it into memory, where its jobs would start at once.
        let held = runner.limit.hold().await;
        let earlier = match StoredMap::find(engine).await? {
            Some(stored) if self.out.is_some() && stored.settings.has_free_text() => {
                drop(runner.limit.drain());
                anyhow::bail!(
                    "this map's batches ran without --out, so their results are not kept item by item"
                );
            }
            Some(stored) => {
                let changes =
                    reconcile::compare(&stored, engine, input, &settings, self.accept_changes)
                        .await;
                // A refusal must start no job either.
                Some((changes.inspect_err(|_| drop(runner.limit.drain()))?, stored))
            }
            None => None,
        };
        let configure = |topic: &mut thresher::TopicSettings| {
            topic.retries = self.retry_policy();
            topic.limits.rate = self.rate.map_or(topic.limits.rate, OrNone::value);
        };
        let started = async {
            let pause = engine.topic(TASK).update(configure).await?.paused_until;
            if let Some(until) = pause.filter(|until| *until > engine.clock().now()) {
                output::note(format_args!("Waiting until {until:.0}, as a failure has asked."));
            }
            match earlier {
                None => {
                    let mut all = Positions::default();
                    all.add(0..input.count);
                    StoredMap::extend(None, engine, signals, (input, &settings), &all).await
                }
                Some((changes, stored)) => {
                    runner.supervisor.find_orphans().await;
                    if changes.replaces_items() {
                        runner.supervisor.end_unfinished_orphans(engine).await;
                    }
                    reconcile::apply(stored, engine, signals, input, &settings, changes).await
                }
            }
        };
        let started = started.await.inspect_err(|_| drop(runner.limit.drain()));
        drop(held);
        started
    }

    /// Returns how the items stand, the signal that stopped the work, and whether it has halted.
    async fn execute(
        &self,
        engine: &Engine,
        runner: &JobRunner,
        signals: &mut Signals,
        input: &ItemFile,
        files: &Files,
    ) -> Result<(Summary, Option<Signal>, bool)> {
        let map = self.start(engine, runner, signals, input).await?;
        let instances: Vec<_> = map.parts.iter().map(|part| part.instance.clone()).collect();
        let mut printer = self.out.is_none().then(|| Printer::new(&map, self.json));
        let ending = runner.until_stopped(signals, standstill(engine, &instances));
        let signal = tokio::select! {
            biased;
            ending = ending => match ending {
                Ok(stood) => stood.map(|()| None)?,
                Err(signal) => Some(signal),
            },
            failed = print_continuously(printer.as_mut()) => match failed? {},
            never = progress::show(&instances) => match never {},
        };
        drop(runner.limit.drain());
        if let Some(printer) = &mut printer {
            // Without a store, what is not printed now is lost.
            printer.catch_up(signal.is_none() || self.store.is_none()).await?;
        }
        let mut summary = files.write(&map, input).await?;
        if let Some(late @ 1..) = printer
            .filter(|_| signal.is_none())
            .map(|it| summary.completed.saturating_sub(it.printed))
        {
            output::note(format_args!(
                "{} succeeded too late to be printed in order.",
                counted(late, "item")
            ));
            summary.undone += late;
        }
        for instance in &instances {
            if instance.summary().await?.is_suspended {
                let id = instance.id().short();
                output::note(format_args!(
                    "Instance {id} is suspended, until `thresher activate`."
                ));
            }
        }
        Ok((summary, signal, is_halted(&instances).await))
    }

    fn conclude(
        &self,
        input: &ItemFile,
        summary: &Summary,
        signal: Option<Signal>,
        is_halted: bool,
    ) -> Exit {
        summary.list_causes(input);
        if summary.failed == 0 && summary.undone == 0 {
            return Exit::Done;
        }
        let undone = counted(summary.undone, "item");
        match signal {
            Some(_) => output::note(format_args!("Stopped, with {undone} not done.")),
            None if is_halted => output::note(format_args!(
                "Halted for its failures, with {undone} not done. `--halt never` goes through all."
            )),
            None if summary.undone > 0 => output::note(format_args!("{undone} not done.")),
            None => {}
        }
        output::note(match self.store {
            Some(_) => "The same command line goes on, and tries again what has failed.",
            None => "This run is not kept. With --store FILE, the same command line goes on.",
        });
        signal.map_or(Exit::StandsStill, Exit::Stopped)
    }
}

/// Fails if the store does, since the engine would otherwise try it again for ever.
async fn standstill(engine: &Engine, instances: &[InstanceHandle]) -> Result<()> {
    let endings = instances.iter().map(async |instance| match instance.outcome().await {
        Err(error) if error.kind() != ErrorKind::Stalled => Err(error),
        _ => Ok(()),
    });
    tokio::select! {
        biased;
        Err(error) = futures_util::future::try_join_all(endings) => Err(error.into()),
        () = engine.standstill() => Ok(()),
    }
}

async fn print_continuously(printer: Option<&mut Printer<'_>>) -> Result<Infallible> {
    let Some(printer) = printer else { return std::future::pending().await };
    loop {
        printer.catch_up(false).await?;
        tokio::time::sleep(PRINT_INTERVAL).await;
    }
}

async fn is_halted(instances: &[InstanceHandle]) -> bool {
    for instance in instances {
        if instance.fan_outs(1).await.is_ok_and(|all| all.iter().any(|it| it.is_halted)) {
            return true;
        }
    }
    false
}
