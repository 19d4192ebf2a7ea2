//! Waiting for messages, signals, times and conditions.
//!
//! A token on a catch event or a receive task and a listener that guards its parent wait in the
//! same way. They differ only in what happens afterwards.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use thresher_data_plane::{Map, Name};
use thresher_model::{Alarm, Event, Formula, Message, NodeId, Position, Trigger, Work as Declared};

use super::propagate;
use crate::id::Id;
use crate::machine::agenda::Lane;
use crate::machine::commands::Verdict;
use crate::machine::execution::is_default;
use crate::machine::executor::Executor;
use crate::machine::read::{Reader, blame};
use crate::machine::{At, Execution, Fate, Fault, Phase, Role, Run, State, Step, Work, lifecycle};
use crate::view::report;
use crate::{Effect, RefusalKind, Subscription, TokenState, WaitId, flow};

/// One trigger of a wait, as it was evaluated. A wait's hooks are in the order of its triggers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hook {
    on: On,
    #[serde(default, skip_serializing_if = "is_default")]
    hit: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum On {
    Message(Name, Option<Name>),
    Signal(Name),
    Timer(Alarm),
    /// Whether it held at the last test. It fires when it comes to hold.
    Condition(bool),
    /// A trigger that is looked up when it is thrown, or a timer with no ring left.
    Nothing,
}

/// A message or a signal, by name.
#[derive(Clone, Copy)]
pub(crate) enum Named<'a> {
    Message(&'a str),
    Signal(&'a str),
}

impl Hook {
    fn awaits(&self, thrown: Named<'_>) -> bool {
        match (&self.on, thrown) {
            (On::Message(name, _), Named::Message(thrown))
            | (On::Signal(name), Named::Signal(thrown)) => !self.hit && name == thrown,
            _ => false,
        }
    }
}

fn is_awaited(trigger: &Trigger) -> bool {
    use Trigger::{Conditional, Message, Signal, Timer};
    matches!(trigger, Message(_) | Signal(_) | Timer(_) | Conditional(_))
}

/// Whether a token that enters this event stays there.
pub(crate) fn waits(event: &Event) -> bool {
    event.position == Position::Catch && event.triggers.iter().any(is_awaited)
}

/// Gives `at` a listener for each of these nodes that needs one, and says whether any did.
pub(crate) fn listen(run: &mut Run<'_>, at: At<'_>, nodes: &[NodeId]) -> Step<bool> {
    let mut any = false;
    for &node in nodes {
        let declared = &at.process[node];
        if declared.activity().is_some() || declared.triggers().iter().any(is_awaited) {
            let (listener, effort) =
                (Execution::new(node, Role::Listener, Phase::Starting), run.cause);
            run.spawn(at.id, Execution { effort, ..listener }, Lane::Normal)?;
            any = true;
        }
    }
    Ok(any)
}

/// Whether one of an execution's listeners has yet to be armed. Nothing that the listener guards
/// starts until then.
pub(crate) fn is_unarmed(state: &State, id: Id) -> bool {
    let mut listeners = state.tree.children(id).take_while(|(_, it)| it.role == Role::Listener);
    listeners.any(|(_, listener)| listener.phase == Phase::Starting)
}

/// Whether a token must wait for an event sub-process of its scope to be armed.
pub(crate) fn scope_is_unarmed(state: &State, token: At<'_>) -> bool {
    let has_listeners = |scope: NodeId| !token.process[scope].container.event_starts.is_empty();
    token.role == Role::Token
        && token.node.parent.is_some_and(has_listeners)
        && token.parent.is_some_and(|scope| is_unarmed(state, scope))
}

/// Gives a turn to the activity, or the scope's tokens, that waited for the last listener.
fn release_guarded(run: &mut Run<'_>, guarded: Id) -> Step {
    if is_unarmed(run, guarded) {
        return Ok(());
    }
    if run.tree.get(guarded)?.phase == Phase::Starting {
        return run.schedule(guarded, Lane::Normal);
    }
    let waiting = run.tree.children(guarded).filter(|(_, child)| {
        child.turn.is_none() && matches!(child.phase, Phase::Entering | Phase::Finishing)
    });
    let waiting: Vec<_> = waiting.map(|(id, _)| id).collect();
    waiting.into_iter().try_for_each(|id| run.schedule(id, Lane::Normal))
}

pub(crate) struct Catch;

impl Executor for Catch {
    fn start(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        let reader = Reader::new(run.look(), at.id);
        let ons: Vec<On> = match at.node.work() {
            Some(Declared::Receive { message, .. }) => {
                message.iter().map(|it| on_message(&reader, it)).collect::<Step<_>>()?
            }
            _ => at.node.triggers().iter().map(|it| arm(run, &reader, it)).collect::<Step<_>>()?,
        };
        let is_due = |on: &On| matches!(on, On::Timer(alarm) if alarm.due() <= run.now);
        let hooks: Vec<_> = ons.into_iter().map(|on| Hook { hit: is_due(&on), on }).collect();
        let count = hooks.len();
        run.tree.edit(at.id)?.work = Work::Catch(hooks);
        (0..count).try_for_each(|index| set_indexed(run, at, index, true))?;
        if at.role == Role::Listener {
            release_guarded(run, at.parent()?)?;
        }
        if at.node.triggers().is_empty() { Ok(()) } else { run.schedule(at.id, Lane::Reaction) }
    }

    fn resume(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        test_conditions(run, at)?;
        let hooks = hooks(run, at.id)?;
        let is_served = |hook: &Hook| hook.hit || matches!(hook.on, On::Nothing);
        if hooks.iter().any(|hook| hook.hit) && (!needs_all(at) || hooks.iter().all(is_served)) {
            return happen(run, at);
        }
        Ok(())
    }

    fn awaits(&self) -> TokenState {
        TokenState::Waiting
    }

    fn cancel(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        let count = hooks(run, at.id).map_or(0, <[Hook]>::len);
        (0..count).try_for_each(|index| set_indexed(run, at, index, false))
    }
}

/// Stays until one of the events behind it happens.
pub(crate) struct EventGateway;

impl Executor for EventGateway {
    fn start(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        let targets: Vec<_> =
            at.node.outgoing.iter().map(|edge| at.process[*edge].target).collect();
        listen(run, at, &targets).map(drop)
    }

    fn awaits(&self) -> TokenState {
        TokenState::Waiting
    }
}

fn hooks<'r>(run: &'r Run<'_>, id: Id) -> Step<&'r [Hook]> {
    if let Work::Catch(hooks) = &run.tree.get(id)?.work { Ok(hooks) } else { Err(Fault::Gone) }
}

fn hook_mut<'r>(run: &'r mut Run<'_>, id: Id, index: usize) -> Step<&'r mut Hook> {
    let Work::Catch(hooks) = &mut run.tree.edit(id)?.work else { return Err(Fault::Gone) };
    hooks.get_mut(index).ok_or(Fault::Gone)
}

fn on_message(reader: &Reader<'_>, message: &Message) -> Step<On> {
    let key = message.key.as_ref().map(|key| reader.name("correlation key", key)).transpose()?;
    Ok(On::Message(reader.name("message name", &message.name)?, key))
}

fn arm(run: &Run<'_>, reader: &Reader<'_>, trigger: &Trigger) -> Step<On> {
    Ok(match trigger {
        Trigger::Message(message) => on_message(reader, message)?,
        Trigger::Signal(name) => On::Signal(reader.name("signal name", name)?),
        Trigger::Timer(timer) => {
            let alarm = timer.kind.first(&reader.value("timer", &timer.formula)?, run.now);
            alarm.map_err(|why| blame("timer", &timer.formula, why))?.map_or(On::Nothing, On::Timer)
        }
        // A condition that cannot be evaluated is not armed.
        Trigger::Conditional(condition) => {
            holds(reader, condition).map(|_| On::Condition(false))?
        }
        _ => On::Nothing,
    })
}

/// A listener may wait again once it has reacted. Its subscription stands meanwhile, or the host
/// could find no receiver for the next message.
fn outlasts_a_hit(at: At<'_>, hook: &Hook) -> bool {
    at.role == Role::Listener && matches!(hook.on, On::Message(..)) && !needs_all(at)
}

fn needs_all(at: At<'_>) -> bool {
    at.node.event().is_some_and(|event| event.parallel)
}

/// Enters a hook in the index of its kind, or takes it out, unless a hit has done that.
fn set_indexed(run: &mut Run<'_>, at: At<'_>, index: usize, is_waiting: bool) -> Step {
    let hook = hooks(run, at.id)?.get(index).filter(|it| !it.hit || outlasts_a_hit(at, it));
    let Some(Hook { on, .. }) = hook.cloned() else { return Ok(()) };
    let state = &mut *run.state;
    match (on, at.node.triggers().get(index)) {
        (On::Message(name, key), _) => {
            let (wait, instance) =
                (WaitId(state.global_id(at.id)), state.instance_id(at.home.scope));
            let effect = if is_waiting { Effect::Subscribe } else { Effect::Unsubscribe };
            state.effects.push(effect(Subscription { wait, instance, name, key }));
        }
        (On::Signal(name), _) => state.signals.set(&name, at.id, is_waiting),
        (On::Timer(alarm), _) => {
            let entry = (alarm.due(), at.id);
            let _ =
                if is_waiting { state.timers.insert(entry) } else { state.timers.remove(&entry) };
        }
        (On::Condition(_), Some(Trigger::Conditional(condition))) => {
            state.watchers.set(&state.tree, at.id, condition, is_waiting);
        }
        _ => {}
    }
    Ok(())
}

/// Enters all of a restored wait's hooks in their indexes.
pub(crate) fn reindex(run: &mut Run<'_>, at: At<'_>) -> Step {
    (0..hooks(run, at.id)?.len()).try_for_each(|index| set_indexed(run, at, index, true))
}

/// A trigger has come. The wait reacts at its next turn.
fn hit(run: &mut Run<'_>, at: At<'_>, index: usize, payload: &Map) -> Step {
    if !hooks(run, at.id)?.get(index).is_some_and(|hook| outlasts_a_hit(at, hook)) {
        set_indexed(run, at, index, false)?;
    }
    hook_mut(run, at.id, index)?.hit = true;
    let effort = run.cause;
    let execution = run.tree.edit(at.id)?;
    execution.effort = effort;
    if execution.carried.is_empty() {
        execution.carried = payload.clone();
    } else {
        payload
            .iter()
            .for_each(|(name, value)| execution.carried.insert(name.clone(), value.clone()));
    }
    run.schedule(at.id, Lane::Reaction)
}

/// Hits the hooks that await a message or a signal, and says whether there was one.
pub(super) fn hit_named(
    run: &mut Run<'_>,
    at: At<'_>,
    thrown: Named<'_>,
    payload: &Map,
) -> Step<bool> {
    let mut any = false;
    while let Some(index) = hooks(run, at.id)?.iter().position(|hook| hook.awaits(thrown)) {
        hit(run, at, index, payload)?;
        any = true;
    }
    Ok(any)
}

fn holds(reader: &Reader<'_>, condition: &Formula) -> Step<bool> {
    match condition.test(reader) {
        Err(error) if error.is_unset() => Ok(false),
        outcome => outcome.map_err(|error| blame("condition", condition, error)),
    }
}

fn test_conditions(run: &mut Run<'_>, at: At<'_>) -> Step {
    for (index, trigger) in at.node.triggers().iter().enumerate() {
        let (Trigger::Conditional(condition), Some(&Hook { on: On::Condition(held), hit: false })) =
            (trigger, hooks(run, at.id)?.get(index))
        else {
            continue;
        };
        let holds = holds(&Reader::new(run.look(), at.id), condition)?;
        if holds != held {
            hook_mut(run, at.id, index)?.on = On::Condition(holds);
        }
        if holds && !held {
            hit(run, at, index, &Map::new())?;
        }
    }
    Ok(())
}

/// The wait is over.
fn happen(run: &mut Run<'_>, at: At<'_>) -> Step {
    if at.role != Role::Listener {
        Catch.cancel(run, at)?;
        run.tree.edit(at.id)?.work = Work::Idle;
        return lifecycle::finish(run, at);
    }
    lifecycle::check_budget(run, run.cause)?;
    let payload = std::mem::take(&mut run.tree.edit(at.id)?.carried);
    let host = run.at(at.parent()?)?;
    if host.node.gateway().is_some() {
        report::completed(run, host);
        flow::branch_off(run, host, at.node_id, payload)?;
        return lifecycle::retire(run, host);
    }
    if propagate::catch(run, host, at.node_id, payload)? { Ok(()) } else { rearm(run, at) }
}

fn rearm(run: &mut Run<'_>, at: At<'_>) -> Step {
    let now = run.now;
    for index in 0..hooks(run, at.id)?.len() {
        if hook_mut(run, at.id, index)?.hit {
            // A subscription that has stood goes to the back of the line.
            set_indexed(run, at, index, false)?;
            let hook = hook_mut(run, at.id, index)?;
            hook.hit = false;
            if let On::Timer(alarm) = &hook.on {
                hook.on = alarm.next(now).map_or(On::Nothing, On::Timer);
            }
            set_indexed(run, at, index, true)?;
        }
    }
    Ok(())
}

/// One of the wait's timers is due.
pub(crate) fn ring(run: &mut Run<'_>, at: At<'_>) -> Step {
    let now = run.now;
    let is_due = |hook: &Hook| !hook.hit && matches!(&hook.on, On::Timer(it) if it.due() <= now);
    while let Some(index) = hooks(run, at.id)?.iter().position(is_due) {
        hit(run, at, index, &Map::new())?;
    }
    Ok(())
}

pub(crate) fn deliver(run: &mut Run<'_>, at: At<'_>, name: &str, payload: Map) -> Verdict {
    if hit_named(run, at, Named::Message(name), &payload)? {
        return Ok(());
    }
    Err(RefusalKind::Closed.because(format!("`{}` does not await `{name}`", at.node.id)))
}

/// Ends a receive task's wait as its message would.
pub(crate) fn receive(run: &mut Run<'_>, at: At<'_>, results: Map) -> Verdict {
    if at.node.activity().is_none() {
        let message = format!("`{}` is an event, which only its trigger can end", at.node.id);
        return Err(RefusalKind::Invalid.because(message));
    }
    if hooks(run, at.id)?.is_empty() {
        run.tree.edit(at.id)?.work = Work::Catch(vec![Hook { on: On::Nothing, hit: false }]);
    }
    Ok(hit(run, at, 0, &results)?)
}

/// Offers a message or a signal to an activity's own boundary events, which react at once.
/// Says whether one took it.
pub(crate) fn catch_on_boundary(
    run: &mut Run<'_>,
    host: Id,
    thrown: Named<'_>,
    payload: &Map,
) -> Step<bool> {
    let listeners = run.tree.children(host).take_while(|(_, child)| child.role == Role::Listener);
    let listeners = listeners.filter(|(_, child)| matches!(child.work, Work::Catch(_)));
    let mut caught = false;
    for id in listeners.map(|(id, _)| id).collect::<SmallVec<[Id; 4]>>() {
        let is_spent = caught && matches!(thrown, Named::Message(_));
        if is_spent || run.tree.get(host)?.fate != Fate::Live {
            break;
        }
        let listener = run.at(id)?;
        if hit_named(run, listener, thrown, payload)? {
            Catch.resume(run, listener)?;
            caught = true;
        }
    }
    Ok(caught)
}

/// Hits the outermost listener around a thrower that awaits a message under just this key, and
/// says whether there was one.
pub(super) fn hit_around(
    run: &mut Run<'_>,
    thrower: Id,
    (name, key): (&Name, Option<&Name>),
    payload: &Map,
) -> Step<bool> {
    let awaits = |hook: &Hook| matches!(&hook.on, On::Message(own, its) if !hook.hit && own == name && its.as_ref() == key);
    let hook_of = |(id, listener): (Id, &Execution)| match &listener.work {
        Work::Catch(hooks) if listener.fate == Fate::Live && listener.is_free() => {
            Some((id, hooks.iter().position(awaits)?))
        }
        _ => None,
    };
    let around = run.tree.lineage(thrower).filter_map(|(host, _)| {
        run.tree.children(host).take_while(|(_, it)| it.role == Role::Listener).find_map(hook_of)
    });
    let Some((listener, index)) = around.last() else { return Ok(false) };
    hit(run, run.at(listener)?, index, payload).map(|()| true)
}
