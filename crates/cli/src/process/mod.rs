//! Child processes that do jobs. None can stall the engine or outlive its job.

mod error_object;
#[cfg_attr(unix, path = "group_unix.rs")]
#[cfg_attr(windows, path = "group_windows.rs")]
mod group;
mod one_shot;
mod orphans;
mod pool;
mod supervisor;
mod tail;
mod worker;

use std::time::Duration;

pub(crate) use self::error_object::ErrorObject;
pub(crate) use self::group::shell;
pub(crate) use self::one_shot::{CommandError, OneShot, Output};
pub(crate) use self::pool::{PoolSettings, WorkerPool};
pub(crate) use self::supervisor::{Owner, Supervisor};
pub(crate) use self::worker::WorkerError;

/// How long pipes may stay open after a command's exit, and how long it has to obey SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

/// The start of what a command printed, for a message.
pub(crate) fn excerpt(printed: &[u8]) -> String {
    let start = printed.get(..200).unwrap_or(printed);
    let ellipsis = if start.len() < printed.len() { "…" } else { "" };
    format!("{}{ellipsis}", String::from_utf8_lossy(start.trim_ascii()))
}
