//! Lists: filtered, sorted, paged and counted, all in one way.
//!
//! A list declares its parameters as a table, from which come both its behaviour and its part of
//! the OpenAPI document. A parameter that is not in the table is refused.

mod condition;
mod damage;
mod filter;
mod page;
mod query;
pub(super) mod source;

use std::cmp::Ordering;
use std::future::ready;

use axum::Extension;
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

pub(super) use self::condition::{Condition, Requirement};
use self::damage::Damage;
pub(super) use self::filter::Filter;
pub(super) use self::query::{JsonQuery, Search, instance_named};
pub(super) use self::source::Items;
use super::lists::{Loader, Room};
use super::problem::Result;
use super::wire::Count;
use crate::access::Identity;
use crate::handler::AnyHandler;
use crate::memory::Json;
use crate::rest::table::Route;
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
    const TENANCY: Filters<Self> = &[
        ("tenantIdIn", Filter::In(Self::tenant)),
        ("withoutTenantId", Filter::Only(|it| it.tenant().is_none())),
    ];

    /// The default is for what belongs to the whole server.
    fn tenant(&self) -> Option<&str> {
        None
    }

    /// All that could match. It applies the list's [own](Filter::Own) filters, and may use the
    /// others to read less.
    fn candidates<'a>(
        app: &'a App,
        asker: &'a Identity,
        search: &'a Search<Self>,
    ) -> impl Future<Output = Result<Items<'a, Self>>> + Send;

    /// Whether the candidates already come in the order that is asked for.
    fn is_sorted(_: &App, _: &Search<Self>) -> impl Future<Output = Result<bool>> + Send {
        ready(Ok(false))
    }

    /// Whether it has nothing for an order to go by. It then comes last in both directions, as it
    /// does in an index.
    fn lacks(&self, _order: &str) -> bool {
        false
    }

    /// How many match, where an index can tell.
    fn count(
        _: &App,
        _: &Identity,
        _: &Search<Self>,
    ) -> impl Future<Output = Result<Option<u64>>> + Send {
        ready(Ok(None))
    }

    /// The weight of the values in it.
    fn weight(&self) -> u64 {
        0
    }

    /// Reads what only an item that is shown needs.
    fn load(&mut self, _: &App, _: &mut Loader<'_>) -> impl Future<Output = Result<()>> + Send {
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
    let (mut damage, mut loader) = (Damage::default(), Loader::new(&app.engine));
    let must_sort = !search.orders.is_empty() && !T::is_sorted(&app, &search).await?;
    let matches = search.matches(&app, &asker, &mut damage).await?;
    let found = if must_sort {
        page::sorted(&search, matches).await?
    } else {
        page::in_order(&search, matches).await?
    };
    let mut page = Vec::with_capacity(found.len());
    for mut item in found {
        match item.load(&app, &mut loader).await {
            Err(problem) if damage.note(&problem) => {}
            loaded => page.push(loaded.map(|()| item)?),
        }
    }
    Ok((damage, loader.into_room(), Json(page)))
}

async fn answer_count<T: Listed>(
    app: App,
    Extension(asker): Extension<Identity>,
    search: Search<T>,
) -> Result<(Damage, Json<Count>)> {
    let mut damage = Damage::default();
    if let Some(count) = T::count(&app, &asker, &search).await? {
        return Ok((damage, Json(Count { count })));
    }
    let matches = search.matches(&app, &asker, &mut damage).await?;
    let count = matches.try_fold(0, |count, _| ready(Ok(count + 1))).await?;
    Ok((damage, Json(Count { count })))
}

/// The routes of a list and of its count.
pub(super) fn list<T: Listed>() -> [Route; 2] {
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
        Route {
            schemas: schemas::<T>(),
            paths: listing,
            handler: AnyHandler::new(answer_list::<T>),
        },
        Route {
            schemas: schemas::<Count>(),
            paths: counting,
            handler: AnyHandler::new(answer_count::<T>),
        },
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
