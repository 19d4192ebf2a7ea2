//! Running instances: starting, finding and cancelling them.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::future::ready;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use thresher::data::Number;
use thresher::model::{NodeId, Process, Work};
use thresher::{
    Definition, Detail, InstanceFilter, InstanceHandle, InstanceId, InstanceState, Launch, Map,
    Summary, Value,
};
use utoipa::{IntoParams, ToSchema};

use super::problem::{Problem, Result, at_most, unsupported};
use super::search::{
    Filter, Filters, Items, Listed, Orders, Pattern, Search, instance_named, source, time_in_query,
};
use super::wire::{At, Body, Flag, Id, Null, Params, Payload, Shown, Style, text};
use super::{definition, incident, limits};
use crate::access::{Identity, Role};
use crate::form::{self, Form};
use crate::state::App;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ProcessInstance {
    id: String,
    definition_id: String,
    definition_key: String,
    business_key: Option<String>,
    case_instance_id: Null,
    ended: bool,
    suspended: bool,
    tenant_id: Null,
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
            tenant_id: Null,
            links: Vec::new(),
            variables: None,
            caller: None,
        }
    }

    pub(super) async fn of(app: &App, summary: Summary) -> Result<Self> {
        let definition = app.engine.definition(summary.definition).await?;
        Ok(Self {
            ended: summary.state != InstanceState::Active,
            caller: text(summary.caller.as_ref()),
            ..Self::new(summary.id, &definition, text(summary.business_key.as_ref()))
        })
    }
}

/// The instances that a search names, or else those that an index finds for it.
pub(super) fn summaries<'a, T: Listed>(
    app: &'a App,
    search: &'a Search<T>,
    business_key: &str,
    state: Option<InstanceState>,
) -> Items<'a, Summary> {
    if let Some(ids) = search.text("processInstanceId").or(search.text("processInstanceIds")) {
        let ids: std::collections::BTreeSet<_> = ids.split(',').map(instance_named).collect();
        let summary = move |id| async move {
            let summary = source::existing(app.engine.instance(id).summary().await)?;
            Ok(summary.filter(|it| state.is_none_or(|state| state == it.state)))
        };
        return source::all(ids).try_filter_map(summary).boxed();
    }
    let filter = state.into_iter().fold(InstanceFilter::default(), InstanceFilter::state);
    let caller = search.text("superProcessInstance").or(search.text("superProcessInstanceId"));
    let found = match (search.text(business_key), caller) {
        (Some(key), _) => source::instances(&app.engine, filter.business_key(key)),
        _ if search.is_on("rootProcessInstances") => source::instances(&app.engine, filter),
        (None, Some(caller)) => with_called(app, filter.in_tree(instance_named(caller))),
        (None, None) => with_called(app, filter),
    };
    // The list tests these again, but by then an instance may have been loaded in vain.
    let (key, id) = (search.text("processDefinitionKey"), search.text("processDefinitionId"));
    let fits = move |summary: Summary| async move {
        let definition = app.engine.definition(summary.definition).await?;
        let fits = key.is_none_or(|key| summary.process == key)
            && id.is_none_or(|id| definition::id_of(&definition) == id);
        Ok(fits.then_some(summary))
    };
    found.try_filter_map(fits).boxed()
}

/// Only a full history lists the instances that iterations call. Otherwise their callers know them.
fn with_called(app: &App, filter: InstanceFilter) -> Items<'_, Summary> {
    let listed = source::instances(&app.engine, filter.with_called());
    let and_its_own = move |caller: Summary| async move {
        let definition = app.engine.definition(caller.definition).await?;
        let may_have_some = caller.state == InstanceState::Active
            && app.engine.history_level() != Detail::Full
            && repeats_a_call(definition.process());
        let mut all = Vec::new();
        if may_have_some {
            let called = app.engine.instance(caller.id).repeated_calls(limits::EXAMINED + 1).await;
            all.extend(source::existing(called)?.into_iter().flatten().rev());
        }
        all.push(caller);
        Ok(source::all(all))
    };
    listed.and_then(and_its_own).try_flatten().boxed()
}

fn repeats_a_call(process: &Process) -> bool {
    let is_marked = |id: NodeId| process[id].activity().is_some_and(|it| it.marker().is_some());
    let mut calls = process.nodes().filter(|(_, node)| matches!(node.work(), Some(Work::Call(_))));
    calls.any(|(id, _)| is_marked(id) || process.around(id).any(is_marked))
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
        ("variables", Filter::OwnList("Comma-separated conditions, each `name_operator_value`.")),
    ];
    const ORDERS: Orders<Self> = &[
        ("instanceId", |a, b| a.id.cmp(&b.id)),
        ("definitionId", |a, b| a.definition_id.cmp(&b.definition_id)),
        ("definitionKey", |a, b| a.definition_key.cmp(&b.definition_key)),
        ("businessKey", |a, b| a.business_key.cmp(&b.business_key)),
    ];

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let mut found = summaries(app, search, "businessKey", Some(InstanceState::Active));
        if search.is_on("withIncident") {
            let has_incident = move |summary: Summary| async move {
                Ok(incident::within(app, Some(summary.id)).try_next().await?.map(|_| summary))
            };
            found = source::opened(found).try_filter_map(has_incident).boxed();
        }
        if let Some(conditions) = search.text("variables") {
            let refusal = |cause| Problem::invalid(format!("parameter `variables`: {cause}"));
            at_most(100, "the number of conditions", conditions.split(',').count())?;
            let conditions = conditions.split(',').map(Condition::parse);
            let conditions = conditions.collect::<Result<Vec<_>, _>>().map_err(refusal)?;
            let with_variables = move |summary: Summary| async move {
                let variables = app.engine.instance(summary.id).variables().await;
                Ok((summary, source::existing(variables)?.unwrap_or_default()))
            };
            found = source::inside(found, with_variables)
                .try_filter(move |(_, all)| ready(conditions.iter().all(|it| it.holds(all))))
                .map_ok(|(summary, _)| summary)
                .boxed();
        }
        Ok(found.and_then(|summary| Self::of(app, summary)).boxed())
    }
}

/// A condition on a variable, such as `amount_gt_100`.
struct Condition<'a> {
    name: &'a str,
    operator: Operator,
    operand: &'a str,
}

enum Operator {
    Compare(fn(Ordering) -> bool),
    Like(Pattern),
}

impl<'a> Condition<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        // Names and values may have underscores too, so the first operator is what splits them.
        for (position, _) in text.match_indices('_') {
            let Some((word, operand)) = text[position + 1..].split_once('_') else { break };
            let operator = match word {
                "eq" => Operator::Compare(Ordering::is_eq),
                "neq" => Operator::Compare(Ordering::is_ne),
                "gt" => Operator::Compare(Ordering::is_gt),
                "gteq" => Operator::Compare(Ordering::is_ge),
                "lt" => Operator::Compare(Ordering::is_lt),
                "lteq" => Operator::Compare(Ordering::is_le),
                "like" => Operator::Like(Pattern::new(operand)?),
                _ => continue,
            };
            return Ok(Self { name: &text[..position], operator, operand });
        }
        Err(format!("`{text}` is not name_operator_value with eq, neq, gt, gteq, lt, lteq or like"))
    }

    fn holds(&self, variables: &Map) -> bool {
        let Some(value) = variables.get(self.name) else { return false };
        let order = || match value {
            Value::Text(text) => Some(text.as_str().cmp(self.operand)),
            Value::Number(number) => Some(number.cmp(&Number::parse(self.operand)?)),
            Value::Bool(truth) => Some(truth.cmp(&self.operand.parse().ok()?)),
            Value::Time(time) => time.partial_cmp(&time_in_query(self.operand).ok()?),
            _ => None,
        };
        match &self.operator {
            Operator::Compare(accepts) => order().is_some_and(accepts),
            Operator::Like(pattern) => value.as_str().is_some_and(|text| pattern.matches(text)),
        }
    }
}

/// One running instance. One that has ended is in the history.
#[utoipa::path(get, path = "/process-instance/{id}",
    responses((status = 200, body = ProcessInstance)))]
pub(super) async fn get(
    State(app): State<App>,
    Id(id): Id<InstanceId>,
) -> Result<Json<ProcessInstance>> {
    let instance = ProcessInstance::of(&app, app.engine.instance(id).summary().await?).await?;
    if instance.ended {
        let message = format!("instance {id} has ended; see /history/process-instance/{id}");
        return Err(Problem::not_found(message));
    }
    Ok(Json(instance))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Start {
    #[serde(default)]
    variables: Payload,
    business_key: Option<String>,
    with_variables_in_return: Option<bool>,
    #[schema(ignore)]
    start_instructions: Option<Vec<serde::de::IgnoredAny>>,
    #[schema(ignore)]
    case_instance_id: Option<String>,
    #[schema(ignore)]
    skip_io_mappings: Option<bool>,
}

/// Starts one version of a process, and answers once it waits or has ended.
#[utoipa::path(post, path = "/process-definition/{id}/start", request_body = Option<Start>,
    responses(
        (status = 200, body = ProcessInstance),
        (status = 500, body = Problem, description = "There is no such definition."),
    ))]
pub(super) async fn start(
    State(app): State<App>,
    Extension(caller): Extension<Identity>,
    At(id): At<String>,
    Body(start): Body<Start>,
) -> Result<Json<ProcessInstance>> {
    launch(
        &app,
        &caller,
        &definition::named(&app, &id).await.map_err(Problem::missing_as_500)?,
        start,
    )
    .await
    .map(Json)
}

/// Starts the latest version of a process, and answers once it waits or has ended.
#[utoipa::path(post, path = "/process-definition/key/{key}/start", request_body = Option<Start>,
    responses((status = 200, body = ProcessInstance)))]
pub(super) async fn start_latest(
    State(app): State<App>,
    Extension(caller): Extension<Identity>,
    At(key): At<String>,
    Body(start): Body<Start>,
) -> Result<Json<ProcessInstance>> {
    launch(&app, &caller, &app.engine.latest(&key).await?, start).await.map(Json)
}

/// A person starts through the form, and may not read the instance.
fn check_start_form(process: &Process, start: &mut Start) -> Result<()> {
    if start.with_variables_in_return == Some(true) || !start.variables.transient.is_empty() {
        let cause = "`withVariablesInReturn` and transient variables need the role worker";
        return Err(Problem::forbidden(cause));
    }
    let form = Form { fields: form::start_fields(process), seen: &Map::new(), is_repeated: false };
    let answers = &mut start.variables.stored;
    let is_asked =
        |name: &str| form.fields.is_empty() || form.fields.iter().any(|it| it.name == name);
    if let Some((name, _)) = answers.iter().find(|(name, _)| !is_asked(name)) {
        return Err(Problem::invalid(format!("the start form has no field `{name}`")));
    }
    form.convert(answers)?;
    form.check(answers)?;
    form.add_defaults(answers, |_| true);
    Ok(form.check_required(answers)?)
}

async fn launch(
    app: &App,
    caller: &Identity,
    definition: &Definition,
    mut start: Start,
) -> Result<ProcessInstance> {
    definition::check_starter(app, caller, definition).await?;
    if !caller.has(Role::Worker) {
        check_start_form(definition.process(), &mut start)?;
    }
    let has_instructions = start.start_instructions.is_some_and(|it| !it.is_empty());
    unsupported(has_instructions, "startInstructions", "an instance begins at its start event")?;
    unsupported(start.case_instance_id.is_some(), "caseInstanceId", "there are no cases")?;
    unsupported(start.skip_io_mappings == Some(true), "skipIoMappings", "mappings always run")?;
    let launch = Launch::new(definition.id(), start.variables.stored);
    let launch = launch.transient(start.variables.transient);
    let launch = start.business_key.iter().fold(launch, Launch::business_key);
    let instance = app.engine.launch(launch).await?;
    rest(&instance).await;

    // The instance exists now. An error from here on would have the client start another.
    let ended = instance.summary().await.is_ok_and(|it| it.state != InstanceState::Active);
    let variables = match start.with_variables_in_return {
        Some(true) => instance.variables().await.ok().map(|it| Style::Text.show_all(&it)),
        _ => None,
    };
    let started = ProcessInstance::new(instance.id(), definition, start.business_key);
    Ok(ProcessInstance { ended, variables, ..started })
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
    /// It changes nothing: a cancellation runs no listeners.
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
    State(app): State<App>,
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
