//! Waiting for messages, signals, times and conditions.
//!
//! A token on a catch event or a receive task and a listener that guards its parent wait in the
//! same way. They differ only in what happens afterwards.

use smallvec::SmallVec;
use thresher_data_plane::{Map, Name, Timestamp, Value};
use thresher_model::{Alarm, Message, NodeId, Timer, Trigger, Work};

use super::condition::{holds, test_conditions};
use super::propagate;
use super::trigger::{ArmedTrigger, Awaiting, NamedEvent};
use crate::executor::flow;
use crate::machine::prelude::*;
use crate::{Effect, RefusalKind, Subscription, TokenState, WaitId};

/// Whether a catch has to subscribe to a trigger. The others are looked up when they are thrown.
pub(crate) fn is_awaited(trigger: &Trigger) -> bool {
    use Trigger::{Cancel, Compensation, Conditional, Error, Escalation, Link};
    use Trigger::{Signal, Terminate, Timer};
    match trigger {
        Trigger::Message(_) | Signal(_) | Timer(_) | Conditional(_) => true,
        Error(_) | Escalation(_) | Cancel | Compensation { .. } | Link(_) | Terminate => false,
    }
}

/// Gives `at` a listener for each of these nodes that needs one, and says whether any did.
pub(crate) fn listen(cx: &mut StepContext, at: ExecutionRef, nodes: &[NodeId]) -> StepResult<bool> {
    let mut any = false;
    for &node in nodes {
        let declared = &at.process[node];
        if declared.activity().is_some() || declared.triggers().iter().any(is_awaited) {
            let (listener, step_count) =
                (Execution::new(node, Role::Listener, Phase::Starting), cx.cause);
            cx.spawn(at.id, Execution { step_count, ..listener }, Priority::Normal)?;
            any = true;
        }
    }
    Ok(any)
}

/// Whether one of an execution's listeners has yet to be armed. Nothing that the listener guards
/// starts until then.
pub(crate) fn is_unarmed(tree: &Tree, id: Id) -> bool {
    let mut listeners = tree.children(id).take_while(|(_, it)| it.role == Role::Listener);
    listeners.any(|(_, listener)| listener.phase == Phase::Starting)
}

/// Whether a token must wait for an event sub-process of its scope to be armed.
pub(crate) fn scope_is_unarmed(tree: &Tree, token: ExecutionRef) -> bool {
    let has_listeners = |scope: NodeId| !token.process[scope].container.event_starts.is_empty();
    token.role == Role::Token
        && token.node.parent.is_some_and(has_listeners)
        && token.parent.is_some_and(|scope| is_unarmed(tree, scope))
}

/// Schedules the activity, or the scope's tokens, that waited for the last listener.
pub(crate) fn release_guarded(cx: &mut StepContext, guarded: Id) -> StepResult {
    if is_unarmed(cx.tree, guarded) {
        return Ok(());
    }
    if cx.tree.get(guarded)?.phase == Phase::Starting {
        return cx.schedule(guarded, Priority::Normal);
    }
    let waiting = cx.tree.children(guarded).filter(|(_, child)| {
        child.scheduled.is_none() && matches!(child.phase, Phase::Entering | Phase::Committing)
    });
    let waiting: Vec<_> = waiting.map(|(id, _)| id).collect();
    waiting.into_iter().try_for_each(|id| cx.schedule(id, Priority::Normal))
}

pub(crate) struct CatchEvent;

impl Executor for CatchEvent {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let evaluator = cx.evaluator(at.id);
        let awaited: Vec<Awaiting> = match at.node.work() {
            Some(Work::Receive { message, .. }) => {
                message.iter().map(|it| on_message(&evaluator, it)).collect::<StepResult<_>>()?
            }
            _ => at
                .node
                .triggers()
                .iter()
                .map(|it| arm(cx, at, &evaluator, it))
                .collect::<StepResult<_>>()?,
        };
        let started = if at.role == Role::Listener { at.parent()? } else { at.id };
        let points = cx.tree.get(started)?.start_points();
        let moved_to = points.iter().find_map(|point| point.due.get(&at.node.id).copied());
        let triggers = awaited.into_iter().map(|on| ArmedTrigger { on, fired: false, moved_to });
        let mut triggers: Vec<_> = triggers.collect();
        triggers.iter_mut().for_each(|it| it.fired = it.due().is_some_and(|due| due <= cx.now));
        let count = triggers.len();
        cx.tree.edit(at.id)?.state = ExecutorState::Wait(triggers);
        (0..count).try_for_each(|index| set_indexed(cx, at, index, true))?;
        if at.role == Role::Listener {
            release_guarded(cx, at.parent()?)?;
        }
        if at.node.triggers().is_empty() { Ok(()) } else { cx.schedule(at.id, Priority::Reaction) }
    }

    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        test_conditions(cx, at)?;
        let triggers = cx.tree.get(at.id)?.triggers()?;
        let is_served = |armed: &ArmedTrigger| armed.fired || matches!(armed.on, Awaiting::Nothing);
        if triggers.iter().any(|armed| armed.fired)
            && (!needs_all(at) || triggers.iter().all(is_served))
        {
            return react(cx, at);
        }
        Ok(())
    }

    fn awaits(&self) -> TokenState {
        TokenState::Waiting
    }

    fn cancel(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        set_waiting(cx, at, false)
    }
}

/// Stays until one of the events behind it happens.
pub(crate) struct EventGateway;

impl Executor for EventGateway {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let targets: Vec<_> =
            at.node.outgoing.iter().map(|edge| at.process[*edge].target).collect();
        listen(cx, at, &targets).map(drop)
    }

    fn awaits(&self) -> TokenState {
        TokenState::Waiting
    }
}

pub(super) fn trigger_mut(tree: &mut Tree, id: Id, index: usize) -> StepResult<&mut ArmedTrigger> {
    tree.edit(id)?.triggers_mut()?.get_mut(index).ok_or(broken("a wait lacks a trigger"))
}

fn on_message(evaluator: &Evaluator, message: &Message) -> StepResult<Awaiting> {
    let key = message.key.as_ref().map(|key| evaluator.name("correlation key", key)).transpose()?;
    Ok(Awaiting::Message(evaluator.name("message name", &message.name)?, key))
}

fn on_timer_value(
    cx: &StepContext,
    at: ExecutionRef,
    timer: &Timer,
    value: &Value,
) -> Result<Awaiting, String> {
    if let Some(alarm) = timer.first(value, cx.now, cx.env.zone)? {
        return Ok(Awaiting::Timer(alarm));
    }
    if at.role != Role::Listener && Timer::has_ended(value, cx.now, cx.env.zone) {
        return Ok(Awaiting::Timer(Alarm::once(cx.now)));
    }
    // `R${n}/P1D`, or an end that has passed, may ask for no reminder. A token would wait for ever.
    let is_computed_cron = timer.formula.as_constant().is_none()
        && value.as_str().is_some_and(|cycle| !cycle.trim_start().starts_with('R'));
    if at.role != Role::Listener || is_computed_cron {
        return Err("its cycle can never ring".to_owned());
    }
    Ok(Awaiting::Nothing)
}

fn arm(
    cx: &StepContext,
    at: ExecutionRef,
    evaluator: &Evaluator,
    trigger: &Trigger,
) -> StepResult<Awaiting> {
    Ok(match trigger {
        Trigger::Message(message) => on_message(evaluator, message)?,
        Trigger::Signal(name) => Awaiting::Signal(evaluator.name("signal name", name)?),
        Trigger::Timer(timer) => {
            on_timer_value(cx, at, timer, &evaluator.value("timer", &timer.formula)?)
                .map_err(|why| expression_error("timer", &timer.formula, why))?
        }
        Trigger::Conditional(condition) if !condition.callees().is_empty() => {
            Awaiting::Condition(false)
        }
        // A condition that cannot be evaluated is not armed.
        Trigger::Conditional(condition) => {
            holds(evaluator, condition).map(|_| Awaiting::Condition(false))?
        }
        _ => Awaiting::Nothing,
    })
}

/// A listener may wait again once it has reacted. Its subscription stands meanwhile, or the host
/// could find no receiver for the next message.
fn stays_subscribed(at: ExecutionRef, armed: &ArmedTrigger) -> bool {
    at.role == Role::Listener && matches!(armed.on, Awaiting::Message(..)) && !needs_all(at)
}

fn needs_all(at: ExecutionRef) -> bool {
    at.node.event().is_some_and(|event| event.parallel)
}

/// Adds a trigger to the index of its kind or removes it, unless firing has removed it.
fn set_indexed(
    cx: &mut StepContext,
    at: ExecutionRef,
    index: usize,
    is_waiting: bool,
) -> StepResult {
    let armed = cx
        .tree
        .get(at.id)?
        .triggers()?
        .get(index)
        .filter(|it| !it.fired || stays_subscribed(at, it));
    let due = armed.and_then(ArmedTrigger::due);
    let Some(ArmedTrigger { on, .. }) = armed.cloned() else { return Ok(()) };
    match (on, at.node.triggers().get(index)) {
        (Awaiting::Message(name, key), _) => {
            let (wait, instance) =
                (WaitId(cx.tree.global_id(at.id)), cx.tree.instance_id(at.enclosing.instance));
            let effect = if is_waiting { Effect::Subscribe } else { Effect::Unsubscribe };
            cx.outputs.effects.push(effect(Subscription {
                wait,
                definition: at.enclosing.definition,
                instance,
                name,
                key,
            }));
        }
        (Awaiting::Signal(name), _) => cx.indexes.signals.set(&name, at.id, is_waiting),
        (Awaiting::Timer(alarm), _) => {
            let entry = (due.unwrap_or(alarm.due()), at.id);
            let _ = if is_waiting {
                cx.indexes.timers.insert(entry)
            } else {
                cx.indexes.timers.remove(&entry)
            };
        }
        (Awaiting::Condition(_), Some(Trigger::Conditional(condition))) => {
            let watch = at.node.event().and_then(|event| event.watch.as_ref());
            let names = watch.map_or(condition.reads(), |watch| watch.variables.as_deref());
            cx.indexes.conditions.set(cx.tree, at.id, names, is_waiting);
        }
        _ => {}
    }
    Ok(())
}

/// Subscribes to a wait's triggers, or ends that.
pub(crate) fn set_waiting(cx: &mut StepContext, at: ExecutionRef, is_waiting: bool) -> StepResult {
    let count = cx.tree.get(at.id)?.triggers().map_or(0, <[_]>::len);
    (0..count).try_for_each(|index| set_indexed(cx, at, index, is_waiting))
}

/// Adds a wait's triggers to this crate's indexes, or removes them. Its subscriptions stand.
pub(crate) fn set_resident(
    cx: &mut StepContext,
    at: ExecutionRef,
    is_resident: bool,
) -> StepResult {
    let effects = cx.outputs.effects.len();
    set_waiting(cx, at, is_resident)?;
    cx.outputs.effects.truncate(effects);
    Ok(())
}

/// A trigger has occurred. The wait reacts at its next step.
pub(super) fn fire(
    cx: &mut StepContext,
    at: ExecutionRef,
    index: usize,
    payload: &Map,
) -> StepResult {
    if !cx.tree.get(at.id)?.triggers()?.get(index).is_some_and(|armed| stays_subscribed(at, armed))
    {
        set_indexed(cx, at, index, false)?;
    }
    trigger_mut(cx.tree, at.id, index)?.fired = true;
    let step_count = cx.cause;
    let execution = cx.tree.edit(at.id)?;
    execution.step_count = step_count;
    if execution.payload.is_empty() {
        execution.payload = payload.clone();
    } else {
        payload
            .iter()
            .for_each(|(name, value)| execution.payload.insert(name.clone(), value.clone()));
    }
    cx.schedule(at.id, Priority::Reaction)
}

/// Fires the triggers that await a message or a signal, and says whether there was one.
pub(super) fn fire_named(
    cx: &mut StepContext,
    at: ExecutionRef,
    thrown: NamedEvent,
    payload: &Map,
) -> StepResult<bool> {
    let mut any = false;
    while let Some(index) =
        cx.tree.get(at.id)?.triggers()?.iter().position(|armed| armed.awaits(thrown))
    {
        fire(cx, at, index, payload)?;
        any = true;
    }
    Ok(any)
}

/// The wait is over.
fn react(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if at.role != Role::Listener {
        CatchEvent.cancel(cx, at)?;
        cx.tree.edit(at.id)?.state = ExecutorState::Idle;
        return lifecycle::finish(cx, at);
    }
    lifecycle::check_budget(cx, cx.cause)?;
    let payload = std::mem::take(&mut cx.tree.edit(at.id)?.payload);
    let guarded = cx.locate(at.parent()?)?;
    if guarded.node.gateway().is_some() {
        emit::completed(cx, guarded);
        flow::fork_at_event(cx, guarded, at.node_id, payload)?;
        return lifecycle::remove_or_keep(cx, guarded);
    }
    if propagate::catch(cx, guarded, at.node_id, payload)? { Ok(()) } else { rearm(cx, at) }
}

fn rearm(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let (now, zone) = (cx.now, cx.env.zone);
    for index in 0..cx.tree.get(at.id)?.triggers()?.len() {
        if trigger_mut(cx.tree, at.id, index)?.fired {
            // A subscription that has stood goes to the back of the line.
            set_indexed(cx, at, index, false)?;
            let armed = trigger_mut(cx.tree, at.id, index)?;
            (armed.fired, armed.moved_to) = (false, None);
            if let Awaiting::Timer(alarm) = &armed.on {
                armed.on = alarm.next(now, zone).map_or(Awaiting::Nothing, Awaiting::Timer);
            }
            set_indexed(cx, at, index, true)?;
        }
    }
    Ok(())
}

/// One of the wait's timers is due.
pub(crate) fn on_timer(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let now = cx.now;
    let is_due = |armed: &ArmedTrigger| !armed.fired && armed.due().is_some_and(|due| due <= now);
    while let Some(index) = cx.tree.get(at.id)?.triggers()?.iter().position(is_due) {
        fire(cx, at, index, &Map::new())?;
    }
    Ok(())
}

/// The position and the time of the timer of a wait that rings first.
pub(crate) fn next_timer(wait: &Execution) -> Option<(usize, Timestamp)> {
    let waiting = wait.triggers().ok()?.iter().enumerate().filter(|(_, armed)| !armed.fired);
    waiting.filter_map(|(index, armed)| Some((index, armed.due()?))).min_by_key(|(_, due)| *due)
}

pub(crate) fn move_timer(
    cx: &mut StepContext,
    at: ExecutionRef,
    index: usize,
    due: Timestamp,
) -> StepResult {
    set_indexed(cx, at, index, false)?;
    trigger_mut(cx.tree, at.id, index)?.moved_to = Some(due);
    set_indexed(cx, at, index, true)
}

pub(crate) fn deliver(
    cx: &mut StepContext,
    at: ExecutionRef,
    name: &str,
    payload: Map,
) -> CommandResult {
    let is_wait = cx.tree.get(at.id)?.triggers().is_ok();
    if is_wait && fire_named(cx, at, NamedEvent::Message(name), &payload)? {
        return Ok(());
    }
    Err(RefusalKind::Closed.because(format!("`{}` does not await `{name}`", at.node.id)))
}

/// Ends a receive task's wait as its message would.
pub(crate) fn receive(cx: &mut StepContext, at: ExecutionRef, results: Map) -> CommandResult {
    if at.node.activity().is_none() {
        let message = format!("`{}` is an event, which only its trigger can end", at.node.id);
        return Err(RefusalKind::Invalid.because(message));
    }
    let Ok(triggers) = cx.tree.get(at.id)?.triggers() else {
        return Err(RefusalKind::Closed.because(format!("`{}` awaits no message", at.node.id)));
    };
    if triggers.is_empty() {
        cx.tree.edit(at.id)?.state = ExecutorState::Wait(vec![ArmedTrigger {
            on: Awaiting::Nothing,
            fired: false,
            moved_to: None,
        }]);
    }
    Ok(fire(cx, at, 0, &results)?)
}

/// Offers a message or a signal to an activity's own boundary events, which react at once.
/// Says whether one took it.
pub(crate) fn catch_on_boundary(
    cx: &mut StepContext,
    guarded: Id,
    thrown: NamedEvent,
    payload: &Map,
) -> StepResult<bool> {
    let listeners = cx.tree.children(guarded).take_while(|(_, child)| child.role == Role::Listener);
    let listeners = listeners.filter(|(_, child)| matches!(child.state, ExecutorState::Wait(_)));
    let mut caught = false;
    for id in listeners.map(|(id, _)| id).collect::<SmallVec<[Id; 4]>>() {
        let is_spent = caught && matches!(thrown, NamedEvent::Message(_));
        if is_spent || cx.tree.get(guarded)?.teardown != Teardown::None {
            break;
        }
        let listener = cx.locate(id)?;
        if fire_named(cx, listener, thrown, payload)? {
            CatchEvent.resume(cx, listener)?;
            caught = true;
        }
    }
    Ok(caught)
}

/// Fires the outermost listener around a thrower that awaits a message under exactly this key, and
/// says whether there was one.
pub(super) fn fire_enclosing(
    cx: &mut StepContext,
    thrower: Id,
    (name, key): (&Name, Option<&Name>),
    payload: &Map,
) -> StepResult<bool> {
    let awaits = |armed: &ArmedTrigger| matches!(&armed.on, Awaiting::Message(own, its) if !armed.fired && own == name && its.as_ref() == key);
    let trigger_of = |(id, listener): (Id, &Execution)| match &listener.state {
        ExecutorState::Wait(triggers)
            if listener.teardown == Teardown::None && listener.is_runnable() =>
        {
            Some((id, triggers.iter().position(awaits)?))
        }
        _ => None,
    };
    let around = cx.tree.lineage(thrower).filter_map(|(guarded, _)| {
        cx.tree
            .children(guarded)
            .take_while(|(_, it)| it.role == Role::Listener)
            .find_map(trigger_of)
    });
    let Some((listener, index)) = around.last() else { return Ok(false) };
    fire(cx, cx.locate(listener)?, index, payload).map(|()| true)
}
