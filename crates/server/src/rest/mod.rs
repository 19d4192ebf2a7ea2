//! The Camunda 7 REST API with Thresher's additions, and who may use each route.

mod decision;
mod definition;
mod deployment;
mod external_task;
mod facts;
mod fan_out;
mod fetch;
mod form;
mod history;
mod incident;
mod instance;
mod instance_search;
mod job;
mod limits;
mod lists;
mod message;
mod problem;
mod repair;
mod search;
mod start_form;
mod statistics;
mod status;
mod table;
mod task;
mod topic;
mod unsent;
mod variable;
mod wire;

use std::sync::Arc;

use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::{Extension, Router};
use tokio::sync::Semaphore;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{InfoBuilder, OpenApi};

pub(crate) use self::problem::Problem;
use self::search::list;
use self::table::Audience::{AcrossTenants, AnyOf, Public, SignedIn};
pub(crate) use self::table::PathTenant;
use self::table::{Route, Table};
use crate::Role::{Administrator, Service, User, Worker};
use crate::handler::AnyHandler;
use crate::memory;
use crate::state::App;

/// A route for each handler, as its `#[utoipa::path]` describes it.
macro_rules! each {
    ($($($part:ident)::+),+ $(,)?) => {
        [$({
            #[derive(utoipa::OpenApi)]
            #[openapi(paths($($part)::+))]
            struct Described;
            Route::new(<Described as utoipa::OpenApi>::openapi(), AnyHandler::new($($part)::+))
        }),+]
    };
}

/// The places for requests that stay open.
#[derive(Debug)]
pub(crate) struct Lobby {
    polls: Semaphore,
    streams: Arc<Semaphore>,
}

impl Default for Lobby {
    fn default() -> Self {
        let streams = Arc::new(Semaphore::new(limits::STREAMS));
        Self { polls: Semaphore::new(limits::POLLS), streams }
    }
}

impl Lobby {
    pub(crate) fn waiting_polls(&self) -> usize {
        limits::POLLS - self.polls.available_permits()
    }

    pub(crate) fn open_streams(&self) -> usize {
        limits::STREAMS - self.streams.available_permits()
    }
}

pub(crate) fn routes(app: &App) -> Router<App> {
    let engine =
        for_people(for_starters(for_programs(for_repairs(for_operators(Table::new(app))))))
            .allow(SignedIn, each![status::version, status::engines])
            .router
            .layer(from_fn_with_state(app.engine.clone(), memory::finish_answers::<Problem>))
            .fallback(no_route);
    let (router, document) = Table::new(app)
        .allow(Public, each![status::health, status::ready, status::webapps, status::openapi])
        .allow(AcrossTenants(&[Worker]), each![status::metrics])
        .router
        .nest("/engine-rest", engine)
        .split_for_parts();
    let document = status::Document(Arc::new(completed(document)));
    router.method_not_allowed_fallback(no_method).layer(Extension(document))
}

fn for_operators(table: Table) -> Table {
    let actions = each![
        deployment::create,
        deployment::get,
        deployment::resources,
        deployment::resource_data,
        instance::cancel,
        lists::put,
        external_task::actions::set_retries,
        external_task::actions::set_priority,
        incident::delete,
        job::retry_job,
        job::execute,
        job::set_due_date,
        variable::remove,
        fan_out::skip_failed,
        fan_out::retry_tolerated,
        fan_out::retry_all,
        fan_out::retry,
        fan_out::skip,
        fan_out::limit,
        fan_out::proceed,
        topic::change,
        facts::stream,
    ];
    table
        .allow(AnyOf(&[Administrator]), actions.into_iter().chain(list::<deployment::Deployment>()))
}

fn for_repairs(table: Table) -> Table {
    use self::repair::{batch, lifetime, locals, migration, modification};
    let actions = each![
        locals::modify,
        locals::put,
        locals::remove,
        locals::mend_iteration,
        migration::generate,
        migration::validate,
        migration::execute,
        migration::execute_as_batch,
        modification::modify,
        modification::execute,
        modification::execute_as_batch,
        lifetime::suspend,
        lifetime::suspend_many,
        lifetime::suspend_as_batch,
        lifetime::suspend_definition,
        lifetime::suspend_latest,
        lifetime::delete,
        lifetime::delete_deployment,
        batch::get,
        batch::get_historic,
        batch::failures,
        batch::cancel,
        batch::delete,
        batch::set_variables,
        batch::retry
    ];
    let lists = [
        list::<batch::Batch>(),
        list::<batch::BatchStatistics>(),
        list::<history::operation::UserOperation>(),
    ];
    table.allow(AnyOf(&[Administrator]), actions.into_iter().chain(lists.into_iter().flatten()))
}

fn for_programs(table: Table) -> Table {
    let actions = each![
        decision::get,
        decision::get_latest,
        decision::xml,
        decision::xml_of_latest,
        decision::evaluate,
        decision::evaluate_latest,
        definition::xml,
        definition::xml_of_latest,
        instance::get,
        variable::all,
        variable::get,
        variable::data,
        variable::data_of_execution,
        variable::modify,
        variable::put,
        lists::start,
        lists::start_latest,
        lists::of_instance,
        lists::of_execution,
        repair::locals::all,
        repair::locals::get,
        repair::modification::activity_instances,
        history::fan_out::rows,
        fetch::fetch_and_lock,
        external_task::get,
        external_task::error_details,
        external_task::actions::complete,
        external_task::actions::complete_many,
        external_task::actions::fail,
        external_task::actions::throw,
        external_task::actions::lock,
        external_task::actions::extend,
        external_task::actions::unlock,
        message::correlate,
        message::signal,
        incident::get,
        history::instance,
        fan_out::get,
        fan_out::iterations,
        statistics::of_definitions,
        statistics::of_elements,
        statistics::of_latest_elements,
    ];
    let lists = [
        list::<decision::DecisionDefinition>(),
        list::<instance::ProcessInstance>(),
        list::<external_task::ExternalTask>(),
        list::<incident::Incident>(),
        list::<job::Job>(),
        list::<history::incident::HistoricIncident>(),
        list::<history::HistoricProcessInstance>(),
        list::<history::HistoricActivityInstance>(),
        list::<history::HistoricVariable>(),
        list::<fan_out::FanOut>(),
        list::<history::fan_out::HistoricFanOut>(),
    ];
    table
        .allow(AnyOf(&[Worker]), actions.into_iter().chain(lists.into_iter().flatten()))
        .allow(AcrossTenants(&[Worker]), each![topic::list, topic::get])
}

/// A user or a service gets only the processes that name starters.
fn for_starters(table: Table) -> Table {
    let actions = each![
        definition::get,
        definition::get_latest,
        instance::start,
        instance::start_latest,
        start_form::key,
        start_form::key_of_latest,
        start_form::deployed,
        start_form::deployed_of_latest,
        start_form::rendered,
        start_form::rendered_of_latest,
        start_form::variables,
        start_form::variables_of_latest,
        start_form::submit,
        start_form::submit_to_latest
    ];
    let routes = actions.into_iter().chain(list::<definition::ProcessDefinition>());
    table.allow(AnyOf(&[Worker, User, Service]), routes)
}

fn for_people(table: Table) -> Table {
    let actions = each![
        task::get,
        task::variables::all,
        task::variables::get,
        task::variables::data,
        task::variables::items,
        task::forms::key,
        task::forms::deployed,
        task::forms::rendered,
        task::variables::locals,
        task::variables::local,
        task::variables::modify_locals,
        task::variables::put_local,
        task::variables::remove_local,
        task::variables::modify,
        task::variables::put,
        task::variables::remove,
        task::people::identity_links,
        task::people::delegate,
        task::people::resolve,
        task::comments::list,
        task::comments::create,
        task::variables::of_form,
        task::actions::claim,
        task::actions::unclaim,
        task::actions::assign,
        task::actions::complete,
        task::actions::submit_form,
        task::actions::throw,
    ];
    table
        .allow(AnyOf(&[User, Service]), actions.into_iter().chain(list::<task::Task>()))
        .allow(AnyOf(&[Service]), list::<history::HistoricTask>())
        .allow(AnyOf(&[Service]), each![task::people::add_link, task::people::remove_link])
}

fn completed(mut document: OpenApi) -> OpenApi {
    document.info = InfoBuilder::new()
        .title("Thresher")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some("A subset of the Camunda 7 REST API, with routes for fan-outs."))
        .build();
    let components = document.components.get_or_insert_default();
    components.schemas.extend(search::schemas::<Problem>());
    for (name, scheme) in [("basic", HttpAuthScheme::Basic), ("bearer", HttpAuthScheme::Bearer)] {
        components.add_security_scheme(name, SecurityScheme::Http(Http::new(scheme)));
    }
    document
}

async fn no_route(uri: Uri) -> Problem {
    Problem::not_found(format!("there is no route {}; /openapi.json lists them", uri.path()))
}

async fn no_method(method: Method) -> Problem {
    Problem::refused(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes no {method}"))
}
