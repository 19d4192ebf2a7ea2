//! Moving tokens, and starting an instance at any elements.

use std::collections::BTreeMap;

use axum::Extension;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use thresher::data::Zone;
use thresher::model::{NodeId, Process};
use thresher::{
    BatchOperation, Definition, InstanceId, Map, Name, Repair, StartPoint, Step, Token, TokenId,
};
use utoipa::ToSchema;

use super::batch::{self, Batch};
use super::selection::{Selection, WithSelection, repair_each};
use crate::access::Identity;
use crate::memory::Json;
use crate::rest::problem::{Problem, Result, unsupported};
use crate::rest::search::source;
use crate::rest::wire::{Body, Id, Null, ScopedVariables, coerced, or_default, text, timestamp};
use crate::rest::{definition, instance};
use crate::state::App;

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
enum InstructionType {
    Cancel,
    StartBeforeActivity,
    StartAfterActivity,
    StartTransition,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Instruction {
    r#type: InstructionType,
    activity_id: Option<String>,
    transition_id: Option<String>,
    /// For `cancel`: a token, a task or an external task.
    #[schema(value_type = Option<String>)]
    activity_instance_id: Option<TokenId>,
    #[schema(ignore)]
    ancestor_activity_instance_id: Option<String>,
    /// One with `"local": true` goes to the new token alone.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    variables: ScopedVariables,
    /// The iteration, outermost first.
    #[serde(default, deserialize_with = "or_default")]
    #[schema(value_type = Option<Vec<u64>>)]
    ordinals: Vec<u64>,
    /// Who holds the new user task.
    assignee: Option<String>,
    /// When timers fire, by their events' ids: the element itself, and those that guard it.
    #[serde(default, deserialize_with = "or_default")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    due_dates: BTreeMap<Name, String>,
}

impl Instruction {
    fn element(&self) -> Result<&str> {
        let id = self.activity_id.as_deref();
        id.map(|id| id.strip_suffix("#multiInstanceBody").unwrap_or(id))
            .ok_or_else(|| Problem::invalid("an instruction lacks its `activityId`"))
    }

    /// The element before which its token starts, and the one that it comes from.
    fn target(&self, process: &Process) -> Result<(Name, Option<Name>)> {
        let edges = |id: NodeId| process[id].outgoing.iter().map(|edge| &process[*edge]);
        let (what, found): (_, Vec<_>) = match self.r#type {
            InstructionType::StartAfterActivity => {
                let element = self.element()?;
                (
                    format!("one flow that leaves `{element}`"),
                    process.find(element).into_iter().flat_map(edges).collect(),
                )
            }
            InstructionType::StartTransition => {
                let flow = self.transition_id.as_deref().unwrap_or_default();
                let all = process.nodes().flat_map(|(id, _)| edges(id));
                (
                    format!("a flow `{flow}`"),
                    all.filter(|it| it.flow.id.as_deref() == Some(flow)).collect(),
                )
            }
            _ => return Ok((self.element()?.into(), None)),
        };
        match found[..] {
            [edge] => Ok((process[edge.target].id.clone(), Some(process[edge.source].id.clone()))),
            _ => Err(Problem::invalid(format!("`{}` does not have {what}", process.id()))),
        }
    }
}

/// What instructions come to, in one step.
#[derive(Default)]
pub(in crate::rest) struct Moves {
    pub(in crate::rest) cancel: Vec<Step>,
    pub(in crate::rest) start: Vec<StartPoint>,
    pub(in crate::rest) variables: Map,
}

impl Moves {
    pub(in crate::rest) fn of(
        instructions: Vec<Instruction>,
        process: &Process,
        zone: Zone,
    ) -> Result<Self> {
        let mut moves = Self::default();
        for it in instructions {
            let why = "name the iteration in `ordinals`";
            unsupported(
                it.ancestor_activity_instance_id.is_some(),
                "ancestorActivityInstanceId",
                why,
            )?;
            if let InstructionType::Cancel = it.r#type {
                moves.cancel.push(match it.activity_instance_id {
                    Some(token) => token.into(),
                    None => Step::at(it.element()?, it.ordinals.clone()),
                });
                continue;
            }
            let (element, after) = it.target(process)?;
            let due = it
                .due_dates
                .iter()
                .map(|(event, time)| Ok((event.clone(), timestamp("dueDates", time, zone)?)));
            let (due, holder) = (due.collect::<Result<_>>()?, it.assignee.map(Name::from));
            it.variables
                .shared
                .iter()
                .for_each(|(name, value)| moves.variables.insert(name.clone(), value.clone()));
            moves.start.push(StartPoint {
                element,
                after,
                skips_listeners: false,
                ordinals: it.ordinals,
                locals: it.variables.local,
                holder,
                due,
            });
        }
        Ok(moves)
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct TokenMoves {
    instructions: Vec<Instruction>,
    #[serde(default, deserialize_with = "coerced")]
    skip_custom_listeners: Option<bool>,
    #[schema(ignore)]
    skip_io_mappings: Option<bool>,
}

impl TokenMoves {
    fn into_repair(self, app: &App, definition: &Definition) -> Result<Repair> {
        unsupported(self.skip_io_mappings == Some(true), "skipIoMappings", "mappings always run")?;
        let Moves { cancel, start, variables } =
            Moves::of(self.instructions, definition.process(), app.engine.zone())?;
        let skips_listeners = self.skip_custom_listeners == Some(true);
        Ok(Repair::Move { cancel, start, variables, skips_listeners })
    }
}

/// Cancels what is open at some elements and starts before others, in one step.
#[utoipa::path(post, path = "/process-instance/{id}/modification", request_body = TokenMoves,
    responses((status = 204)))]
pub(in crate::rest) async fn modify(
    app: App,
    Id(id): Id<InstanceId>,
    Body(body): Body<TokenMoves>,
) -> Result<StatusCode> {
    let handle = app.engine.instance(id);
    let definition = app.engine.definition(handle.summary().await?.definition).await?;
    let moved = handle.repair(body.into_repair(&app, &definition)?).await;
    moved.map_err(|error| Problem::from(error).missing_as_400())?;
    instance::rest(&handle).await;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct TokenMovesForMany {
    process_definition_id: String,
    instructions: Vec<Instruction>,
    #[serde(default, deserialize_with = "coerced")]
    skip_custom_listeners: Option<bool>,
    #[schema(ignore)]
    skip_io_mappings: Option<bool>,
}

impl TokenMovesForMany {
    async fn checked(
        self,
        selection: Selection,
        app: &App,
        caller: &Identity,
    ) -> Result<(Repair, Vec<InstanceId>)> {
        let definition = definition::named(app, &self.process_definition_id)
            .await
            .map_err(Problem::missing_as_400)?;
        let ids = selection.ids(app, caller).await?;
        for id in &ids {
            let summary = source::existing(app.engine.instance(*id).summary().await)?;
            if summary.is_some_and(|it| it.definition != definition.id()) {
                return Err(Problem::invalid(format!(
                    "instance {id} is not of `{}`",
                    self.process_definition_id
                )));
            }
        }
        let Self { instructions, skip_custom_listeners, skip_io_mappings, .. } = self;
        let moves = TokenMoves { instructions, skip_custom_listeners, skip_io_mappings };
        Ok((moves.into_repair(app, &definition)?, ids))
    }
}

/// Moves tokens in many instances of one version.
#[utoipa::path(post, path = "/modification/execute", request_body = WithSelection<TokenMovesForMany>, responses((status = 204)))]
pub(in crate::rest) async fn execute(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(WithSelection { selection, change: body }): Body<WithSelection<TokenMovesForMany>>,
) -> Result<StatusCode> {
    let (repair, ids) = body.checked(selection, &app, &caller).await?;
    repair_each(&app, &ids, &repair).await.map_err(Problem::missing_as_400)
}

/// Moves tokens in many instances of one version, in a batch.
#[utoipa::path(post, path = "/modification/executeAsync", request_body = WithSelection<TokenMovesForMany>,
    responses((status = 200, body = Batch)))]
pub(in crate::rest) async fn execute_as_batch(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(WithSelection { selection, change: body }): Body<WithSelection<TokenMovesForMany>>,
) -> Result<Json<Batch>> {
    let (repair, ids) = body.checked(selection, &app, &caller).await?;
    batch::start(&app, BatchOperation::Repair(repair.into()), ids).await
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct ActivityInstance {
    id: String,
    parent_activity_instance_id: Option<String>,
    activity_id: String,
    activity_name: Option<String>,
    activity_type: String,
    process_instance_id: String,
    process_definition_id: String,
    #[schema(no_recursion)]
    child_activity_instances: Vec<ActivityInstance>,
    child_transition_instances: Vec<Null>,
    execution_ids: Vec<String>,
    incident_ids: Vec<String>,
}

impl ActivityInstance {
    fn new(id: String, element: &str, instance: InstanceId, definition: &Definition) -> Self {
        let node = definition::node_of(definition, element);
        Self {
            execution_ids: vec![id.clone()],
            id,
            parent_activity_instance_id: None,
            activity_id: element.to_owned(),
            activity_name: text(node.and_then(|it| it.name())),
            activity_type: node.map_or("processDefinition", |it| it.tag()).to_owned(),
            process_instance_id: instance.to_string(),
            process_definition_id: definition::id_of(definition),
            child_activity_instances: Vec::new(),
            child_transition_instances: Vec::new(),
            incident_ids: Vec::new(),
        }
    }

    /// Tokens come parents first, so each belongs to the latest one on its sub-process.
    fn adopt(&mut self, token: &Token, scopes: &[&Name], definition: &Definition) {
        let mut children = self.child_activity_instances.iter_mut().rev();
        if let Some((outermost, inner)) = scopes.split_last()
            && let Some(scope) = children.find(|it| it.activity_id == **outermost)
        {
            return scope.adopt(token, inner, definition);
        }
        let mut child =
            Self::new(token.id.to_string(), &token.place.element, token.place.instance, definition);
        child.parent_activity_instance_id = Some(self.id.clone());
        child.incident_ids.extend(text(token.incident.as_ref()));
        self.child_activity_instances.push(child);
    }
}

/// The tokens of a running instance, as a tree. A loop or a fan-out is one.
#[utoipa::path(get, path = "/process-instance/{id}/activity-instances",
    responses((status = 200, body = ActivityInstance)))]
pub(in crate::rest) async fn activity_instances(
    app: App,
    Id(id): Id<InstanceId>,
) -> Result<Json<ActivityInstance>> {
    let summary = app.engine.instance(id).summary().await?;
    let definition = app.engine.definition(summary.definition).await?;
    let process = definition.process();
    let mut root = ActivityInstance::new(
        summary.id.to_string(),
        &definition::id_of(&definition),
        summary.id,
        &definition,
    );
    for token in app.engine.instance(id).tokens().await? {
        let scopes =
            process.find(&token.place.element).into_iter().flat_map(|node| process.around(node));
        let scopes = scopes.filter(|it| *it != NodeId::PROCESS).map(|it| &process[it].id);
        root.adopt(&token, &Vec::from_iter(scopes), &definition);
    }
    Ok(Json(root))
}
