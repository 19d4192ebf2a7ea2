//! An operator's repairs. Each checks all that it needs before its first change.

mod locals;
mod migrate;
mod migrate_code;
mod moves;
mod select;

pub(crate) use self::locals::unread_variables;
pub(crate) use self::moves::{check_start_point, open_towards};
use crate::executor::task::job::Status;
use crate::executor::{event, iteration};
use crate::machine::output::choice;
use crate::machine::prelude::*;
use crate::{Command, Effect, Failure, IncidentChoice, JobAction, RefusalKind, Repair, TaskAction};

/// Returns how many things it has reached.
pub(crate) fn apply(
    cx: &mut StepContext,
    instance: ExecutionRef,
    repair: Repair,
) -> CommandResult<u64> {
    match repair {
        Repair::SetLocal { step, written, removed, is_exact } => {
            locals::set(cx, instance, &step, (&written, &removed), is_exact)?;
        }
        Repair::Migrate(migration) => migrate::apply(cx, instance, &migration)?,
        Repair::Move { cancel, start, variables, skips_listeners } => {
            moves::apply(cx, instance, &cancel, start, &variables, skips_listeners)?
        }
        Repair::Suspend | Repair::Activate if instance.id != Id::ROOT => {
            let root = cx.tree.instance_id(Id::ROOT).short();
            let message =
                format!("a called instance is suspended and activated with its root, {root}");
            return Err(RefusalKind::Invalid.because(message));
        }
        Repair::Suspend => set_suspended(cx, true)?,
        Repair::Activate => set_suspended(cx, false)?,
        Repair::SetTimer { step, due } => {
            let at = select::one(cx, instance, &step, |it| event::next_timer(it).is_some())?;
            let no_timer =
                || RefusalKind::Invalid.because(format!("`{}` has no timer set", at.node.id));
            let (index, _) = event::next_timer(cx.tree.get(at.id)?).ok_or_else(no_timer)?;
            event::move_timer(cx, at, index, due.unwrap_or(cx.now))?;
        }
        Repair::SkipFailed(choice) => return skip_failed(cx, instance, &choice),
        Repair::RetryTolerated { step, ordinal } => {
            let at = select::one(cx, instance, &step, |it| it.activation().is_ok())?;
            return iteration::repair::retry_tolerated(cx, at, ordinal);
        }
    }
    Ok(1)
}

/// Skips the iteration around each incident: of the activity that the choice names, or else the
/// nearest.
fn skip_failed(
    cx: &mut StepContext,
    instance: ExecutionRef,
    choice: &IncidentChoice,
) -> CommandResult<u64> {
    let is_named = |activity: Id| {
        choice.token.is_some_and(|token| token.0.local == activity)
            || cx.locate(activity).is_ok_and(|at| choice.element.as_ref() == Some(&at.node.id))
    };
    let chosen = choice::chosen_incidents(cx.read(), choice);
    let inside = chosen.filter(|failed| cx.tree.lineage(*failed).any(|(id, _)| id == instance.id));
    let iterations = inside.filter_map(|failed| {
        let around = || iteration::inspect::enclosing_iterations(cx.tree, failed);
        around().find(|(activity, _)| is_named(*activity)).or_else(|| around().next())
    });
    let mut iterations: Vec<_> = iterations.collect();
    // Inner ones go first, while what is around them is still whole.
    iterations.sort_unstable_by_key(|(activity, ordinal)| (std::cmp::Reverse(*activity), *ordinal));
    iterations.dedup();
    if iterations.is_empty() {
        return Err(RefusalKind::Unknown.because("no failed iteration matches"));
    }
    let mut skipped = 0;
    for (activity, ordinal) in iterations {
        match iteration::skip(cx, cx.locate(activity)?, ordinal) {
            // It has completed, and what failed is its activity's reaction to that.
            Err(refusal) if refusal.kind() == RefusalKind::Closed => {}
            outcome => skipped += outcome.map(|()| 1)?,
        }
    }
    Ok(skipped)
}

pub(crate) fn set_suspended(cx: &mut StepContext, is_suspended: bool) -> StepResult {
    if std::mem::replace(&mut cx.overrides.is_suspended, is_suspended) == is_suspended {
        return Ok(());
    }
    process_state::get_mut(cx.tree, Id::ROOT)?.is_suspended = is_suspended;
    cx.indexes.queues.mark_all_changed();
    cx.outputs.effects.extend((!is_suspended).then_some(Effect::Activated));
    emit::summary(cx, cx.locate(Id::ROOT)?)
}

pub(crate) fn set_aside(cx: &mut StepContext, root: ExecutionRef, message: String) -> StepResult {
    set_suspended(cx, true)?;
    incident::open(cx, root.id, Failure::new(message), 1)
}

/// Refuses what would move a suspended instance on, other than an answer to a job that is taken.
pub(crate) fn check_while_suspended(cx: &StepContext, command: &Command) -> CommandResult {
    let is_refused = match command {
        Command::Job(_, _, JobAction::SetRetries(_) | JobAction::SetPriority(_)) => false,
        Command::Job(id, ..) => {
            let job = cx.tree.find(id.0.local).and_then(|it| it.job().ok());
            !job.is_some_and(|job| matches!(job.status, Status::Locked(_) | Status::Running(_)))
        }
        Command::Task(_, _, action) => !matches!(action, TaskAction::Assign(_)),
        Command::Deliver { .. } | Command::Receive(..) | Command::Signal(..) => true,
        Command::Repair(_, repair) => matches!(**repair, Repair::SetTimer { due: None, .. }),
        _ => false,
    };
    let root = cx.tree.instance_id(Id::ROOT);
    let refusal = || RefusalKind::Closed.because(format!("instance {root} is suspended"));
    if is_refused { Err(refusal()) } else { Ok(()) }
}
