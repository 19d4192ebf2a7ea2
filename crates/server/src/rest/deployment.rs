//! Deploying files, and what was deployed.

use std::collections::BTreeMap;

use axum::extract::multipart::MultipartError;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Serialize, Serializer};
use serde_json::json;
use thresher::import::Import;
use thresher::import::Options;
use thresher::model::MAX_NAME;
use thresher::{Bundle, ErrorKind};
use utoipa::ToSchema;

use super::decision::DecisionDefinition;
use super::definition::ProcessDefinition;
use super::form;
use super::problem::{Problem, Result, at_most, unsupported};
use super::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use super::wire::At;
use super::wire::{Flag, Id, Null, Stamp};
use crate::access::Identity;
use crate::memory::Json;
use crate::state::App;

/// The Modeler knows a refused model by these words.
const PARSE_FAILURE: &str = "ENGINE-09005 Could not parse BPMN process.";
/// Diagnostics of one severity that `details` holds for one file.
const DIAGNOSTICS_SHOWN: usize = 100;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Deployment {
    id: String,
    name: Option<String>,
    source: Option<String>,
    tenant_id: Option<String>,
    deployment_time: Stamp,
}

impl From<&thresher::Deployment> for Deployment {
    fn from(deployment: &thresher::Deployment) -> Self {
        Self {
            id: deployment.number().to_string(),
            name: deployment.name().map(Into::into),
            source: deployment.origin().map(Into::into),
            tenant_id: deployment.tenant().map(Into::into),
            deployment_time: Stamp(deployment.at()),
        }
    }
}

impl Listed for Deployment {
    const PATH: &str = "/deployment";
    const ABOUT: &str = "deployments, oldest first";
    const FILTERS: Filters<Self> = &[
        ("id", Filter::Is(|it| Some(&it.id))),
        ("name", Filter::Is(|it| it.name.as_deref())),
        ("nameLike", Filter::Like(|it| it.name.as_deref())),
        ("source", Filter::Is(|it| it.source.as_deref())),
        ("withoutSource", Filter::Only(|it| it.source.is_none())),
        ("before", Filter::Before(|it| Some(it.deployment_time))),
        ("after", Filter::After(|it| Some(it.deployment_time))),
    ];
    const ORDERS: Orders<Self> = &[
        ("id", |a, b| a.id.cmp(&b.id)),
        ("name", |a, b| a.name.cmp(&b.name)),
        ("deploymentTime", |a, b| a.deployment_time.cmp(&b.deployment_time)),
    ];

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        _: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        Ok(source::all(app.engine.deployments().await?.into_iter().map(|it| Self::from(&it))))
    }
}

/// One deployment.
#[utoipa::path(get, path = "/deployment/{id}", responses((status = 200, body = Deployment)))]
pub(super) async fn get(app: App, Id(id): Id<u64>) -> Result<Json<Deployment>> {
    numbered(&app, id).await.map(Json)
}

async fn numbered(app: &App, number: u64) -> Result<Deployment> {
    Ok(Deployment::from(&stored(app, number).await?))
}

async fn stored(app: &App, number: u64) -> Result<thresher::Deployment> {
    let found = app.engine.deployments().await?.into_iter().find(|it| it.number() == number);
    found.ok_or_else(|| Problem::not_found(format!("there is no deployment {number}")))
}

/// The parts of a deployment. Each part with another name is a file.
#[derive(Default, ToSchema)]
#[schema(rename_all = "kebab-case")]
pub(super) struct Upload {
    deployment_name: Option<String>,
    deployment_source: Option<String>,
    tenant_id: Option<String>,
    /// Makes versions only of the processes whose files have changed.
    #[schema(required = false)]
    enable_duplicate_filtering: bool,
    /// Makes what would be dropped a warning, and no error.
    #[schema(required = false)]
    allow_dropped: bool,
    /// Leaves listeners out.
    #[schema(required = false)]
    skip_listeners: bool,
    /// Leaves JavaScript to workers.
    #[schema(required = false)]
    scripts_as_jobs: bool,
    /// A file whose name ends in `.bpmn`, `.bpmn20.xml`, `.dmn` or `.dmn11.xml`.
    #[schema(value_type = String, format = Binary)]
    data: Vec<(String, Vec<u8>)>,
}

impl FromRequest<App> for Upload {
    type Rejection = Problem;

    async fn from_request(mut request: Request, app: &App) -> Result<Self> {
        // The route's guard has read it, within its limit.
        DefaultBodyLimit::disable().apply(&mut request);
        let parts = Multipart::from_request(request, app).await;
        let mut parts = parts.map_err(|it| Problem::invalid(it.body_text()))?;
        let mut upload = Self::default();
        while let Some(part) = parts.next_field().await.map_err(unreadable)? {
            let name = part.name().unwrap_or_default().to_owned();
            let file = part.file_name().unwrap_or(&name).to_owned();
            upload.add(&name, file, part.bytes().await.map_err(unreadable)?.into())?;
        }
        Ok(upload)
    }
}

fn unreadable(error: MultipartError) -> Problem {
    Problem::invalid(format!("the multipart body is wrong: {}", error.body_text()))
}

impl Upload {
    fn add(&mut self, part: &str, file: String, content: Vec<u8>) -> Result<()> {
        let text = || {
            at_most(MAX_NAME, &format!("the length of `{part}`"), content.len())?;
            Result::<_>::Ok(String::from_utf8_lossy(&content).into_owned())
        };
        let flag = || {
            let refusal = |cause| Problem::invalid(format!("part `{part}`: {cause}"));
            Result::<_>::Ok(Flag::try_from(text()?).map_err(refusal)?.0)
        };
        match part {
            "allow-dropped" => self.allow_dropped = flag()?,
            "skip-listeners" => self.skip_listeners = flag()?,
            "scripts-as-jobs" => self.scripts_as_jobs = flag()?,
            "deployment-name" => self.deployment_name = Some(text()?),
            "deployment-source" => self.deployment_source = Some(text()?),
            "enable-duplicate-filtering" | "deploy-changed-only" => {
                self.enable_duplicate_filtering |= flag()?;
            }
            "tenant-id" => self.tenant_id = Some(text()?).filter(|it| !it.is_empty()),
            "deployment-activation-time" => {
                unsupported(!content.is_empty(), part, "a deployment is active at once")?;
            }
            _ => {
                at_most(MAX_NAME, "the length of a file's name", file.len())?;
                self.data.push((file, content));
            }
        }
        Ok(())
    }
}

fn ends_in(file: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| file.to_ascii_lowercase().ends_with(ending))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Deployed {
    #[serde(flatten)]
    deployment: Deployment,
    links: Vec<Null>,
    /// By id, in the order of the files.
    #[schema(value_type = Option<BTreeMap<String, ProcessDefinition>>)]
    deployed_process_definitions: Option<ById>,
    deployed_case_definitions: Null,
    deployed_decision_definitions: Option<BTreeMap<String, DecisionDefinition>>,
    deployed_decision_requirements_definitions: Null,
    /// The warnings about the models.
    warnings: Vec<String>,
}

/// Not sorted, because the Modeler starts the first.
struct ById(Vec<ProcessDefinition>);

impl Serialize for ById {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|definition| (&definition.id, definition)))
    }
}

/// Deploys BPMN and DMN files.
#[utoipa::path(post, path = "/deployment/create",
    request_body(content = Upload, content_type = "multipart/form-data"),
    responses((status = 200, body = Deployed)))]
pub(super) async fn create(app: App, upload: Upload) -> Result<Json<Deployed>> {
    let (models, others): (Vec<_>, Vec<_>) = upload
        .data
        .into_iter()
        .partition(|(name, _)| ends_in(name, &["bpmn", "bpmn20.xml", "dmn", "dmn11.xml"]));
    if models.is_empty() && !others.iter().any(|(name, _)| ends_in(name, &[".form"])) {
        return Err(Problem::invalid(
            "no file's name ends in `.bpmn`, `.bpmn20.xml`, `.dmn`, `.dmn11.xml` or `.form`",
        ));
    }
    let bundle = models.into_iter().fold(Bundle::new(), |all, (name, bytes)| all.file(name, bytes));
    let bundle =
        others.iter().fold(bundle, |all, (name, bytes)| all.attachment(name, bytes.as_slice()));
    let bundle = upload.tenant_id.into_iter().fold(bundle, Bundle::tenant);
    let bundle = upload.deployment_name.into_iter().fold(bundle, Bundle::named);
    let bundle = upload.deployment_source.into_iter().fold(bundle, Bundle::origin);
    let bundle = if upload.enable_duplicate_filtering { bundle } else { bundle.anew() };
    let options = Options::default()
        .allow_dropped(upload.allow_dropped)
        .skip_listeners(upload.skip_listeners)
        .scripts_as_jobs(upload.scripts_as_jobs);
    let deployed = app.engine.deploy(bundle.options(options)).await.map_err(refusal)?;

    let of_decisions = deployed.decisions.iter().map(thresher::DecisionDefinition::deployment);
    let latest =
        deployed.definitions.iter().map(thresher::Definition::deployment).chain(of_decisions).max();
    let decisions =
        deployed.deployment.iter().flat_map(|it| it.decisions()).map(DecisionDefinition::new);
    let decisions: BTreeMap<_, _> = decisions.map(|it| (it.id.clone(), it)).collect();
    let is_listed = deployed.deployment.as_ref().is_some_and(|it| !it.definitions().is_empty());
    let own = deployed.definitions.iter().filter(|it| Some(it.deployment()) == latest);
    let definitions = own.map(|it| ProcessDefinition::new(&app, it)).collect();
    let diagnostics = deployed.files.iter().flat_map(|(name, import)| {
        import.diagnostics().iter().take(DIAGNOSTICS_SHOWN).map(move |it| format!("{name}:{it}"))
    });
    let warnings = diagnostics.collect();
    let has_files = |it: &&thresher::Deployment| {
        it.attachments().any(|(kept, _)| others.iter().any(|(name, _)| kept == name))
    };
    let latest = match latest {
        None => app
            .engine
            .deployments()
            .await?
            .iter()
            .rfind(has_files)
            .map(thresher::Deployment::number),
        latest => latest,
    };
    Ok(Json(Deployed {
        deployment: match &deployed.deployment {
            Some(new) => new.into(),
            None => numbered(&app, latest.unwrap_or_default()).await?,
        },
        links: Vec::new(),
        deployed_process_definitions: is_listed.then_some(ById(definitions)),
        deployed_case_definitions: Null,
        deployed_decision_definitions: Some(decisions).filter(|it| !it.is_empty()),
        deployed_decision_requirements_definitions: Null,
        warnings,
    }))
}

fn refusal(error: thresher::Error) -> Problem {
    if error.kind() != ErrorKind::Model {
        return error.into();
    }
    let details: BTreeMap<_, _> = error
        .files()
        .map(|(name, it)| {
            (name, json!({ "errors": listed(it, true), "warnings": listed(it, false) }))
        })
        .collect();
    let message = format!("{PARSE_FAILURE} Errors:\n{error}");
    Problem::new(StatusCode::BAD_REQUEST, "ParseException", message).with_details(json!(details))
}

fn listed(import: &Import, are_errors: bool) -> Vec<serde_json::Value> {
    let chosen = import.diagnostics().iter().filter(|it| it.is_error() == are_errors);
    let described = chosen.take(DIAGNOSTICS_SHOWN).map(|it| {
        json!({
            "message": it.message, "line": it.line, "column": it.column,
            "mainElementId": it.element, "code": it.code, "help": it.help,
        })
    });
    described.collect()
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Resource {
    id: String,
    name: String,
    deployment_id: String,
}

fn files_of(deployment: &thresher::Deployment) -> BTreeMap<&str, &[u8]> {
    let models =
        deployment.definitions().iter().filter_map(|it| Some((it.resource(), it.source()?)));
    let decisions =
        deployment.decisions().iter().map(|it| (it.resource(), it.file().source().as_bytes()));
    models.chain(decisions).chain(deployment.attachments()).collect()
}

/// The files of a deployment.
#[utoipa::path(get, path = "/deployment/{id}/resources", responses((status = 200, body = Vec<Resource>)))]
pub(super) async fn resources(app: App, Id(id): Id<u64>) -> Result<Json<Vec<Resource>>> {
    let resource = |(position, name): (usize, &str)| Resource {
        id: position.to_string(),
        name: name.into(),
        deployment_id: id.to_string(),
    };
    Ok(Json(files_of(&stored(&app, id).await?).into_keys().enumerate().map(resource).collect()))
}

/// The content of one of them.
#[utoipa::path(get, path = "/deployment/{id}/resources/{resource}/data",
    responses((status = 200, content(("application/json"), ("application/octet-stream")))))]
pub(super) async fn resource_data(
    app: App,
    At((id, resource)): At<(u64, usize)>,
) -> Result<Response> {
    let deployment = stored(&app, id).await?;
    let found = files_of(&deployment)
        .into_iter()
        .nth(resource)
        .map(|(name, bytes)| form::file(name, bytes.to_vec()));
    found.ok_or_else(|| Problem::not_found(format!("deployment {id} has no resource {resource}")))
}
