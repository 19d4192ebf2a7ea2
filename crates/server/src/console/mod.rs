//! The web console: pages that are rendered here, and forms that post back.
//!
//! A handler returns a [`page::Page`], or a redirect with a notice. [`guard`] finds out who is
//! asking before it, and puts the frame and the security headers on afterwards.

mod assets;
mod audit;
mod cookie;
mod decisions;
mod fan_out;
mod form;
mod guard;
mod history;
mod inbox;
mod incidents;
mod instance;
mod instances;
mod models;
mod page;
mod parts;
mod processes;
mod repair;
mod search;
mod session;
mod sign_in;
mod start;
mod submission;
mod task;
mod topics;
mod upload;
mod variables;
mod waits;
mod words;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::Redirect;
use axum::routing::any;
use parking_lot::Mutex;
use thresher::Engine;

use self::models::Drawings;
use self::session::Visitor;
use crate::access::Access;
use crate::handler::{get, post};
use crate::memory;
use crate::state::App;

/// The most bytes of the sign-in form, which strangers can send.
const MAX_SIGN_IN: usize = 16 << 10;

/// The console's state. Clones are the same.
#[derive(Clone)]
struct Console {
    engine: Engine,
    access: Arc<Access>,
    drawings: Arc<Drawings>,
    receipts: Arc<Mutex<submission::Receipts>>,
}

impl AsRef<Access> for Console {
    fn as_ref(&self) -> &Access {
        &self.access
    }
}

/// A handler takes its state this way, so that all it changes is recorded under its visitor's name.
impl FromRequestParts<Self> for Console {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, console: &Self) -> Result<Self, Infallible> {
        let (visitor, engine) = (parts.extensions.get::<Visitor>(), &console.engine);
        let engine = visitor.map_or_else(|| engine.clone(), |it| it.identity.narrow(engine));
        let engine = visitor
            .and_then(Visitor::person)
            .iter()
            .fold(engine, |engine, it| engine.acting_as(it.name.clone()));
        Ok(Self { engine, ..console.clone() })
    }
}

pub(crate) fn routes(app: &App) -> Router<App> {
    let console = Console {
        engine: app.engine.clone(),
        access: Arc::clone(&app.access),
        drawings: Arc::default(),
        receipts: Arc::default(),
    };
    let home = || get(async || Redirect::to("/console/"));
    let forms = from_fn_with_state(console.clone(), submission::receive);
    Router::new()
        .merge(for_operators().route_layer(forms.clone()).route_layer(from_fn(guard::operators)))
        .merge(for_people().route_layer(forms).route_layer(from_fn(guard::people)))
        .layer(DefaultBodyLimit::disable())
        .layer(from_fn_with_state(app.engine.clone(), memory::finish_answers::<page::Refusal>))
        .merge(for_anyone().layer(DefaultBodyLimit::max(MAX_SIGN_IN)))
        .layer(from_fn_with_state(console.clone(), guard::surround))
        .route("/", home())
        .route("/console", home())
        // Where the Modeler looks when it is told nothing. The script reads the fragment.
        .route("/camunda/app/cockpit/default/", home())
        .with_state(console)
}

fn for_operators() -> Router<Console> {
    Router::new()
        .route("/console/processes", get(processes::list).merge(post(upload::deploy)))
        .route("/console/processes/{id}", get(processes::show).merge(post(processes::start)))
        .route("/console/decision", get(decisions::show))
        .route("/console/instances", get(instances::list))
        .route("/console/instances/{id}", get(instance::show))
        .route("/console/instances/{id}/cancel", post(instance::cancel))
        .route("/console/instances/{id}/retry", post(instance::retry))
        .route(
            "/console/instances/{id}/variable",
            get(variables::whole).merge(post(variables::set)),
        )
        .route("/console/fan-outs/{id}", get(fan_out::show))
        .route("/console/fan-outs/{id}/limit", post(fan_out::limit))
        .route("/console/fan-outs/{id}/proceed", post(fan_out::proceed))
        .route("/console/fan-outs/{id}/retry", post(fan_out::retry_all))
        .route("/console/fan-outs/{id}/{ordinal}/retry", post(fan_out::retry))
        .route("/console/fan-outs/{id}/{ordinal}/skip", post(fan_out::skip))
        .route("/console/fan-outs/{id}/skip", post(repair::controls::skip_failed))
        .route("/console/fan-outs/{id}/retry-tolerated", post(repair::controls::retry_tolerated))
        .route("/console/instances/{id}/suspension", post(repair::controls::suspend))
        .route("/console/instances/{id}/move", post(repair::controls::move_token))
        .route("/console/instances/{id}/timer", post(repair::controls::set_timer))
        .route("/console/instances/{id}/delete", post(repair::controls::delete))
        .route(
            "/console/instances/{id}/migration",
            get(repair::migration::show).merge(post(repair::migration::run)),
        )
        .route("/console/processes/{id}/suspension", post(repair::controls::suspend_definition))
        .route("/console/processes/{id}/delete", post(repair::controls::delete_deployment))
        .route("/console/incidents/{id}/mend", post(repair::editor::save_and_retry))
        .route("/console/batches/{number}", get(repair::batch::show))
        .route("/console/topics", get(topics::list).merge(post(topics::save)))
        .route("/console/topics/resume", post(topics::resume))
        .route("/console/incidents", get(incidents::list))
        .route("/console/incidents/{id}", get(incidents::show))
        .route("/console/incidents/{id}/retry", post(incidents::retry))
        .route("/console/incidents/{id}/retry-alike", post(incidents::retry_alike))
        .route("/console/tasks/{id}/assign", post(task::assign))
        // The Modeler's links, after a start and after a deployment.
        .route("/console/process-instance/{id}", get(instance::from_modeler))
        .route("/console/repository/", get(async || Redirect::to("/console/processes")))
}

fn for_people() -> Router<Console> {
    Router::new()
        .route("/console/", get(sign_in::home))
        .route("/console/inbox", get(inbox::list))
        .route("/console/start", get(start::list))
        .route("/console/start/{id}", get(start::show).merge(post(start::start)))
        .route("/console/act-as", post(sign_in::act_as))
        .route("/console/tasks/{id}", get(task::show).merge(post(task::complete)))
        .route("/console/tasks/{id}/variable", get(task::variable))
        .route("/console/tasks/{id}/claim", post(task::claim))
        .route("/console/tasks/{id}/unclaim", post(task::unclaim))
        .route("/console/tasks/{id}/resolve", post(task::resolve))
}

fn for_anyone() -> Router<Console> {
    Router::new()
        .route("/console/sign-in", get(sign_in::show).merge(post(sign_in::enter)))
        .route("/console/sign-out", post(sign_in::leave))
        .route("/console/assets/{name}", get(assets::serve))
        .route("/console/{*rest}", any(async || page::Refusal::no_such_page()))
}
