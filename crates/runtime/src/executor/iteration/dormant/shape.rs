//! What a waiting iteration has open. The members of a block all have the same.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp};
use thresher_model::ListenerEvent;
use thresher_model::NodeId;

use crate::DefinitionId;
use crate::executor::event;
use crate::executor::task::QueueKey;
use crate::executor::task::job::Status;
use crate::machine::prelude::*;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    /// The iteration is a sub-process or a call.
    Scope,
    /// A token on this node of the activity's own instance.
    Token(NodeId),
    /// A token in a called instance, on the element with this id.
    CalledToken(DefinitionId, Name),
    /// A called instance.
    Call,
    /// A job at the element with this id, and whether it has been tried.
    Job(Name, bool),
    /// A job's entry in a queue.
    Queued(QueueKey),
    /// A job that will be in this queue after its pause.
    Paused(QueueKey),
    /// A user task at the element with this id, and whether somebody holds it.
    Task(Name, bool),
    /// A receive task or a catch event with this id.
    Event(Name),
    /// A subscription to a message.
    Message,
    Signal(Name),
    Timer,
}

impl Part {
    pub(crate) fn is_job(&self) -> bool {
        matches!(self, Self::Job(..))
    }

    /// The element, where it is a wait that only the world can end.
    pub(crate) fn waiting_element(&self) -> Option<&Name> {
        match self {
            Self::Job(element, _) | Self::Task(element, _) | Self::Event(element) => Some(element),
            _ => None,
        }
    }
}

/// An iteration that can leave memory.
pub(super) struct Sleeper {
    pub(super) ordinal: u64,
    /// Parents first.
    pub(super) ids: Vec<Id>,
    pub(super) since: u64,
    pub(super) due: Option<Timestamp>,
}

/// `None` unless everything in the iteration waits, and nothing but an index refers to any of it.
pub(super) fn of(cx: ReadContext, iteration: Id) -> Option<(Vec<Part>, Sleeper)> {
    let top = cx.tree.find(iteration)?;
    let Role::Iteration(slot) = top.role else { return None };
    if slot.is_outside_window
        || slot.is_reopened
        || slot.queued_at.is_some()
        || top.phase != Phase::Working
    {
        return None;
    }
    let mut sleeper =
        Sleeper { ordinal: slot.ordinal, ids: Vec::new(), since: u64::MAX, due: None };
    let mut shape = Vec::from_iter(top.links.last_child().map(|_| Part::Scope));
    for (id, execution) in
        [(iteration, top)].into_iter().chain(cx.tree.descendants(iteration, |_| true))
    {
        let is_at_rest = execution.is_runnable()
            && execution.scheduled.is_none()
            && execution.teardown == Teardown::None
            && matches!(execution.phase, Phase::Working | Phase::Joining(_) | Phase::Compensable);
        let at = cx.resolve(id, execution).ok().filter(|_| is_at_rest)?;
        // Blocks are torn down without being woken, and have one queue for each job.
        let hears_of_end = at
            .node
            .listeners()
            .iter()
            .any(|it| matches!(it.event, ListenerEvent::End | ListenerEvent::Delete));
        if hears_of_end
            || at.role.is_callout()
            || execution.job().is_ok_and(|job| job.alias().is_some())
        {
            return None;
        }
        if describe::is_token(execution) {
            shape.push(match at.enclosing.instance == top.enclosing.instance {
                true => Part::Token(at.node_id),
                false => Part::CalledToken(at.enclosing.definition, at.node.id.clone()),
            });
        }
        shape.extend(matches!(at.role, Role::Process(_)).then_some(Part::Call));
        let (element, mut dues) = (at.node.id.clone(), Vec::new());
        match &execution.state {
            ExecutorState::Job(job) => {
                shape.push(Part::Job(element, job.history.is_some()));
                match job.status {
                    Status::Ready => shape.push(Part::Queued(job.queue(at))),
                    Status::Paused(until) => {
                        shape.push(Part::Paused(job.queue(at)));
                        dues.push(until);
                    }
                    _ => return None,
                }
                sleeper.since = sleeper.since.min(job.position());
            }
            ExecutorState::UserTask(task) => shape.push(Part::Task(element, task.holder.is_some())),
            ExecutorState::Wait(triggers) if triggers.iter().all(|it| it.is_at_rest()) => {
                shape.extend(describe::awaited(cx, at, execution).map(|_| Part::Event(element)));
                shape.extend(event::next_timer(execution).map(|_| Part::Timer));
                for trigger in triggers {
                    shape.extend(trigger.signal().cloned().map(Part::Signal));
                    shape.extend(trigger.is_for_message().then_some(Part::Message));
                    dues.extend(trigger.due());
                }
            }
            ExecutorState::Idle
            | ExecutorState::Scope(_)
            | ExecutorState::CompletedUserTask(_)
            | ExecutorState::FiredGateway(_) => {}
            ExecutorState::Wait(_)
            | ExecutorState::Triggered(_)
            | ExecutorState::PendingThrow(_)
            | ExecutorState::Activation(_)
            | ExecutorState::Dormant(_) => return None,
        }
        sleeper.due = dues.into_iter().chain(sleeper.due).min();
        sleeper.ids.push(id);
    }
    shape.sort_unstable();
    Some((shape, sleeper))
}
