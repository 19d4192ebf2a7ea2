//! What delivering each kind of outbox entry means.

use std::sync::Arc;

use thresher_data_plane::{Map, Timestamp, Zone};
use thresher_model::{Alarm, NodeId, Trigger};
use thresher_runtime::{Command, DefinitionId, Start};
use thresher_store::{Batch, RowChange};

use super::{message, signal};
use crate::actor::Actors;
use crate::actor::Origin;
use crate::catalog::Definition;
use crate::error::{ErrorKind, Result};
use crate::request::Apply;
use crate::routing::ask;
use crate::tables::Chain;
use crate::tables::{Buffer, ConsumedRow, Outbox, OutboxEntry};
use crate::tables::{Subscriptions, Table};

/// How often a start that is due asks whether its definition is still suspended.
const SUSPENSION_POLL: std::time::Duration = std::time::Duration::from_secs(5);

/// Returns the entry's deletion, where it is done with and no commit has taken it.
pub(super) async fn deliver(
    actors: &Arc<Actors>,
    number: u64,
    entry: OutboxEntry,
) -> Result<Option<RowChange>> {
    let Actors { storage, catalog, notifier, clock, settings, .. } = &**actors;
    let (consumed, deletion) = (ConsumedRow::Outbox(number), Some(Outbox::delete(number)));
    let apply = async |root, command: Command| {
        let consumed = Some(ConsumedRow::Outbox(number));
        match ask(actors, root, Apply { consumed, ..command.into() }).await {
            Err(error) if error.is_gone() => Ok(Some(Outbox::delete(number))),
            answer => answer.map(|_| None),
        }
    };
    match entry {
        OutboxEntry::Message(message) => {
            message::send(actors, message, Some(consumed)).await.map(|_| None)
        }
        OutboxEntry::Match { name, keys } => {
            message::match_buffered(actors, &name, keys).await.map(|()| deletion)
        }
        OutboxEntry::MatchInstance(root) => {
            let mut waits = storage.scan(Subscriptions::all().of_root(Some(root.numbers().0)));
            while let Some(row) = waits.next().await? {
                message::match_buffered(actors, row.name(), [row.body()?.key].into()).await?;
            }
            Ok(deletion)
        }
        OutboxEntry::Expire { name } => {
            let rows = vec![Buffer::delete(number, name), Outbox::delete(number)];
            Ok(storage.store.commit(Batch::of_rows(rows)).await.map(|()| None)?)
        }
        OutboxEntry::Payload(_) | OutboxEntry::Sharing(..) => Ok(deletion),
        OutboxEntry::Broadcast { name, payload, from, tenants, chain } => {
            signal::broadcast(actors, name, payload, (from, &tenants, chain), consumed.changes())
                .await
                .map(|()| None)
        }
        OutboxEntry::Signal { name, payload, to } => {
            apply(to, Command::Signal(name, payload)).await
        }
        OutboxEntry::ToWait { wait, name, payload } => {
            apply(wait.root(), Command::Deliver { wait, name, payload }).await
        }
        OutboxEntry::ToStart(message) => {
            let started = message::start_by_message(actors, &message, Some(consumed)).await?;
            Ok(deletion.filter(|_| started.is_none()))
        }
        OutboxEntry::Start { timer: Some(_), .. } if settings.on_demand => Ok(None),
        OutboxEntry::Start { definition, event, payload, timer, chain } => {
            // Its deployment may be committed, and the deployer not yet have heard so.
            if catalog.cached().definition(definition).is_none() {
                catalog.refresh_deployments().await?;
            }
            if !catalog.current().await?.is_latest(definition) && timer.is_some() {
                return Ok(deletion);
            }
            let mut rows = consumed.changes();
            let is_suspended = catalog.cached().is_suspended(definition);
            let next = timer.clone().and_then(|timer| timer.next(clock.now(), settings.zone));
            // A cycle rings again by itself, but a timer's last ring would be lost.
            let is_kept = timer.is_some() && is_suspended;
            if let Some(next) =
                next.or_else(|| is_kept.then(|| Alarm::once(clock.after(SUSPENSION_POLL))))
            {
                let (due, entry) = timer_start(definition, event, next);
                rows.extend(storage.enqueue(&[entry], due).await?);
            }
            let mut start = Start::new(definition, payload);
            start.triggered = Some(event);
            match is_suspended {
                true => storage.commit(Batch::of_rows(rows)).await?,
                false => drop(
                    actors.start(start, rows, Origin::Event(chain.next(), Some(number))).await?,
                ),
            }
            notifier.outbox.ring();
            Ok(None)
        }
    }
}

/// The first ring of each timer that starts one of these processes, with its due time.
pub(crate) fn timer_starts(
    definitions: &[Definition],
    now: Timestamp,
    zone: Zone,
) -> Result<Vec<(Timestamp, OutboxEntry)>> {
    let mut entries = Vec::new();
    for (definition, process) in definitions.iter().map(|it| (it.id(), it.process())) {
        for event in process.starts() {
            for trigger in process[event].triggers() {
                let Trigger::Timer(timer) = trigger else { continue };
                let value = timer.formula.evaluate(&Map::new()).map_err(|it| it.to_string());
                let first = value.and_then(|it| timer.first(&it, now, zone)).map_err(|cause| {
                    let id = &process[event].id;
                    ErrorKind::Model.because(format!("the timer of start event `{id}`: {cause}"))
                })?;
                entries.extend(first.map(|it| timer_start(definition, event, it)));
            }
        }
    }
    Ok(entries)
}

fn timer_start(definition: DefinitionId, event: NodeId, timer: Alarm) -> (Timestamp, OutboxEntry) {
    (
        timer.due(),
        OutboxEntry::Start {
            definition,
            event,
            payload: Map::new(),
            timer: Some(timer),
            chain: Chain::default(),
        },
    )
}
