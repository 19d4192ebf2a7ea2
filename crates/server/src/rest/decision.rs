//! The versions of decisions, and evaluating one.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::problem::{Problem, Result};
use super::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use super::wire::{At, Body, Null, Payload, Shown, Style, text};
use crate::access::Identity;
use crate::memory::Json;
use crate::state::App;

type Version = thresher::DecisionDefinition;

/// `key:version:deployment`, in the shape that clients are used to.
fn id_of(version: &Version) -> String {
    format!("{}:{}:{}", version.decision().id(), version.version(), version.deployment())
}

async fn named(app: &App, id: &str) -> Result<Version> {
    let unknown = || Problem::not_found(format!("there is no decision definition `{id}`"));
    let (key, version) =
        id.rsplit_once(':').and_then(|(it, _)| it.rsplit_once(':')).ok_or_else(unknown)?;
    let version = version.parse().map_err(|_| unknown())?;
    let found = source::existing(app.engine.decision(key, Some(version)).await)?;
    found.filter(|version| id_of(version) == id).ok_or_else(unknown)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DecisionDefinition {
    pub(super) id: String,
    /// The id of the decision in its file.
    key: String,
    name: String,
    version: u32,
    version_tag: Option<String>,
    category: Null,
    resource: String,
    deployment_id: String,
    tenant_id: Option<String>,
    decision_requirements_definition_id: Null,
    decision_requirements_definition_key: Null,
    history_time_to_live: Null,
}

impl DecisionDefinition {
    pub(super) fn new(version: &Version) -> Self {
        let decision = version.decision();
        Self {
            id: id_of(version),
            key: decision.id().to_string(),
            name: decision.name().to_string(),
            version: version.version(),
            version_tag: text(decision.version_tag()),
            category: Null,
            resource: version.resource().into(),
            deployment_id: version.deployment().to_string(),
            tenant_id: version.tenant().map(Into::into),
            decision_requirements_definition_id: Null,
            decision_requirements_definition_key: Null,
            history_time_to_live: Null,
        }
    }
}

impl Listed for DecisionDefinition {
    const PATH: &str = "/decision-definition";
    const ABOUT: &str = "the versions of decisions, oldest first";
    const FILTERS: Filters<Self> = &[
        ("decisionDefinitionId", Filter::Is(|it| Some(&it.id))),
        ("decisionDefinitionIdIn", Filter::In(|it| Some(&it.id))),
        ("key", Filter::Is(|it| Some(&it.key))),
        ("keyLike", Filter::Like(|it| Some(&it.key))),
        ("name", Filter::Is(|it| Some(&it.name))),
        ("nameLike", Filter::Like(|it| Some(&it.name))),
        ("deploymentId", Filter::Is(|it| Some(&it.deployment_id))),
        ("resourceName", Filter::Is(|it| Some(&it.resource))),
        ("resourceNameLike", Filter::Like(|it| Some(&it.resource))),
        ("version", Filter::Own("Only those with this version.")),
        ("latestVersion", Filter::OwnFlag("Only the latest version of each decision.")),
        ("versionTag", Filter::Is(|it| it.version_tag.as_deref())),
        ("versionTagLike", Filter::Like(|it| it.version_tag.as_deref())),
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
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let version = search.text("version").map(str::parse::<u32>).transpose();
        let version =
            version.map_err(|it| Problem::invalid(format!("parameter `version`: {it}")))?;
        let mut all: Vec<_> = app.engine.decisions().await?.iter().map(Self::new).collect();
        if search.is_on("latestVersion") {
            let latest: HashMap<_, _> = all.iter().map(|it| (it.key.clone(), it.version)).collect();
            all.retain(|it| latest.get(&it.key) == Some(&it.version));
        }
        all.retain(|it| version.is_none_or(|version| version == it.version));
        Ok(source::all(all))
    }
}

/// One version of a decision.
#[utoipa::path(get, path = "/decision-definition/{id}",
    responses((status = 200, body = DecisionDefinition)))]
pub(super) async fn get(app: App, At(id): At<String>) -> Result<Json<DecisionDefinition>> {
    Ok(Json(DecisionDefinition::new(&named(&app, &id).await?)))
}

/// The latest version of a decision.
#[utoipa::path(get, path = "/decision-definition/key/{key}",
    responses((status = 200, body = DecisionDefinition)))]
pub(super) async fn get_latest(app: App, At(key): At<String>) -> Result<Json<DecisionDefinition>> {
    Ok(Json(DecisionDefinition::new(&app.engine.decision(&key, None).await?)))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DecisionXml {
    id: String,
    dmn_xml: String,
}

fn file_of(version: &Version) -> Json<DecisionXml> {
    Json(DecisionXml { id: id_of(version), dmn_xml: version.file().source().into() })
}

/// The file of one version of a decision.
#[utoipa::path(get, path = "/decision-definition/{id}/xml",
    responses((status = 200, body = DecisionXml)))]
pub(super) async fn xml(app: App, At(id): At<String>) -> Result<Json<DecisionXml>> {
    Ok(file_of(&named(&app, &id).await?))
}

/// The file of the latest version of a decision.
#[utoipa::path(get, path = "/decision-definition/key/{key}/xml",
    responses((status = 200, body = DecisionXml)))]
pub(super) async fn xml_of_latest(app: App, At(key): At<String>) -> Result<Json<DecisionXml>> {
    Ok(file_of(&app.engine.decision(&key, None).await?))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Evaluation {
    #[serde(default)]
    variables: Payload,
}

/// A row for each result, with each output under its name.
type Rows = Vec<BTreeMap<String, Shown>>;

async fn rows(
    app: &App,
    version: &Version,
    Evaluation { variables }: Evaluation,
) -> Result<Json<Rows>> {
    let given = variables.stored.iter().chain(variables.transient.iter());
    let given = given.map(|(name, value)| (name.clone(), value.clone())).collect();
    let outcome = app.engine.decide(version, given).await?;
    Ok(Json(
        version
            .decision()
            .rows(&outcome)
            .iter()
            .map(|row| Style::text(&app.engine).show_all(row))
            .collect(),
    ))
}

/// Evaluates one version of a decision.
#[utoipa::path(post, path = "/decision-definition/{id}/evaluate", request_body = Evaluation,
    responses((status = 200, body = Vec<BTreeMap<String, Shown>>)))]
pub(super) async fn evaluate(
    app: App,
    At(id): At<String>,
    Body(evaluation): Body<Evaluation>,
) -> Result<Json<Rows>> {
    rows(&app, &named(&app, &id).await?, evaluation).await
}

/// Evaluates the latest version of a decision.
#[utoipa::path(post, path = "/decision-definition/key/{key}/evaluate", request_body = Evaluation,
    responses((status = 200, body = Vec<BTreeMap<String, Shown>>)))]
pub(super) async fn evaluate_latest(
    app: App,
    At(key): At<String>,
    Body(evaluation): Body<Evaluation>,
) -> Result<Json<Rows>> {
    rows(&app, &app.engine.decision(&key, None).await?, evaluation).await
}
