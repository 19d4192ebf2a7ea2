//! The signals that ask this program to stop.

use std::io;

use tokio::sync::oneshot;

use crate::Exit;

/// A signal has come before there was any work to stop.
#[derive(Debug, thiserror::Error)]
#[error("Stopped before the work began.")]
pub(crate) struct Stopped(pub(crate) Signal);

/// A request to stop, with its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Hangup = 1,
    Interrupt = 2,
    Terminate = 15,
}

/// Catches the first signal for as long as the future lives. Any other ends the program at once.
pub(crate) fn catch_first() -> io::Result<impl Future<Output = Signal> + Send + 'static> {
    let mut signals = Signals::new()?;
    let (first, caught) = oneshot::channel();
    tokio::spawn(async move {
        match first.send(signals.next().await) {
            Ok(()) => signals.exit_at_next(),
            Err(unwanted) => exit(unwanted),
        }
    });
    Ok(async { caught.await.unwrap_or(Signal::Interrupt) })
}

fn exit(signal: Signal) -> ! {
    std::process::exit(Exit::Stopped(signal).status().into())
}

impl Signals {
    pub(crate) fn exit_at_next(mut self) {
        tokio::spawn(async move {
            loop {
                match self.next().await {
                    // A terminal that closes sends one, and its shell another.
                    Signal::Hangup => {}
                    signal => exit(signal),
                }
            }
        });
    }
}

#[cfg(unix)]
pub(crate) struct Signals {
    hangup: Option<tokio::signal::unix::Signal>,
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl Signals {
    pub(crate) fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: (!is_hangup_ignored()).then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    pub(crate) async fn next(&mut self) -> Signal {
        tokio::select! {
            Some(()) = async { self.hangup.as_mut()?.recv().await } => Signal::Hangup,
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
        }
    }
}

/// Catching SIGHUP would undo `nohup`. Safe code cannot read a disposition, but a child inherits it.
#[cfg(unix)]
fn is_hangup_ignored() -> bool {
    let mut probe = std::process::Command::new("/bin/sh");
    probe.args(["-c", "kill -HUP $$"]).output().is_ok_and(|output| output.status.success())
}

#[cfg(windows)]
pub(crate) struct Signals {
    close: tokio::signal::windows::CtrlClose,
    interrupt: tokio::signal::windows::CtrlC,
    terminate: tokio::signal::windows::CtrlBreak,
}

#[cfg(windows)]
impl Signals {
    pub(crate) fn new() -> io::Result<Self> {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
        Ok(Self { close: ctrl_close()?, interrupt: ctrl_c()?, terminate: ctrl_break()? })
    }

    pub(crate) async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.close.recv() => Signal::Hangup,
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
        }
    }
}
