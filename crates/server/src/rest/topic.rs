//! The limits and the retries of topics.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use thresher::model::Rate;
use thresher::{Timestamp, TopicSettings};
use utoipa::ToSchema;

use super::problem::Result;
use super::wire::{At, Body, Stamp};
use crate::memory::Json;
use crate::state::App;

/// What is not set is null. Pauses are in milliseconds.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Topic {
    name: String,
    max_concurrency: Option<u32>,
    rate: Option<String>,
    attempts: Option<u32>,
    backoff: Option<u64>,
    backoff_factor: Option<f64>,
    max_backoff: Option<u64>,
    jitter: Option<f64>,
    paused_until: Option<Stamp>,
}

impl Topic {
    fn of(name: String, settings: TopicSettings, now: Timestamp) -> Self {
        let TopicSettings { limits, retries, paused_until, .. } = settings;
        let millis = |pause: Duration| pause.as_millis().try_into().unwrap_or(u64::MAX);
        Self {
            name,
            max_concurrency: limits.concurrency.map(NonZeroU32::get),
            rate: limits.rate.map(String::from),
            attempts: retries.attempts,
            backoff: retries.first_pause.map(millis),
            backoff_factor: retries.factor,
            max_backoff: retries.longest_pause.map(millis),
            jitter: retries.jitter,
            paused_until: paused_until.filter(|until| *until > now).map(Stamp),
        }
    }
}

/// The topics that have settings, and the fixed topics of the deployed models.
#[utoipa::path(get, path = "/topic", responses((status = 200, body = Vec<Topic>)))]
pub(super) async fn list(app: App) -> Result<Json<Vec<Topic>>> {
    let (topics, now) = (app.engine.topics().await?, app.engine.clock().now());
    Ok(Json(topics.into_iter().map(|(name, it)| Topic::of(name.into(), it, now)).collect()))
}

/// The settings of a topic.
#[utoipa::path(get, path = "/topic/{name}", responses((status = 200, body = Topic)))]
pub(super) async fn get(app: App, At(name): At<String>) -> Result<Json<Topic>> {
    let settings = app.engine.topic(&name).settings().await?;
    Ok(Json(Topic::of(name, settings, app.engine.clock().now())))
}

/// A key that is left out stays as it is, and null clears it.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct TopicChange {
    /// How many jobs handlers and workers hold at once.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    max_concurrency: Option<Option<NonZeroU32>>,
    /// How many start in a time, such as `200/s` or `1000/h`.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    rate: Option<Option<Rate>>,
    /// How often a job is tried, where its failure does not say.
    #[serde(deserialize_with = "present")]
    #[schema(minimum = 1)]
    attempts: Option<Option<u32>>,
    /// The milliseconds before the first retry.
    #[serde(deserialize_with = "present")]
    backoff: Option<Option<u64>>,
    #[serde(deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 1000)]
    backoff_factor: Option<Option<f64>>,
    #[serde(deserialize_with = "present")]
    max_backoff: Option<Option<u64>>,
    #[serde(deserialize_with = "present")]
    #[schema(minimum = 0, maximum = 1)]
    jitter: Option<Option<f64>>,
    /// Pauses the topic for this many milliseconds from now; 0 ends a pause.
    pause_for: Option<u32>,
}

fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// Changes the settings of a topic. They hold at once, on all nodes.
#[utoipa::path(put, path = "/topic/{name}", request_body = TopicChange,
    responses((status = 200, body = Topic)))]
pub(super) async fn change(
    app: App,
    At(name): At<String>,
    Body(body): Body<TopicChange>,
) -> Result<Json<Topic>> {
    let now = app.engine.clock().now();
    let pause = |given: Option<Option<u64>>, before| {
        given.map_or(before, |it| it.map(Duration::from_millis))
    };
    let change = |TopicSettings { limits, retries, paused_until, .. }: &mut TopicSettings| {
        limits.concurrency = body.max_concurrency.unwrap_or(limits.concurrency);
        limits.rate = body.rate.unwrap_or(limits.rate);
        retries.attempts = body.attempts.unwrap_or(retries.attempts);
        retries.first_pause = pause(body.backoff, retries.first_pause);
        retries.factor = body.backoff_factor.unwrap_or(retries.factor);
        retries.longest_pause = pause(body.max_backoff, retries.longest_pause);
        retries.jitter = body.jitter.unwrap_or(retries.jitter);
        if let Some(millis) = body.pause_for {
            *paused_until = now.checked_add(Duration::from_millis(millis.into())).ok();
        }
    };
    let settings = app.engine.topic(&name).update(change).await?;
    Ok(Json(Topic::of(name, settings, now)))
}
