//! The commands: a module for each, or for a few that belong together.

mod check;
mod decide;
mod deploy;
mod draw;
mod events;
mod listings;
mod operate;
mod operation;
mod repair;
mod results;
mod run;
mod serve;
mod status;
mod tasks;
mod test;
mod user;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing::Level;

pub(crate) use self::operation::{Change, InstanceOperation, Operation, Version};
use crate::map::MapOptions;
use crate::{Exit, logs, output};

const EXIT_STATUSES: &str = "\
Exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 the instance stands still.";

/// Runs BPMN 2.0 processes, with loops and fan-outs of millions of items
#[derive(Debug, Parser)]
#[command(name = "thresher", version, after_help = EXIT_STATUSES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Runs a command for each item of a list, and can go on after a crash
    Map(MapOptions),
    /// Reports the errors and warnings of BPMN and DMN files
    Check(check::Check),
    /// Runs one instance of a process, and prints its variables
    Run(run::Run),
    /// Goes on with a stored instance, or prints the result of one that has ended
    Resume(run::Resume),
    /// Shows instances with their tokens, fan-outs and incidents
    Status(status::Status),
    /// Prints a row for each iteration of a loop, a fan-out or a map
    Results(results::Results),
    /// Retries incidents; `resume` then does the work
    Retry(operate::Retry),
    /// Gives up one iteration, or all that have failed, which leaves null as their results
    Skip(operate::Skip),
    /// Changes how many iterations of a fan-out run at once, or the limits of a topic
    Limit(operate::Limit),
    /// Cancels an instance
    Cancel(operate::Cancel),
    /// Writes or removes the variables of an instance, or of one of its steps
    Set(operate::Set),
    /// Moves an instance to another version of its process, or to another process
    Migrate(repair::Migrate),
    /// Cancels what is open at one element, and starts before another
    Move(repair::Move),
    /// Stops an instance, or the starting of a process, until `activate`
    Suspend(repair::Suspension),
    /// Lets a suspended instance or process go on
    Activate(repair::Suspension),
    /// Lists an instance's timers with their due times
    Timers(listings::Timers),
    /// Rings a timer now, or at another time
    Fire(repair::Fire),
    /// Deletes an instance that has ended, or a deployment
    Delete(repair::Delete),
    /// Lists who has changed what
    Audit(listings::Audit),
    /// Shows how far the changes with --all have come
    Batches(listings::Batches),
    /// Adds models to a store, as new versions
    Deploy(deploy::Deploy),
    /// Lists a store's deployments
    Deployments(listings::Deployments),
    /// Starts an instance of a deployed process, at its start or at any elements
    Start(deploy::Start),
    /// Lists the open user tasks
    Tasks(tasks::Tasks),
    /// Completes a user task, a job or a receive task
    Complete(tasks::Complete),
    /// Sends a message to one receiver
    Message(events::SendMessage),
    /// Sends a signal to all that wait for it
    Signal(events::SendSignal),
    /// Evaluates a DMN decision, once or for each item of a file
    Decide(decide::Decide),
    /// Runs scenarios, the tests of models
    Test(test::Test),
    /// Draws a diagram as SVG, with the state of an instance if you like
    Draw(draw::Draw),
    /// Serves the HTTP API and the console
    Serve(serve::Serve),
    /// Manages the users that the server admits
    #[command(subcommand)]
    User(user::User),
    /// Prints the script that completes this command in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Cli {
    /// On one thread, a scenario's events come in the same order at every run.
    pub(crate) fn wants_one_thread(&self) -> bool {
        matches!(self.command, Command::Test(_))
    }

    pub(crate) async fn run(self) -> Result<Exit> {
        match &self.command {
            Command::Serve(serve) => logs::start(Level::INFO, serve.log_format)?,
            Command::Run(run::Run { messages, .. })
            | Command::Resume(run::Resume { messages, .. })
                if messages.json =>
            {
                output::use_json_messages();
                logs::start(Level::WARN, logs::Format::Json)?;
            }
            _ => logs::start(Level::WARN, logs::Format::Text)?,
        }
        let done = match self.command {
            Command::Check(it) => return it.run(),
            Command::Map(it) => return it.run().await,
            Command::Run(it) => return it.run().await,
            Command::Resume(it) => return it.run().await,
            Command::Decide(it) => return it.run(),
            Command::Test(it) => return it.run().await,
            Command::Status(it) => it.run().await,
            Command::Results(it) => it.run().await,
            Command::Retry(it) => it.run().await,
            Command::Skip(it) => it.run().await,
            Command::Limit(it) => it.run().await,
            Command::Cancel(it) => it.run().await,
            Command::Set(it) => it.run().await,
            Command::Suspend(it) => it.run(true).await,
            Command::Activate(it) => it.run(false).await,
            Command::Migrate(it) => it.run().await,
            Command::Move(it) => it.run().await,
            Command::Timers(it) => it.run().await,
            Command::Fire(it) => it.run().await,
            Command::Delete(it) => it.run().await,
            Command::Audit(it) => it.run().await,
            Command::Batches(it) => it.run().await,
            Command::Deploy(it) => it.run().await,
            Command::Deployments(it) => it.run().await,
            Command::Start(it) => it.run().await,

            Command::Tasks(it) => it.run().await,
            Command::Complete(it) => it.run().await,
            Command::Message(it) => it.run().await,
            Command::Signal(it) => it.run().await,
            Command::Draw(it) => it.run().await,
            Command::Serve(it) => it.run().await,
            Command::User(it) => it.run(),
            Command::Completions { shell } => completions(shell),
        };
        done.map(|()| Exit::Done)
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics where a write fails, so it gets memory and not a pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "thresher", &mut script);
    output::print(|out| std::io::Write::write_all(out, &script))
}

/// For the rules that the parser cannot hold. Nothing may have been opened yet.
pub(crate) fn wrong_usage(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_are_consistent() {
        Cli::command().debug_assert();
    }
}
