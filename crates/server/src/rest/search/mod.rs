//! Lists: filtered, sorted, paged and counted, all in one way.
//!
//! A list declares its parameters as a table, from which come both its behaviour and its part of
//! the OpenAPI document. A parameter that is not in the table is refused.

mod condition;
mod damage;
mod filter;
mod query;
pub(super) mod source;

use std::cmp::Ordering;
use std::future::ready;

use axum::Extension;
use axum::routing::get;
use futures_util::TryStreamExt;
use serde::Serialize;
use utoipa::PartialSchema;
use utoipa::ToSchema;
use utoipa::openapi::path::{OperationBuilder, ParameterBuilder, ParameterIn};
use utoipa::openapi::request_body::RequestBodyBuilder;
use utoipa::openapi::{
    ArrayBuilder, Content, HttpMethod, ObjectBuilder, Paths, Ref, RefOr, Required, ResponseBuilder,
    Schema, Type,
};
use utoipa_axum::router::UtoipaMethodRouter;

pub(super) use self::condition::having;
use self::damage::Damage;
pub(super) use self::filter::Filter;
pub(super) use self::query::{JsonQuery, Search, instance_named};
pub(super) use self::source::Items;
use super::limits;
use super::lists::{Loader, Room};
use super::problem::{Problem, Result};
use super::wire::Count;
use crate::access::Identity;
use crate::memory::Json;
use crate::state::App;

pub(super) type Filters<T> = &'static [(&'static str, Filter<T>)];
pub(super) type Orders<T> = &'static [(&'static str, Order<T>)];
type Order<T> = fn(&T, &T) -> Ordering;

/// What can be listed.
pub(super) trait Listed: Serialize + ToSchema + Send + Sync + Sized + 'static {
    const PATH: &'static str;
    /// What the list holds, in its own order: "running instances, newest first".
    const ABOUT: &'static str;
    const FILTERS: Filters<Self>;
    const ORDERS: Orders<Self>;
    /// Thresher has no tenants, so these have true answers on every list.
    const TENANCY: Filters<Self> =
        &[("tenantIdIn", Filter::In(|_| None)), ("withoutTenantId", Filter::Only(|_| true))];

    /// All that could match. It applies the list's [own](Filter::Own) filters, and may use the
    /// others to read less.
    fn candidates<'a>(
        app: &'a App,
        asker: &'a Identity,
        search: &'a Search<Self>,
    ) -> impl Future<Output = Result<Items<'a, Self>>> + Send;

    /// The weight of the values in it.
    fn weight(&self) -> u64 {
        0
    }

    /// Reads what only an item that is shown needs.
    fn load(&mut self, _: &mut Loader<'_>) -> impl Future<Output = Result<()>> + Send {
        ready(Ok(()))
    }
}

fn filters<T: Listed>() -> impl Iterator<Item = &'static (&'static str, Filter<T>)> + Clone {
    T::FILTERS.iter().chain(T::TENANCY)
}

async fn answer_list<T: Listed>(
    app: App,
    Extension(asker): Extension<Identity>,
    search: Search<T>,
) -> Result<(Damage, Room, Json<Vec<T>>)> {
    let too_many = |limit: String| {
        Problem::invalid(format!(
            "more than the limit of {limit} match; page them with `firstResult` and `maxResults`"
        ))
    };
    let most = search.most.unwrap_or(usize::MAX).min(limits::PAGE + 1);
    let (mut damage, mut found, mut weight) = (Damage::default(), Vec::new(), 0);
    let mut to_skip = search.skipped;
    let mut matches = search.matches(&app, &asker, &mut damage).await?;
    while (found.len() < most || !search.orders.is_empty())
        && let Some(item) = matches.try_next().await?
    {
        if to_skip > 0 && search.orders.is_empty() {
            to_skip -= 1;
            continue;
        }
        weight += item.weight();
        if weight > limits::ANSWER && !found.is_empty() {
            return Err(too_many(format!("{} MiB", limits::ANSWER >> 20)));
        }
        found.push(item);
    }
    drop(matches);
    found.sort_by(|a, b| {
        let orders = search
            .orders
            .iter()
            .map(|(_, order, descends)| if *descends { order(b, a) } else { order(a, b) });
        orders.fold(Ordering::Equal, Ordering::then)
    });
    let mut page: Vec<T> = found.into_iter().skip(to_skip).take(most).collect();
    if page.len() > limits::PAGE {
        return Err(too_many(limits::PAGE.to_string()));
    }
    let mut loader = Loader::new(&app.engine);
    for item in &mut page {
        item.load(&mut loader).await?;
    }
    Ok((damage, loader.into_room(), Json(page)))
}

async fn answer_count<T: Listed>(
    app: App,
    Extension(asker): Extension<Identity>,
    search: Search<T>,
) -> Result<(Damage, Json<Count>)> {
    let mut damage = Damage::default();
    let matches = search.matches(&app, &asker, &mut damage).await?;
    let count = matches.try_fold(0, |count, _| ready(Ok(count + 1))).await?;
    Ok((damage, Json(Count { count })))
}

/// The routes of a list and of its count.
pub(super) fn list<T: Listed>() -> [UtoipaMethodRouter<App>; 2] {
    let text = |values: Vec<&str>| {
        ObjectBuilder::new().schema_type(Type::String).enum_values(Some(values))
    };
    let number = || ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(0));
    let paging = vec![
        ("firstResult", number()),
        ("maxResults", number()),
        ("sortBy", text(T::ORDERS.iter().map(|(name, _)| *name).collect())),
        ("sortOrder", text(vec!["asc", "desc"])),
    ];
    let items = ArrayBuilder::new().items(Ref::from_schema_name(T::name()));
    let count = Ref::from_schema_name(Count::name());
    let listing = describe::<T>(T::PATH, "Lists", paging, items.into());
    let counting = describe::<T>(&format!("{}/count", T::PATH), "Counts", Vec::new(), count.into());
    [
        (schemas::<T>(), listing, get(answer_list::<T>).post(answer_list::<T>)),
        (schemas::<Count>(), counting, get(answer_count::<T>).post(answer_count::<T>)),
    ]
}

pub(super) fn schemas<T: ToSchema>() -> Vec<(String, RefOr<Schema>)> {
    let mut schemas = vec![(T::name().into_owned(), T::schema())];
    T::schemas(&mut schemas);
    schemas
}

fn describe<T: Listed>(
    path: &str,
    verb: &str,
    paging: Vec<(&str, ObjectBuilder)>,
    answer: RefOr<Schema>,
) -> Paths {
    let parameter = |(name, schema): (&str, ObjectBuilder)| {
        let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Query);
        parameter.required(Required::False).schema(Some(schema)).build()
    };
    let filters = filters::<T>().map(|(name, filter)| parameter((name, filter.schema())));
    let paging = Vec::from_iter(paging.into_iter().map(parameter));
    let answer =
        ResponseBuilder::new().content("application/json", Content::new(Some(answer))).build();
    let operation = || {
        OperationBuilder::new()
            .summary(Some(format!("{verb} {}.", T::ABOUT)))
            .response("200", answer.clone())
    };
    let query = RequestBodyBuilder::new()
        .content("application/json", Content::new(Some(JsonQuery::schema())));
    let mut paths = Paths::new();
    paths.add_path_operation(
        path,
        vec![HttpMethod::Get],
        operation().parameters(Some(filters.chain(paging.clone()))),
    );
    paths.add_path_operation(
        path,
        vec![HttpMethod::Post],
        operation().parameters(Some(paging)).request_body(Some(query.build())),
    );
    paths
}
