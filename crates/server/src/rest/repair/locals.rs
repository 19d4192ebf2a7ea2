//! The variables of open steps: of a token, an external task or an iteration.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use thresher::{Map, Name, Repair, Step, TokenId};

use crate::rest::problem::Result;
use crate::rest::variable::{Answer, Modification, Reading, ReadingOne};
use crate::rest::wire::{At, Body, Given, Id, Params, Shown};
use crate::state::App;

fn route_of(id: TokenId) -> String {
    format!("/execution/{id}/localVariables")
}

async fn write(app: &App, id: TokenId, (written, removed): (Map, Vec<Name>)) -> Result<StatusCode> {
    let repair = Repair::SetLocal { step: id.into(), written, removed, is_exact: true };
    app.engine.instance(id.root()).repair(repair).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The variables of a step's own scope.
#[utoipa::path(get, path = "/execution/{id}/localVariables", params(Reading),
    responses((status = 200, body = BTreeMap<String, Shown>)))]
pub(in crate::rest) async fn all(
    app: App,
    Id(id): Id<TokenId>,
    Params(reading): Params<Reading>,
) -> Result<Answer<BTreeMap<String, Shown>>> {
    reading.show(&app, &route_of(id), app.engine.locals_at(id).await?).await
}

/// One variable of a step's own scope.
#[utoipa::path(get, path = "/execution/{id}/localVariables/{name}", params(ReadingOne),
    responses((status = 200, body = Shown)))]
pub(in crate::rest) async fn get(
    app: App,
    At((id, name)): At<(TokenId, String)>,
    Params(reading): Params<ReadingOne>,
) -> Result<Answer<Shown>> {
    reading.show(&app, &route_of(id), &app.engine.locals_at(id).await?, &name).await
}

/// Writes and removes variables of a step's own scope. A retry does not map those again.
#[utoipa::path(post, path = "/execution/{id}/localVariables", request_body = Modification, responses((status = 204)))]
pub(in crate::rest) async fn modify(
    app: App,
    Id(id): Id<TokenId>,
    Body(change): Body<Modification>,
) -> Result<StatusCode> {
    write(&app, id, change.into_parts()?).await
}

/// Writes one variable of a step's own scope.
#[utoipa::path(put, path = "/execution/{id}/localVariables/{name}", request_body = Given, responses((status = 204)))]
pub(in crate::rest) async fn put(
    app: App,
    At((id, name)): At<(TokenId, String)>,
    Body(Given(value)): Body<Given>,
) -> Result<StatusCode> {
    write(&app, id, (Map::from_iter([(name, value)]), Vec::new())).await
}

/// Removes one variable of a step's own scope.
#[utoipa::path(delete, path = "/execution/{id}/localVariables/{name}", responses((status = 204)))]
pub(in crate::rest) async fn remove(
    app: App,
    At((id, name)): At<(TokenId, Name)>,
) -> Result<StatusCode> {
    write(&app, id, (Map::new(), vec![name])).await
}

/// Mends an iteration, such as its item. Each variable goes to the nearest scope that has its name.
#[utoipa::path(post, path = "/fan-out/{id}/iteration/{ordinal}/variables", request_body = Modification,
    responses((status = 204)))]
pub(in crate::rest) async fn mend_iteration(
    app: App,
    At((id, ordinal)): At<(TokenId, u64)>,
    Body(change): Body<Modification>,
) -> Result<StatusCode> {
    let (place, (written, removed)) =
        (app.engine.fan_out(id).progress().await?.place, change.into_parts()?);
    let step = Step::at(place.element, [&place.ordinals[..], &[ordinal]].concat());
    app.engine
        .instance(place.instance)
        .repair(Repair::SetLocal { step, written, removed, is_exact: false })
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
