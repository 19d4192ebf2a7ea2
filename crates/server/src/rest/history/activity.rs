//! Tokens' visits to elements, pieced together from the facts that the history holds.

use std::collections::{HashMap, HashSet};

use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use thresher::{
    Definition, DefinitionId, Detail, Fact, FactKind, InstanceFilter, InstanceId, TokenId,
};
use utoipa::ToSchema;

use crate::access::Identity;
use crate::rest::definition;
use crate::rest::problem::{Problem, Result};
use crate::rest::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use crate::rest::wire::{Stamp, text};
use crate::state::App;

/// Camunda has names of its own for events, and a search for one must not just find nothing.
#[rustfmt::skip]
const TYPES: &[&str] = &[
    "task", "serviceTask", "userTask", "scriptTask", "sendTask", "receiveTask", "manualTask",
    "businessRuleTask", "callActivity", "subProcess", "transaction", "adHocSubProcess",
    "exclusiveGateway", "inclusiveGateway", "parallelGateway", "complexGateway",
    "eventBasedGateway", "startEvent", "endEvent", "boundaryEvent", "intermediateCatchEvent",
    "intermediateThrowEvent",
];

/// Where each open token's visit is in the list of visits.
type Positions = HashMap<TokenId, usize>;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct HistoricActivityInstance {
    id: String,
    parent_activity_instance_id: Option<String>,
    activity_id: String,
    activity_name: Option<String>,
    /// The name of its element in BPMN XML.
    activity_type: Option<String>,
    process_instance_id: String,
    process_definition_id: String,
    start_time: Stamp,
    end_time: Option<Stamp>,
    duration_in_millis: Option<i64>,
    canceled: bool,
    tenant_id: Option<String>,
    #[serde(skip)]
    occurrence: usize,
    #[serde(skip)]
    model: (InstanceId, DefinitionId),
}

impl HistoricActivityInstance {
    fn begun(fact: &Fact, definition: &Definition, occurrence: usize) -> Self {
        let node = definition::node_of(definition, &fact.element);
        Self {
            id: fact.token.to_string(),
            parent_activity_instance_id: text(fact.scope.as_ref()),
            activity_id: fact.element.to_string(),
            activity_name: text(node.and_then(|node| node.name())),
            activity_type: node.map(|node| node.tag().into()),
            process_instance_id: fact.instance.to_string(),
            process_definition_id: definition::id_of(definition),
            start_time: Stamp(fact.at),
            end_time: None,
            duration_in_millis: None,
            canceled: false,
            tenant_id: definition.tenant().map(Into::into),
            occurrence,
            model: (fact.instance, fact.definition),
        }
    }

    fn migrate(&mut self, element: &str, definition: &Definition) {
        let node = definition::node_of(definition, element);
        self.activity_id = element.to_owned();
        self.activity_name = text(node.and_then(|node| node.name()));
        self.process_definition_id = definition::id_of(definition);
    }

    /// A migration leaves no fact for a token that stays open.
    async fn follow_migrations(app: &App, visits: &mut [Self], open: Positions) -> Result<()> {
        let models = HashSet::<_>::from_iter(open.values().map(|it| visits[*it].model));
        for (instance, began_in) in models {
            let instance = app.engine.instance(instance);
            let summary = source::existing(instance.summary().await)?;
            let Some(current) = summary.map(|it| it.definition).filter(|it| *it != began_in) else {
                continue;
            };
            let definition = app.engine.definition(current).await?;
            for token in instance.tokens().await? {
                if let Some(position) = open.get(&token.id) {
                    visits[*position].migrate(&token.place.element, &definition);
                }
            }
        }
        Ok(())
    }

    fn end(&mut self, fact: &Fact) {
        self.end_time = Some(Stamp(fact.at));
        self.duration_in_millis = Some(self.start_time.millis_until(Stamp(fact.at)));
        self.canceled = fact.kind == FactKind::ElementTerminated;
    }

    async fn all_of(app: &App, root: InstanceId) -> Result<Items<'_, Self>> {
        let mut facts =
            source::paged(|paging| async move { app.engine.instance(root).history(paging).await });
        let (mut visits, mut open) = (Vec::<Self>::new(), Positions::new());
        while let Some(fact) = facts.try_next().await? {
            let is_end = matches!(
                fact.kind,
                FactKind::ElementCompleted { .. } | FactKind::ElementTerminated
            );
            if !is_end && fact.kind != FactKind::ElementStarted {
                continue;
            }
            // A token that leaves a boundary event was never seen to enter it.
            let position = open.remove(&fact.token).filter(|_| is_end).unwrap_or(visits.len());
            if position == visits.len() {
                source::check_held(position, "visits in one instance")?;
                let definition = app.engine.definition(fact.definition).await?;
                visits.push(Self::begun(&fact, &definition, position));
            }
            if visits[position].model.1 != fact.definition {
                let definition = app.engine.definition(fact.definition).await?;
                visits[position].migrate(&fact.element, &definition);
            }
            if is_end {
                visits[position].end(&fact);
            } else {
                open.insert(fact.token, position);
            }
        }
        Self::follow_migrations(app, &mut visits, open).await?;
        Ok(source::all(visits))
    }
}

impl Listed for HistoricActivityInstance {
    const PATH: &str = "/history/activity-instance";
    const ABOUT: &str = "visits to elements, of which a loop or a fan-out is one";
    const FILTERS: Filters<Self> = &[
        ("activityInstanceId", Filter::Id(|it| Some(&it.id))),
        ("activityId", Filter::Is(|it| Some(&it.activity_id))),
        ("activityName", Filter::Is(|it| it.activity_name.as_deref())),
        ("activityType", Filter::OneOf(TYPES, |it| it.activity_type.as_deref())),
        ("processInstanceId", Filter::Id(|it| Some(&it.process_instance_id))),
        ("processDefinitionId", Filter::Is(|it| Some(&it.process_definition_id))),
        ("finished", Filter::Only(|it| it.end_time.is_some())),
        ("unfinished", Filter::Only(|it| it.end_time.is_none())),
        ("canceled", Filter::Only(|it| it.canceled)),
    ];
    const ORDERS: Orders<Self> = &[
        ("activityId", |a, b| a.activity_id.cmp(&b.activity_id)),
        ("startTime", |a, b| a.start_time.cmp(&b.start_time)),
        ("endTime", |a, b| a.end_time.cmp(&b.end_time)),
        ("duration", |a, b| a.duration_in_millis.cmp(&b.duration_in_millis)),
        ("occurrence", |a, b| a.occurrence.cmp(&b.occurrence)),
    ];

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        if app.engine.history_level() == Detail::Off {
            return Err(Problem::invalid(
                "no activities are kept, since the history level is `off`",
            ));
        }
        let trees = source::trees(&app.engine, search.instance(), InstanceFilter::default());
        Ok(trees.and_then(|root| Self::all_of(app, root)).try_flatten().boxed())
    }
}
