//! What has happened: instances, with their activities, variables and user tasks.

mod activity;
pub(super) mod fan_out;
pub(super) mod incident;
pub(super) mod operation;
mod task;

use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use thresher::InstanceFilter;
use thresher::Value;
use thresher::{InstanceId, InstanceState, Summary};
use utoipa::ToSchema;

pub(super) use self::activity::HistoricActivityInstance;
pub(super) use self::task::HistoricTask;
use super::definition;
use super::instance_search::Instances;
use super::lists::Loader;
use super::problem::Result;
use super::search::{Condition, Filter, Filters, Items, Listed, Orders, Search, source};
use super::variable;
use super::wire::{Id, Null, Shown, Stamp, Style, text};
use crate::access::Identity;
use crate::memory::Json;
use crate::state::App;

const ACTIVE: &str = "ACTIVE";
const SUSPENDED: &str = "SUSPENDED";
const COMPLETED: &str = "COMPLETED";
const CANCELLED: &str = "EXTERNALLY_TERMINATED";
const INTERRUPTED: &str = "INTERNALLY_TERMINATED";

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct HistoricProcessInstance {
    pub(super) id: String,
    /// `ACTIVE`, `SUSPENDED`, `COMPLETED`, `EXTERNALLY_TERMINATED` or `INTERNALLY_TERMINATED`.
    state: &'static str,
    business_key: Option<String>,
    process_definition_id: String,
    process_definition_key: String,
    process_definition_name: Option<String>,
    process_definition_version: u32,
    start_time: Stamp,
    end_time: Option<Stamp>,
    duration_in_millis: Option<i64>,
    super_process_instance_id: Option<String>,
    root_process_instance_id: String,
    delete_reason: Null,
    tenant_id: Option<String>,
}

impl HistoricProcessInstance {
    async fn instances<'a>(app: &'a App, search: &'a Search<Self>) -> Result<Instances<'a, Self>> {
        let is_any_on = |flags: &[&str]| flags.iter().any(|flag| search.is_on(flag));
        let mut filter = InstanceFilter::default();
        if is_any_on(&["unfinished", "active", "suspended"]) {
            filter = filter.state(InstanceState::Active);
        } else if is_any_on(&["externallyTerminated", "internallyTerminated"]) {
            filter = filter.state(InstanceState::Cancelled);
        }
        Instances::of(
            app,
            search,
            if is_any_on(&["finished", "completed"]) { filter.ended() } else { filter },
        )
        .await
    }

    async fn of(app: &App, summary: Summary) -> Result<Self> {
        let definition = app.engine.definition(summary.definition).await?;
        let (start_time, end_time) = (Stamp(summary.started), summary.ended.map(Stamp));
        Ok(Self {
            id: summary.id.to_string(),
            state: match summary.state {
                InstanceState::Active if summary.is_suspended => SUSPENDED,
                InstanceState::Active
                    if !summary.id.is_root()
                        && super::instance::is_suspended(app, summary.id).await? =>
                {
                    SUSPENDED
                }
                InstanceState::Active => ACTIVE,
                InstanceState::Completed | InstanceState::Terminated => COMPLETED,
                _ if summary.id.is_root() => CANCELLED,
                _ => INTERRUPTED,
            },
            business_key: text(summary.business_key.as_ref()),
            process_definition_id: definition::id_of(&definition),
            process_definition_key: definition::key_of(&definition),
            process_definition_name: definition.name().map(Into::into),
            process_definition_version: definition.version(),
            start_time,
            end_time,
            duration_in_millis: end_time.map(|end| start_time.millis_until(end)),
            super_process_instance_id: text(summary.caller.as_ref()),
            root_process_instance_id: summary.id.root().to_string(),
            delete_reason: Null,
            tenant_id: definition.tenant().map(Into::into),
        })
    }
}

impl Listed for HistoricProcessInstance {
    const PATH: &str = "/history/process-instance";
    const ABOUT: &str = "instances, running or ended, newest first";
    const FILTERS: Filters<Self> = &[
        ("processInstanceId", Filter::Id(|it| Some(&it.id))),
        ("processInstanceIds", Filter::IdIn(|it| Some(&it.id))),
        ("processInstanceBusinessKey", Filter::Is(|it| it.business_key.as_deref())),
        ("processInstanceBusinessKeyLike", Filter::Like(|it| it.business_key.as_deref())),
        ("processDefinitionId", Filter::Is(|it| Some(&it.process_definition_id))),
        ("processDefinitionKey", Filter::Is(|it| Some(&it.process_definition_key))),
        ("processDefinitionKeyIn", Filter::In(|it| Some(&it.process_definition_key))),
        ("superProcessInstanceId", Filter::Id(|it| it.super_process_instance_id.as_deref())),
        ("rootProcessInstances", Filter::Only(|it| it.super_process_instance_id.is_none())),
        ("finished", Filter::Only(|it| it.end_time.is_some())),
        ("unfinished", Filter::Only(|it| it.end_time.is_none())),
        ("active", Filter::Only(|it| it.state == ACTIVE)),
        ("completed", Filter::Only(|it| it.state == COMPLETED)),
        ("externallyTerminated", Filter::Only(|it| it.state == CANCELLED)),
        ("internallyTerminated", Filter::Only(|it| it.state == INTERRUPTED)),
        ("variables", Filter::Variables),
        (
            "activeActivityIdIn",
            Filter::OwnList("Only those with a token on one of these elements."),
        ),
        ("suspended", Filter::Only(|it| it.state == SUSPENDED)),
        ("startedBefore", Filter::Before(|it| Some(it.start_time))),
        ("startedAfter", Filter::After(|it| Some(it.start_time))),
        ("finishedBefore", Filter::Before(|it| it.end_time)),
        ("finishedAfter", Filter::After(|it| it.end_time)),
    ];
    const ORDERS: Orders<Self> = &[
        ("instanceId", |a, b| a.id.cmp(&b.id)),
        ("definitionKey", |a, b| a.process_definition_key.cmp(&b.process_definition_key)),
        ("businessKey", |a, b| a.business_key.cmp(&b.business_key)),
        ("startTime", |a, b| a.start_time.cmp(&b.start_time)),
        ("endTime", |a, b| a.end_time.cmp(&b.end_time)),
        ("duration", |a, b| a.duration_in_millis.cmp(&b.duration_in_millis)),
    ];

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let found = Self::instances(app, search).await?.stream();
        Ok(found.and_then(|summary| Self::of(app, summary)).boxed())
    }

    fn lacks(&self, order: &str) -> bool {
        order == "endTime" && self.end_time.is_none()
    }

    async fn is_sorted(app: &App, search: &Search<Self>) -> Result<bool> {
        Self::instances(app, search).await?.is_sorted().await
    }

    async fn count(app: &App, _: &Identity, search: &Search<Self>) -> Result<Option<u64>> {
        Self::instances(app, search).await?.count().await
    }
}

/// One instance, running or ended.
#[utoipa::path(get, path = "/history/process-instance/{id}",
    responses((status = 200, body = HistoricProcessInstance)))]
pub(super) async fn instance(
    app: App,
    Id(id): Id<InstanceId>,
) -> Result<Json<HistoricProcessInstance>> {
    HistoricProcessInstance::of(&app, app.engine.instance(id).summary().await?).await.map(Json)
}

/// The last value of a variable of an instance's process scope.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct HistoricVariable {
    id: String,
    name: String,
    #[serde(flatten)]
    value: Shown,
    process_instance_id: String,
    process_definition_key: String,
    state: &'static str,
    create_time: Null,
    tenant_id: Option<String>,
    #[serde(skip)]
    stored: (InstanceId, Value, Style),
}

impl Listed for HistoricVariable {
    const PATH: &str = "/history/variable-instance";
    const ABOUT: &str = "the last values of instances' variables";
    const FILTERS: Filters<Self> = &[
        ("processInstanceId", Filter::Id(|it| Some(&it.process_instance_id))),
        ("processDefinitionKey", Filter::Is(|it| Some(&it.process_definition_key))),
        ("variableName", Filter::Is(|it| Some(&it.name))),
        ("variableNameIn", Filter::In(|it| Some(&it.name))),
        ("variableNameLike", Filter::Like(|it| Some(&it.name))),
        ("variableValue", Filter::Own("Only those that have this value.")),
        ("deserializeValues", Filter::OwnFlag("With `false`, lists and maps are `Json` strings.")),
    ];
    const ORDERS: Orders<Self> = &[
        ("instanceId", |a, b| a.process_instance_id.cmp(&b.process_instance_id)),
        ("variableName", |a, b| a.name.cmp(&b.name)),
    ];

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let style =
            Style::deserialized(&app.engine, search.flag("deserializeValues") != Some(false));
        let variables_of = move |Summary { id, process, definition, .. }| async move {
            let definition = app.engine.definition(definition).await?;
            let all = source::entry(id, app.engine.instance(id).paged().variables().await)?;
            let all = all.unwrap_or_default();
            let wanted = search.text("variableValue").map(Condition::equal_to);
            let found = all.iter().filter(|(_, value)| wanted.iter().all(|it| it.holds(value)));
            let shown = found.map(|(name, value)| Self {
                id: format!("{id}:{name}"),
                name: name.to_string(),
                value: style.show(value),
                stored: (id, value.clone(), style),
                process_instance_id: id.to_string(),
                process_definition_key: process.to_string(),
                state: "CREATED",
                create_time: Null,
                tenant_id: definition.tenant().map(Into::into),
            });
            Ok(source::all(shown.collect::<Vec<_>>()))
        };
        let instances = Instances::of(app, search, InstanceFilter::default()).await?.stream();
        Ok(source::inside(instances, variables_of).try_flatten().boxed())
    }

    fn weight(&self) -> u64 {
        match &self.stored.1 {
            Value::Paged(_) => 0,
            value => value.weight(),
        }
    }

    async fn load(&mut self, _: &App, loader: &mut Loader<'_>) -> Result<()> {
        let (instance, value, style) = &self.stored;
        self.value =
            style.show(&loader.value(&variable::route_of(*instance), &self.name, value).await?);
        Ok(())
    }
}
