//! Which instances a request is about, and changing all of them.

use axum::http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use thresher::{InstanceId, Repair};
use utoipa::ToSchema;

use crate::access::Identity;
use crate::rest::history::HistoricProcessInstance;
use crate::rest::instance::ProcessInstance;
use crate::rest::limits;
use crate::rest::problem::{Problem, Result, at_most};
use crate::rest::search::{JsonQuery, Search};
use crate::rest::wire::or_default;
use crate::state::App;

/// All that any of these name.
#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Selection {
    #[serde(default, alias = "historicProcessInstanceIds", deserialize_with = "or_default")]
    #[schema(value_type = Option<Vec<String>>)]
    process_instance_ids: Vec<InstanceId>,
    /// As the body of `POST /process-instance`.
    process_instance_query: Option<JsonQuery>,
    /// As the body of `POST /history/process-instance`.
    historic_process_instance_query: Option<JsonQuery>,
}

/// A change, and the instances that it is for.
#[derive(Deserialize, ToSchema)]
#[serde(try_from = "Box<RawValue>", bound = "T: DeserializeOwned")]
pub(in crate::rest) struct WithSelection<T> {
    #[serde(flatten)]
    pub(super) selection: Selection,
    #[serde(flatten)]
    pub(super) change: T,
}

/// Each part reads the text itself. Serde would flatten a query's numbers into doubles.
impl<T: DeserializeOwned> TryFrom<Box<RawValue>> for WithSelection<T> {
    type Error = serde_path_to_error::Error<serde_json::Error>;

    fn try_from(body: Box<RawValue>) -> Result<Self, Self::Error> {
        let json = || serde_json::Deserializer::from_str(body.get());
        Ok(Self {
            selection: serde_path_to_error::deserialize(&mut json())?,
            change: serde_path_to_error::deserialize(&mut json())?,
        })
    }
}

impl Selection {
    /// The running instances that have this value for a filter.
    pub(super) fn of_running_with(filter: &str, value: &str) -> Self {
        Self { process_instance_query: Some(JsonQuery::of([(filter, value)])), ..Self::default() }
    }

    pub(super) fn is_given(&self) -> bool {
        !self.process_instance_ids.is_empty()
            || self.process_instance_query.is_some()
            || self.historic_process_instance_query.is_some()
    }

    pub(super) async fn ids(self, app: &App, caller: &Identity) -> Result<Vec<InstanceId>> {
        if !self.is_given() {
            return Err(Problem::invalid("name instances in `processInstanceIds` or by a query"));
        }
        let mut queries =
            self.process_instance_query.iter().chain(&self.historic_process_instance_query);
        if let Some(filter) = queries.find_map(JsonQuery::empty_list) {
            let why = "would choose every instance; leave it out if that is meant";
            return Err(Problem::invalid(format!("the query's empty `{filter}` {why}")));
        }
        let mut ids = self.process_instance_ids;
        if let Some(query) = self.process_instance_query {
            ids.extend(
                Search::<ProcessInstance>::of_json(app, query)?
                    .collect(app, caller, |it| it.id.parse::<InstanceId>().ok())
                    .await?,
            );
        }
        if let Some(query) = self.historic_process_instance_query {
            let search = Search::<HistoricProcessInstance>::of_json(app, query)?;
            ids.extend(search.collect(app, caller, |it| it.id.parse::<InstanceId>().ok()).await?);
        }
        let mut seen = std::collections::BTreeSet::new();
        ids.retain(|id| seen.insert(id.numbers()));
        Ok(ids)
    }
}

/// Each instance is changed whole or not at all. The refusal names those that were not.
pub(super) async fn repair_each(
    app: &App,
    ids: &[InstanceId],
    repair: &Repair,
) -> Result<StatusCode> {
    at_most(limits::BATCH, "the number of instances outside a batch", ids.len())?;
    let mut reasons = Vec::new();
    for id in ids {
        match app.engine.instance(*id).repair(repair.clone()).await {
            Ok(_) => {}
            Err(error) if ids.len() == 1 => return Err(error.into()),
            Err(error) => reasons.push(format!("instance {id}: {error}")),
        }
    }
    if reasons.is_empty() {
        return Ok(StatusCode::NO_CONTENT);
    }
    let is_dry_run = matches!(repair, Repair::Migrate(plan) if plan.is_dry_run);
    let outcome = if is_dry_run { "nothing has changed" } else { "the others were changed" };
    let (refused, all, reasons) = (reasons.len(), ids.len(), reasons.join("\n"));
    Err(Problem::invalid(format!(
        "{refused} of {all} instances were refused, and {outcome}:\n{reasons}"
    )))
}
