//! Incidents, open or not.

use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use thresher::{IncidentFilter, IncidentState};
use utoipa::ToSchema;

use crate::access::Identity;
use crate::rest::definition;
use crate::rest::incident::{self, Incident};
use crate::rest::problem::Result;
use crate::rest::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use crate::rest::wire::Stamp;
use crate::state::App;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct HistoricIncident {
    #[serde(flatten)]
    incident: Incident,
    process_definition_key: String,
    root_process_instance_id: String,
    create_time: Stamp,
    end_time: Option<Stamp>,
    open: bool,
    resolved: bool,
    /// Its step was cancelled or skipped.
    deleted: bool,
}

impl HistoricIncident {
    async fn of(app: &App, incident: thresher::Incident) -> Result<Self> {
        Ok(Self {
            process_definition_key: definition::key_of(
                &app.engine.definition(incident.place.definition).await?,
            ),
            root_process_instance_id: incident.place.instance.root().to_string(),
            create_time: Stamp(incident.opened),
            end_time: incident.closed.map(Stamp),
            open: incident.state == IncidentState::Open,
            resolved: incident.state == IncidentState::Resolved,
            deleted: incident.state == IncidentState::Cancelled,
            incident: Incident::of(app, incident).await?,
        })
    }
}

async fn filter(app: &App, search: &Search<HistoricIncident>) -> Result<IncidentFilter> {
    let states = [
        ("open", IncidentState::Open),
        ("resolved", IncidentState::Resolved),
        ("deleted", IncidentState::Cancelled),
    ];
    let states = states.into_iter().filter(|(flag, _)| search.is_on(flag)).map(|(_, state)| state);
    let filter =
        states.fold(incident::filter(app, search, "createTime").await?, IncidentFilter::state);
    Ok(search.instance().into_iter().fold(filter, IncidentFilter::in_tree))
}

impl Listed for HistoricIncident {
    const PATH: &str = "/history/incident";
    const ABOUT: &str = "incidents, open or not, oldest first";
    const FILTERS: Filters<Self> = &[
        ("incidentId", Filter::Id(|it| Some(&it.incident.id))),
        ("incidentType", Filter::Is(|it| Some(it.incident.incident_type))),
        ("incidentMessage", Filter::Is(|it| Some(&it.incident.incident_message))),
        ("incidentMessageLike", Filter::Like(|it| Some(&it.incident.incident_message))),
        ("activityId", Filter::Is(|it| Some(&it.incident.activity_id))),
        ("processInstanceId", Filter::Id(|it| Some(&it.incident.process_instance_id))),
        ("processDefinitionId", Filter::Is(|it| Some(&it.incident.process_definition_id))),
        ("processDefinitionKey", Filter::Is(|it| Some(&it.process_definition_key))),
        ("open", Filter::Only(|it| it.open)),
        ("resolved", Filter::Only(|it| it.resolved)),
        ("deleted", Filter::Only(|it| it.deleted)),
        ("createTimeBefore", Filter::Before(|it| Some(it.create_time))),
        ("createTimeAfter", Filter::After(|it| Some(it.create_time))),
        ("endTimeBefore", Filter::Before(|it| it.end_time)),
        ("endTimeAfter", Filter::After(|it| it.end_time)),
    ];
    const ORDERS: Orders<Self> = &[
        ("createTime", |a, b| a.create_time.cmp(&b.create_time)),
        ("endTime", |a, b| a.end_time.cmp(&b.end_time)),
        ("activityId", |a, b| a.incident.activity_id.cmp(&b.incident.activity_id)),
    ];

    fn tenant(&self) -> Option<&str> {
        self.incident.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let incidents = source::incidents(&app.engine, filter(app, search).await?);
        Ok(incidents.and_then(|incident| Self::of(app, incident)).boxed())
    }

    async fn is_sorted(_: &App, search: &Search<Self>) -> Result<bool> {
        Ok(matches!(search.order(), Some(("createTime", _))) && search.instance().is_none())
    }

    async fn count(app: &App, _: &Identity, search: &Search<Self>) -> Result<Option<u64>> {
        let indexed = [
            "activityId",
            "processDefinitionId",
            "processDefinitionKey",
            "createTimeAfter",
            "createTimeBefore",
            "open",
        ];
        match search.has_only(&indexed) {
            true => Ok(Some(app.engine.count_incidents(&filter(app, search).await?).await?)),
            false => Ok(None),
        }
    }
}
