//! From records to a state, with all its indexes.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use thresher_data_plane::{Frame, MAX_DEPTH, Name, Timestamp};
use thresher_model::NodeId;

use super::{
    BLOB, Blobs, EXECUTION, ExecutionRecord, HEADER, Header, LOG, NONCE, OWNER, SlotRecord,
    VARIABLE, VERSION, census, checksum,
};
use crate::id::Id;
use crate::iteration::{self, Entry, OwnerKey};
use crate::machine::agenda::Agenda;
use crate::machine::tree::Tree;
use crate::machine::{At, Effort, Execution, Fault, Phase, Role, Run, State, Step, Work, failed};
use crate::nonce::NonceRanges;
use crate::task::job::{self, Status};
use crate::{DefinitionId, Environment, event, flow};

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

impl From<Fault> for RestoreError {
    fn from(fault: Fault) -> Self {
        Self::Damaged(match fault {
            Fault::Gone => "one refers to something that is missing".to_owned(),
            Fault::Failed(message) => message,
        })
    }
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Step<T> {
    let mut from = rmp_serde::Deserializer::from_read_ref(body);
    from.set_max_depth(MAX_DEPTH as usize + 16);
    T::deserialize(&mut from).or_else(|error| failed(error.to_string()))
}

/// The first number in a key.
fn number(key: &[u8]) -> Step<u64> {
    let bytes = key.get(1..).and_then(<[u8]>::first_chunk).ok_or(Fault::Gone)?;
    Ok(u64::from_be_bytes(*bytes))
}

fn id(key: &[u8]) -> Step<Id> {
    Id::new(number(key)?).ok_or(Fault::Gone)
}

type Record = (Vec<u8>, Vec<u8>);

pub(crate) fn restore(
    env: &Environment,
    root: u64,
    mut records: Vec<Record>,
) -> Result<(State, Blobs), RestoreError> {
    records.sort();
    check_version(&records)?;
    records.iter_mut().try_for_each(strip_checksum)?;
    let of_kind = |kind: u8| records.iter().filter(move |(key, _)| key.first() == Some(&kind));
    let header: Header = decode(&of_kind(HEADER).next().ok_or(Fault::Gone)?.1)?;
    if header.step.max(header.next_id.get()) > HIGHEST_COUNT {
        return Err(RestoreError::Damaged("the header counts more than can have been".to_owned()));
    }
    let mut blobs = read_blobs(&of_kind(BLOB).collect::<Vec<_>>())?;
    let mut logs: BTreeMap<Id, Vec<Vec<Entry>>> = BTreeMap::new();
    for (key, body) in of_kind(LOG) {
        logs.entry(id(key)?).or_default().push(decode(body)?);
    }
    let mut state = State::new(root, Tree::new(header.next_id, true));
    state.delegated = header.delegated;
    let run =
        &mut Run { env, state: &mut state, now: Timestamp::UNIX_EPOCH, cause: Effort::RESTED };
    let (mut turns, mut were_running) = (Vec::new(), Vec::new());
    for (key, body) in of_kind(EXECUTION) {
        let at = read_execution(run, &mut blobs, key, body)?;
        if let Work::Job(job) = &mut run.tree.edit_unrecorded(at.id)?.work
            && let Status::Running(_) = job.status
        {
            job.status = Status::Ready;
            were_running.push(at);
        }
        turns.extend(run.tree.get(at.id)?.turn.map(|turn| (turn, at.id)));
        index(run, at, logs.remove(&at.id).unwrap_or_default())?;
    }
    let frame = &mut run.tree.edit_unrecorded(Id::ROOT)?.frame;
    for (key, body) in of_kind(VARIABLE) {
        fill(frame, &mut blobs, key, decode(body)?)?;
    }
    let owners = of_kind(OWNER).map(|(_, body)| decode::<(OwnerKey, Name)>(body));
    run.decorators.owners = owners.collect::<Step<_>>()?;
    let nonces = of_kind(NONCE).map(|(key, body)| Ok((id(key)?, decode(body)?)));
    let nonces: Vec<_> = nonces.collect::<Step<_>>()?;
    if census(run) != header.census || nonces.len() as u64 != header.later_nonces {
        return Err(RestoreError::Damaged("they are not as many as were written".to_owned()));
    }
    let fresh = (header.next_id, env.draw_nonce());
    run.nonces =
        NonceRanges::restore(header.nonce, &nonces, |first, end| uses_any(run, first, end), fresh);
    run.agenda = Agenda::restore(header.step, turns);
    // The host has the subscriptions that indexing has just asked for.
    run.effects.clear();
    were_running.into_iter().rev().try_for_each(|at| job::offer_after_restart(run, at))?;
    Ok((state, blobs))
}

/// Whether an execution, an incident or an iteration that is yet to begin has an id in this range.
fn uses_any(state: &State, first: Id, end: Id) -> bool {
    state.tree.ids_in(first.get()..end.get()).next().is_some()
        || state.incidents.range(first..end).next().is_some()
        || state.decorators.hosts.range(first..end).next().is_some()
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

fn strip_checksum((key, body): &mut Record) -> Step {
    match body.split_last_chunk() {
        Some((content, sum)) if *sum == checksum(key, content) => body.truncate(content.len()),
        _ => return failed(format!("`{}` does not match its checksum", key.escape_ascii())),
    }
    Ok(())
}

fn read_blobs(parts: &[&Record]) -> Step<Blobs> {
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

fn fill(frame: &mut Frame, blobs: &mut Blobs, key: &[u8], record: SlotRecord) -> Step {
    let SlotRecord(name, stored, hold, mark) = record;
    let slot = frame.entry(&name, hold);
    slot.value = stored.map(|stored| blobs.load(key, stored).ok_or(Fault::Gone)).transpose()?;
    slot.mark = mark;
    Ok(())
}

fn read_execution<'e>(
    run: &mut Run<'e>,
    blobs: &mut Blobs,
    key: &[u8],
    body: &[u8],
) -> Result<At<'e>, RestoreError> {
    let ExecutionRecord::<Execution> { of: mut execution, slots, carried } = decode(body)?;
    let id = id(key)?;
    let is_process = matches!(execution.role, Role::Process(_));
    if id >= run.tree.next_id() || execution.parent.is_none() != (id == Id::ROOT && is_process) {
        return Err(Fault::Gone.into());
    }
    if let Role::Process(definition) = execution.role {
        run.env.process(definition).ok_or(RestoreError::Undefined(definition))?;
    }
    if let (Role::Member(seat), Some(host)) = (execution.role, execution.parent) {
        execution.frame =
            iteration::opening_frame(run.at(host)?, run.tree.get(host)?, seat.ordinal);
    }
    slots.into_iter().try_for_each(|slot| fill(&mut execution.frame, blobs, key, slot))?;
    let carried = carried.into_iter().map(|(name, stored)| Some((name, blobs.load(key, stored)?)));
    execution.carried = carried.collect::<Option<_>>().ok_or(Fault::Gone)?;
    run.tree.restore(id, execution)?;
    Ok(run.at(id)?)
}

fn index(run: &mut Run<'_>, at: At<'_>, log: Vec<Vec<Entry>>) -> Step {
    let execution = run.tree.get(at.id)?;
    check_references(at, execution)?;
    let (incident, held_at) = (execution.incident.as_ref().map(|it| it.id), execution.held_at);
    match execution.work {
        Work::Job(_) => job::index(run, at)?,
        Work::Catch(_) => event::reindex(run, at)?,
        Work::Activation(_) => iteration::restore_host(run, at, log)?,
        _ => {}
    }
    if let Role::Member(seat) = at.role {
        iteration::restore_member(run, at, seat)?;
    }
    run.incidents.extend(incident.map(|incident| (incident, at.id)));
    if incident.is_some() || held_at.is_some() {
        iteration::restore_retry(run, at.id, held_at)?;
    }
    flow::occupy(run, at)
}

/// Steps index the process by these numbers without a check.
fn check_references(at: At<'_>, execution: &Execution) -> Step {
    let is_node = |node: &NodeId| at.process.get(*node).is_some();
    let is_sound = match (&execution.work, execution.phase) {
        (_, Phase::Joining(Some(edge))) => at.node.incoming.contains(&edge),
        (Work::Triggered(start), _) => is_node(start),
        (Work::Scope(scope), _) => scope.pending().all(is_node),
        _ => true,
    };
    if is_sound { Ok(()) } else { failed(format!("`{}` is not as in its process", at.node.id)) }
}
