//! How workers get external tasks, with long polling.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use thresher::{Definition, Fetch, LockedJob, Map, Name, Topic};
use utoipa::ToSchema;

use super::external_task::ExternalTask;
use super::problem::{Problem, Result, at_most, unsupported};
use super::unsent::Unsent;
use super::wire::coerced;
use super::wire::{Body, Shown, Style, or_default};
use super::{definition, limits};
use crate::access::Identity;
use crate::memory::{self, Json};
use crate::state::App;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct FetchAndLock {
    #[serde(deserialize_with = "coerced")]
    worker_id: String,
    #[schema(maximum = 10_000)]
    #[serde(deserialize_with = "coerced")]
    max_tasks: usize,
    topics: Option<Vec<Subscription>>,
    /// Takes first the tasks with the highest priority.
    #[serde(default, deserialize_with = "coerced")]
    use_priority: Option<bool>,
    /// How many milliseconds to wait where there is no task.
    #[schema(maximum = 1_800_000)]
    #[serde(default, deserialize_with = "coerced")]
    async_response_timeout: Option<usize>,
    /// Only by `createTime`. With `desc`, the instances that got work last go first.
    sorting: Option<Vec<Sorting>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Sorting {
    sort_by: String,
    sort_order: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Subscription {
    #[serde(deserialize_with = "coerced")]
    topic_name: String,
    /// In milliseconds.
    #[schema(value_type = u64, minimum = 1)]
    #[serde(deserialize_with = "coerced")]
    lock_duration: NonZeroU64,
    /// Without it: all that a task sees, less any iterated collection of over 1,000 elements.
    variables: Option<Vec<String>>,
    #[serde(default, deserialize_with = "coerced")]
    local_variables: Option<bool>,
    #[serde(default, deserialize_with = "coerced")]
    deserialize_values: Option<bool>,
    #[serde(default, deserialize_with = "coerced")]
    include_extension_properties: Option<bool>,
    #[serde(default, deserialize_with = "coerced")]
    business_key: Option<String>,
    #[serde(default, deserialize_with = "coerced")]
    process_definition_id: Option<String>,
    process_definition_id_in: Option<Vec<String>>,
    #[serde(default, deserialize_with = "coerced")]
    process_definition_key: Option<String>,
    process_definition_key_in: Option<Vec<String>>,
    #[serde(default, deserialize_with = "coerced")]
    process_definition_version_tag: Option<String>,
    #[serde(default, deserialize_with = "coerced")]
    without_tenant_id: Option<bool>,
    tenant_id_in: Option<Vec<String>>,
    /// Plain values, of which the variables of the task's instance must have one.
    #[serde(default, deserialize_with = "or_default")]
    #[schema(value_type = Option<Object>)]
    process_variables: Map,
}

fn is_set(list: Option<&Vec<String>>) -> bool {
    list.is_some_and(|list| !list.is_empty())
}

impl Subscription {
    fn names_definitions(&self) -> bool {
        self.without_tenant_id == Some(true)
            || is_set(self.tenant_id_in.as_ref())
            || self.process_definition_id.is_some()
            || self.process_definition_key.is_some()
            || self.process_definition_version_tag.is_some()
            || is_set(self.process_definition_id_in.as_ref())
            || is_set(self.process_definition_key_in.as_ref())
    }

    fn admits(&self, definition: &Definition) -> bool {
        let is = |one: &Option<String>, many: &Option<Vec<String>>, own: String| {
            one.iter().all(|one| *one == own)
                && many.iter().all(|many| many.is_empty() || many.contains(&own))
        };
        let (id, key) = (definition::id_of(definition), definition::key_of(definition));
        let tag = definition.version_tag();
        let (tenants, is_for_none) = (
            self.tenant_id_in.as_deref().unwrap_or_default(),
            self.without_tenant_id == Some(true),
        );
        let has_tenant =
            definition.tenant().map_or(is_for_none, |own| tenants.iter().any(|it| it == own));
        (has_tenant || (tenants.is_empty() && !is_for_none))
            && is(&self.process_definition_id, &self.process_definition_id_in, id)
            && is(&self.process_definition_key, &self.process_definition_key_in, key)
            && self.process_definition_version_tag.iter().all(|wanted| tag == Some(wanted))
    }

    fn topics(&self, deployed: &[Definition]) -> Vec<Topic> {
        let lock = Duration::from_millis(self.lock_duration.get());
        let mut topic = Topic::new(&self.topic_name, lock);
        topic = self.variables.iter().fold(topic, Topic::variables);
        topic = self.business_key.iter().fold(topic, Topic::business_key);
        if self.local_variables == Some(true) {
            topic = topic.only_local();
        }
        if self.names_definitions() {
            let admitted = deployed.iter().filter(|it| self.admits(it));
            topic = topic.definitions(admitted.map(Definition::id));
        }
        if self.process_variables.is_empty() {
            return vec![topic];
        }
        let alternatives = self.process_variables.iter();
        alternatives
            .map(|(name, value)| topic.clone().having(name.clone(), value.clone()))
            .collect()
    }
}

impl FetchAndLock {
    fn subscriptions(&self) -> impl Iterator<Item = &Subscription> {
        self.topics.iter().flatten()
    }

    /// Returns how long to wait.
    fn check(&self) -> Result<Duration> {
        at_most(limits::BATCH, "`maxTasks`", self.max_tasks)?;
        let topics = self.topics.iter().flatten().map(|it| it.process_variables.len().max(1));
        at_most(limits::TOPICS, "the number of topics", topics.sum())?;
        let mut orders = self.sorting.iter().flatten();
        let is_other = orders
            .any(|it| it.sort_by != "createTime" || !["asc", "desc"].contains(&&*it.sort_order));
        unsupported(is_other, "sorting", "tasks sort by `createTime`, `asc` or `desc`")?;
        let mut styles = HashMap::new();
        let is_at_odds = self.subscriptions().any(|it| {
            let style =
                [it.deserialize_values, it.include_extension_properties].map(|it| it == Some(true));
            *styles.entry(&it.topic_name).or_insert(style) != style
        });
        let why = "one topic has one `deserializeValues` and one `includeExtensionProperties`";
        unsupported(is_at_odds, "topics", why)?;
        let (longest, asked) = (limits::POLL.as_millis() as usize, self.async_response_timeout);
        let wait = at_most(longest, "`asyncResponseTimeout`", asked.unwrap_or_default())?;
        Ok(Duration::from_millis(wait as u64))
    }

    async fn lock(&self, app: &App, patience: Duration) -> Result<Unsent> {
        let deployed = match self.subscriptions().any(Subscription::names_definitions) {
            true => app.engine.definitions().await?,
            false => Vec::new(),
        };
        let fetch = Fetch::new(&self.worker_id, self.max_tasks).wait(patience);
        let fetch =
            self.subscriptions().flat_map(|it| it.topics(&deployed)).fold(fetch, Fetch::topic);
        let fetch = if self.use_priority == Some(true) { fetch.by_priority() } else { fetch };
        let descends =
            self.sorting.iter().flatten().next().is_some_and(|it| it.sort_order == "desc");
        let fetch = if descends { fetch.newest_first() } else { fetch };
        Ok(Unsent::new(&app.engine, &self.worker_id, app.engine.fetch_and_lock(&fetch).await?))
    }

    async fn wait(&self, app: &App, patience: Duration) -> Result<Unsent> {
        /// How soon a poll that names definitions learns of those that were deployed meanwhile.
        const REFRESH: Duration = Duration::from_secs(1);
        let is_narrow = self.subscriptions().any(Subscription::names_definitions);
        let mut left = patience;
        loop {
            let turn = if is_narrow { left.min(REFRESH) } else { left };
            let locked = self.lock(app, turn).await?;
            left -= turn;
            if !locked.jobs.is_empty() || left.is_zero() {
                return Ok(locked);
            }
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct LockedExternalTask {
    #[serde(flatten)]
    task: ExternalTask,
    error_details: Option<String>,
    variables: BTreeMap<String, Shown>,
    #[schema(value_type = Object)]
    extension_properties: Map,
}

/// Locks external tasks for a worker, and may wait until there is one.
#[utoipa::path(post, path = "/external-task/fetchAndLock", request_body = FetchAndLock,
    responses(
        (status = 200, body = Vec<LockedExternalTask>),
        (status = 429, body = Problem, description = "Too many polls wait already."),
    ))]
pub(super) async fn fetch_and_lock(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(request): Body<FetchAndLock>,
) -> Result<Response> {
    let patience = request.check()?;
    // A busy worker needs no place to wait in, and a stop must not cut it off from what it locked.
    let request = Arc::new(request);
    let first_look = {
        let (app, request) = (app.clone(), Arc::clone(&request));
        // It runs to its end if the worker hangs up, so that what it has locked is known and freed.
        tokio::spawn(async move {
            app.engine.reserve_memory(0).await?;
            request.lock(&app, Duration::ZERO).await
        })
    };
    let mut unsent = first_look.await??;
    if unsent.jobs.is_empty() && !patience.is_zero() && request.max_tasks > 0 {
        let full = |_| Problem::too_many("waiting polls", limits::POLLS);
        let _place = app.lobby.polls.try_acquire().map_err(full)?;
        tokio::select! {
            biased;
            found = request.wait(&app, patience) => unsent = found?,
            () = app.stopped_or_revoked(&caller) => {}
        }
    }
    let mut locked = std::mem::take(&mut unsent.jobs);
    app.metrics.jobs_locked.inc_by(locked.len() as u64);
    if request.use_priority == Some(true) {
        locked.sort_by_key(|it| std::cmp::Reverse(it.job.priority));
    }

    let asked: HashMap<Name, _> =
        request.subscriptions().map(|it| (Name::from(&it.topic_name), it)).collect();
    let mut tasks = Vec::with_capacity(locked.len());
    for LockedJob { job, variables, .. } in locked {
        let definition = app.engine.definition(job.place.definition).await?;
        let asked = asked.get(&job.topic);
        let style = Style::deserialized(
            &app.engine,
            asked.and_then(|it| it.deserialize_values) == Some(true),
        );
        let has_properties = asked.and_then(|it| it.include_extension_properties) == Some(true);
        tasks.push(LockedExternalTask {
            task: ExternalTask::new(&job, &definition),
            error_details: job.failure.and_then(|failure| failure.details),
            variables: style.show_all(&variables),
            extension_properties: if has_properties { job.headers } else { Map::new() },
        });
    }
    let answer = memory::written(&app.engine, Json(tasks).into_response(), false).await;
    let answer = answer.map_err(|cause| (StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()))?;
    Ok(answer.map(|body| unsent.until_sent(body)))
}
