//! An operator's change of one variable, which a retry of its step keeps.

use thresher_data_plane::{Hold, Name, Value};

use super::event;
use crate::machine::prelude::*;

/// `None` removes the variable.
pub(super) fn mend(
    cx: &mut StepContext,
    holder: Id,
    name: &Name,
    value: Option<Value>,
) -> StepResult {
    let frame = cx.tree.edit_frame(holder, name)?;
    match (&value, frame.slot(name).map(|slot| slot.hold)) {
        (None, hold) if hold != Some(Hold::Pinned) => drop(frame.remove(name)),
        _ => {
            let slot = frame.entry(name, Hold::Own);
            (slot.value, slot.mark) = (value.clone(), None);
        }
    }
    if !matches!(cx.tree.get(holder)?.role, Role::Process(_)) {
        let mended = &mut cx.tree.edit(holder)?.operator_changes.get_or_insert_default().mended;
        mended.retain(|(earlier, _)| earlier != name);
        mended.push((name.clone(), value));
    }
    event::notify_conditions(cx, name, holder, None, thresher_model::VariableEvent::Update)
}
