//! Child processes that do jobs. None can stall the engine or outlive its job.

#[cfg_attr(unix, path = "group_unix.rs")]
#[cfg_attr(windows, path = "group_windows.rs")]
mod group;
mod one_shot;
mod orphans;
mod supervisor;
mod tail;

use std::time::Duration;

pub(crate) use self::group::shell;
pub(crate) use self::one_shot::OneShot;
pub(crate) use self::supervisor::{Owner, Supervisor};

/// How long pipes may stay open after a command's exit, and how long it has to obey SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
