//! The command line of `thresher map`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use thresher::model::RetryPolicy;

use super::invocation::Delivery;
use crate::input::{self, ItemOptions, OrNone};
use crate::jobs::JobOptions;
use crate::store;

/// Marks a map whose batches may print any text. That is not kept item by item, so it cannot become
/// rows later.
pub(super) const FREE_TEXT: &str = "--batch-without-out";

#[derive(Debug, clap::Args)]
pub(crate) struct MapOptions {
    /// The program and its arguments, in which {} is the item and {name} a field or column
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub(super) command: Vec<String>,
    /// Keeps the run, so that the same command line goes on where it stopped
    #[arg(long, value_name = "PATH|URL", env = store::VARIABLE, hide_env_values = true)]
    pub(super) store: Option<String>,
    /// Goes on although the command or a finished item has changed; such an item is done again
    #[arg(long, requires = "store")]
    pub(super) accept_changes: bool,

    /// The file of items [default: standard input]
    #[arg(
        long,
        value_name = "FILE",
        default_value = "-",
        hide_default_value = true,
        help_heading = "Items"
    )]
    pub(super) items: PathBuf,
    /// Splits the items at NUL, as `find -print0` writes them
    #[arg(short = '0', long, conflicts_with = "format", help_heading = "Items")]
    pub(super) null: bool,
    #[command(flatten, next_help_heading = "Items")]
    pub(super) item_options: ItemOptions,

    /// Gives the command its item on standard input
    #[arg(long, help_heading = "The command")]
    stdin: bool,
    /// Keeps the command running, and speaks JSON Lines with it
    #[arg(long, conflicts_with_all = ["stdin", "batch", "permanent"], help_heading = "The command")]
    worker: bool,
    /// Gives a command this many items at once
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=2000), help_heading = "The command")]
    pub(super) batch: Option<u16>,
    /// Makes THRESHER_JOB_ID from the item, as in '{invoice}'
    #[arg(long, value_name = "TEMPLATE", help_heading = "The command")]
    pub(super) key: Option<String>,

    /// Reads the command's output as a JSON value, and prints results as JSON Lines
    #[arg(long, help_heading = "Results")]
    pub(super) json: bool,
    /// Writes a row for each item to a *.csv or *.jsonl file, in place of the results
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub(super) out: Option<PathBuf>,
    /// Writes the items that failed, in the format of the input
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub(super) failed: Option<PathBuf>,

    /// How often an item that failed is tried again
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Retries")]
    retries: u16,
    /// The pause before the first retry [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = input::duration, help_heading = "Retries")]
    backoff: Option<Duration>,
    /// How many times longer each further pause is [default: 2]
    #[arg(long, value_name = "N", help_heading = "Retries")]
    backoff_factor: Option<f64>,
    /// The longest pause [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = input::duration, help_heading = "Retries")]
    max_backoff: Option<Duration>,
    /// The share of a pause, from 0 to 1, that is cut off at random [default: 0]
    #[arg(long, value_name = "SHARE", help_heading = "Retries")]
    jitter: Option<f64>,
    /// Exit statuses that are not tried again, as in 2,64
    #[arg(long, value_name = "CODES", value_delimiter = ',', help_heading = "Retries")]
    pub(super) permanent: Vec<i32>,

    #[command(flatten)]
    pub(super) jobs: JobOptions,
    /// How many items may start in a time, as in 50/s or 1000/h, or `none`
    #[arg(long, value_name = "RATE", help_heading = "Jobs")]
    pub(super) rate: Option<OrNone<thresher::model::Rate>>,
}

impl MapOptions {
    pub(super) fn delivery(&self) -> Delivery {
        match (self.worker, self.stdin) {
            (true, _) => Delivery::Worker,
            (_, true) => Delivery::Stdin,
            _ => Delivery::LastArgument,
        }
    }

    pub(super) fn batch_size(&self) -> NonZeroUsize {
        self.batch.and_then(|size| NonZeroUsize::new(size.into())).unwrap_or(NonZeroUsize::MIN)
    }

    pub(super) fn retry_policy(&self) -> RetryPolicy {
        let mut policy = RetryPolicy::default();
        policy.attempts = Some(u32::from(self.retries) + 1);
        (policy.first_pause, policy.longest_pause) = (self.backoff, self.max_backoff);
        (policy.factor, policy.jitter) = (self.backoff_factor, self.jitter);
        policy
    }

    /// The command, after the options that change what it gets or gives.
    pub(super) fn identity(&self) -> Vec<String> {
        let flags = [
            ("--stdin", self.stdin),
            ("--worker", self.worker),
            ("--json", self.json && !self.worker),
            (FREE_TEXT, self.batch_size().get() > 1 && !self.json && self.out.is_none()),
        ];
        let flags =
            flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned());
        let key = self.key.iter().map(|key| format!("--key={key}"));
        flags.chain(key).chain(["--".to_owned()]).chain(self.command.iter().cloned()).collect()
    }
}
