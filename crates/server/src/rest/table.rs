//! Turns routes and their audiences into a router and its OpenAPI document, so that no route is
//! served without being guarded and described.

use std::net::IpAddr;

use axum::extract::FromRequestParts;
use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use utoipa::ToSchema;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::{
    Content, ObjectBuilder, OpenApi, Paths, Ref, RefOr, Required, ResponseBuilder, Schema,
    SecurityRequirement, Type,
};
use utoipa_axum::router::OpenApiRouter;

use super::limits;
use super::problem::{Problem, Result};
use super::wire::At;
use crate::Role;
use crate::access::{Access, ClientAddress, Denial, Identity};
use crate::handler::AnyHandler;
use crate::memory;
use crate::state::App;

/// Who may use a route.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    Public,
    SignedIn,
    /// An administrator, or whoever has one of these.
    AnyOf(&'static [Role]),
    /// The same, for what shows something of every tenant.
    AcrossTenants(&'static [Role]),
}

/// A handler, and the description of the paths and methods that it serves.
pub(super) struct Route {
    pub(super) schemas: Vec<(String, RefOr<Schema>)>,
    pub(super) paths: Paths,
    pub(super) handler: AnyHandler<App>,
}

impl Route {
    pub(super) fn new(document: OpenApi, handler: AnyHandler<App>) -> Self {
        let schemas = document.components.into_iter().flat_map(|it| it.schemas).collect();
        Self { schemas, paths: document.paths, handler }
    }
}

pub(super) struct Table {
    app: App,
    pub(super) router: OpenApiRouter<App>,
}

impl Table {
    pub(super) fn new(app: &App) -> Self {
        Self { app: app.clone(), router: OpenApiRouter::new() }
    }

    pub(super) fn allow(
        mut self,
        audience: Audience,
        routes: impl IntoIterator<Item = Route>,
    ) -> Self {
        for Route { schemas, mut paths, handler } in routes {
            let mut served = MethodRouter::new();
            let body_limit = paths.paths.keys().find_map(|path| limits::of_body(path));
            for (path, item) in &mut paths.paths {
                let methods = [
                    ("get", MethodFilter::GET, &mut item.get),
                    ("post", MethodFilter::POST, &mut item.post),
                    ("put", MethodFilter::PUT, &mut item.put),
                    ("delete", MethodFilter::DELETE, &mut item.delete),
                ];
                for (method, filter, operation) in methods {
                    if let Some(operation) = operation {
                        served = served.on(filter, handler.clone());
                        describe(operation, method, path, audience);
                        if !self.app.access.is_open() {
                            describe_credentials(operation, audience);
                        }
                    }
                }
            }
            if audience != Audience::Public {
                let guard = from_fn_with_state(
                    Guard { app: self.app.clone(), audience, body_limit },
                    admit,
                );
                served = served.route_layer(guard);
            }
            self.router = self.router.routes((schemas, paths, served));
        }
        self
    }
}

/// The tenant that a path named after the key of a process or a decision.
#[derive(Clone)]
pub(crate) struct PathTenant(pub(crate) String);

#[derive(Clone)]
struct Guard {
    app: App,
    audience: Audience,
    body_limit: Option<(&'static str, usize)>,
}

impl AsRef<Access> for Guard {
    fn as_ref(&self) -> &Access {
        &self.app.access
    }
}

/// Hands the route an [`Identity`] that may use it, before any of the body is read.
async fn admit(
    State(Guard { app, audience, body_limit }): State<Guard>,
    ClientAddress(client): ClientAddress,
    request: Request,
    next: Next,
) -> Result<Response> {
    let credentials = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let identity = match credentials {
        _ if app.access.is_open() => Identity::local(),
        None => return Err(Problem::unauthenticated("this needs Basic or Bearer credentials")),
        Some(credentials) => identify(&app.access, credentials, client).await?,
    };
    if let Audience::AnyOf(roles) | Audience::AcrossTenants(roles) = audience
        && !roles.iter().any(|role| identity.has(*role))
    {
        let roles = Vec::from_iter(roles.iter().map(|role| role.as_str())).join(" or ");
        return Err(Problem::forbidden(format!("this needs the role {roles}")));
    }
    if matches!(audience, Audience::AcrossTenants(_)) && !identity.has_all_tenants() {
        return Err(Problem::forbidden("this needs an account that is not confined to tenants"));
    }
    let (mut head, body) = request.into_parts();
    if let Some(PathTenant(tenant)) = head.extensions.remove() {
        let At::<String>(key) = At::from_request_parts(&mut head, &app).await?;
        let engine = identity.narrow(&app.engine).for_tenants([Some(tenant.into())]);
        match head.uri.path().contains("decision-definition/key/") {
            true => drop(engine.decision(&key, None).await?),
            false => drop(engine.latest(&key).await?),
        }
    }
    let mut request = Request::from_parts(head, body).map(|body| identity.guard(body));
    request.extensions_mut().insert(identity);
    let (request, _room) = match body_limit {
        Some((what, limit)) => memory::receive(&app.engine, request, what, limit).await?,
        None => (request, Vec::new()),
    };
    Ok(next.run(request).await)
}

async fn identify(access: &Access, credentials: &str, client: IpAddr) -> Result<Identity, Denial> {
    let (scheme, secret) = credentials.split_once(' ').ok_or(Denial::Wrong)?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return access.verify_token(secret.trim());
    }
    let pair = BASE64_STANDARD.decode(secret.trim()).ok();
    let pair = pair.filter(|_| scheme.eq_ignore_ascii_case("basic"));
    let pair = pair.and_then(|it| String::from_utf8(it).ok()).unwrap_or_default();
    let (name, password) = pair.split_once(':').ok_or(Denial::Wrong)?;
    access.verify_password(name, password, client).await
}

fn describe_credentials(operation: &mut Operation, audience: Audience) {
    let alternatives = match audience {
        Audience::Public => return,
        Audience::SignedIn => vec![None],
        Audience::AnyOf(roles) | Audience::AcrossTenants(roles) => {
            roles.iter().map(|role| Some(role.as_str())).collect()
        }
    };
    let schemes = |role| ["basic", "bearer"].map(|it| SecurityRequirement::new(it, role));
    operation.security = Some(alternatives.into_iter().flat_map(schemes).collect());
}

/// Adds what follows from a route's path and audience to what its handler declares.
fn describe(operation: &mut Operation, method: &str, path: &str, audience: Audience) {
    let words = path.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    operation.operation_id = Some(words.fold(method.to_owned(), |id, word| id + "_" + word));
    operation.tags = path.split('/').nth(1).map(|resource| vec![resource.to_owned()]);

    let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    for name in names {
        let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path);
        let text = ObjectBuilder::new().schema_type(Type::String);
        let parameter = parameter.required(Required::True).schema(Some(text)).build();
        operation.parameters.get_or_insert_default().push(parameter.into());
    }

    let is_guarded = audience != Audience::Public;
    let refusals = [
        (is_guarded, "400", "The request is wrong, unsupported, or past a limit."),
        (is_guarded, "401", "The credentials are missing or wrong."),
        (true, "403", "The user may not do this, or the request came from another site."),
        (path.contains('{'), "404", "There is no such thing, or it is no longer open."),
        (operation.request_body.is_some(), "413", "The body is too large."),
        (is_guarded, "429", "Too many passwords are being tried for this name."),
        (is_guarded, "500", "The store is damaged."),
        (is_guarded, "503", "The store is out of reach, or memory is short. Try again."),
    ];
    for (_, status, about) in refusals.into_iter().filter(|(applies, ..)| *applies) {
        let body = Content::new(Some(Ref::from_schema_name(Problem::name())));
        let refusal = ResponseBuilder::new().description(about).content("application/json", body);
        operation.responses.responses.entry(status.into()).or_insert(RefOr::T(refusal.build()));
    }
}
