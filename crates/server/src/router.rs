//! All routes, and what every request passes on its way to one.

use axum::Router;
use axum::middleware::from_fn_with_state;

use crate::state::App;
use crate::{access, console, metrics, rest};

pub(crate) fn new(app: &App) -> Router {
    rest::routes(app)
        .merge(console::routes(app))
        .layer(from_fn_with_state(app.clone(), access::refuse_foreign))
        .layer(from_fn_with_state(app.clone(), metrics::observe))
        .with_state(app.clone())
}
