//! Process groups. Each command leads one, so that the terminal's Ctrl-C does not reach it, and so
//! that all that it started can be ended with it.

use std::time::Duration;

use nix::unistd;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use sysinfo::{ProcessRefreshKind, ProcessStatus};
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::{sleep, timeout};

use super::{GRACE, orphans};

/// The system has no way to wait for a group, or for a child to stop.
const EXIT_POLL: Duration = Duration::from_millis(25);
const STOP_POLL: Duration = Duration::from_millis(250);

pub(crate) fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line);
    command
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ProcessGroup(Pid);

impl ProcessGroup {
    pub(super) fn lead_new(command: &mut Command) {
        command.process_group(0);
    }

    pub(super) fn led_by(process: u32) -> Option<Self> {
        Pid::from_raw(process.cast_signed()).map(Self)
    }

    /// The group of any process, unless this program is in it.
    pub(super) fn of(process: u32) -> Option<Self> {
        // Kernel threads are in group 0, which `rustix` takes for impossible.
        let group = unistd::getpgid(Some(unistd::Pid::from_raw(process.cast_signed()))).ok()?;
        let is_foreign = group != unistd::getpgrp() && group.as_raw() > 1;
        is_foreign.then(|| Pid::from_raw(group.as_raw()).map(Self))?
    }

    /// Sends SIGTERM, and SIGKILL to what is left after the grace period.
    pub(super) async fn terminate(self, mut leader: Option<&mut Child>) {
        for signal in [Signal::TERM, Signal::KILL] {
            // It fails where the group is empty.
            if process::kill_process_group(self.0, signal).is_err() {
                return;
            }
            // A stopped process handles no signal until it goes on.
            process::kill_process_group(self.0, Signal::CONT).ok();
            if timeout(GRACE, self.emptied(leader.as_deref_mut())).await.is_ok() {
                return;
            }
        }
    }

    async fn emptied(self, leader: Option<&mut Child>) {
        if let Some(leader) = leader {
            drop(leader.wait().await);
        }
        while process::test_kill_process_group(self.0).is_ok() && self.has_live_member().await {
            sleep(EXIT_POLL).await;
        }
    }

    /// Zombies stay in a group for as long as nobody reaps them, which in a container can be for ever.
    async fn has_live_member(self) -> bool {
        let is_live_member = move |it: &sysinfo::Process| {
            it.status() != ProcessStatus::Zombie && Self::of(it.pid().as_u32()) == Some(self)
        };
        let all = orphans::all_processes(ProcessRefreshKind::nothing()).await;
        all.is_none_or(|it| it.processes().values().any(is_live_member))
    }

    /// Resolves once the terminal has stopped the group for using it from the background.
    pub(super) async fn stopped_by_terminal(self) {
        let by_terminal = [Signal::TTIN, Signal::TTOU].map(|signal| Some(signal.as_raw()));
        loop {
            sleep(STOP_POLL).await;
            let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
            if let Ok(Some(status)) = process::waitid(WaitId::Pid(self.0), options)
                && by_terminal.contains(&status.stopping_signal())
            {
                return;
            }
        }
    }
}

/// How much of what was written to a child it has not read. Only Linux tells that to the writer.
pub(super) fn unread_bytes(stdin: &ChildStdin) -> Option<usize> {
    let unread = rustix::io::ioctl_fionread(stdin).ok().filter(|_| cfg!(target_os = "linux"));
    unread.map(|bytes| bytes as usize)
}
