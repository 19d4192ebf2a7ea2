//! What the server says about itself.

use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::OpenApi;

use super::problem::{Problem, Result};
use crate::access::public_origin;
use crate::state::App;

/// The release of Camunda whose API this follows.
const CAMUNDA_VERSION: &str = "7.24.0";

#[derive(Clone)]
pub(super) struct Document(pub(super) Arc<OpenApi>);

#[derive(Serialize, ToSchema)]
pub(super) struct Status {
    status: &'static str,
}

/// Answers for as long as the server runs.
#[utoipa::path(get, path = "/health", responses((status = 200, body = Status)))]
pub(super) async fn health() -> Json<Status> {
    Json(Status { status: "up" })
}

/// Says whether the store answers, and the engine can work.
#[utoipa::path(get, path = "/ready",
    responses((status = 200, body = Status), (status = 503, body = Problem)))]
pub(super) async fn ready(app: App) -> Result<Json<Status>> {
    app.access.check_health()?;
    if let Err(cause) = app.engine.check_health().await {
        // Anyone may ask, so where the store is stays in the log.
        tracing::warn!(%cause, "the server is not ready");
        let status = axum::http::StatusCode::SERVICE_UNAVAILABLE;
        return Err(Problem::new(
            status,
            "UnavailableException",
            "the engine cannot use its store",
        ));
    }
    Ok(Json(Status { status: "ready" }))
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics",
    responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(app: App) -> Response {
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(CONTENT_TYPE, kind)], crate::metrics::report(&app).await).into_response()
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, body = Object)))]
pub(super) async fn openapi(Extension(Document(document)): Extension<Document>) -> Response {
    Json(document).into_response()
}

#[derive(Serialize, ToSchema)]
pub(super) struct Version {
    /// The release of Camunda whose API this follows.
    version: &'static str,
    /// The release of Thresher.
    thresher: &'static str,
}

/// The versions of the API and of the server.
#[utoipa::path(get, path = "/version", responses((status = 200, body = Version)))]
pub(super) async fn version() -> Json<Version> {
    Json(Version { version: CAMUNDA_VERSION, thresher: env!("CARGO_PKG_VERSION") })
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Webapps {
    /// The console, to which the Modeler appends `process-instance/{id}`.
    cockpit_url: String,
}

/// Tells the Camunda Modeler where the console is.
#[utoipa::path(get, path = "/.well-known/camunda-automation-platform/webapps",
    responses(
        (status = 200, body = Webapps),
        (status = 404, body = Problem, description = "A proxy hides the server's address."),
    ))]
pub(super) async fn webapps(request: Parts) -> Result<Json<Webapps>> {
    // Without an answer the Modeler uses Cockpit's usual path, which leads to the console too.
    let hidden = || Problem::not_found("the proxy does not say under which address it was reached");
    let origin = public_origin(request.version, &request.headers).ok_or_else(hidden)?;
    Ok(Json(Webapps { cockpit_url: format!("{origin}/console/") }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct ProcessEngine {
    name: &'static str,
}

/// The one engine. Each route also answers under `/engine/default`.
#[utoipa::path(get, path = "/engine", responses((status = 200, body = Vec<ProcessEngine>)))]
pub(super) async fn engines() -> Json<[ProcessEngine; 1]> {
    Json([ProcessEngine { name: "default" }])
}
