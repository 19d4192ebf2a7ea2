//! Moving instances to another version of their process, or to another process.

use axum::Extension;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use thresher::{BatchOperation, Definition, Migration, Repair};
use utoipa::ToSchema;

use super::batch::{self, Batch};
use super::selection::{WithSelection, repair_each};
use crate::access::Identity;
use crate::memory::Json;
use crate::rest::definition;
use crate::rest::problem::{Problem, Result, unsupported};
use crate::rest::wire::{Body, Variables, coerced, or_default};
use crate::state::App;

/// Elements that no instruction names are matched by id.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct MigrationPlan {
    source_process_definition_id: String,
    target_process_definition_id: String,
    #[serde(default, deserialize_with = "or_default")]
    #[schema(value_type = Option<Vec<MigrationInstruction>>)]
    instructions: Vec<MigrationInstruction>,
    #[serde(default, skip_serializing)]
    #[schema(ignore)]
    variables: Variables,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct MigrationInstruction {
    source_activity_ids: Vec<String>,
    target_activity_ids: Vec<String>,
    /// Only `false` is supported: a timer that stays keeps its due time.
    update_event_trigger: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::rest) struct InstructionReport {
    instruction: MigrationInstruction,
    failures: Vec<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct PlanReport {
    instruction_reports: Vec<InstructionReport>,
}

impl MigrationInstruction {
    fn failures(&self, source: &Definition, target: &Definition) -> Vec<String> {
        let ([old], [new]) = (&self.source_activity_ids[..], &self.target_activity_ids[..]) else {
            return vec!["an instruction has one source and one target".to_owned()];
        };
        let mut failures = Vec::new();
        let kinds = [(source, old), (target, new)].map(|(definition, element)| {
            let kind = definition::node_of(definition, element).map(|node| node.tag());
            let missing =
                || format!("`{}` has no element `{element}`", definition::id_of(definition));
            failures.extend(kind.is_none().then(missing));
            kind
        });
        if let [Some(was), Some(is)] = kinds
            && was != is
        {
            failures.push(format!("`{old}` is a {was}, and `{new}` is a {is}"));
        }
        if self.update_event_trigger == Some(true) {
            failures.push(format!("`updateEventTrigger` of `{old}` is not supported; move a timer with PUT /job/{{id}}/duedate"));
        }
        failures
    }
}

impl MigrationPlan {
    async fn definitions(&self, app: &App) -> Result<(Definition, Definition)> {
        unsupported(
            !self.variables.0.is_empty(),
            "variables",
            "set them with /process-instance/variables-async",
        )?;
        let named = async |id| definition::named(app, id).await.map_err(Problem::missing_as_400);
        Ok((
            named(&self.source_process_definition_id).await?,
            named(&self.target_process_definition_id).await?,
        ))
    }

    fn reports(&self, source: &Definition, target: &Definition) -> Vec<InstructionReport> {
        let mut sources = std::collections::BTreeSet::new();
        let reports = self.instructions.iter().map(|it| {
            let mut failures = it.failures(source, target);
            let repeated = it.source_activity_ids.iter().filter(|old| !sources.insert(*old));
            failures.extend(repeated.map(|old| format!("`{old}` has several instructions")));
            InstructionReport { instruction: it.clone(), failures }
        });
        reports.filter(|report| !report.failures.is_empty()).collect()
    }

    async fn checked(&self, app: &App) -> Result<Migration> {
        let (source, target) = self.definitions(app).await?;
        let failures =
            Vec::from_iter(self.reports(&source, &target).into_iter().flat_map(|it| it.failures));
        if !failures.is_empty() {
            return Err(Problem::invalid(format!("the plan is wrong:\n{}", failures.join("\n"))));
        }
        let pairs = self
            .instructions
            .iter()
            .flat_map(|it| it.source_activity_ids.iter().zip(&it.target_activity_ids));
        let renamed = pairs
            .filter(|(old, new)| old != new)
            .map(|(old, new)| (old.into(), new.into()))
            .collect();
        Ok(Migration { from: Some(source.id()), renamed, ..Migration::to(target.id()) })
    }
}

/// A plan with an instruction for each element that both versions have.
#[utoipa::path(post, path = "/migration/generate", request_body = MigrationPlan,
    responses((status = 200, body = MigrationPlan)))]
pub(in crate::rest) async fn generate(
    app: App,
    Body(mut plan): Body<MigrationPlan>,
) -> Result<Json<MigrationPlan>> {
    let (source, target) = plan.definitions(&app).await?;
    let same = source.process().nodes().map(|(_, node)| MigrationInstruction {
        source_activity_ids: vec![node.id.to_string()],
        target_activity_ids: vec![node.id.to_string()],
        update_event_trigger: Some(false),
    });
    plan.instructions = same.filter(|it| it.failures(&source, &target).is_empty()).collect();
    Ok(Json(plan))
}

/// The faults of a plan by itself. Whether it fits an instance, a dry run of `execute` says.
#[utoipa::path(post, path = "/migration/validate", request_body = MigrationPlan,
    responses((status = 200, body = PlanReport)))]
pub(in crate::rest) async fn validate(
    app: App,
    Body(plan): Body<MigrationPlan>,
) -> Result<Json<PlanReport>> {
    let (source, target) = plan.definitions(&app).await?;
    Ok(Json(PlanReport { instruction_reports: plan.reports(&source, &target) }))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct MigrationOrder {
    migration_plan: MigrationPlan,
    /// Gives only the verdict.
    #[serde(default, deserialize_with = "coerced")]
    dry_run: Option<bool>,
}

/// Migrates instances, once a dry run has passed for all of them.
#[utoipa::path(post, path = "/migration/execute", request_body = WithSelection<MigrationOrder>, responses((status = 204)))]
pub(in crate::rest) async fn execute(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(WithSelection { selection, change: order }): Body<WithSelection<MigrationOrder>>,
) -> Result<StatusCode> {
    let (plan, ids) =
        (order.migration_plan.checked(&app).await?, selection.ids(&app, &caller).await?);
    let dry_run = Repair::Migrate(Migration { is_dry_run: true, ..plan.clone() });
    let verdict = repair_each(&app, &ids, &dry_run).await.map_err(Problem::missing_as_400)?;
    if order.dry_run == Some(true) {
        Ok(verdict)
    } else {
        repair_each(&app, &ids, &Repair::Migrate(plan)).await
    }
}

/// Migrates instances in a batch, each that the plan fits.
#[utoipa::path(post, path = "/migration/executeAsync", request_body = WithSelection<MigrationOrder>,
    responses((status = 200, body = Batch)))]
pub(in crate::rest) async fn execute_as_batch(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(WithSelection { selection, change: order }): Body<WithSelection<MigrationOrder>>,
) -> Result<Json<Batch>> {
    let plan = Migration {
        is_dry_run: order.dry_run == Some(true),
        ..order.migration_plan.checked(&app).await?
    };
    let ids = selection.ids(&app, &caller).await?;
    batch::start(&app, BatchOperation::Repair(Repair::Migrate(plan).into()), ids).await
}
