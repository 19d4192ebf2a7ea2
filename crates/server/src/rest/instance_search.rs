//! Finding the instances of a list through the engine's indexes.

use std::collections::BTreeSet;
use std::future::ready;

use futures_util::{StreamExt, TryStreamExt};
use thresher::{
    Direction, IncidentFilter, IncidentState, InstanceFilter, InstanceId, InstanceOrder, Summary,
};

use super::problem::Result;
use super::search::{Items, Listed, Requirement, Search, instance_named, source};
use super::{incident, limits};
use crate::state::App;

/// The filters that the engine applies exactly, by their names in each list.
const INDEXED: [&str; 14] = [
    "businessKey",
    "processInstanceBusinessKey",
    "processDefinitionKey",
    "processDefinitionId",
    "variables",
    "activityIdIn",
    "activeActivityIdIn",
    "rootProcessInstances",
    "finished",
    "unfinished",
    "startedBefore",
    "startedAfter",
    "finishedBefore",
    "finishedAfter",
];

pub(super) struct Instances<'a, T> {
    app: &'a App,
    search: &'a Search<T>,
    filter: InstanceFilter,
    /// Whether an instance is wanted for more than its summary shows.
    tests_contents: bool,
}

impl<'a, T: Listed> Instances<'a, T> {
    pub(super) async fn of(
        app: &'a App,
        search: &'a Search<T>,
        mut filter: InstanceFilter,
    ) -> Result<Self> {
        let elements = search.list("activityIdIn").or(search.list("activeActivityIdIn"));
        let key = search.text("businessKey").or(search.text("processInstanceBusinessKey"));
        filter = key.into_iter().fold(filter, InstanceFilter::business_key);
        filter = elements.into_iter().fold(filter, InstanceFilter::at_elements);
        filter =
            search.text("processDefinitionKey").into_iter().fold(filter, InstanceFilter::process);
        filter = search.definition(app).await?.into_iter().fold(filter, InstanceFilter::definition);
        filter =
            search.requirements(app).await?.into_iter().fold(filter, Requirement::on_instances);
        filter = search
            .period("startedAfter", "startedBefore")
            .into_iter()
            .fold(filter, InstanceFilter::started);
        filter = search
            .period("finishedAfter", "finishedBefore")
            .into_iter()
            .fold(filter, InstanceFilter::finished);
        if !search.is_on("rootProcessInstances") {
            filter = filter.with_called();
        }
        if let Some((order, direction)) = indexed_order(search) {
            filter = filter.sorted(order, direction);
        }
        Ok(Self {
            app,
            search,
            filter,
            tests_contents: elements.is_some() || !search.conditions.is_empty(),
        })
    }

    fn named(&self) -> Option<&'a [String]> {
        self.search.list("processInstanceId").or(self.search.list("processInstanceIds"))
    }

    fn caller(&self) -> Option<InstanceId> {
        let search = self.search;
        search
            .text("superProcessInstance")
            .or(search.text("superProcessInstanceId"))
            .map(instance_named)
    }

    /// Whether iterations have called instances that match, and are in no index.
    async fn has_unlisted(&self) -> Result<bool> {
        Ok(!self.app.engine.repeated_calls(&self.filter, 1).await?.is_empty())
    }

    pub(super) async fn count(self) -> Result<Option<u64>> {
        if !self.search.has_only(&INDEXED) || self.has_unlisted().await? {
            return Ok(None);
        }
        Ok(Some(self.app.engine.count_instances(&self.filter).await?))
    }

    pub(super) async fn is_sorted(&self) -> Result<bool> {
        let is_one_search =
            self.named().is_none() && self.caller().is_none() && !self.search.is_on("withIncident");
        Ok(indexed_order(self.search).is_some() && is_one_search && !self.has_unlisted().await?)
    }

    pub(super) fn stream(self) -> Items<'a, Summary> {
        let (app, search) = (self.app, self.search);
        let found = futures_util::stream::once(self.candidates()).try_flatten().boxed();
        if !search.is_on("withIncident") {
            return found;
        }
        let if_ailing = move |summary: Summary| async move {
            Ok(incident::within(app, Some(summary.id), IncidentFilter::default())
                .try_next()
                .await?
                .map(|_| summary))
        };
        found.try_filter_map(if_ailing).boxed()
    }

    async fn candidates(self) -> Result<Items<'a, Summary>> {
        let (app, filter, tests_contents) = (self.app, self.filter.clone(), self.tests_contents);
        let in_tree = move |id| {
            let filter = filter.clone().in_tree(id);
            source::instances(&app.engine, filter.clone())
                .chain(repeated_calls(app, filter))
                .boxed()
        };
        if let Some(ids) = self.named() {
            let ids = source::all(BTreeSet::from_iter(ids.iter().map(|id| instance_named(id))));
            if tests_contents {
                let own = move |id: InstanceId| {
                    in_tree(id).try_filter(move |it| ready(id.refers_to(it.id)))
                };
                return Ok(ids.map_ok(own).try_flatten().boxed());
            }
            return Ok(ids
                .try_filter_map(move |id| async move {
                    source::entry(id, app.engine.instance(id).summary().await)
                })
                .boxed());
        }
        Ok(match self.caller() {
            Some(caller) => in_tree(caller),
            None if self.search.is_on("withIncident") => {
                roots_with_incidents(app).map_ok(in_tree).try_flatten().boxed()
            }
            None => source::instances(&app.engine, self.filter.clone())
                .chain(repeated_calls(app, self.filter))
                .boxed(),
        })
    }
}

fn indexed_order<T: Listed>(search: &Search<T>) -> Option<(InstanceOrder, Direction)> {
    match search.order()? {
        ("startTime", direction) => Some((InstanceOrder::Start, direction)),
        ("endTime", direction) => Some((InstanceOrder::End, direction)),
        _ => None,
    }
}

fn roots_with_incidents(app: &App) -> Items<'_, InstanceId> {
    let (open, mut seen) = (IncidentFilter::default().state(IncidentState::Open), BTreeSet::new());
    let roots = source::incidents(&app.engine, open.sorted(Direction::Descending))
        .map_ok(|it| it.id.root());
    roots.try_filter(move |root| ready(seen.insert(root.numbers()))).boxed()
}

/// They are read only by a list that goes on past the indexed ones.
pub(super) fn repeated_calls(app: &App, filter: InstanceFilter) -> Items<'_, Summary> {
    let read = async move {
        let called = app.engine.repeated_calls(&filter, limits::HELD + 1).await?;
        Result::<_>::Ok(source::bounded(
            source::all(called.into_iter().rev()),
            "matching calls of loops and fan-outs",
        ))
    };
    futures_util::stream::once(read).try_flatten().boxed()
}
