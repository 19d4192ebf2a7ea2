//! What happens, as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use thresher::{Detail, FactKind, Facts, Heard, InstanceId, TokenId};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use utoipa::IntoParams;

use super::limits;
use super::problem::{Problem, Result};
use super::wire::{Count, Flag, Params, Stamp};
use crate::access::Identity;
use crate::state::App;

#[derive(Clone, Copy, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Interest {
    /// Only those of this instance; of a root, those of the instances that it called too.
    #[param(value_type = Option<String>)]
    process_instance_id: Option<InstanceId>,
    /// Also each iteration, and what happens inside it.
    #[param(value_type = Option<bool>)]
    with_iterations: Option<Flag>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Fact<'a> {
    #[serde(flatten)]
    kind: &'a FactKind,
    time: Stamp,
    process_instance_id: InstanceId,
    activity_id: &'a str,
    activity_instance_id: TokenId,
    within_ordinal: Option<u64>,
}

/// What an event takes beside its text.
const EVENT_BYTES: usize = 128;

impl Interest {
    fn covers(self, instance: InstanceId) -> bool {
        self.process_instance_id
            .is_none_or(|id| id.refers_to(instance) || id.refers_to(instance.root()))
    }

    /// Takes facts from the engine whether or not the reader keeps up, so that a stalled one holds
    /// only its backlog.
    async fn forward(
        self,
        mut facts: Facts,
        queue: &UnboundedSender<(Event, OwnedSemaphorePermit)>,
    ) -> Option<()> {
        let (backlog, mut missed) = (Arc::new(Semaphore::new(limits::STREAM_BACKLOG)), 0);
        loop {
            // Once it is behind, a reader goes on when it has caught up by half.
            let half = Arc::clone(&backlog).acquire_many_owned(limits::STREAM_BACKLOG as u32 / 2);
            let heard = tokio::select! {
                biased;
                room = half, if missed > 0 => {
                    let count = Count { count: std::mem::take(&mut missed) };
                    let event = Event::default().event("missed").json_data(count).ok()?;
                    queue.send((event, room.ok()?.split(EVENT_BYTES)?)).ok()?;
                    continue;
                }
                heard = facts.next() => heard?,
            };
            match heard {
                Heard::Missed(count) => missed += count,
                Heard::Fact(fact) if self.covers(fact.instance) => {
                    match (missed == 0).then(|| event_within(&backlog, &fact)).flatten() {
                        Some(event) => queue.send(event).ok()?,
                        None => missed += 1,
                    }
                }
                _ => {}
            }
            tokio::task::coop::consume_budget().await;
        }
    }
}

fn event_within(
    backlog: &Arc<Semaphore>,
    fact: &thresher::Fact,
) -> Option<(Event, OwnedSemaphorePermit)> {
    let text = serde_json::to_string(&Fact {
        kind: &fact.kind,
        time: Stamp(fact.at),
        process_instance_id: fact.instance,
        activity_id: &fact.element,
        activity_instance_id: fact.token,
        within_ordinal: fact.within,
    })
    .ok()?;
    let bytes = (text.len() + EVENT_BYTES).min(limits::STREAM_BACKLOG) as u32;
    Some((Event::default().data(text), Arc::clone(backlog).try_acquire_many_owned(bytes).ok()?))
}

/// Streams the facts that this node commits from now on. A slow reader gets an event `missed`.
#[utoipa::path(get, path = "/fact", params(Interest),
    responses(
        (status = 200, content_type = "text/event-stream"),
        (status = 429, body = Problem, description = "Too many streams are open already."),
    ))]
pub(super) async fn stream(
    app: App,
    Extension(caller): Extension<Identity>,
    Params(interest): Params<Interest>,
) -> Result<Response> {
    let full = |_| Problem::too_many("event streams", limits::STREAMS);
    let place = app.lobby.streams.clone().try_acquire_owned().map_err(full)?;
    let is_full = matches!(interest.with_iterations, Some(Flag(true)));
    let facts = app.engine.facts(if is_full { Detail::Full } else { Detail::Outline });
    let (queue, mut queued) = unbounded_channel();
    tokio::spawn(async move {
        let _held = place;
        tokio::select! {
            _ = interest.forward(facts, &queue) => {}
            () = queue.closed() => {}
        }
    });
    let events = stream::poll_fn(move |context| queued.poll_recv(context));
    let events = events.map(|(event, _)| Ok::<_, Infallible>(event));
    let events = events.take_until(app.stopped_or_revoked(&caller));
    // nginx would otherwise hold events back until its buffer is full.
    let unbuffered = [("x-accel-buffering", "no")];
    Ok((unbuffered, Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}
