//! The versions of processes.

use std::collections::HashMap;

use axum::Extension;
use serde::Serialize;
use thresher::{Definition, DefinitionId};
use utoipa::ToSchema;

use super::problem::{Problem, Result};
use super::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use super::wire::{At, Null};
use crate::access::{Identity, Role};
use crate::memory::Json;
use crate::state::App;

pub(super) use super::wire::definition_id as id_of;

pub(super) fn key_of(definition: &Definition) -> String {
    definition.process_id().to_string()
}

pub(super) fn node_of<'a>(
    definition: &'a Definition,
    element: &str,
) -> Option<&'a thresher::model::Node> {
    definition.process().get(definition.process().find(element)?)
}

pub(super) async fn named(app: &App, id: &str) -> Result<Definition> {
    let unknown = || Problem::not_found(format!("there is no process definition `{id}`"));
    let number = id.rsplit(':').next().and_then(|it| it.parse().ok()).ok_or_else(unknown)?;
    let found = source::existing(app.engine.definition(DefinitionId::new(number)).await)?;
    found.filter(|definition| id_of(definition) == id).ok_or_else(unknown)
}

/// An earlier version may name someone whom the latest no longer does.
pub(super) async fn check_starter(
    app: &App,
    caller: &Identity,
    definition: &Definition,
) -> Result<()> {
    let process = definition.process();
    let refusal = if caller.has(Role::Worker) {
        return Ok(());
    } else if !caller.is_starter_of(process) {
        "does not name you or a group of yours as a starter"
    } else if app.engine.latest(process.id()).await?.id() != definition.id() {
        "is open to its starters only in its latest version"
    } else {
        return Ok(());
    };
    Err(Problem::forbidden(format!("this needs the role worker: `{}` {refusal}", process.id())))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ProcessDefinition {
    pub(super) id: String,
    /// The id of the process in its file.
    key: String,
    name: Option<String>,
    version: u32,
    version_tag: Option<String>,
    category: Null,
    description: Option<String>,
    resource: String,
    deployment_id: String,
    diagram: Null,
    suspended: bool,
    tenant_id: Option<String>,
    history_time_to_live: Option<u32>,
    startable_in_tasklist: bool,
}

impl ProcessDefinition {
    pub(super) fn new(app: &App, definition: &Definition) -> Self {
        Self {
            id: id_of(definition),
            key: key_of(definition),
            name: definition.name().map(Into::into),
            version: definition.version(),
            version_tag: definition.version_tag().map(Into::into),
            category: Null,
            description: definition.documentation().map(Into::into),
            resource: definition.resource().into(),
            deployment_id: definition.deployment().to_string(),
            diagram: Null,
            suspended: app.engine.is_definition_suspended(definition.id()),
            tenant_id: definition.tenant().map(Into::into),
            history_time_to_live: definition.history_time_to_live(),
            startable_in_tasklist: !definition.is_hidden_from_task_lists(),
        }
    }
}

impl Listed for ProcessDefinition {
    const PATH: &str = "/process-definition";
    const ABOUT: &str = "the versions of processes, oldest first";
    const FILTERS: Filters<Self> = &[
        ("processDefinitionId", Filter::Is(|it| Some(&it.id))),
        ("processDefinitionIdIn", Filter::In(|it| Some(&it.id))),
        ("key", Filter::Is(|it| Some(&it.key))),
        ("keysIn", Filter::In(|it| Some(&it.key))),
        ("keyLike", Filter::Like(|it| Some(&it.key))),
        ("name", Filter::IsInAnyCase(|it| it.name.as_deref())),
        ("nameLike", Filter::LikeInAnyCase(|it| it.name.as_deref())),
        ("deploymentId", Filter::Is(|it| Some(&it.deployment_id))),
        ("resourceName", Filter::Is(|it| Some(&it.resource))),
        ("version", Filter::Own("Only those with this version.")),
        ("latestVersion", Filter::OwnFlag("Only the latest version of each process.")),
        ("versionTag", Filter::Is(|it| it.version_tag.as_deref())),
        ("versionTagLike", Filter::Like(|it| it.version_tag.as_deref())),
        ("withoutVersionTag", Filter::Only(|it| it.version_tag.is_none())),
        ("startableInTasklist", Filter::Only(|it| it.startable_in_tasklist)),
        ("notStartableInTasklist", Filter::Only(|it| !it.startable_in_tasklist)),
        ("active", Filter::Only(|it| !it.suspended)),
        ("suspended", Filter::Only(|it| it.suspended)),
    ];
    const ORDERS: Orders<Self> = &[
        ("id", |a, b| a.id.cmp(&b.id)),
        ("key", |a, b| a.key.cmp(&b.key)),
        ("name", |a, b| a.name.cmp(&b.name)),
        ("version", |a, b| a.version.cmp(&b.version)),
        ("versionTag", |a, b| a.version_tag.cmp(&b.version_tag)),
        ("deploymentId", |a, b| a.deployment_id.cmp(&b.deployment_id)),
    ];

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        caller: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let version = search.text("version").map(str::parse::<u32>).transpose();
        let version =
            version.map_err(|it| Problem::invalid(format!("parameter `version`: {it}")))?;
        let mut all = app.engine.definitions().await?;
        let sees_all = caller.has(Role::Worker);
        if search.is_on("latestVersion") || !sees_all {
            let latest: HashMap<_, _> = all.iter().map(|it| (key_of(it), it.id())).collect();
            all.retain(|it| latest.get(&**it.process_id()) == Some(&it.id()));
        }
        all.retain(|it| sees_all || caller.is_starter_of(it.process()));
        all.retain(|it| version.is_none_or(|version| version == it.version()));
        Ok(source::all(all.into_iter().map(|it| Self::new(app, &it))))
    }
}

/// One version of a process.
#[utoipa::path(get, path = "/process-definition/{id}",
    responses((status = 200, body = ProcessDefinition)))]
pub(super) async fn get(
    app: App,
    Extension(caller): Extension<Identity>,
    At(id): At<String>,
) -> Result<Json<ProcessDefinition>> {
    let definition = named(&app, &id).await?;
    check_starter(&app, &caller, &definition).await?;
    Ok(Json(ProcessDefinition::new(&app, &definition)))
}

/// The latest version of a process.
#[utoipa::path(get, path = "/process-definition/key/{key}",
    responses((status = 200, body = ProcessDefinition)))]
pub(super) async fn get_latest(
    app: App,
    Extension(caller): Extension<Identity>,
    At(key): At<String>,
) -> Result<Json<ProcessDefinition>> {
    let definition = app.engine.latest(&key).await?;
    check_starter(&app, &caller, &definition).await?;
    Ok(Json(ProcessDefinition::new(&app, &definition)))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Xml {
    id: String,
    bpmn20_xml: String,
}

/// The file of one version of a process.
#[utoipa::path(get, path = "/process-definition/{id}/xml", responses((status = 200, body = Xml)))]
pub(super) async fn xml(app: App, At(id): At<String>) -> Result<Json<Xml>> {
    file_of(&named(&app, &id).await?)
}

/// The file of the latest version of a process.
#[utoipa::path(get, path = "/process-definition/key/{key}/xml",
    responses((status = 200, body = Xml)))]
pub(super) async fn xml_of_latest(app: App, At(key): At<String>) -> Result<Json<Xml>> {
    file_of(&app.engine.latest(&key).await?)
}

fn file_of(definition: &Definition) -> Result<Json<Xml>> {
    let id = id_of(definition);
    let no_file = || Problem::not_found(format!("`{id}` was built in Rust, and has no file"));
    let bytes = definition.source().ok_or_else(no_file)?;
    // The importer knows the file's encoding.
    let bpmn20_xml = thresher::import::read(bytes).source().into();
    Ok(Json(Xml { id, bpmn20_xml }))
}
