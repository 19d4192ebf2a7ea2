//! The requests that change an instance.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name};
use thresher_runtime::{Command, IncidentChoice, Repair};
use thresher_store::ClusterNodeId;

use super::audit;
use super::{Request, When};
use crate::error::{ErrorKind, Result};
use crate::loaded::LoadedInstance;
use crate::tables::ConsumedRow;

/// An incident takes up to 84 KB in its row, and its job up to 68 KB more.
const INCIDENTS_IN_A_COMMIT: usize = 2048;

/// One command; it answers with how many things that reached.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Apply {
    pub(crate) command: Command,
    /// What is consumed in the same transaction, unless the command is refused.
    pub(crate) consumed: Option<ConsumedRow>,
    /// The caller's name, for the audit.
    pub(crate) by: Option<Name>,
}

/// Applies a command, and records it if it is a person's or an operator's.
fn handle(loaded: &mut LoadedInstance, command: Command, by: Option<Name>) -> Result<u64> {
    let (root, now) = (loaded.instance.id(), loaded.now);
    let entry = match audit::is_audited(&command, by.as_ref()) {
        true => loaded.inspect(|view| audit::entry(view, root, &command, by.clone(), now))?,
        false => None,
    };
    let is_migration =
        matches!(&command, Command::Repair(_, it) if matches!(**it, Repair::Migrate(_)));
    let interrupts = command.interrupts();
    let reached = loaded.instance.handle(command, now)?;
    if is_migration {
        loaded.note_migrated();
    }
    if interrupts {
        loaded.note_interrupted();
    }
    entry.map_or(Ok(()), |entry| loaded.audit(&entry)).map(|()| reached)
}

pub(crate) fn with_transient(command: Command, transient: &Map) -> Command {
    match transient.is_empty() {
        true => command,
        false => Command::WithTransient(transient.clone(), Box::new(command)),
    }
}

impl From<Command> for Apply {
    fn from(command: Command) -> Self {
        Self { command, consumed: None, by: None }
    }
}

impl Request for Apply {
    type Answer = u64;

    const WRITES: bool = true;

    fn when(&self) -> When {
        if self.command.interrupts() { When::Now } else { When::Idle }
    }

    /// The dispatcher delivers in order, so it must not wait for one receiver.
    fn fits_a_pause(&self) -> bool {
        let is_dispatched = matches!(self.consumed, Some(ConsumedRow::Outbox(_)));
        self.command.fits_a_pause()
            || (is_dispatched && matches!(self.command, Command::Signal(..)))
    }

    fn may_repeat(&self) -> bool {
        self.consumed.is_none()
    }

    fn run(self, loaded: &mut LoadedInstance) -> Result<u64> {
        let consumed = self.consumed.map(ConsumedRow::changes).unwrap_or_default();
        // The store tests its guards against the state before a batch, so it would allow this.
        if consumed.first().is_some_and(|taken| loaded.rows.contains(taken)) {
            return Err(ErrorKind::Unavailable.because("it is being delivered already"));
        }
        let reached = handle(loaded, self.command, self.by)?;
        loaded.rows.extend(consumed);
        Ok(reached)
    }
}

/// Commands in order, for as long as the instance is idle again soon after each. It answers for
/// those that it got to, which is one at least.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ApplyEach(pub(crate) Vec<Command>);

impl Request for ApplyEach {
    type Answer = Vec<Result<()>>;

    const WRITES: bool = true;

    fn fits_a_pause(&self) -> bool {
        self.0.iter().all(Command::fits_a_pause)
    }

    fn run(self, loaded: &mut LoadedInstance) -> Result<Self::Answer> {
        let mut answers = Vec::new();
        for command in self.0 {
            answers.push(loaded.instance.handle(command, loaded.now).map(drop).map_err(Into::into));
            if !loaded.advance() {
                break;
            }
        }
        Ok(answers)
    }
}

/// Asks for the instance, for a node that has handlers for its jobs. An owner that has work of its
/// own in it keeps it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HandOver {
    pub(crate) to: u64,
}

impl Request for HandOver {
    type Answer = ();

    fn run(self, loaded: &mut LoadedInstance) -> Result<()> {
        loaded.wanted_by = Some(ClusterNodeId(self.to));
        Ok(())
    }
}

/// Applies a command to as many of its incidents as surely fit in one commit, oldest first.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ApplyFirstChunk(pub(crate) Apply);

fn choice_of(command: &mut Command) -> Option<&mut IncidentChoice> {
    match command {
        Command::Retry(choice) => Some(choice),
        Command::Repair(_, repair) => match &mut **repair {
            Repair::SkipFailed(choice) => Some(choice),
            _ => None,
        },
        _ => None,
    }
}

impl Request for ApplyFirstChunk {
    /// How many it reached, and the command for the rest, which leaves out what fails from now on.
    type Answer = (u64, Option<Command>);

    const WRITES: bool = true;

    fn when(&self) -> When {
        self.0.when()
    }

    fn may_repeat(&self) -> bool {
        self.0.may_repeat()
    }

    fn run(self, loaded: &mut LoadedInstance) -> Result<Self::Answer> {
        let Self(mut apply) = self;
        let (mut rest, view) = (apply.command.clone(), loaded.view());
        let Some((chunk, later)) = choice_of(&mut apply.command).zip(choice_of(&mut rest)) else {
            return Ok((apply.run(loaded)?, None));
        };
        let boundary =
            view.incidents(chunk).skip(INCIDENTS_IN_A_COMMIT - 1).take(2).map(|it| it.id);
        let [last, _] = boundary.collect::<Vec<_>>()[..] else {
            return Ok((apply.run(loaded)?, None));
        };
        (later.after, later.newest) = (Some(last), chunk.newest.or(view.newest_incident()));
        (chunk.newest, apply.consumed) = (Some(last), None);
        match apply.run(loaded) {
            // None of these is in an iteration that could be skipped.
            Err(error) if error.kind() == ErrorKind::Unknown => Ok((0, Some(rest))),
            reached => Ok((reached?, Some(rest))),
        }
    }
}
