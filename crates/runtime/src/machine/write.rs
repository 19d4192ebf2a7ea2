//! Values on their way into frames: inputs, results and outputs.

use thresher_data_plane::{Context, Hold, MAX_DEPTH, Map, Name, Value, scope};
use thresher_model::VariableEvent;
use thresher_model::reserved::is_reserved;
use thresher_model::{MAX_NAME, Mapping};

use super::prelude::*;
use crate::executor::event;
use crate::executor::iteration::attribute_value;
use crate::{Effect, Refusal, RefusalKind};

/// Checks variables from outside against the reserved names and the limits.
///
/// # Errors
/// With the first variable that is refused.
pub fn check_variables(variables: &Map) -> Result<(), Refusal> {
    if let Some((name, _)) = variables.iter().find(|(name, _)| is_reserved(name)) {
        let message = format!("the name `{name}` is reserved for the engine");
        return Err(RefusalKind::Invalid.because(message));
    }
    check_sizes(variables)
}

pub(crate) fn check_sizes(variables: &Map) -> Result<(), Refusal> {
    variables.iter().try_for_each(|(name, value)| {
        let fault = match value.check_size() {
            _ if name.len() > MAX_NAME => format!("a name is longer than {MAX_NAME} bytes"),
            Err(error) => format!("variable `{name}`: {error}"),
            Ok(()) if value.has_nested_pages() => {
                format!("variable `{name}`: a paged list cannot be a part of another value")
            }
            Ok(()) => return Ok(()),
        };
        Err(RefusalKind::Invalid.because(fault))
    })
}

/// Results without the engine's own names, which workers send back with their input.
pub(crate) fn without_reserved_names(cx: &StepContext, id: Id, results: Map) -> Map {
    let is_echo = |name: &str| is_reserved(name) || attribute_value(cx.read(), id, name).is_some();
    if !results.iter().any(|(name, _)| is_echo(name)) {
        return results;
    }
    let own = results.iter().filter(|(name, _)| !is_echo(name));
    own.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Writes a name from the frame of `from` outward. An `export` passes what that frame owns.
pub(crate) fn assign(
    cx: &mut StepContext,
    from: ExecutionRef,
    name: &Name,
    value: &Value,
    export: bool,
) -> StepResult {
    let is_store = from.process.declared().stores.contains(name);
    cx.tree.estimate_write(|backlog| backlog.add_shared(value));
    if let Value::Paged(_) = value {
        if is_store {
            let whole = cx.evaluator(from.id).resident(value.clone())?;
            return assign(cx, from, name, &whole, export);
        }
        cx.host.note_pages();
    }
    for landing in scope::landings(cx.tree, from.id, name, export) {
        let mut change = VariableEvent::Update;
        if is_store && landing.at == from.enclosing.instance {
            cx.overrides.store_writes.insert(name.clone(), value.clone());
            cx.outputs.effects.push(Effect::Store(name.clone(), value.clone()));
        } else if !(is_store && landing.hold == Hold::Copy) {
            let slot = cx.tree.edit_frame(landing.at, name)?.entry(name, landing.hold);
            change = if slot.value.is_some() { change } else { VariableEvent::Create };
            (slot.value, slot.mark) = (Some(value.clone()), landing.mark);
        }
        event::notify_conditions(cx, name, landing.at, landing.mark, change)?;
    }
    Ok(())
}

/// Makes a frame hold a name with this value.
pub(crate) fn hold(tree: &mut Tree, id: Id, name: &Name, value: Value) -> StepResult {
    tree.estimate_write(|backlog| backlog.add_shared(&value));
    let slot = tree.edit_frame(id, name)?.entry(name, Hold::Own);
    (slot.value, slot.mark) = (Some(value), None);
    Ok(())
}

/// The value of a mapping's source; `None` where it writes nothing.
fn evaluate(evaluator: &Evaluator, what: &str, mapping: &Mapping) -> StepResult<Option<Value>> {
    let Mapping { target, path, source, .. } = mapping;
    if path.len() > MAX_DEPTH as usize {
        return failed(format!("the {what} `{target}` is nested deeper than {MAX_DEPTH} levels"));
    }
    let value = if path.is_empty() {
        source.evaluate_paged_in(evaluator, evaluator)
    } else {
        source.evaluate_in(evaluator, evaluator)
    };
    match value {
        Err(error) if mapping.optional && error.is_unset() => Ok(None),
        outcome => outcome.map(Some).map_err(|error| mapping_error(what, mapping, error)),
    }
}

fn mapping_error(what: &str, mapping: &Mapping, cause: impl std::fmt::Display) -> StepError {
    expression_error(format!("{what} `{}` from", mapping.target), &mapping.source, cause)
}

/// Gives a mapping's target in `targets` its new value. Where that is a part of the variable and
/// no mapping has written it yet, `old` has the rest.
fn set_target(
    targets: &mut Map,
    what: &str,
    mapping: &Mapping,
    value: Value,
    old: impl FnOnce() -> Option<Value>,
) -> StepResult {
    let value = match &mapping.path[..] {
        [] => value,
        path => with_part(targets.get(&mapping.target).cloned().or_else(old), path, value),
    };
    value.check_size().map_err(|error| mapping_error(what, mapping, error))?;
    targets.insert(mapping.target.clone(), value);
    Ok(())
}

/// Evaluates mappings in order, and returns their targets. Each reads what the first one does,
/// which is `readable` over the execution's variables, with the changes of those before it.
fn evaluate_in_order(
    evaluator: Evaluator,
    what: &str,
    mappings: &[Mapping],
    mut readable: Map,
    old: impl Fn(&Name) -> Option<Value>,
) -> StepResult<Map> {
    let mut targets = Map::new();
    for (index, mapping) in mappings.iter().enumerate() {
        let overlay = |name: &str| readable.get(name).cloned();
        let Some(value) = evaluate(&evaluator.under(&overlay), what, mapping)? else { continue };
        if index + 1 < mappings.len() {
            set_target(&mut readable, what, mapping, value.clone(), || {
                evaluator.get(&mapping.target)
            })?;
        }
        set_target(&mut targets, what, mapping, evaluator.stored(value)?, || old(&mapping.target))?;
    }
    Ok(targets)
}

fn with_part(whole: Option<Value>, path: &[Name], part: Value) -> Value {
    let Some((key, rest)) = path.split_first() else { return part };
    let mut map =
        if let Some(Value::Map(map)) = whole.map(Value::into_plain) { map } else { Map::new() };
    let inner = with_part(map.get(key).cloned(), rest, part);
    map.insert(key.clone(), inner);
    map.into()
}

/// Evaluates mappings whose targets lie elsewhere, so that none reads another's.
pub(crate) fn evaluate_all(
    evaluator: &Evaluator,
    what: &str,
    mappings: &[Mapping],
    mut into: Map,
) -> StepResult<Map> {
    for mapping in mappings {
        if let Some(value) = evaluate(evaluator, what, mapping)? {
            set_target(&mut into, what, mapping, evaluator.stored(value)?, || None)?;
        }
    }
    Ok(into)
}

/// Fills an execution's frame, afresh if it is retried.
pub(crate) fn bind_inputs(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let io = at.node.io();
    let names = io.inputs.iter().map(|it| &it.target).chain(io.data.iter().map(|it| &it.name));
    let operator_changes = cx.tree.edit(at.id)?.operator_changes.as_mut();
    let dropped =
        operator_changes.map(|it| std::mem::take(&mut it.dropped_inputs)).unwrap_or_default();
    for name in names.chain(&dropped) {
        if cx.tree.get(at.id)?.mended(name).is_some() {
            continue;
        }
        match cx.tree.get(at.id)?.frame.slot(name).map(|slot| slot.hold) {
            Some(Hold::Own) => drop(cx.tree.edit_frame(at.id, name)?.remove(name)),
            Some(Hold::Pinned) => {
                let (hooks, parent) = dispatch::parent(cx.read(), at)?;
                let first = hooks.initial_frame(cx.read(), parent, at)?.get(name).cloned();
                cx.tree.edit_frame(at.id, name)?.entry(name, Hold::Pinned).value = first;
            }
            _ => {}
        }
    }
    let frame = &cx.tree.get(at.id)?.frame;
    let (evaluator, held) = (cx.evaluator(at.id), |name: &Name| frame.get(name).cloned());
    let execution = cx.tree.get(at.id)?;
    let unmended: Option<Vec<_>> = execution.operator_changes.as_ref().map(|_| {
        io.inputs.iter().filter(|it| execution.mended(&it.target).is_none()).cloned().collect()
    });
    let inputs = unmended.as_deref().unwrap_or(&io.inputs);
    for (name, value) in evaluate_in_order(evaluator, "input", inputs, Map::new(), held)?.iter() {
        hold(cx.tree, at.id, name, value.clone())?;
    }
    declare_data(cx.tree, at)
}

pub(crate) fn declare_data(tree: &mut Tree, at: ExecutionRef) -> StepResult {
    for data in &at.node.io().data {
        let slot = tree.edit_frame(at.id, &data.name)?.entry(&data.name, Hold::Own);
        if slot.value.is_none() {
            slot.value.clone_from(&data.initial);
        }
    }
    Ok(())
}

/// The values of an element's inputs, which are what it sends.
pub(crate) fn payload(cx: &StepContext, at: ExecutionRef) -> StepResult<Map> {
    let frame = &cx.tree.get(at.id)?.frame;
    let targets = at.node.io().inputs.iter().map(|input| &input.target);
    let values = targets.filter_map(|name| Some((name.clone(), frame.get(name)?.clone())));
    cx.evaluator(at.id).all_resident(values.collect())
}

/// Writes an execution's results and its outputs, all or nothing.
pub(crate) fn commit(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let results = cx.tree.get(at.id)?.payload.clone();
    commit_results(cx, at, &results)?;
    cx.tree.edit(at.id)?.payload = Map::new();
    Ok(())
}

fn commit_results(cx: &mut StepContext, at: ExecutionRef, results: &Map) -> StepResult {
    let io = at.node.io();
    let (evaluator, frame) = (cx.evaluator(at.id), &cx.tree.get(at.id)?.frame);
    // The old value is in the frame where the new one will land, or is a result that lands there.
    let old = |name: &Name| match frame.slot(name).map(|slot| slot.hold) {
        Some(Hold::Pinned) => results.get(name).or(frame.get(name)).cloned(),
        Some(Hold::Own) => scope::read_for_export(cx.tree, at.id, name).cloned(),
        _ => results.get(name).filter(|_| !io.confined).cloned().or_else(|| evaluator.get(name)),
    };
    let outputs = match &io.outputs[..] {
        [] => Map::new(),
        mappings => evaluate_in_order(evaluator, "output", mappings, results.clone(), old)?,
    };
    for (name, value) in results.iter() {
        if is_reserved(name) {
            // Only a behavior event's payload gets here with such a name.
            cx.tree.edit(at.id)?.snapshot.insert(name.clone(), value.clone());
        } else if io.confined {
            hold(cx.tree, at.id, name, value.clone())?;
        } else if io.kept_in_scope.contains(name) {
            let scope = at.parent.filter(|_| at.role == Role::Token).unwrap_or(at.id);
            super::code::hold_and_notify(cx, scope, name, value.clone())?;
        } else {
            drop_undeclared_local(cx.tree, at, name)?;
            assign(cx, at, name, value, false)?;
        }
    }
    outputs.iter().try_for_each(|(name, value)| assign(cx, at, name, value, true))
}

/// A variable that was set on a step from outside, and that its model does not declare, would take
/// the result of its name and end with the step.
fn drop_undeclared_local(tree: &mut Tree, at: ExecutionRef, name: &Name) -> StepResult {
    let (execution, io) = (tree.get(at.id)?, at.node.io());
    let mut declared =
        io.inputs.iter().map(|it| &it.target).chain(io.data.iter().map(|it| &it.name));
    if execution.mended(name).is_some()
        && execution.frame.slot(name).is_some_and(|slot| slot.hold == Hold::Own)
        && !declared.any(|it| it == name)
    {
        tree.edit_frame(at.id, name)?.remove(name);
    }
    Ok(())
}
