//! `cargo xtask bench`: builds the command and the benchmarks for release, and runs the report.

use anyhow::{Context, Result, ensure};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Leaves out the other engines, which need npm and Python.
    #[arg(long)]
    no_peers: bool,
    /// Which of them to run, as in `size tasks --shrink 10`; `help` lists them.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    choice: Vec<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut build = crate::cargo();
    build.args(["build", "--release", "--package=thresher-cli", "--package=thresher-benches"]);
    ensure!(build.status()?.success(), "the build failed");

    // This program is in the folder of its own profile, beside the release's.
    let own = std::env::current_exe()?;
    let target = own.ancestors().nth(2).context("cannot find the target folder")?;
    let mut report = std::process::Command::new(target.join("release/thresher-bench"));
    report.arg("--command").arg(target.join("release/thresher"));
    if !options.no_peers {
        report.arg("--peers").arg(target.join("peers"));
    }
    ensure!(report.args(&options.choice).status()?.success(), "a benchmark failed");
    Ok(())
}
