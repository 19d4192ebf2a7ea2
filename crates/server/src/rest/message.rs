//! Messages and signals.

use std::collections::BTreeMap;
use std::future::ready;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use thresher::model::MAX_NAME;
use thresher::{Delivery, ErrorKind, InstanceId, InstanceState, Map, Message, Receiver};
use utoipa::ToSchema;

use super::instance::{self, ProcessInstance};
use super::lists::Loader;
use super::problem::{Problem, Result, at_most, unsupported};
use super::search::{Items, instance_named, source};
use super::wire::coerced;
use super::wire::{Body, Payload, Shown, Style, Variables};
use crate::memory::Json;
use crate::state::App;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Correlation {
    #[serde(deserialize_with = "coerced")]
    message_name: String,
    /// That of the root instance which waits, or of the instance to start.
    #[serde(default, deserialize_with = "coerced")]
    business_key: Option<String>,
    #[serde(default, deserialize_with = "coerced")]
    process_instance_id: Option<String>,
    /// Values that the waiting instance's variables must have.
    #[serde(default)]
    correlation_keys: Variables,
    /// Values that the wait must see, such as the item of its iteration.
    #[serde(default)]
    local_correlation_keys: Variables,
    /// The key that the model gives the wait. This is an index look-up at any width.
    #[serde(default, deserialize_with = "coerced")]
    correlation_key: Option<String>,
    /// With `correlationKey` alone: the milliseconds for which the message awaits a receiver.
    #[serde(default, deserialize_with = "coerced")]
    time_to_live: Option<u64>,
    #[serde(default)]
    process_variables: Payload,
    /// For a wait, transient variables, which its output mappings read. A start stores them.
    #[serde(default)]
    process_variables_local: Variables,
    /// Gives it to every match, where otherwise there must be exactly one.
    #[serde(default, deserialize_with = "coerced")]
    all: Option<bool>,
    #[serde(default, deserialize_with = "coerced")]
    result_enabled: Option<bool>,
    #[serde(default, deserialize_with = "coerced")]
    variables_in_result_enabled: Option<bool>,
    #[serde(default)]
    #[schema(ignore)]
    process_variables_to_triggered_scope: Variables,
    #[serde(default, deserialize_with = "coerced")]
    tenant_id: Option<String>,
    #[serde(default, deserialize_with = "coerced")]
    without_tenant_id: Option<bool>,
}

impl Correlation {
    fn check(&self) -> Result<()> {
        at_most(MAX_NAME, "the length of `messageName`", self.message_name.len())?;
        let (scoped, field) =
            (&self.process_variables_to_triggered_scope.0, "processVariablesToTriggeredScope");
        unsupported(!scoped.is_empty(), field, "send them as `processVariables`")?;
        if self.variables_in_result_enabled == Some(true) && self.result_enabled != Some(true) {
            return Err(Problem::invalid("`variablesInResultEnabled` needs `resultEnabled`"));
        }
        if self.time_to_live.is_some() && !self.is_by_key_alone() {
            return Err(Problem::invalid(
                "`timeToLive` needs `correlationKey` as the one selector, and stored variables",
            ));
        }
        Ok(())
    }

    fn is_by_key_alone(&self) -> bool {
        self.correlation_key.is_some()
            && self.all != Some(true)
            && self.passing().is_empty()
            && (self.business_key.is_none() && self.process_instance_id.is_none())
            && (self.correlation_keys.0.is_empty() && self.local_correlation_keys.0.is_empty())
    }

    /// What a wait reads, and does not keep.
    fn passing(&self) -> Map {
        joined(&self.process_variables.transient, &self.process_variables_local.0)
    }

    fn message(&self) -> Message {
        let message = Message::new(&self.message_name)
            .payload(joined(&self.process_variables.stored, &self.process_variables_local.0))
            .time_to_live(Duration::from_millis(self.time_to_live.unwrap_or_default()));
        let message = self.correlation_key.iter().fold(message, Message::key);
        self.business_key.iter().fold(message, Message::business_key)
    }

    fn receivers<'a>(&'a self, app: &'a App) -> Items<'a, Receiver> {
        let instance = self.process_instance_id.as_deref().map(instance_named);
        let (name, key) = (&self.message_name, self.business_key.as_deref());
        let waiting = match (instance, key) {
            (Some(_), None) => {
                source::paged(move |paging| app.engine.receivers(name, instance, paging))
            }
            _ => source::paged(move |paging| {
                app.engine.receivers_having(name, key, &self.correlation_keys.0, paging)
            }),
        };
        let is_addressed = move |receiver: &Receiver| {
            let keys = self.correlation_key.as_deref().zip(receiver.key.as_deref());
            let has_key = keys.is_none_or(|(sent, awaited)| sent == awaited);
            ready(has_key && instance.is_none_or(|id| id.refers_to(receiver.instance)))
        };
        // One damaged instance must not keep a message from all others.
        let waiting = waiting
            .filter(|it| ready(!it.as_ref().is_err_and(|problem| problem.damage().is_some())));
        waiting.try_filter(is_addressed).try_filter_map(|it| self.if_matching(app, it)).boxed()
    }

    async fn if_matching(&self, app: &App, receiver: Receiver) -> Result<Option<Receiver>> {
        let is_indexed = self.process_instance_id.is_none() || self.business_key.is_some();
        let wanted = [
            (&self.correlation_keys, thresher::TokenId::from(receiver.instance), is_indexed),
            (&self.local_correlation_keys, receiver.wait.into(), false),
        ];
        for (Variables(wanted), at, is_tested) in wanted {
            if wanted.is_empty() || is_tested {
                continue;
            }
            let seen =
                source::existing(app.engine.paged_variables_at(at).await)?.unwrap_or_default();
            if !wanted.iter().all(|(name, value)| seen.get(name) == Some(value)) {
                return Ok(None);
            }
        }
        Ok(Some(receiver))
    }

    async fn deliver(&self, app: &App) -> Result<Vec<Delivery>> {
        if self.is_by_key_alone() {
            return Ok(vec![app.engine.send(self.message()).await?]);
        }
        let (name, is_for_all) = (&self.message_name, self.all == Some(true));
        let needed = if is_for_all { usize::MAX } else { 2 };
        let receivers: Vec<_> =
            source::bounded(self.receivers(app), "receivers").take(needed).try_collect().await?;
        if receivers.len() > 1 && !is_for_all {
            let message = format!("several wait for message `{name}`; choose one, or set `all`");
            return Err(Problem::uncorrelated(message));
        }
        let may_start = self.process_instance_id.is_none() && (is_for_all || receivers.is_empty());
        let Payload { stored, transient } = &self.process_variables;
        let why = "nothing waits, or `all` is set, and a start by message stores its variables";
        unsupported(may_start && !transient.is_empty(), "transient", why)?;
        let (mut deliveries, passing) = (Vec::new(), self.passing());
        if is_for_all {
            let (message, start) =
                (Message::new(name).payload(stored.clone()), may_start.then(|| self.message()));
            return Ok(app.engine.deliver_to_all(receivers, message, passing, start).await?);
        }
        for receiver in receivers {
            let delivery = app.engine.deliver_with(receiver.wait, name, stored.clone(), &passing);
            deliveries
                .extend(source::existing(delivery.await)?.map(|()| Delivery::Received(receiver)));
        }
        if may_start {
            match app.engine.start_by_message(self.message()).await {
                Ok(instance) => deliveries.push(Delivery::Started(instance)),
                Err(error) if error.kind() == ErrorKind::NoReceiver => {}
                Err(error) => return Err(error.into()),
            }
        }
        if deliveries.is_empty() {
            return Err(Problem::uncorrelated(format!(
                "nothing that matches awaits message `{name}`"
            )));
        }
        Ok(deliveries)
    }
}

fn joined(first: &Map, second: &Map) -> Map {
    first.iter().chain(second.iter()).map(|(name, it)| (name.clone(), it.clone())).collect()
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Correlated {
    /// `Execution` for a wait, `ProcessDefinition` for a start.
    result_type: &'static str,
    execution: Option<Execution>,
    process_instance: Option<ProcessInstance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<BTreeMap<String, Shown>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Execution {
    id: String,
    process_instance_id: String,
    ended: bool,
    tenant_id: Option<String>,
}

/// Gives a message to a wait or to a start event.
#[utoipa::path(post, path = "/message", request_body = Correlation,
    responses((status = 204), (status = 200, body = Vec<Correlated>)))]
pub(super) async fn correlate(app: App, Body(request): Body<Correlation>) -> Result<Response> {
    request.check()?;
    let app = app.for_tenant(request.tenant_id.as_deref(), request.without_tenant_id)?;
    let (mut results, mut loader) = (Vec::new(), Loader::new(&app.engine));
    for delivery in request.deliver(&app).await? {
        let (id, wait) = match delivery {
            Delivery::Received(receiver) => (receiver.instance, Some(receiver.wait)),
            Delivery::Started(instance) => (instance, None),
            _ => continue,
        };
        let instance = app.engine.instance(id).paged();
        instance::rest(&instance).await;
        if request.result_enabled != Some(true) {
            continue;
        }
        // A child of a fan-out leaves nothing behind when it ends.
        let summary = source::existing(instance.summary().await)?;
        let ended = summary.as_ref().is_none_or(|it| it.state != InstanceState::Active);
        let variables = match request.variables_in_result_enabled {
            Some(true) => {
                let all = source::existing(instance.variables().await)?.unwrap_or_default();
                Some(loader.as_far_as_possible(&all).await)
            }
            _ => None,
        };
        let definition = match &summary {
            Some(summary) => Some(app.engine.definition(summary.definition).await?),
            None => None,
        };
        results.push(Correlated {
            result_type: if wait.is_some() { "Execution" } else { "ProcessDefinition" },
            execution: wait.map(|wait| Execution {
                id: wait.to_string(),
                process_instance_id: id.to_string(),
                ended,
                tenant_id: definition.and_then(|it| it.tenant().map(Into::into)),
            }),
            process_instance: match summary.filter(|_| wait.is_none()) {
                Some(summary) => Some(ProcessInstance::of(&app, summary).await?),
                None => None,
            },
            variables: variables.map(|all: Map| Style::text(&app.engine).show_all(&all)),
        });
    }
    Ok(match request.result_enabled {
        Some(true) => (loader.into_room(), Json(results)).into_response(),
        _ => StatusCode::NO_CONTENT.into_response(),
    })
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Signal {
    #[serde(deserialize_with = "coerced")]
    name: String,
    #[serde(default)]
    variables: Variables,
    /// The id of a root instance, which alone gets it, with those that it called.
    #[serde(default, deserialize_with = "coerced")]
    execution_id: Option<String>,
    #[serde(default, deserialize_with = "coerced")]
    tenant_id: Option<String>,
    #[serde(default, deserialize_with = "coerced")]
    without_tenant_id: Option<bool>,
}

/// Gives a signal to all that wait for it, and starts the processes that start on it.
#[utoipa::path(post, path = "/signal", request_body = Signal, responses((status = 204)))]
pub(super) async fn signal(app: App, Body(signal): Body<Signal>) -> Result<StatusCode> {
    let app = app.for_tenant(signal.tenant_id.as_deref(), signal.without_tenant_id)?;
    let (name, Variables(payload)) = (&signal.name, &signal.variables);
    let Some(id) = &signal.execution_id else {
        app.engine.signal(name, payload).await?;
        return Ok(StatusCode::NO_CONTENT);
    };
    let root = id.parse().ok().filter(|id: &InstanceId| id.is_root());
    let root = root.ok_or_else(|| Problem::invalid("`executionId` must name a root instance"))?;
    match source::existing(app.engine.instance(root).signal(name, payload).await)? {
        Some(1..) => Ok(StatusCode::NO_CONTENT),
        _ => Err(Problem::invalid(format!("nothing in instance {id} awaits signal `{name}`"))),
    }
}
