//! From records to a state, with all its indexes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use thresher_data_plane::{Frame, MAX_DEPTH, Name, Timestamp};
use thresher_model::NodeId;

use super::blob::Blobs;
use super::{
    BLOB, EXECUTION, ExecutionRecord, HEADER, Header, LIST, LOG, NONCE, OWNER, SlotRecord,
    VARIABLE, VERSION, checksum, record_counts,
};
use crate::executor::iteration::{OwnerKey, ResultEntry};
use crate::executor::task::job;
use crate::executor::task::job::Status;
use crate::executor::{event, flow, iteration};
use crate::host::Host;
use crate::id::nonce::NonceRanges;
use crate::machine::agenda::Agenda;
use crate::machine::context::State;
use crate::machine::prelude::*;
use crate::{DefinitionId, Environment};

/// No instance gets this far, and counting on from here cannot overflow.
const HIGHEST_COUNT: u64 = 1 << 62;

/// Records do not make an instance.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RestoreError {
    /// A later release wrote them.
    #[error("its records have format version {0}, and this release reads up to {VERSION}")]
    Newer(u32),
    /// It runs a definition that the environment does not have.
    #[error("it runs definition {}, which is not deployed", .0.number())]
    Undefined(DefinitionId),
    /// They are not as they were written.
    #[error("its records are damaged: {0}")]
    Damaged(String),
}

impl From<StepError> for RestoreError {
    fn from(error: StepError) -> Self {
        Self::Damaged(error.to_string())
    }
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> StepResult<T> {
    let mut from = rmp_serde::Deserializer::from_read_ref(body);
    from.set_max_depth(MAX_DEPTH as usize + 16);
    T::deserialize(&mut from).or_else(|error| failed(error.to_string()))
}

/// The first number in a key.
fn number(key: &[u8]) -> StepResult<u64> {
    let bytes = key.get(1..).and_then(<[u8]>::first_chunk).ok_or(broken("a key is too short"))?;
    Ok(u64::from_be_bytes(*bytes))
}

fn id(key: &[u8]) -> StepResult<Id> {
    Id::new(number(key)?).ok_or(broken("a key has the id 0"))
}

type Record = (Vec<u8>, Vec<u8>);

pub(crate) fn restore(
    env: &Environment,
    root: u64,
    mut records: Vec<Record>,
    host: Option<Arc<dyn Host>>,
) -> Result<(State, Blobs), RestoreError> {
    records.sort();
    check_version(&records)?;
    records.iter_mut().try_for_each(strip_checksum)?;
    let of_kind = |kind: u8| records.iter().filter(move |(key, _)| key.first() == Some(&kind));
    let header: Header = decode(&of_kind(HEADER).next().ok_or(broken("the header is missing"))?.1)?;
    if header.step.max(header.next_id.get()) > HIGHEST_COUNT {
        return Err(RestoreError::Damaged("the header counts more than can have been".to_owned()));
    }
    let mut blobs = read_blobs(&of_kind(BLOB).collect::<Vec<_>>())?;
    let mut logs: BTreeMap<Id, Vec<Vec<ResultEntry>>> = BTreeMap::new();
    for (key, body) in of_kind(LOG) {
        logs.entry(id(key)?).or_default().push(decode(body)?);
    }
    let mut state = State::new(Tree::new(root, header.next_id, true));
    state.overrides.delegated = header.delegated;
    (state.host.is_paging, state.host.host) = (host.is_some(), host);
    blobs.lists.last = header.lists;
    for (_, body) in of_kind(LIST) {
        blobs.lists.add(decode(body)?);
        state.host.note_pages();
    }
    let cx = &mut state.step(env, Timestamp::UNIX_EPOCH);
    let (mut turns, mut were_running) = (Vec::new(), Vec::new());
    for (key, body) in of_kind(EXECUTION) {
        let at = read_execution(cx, &mut blobs, key, body)?;
        if let ExecutorState::Job(job) = &mut cx.tree.edit_unrecorded(at.id)?.state
            && let Status::Running(_) = job.status
        {
            job.status = Status::Ready;
            were_running.push(at);
        }
        turns.extend(cx.tree.get(at.id)?.scheduled.map(|scheduled| (scheduled, at.id)));
        index(cx, at, logs.remove(&at.id).unwrap_or_default())?;
    }
    let frame = &mut cx.tree.edit_unrecorded(Id::ROOT)?.frame;
    for (key, body) in of_kind(VARIABLE) {
        fill(frame, &mut blobs, key, decode(body)?)?;
    }
    let owners = of_kind(OWNER).map(|(_, body)| decode::<(OwnerKey, Name)>(body));
    cx.indexes.activations.owners = owners.collect::<StepResult<_>>()?;
    let nonces = of_kind(NONCE).map(|(key, body)| Ok((id(key)?, decode(body)?)));
    let nonces: Vec<_> = nonces.collect::<StepResult<_>>()?;
    if record_counts(cx.read()) != header.record_counts
        || nonces.len() as u64 != header.later_nonces
    {
        return Err(RestoreError::Damaged("they are not as many as were written".to_owned()));
    }
    let fresh = (header.next_id, env.draw_nonce());
    cx.tree.nonces = NonceRanges::restore(
        header.nonce,
        &nonces,
        |first, end| uses_any(cx.read(), first, end),
        fresh,
    );
    cx.overrides.is_suspended =
        process_state::get(cx.tree, Id::ROOT).is_ok_and(|it| it.is_suspended);
    *cx.agenda = Agenda::restore(header.step, turns);
    were_running.into_iter().rev().try_for_each(|at| job::offer_after_restart(cx, at))?;
    Ok((state, blobs))
}

/// Whether an execution, an incident or an iteration that is yet to begin has an id in this range.
fn uses_any(cx: ReadContext, first: Id, end: Id) -> bool {
    cx.tree.ids_in(first.get()..end.get()).next().is_some()
        || cx.indexes.activations.dormant.may_have_any(first.get()..end.get())
        || cx.indexes.incidents.range(first..end).next().is_some()
        || cx.indexes.activations.running.range(first..end).next().is_some()
}

/// Comes before all else, since a later format may differ in all else.
fn check_version(records: &[Record]) -> Result<(), RestoreError> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    let header = records.iter().find(|(key, _)| *key == [HEADER]);
    match header.and_then(|(_, body)| decode::<Versioned>(body).ok()) {
        Some(Versioned { version }) if version > VERSION => Err(RestoreError::Newer(version)),
        _ => Ok(()),
    }
}

fn strip_checksum((key, body): &mut Record) -> StepResult {
    match body.split_last_chunk() {
        Some((content, sum)) if *sum == checksum(key, content) => body.truncate(content.len()),
        _ => return failed(format!("`{}` does not match its checksum", key.escape_ascii())),
    }
    Ok(())
}

fn read_blobs(parts: &[&Record]) -> StepResult<Blobs> {
    let mut blobs = Blobs::default();
    for parts in parts.chunk_by(|left, right| left.0.get(..9) == right.0.get(..9)) {
        let bytes = parts.iter().map(|(_, body)| body.as_slice()).collect::<Vec<_>>().concat();
        let number = number(&parts[0].0)?;
        if number > HIGHEST_COUNT {
            return failed("a large value has a higher number than can have been given");
        }
        blobs.add(number, decode(&bytes)?);
    }
    Ok(blobs)
}

fn fill(frame: &mut Frame, blobs: &mut Blobs, key: &[u8], record: SlotRecord) -> StepResult {
    let SlotRecord(name, stored, hold, mark) = record;
    let slot = frame.entry(&name, hold);
    slot.value = stored.map(|stored| blobs.load(key, stored)).transpose()?;
    slot.mark = mark;
    Ok(())
}

fn read_execution<'e>(
    cx: &mut StepContext<'e>,
    blobs: &mut Blobs,
    key: &[u8],
    body: &[u8],
) -> Result<ExecutionRef<'e>, RestoreError> {
    let ExecutionRecord::<Execution> { of: mut execution, slots, payload } = decode(body)?;
    let id = id(key)?;
    let is_process = matches!(execution.role, Role::Process(_));
    if id >= cx.tree.next_id() || execution.parent.is_none() != (id == Id::ROOT && is_process) {
        return Err(broken("an execution is out of place").into());
    }
    if let Role::Process(definition) = execution.role {
        cx.env.process(definition).ok_or(RestoreError::Undefined(definition))?;
    }
    if let (Role::Iteration(slot), Some(activity)) = (execution.role, execution.parent) {
        execution.frame =
            iteration::derived_frame(cx.locate(activity)?, cx.tree.get(activity)?, slot.ordinal);
    }
    slots.into_iter().try_for_each(|slot| fill(&mut execution.frame, blobs, key, slot))?;
    let payload = payload.into_iter().map(|(name, stored)| Ok((name, blobs.load(key, stored)?)));
    execution.payload = payload.collect::<StepResult<_>>()?;
    cx.tree.restore(id, execution)?;
    Ok(cx.locate(id)?)
}

fn index(cx: &mut StepContext, at: ExecutionRef, log: Vec<Vec<ResultEntry>>) -> StepResult {
    let execution = cx.tree.get(at.id)?;
    check_references(at, execution)?;
    let (incident, blocked_at) =
        (execution.incident.as_ref().map(|it| it.id), execution.blocked_at);
    match execution.state {
        ExecutorState::Job(_) => job::index(cx, at)?,
        ExecutorState::Wait(_) => event::set_resident(cx, at, true)?,
        ExecutorState::Dormant(_) => iteration::dormant::index(cx, at)?,
        ExecutorState::Activation(_) => iteration::restore_activation(cx, at, log)?,
        _ => {}
    }
    if let Role::Iteration(slot) = at.role {
        iteration::restore_iteration(cx.tree, at, slot)?;
    }
    cx.indexes.incidents.extend(incident.map(|incident| (incident, at.id)));
    if incident.is_some() || blocked_at.is_some() {
        iteration::restore_retry(cx.tree, at.id, blocked_at)?;
    }
    flow::register_token(cx, at)
}

/// Steps index the process by these numbers without a check.
fn check_references(at: ExecutionRef, execution: &Execution) -> StepResult {
    let is_node = |node: &NodeId| at.process.get(*node).is_some();
    let is_sound = match (&execution.state, execution.phase) {
        (_, Phase::Joining(Some(edge))) => at.node.incoming.contains(&edge),
        (ExecutorState::Triggered(start), _) => is_node(start),
        (ExecutorState::Scope(scope), _) => scope.pending().all(is_node),
        _ => true,
    };
    if is_sound { Ok(()) } else { failed(format!("`{}` is not as in its process", at.node.id)) }
}
