//! Starting and ending child processes, so that one job never runs twice at once.

use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt, Shared, join_all};
use parking_lot::Mutex;
use thresher::store::display_location;
use thresher::{Engine, JobId, TokenId};
use tokio::io::AsyncRead;
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::sync::watch;

use super::group::ProcessGroup;
use super::orphans::{self, OWNER_VARIABLE};
use crate::store;

/// Whose work a process does: one job's, or that of any job of an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Owner(pub(super) TokenId);

impl Owner {
    pub(crate) fn job(job: JobId) -> Self {
        Self(job.into())
    }

    pub(crate) fn instance_of(job: JobId) -> Self {
        Self(job.root().into())
    }
}

/// It ends processes when it is first polled, and resolves once they are gone.
type Termination = Shared<BoxFuture<'static, ()>>;

#[derive(Clone)]
pub(crate) struct Supervisor(Arc<State>);

struct State {
    /// The environment variables that commands do not inherit.
    secrets: Vec<&'static str>,
    terminations: Mutex<HashMap<Owner, Termination>>,
    /// Each child process holds a receiver.
    children: watch::Sender<()>,
}

impl Supervisor {
    /// A supervisor for the commands of a run that is kept at this location.
    pub(crate) fn new(store: Option<&str>) -> Self {
        let children = watch::Sender::default();
        let secrets = store.map(secrets_of).unwrap_or_default();
        Self(Arc::new(State { secrets, terminations: Mutex::default(), children }))
    }

    /// Notes the commands of earlier runs that are still there. One is ended only when its job is
    /// about to run again, since a finished job may have left a service behind on purpose.
    pub(crate) async fn find_orphans(&self) {
        for (owner, _) in orphans::owned_groups().await {
            let termination = async move {
                // By now the ids that were seen may belong to other processes.
                let mut groups = orphans::owned_groups().await;
                groups.retain(|(it, _)| *it == owner);
                groups.dedup();
                join_all(groups.into_iter().map(|(_, group)| group.terminate(None))).await;
            };
            self.0.terminations.lock().insert(owner, termination.boxed().shared());
        }
    }

    /// Ends the orphans whose work is still open, for when other jobs are about to take its place.
    pub(crate) async fn end_unfinished_orphans(&self, engine: &Engine) {
        let (orphans, mut unfinished) = (self.0.terminations.lock().clone(), Vec::new());
        for (Owner(token), termination) in orphans {
            let is_open = match token.to_string().parse() {
                Ok(job) if engine.job(job).get().await.is_ok() => true,
                _ => engine.locals_at(token).await.is_ok(),
            };
            unfinished.extend(is_open.then_some(termination));
        }
        join_all(unfinished).await;
    }

    /// Waits until no process of an earlier attempt at the job is left.
    pub(crate) async fn end_earlier_attempts(&self, job: JobId) {
        for owner in [Owner::job(job), Owner::instance_of(job)] {
            let termination = self.0.terminations.lock().get(&owner).cloned();
            if let Some(termination) = termination {
                termination.await;
            }
        }
    }

    pub(super) fn spawn(&self, owner: Owner, command: &mut Command) -> io::Result<Supervised> {
        ProcessGroup::lead_new(command);
        command.env(OWNER_VARIABLE, owner.0.to_string());
        for name in &self.0.secrets {
            command.env_remove(name);
        }
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let group = child.id().and_then(ProcessGroup::led_by).ok_or(io::ErrorKind::NotFound)?;
        let (stdout, stderr) =
            child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let _tracked = self.0.children.subscribe();
        let process = Some(Process { child, stdout, stderr, group, _tracked });
        Ok(Supervised { process, owner, supervisor: self.clone() })
    }

    /// How many commands are running, or are being ended.
    pub(crate) fn running(&self) -> usize {
        self.0.children.receiver_count()
    }

    pub(crate) async fn all_exited(&self) {
        self.0.children.closed().await;
    }

    fn terminate(&self, owner: Owner, process: Process) -> Termination {
        let mut terminations = self.0.terminations.lock();
        let earlier = terminations.remove(&owner);
        let all = async move { drop(tokio::join!(process.terminate(), join_all(earlier))) };
        let termination = all.boxed().shared();
        terminations.insert(owner, termination.clone());
        let (state, driven) = (self.0.clone(), termination.clone());
        tokio::spawn(async move {
            driven.await;
            let mut terminations = state.terminations.lock();
            if terminations.get(&owner).is_some_and(|latest| latest.peek().is_some()) {
                terminations.remove(&owner);
            }
        });
        termination
    }
}

/// The environment variables through which this program reached its store.
fn secrets_of(location: &str) -> Vec<&'static str> {
    let is_from_environment = std::env::var(store::VARIABLE).is_ok_and(|it| it == location);
    let is_url_without_password =
        location.contains("://") && display_location(location) == location;
    let used = [(store::VARIABLE, is_from_environment), ("PGPASSWORD", is_url_without_password)];
    used.into_iter().filter_map(|(name, is_used)| is_used.then_some(name)).collect()
}

pub(super) struct Process {
    pub(super) child: Child,
    /// Held here, so that they stay open while the process is being terminated.
    pub(super) stdout: ChildStdout,
    pub(super) stderr: ChildStderr,
    pub(super) group: ProcessGroup,
    _tracked: watch::Receiver<()>,
}

impl Process {
    async fn terminate(mut self) {
        // With its pipes closed, a command would die of SIGPIPE while it cleans up.
        tokio::select! {
            () = self.group.terminate(Some(&mut self.child)) => {}
            _ = async { tokio::join!(discard(&mut self.stdout), discard(&mut self.stderr)) } => {}
        }
    }
}

/// Reads a pipe to its end, and never resolves.
async fn discard(pipe: &mut (impl AsyncRead + Unpin)) {
    drop(tokio::io::copy(pipe, &mut tokio::io::sink()).await);
    std::future::pending().await
}

/// A child process. Dropping this ends it, and all that it started.
pub(super) struct Supervised {
    /// Present until it is terminated or released.
    pub(super) process: Option<Process>,
    owner: Owner,
    supervisor: Supervisor,
}

impl Supervised {
    pub(super) async fn terminate(mut self) {
        if let Some(process) = self.process.take() {
            self.supervisor.terminate(self.owner, process).await;
        }
    }

    /// Leaves alone what a command that has succeeded left running.
    pub(super) fn release(mut self) {
        self.process = None;
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        if let Some(process) = self.process.take() {
            drop(self.supervisor.terminate(self.owner, process));
        }
    }
}
