//! All routes, and what every request passes on its way to one.

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn, from_fn_with_state, map_request};
use axum::response::{IntoResponse, Response};
use percent_encoding::percent_decode_str;

use crate::state::App;
use crate::{access, console, metrics, rest};

pub(crate) fn new(app: &App) -> Router {
    let routes = rest::routes(app)
        .merge(console::routes(app))
        .layer(from_fn(finish_changes))
        .layer(from_fn_with_state(app.clone(), access::refuse_foreign))
        .layer(from_fn_with_state(app.clone(), metrics::observe))
        .with_state(app.clone());
    // A router's own layers run after it has chosen the route.
    Router::new().fallback_service(routes).layer(map_request(normalize_path))
}

/// Camunda's clients may name the engine and a tenant in a path, and may end one with a slash.
async fn normalize_path(mut request: Request) -> Request {
    let Some(given) = request.uri().path().strip_prefix("/engine-rest/") else { return request };
    let route = given.strip_prefix("engine/default/").unwrap_or(given);
    let route = route.strip_suffix('/').unwrap_or(route);
    let mut parts = Vec::from_iter(route.split('/'));
    let mut tenant = None;
    if let ["process-definition" | "decision-definition", "key", _, "tenant-id", name, ..] =
        parts[..]
    {
        tenant = Some(rest::PathTenant(percent_decode_str(name).decode_utf8_lossy().into()));
        parts.drain(3..5);
    }
    let route = parts.join("/");
    if route != given {
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        if let Ok(uri) = format!("/engine-rest/{route}{query}").parse() {
            *request.uri_mut() = uri;
            tenant.map(|tenant| request.extensions_mut().insert(tenant));
        }
    }
    request
}

/// A handler is dropped when its client hangs up, which would leave a change of several steps half
/// done. A fetch is the exception: it must not lock jobs for a worker that has gone.
async fn finish_changes(request: Request, next: Next) -> Response {
    if request.method().is_safe() || request.uri().path().ends_with("/fetchAndLock") {
        return next.run(request).await;
    }
    let answer = tokio::spawn(next.run(request)).await;
    answer.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
