//! Suspending and deleting instances, definitions and deployments.

use std::collections::HashSet;

use axum::Extension;
use axum::http::StatusCode;
use serde::Deserialize;
use thresher::{BatchOperation, Definition, InstanceId, Repair};
use utoipa::{IntoParams, ToSchema};

use super::batch::{self, Batch};
use super::selection::{Selection, WithSelection, repair_each};
use crate::access::Identity;
use crate::memory::Json;
use crate::rest::definition;
use crate::rest::problem::{Problem, Result, unsupported};
use crate::rest::search::{instance_named, source};
use crate::rest::wire::{At, Body, Flag, Id, Params, coerced};
use crate::state::App;

fn repair(is_suspended: bool) -> Repair {
    if is_suspended { Repair::Suspend } else { Repair::Activate }
}

#[derive(Deserialize, ToSchema)]
pub(in crate::rest) struct Suspension {
    #[serde(deserialize_with = "coerced")]
    suspended: bool,
}

/// Suspends or activates a root instance, with those that it called.
#[utoipa::path(put, path = "/process-instance/{id}/suspended", request_body = Suspension, responses((status = 204)))]
pub(in crate::rest) async fn suspend(
    app: App,
    Id(id): Id<InstanceId>,
    Body(body): Body<Suspension>,
) -> Result<StatusCode> {
    repair_each(&app, &[id], &repair(body.suspended)).await
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct SuspensionOfMany {
    #[serde(deserialize_with = "coerced")]
    suspended: bool,
    process_definition_id: Option<String>,
    process_definition_key: Option<String>,
}

impl SuspensionOfMany {
    async fn ids(
        self,
        selection: Selection,
        app: &App,
        caller: &Identity,
    ) -> Result<Vec<InstanceId>> {
        let selection =
            match (self.process_definition_id, self.process_definition_key, selection.is_given()) {
                (Some(id), None, false) => Selection::of_running_with("processDefinitionId", &id),
                (None, Some(key), false) => {
                    Selection::of_running_with("processDefinitionKey", &key)
                }
                (None, None, _) => selection,
                _ => {
                    return Err(Problem::invalid(
                        "name instances, or a definition's id, or its key, but only one of these",
                    ));
                }
            };
        let mut ids = selection.ids(app, caller).await?;
        // A called instance goes with its root.
        let selected = HashSet::<_>::from_iter(ids.iter().copied());
        ids.retain(|id| *id == id.root() || !selected.contains(&id.root()));
        Ok(ids)
    }
}

/// Suspends or activates many instances.
#[utoipa::path(put, path = "/process-instance/suspended", request_body = WithSelection<SuspensionOfMany>, responses((status = 204)))]
pub(in crate::rest) async fn suspend_many(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(WithSelection { selection, change: body }): Body<WithSelection<SuspensionOfMany>>,
) -> Result<StatusCode> {
    let repair = repair(body.suspended);
    repair_each(&app, &body.ids(selection, &app, &caller).await?, &repair)
        .await
        .map_err(Problem::missing_as_400)
}

/// Suspends or activates many instances in a batch.
#[utoipa::path(post, path = "/process-instance/suspended-async", request_body = WithSelection<SuspensionOfMany>,
    responses((status = 200, body = Batch)))]
pub(in crate::rest) async fn suspend_as_batch(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(WithSelection { selection, change: body }): Body<WithSelection<SuspensionOfMany>>,
) -> Result<Json<Batch>> {
    let operation = BatchOperation::Repair(repair(body.suspended).into());
    batch::start(&app, operation, body.ids(selection, &app, &caller).await?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct DefinitionSuspension {
    #[serde(deserialize_with = "coerced")]
    suspended: bool,
    #[serde(default, deserialize_with = "coerced")]
    include_process_instances: Option<bool>,
    #[schema(ignore)]
    execution_date: Option<String>,
}

impl DefinitionSuspension {
    async fn apply(
        &self,
        app: &App,
        caller: &Identity,
        definition: &Definition,
    ) -> Result<StatusCode> {
        unsupported(self.execution_date.is_some(), "executionDate", "a suspension holds at once")?;
        app.engine.set_definition_suspended(definition.id(), self.suspended).await?;
        if self.include_process_instances != Some(true) {
            return Ok(StatusCode::NO_CONTENT);
        }
        let selection =
            Selection::of_running_with("processDefinitionId", &definition::id_of(definition));
        repair_each(app, &selection.ids(app, caller).await?, &repair(self.suspended)).await
    }
}

/// Stops one version of a process from starting anything, or lets it again.
#[utoipa::path(put, path = "/process-definition/{id}/suspended", request_body = DefinitionSuspension,
    responses((status = 204)))]
pub(in crate::rest) async fn suspend_definition(
    app: App,
    Extension(caller): Extension<Identity>,
    At(id): At<String>,
    Body(body): Body<DefinitionSuspension>,
) -> Result<StatusCode> {
    body.apply(&app, &caller, &definition::named(&app, &id).await?).await
}

/// Stops the latest version of a process from starting anything, or lets it again.
#[utoipa::path(put, path = "/process-definition/key/{key}/suspended", request_body = DefinitionSuspension,
    responses((status = 204)))]
pub(in crate::rest) async fn suspend_latest(
    app: App,
    Extension(caller): Extension<Identity>,
    At(key): At<String>,
    Body(body): Body<DefinitionSuspension>,
) -> Result<StatusCode> {
    body.apply(&app, &caller, &app.engine.latest(&key).await?).await
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(in crate::rest) struct Deletion {
    /// With `false`, an instance that is unknown is no error.
    #[param(value_type = Option<bool>)]
    fail_if_not_exists: Option<Flag>,
}

/// Deletes a root instance that has ended or is damaged, with its history.
#[utoipa::path(delete, path = "/history/process-instance/{id}", params(Deletion), responses((status = 204)))]
pub(in crate::rest) async fn delete(
    app: App,
    At(id): At<String>,
    Params(deletion): Params<Deletion>,
) -> Result<StatusCode> {
    let deleted = source::existing(app.engine.instance(instance_named(&id)).delete().await)?;
    if deleted.is_none() && !matches!(deletion.fail_if_not_exists, Some(Flag(false))) {
        return Err(Problem::not_found(format!("there is no instance {id}")));
    }
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(in crate::rest) struct Cascade {
    /// Cancels and deletes its instances too.
    #[param(value_type = Option<bool>)]
    cascade: Option<Flag>,
    /// It changes nothing: the listeners of a cancelled instance get no jobs.
    #[serde(rename = "skipCustomListeners")]
    #[param(value_type = Option<bool>)]
    _skip_custom_listeners: Option<Flag>,
    /// It changes nothing: a cancellation runs no mappings.
    #[serde(rename = "skipIoMappings")]
    #[param(value_type = Option<bool>)]
    _skip_io_mappings: Option<Flag>,
}

/// Deletes a deployment that has no running instance, or with its instances.
#[utoipa::path(delete, path = "/deployment/{id}", params(Cascade), responses((status = 204)))]
pub(in crate::rest) async fn delete_deployment(
    app: App,
    Id(id): Id<u64>,
    Params(asked): Params<Cascade>,
) -> Result<StatusCode> {
    app.engine.delete_deployment(id, matches!(asked.cascade, Some(Flag(true)))).await?;
    Ok(StatusCode::NO_CONTENT)
}
