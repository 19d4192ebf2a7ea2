//! Taking an instance as far as it goes: what `run` and `resume` have in common.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use thresher::store::display_location;
use thresher::{Engine, ErrorKind, InstanceHandle, InstanceId, InstanceState};

use crate::exec::Exec;
use crate::output::{self, counted, one_line, shell_word, some_of};
use crate::report::Report;
use crate::signals::{self, Signal};
use crate::{Exit, progress};

/// A run is asleep if it stands the same at two looks that are this far apart.
const QUIET: Duration = Duration::from_secs(3);

pub(crate) struct Drive<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) exec: &'a Exec,
    pub(crate) store: Option<&'a str>,
}

enum Halt {
    Reached(Result<Report>),
    Stopped(Signal),
}

impl Drive<'_> {
    /// Prints the instance's report. Whatever happens, it leaves no command running.
    pub(crate) async fn to_the_end(
        &self,
        instance: impl Future<Output = Result<InstanceHandle>>,
    ) -> Result<Exit> {
        let halted = self.until_halt(instance).await;
        self.engine.shutdown().await;
        self.exec.finish().await;
        match halted? {
            (_, Halt::Reached(Ok(report))) => {
                output::json(&report)?;
                if report.state != InstanceState::Active {
                    return Ok(Exit::Done);
                }
                self.explain(&report);
                Ok(Exit::StandsStill)
            }
            (id, Halt::Reached(Err(error))) => {
                output::error(format_args!("{error:#}"));
                self.say_how_to_resume(id);
                Ok(Exit::Failed)
            }
            (id, Halt::Stopped(signal)) => {
                output::note("Stopped.");
                self.say_how_to_resume(id);
                Ok(Exit::Stopped(signal))
            }
        }
    }

    async fn until_halt(
        &self,
        instance: impl Future<Output = Result<InstanceHandle>>,
    ) -> Result<(InstanceId, Halt)> {
        let signal = signals::catch_first()?;
        let instance = instance.await?;
        let halt = tokio::select! {
            biased;
            signal = signal => Halt::Stopped(signal),
            report = self.work(&instance) => Halt::Reached(report),
            never = progress::show(&instance) => match never {},
            never = self.tell_when_asleep(&instance) => match never {},
        };
        Ok((instance.id(), halt))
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
            Ok(Some(outcome)) => Ok(outcome.into()),
            Err(error) if error.kind() != ErrorKind::Stalled => Err(error.into()),
            _ => Report::of(instance).await,
        }
    }

    /// A run that only awaits a timer would look hung, and hide its incidents until then.
    async fn tell_when_asleep(&self, instance: &InstanceHandle) -> Infallible {
        let (mut before, mut told) = (None, None);
        loop {
            tokio::time::sleep(QUIET).await;
            self.engine.settle().await;
            let report = if self.exec.is_idle() { Report::of(instance).await.ok() } else { None };
            let now = report.as_ref().map(|it| (it.waiting.clone(), it.incidents.len()));
            if let Some(report) = report.filter(|_| now == before && now != told) {
                describe(&report);
                output::note("A timer is set, so this run goes on. Ctrl-C stops it.");
                told.clone_from(&now);
            }
            before = now;
        }
    }

    fn explain(&self, report @ Report { instance, waiting, incidents, .. }: &Report) {
        describe(report);
        if !waiting.is_empty() {
            output::note(
                "--exec TASK=COMMAND does a task; `complete` and `message` answer a wait.",
            );
        } else if incidents.is_empty() {
            output::note(format_args!("Instance {instance} has not ended, and cannot go on here."));
        }
        match self.command("retry", *instance) {
            Some(retry) if !incidents.is_empty() => {
                output::note(format_args!("Mend the cause, and go on with:\n  {retry}"));
                self.resume(*instance)
                    .into_iter()
                    .for_each(|it| output::note(format_args!("  {it}")));
            }
            _ => self.say_how_to_resume(*instance),
        }
    }

    fn say_how_to_resume(&self, id: InstanceId) {
        match self.resume(id) {
            Some(resume) => output::note(format_args!("Go on with:\n  {resume}")),
            None => output::note(
                "This run is not kept. With --store FILE, `thresher resume` can go on.",
            ),
        }
    }

    fn resume(&self, id: InstanceId) -> Option<String> {
        self.command("resume", id).map(|resume| resume + &self.exec.words())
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
