//! Other programs that do the same work, installed from their registries and run by the scripts in
//! `peers/`. Each gets as many passes as Thresher does, and the best of them counts.

mod commands;
mod durable;
mod engines;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::Setup;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Part {
    /// The BPMN engines bpmn-engine and SpiffWorkflow, in memory.
    Engines,
    /// DBOS and Temporal, beside Python workers over HTTP and in `map`.
    Durable,
    /// `xargs` and GNU parallel, beside `map`.
    Commands,
}

impl Part {
    pub(crate) fn run(self, setup: &Setup) -> Result<()> {
        match self {
            Self::Engines => engines::run(&Folder::install(setup)?),
            Self::Durable => durable::run(setup, &Folder::install(setup)?),
            Self::Commands => commands::run(setup),
        }
    }
}

/// Where the peers and their scripts are installed.
struct Folder(PathBuf);

impl Folder {
    fn install(setup: &Setup) -> Result<Self> {
        let path = setup.peers.as_ref().context("--peers names no folder to install them in")?;
        std::fs::create_dir_all(path)?;
        for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").read_dir()? {
            let file = file?;
            std::fs::copy(file.path(), path.join(file.file_name()))?;
        }
        let folder = Self(path.canonicalize()?);
        for (program, arguments) in [
            ("npm", "install --silent --omit=dev --no-audit --no-fund"),
            ("python3", "-m venv venv"),
            ("venv/bin/pip", "install --quiet --disable-pip-version-check -r requirements.txt"),
        ] {
            let status = folder.command(program).args(arguments.split(' ')).status();
            let status = status.with_context(|| format!("cannot run {program}"))?;
            ensure!(status.success(), "{program} failed");
        }
        Ok(folder)
    }

    fn command(&self, program: &str) -> Command {
        let is_installed = program.contains('/');
        let mut command =
            Command::new(if is_installed { self.0.join(program) } else { program.into() });
        command.current_dir(&self.0);
        command
    }
}

/// Whether a program of this machine can be run. One that cannot is named in the report.
fn is_installed(program: &str) -> bool {
    let is_there =
        Command::new(program).arg("--version").output().is_ok_and(|it| it.status.success());
    if !is_there {
        println!("| `{program}` is not on the PATH | | | skipped |");
    }
    is_there
}
