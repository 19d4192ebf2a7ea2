//! Running instances: starting, finding and cancelling them.

use std::collections::BTreeMap;
use std::future::ready;

use axum::Extension;
use axum::http::StatusCode;
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use thresher::{
    Definition, InstanceFilter, InstanceHandle, InstanceId, InstanceState, Launch, Map, Summary,
};
use utoipa::{IntoParams, ToSchema};

use super::instance_search::Instances;
use super::lists::Loader;
use super::problem::{Problem, Result, unsupported};
use super::repair::modification::{Instruction, Moves};
use super::search::{Filter, Filters, Items, Listed, Orders, Search, instance_named, source};
use super::variable::Answer;
use super::wire::coerced;
use super::wire::{At, Body, Flag, Id, Null, Params, Payload, Shown, Style, text};
use super::{definition, limits};
use crate::access::{Identity, Role};
use crate::form::{self, Form};
use crate::memory::Json;
use crate::state::App;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ProcessInstance {
    pub(super) id: String,
    definition_id: String,
    definition_key: String,
    business_key: Option<String>,
    case_instance_id: Null,
    ended: bool,
    suspended: bool,
    tenant_id: Option<String>,
    links: Vec<Null>,
    /// Only where they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<BTreeMap<String, Shown>>,
    #[serde(skip)]
    caller: Option<String>,
}

impl ProcessInstance {
    fn new(id: InstanceId, definition: &Definition, business_key: Option<String>) -> Self {
        Self {
            id: id.to_string(),
            definition_id: definition::id_of(definition),
            definition_key: definition::key_of(definition),
            business_key,
            case_instance_id: Null,
            ended: false,
            suspended: false,
            tenant_id: definition.tenant().map(Into::into),
            links: Vec::new(),
            variables: None,
            caller: None,
        }
    }

    pub(super) async fn of(app: &App, summary: Summary) -> Result<Self> {
        let definition = app.engine.definition(summary.definition).await?;
        Ok(Self {
            ended: summary.state != InstanceState::Active,
            suspended: match summary.id.is_root() {
                true => summary.is_suspended,
                false => is_suspended(app, summary.id).await?,
            },
            caller: text(summary.caller.as_ref()),
            ..Self::new(summary.id, &definition, text(summary.business_key.as_ref()))
        })
    }
}

/// A suspension holds for a whole call tree.
pub(super) async fn is_suspended(app: &App, id: InstanceId) -> Result<bool> {
    let root = source::entry(id, app.engine.instance(id.root()).summary().await)?;
    Ok(root.is_some_and(|root| root.is_suspended))
}

impl Listed for ProcessInstance {
    const PATH: &str = "/process-instance";
    const ABOUT: &str = "running instances, newest first";
    const FILTERS: Filters<Self> = &[
        ("processInstanceIds", Filter::IdIn(|it| Some(&it.id))),
        ("businessKey", Filter::Is(|it| it.business_key.as_deref())),
        ("businessKeyLike", Filter::Like(|it| it.business_key.as_deref())),
        ("processDefinitionId", Filter::Is(|it| Some(&it.definition_id))),
        ("processDefinitionKey", Filter::Is(|it| Some(&it.definition_key))),
        ("processDefinitionKeyIn", Filter::In(|it| Some(&it.definition_key))),
        ("processDefinitionKeyNotIn", Filter::NotIn(|it| Some(&it.definition_key))),
        ("superProcessInstance", Filter::Id(|it| it.caller.as_deref())),
        ("rootProcessInstances", Filter::Only(|it| it.caller.is_none())),
        ("active", Filter::Only(|it| !it.suspended)),
        ("suspended", Filter::Only(|it| it.suspended)),
        ("withIncident", Filter::OwnFlag("Only those with an open incident.")),
        ("variables", Filter::Variables),
        ("activityIdIn", Filter::OwnList("Only those with a token on one of these elements.")),
    ];
    const ORDERS: Orders<Self> = &[
        ("instanceId", |a, b| a.id.cmp(&b.id)),
        ("definitionId", |a, b| a.definition_id.cmp(&b.definition_id)),
        ("definitionKey", |a, b| a.definition_key.cmp(&b.definition_key)),
        ("businessKey", |a, b| a.business_key.cmp(&b.business_key)),
    ];

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let found = Instances::of(app, search, running()).await?.stream();
        let found = found.try_filter(|summary| ready(summary.state == InstanceState::Active));
        Ok(found.and_then(|summary| Self::of(app, summary)).boxed())
    }

    async fn count(app: &App, _: &Identity, search: &Search<Self>) -> Result<Option<u64>> {
        Instances::of(app, search, running()).await?.count().await
    }
}

fn running() -> InstanceFilter {
    InstanceFilter::default().state(InstanceState::Active)
}

/// One running instance. One that has ended is in the history.
#[utoipa::path(get, path = "/process-instance/{id}",
    responses((status = 200, body = ProcessInstance)))]
pub(super) async fn get(app: App, Id(id): Id<InstanceId>) -> Result<Json<ProcessInstance>> {
    let instance = ProcessInstance::of(&app, app.engine.instance(id).summary().await?).await?;
    if instance.ended {
        let message = format!("instance {id} has ended; see /history/process-instance/{id}");
        return Err(Problem::not_found(message));
    }
    Ok(Json(instance))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Start {
    #[serde(default)]
    variables: Payload,
    #[serde(default, deserialize_with = "coerced")]
    business_key: Option<String>,
    #[serde(default, deserialize_with = "coerced")]
    with_variables_in_return: Option<bool>,
    /// Where tokens start in place of the start event. It needs the role administrator.
    start_instructions: Option<Vec<Instruction>>,
    /// Has `startInstructions` start their elements without those elements' listeners.
    #[serde(default, deserialize_with = "coerced")]
    skip_custom_listeners: Option<bool>,
    #[schema(ignore)]
    #[serde(default, deserialize_with = "coerced")]
    case_instance_id: Option<String>,
    #[schema(ignore)]
    #[serde(default, deserialize_with = "coerced")]
    skip_io_mappings: Option<bool>,
}

impl Start {
    pub(super) fn new(variables: Payload, business_key: Option<String>) -> Self {
        Self { variables, business_key, ..Self::default() }
    }
}

/// Starts one version of a process, and answers once it waits or has ended.
#[utoipa::path(post, path = "/process-definition/{id}/start", request_body = Option<Start>,
    responses(
        (status = 200, body = ProcessInstance),
        (status = 500, body = Problem, description = "There is no such definition."),
    ))]
pub(super) async fn start(
    app: App,
    Extension(caller): Extension<Identity>,
    At(id): At<String>,
    Body(start): Body<Start>,
) -> Result<Answer<ProcessInstance>> {
    let definition = definition::named(&app, &id).await.map_err(Problem::missing_as_500)?;
    launch(&app, &caller, &definition, start).await
}

/// Starts the latest version of a process, and answers once it waits or has ended.
#[utoipa::path(post, path = "/process-definition/key/{key}/start", request_body = Option<Start>,
    responses((status = 200, body = ProcessInstance)))]
pub(super) async fn start_latest(
    app: App,
    Extension(caller): Extension<Identity>,
    At(key): At<String>,
    Body(start): Body<Start>,
) -> Result<Answer<ProcessInstance>> {
    launch(&app, &caller, &app.engine.latest(&key).await?, start).await
}

/// A person starts through the form, and may not read the instance.
fn check_start_form(fields: &form::Fields, start: &mut Start) -> Result<()> {
    if start.with_variables_in_return == Some(true) || !start.variables.transient.is_empty() {
        let cause = "`withVariablesInReturn` and transient variables need the role worker";
        return Err(Problem::forbidden(cause));
    }
    let form = Form { fields, seen: &Map::new(), is_repeated: false };
    let answers = &mut start.variables.stored;
    let is_asked = |name: &str| fields.is_empty() || fields.asks_for(name);
    if let Some((name, _)) = answers.iter().find(|(name, _)| !is_asked(name)) {
        return Err(Problem::invalid(format!("the start form has no field `{name}`")));
    }
    Ok(form.submit(answers)?)
}

pub(super) async fn launch(
    app: &App,
    caller: &Identity,
    definition: &Definition,
    mut start: Start,
) -> Result<Answer<ProcessInstance>> {
    definition::check_starter(app, caller, definition).await?;
    if !caller.has(Role::Worker) {
        check_start_form(&form::Fields::of_start(&app.engine, definition).await?, &mut start)?;
    }
    let moves = Moves::of(
        start.start_instructions.unwrap_or_default(),
        definition.process(),
        app.engine.zone(),
    )?;
    unsupported(!moves.cancel.is_empty(), "cancel", "a new instance has nothing to cancel")?;
    if !moves.start.is_empty() && !caller.has(Role::Administrator) {
        return Err(Problem::forbidden("`startInstructions` need the role administrator"));
    }
    for (name, value) in moves.variables.iter() {
        start.variables.stored.insert(name.clone(), value.clone());
    }
    unsupported(start.case_instance_id.is_some(), "caseInstanceId", "there are no cases")?;
    unsupported(start.skip_io_mappings == Some(true), "skipIoMappings", "mappings always run")?;
    // A program starts on someone's behalf, and may say whose.
    let initiator = definition.process().declared().initiator.as_ref();
    let is_named = initiator.is_some_and(|name| start.variables.stored.get(name).is_some());
    let starter = caller
        .name()
        .filter(|_| !is_named || (caller.confined_to().is_some() && !caller.has(Role::Worker)));
    form::add_initiator(definition.process(), starter, &mut start.variables.stored);
    let launch = Launch::new(definition.id(), start.variables.stored);
    let skips_listeners = start.skip_custom_listeners == Some(true);
    let points =
        moves.start.into_iter().map(|point| thresher::StartPoint { skips_listeners, ..point });
    let launch = points.fold(launch.transient(start.variables.transient), Launch::at);
    let launch = start.business_key.iter().fold(launch, Launch::business_key);
    let instance = app.engine.launch(launch).await?.paged();
    rest(&instance).await;

    // The instance exists now. An error from here on would have the client start another.
    let ended = instance.summary().await.is_ok_and(|it| it.state != InstanceState::Active);
    let (mut loader, mut variables) = (Loader::new(&app.engine), None);
    if start.with_variables_in_return == Some(true)
        && let Ok(all) = instance.variables().await
    {
        variables = Some(Style::text(&app.engine).show_all(&loader.as_far_as_possible(&all).await));
    }
    let started = ProcessInstance::new(instance.id(), definition, start.business_key);
    Ok((loader.into_room(), Json(ProcessInstance { ended, variables, ..started })))
}

/// Camunda runs to the next wait before it answers, and callers look for that wait at once. What
/// was asked for is stored already, so failing to see the instance rest is no error.
pub(super) async fn rest(instance: &InstanceHandle) {
    drop(tokio::time::timeout(limits::REST, instance.rest()).await);
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Cancel {
    /// With `false`, an instance that is unknown or has ended is no error.
    #[param(value_type = Option<bool>)]
    fail_if_not_exists: Option<Flag>,
    /// Only `false` is supported.
    #[param(value_type = Option<bool>)]
    skip_subprocesses: Option<Flag>,
    /// It changes nothing: the listeners of a cancelled instance get no jobs.
    #[serde(rename = "skipCustomListeners")]
    #[param(value_type = Option<bool>)]
    _skip_custom_listeners: Option<Flag>,
    /// It changes nothing: a cancellation runs no mappings.
    #[serde(rename = "skipIoMappings")]
    #[param(value_type = Option<bool>)]
    _skip_io_mappings: Option<Flag>,
}

/// Cancels an instance, and those that it called.
#[utoipa::path(delete, path = "/process-instance/{id}", params(Cancel), responses((status = 204)))]
pub(super) async fn cancel(
    app: App,
    At(id): At<String>,
    Params(cancel): Params<Cancel>,
) -> Result<StatusCode> {
    let spares_children = matches!(cancel.skip_subprocesses, Some(Flag(true)));
    unsupported(spares_children, "skipSubprocesses", "a called instance ends with its caller")?;
    let cancelled = source::existing(app.engine.instance(instance_named(&id)).cancel().await)?;
    if cancelled.is_none() && !matches!(cancel.fail_if_not_exists, Some(Flag(false))) {
        return Err(Problem::not_found(format!("there is no running instance {id}")));
    }
    Ok(StatusCode::NO_CONTENT)
}
