//! Remarks on a user task. They are entries of its instance's audit.

use std::future::ready;

use axum::Extension;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use thresher::{AuditEntry, Operation, Task, TaskId};
use utoipa::ToSchema;

use super::actions::forbidden;
use super::{open, visible};
use crate::access::Identity;
use crate::memory::Json;
use crate::rest::problem::{Problem, Result};
use crate::rest::search::source;
use crate::rest::wire::{Body, Id, Stamp, coerced, text};
use crate::state::App;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Comment {
    id: String,
    user_id: Option<String>,
    task_id: String,
    process_instance_id: String,
    time: Stamp,
    message: String,
}

#[derive(Deserialize, ToSchema)]
pub(in crate::rest) struct NewComment {
    #[serde(deserialize_with = "coerced")]
    message: String,
}

/// Oldest first.
async fn comments_on(app: &App, task: &Task) -> Result<Vec<Comment>> {
    let (id, root) = (task.id.to_string(), task.id.root());
    let is_wanted = |it: &AuditEntry| {
        ready(it.operation == Operation::Comment && it.subject.as_deref() == Some(&id))
    };
    let entries =
        source::paged(|paging| app.engine.audit(Some(root), paging)).try_filter(is_wanted);
    let entries: Vec<_> = source::bounded(Box::pin(entries), "comments").try_collect().await?;
    let comment = |(entry, number): (AuditEntry, u64)| Comment {
        id: format!("{id}:{number}"),
        user_id: text(entry.by.as_ref()),
        task_id: id.clone(),
        process_instance_id: task.place.instance.to_string(),
        time: Stamp(entry.at),
        message: entry.changes.iter().map(|change| change.new.to_string()).collect(),
    };
    Ok(entries.into_iter().zip(1..).map(comment).collect())
}

/// The comments on a task, open or not, newest first.
#[utoipa::path(get, path = "/task/{id}/comment", responses((status = 200, body = Vec<Comment>)))]
pub(in crate::rest) async fn list(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
) -> Result<Json<Vec<Comment>>> {
    let comments = comments_on(&app, &visible(&app, &asker, id).await?).await?;
    Ok(Json(comments.into_iter().rev().collect()))
}

/// Adds a comment to an open task.
#[utoipa::path(post, path = "/task/{id}/comment/create", request_body = NewComment,
    responses((status = 200, body = Comment)))]
pub(in crate::rest) async fn create(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Body(NewComment { message }): Body<NewComment>,
) -> Result<Json<Comment>> {
    let task = open(&app, &asker, id).await?;
    app.engine.task(id).by(asker.principal()).comment(&message).await.map_err(forbidden)?;
    let stored = comments_on(&app, &task).await?.into_iter().rfind(|it| it.message == message);
    stored.map(Json).ok_or_else(|| Problem::not_found(format!("task {id} has been deleted")))
}
