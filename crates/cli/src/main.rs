//! The `thresher` command. `docs/command.md` is its manual.

mod command;
mod control;
mod diagnostics;
mod digest;
mod drive;
mod input;
mod jobs;
mod logs;
mod map;
mod operator;
mod output;
mod paged;
mod process;
mod progress;
mod report;
mod rows;
mod signals;
mod spool;
mod store;

use std::process::ExitCode;

use clap::Parser;

use crate::command::Cli;
use crate::signals::Signal;

/// The GNU C library keeps what a thread has freed for that thread, so a server would come to hold
/// its largest request once for each of its threads.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How a command ends, unless its usage was wrong: the parser exits with 2 for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done,
    Failed,
    StandsStill,
    Stopped(Signal),
}

impl Exit {
    fn failed_if(has_failed: bool) -> Self {
        if has_failed { Self::Failed } else { Self::Done }
    }

    fn status(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::StandsStill => 3,
            Self::Stopped(signal) => 128 + signal as u8,
        }
    }
}

fn main() -> ExitCode {
    let exit = run(Cli::parse()).unwrap_or_else(|error| {
        if let Some(&signals::Stopped(signal)) = error.downcast_ref() {
            output::note(error);
            return Exit::Stopped(signal);
        }
        output::error(format_args!("{error:#}"));
        Exit::Failed
    });
    exit.status().into()
}

fn run(cli: Cli) -> anyhow::Result<Exit> {
    let mut builder = match cli.wants_one_thread() {
        true => tokio::runtime::Builder::new_current_thread(),
        false => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let exit = runtime.block_on(cli.run());
    // All that matters is stored by now, and freeing a wide instance value by value takes long.
    runtime.shutdown_background();
    exit
}
