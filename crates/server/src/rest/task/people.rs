//! To whom a user task is offered, and delegating it.

use axum::Extension;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use thresher::{Candidate, Name, TaskId};
use utoipa::{IntoParams, ToSchema};

use super::actions::forbidden;
use super::open;
use super::variables::{self, Scope};
use crate::access::Identity;
use crate::memory::Json;
use crate::rest::problem::{Problem, Result};
use crate::rest::wire::{Body, Id, Params, Variables, coerced, text};
use crate::state::App;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct IdentityLink {
    user_id: Option<String>,
    group_id: Option<String>,
    /// `assignee`, `candidate` or, in an answer, `owner`.
    r#type: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(in crate::rest) struct LinkFilter {
    /// Only those of this type.
    r#type: Option<String>,
}

/// Who holds a task, and to whom it is offered.
#[utoipa::path(get, path = "/task/{id}/identity-links", params(LinkFilter),
    responses((status = 200, body = Vec<IdentityLink>)))]
pub(in crate::rest) async fn identity_links(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Params(filter): Params<LinkFilter>,
) -> Result<Json<Vec<IdentityLink>>> {
    let task = open(&app, &asker, id).await?;
    let link = |kind: &str, user: Option<&Name>, group: Option<&Name>| IdentityLink {
        user_id: text(user),
        group_id: text(group),
        r#type: kind.to_owned(),
    };
    let holder = task.holder.iter().map(|user| link("assignee", Some(user), None));
    let owner =
        task.delegation.iter().flat_map(|it| &it.owner).map(|user| link("owner", Some(user), None));
    let users = task.users.iter().map(|user| link("candidate", Some(user), None));
    let groups = task.groups.iter().map(|group| link("candidate", None, Some(group)));
    let is_wanted = |link: &IdentityLink| filter.r#type.iter().all(|wanted| *wanted == link.r#type);
    Ok(Json(holder.chain(owner).chain(users).chain(groups).filter(is_wanted).collect()))
}

async fn change_link(
    app: &App,
    asker: &Identity,
    id: TaskId,
    link: IdentityLink,
    is_added: bool,
) -> Result<StatusCode> {
    let (holder, task) =
        (open(app, asker, id).await?.holder, app.engine.task(id).by(asker.principal()));
    let candidate = match (link.user_id, link.group_id) {
        (Some(user), None) => Candidate::User(user.into()),
        (None, Some(group)) => Candidate::Group(group.into()),
        _ => return Err(Problem::invalid("give either `userId` or `groupId`")),
    };
    match (&*link.r#type, candidate) {
        ("candidate", candidate) if is_added => task.add_candidate(candidate).await?,
        ("candidate", candidate) => task.remove_candidate(candidate).await?,
        ("assignee", Candidate::User(user)) if is_added => task.assign(user).await?,
        ("assignee", Candidate::User(user)) if holder.as_ref() == Some(&user) => {
            task.unclaim().await?
        }
        ("assignee", Candidate::User(_)) => {}
        _ => return Err(Problem::invalid("`type` is `candidate`, or for a user `assignee`")),
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Offers a task to one more user or group, or assigns it.
#[utoipa::path(post, path = "/task/{id}/identity-links", request_body = IdentityLink, responses((status = 204)))]
pub(in crate::rest) async fn add_link(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Body(link): Body<IdentityLink>,
) -> Result<StatusCode> {
    change_link(&app, &asker, id, link, true).await
}

/// No longer offers a task to a user or a group, or takes it from its holder.
#[utoipa::path(post, path = "/task/{id}/identity-links/delete", request_body = IdentityLink, responses((status = 204)))]
pub(in crate::rest) async fn remove_link(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Body(link): Body<IdentityLink>,
) -> Result<StatusCode> {
    change_link(&app, &asker, id, link, false).await
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Delegatee {
    #[serde(deserialize_with = "coerced")]
    user_id: String,
}

/// Hands a task to someone who is to resolve it. They complete it only if they are eligible.
#[utoipa::path(post, path = "/task/{id}/delegate", request_body = Delegatee, responses((status = 204)))]
pub(in crate::rest) async fn delegate(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Body(to): Body<Delegatee>,
) -> Result<StatusCode> {
    open(&app, &asker, id).await?;
    app.engine.task(id).by(asker.principal()).delegate(to.user_id).await.map_err(forbidden)?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
pub(in crate::rest) struct Resolution {
    #[serde(default)]
    variables: Variables,
}

/// Writes variables within a delegated task's form's rules, and hands the task back.
#[utoipa::path(post, path = "/task/{id}/resolve", request_body = Option<Resolution>, responses((status = 204)))]
pub(in crate::rest) async fn resolve(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Body(Resolution { variables }): Body<Resolution>,
) -> Result<StatusCode> {
    if open(&app, &asker, id).await?.delegation.is_none_or(|it| it.is_resolved) {
        return Err(Problem::invalid(format!("task {id} is not delegated")));
    }
    variables::write(&app, &asker, id, Scope::Visible, (variables.0, Vec::new())).await?;
    app.engine.task(id).by(asker.principal()).resolve().await.map_err(forbidden)?;
    Ok(StatusCode::NO_CONTENT)
}
