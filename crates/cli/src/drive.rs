//! Taking an instance as far as it goes: what `run` and `resume` have in common.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use thresher::store::display_location;
use thresher::{Engine, ErrorKind, InstanceHandle, InstanceId, InstanceState};

use crate::control::ControlSocket;
use crate::jobs::{Exec, JobRunner};
use crate::output::{self, counted, one_line, shell_word, some_of};
use crate::report::Report;
use crate::signals::{Signal, Signals};
use crate::spool::Spool;
use crate::{Exit, progress};

/// A run waits for a timer if no command runs, and nothing has changed for this long.
const IDLE_TIME: Duration = Duration::from_secs(3);

pub(crate) struct Driver<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) exec: &'a Exec,
    pub(crate) runner: &'a JobRunner,
    pub(crate) store: Option<&'a str>,
}

impl Driver<'_> {
    /// Prints the instance's report. Whatever happens, it leaves no command running.
    pub(crate) async fn run(
        &self,
        instance: impl AsyncFnOnce(&mut Signals) -> Result<InstanceHandle>,
    ) -> Result<Exit> {
        let mut signals = Signals::new()?;
        let control = ControlSocket::listen(self.engine, self.store);
        let ending = match instance(&mut signals).await {
            Ok(instance) => Ok((instance.id(), self.report(&instance.paged(), &mut signals).await)),
            Err(error) => Err(error),
        };
        drop(control);
        self.runner.shut_down(self.engine, signals).await;
        match ending? {
            (_, Ok(Ok((report, line)))) => {
                output::print(|out| std::io::copy(&mut line.reader(0), out).map(drop))?;
                if report.state != InstanceState::Active {
                    return Ok(Exit::Done);
                }
                self.explain(&report);
                Ok(Exit::StandsStill)
            }
            (id, Ok(Err(error))) => {
                output::error(format_args!("{error:#}"));
                self.say_how_to_resume(id);
                Ok(Exit::Failed)
            }
            (id, Err(signal)) => {
                output::note("Stopped.");
                self.say_how_to_resume(id);
                Ok(Exit::Stopped(signal))
            }
        }
    }

    async fn report(
        &self,
        instance: &InstanceHandle,
        signals: &mut Signals,
    ) -> Result<Result<(Arc<Report>, Spool)>, Signal> {
        let report = match self.watch(instance, signals).await? {
            Ok(report) => Arc::new(report),
            Err(error) => return Ok(Err(error)),
        };
        tokio::select! {
            line = report.clone().spool() => Ok(line.map(|line| (report, line))),
            signal = signals.next() => Err(signal),
        }
    }

    async fn watch(
        &self,
        instance: &InstanceHandle,
        signals: &mut Signals,
    ) -> Result<Result<Report>, Signal> {
        let ending = tokio::select! {
            biased;
            ending = self.runner.until_stopped(signals, self.work(instance)) => ending,
            never = progress::show(std::slice::from_ref(instance)) => match never {},
            never = self.report_timer_waits(instance) => match never {},
        };
        // The commands that Ctrl-C let finish may have been the last.
        if matches!(ending, Err(Signal::Interrupt))
            && instance.summary().await.is_ok_and(|it| it.state != InstanceState::Active)
        {
            return Ok(self.work(instance).await);
        }
        ending
    }

    async fn work(&self, instance: &InstanceHandle) -> Result<Report> {
        let standstill = async {
            // Until the instance is in memory, the engine has nothing to do.
            instance.rest().await?;
            self.engine.standstill().await;
            Ok(None)
        };
        let ending = tokio::select! {
            biased;
            outcome = instance.outcome() => outcome.map(Some),
            nothing = standstill => nothing,
        };
        // Messages and signals that it has sent may still be on their way.
        self.engine.settle().await;
        match ending {
            Ok(Some(outcome)) => Ok(Report::of_outcome(self.engine, outcome)),
            Err(error) if error.kind() != ErrorKind::Stalled => Err(error.into()),
            _ => Report::of(self.engine, instance).await,
        }
    }

    /// A run that only awaits a timer would look hung, and hide its incidents until then.
    async fn report_timer_waits(&self, instance: &InstanceHandle) -> Infallible {
        let (mut before, mut told) = (None, None);
        loop {
            tokio::time::sleep(IDLE_TIME).await;
            self.engine.settle().await;
            let is_idle = self.runner.is_idle();
            let report = if is_idle { Report::of(self.engine, instance).await.ok() } else { None };
            let now = report.as_ref().map(|it| (it.waiting.clone(), it.incidents.len()));
            if let Some(report) = report.filter(|_| now == before && now != told) {
                describe(&report);
                output::note(
                    "It waits for a timer, a retry or a rate, and goes on. Ctrl-C stops it.",
                );
                told.clone_from(&now);
            }
            before = now;
        }
    }

    fn explain(&self, report @ Report { instance, waiting, incidents, .. }: &Report) {
        describe(report);
        for activity in &report.halted {
            output::note(format_args!(
                "{activity} has halted for its failures. `--halt never` goes through all items."
            ));
        }
        if report.suspended {
            output::note(format_args!(
                "Instance {instance} is suspended, until `thresher activate`."
            ));
        } else if !waiting.is_empty() {
            output::note(
                "--exec TASK=COMMAND does a task; `complete` and `message` answer a wait.",
            );
        } else if incidents.is_empty() && report.halted.is_empty() {
            output::note(format_args!("Instance {instance} has not ended, and cannot go on here."));
        }
        match self.command("retry", *instance) {
            Some(retry) if !incidents.is_empty() => {
                output::note(format_args!("Mend the cause, and go on with:\n  {retry}"));
                self.resume_command(*instance)
                    .into_iter()
                    .for_each(|it| output::note(format_args!("  {it}")));
            }
            _ => self.say_how_to_resume(*instance),
        }
    }

    fn say_how_to_resume(&self, id: InstanceId) {
        match self.resume_command(id) {
            Some(resume) => output::note(format_args!("Go on with:\n  {resume}")),
            None => output::note(
                "This run is not kept. With --store FILE, `thresher resume` can go on.",
            ),
        }
    }

    pub(crate) fn resume_command(&self, id: InstanceId) -> Option<String> {
        self.command("resume", id).map(|resume| resume + &self.exec.command_line())
    }

    fn command(&self, verb: &str, id: InstanceId) -> Option<String> {
        let store = shell_word(&display_location(self.store?));
        Some(format!("thresher {verb} {} --store {store}", id.short()))
    }
}

fn describe(Report { instance, waiting, incidents, .. }: &Report) {
    if let Some(first) = incidents.first() {
        let count = counted(incidents.len(), "incident");
        output::note(format_args!("Instance {instance} has {count}:"));
        output::note(format_args!("  {}: {}", first.at, one_line(&first.message)));
        if incidents.len() > 1 {
            output::note(format_args!("  and {} more", incidents.len() - 1));
        }
    }
    if !waiting.is_empty() {
        let waits = some_of(waiting.iter().map(|(element, count)| format!("{element} ({count})")));
        output::note(format_args!("Instance {instance} waits at {waits}."));
    }
}
