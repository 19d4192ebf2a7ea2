//! From the journal to changes of records.

use thresher_data_plane::{Frame, Slot};

use super::{
    Blobs, Change, EXECUTION, ExecutionRecord, HEADER, Header, LOG, NONCE, OWNER, SlotRecord,
    VARIABLE, VERSION, census, encode, key, put,
};
use crate::id::Id;
use crate::iteration::{OwnerKey, opening_frame};
use crate::machine::{Look, Role, Run, Work};

/// The entries of one log record, which keeps a record small where a slice stages many.
const ENTRIES_PER_RECORD: usize = 4096;

struct Writer<'a> {
    blobs: &'a mut Blobs,
    changes: Vec<Change>,
}

pub(crate) fn changes(run: &mut Run<'_>, blobs: &mut Blobs) -> Vec<Change> {
    let owners = std::mem::take(&mut run.decorators.changed_owners);
    let void_logs = std::mem::take(&mut run.decorators.void_logs);
    if !run.tree.is_journalled() {
        return Vec::new();
    }
    let journal = run.tree.take_journal();
    let mut writer = Writer { blobs, changes: Vec::new() };
    for id in journal.changed {
        writer.log(run, id);
        writer.execution(run.look(), id);
    }
    for id in journal.removed {
        writer.delete(key(EXECUTION, &[id.get()]));
    }
    for name in journal.variables {
        let key = [&[VARIABLE], name.as_bytes()].concat();
        match run.tree.find(Id::ROOT).and_then(|root| root.frame.slot(&name)) {
            Some(slot) => writer.variable(key, slot),
            None => writer.delete(key),
        }
    }
    owners.into_iter().for_each(|owner| writer.owner(run.look(), owner));
    let Writer { blobs, mut changes } = writer;
    changes.extend(void_logs.into_iter().map(|host| Change::DeletePrefix(key(LOG, &[host.get()]))));
    blobs.sweep(&mut changes);
    if !changes.is_empty() {
        let (next_id, step, delegated) =
            (run.tree.next_id(), run.agenda.step(), run.delegated.clone());
        let (dropped, begun) = run.nonces.take_changes(next_id);
        changes.extend(dropped.iter().map(|first| Change::Delete(key(NONCE, &[first.get()]))));
        changes.extend(begun.map(|(first, nonce)| put(key(NONCE, &[first.get()]), encode(&nonce))));
        let (nonce, later_nonces, census) =
            (run.nonces.root, run.nonces.stored_count(), census(run));
        let header =
            Header { version: VERSION, next_id, step, census, nonce, later_nonces, delegated };
        changes.push(put(vec![HEADER], encode(&header)));
    }
    changes
}

impl Writer<'_> {
    fn delete(&mut self, key: Vec<u8>) {
        self.blobs.release(&key);
        self.changes.push(Change::Delete(key));
    }

    fn slot(&mut self, referrer: &[u8], slot: &Slot) -> SlotRecord {
        let value = slot.value.as_ref().map(|it| self.blobs.store(referrer, it, &mut self.changes));
        SlotRecord(slot.name.clone(), value, slot.hold, slot.mark)
    }

    fn variable(&mut self, key: Vec<u8>, slot: &Slot) {
        self.blobs.release(&key);
        let body = encode(&self.slot(&key, slot));
        self.changes.push(put(key, body));
    }

    fn log(&mut self, run: &mut Run<'_>, id: Id) {
        let Ok(execution) = run.tree.edit_unrecorded(id) else { return };
        let Work::Activation(activation) = &mut execution.work else { return };
        for (part, entries) in activation.staging.take_chunks(ENTRIES_PER_RECORD) {
            self.changes.push(put(key(LOG, &[id.get(), part.into()]), encode(&entries)));
        }
    }

    fn execution(&mut self, look: Look<'_, '_>, id: Id) {
        let Some(execution) = look.tree.find(id) else { return };
        let key = key(EXECUTION, &[id.get()]);
        self.blobs.release(&key);
        let given =
            match (execution.role, execution.parent.and_then(|it| look.tree.find(it)), look.at(id))
            {
                (Role::Member(seat), Some(host), Ok(at)) => opening_frame(at, host, seat.ordinal),
                _ => Frame::default(),
            };
        let own = execution
            .frame
            .slots()
            .iter()
            .filter(|it| id != Id::ROOT && given.slot(&it.name) != Some(it));
        let slots = own.map(|slot| self.slot(&key, slot)).collect();
        let carried = execution.carried.iter();
        let carried =
            carried.map(|(name, it)| (name.clone(), self.blobs.store(&key, it, &mut self.changes)));
        let body = encode(&ExecutionRecord { of: execution, slots, carried: carried.collect() });
        self.changes.push(put(key, body));
    }

    fn owner(&mut self, look: Look<'_, '_>, owner: OwnerKey) {
        let key = key(OWNER, &[owner.0.get(), owner.1.index().into(), owner.2]);
        self.changes.push(match look.decorators.owners.get(&owner) {
            Some(name) => put(key, encode(&(owner, name))),
            None => Change::Delete(key),
        });
    }
}
