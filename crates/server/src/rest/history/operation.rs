//! Who changed what.

use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use sha2::{Digest, Sha256};
use thresher::{AuditEntry, Operation, Value};
use utoipa::ToSchema;

use crate::access::Identity;
use crate::rest::problem::Result;
use crate::rest::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use crate::rest::wire::{Stamp, text};
use crate::state::App;

/// One property that an operation changed. Those of one operation share an `operationId`.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct UserOperation {
    id: String,
    operation_id: String,
    user_id: Option<String>,
    /// The user for whom a service or an administrator acted.
    on_behalf_of: Option<String>,
    timestamp: Stamp,
    operation_type: &'static str,
    entity_type: &'static str,
    /// The id or the name of the task, job, element, deployment, definition, topic or batch.
    subject: Option<String>,
    task_id: Option<String>,
    property: Option<String>,
    org_value: Option<String>,
    new_value: Option<String>,
    process_instance_id: Option<String>,
    root_process_instance_id: Option<String>,
}

/// Camunda's names for an operation and its entity, where it has some.
fn types(operation: Operation) -> (&'static str, &'static str) {
    const INSTANCE: &str = "ProcessInstance";
    match operation {
        Operation::Start => ("Create", INSTANCE),
        Operation::Cancel => ("Delete", INSTANCE),
        Operation::Delete => ("DeleteHistory", INSTANCE),
        Operation::SetVariables | Operation::SetLocalVariables => ("SetVariable", "Variable"),
        Operation::Migrate => ("Migrate", INSTANCE),
        Operation::Move => ("ModifyProcessInstance", INSTANCE),
        Operation::Suspend => ("Suspend", INSTANCE),
        Operation::Activate => ("Activate", INSTANCE),
        Operation::Deliver => ("CorrelateMessage", INSTANCE),
        Operation::SetTimer => ("SetDueDate", "Job"),
        Operation::Retry => ("SetJobRetries", "Job"),
        Operation::Skip => ("Skip", "FanOut"),
        Operation::Limit => ("Limit", "FanOut"),
        Operation::Proceed => ("Proceed", "FanOut"),
        Operation::Claim => ("Claim", "Task"),
        Operation::Assign | Operation::Unclaim => ("Assign", "Task"),
        Operation::Delegate => ("Delegate", "Task"),
        Operation::Resolve => ("Resolve", "Task"),
        Operation::Comment => ("AddComment", "Task"),
        Operation::AddCandidate => ("AddIdentityLink", "Task"),
        Operation::RemoveCandidate => ("DeleteIdentityLink", "Task"),
        Operation::Complete => ("Complete", "Task"),
        Operation::ThrowError => ("BpmnError", "Task"),
        Operation::Fail => ("Fail", "ExternalTask"),
        Operation::Unlock => ("Unlock", "ExternalTask"),
        Operation::SetRetries => ("SetExternalTaskRetries", "ExternalTask"),
        Operation::SetPriority => ("SetPriority", "ExternalTask"),
        Operation::Deploy => ("Create", "Deployment"),
        Operation::DeleteDeployment => ("Delete", "Deployment"),
        Operation::SuspendDefinition => ("SuspendProcessDefinition", "ProcessDefinition"),
        Operation::ActivateDefinition => ("ActivateProcessDefinition", "ProcessDefinition"),
        Operation::ChangeTopic => ("Update", "Topic"),
        Operation::StartBatch => ("Create", "Batch"),
        _ => ("Update", INSTANCE),
    }
}

impl UserOperation {
    fn all_of(entry: &AuditEntry) -> Vec<Self> {
        // The engine gives an entry no id, so its content is one.
        let digest = Sha256::digest(serde_json::to_vec(entry).unwrap_or_default());
        let operation_id =
            String::from_iter(digest.iter().take(12).map(|byte| format!("{byte:02x}")));
        let (operation_type, entity_type) = types(entry.operation);
        let shown = |value: &Value| (!value.is_null()).then(|| value.to_string());
        let row = |position: usize| Self {
            id: format!("{operation_id}-{position}"),
            operation_id: operation_id.clone(),
            user_id: text(entry.by.as_ref()),
            on_behalf_of: text(entry.on_behalf_of.as_ref()),
            timestamp: Stamp(entry.at),
            operation_type,
            entity_type,
            subject: text(entry.subject.as_ref()),
            task_id: text(entry.subject.as_ref().filter(|_| entity_type == "Task")),
            property: entry.changes.get(position).map(|it| it.name.to_string()),
            org_value: entry.changes.get(position).and_then(|it| shown(&it.old)),
            new_value: entry.changes.get(position).and_then(|it| shown(&it.new)),
            process_instance_id: text(entry.instance.as_ref()),
            root_process_instance_id: entry.instance.map(|id| id.root().to_string()),
        };
        (0..entry.changes.len().max(1)).map(row).collect()
    }
}

impl Listed for UserOperation {
    const PATH: &str = "/history/user-operation";
    const ABOUT: &str = "what people and operators have changed, oldest first";
    const FILTERS: Filters<Self> = &[
        ("processInstanceId", Filter::Id(|it| it.process_instance_id.as_deref())),
        ("taskId", Filter::Id(|it| it.task_id.as_deref())),
        ("userId", Filter::Is(|it| it.user_id.as_deref())),
        ("operationId", Filter::Is(|it| Some(&it.operation_id))),
        ("operationType", Filter::Is(|it| Some(it.operation_type))),
        ("entityType", Filter::Is(|it| Some(it.entity_type))),
        ("entityTypeIn", Filter::In(|it| Some(it.entity_type))),
        ("property", Filter::Is(|it| it.property.as_deref())),
        ("afterTimestamp", Filter::After(|it| Some(it.timestamp))),
        ("beforeTimestamp", Filter::Before(|it| Some(it.timestamp))),
    ];
    const ORDERS: Orders<Self> = &[("timestamp", |a, b| a.timestamp.cmp(&b.timestamp))];

    const TENANCY: Filters<Self> = &[];

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let entries = source::paged(move |paging| app.engine.audit(search.instance(), paging));
        Ok(entries.map_ok(|entry| source::all(Self::all_of(&entry))).try_flatten().boxed())
    }

    fn weight(&self) -> u64 {
        self.org_value.iter().chain(&self.new_value).map(|text| text.len() as u64).sum()
    }
}
