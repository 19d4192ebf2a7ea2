//! From the journal to changes of records.

use thresher_data_plane::{Frame, Slot};

use super::blob::Blobs;
use super::{
    EXECUTION, ExecutionRecord, HEADER, Header, LOG, NONCE, OWNER, SlotRecord, VARIABLE, VERSION,
    encode, key, put, record_counts,
};
use crate::Change;
use crate::executor::iteration::derived_frame;
use crate::machine::prelude::*;
use crate::{Effect, PageUpdate};

/// The entries of one log record, which keeps a record small where a slice stages many.
const ENTRIES_PER_RECORD: usize = 4096;

struct Writer<'a> {
    blobs: &'a mut Blobs,
    changes: Vec<Change>,
}

pub(crate) fn changes(cx: &mut StepContext, blobs: &mut Blobs) -> StepResult<Vec<Change>> {
    let owners = std::mem::take(&mut cx.indexes.activations.changed_owners);
    let obsolete_logs = std::mem::take(&mut cx.indexes.activations.obsolete_logs);
    if !cx.tree.is_journalled() {
        return Ok(Vec::new());
    }
    let journal = cx.tree.take_journal();
    blobs.lists.root = cx.tree.root;
    let mut writer = Writer { blobs, changes: Vec::new() };
    for id in journal.changed {
        writer.log(cx.tree, id)?;
        writer.execution(cx.read(), id)?;
    }
    // One that fell dormant and was woken again has just been written.
    for id in journal.removed.into_iter().filter(|id| cx.tree.find(*id).is_none()) {
        writer.delete(key(EXECUTION, &[id.get()]));
    }
    for name in journal.variables {
        let key = [&[VARIABLE], name.as_bytes()].concat();
        match cx.tree.get(Id::ROOT)?.frame.slot(&name) {
            Some(slot) => writer.variable(key, slot)?,
            None => writer.delete(key),
        }
    }
    let Writer { blobs, mut changes } = writer;
    for owner in owners {
        let key = key(OWNER, &[owner.0.get(), owner.1.index().into(), owner.2]);
        changes.push(match cx.indexes.activations.owners.get(&owner) {
            Some(name) => put(key, encode(&(owner, name))?),
            None => Change::Delete(key),
        });
    }
    changes.extend(obsolete_logs.iter().map(|id| Change::DeletePrefix(key(LOG, &[id.get()]))));
    for list in cx.outputs.pinned_lists.drain(..) {
        blobs.lists.store(None, &list, &mut changes)?;
    }
    blobs.sweep(&mut changes);
    for update in blobs.lists.updates.drain(..) {
        if let PageUpdate::Hold(list) | PageUpdate::Write(list, _) = &update {
            cx.host.note_pages();
            list.id().inspect(|id| cx.host.forget(*id));
        }
        cx.outputs.effects.push(Effect::Pages(update));
    }
    if !changes.is_empty() {
        let next_id = cx.tree.next_id();
        let (dropped, begun) = cx.tree.nonces.take_changes(next_id);
        changes.extend(dropped.iter().map(|first| Change::Delete(key(NONCE, &[first.get()]))));
        if let Some((first, nonce)) = begun {
            changes.push(put(key(NONCE, &[first.get()]), encode(&nonce)?));
        }
        let header = Header {
            version: VERSION,
            next_id,
            step: cx.agenda.step(),
            record_counts: record_counts(cx.read()),
            nonce: cx.tree.nonces.root,
            later_nonces: cx.tree.nonces.stored_count(),
            lists: blobs.lists.last,
            delegated: cx.overrides.delegated.clone(),
        };
        changes.push(put(vec![HEADER], encode(&header)?));
    }
    Ok(changes)
}

impl Writer<'_> {
    fn delete(&mut self, key: Vec<u8>) {
        self.blobs.release(&key);
        self.changes.push(Change::Delete(key));
    }

    fn slot(&mut self, referrer: &[u8], slot: &Slot) -> StepResult<SlotRecord> {
        let value = slot.value.as_ref().map(|it| self.blobs.store(referrer, it, &mut self.changes));
        Ok(SlotRecord(slot.name.clone(), value.transpose()?, slot.hold, slot.mark))
    }

    fn variable(&mut self, key: Vec<u8>, slot: &Slot) -> StepResult {
        self.blobs.release(&key);
        let body = encode(&self.slot(&key, slot)?)?;
        self.changes.push(put(key, body));
        Ok(())
    }

    fn log(&mut self, tree: &mut Tree, id: Id) -> StepResult {
        let activation = tree.edit_unrecorded(id).and_then(Execution::activation_mut);
        let Ok(activation) = activation else { return Ok(()) };
        for (part, entries) in activation.results.take_chunks(ENTRIES_PER_RECORD) {
            self.changes.push(put(key(LOG, &[id.get(), part.into()]), encode(&entries)?));
        }
        Ok(())
    }

    fn execution(&mut self, cx: ReadContext, id: Id) -> StepResult {
        let Some(execution) = cx.tree.find(id) else { return Ok(()) };
        let key = key(EXECUTION, &[id.get()]);
        self.blobs.release(&key);
        let derived = match (execution.role, execution.parent) {
            (Role::Iteration(slot), Some(activity)) => {
                derived_frame(cx.resolve(id, execution)?, cx.tree.get(activity)?, slot.ordinal)
            }
            _ => Frame::default(),
        };
        let slots = execution.frame.slots().iter();
        let own = slots.filter(|it| id != Id::ROOT && derived.slot(&it.name) != Some(it));
        let slots = own.map(|slot| self.slot(&key, slot)).collect::<StepResult<_>>()?;
        let mut payload = Vec::new();
        for (name, value) in execution.payload.iter() {
            payload.push((name.clone(), self.blobs.store(&key, value, &mut self.changes)?));
        }
        self.changes.push(put(key, encode(&ExecutionRecord { of: execution, slots, payload })?));
        Ok(())
    }
}
