//! Process groups. Each command leads one, so that the console's Ctrl-C does not reach it. Windows
//! cannot signal a group, so one is ended by killing its leader.

use sysinfo::{Pid, ProcessRefreshKind};
use tokio::process::{Child, ChildStdin, Command};

use super::orphans;

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

pub(crate) fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    command.arg("/C").raw_arg(line);
    command
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ProcessGroup(u32);

impl ProcessGroup {
    pub(super) fn lead_new(command: &mut Command) {
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    }

    pub(super) fn led_by(process: u32) -> Option<Self> {
        Some(Self(process))
    }

    pub(super) fn of(process: u32) -> Option<Self> {
        (process != std::process::id()).then_some(Self(process))
    }

    pub(super) async fn terminate(self, leader: Option<&mut Child>) {
        match leader {
            Some(leader) => drop(leader.kill().await),
            None => {
                let all = orphans::all_processes(ProcessRefreshKind::nothing()).await;
                all.and_then(|it| it.process(Pid::from_u32(self.0)).map(sysinfo::Process::kill));
            }
        }
    }

    pub(super) async fn stopped_by_terminal(self) {
        std::future::pending().await
    }
}

pub(super) fn unread_bytes(_: &ChildStdin) -> Option<usize> {
    None
}
