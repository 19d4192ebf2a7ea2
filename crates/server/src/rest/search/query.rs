//! What a list is asked for, in a query string or in a body.

use std::collections::BTreeMap;
use std::future::ready;
use std::ops::Bound;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::Method;
use futures_util::{StreamExt, TryStreamExt};
use serde::Deserialize;
use thresher::data::Zone;
use thresher::{DefinitionId, Direction, InstanceId, Timestamp, Value};
use utoipa::ToSchema;

use super::condition::{Condition, Requirement};
use super::damage::Damage;
use super::filter::{Filter, Test, time_in_query};
use super::{Items, Listed, Order, filters, source};
use crate::access::Identity;
use crate::rest::limits;
use crate::rest::problem::{Problem, Result, at_most};
use crate::rest::wire::{Body, Params, definition_id};
use crate::state::App;

/// A list's filters by name. Several values are an array, a condition on a variable is
/// `{"name", "operator", "value"}`, and `sorting` is an array of `{"sortBy", "sortOrder"}`.
#[derive(Default, Deserialize, ToSchema)]
#[schema(value_type = Object)]
pub(in crate::rest) struct JsonQuery(BTreeMap<String, Value>);

impl JsonQuery {
    pub(in crate::rest) fn of<const N: usize>(filters: [(&str, &str); N]) -> Self {
        Self(filters.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect())
    }

    /// A filter that is an empty list, which narrows nothing. Generated clients send those, so one
    /// counts only where it is of ids, or where nothing else narrows.
    pub(in crate::rest) fn empty_list(&self) -> Option<&str> {
        let is_empty = |value: &Value| value.as_list().is_some_and(|it| it.is_empty());
        let mut filters = self.0.iter().filter(|(name, _)| *name != "sorting");
        let narrows =
            filters.clone().any(|(_, it)| !it.is_null() && *it != false.into() && !is_empty(it));
        filters
            .find(|(name, it)| is_empty(it) && (!narrows || *name == "processInstanceIds"))
            .map(|(name, _)| &**name)
    }
}

pub(in crate::rest) struct Search<T> {
    given: BTreeMap<String, Vec<String>>,
    tests: Vec<Test<T>>,
    /// The list applies these itself.
    pub(in crate::rest) conditions: Vec<Arc<Condition>>,
    /// Each with its name, and whether it descends.
    pub(super) orders: Vec<(&'static str, Order<T>, bool)>,
    pub(super) skipped: usize,
    pub(super) most: Option<usize>,
    /// The zone of the times that have no offset.
    zone: Zone,
}

impl<T: Listed> Search<T> {
    fn new(app: &App) -> Self {
        let (given, tests, conditions, orders) = Default::default();
        Self { given, tests, conditions, orders, skipped: 0, most: None, zone: app.engine.zone() }
    }

    pub(in crate::rest) fn of_json(app: &App, query: JsonQuery) -> Result<Self> {
        Self::new(app).with_json(query)
    }

    pub(in crate::rest) fn list(&self, name: &str) -> Option<&[String]> {
        self.given.get(name).map(Vec::as_slice)
    }

    pub(in crate::rest) fn text(&self, name: &str) -> Option<&str> {
        self.list(name)?.first().map(String::as_str)
    }

    pub(in crate::rest) fn flag(&self, name: &str) -> Option<bool> {
        self.text(name).map(|text| text.eq_ignore_ascii_case("true"))
    }

    pub(in crate::rest) fn is_on(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    /// The `processInstanceId`.
    pub(in crate::rest) fn instance(&self) -> Option<InstanceId> {
        self.text("processInstanceId").map(instance_named)
    }

    pub(in crate::rest) fn admits(&self, item: &T) -> bool {
        self.tests.iter().all(|test| test(item))
    }

    /// Whether no other filter narrows it.
    pub(in crate::rest) fn has_only(&self, filters: &[&str]) -> bool {
        self.given.keys().all(|name| filters.contains(&&**name))
    }

    /// Whether an item's suspension must be read before it is tested.
    pub(in crate::rest) fn tests_suspension(&self) -> bool {
        self.is_on("active") || self.is_on("suspended")
    }

    /// The order that is asked for, unless there are several.
    pub(in crate::rest) fn order(&self) -> Option<(&'static str, Direction)> {
        let [(name, _, descends)] = self.orders[..] else { return None };
        Some((name, if descends { Direction::Descending } else { Direction::Ascending }))
    }

    /// The times that two filters admit, if either is given. Times are shown in milliseconds.
    pub(in crate::rest) fn period(
        &self,
        after: &str,
        before: &str,
    ) -> Option<(Bound<Timestamp>, Bound<Timestamp>)> {
        let bound = |name, step| {
            let time = time_in_query(self.text(name)?).ok()?.or_in(self.zone);
            let millisecond = time.timestamp().as_millisecond();
            Timestamp::from_millisecond(millisecond + step).ok()
        };
        let (first, end) = (bound(after, 1), bound(before, 0));
        first.or(end).map(|_| {
            (
                first.map_or(Bound::Unbounded, Bound::Included),
                end.map_or(Bound::Unbounded, Bound::Excluded),
            )
        })
    }

    /// The `processDefinitionId`. One that is unknown becomes an id that nothing has.
    pub(in crate::rest) async fn definition(&self, app: &App) -> Result<Option<DefinitionId>> {
        let Some(text) = self.text("processDefinitionId") else { return Ok(None) };
        let (none, number) =
            (DefinitionId::new(0), text.rsplit(':').next().and_then(|it| it.parse().ok()));
        let found =
            source::existing(app.engine.definition(number.map_or(none, DefinitionId::new)).await)?;
        Ok(Some(found.filter(|it| definition_id(it) == text).map_or(none, |it| it.id())))
    }

    pub(in crate::rest) async fn requirements(&self, app: &App) -> Result<Vec<Requirement>> {
        let mut all = Vec::new();
        for condition in &self.conditions {
            all.push(condition.requirement(&app.engine).await?);
        }
        Ok(all)
    }

    fn add(&mut self, name: &str, values: Vec<String>) -> Result<(), String> {
        let count = || match &values[..] {
            [value] => value.parse().map_err(|_| format!("`{value}` is no count")),
            _ => Err("it is given twice".to_owned()),
        };
        match name {
            "firstResult" => self.skipped = count()?,
            "maxResults" => self.most = Some(count()?),
            _ => {
                let (_, filter) = find(filters::<T>(), name, "a filter")?;
                if let Filter::Variables = filter {
                    for condition in &values {
                        self.conditions.push(Condition::parse(condition)?.into());
                    }
                }
                self.tests.push(filter.given(&values, self.zone)?);
                self.given.insert(name.to_owned(), values);
            }
        }
        Ok(())
    }

    fn sort(&mut self, by: Option<&str>, direction: Option<&str>) -> Result<()> {
        let Some(by) = by else {
            return direction
                .map_or(Ok(()), |_| Err(Problem::invalid("parameter `sortOrder` needs `sortBy`")));
        };
        let (name, order) = find(T::ORDERS.iter(), by, "an order").map_err(refusal("sortBy"))?;
        match direction.unwrap_or("asc") {
            direction @ ("asc" | "desc") => self.orders.push((name, *order, direction == "desc")),
            other => {
                return Err(refusal("sortOrder")(format!("`{other}` is neither asc nor desc")));
            }
        }
        Ok(())
    }

    fn with_pairs(mut self, pairs: Vec<(String, String)>) -> Result<Self> {
        // pycamunda repeats a parameter for each member of a list.
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in pairs {
            let is_list = filters::<T>().any(|(known, it)| *known == name && it.takes_list());
            let members = value.splitn(if is_list { usize::MAX } else { 1 }, ',');
            grouped.entry(name).or_default().extend(members.map(str::to_owned));
        }
        let [by, direction] =
            ["sortBy", "sortOrder"].map(|name| grouped.remove(name).map(|it| it.join(",")));
        self.sort(by.as_deref(), direction.as_deref())?;
        for (name, values) in grouped {
            self.add(&name, values).map_err(refusal(&name))?;
        }
        Ok(self)
    }

    /// Generated clients send every field, with null, `false` or `[]` for those that are unset.
    fn with_json(mut self, JsonQuery(mut query): JsonQuery) -> Result<Self> {
        let [by, direction] =
            ["sortBy", "sortOrder"].map(|name| query.remove(name).unwrap_or_default());
        self.sort(by.as_str(), direction.as_str())?;
        for (name, value) in query {
            let filter = filters::<T>().find(|(known, _)| *known == name).map(|(_, it)| it);
            let members = match value {
                Value::Null => continue,
                Value::Bool(false) if filter.is_none() => continue,
                Value::List(members) => members.to_vec(),
                one => vec![one],
            };
            if name == "sorting" {
                members.iter().try_for_each(|it| {
                    let text = |key| it.as_map()?.get(key)?.as_str();
                    self.sort(text("sortBy"), text("sortOrder"))
                })?;
            } else if let Some(Filter::Variables) = filter {
                for condition in &members {
                    self.conditions
                        .push(Condition::of_json(condition).map_err(refusal(&name))?.into());
                }
            } else if !members.is_empty() {
                let texts = members.iter().map(Value::to_string);
                self.add(&name, texts.collect()).map_err(refusal(&name))?;
            }
        }
        at_most(limits::CONDITIONS, "the number of conditions", self.conditions.len())?;
        at_most(T::ORDERS.len(), "the number of orders", self.orders.len())?;
        Ok(self)
    }

    pub(super) async fn matches<'a>(
        &'a self,
        app: &'a App,
        asker: &'a Identity,
        damage: &'a mut Damage,
    ) -> Result<Items<'a, T>> {
        let all = T::candidates(app, asker, self).await?;
        let all =
            all.filter(|item| ready(!item.as_ref().is_err_and(|problem| damage.note(problem))));
        Ok(all.try_filter(|item| ready(self.admits(item))).boxed())
    }

    /// Something of every match.
    pub(in crate::rest) async fn collect<U: Send>(
        &self,
        app: &App,
        asker: &Identity,
        pick: fn(T) -> Option<U>,
    ) -> Result<Vec<U>> {
        let mut damage = Damage::default();
        let matches = self.matches(app, asker, &mut damage).await?;
        matches.try_filter_map(|item| ready(Ok(pick(item)))).try_collect().await
    }
}

fn refusal(parameter: &str) -> impl Fn(String) -> Problem {
    move |cause| Problem::invalid(format!("parameter `{parameter}`: {cause}"))
}

/// A filter by a malformed id matches nothing, as one by the id that no instance has.
pub(in crate::rest) fn instance_named(text: &str) -> InstanceId {
    text.parse().unwrap_or(InstanceId::of_root(0))
}

fn find<'a, V: 'a>(
    table: impl Iterator<Item = &'a (&'static str, V)> + Clone,
    wanted: &str,
    what: &str,
) -> Result<&'a (&'static str, V), String> {
    table.clone().find(|(name, _)| *name == wanted).ok_or_else(|| {
        let known: Vec<_> = table.map(|(name, _)| *name).collect();
        format!("`{wanted}` is not {what} of this list, which has {}", known.join(", "))
    })
}

impl<T: Listed> FromRequest<App> for Search<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let Params(pairs) = Params::from_request_parts(&mut parts, app).await?;
        let query = match parts.method {
            Method::POST => Body::from_request(Request::from_parts(parts, body), app).await?.0,
            _ => JsonQuery::default(),
        };
        Self::new(app).with_pairs(pairs)?.with_json(query)
    }
}
