//! The peak memory of the command, on more data than it may hold.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::FLAT_MIB;
use crate::report::at_most;
use crate::{Setup, measure};

const ITEM_BYTES: usize = 1000;
/// What the work puts before an item.
const MARK: &str = "done ";

fn item(n: usize) -> String {
    format!("{n:x<ITEM_BYTES$}")
}

struct Data<'a> {
    setup: &'a Setup,
    folder: TempDir,
    count: usize,
}

impl<'a> Data<'a> {
    fn new(setup: &'a Setup) -> Result<Self> {
        let (folder, count) = (tempfile::tempdir()?, setup.size(700_000));
        let model = include_str!("../../script.bpmn").replace("n * 2", &format!("{MARK:?} + n"));
        std::fs::write(folder.path().join("script.bpmn"), model)?;
        let mut items = BufWriter::new(File::create(folder.path().join("items.jsonl"))?);
        (0..count).try_for_each(|n| writeln!(items, "\"{}\"", item(n)))?;
        items.flush()?;
        Ok(Self { setup, folder, count })
    }

    /// The command has the items on its standard input, and must print every result in order.
    fn measure(&self, arguments: &str, worker: bool) -> Result<()> {
        let mut command = Command::new(self.setup.command()?);
        command.args(arguments.split(' ')).current_dir(&self.folder).env_remove("THRESHER_STORE");
        if worker {
            command.arg("--").arg(std::env::current_exe()?).arg("worker");
        }
        command.stdin(File::open(self.folder.path().join("items.jsonl"))?).stdout(Stdio::piped());
        let (began, mut child) = (Instant::now(), command.spawn()?);
        let printed = BufReader::new(child.stdout.take().context("there is no pipe")?);
        let (id, is_over) = (child.id(), AtomicBool::new(false));
        let (checked, peak) = std::thread::scope(|threads| {
            let watcher = threads.spawn(|| {
                let mut peak = None;
                while !is_over.load(Ordering::Relaxed) {
                    peak = measure::peak_mib(id).or(peak);
                    std::thread::sleep(Duration::from_millis(2));
                }
                peak
            });
            let checked = self.check(printed);
            is_over.store(true, Ordering::Relaxed);
            (checked, watcher.join().ok().flatten())
        });
        ensure!(child.wait()?.success(), "`thresher {arguments}` failed");
        checked?;
        let (megabytes, seconds) = (self.count * ITEM_BYTES / 1_000_000, began.elapsed().as_secs());
        let what = format!("peak memory of `{arguments}` on {megabytes} MB ({seconds} s)");
        at_most(&what, peak.context("this system does not tell peak memory")?, FLAT_MIB, " MiB");
        Ok(())
    }

    /// No item has a quote or a comma in it, so JSON and CSV can be cut at those.
    fn check(&self, printed: impl BufRead) -> Result<()> {
        let mut seen = 0;
        for piece in printed.split(b',') {
            for text in piece?.split(|byte| *byte == b'"') {
                if let Some(result) = text.strip_prefix(MARK.as_bytes()) {
                    ensure!(result == item(seen).as_bytes(), "result {seen} is wrong");
                    seen += 1;
                }
            }
        }
        ensure!(seen == self.count, "there are {seen} results for {} items", self.count);
        Ok(())
    }
}

pub(super) fn run(setup: &Setup) -> Result<()> {
    let data = Data::new(setup)?;
    [
        "run script.bpmn --items items=-",
        "run script.bpmn --items items=items.jsonl --store run.db",
        "results --store run.db",
        "results --format csv --store run.db",
        "status --variables --store run.db",
    ]
    .into_iter()
    .try_for_each(|arguments| data.measure(arguments, false))
}

pub(super) fn map(setup: &Setup) -> Result<()> {
    let data = Data::new(setup)?;
    [
        "map --format jsonl --worker --prefetch 128 --out /dev/stdout",
        "map --items items.jsonl --worker --prefetch 128 --out /dev/stdout --store map.db",
    ]
    .into_iter()
    .try_for_each(|arguments| data.measure(arguments, true))
}

/// A long-lived worker of `map`, which marks each item.
pub(crate) fn serve_as_worker() -> Result<()> {
    for line in io::stdin().lines() {
        let job: Value = serde_json::from_str(&line?)?;
        let item = job["variables"]["item"].as_str().context("the job has no item")?;
        let answer = json!({ "id": job["id"], "variables": { "result": format!("{MARK}{item}") } });
        io::stdout().write_all(format!("{answer}\n").as_bytes())?;
    }
    Ok(())
}
