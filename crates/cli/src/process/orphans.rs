//! Finding the commands that a killed run has left behind.
//!
//! A command carries its owner in its environment from its first instruction on, and hands that
//! down to all that it starts. A list in a file would miss one that was started just before the kill.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::Owner;
use super::group::ProcessGroup;

pub(super) const OWNER_VARIABLE: &str = "THRESHER_OWNER";

/// The process groups on this machine that work for a job or an instance.
pub(super) async fn owned_groups() -> Vec<(Owner, ProcessGroup)> {
    let all = all_processes(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always)).await;
    let owned = all.iter().flat_map(|it| it.processes().values()).filter_map(|process| {
        let owner = process.environ().iter().find_map(|entry| {
            entry.to_str()?.strip_prefix(OWNER_VARIABLE)?.strip_prefix('=')?.parse().ok()
        });
        Some((Owner(owner?), ProcessGroup::of(process.pid().as_u32())?))
    });
    owned.collect()
}

pub(super) async fn all_processes(details: ProcessRefreshKind) -> Option<System> {
    let list = move || {
        let mut system = System::new().ok()?;
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
        Some(system)
    };
    tokio::task::spawn_blocking(list).await.ok()?
}
