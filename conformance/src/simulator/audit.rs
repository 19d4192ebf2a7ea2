//! What must hold after an idle phase, after the final phase, and at the very end.

use std::collections::BTreeMap;

use thresher::store::Row;
use thresher::{
    Engine, InstanceFilter, InstanceId, InstanceState, Map, Name, Paging, TableName, TaskState,
    Value,
};

use super::Disk;
use super::callers::ENTRY;
use super::commit_log::{Notes, field};
use super::fixed_processes::{
    ALARM, ENDLESS, KEYED_COLLECTOR, KEYED_MESSAGE, MESSAGE_COLLECTOR, READER, RESPONDER,
    SIGNAL_COLLECTOR, SIGNAL_STARTED,
};
use super::workload::{CallLog, Reply, Workload};
use crate::model::{BROADCAST, MAIN, NOTE, REQUEST};
use crate::violation::{ensure, ensure_eq};
use crate::{Checked, ModelKind};

fn show(row: &Row) -> String {
    format!("{:?} `{}` {:.300}", row.key, row.label, field(row, "").unwrap_or_default().to_string())
}

fn ensure_none(
    disk: &Disk,
    list: TableName,
    why: &str,
    is_wrong: impl Fn(&Row) -> bool,
) -> Checked {
    let wrong = disk.rows(list).into_iter().find(is_wrong);
    wrong.map_or(Ok(()), |row| Err(crate::violation::violation!("{why}: {}", show(&row))))
}

/// The engine has done all that needs no caller.
pub(super) async fn nothing_is_overdue(engine: &Engine, disk: &Disk, unserved: &[Name]) -> Checked {
    let now = engine.clock().now().as_microsecond();
    ensure_none(disk, TableName::Outbox, "an outbox entry was not delivered", |row| row.at <= now)?;
    ensure_none(disk, TableName::Due, "an instance was not woken", |row| row.at <= now)?;
    ensure_none(disk, TableName::Unindexed, "an instance was left at work", |row| {
        row.label == "working"
    })?;
    ensure_none(disk, TableName::Jobs, "a job was not served", |row| {
        !unserved.contains(&row.key.name)
    })?;
    let waits = disk.rows(TableName::Subscriptions);
    ensure_none(disk, TableName::Buffer, "a message is kept from its receiver", |message| {
        let admits = |wait: &Row| wait.label.is_empty() || wait.label == message.label;
        waits.iter().any(|wait| wait.key.name == message.key.name && admits(wait))
    })?;
    let deployments = engine.deployments().await?.len();
    ensure_eq!(deployments, disk.rows(TableName::Deployments).len(), "the known deployments");
    if let Some(stored) = disk.rows(TableName::DataStores).first().and_then(|row| field(row, "")) {
        let read = engine.start(READER, ()).await?.outcome().await?;
        ensure_eq!(read.variables.get("seen"), Some(&stored), "the data store's value");
        disk.state().statistics.count("reads of a data store");
    }
    Ok(())
}

fn active_roots(disk: &Disk) -> impl Iterator<Item = Row> {
    let instances = disk.rows(TableName::Instances).into_iter();
    instances.filter(|row| row.key.name == "root" && row.label == "active")
}

pub(super) fn active(disk: &Disk) -> Vec<InstanceId> {
    active_roots(disk).map(|row| InstanceId::of_root(row.key.instance)).collect()
}

/// Something that the final phase has still to see to.
pub(super) fn unfinished(disk: &Disk) -> Option<String> {
    let stands =
        |row: &Row| ENDLESS.iter().any(|it| field(row, "summary.process") == Some((*it).into()));
    let notes = disk
        .rows(TableName::Buffer)
        .into_iter()
        .filter(|it| [NOTE, KEYED_MESSAGE].contains(&&*it.key.name));
    let starts =
        disk.rows(TableName::Outbox).into_iter().filter(|row| field(row, "expire").is_none());
    active_roots(disk)
        .filter(|row| !stands(row))
        .chain(notes)
        .chain(starts)
        .next()
        .map(|row| show(&row))
}

/// The variables of each root instance, by its process.
type Ends = BTreeMap<Name, Vec<Map>>;

fn of<'a>(ends: &'a Ends, process: &str) -> &'a [Map] {
    ends.get(process).map_or(&[], Vec::as_slice)
}

fn notes_in(variables: &Map) -> Vec<String> {
    match variables.get("notes").and_then(Value::as_list) {
        Some(notes) => notes.iter().map(Value::to_string).collect(),
        None => variables.get("note").iter().map(ToString::to_string).collect(),
    }
}

fn statistics(notes: impl Iterator<Item = String>) -> Notes {
    notes.fold(Notes::new(), |mut statistics, note| {
        *statistics.entry(note).or_default() += 1;
        statistics
    })
}

fn entry_number(note: &str) -> Option<usize> {
    note.strip_prefix(ENTRY)?.parse().ok()
}

/// Holds every instance against the oracle, the log of calls and the log of commits.
pub(super) async fn outcomes(engine: &Engine, workload: &Workload) -> Checked {
    let mut ends = Ends::new();
    for summary in engine.instances(&InstanceFilter::default(), Paging::ALL).await?.items {
        let (id, instance) = (summary.id, engine.instance(summary.id));
        if workload.call_log().cancelled.contains(&id) {
            ensure_eq!(summary.state, InstanceState::Cancelled, "the state of {id}");
        }
        let history = instance.history(Paging::ALL).await?.items.len();
        let committed = workload.disk.state().commit_log.facts.get(&id.numbers().0).copied();
        ensure_eq!(Some(history), committed, "the length of the history of {id}");
        ends.entry(summary.process).or_default().push(instance.variables().await?);
        workload.count("instances");
    }
    let tasks = workload.call_log().completed_tasks.clone();
    for id in tasks {
        ensure_eq!(engine.task(id).get().await?.state, TaskState::Completed, "task {id}");
    }
    let repeated = workload.disk.state().commit_log.repeated.take();
    ensure!(repeated.is_none(), "this was recorded twice: {repeated:?}");
    let alarms = workload.disk.rows(TableName::Deployments).len().saturating_sub(1);
    ensure_eq!(of(&ends, ALARM).len(), alarms, "the instances that the timer started");
    results(workload, &ends)?;
    outbox_deliveries(workload, &ends)?;
    calls(&workload.call_log(), &ends)
}

fn results(workload: &Workload, ends: &Ends) -> Checked {
    if workload.model.kind == ModelKind::Racy {
        return Ok(());
    }
    let (expected, state) = (workload.model.expected(), workload.disk.state());
    for variables in of(ends, MAIN) {
        expected.check(variables)?;
        let who = variables.get("who").cloned().unwrap_or_default();
        for note in expected.notes.iter().map(|stamp| format!("{who}{stamp}")) {
            let is_posted = state.commit_log.posted.values().any(|it| it.contains_key(&note));
            ensure!(is_posted, "`{note}` was never sent");
        }
    }
    Ok(())
}

fn received(ends: &Ends, process: &str) -> Notes {
    statistics(of(ends, process).iter().flat_map(notes_in))
}

/// What instances sent has arrived exactly once, and a signal at each of its receivers.
fn outbox_deliveries(workload: &Workload, ends: &Ends) -> Checked {
    for (name, process) in
        [(NOTE, MESSAGE_COLLECTOR), (REQUEST, RESPONDER), (BROADCAST, SIGNAL_STARTED)]
    {
        let mut received = received(ends, process);
        received.retain(|note, _| entry_number(note).is_none());
        let posted = workload.disk.state().commit_log.posted.get(name).cloned().unwrap_or_default();
        ensure_eq!(received, posted, "what `{process}` received");
    }
    ensure_eq!(
        received(ends, SIGNAL_COLLECTOR),
        received(ends, SIGNAL_STARTED),
        "what `{SIGNAL_COLLECTOR}` heard"
    );
    Ok(())
}

/// A call had its effect once if it was acknowledged, and not at all if it was refused.
fn calls(call_log: &CallLog, ends: &Ends) -> Checked {
    let kept = [MESSAGE_COLLECTOR, KEYED_COLLECTOR, RESPONDER, SIGNAL_STARTED]
        .into_iter()
        .flat_map(|it| of(ends, it))
        .flat_map(notes_in);
    let in_mains = of(ends, MAIN).iter().flat_map(|variables| {
        let who = variables.get("who").map(|it| it.to_string().replace('.', ""));
        variables.iter().map(|(name, _)| name.to_string()).chain(who)
    });
    let effects = statistics(kept.chain(in_mains));
    for (number, entry) in call_log.entries.iter().enumerate() {
        let times = effects.get(&format!("{ENTRY}{number}")).copied().unwrap_or_default();
        ensure!(
            entry.reply.allows(times),
            "call {number} was told {:?}, and took effect {times} times",
            entry.reply
        );
    }
    for collector in of(ends, KEYED_COLLECTOR) {
        let order: Vec<_> = notes_in(collector).iter().filter_map(|it| entry_number(it)).collect();
        for (position, first) in order.iter().enumerate() {
            let was_before = |it: &&usize| {
                call_log
                    .entries
                    .get(**it)
                    .is_some_and(|it| it.reply == Reply::Done && it.answered_at <= *first)
            };
            let overtaken = order[position..].iter().find(was_before);
            ensure!(overtaken.is_none(), "message {first} overtook {overtaken:?}");
        }
    }
    Ok(())
}

pub(super) fn nothing_is_open(disk: &Disk) -> Checked {
    use TableName::{
        Audiences, Buffer, Due, Incidents, Instances, Jobs, Outbox, Signals, Subscriptions, Tasks,
    };
    let indexes =
        [TableName::Elements, TableName::OpenJobs, TableName::HeldJobs, TableName::Unindexed];
    for list in
        [Due, Jobs, Audiences, Subscriptions, Signals, Outbox, Buffer].into_iter().chain(indexes)
    {
        ensure_none(disk, list, "a row is left", |_| true)?;
    }
    for list in [Instances, Tasks, Incidents] {
        ensure_none(disk, list, "it is still open", |it| ["open", "active"].contains(&&*it.label))?;
    }
    Ok(())
}

pub(super) fn nothing_is_kept(disk: &Disk, roots: &[u64]) -> Checked {
    for list in TableName::ALL.iter().filter(|it| {
        !matches!(it, TableName::Deployments | TableName::DataStores | TableName::Migrations)
    }) {
        ensure_none(disk, *list, "a row has outlasted the retention", |row| {
            *list != TableName::Audit || row.key.instance != 0
        })?;
    }
    let kept = roots.iter().find(|root| !disk.records(**root).is_empty());
    ensure!(kept.is_none(), "the records of {kept:?} have outlasted the retention");
    Ok(())
}
