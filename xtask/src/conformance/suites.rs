//! Folders of scenarios, run by `thresher test`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

pub(super) enum Mode {
    Memory,
    Sqlite,
    Postgres(String),
    /// Every list of more than two items goes through the store.
    Paged,
}

impl Mode {
    pub(super) fn all(postgres: Option<String>) -> Vec<Self> {
        [Self::Memory, Self::Sqlite].into_iter().chain(postgres.map(Self::Postgres)).collect()
    }

    /// Those for this project's own scenarios.
    pub(super) fn own(postgres: Option<String>) -> Vec<Self> {
        Self::all(postgres).into_iter().chain([Self::Paged]).collect()
    }

    fn title(&self) -> &'static str {
        match self {
            Self::Memory => "in memory",
            Self::Sqlite => "restarts on SQLite",
            Self::Postgres(_) => "restarts on PostgreSQL",
            Self::Paged => "pages of 2",
        }
    }

    fn options(&self) -> Vec<&str> {
        match self {
            Self::Memory => Vec::new(),
            Self::Sqlite => vec!["--restart-each-step"],
            Self::Postgres(url) => vec!["--restart-each-step", "--store", url],
            Self::Paged => vec!["--restart-each-step", "--page-length", "2"],
        }
    }
}

/// One scenario in one mode.
#[derive(Deserialize)]
pub(super) struct Case {
    /// From the suite's folder on, that included.
    pub(super) file: PathBuf,
    pub(super) name: String,
    pub(super) rules: Vec<String>,
    /// Why it failed.
    pub(super) message: Option<String>,
}

pub(super) struct Suite {
    pub(super) name: String,
    /// Every case, under the title of each mode.
    pub(super) runs: Vec<(&'static str, Vec<Case>)>,
}

impl Suite {
    /// The modes run side by side, since those with a store mostly wait for the disk.
    pub(super) fn run(thresher: &Path, folder: &Path, modes: &[Mode]) -> Result<Self> {
        let name = folder.file_name().unwrap_or_default().display().to_string();
        eprintln!("running {}", folder.display());
        let run = |mode: &Mode| {
            let mut command = Command::new(thresher);
            command.current_dir(folder.with_file_name("")).args(["test", "--json", &name]);
            Ok((mode.title(), cases(command.args(mode.options()))?))
        };
        let runs = std::thread::scope(|scope| {
            let threads: Vec<_> = modes.iter().map(|mode| scope.spawn(|| run(mode))).collect();
            let joined =
                threads.into_iter().map(|it| it.join().map_err(|_| anyhow!("panicked"))?);
            joined.collect::<Result<_>>()
        })?;
        Ok(Self { name, runs })
    }

    /// Each case once.
    pub(super) fn cases(&self) -> impl Iterator<Item = &Case> {
        self.runs.iter().take(1).flat_map(|(_, cases)| cases)
    }
}

fn cases(command: &mut Command) -> Result<Vec<Case>> {
    let output = command.output().context("cannot run `thresher test`")?;
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let cases: Vec<Case> = lines.collect::<Result<_, _>>()?;
    // Any other status means that it stopped short.
    let status = i32::from(cases.iter().any(|case| case.message.is_some()));
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.code() == Some(status), "`thresher test` broke off: {complaint}");
    Ok(cases)
}

pub(super) fn folders(cases: &Path) -> Result<Vec<PathBuf>> {
    let entries = cases.read_dir().with_context(|| format!("cannot read {}", cases.display()))?;
    let mut folders = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    folders.retain(|path| path.is_dir());
    folders.sort();
    Ok(folders)
}

/// How many cases passed, by suite and by mode.
pub(super) fn table(suites: &[Suite], modes: &[Mode]) -> String {
    let titles: String = modes.iter().map(|mode| format!("  {}", mode.title())).collect();
    let rows = suites.iter().map(|suite| {
        let cells = suite.runs.iter().map(|(title, cases)| {
            let passed = cases.iter().filter(|case| case.message.is_none()).count();
            format!("  {passed:>width$}", width = title.len())
        });
        format!("\n{:<16}{:>6}{}", suite.name, suite.cases().count(), cells.collect::<String>())
    });
    format!("{:<16}{:>6}{titles}{}", "suite", "cases", rows.collect::<String>())
}
