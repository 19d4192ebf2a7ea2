//! What happens, as server-sent events.

use axum::Extension;
use axum::extract::State;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use thresher::{Detail, FactKind, Facts, Heard, InstanceId, TokenId};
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

impl Interest {
    async fn next(self, facts: &mut Facts) -> Option<Result<Event, axum::Error>> {
        loop {
            let fact = match facts.next().await? {
                Heard::Fact(fact) => fact,
                Heard::Missed(count) => {
                    return Some(Event::default().event("missed").json_data(Count { count }));
                }
                _ => continue,
            };
            let instance = fact.instance;
            if self
                .process_instance_id
                .is_none_or(|id| id.refers_to(instance) || id.refers_to(instance.root()))
            {
                return Some(Event::default().json_data(Fact {
                    kind: &fact.kind,
                    time: Stamp(fact.at),
                    process_instance_id: instance,
                    activity_id: &fact.element,
                    activity_instance_id: fact.token,
                    within_ordinal: fact.within,
                }));
            }
        }
    }
}

/// Streams the facts that this node commits from now on. A slow reader gets an event `missed`.
#[utoipa::path(get, path = "/fact", params(Interest),
    responses(
        (status = 200, content_type = "text/event-stream"),
        (status = 429, body = Problem, description = "Too many streams are open already."),
    ))]
pub(super) async fn stream(
    State(app): State<App>,
    Extension(caller): Extension<Identity>,
    Params(interest): Params<Interest>,
) -> Result<Response> {
    let full = |_| Problem::too_many("event streams", limits::STREAMS);
    let place = app.lobby.streams.clone().try_acquire_owned().map_err(full)?;
    let is_full = matches!(interest.with_iterations, Some(Flag(true)));
    let facts = app.engine.facts(if is_full { Detail::Full } else { Detail::Outline });
    let events = stream::unfold((facts, place), move |(mut facts, place)| async move {
        Some((interest.next(&mut facts).await?, (facts, place)))
    });
    let events = events.take_until(app.stopped_or_revoked(&caller));
    // nginx would otherwise hold events back until its buffer is full.
    let unbuffered = [("x-accel-buffering", "no")];
    Ok((unbuffered, Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}
