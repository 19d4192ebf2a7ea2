//! The parts of a request, read so that every refusal is a [`Problem`].

use std::any::Any;
use std::fmt::Display;
use std::str::FromStr;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use super::coercion;
use crate::rest::problem::{Problem, Result};

/// A longer body is parsed off the threads that answer requests.
const LONGEST_PARSED_IN_PLACE: usize = 64 << 10;

/// A JSON object, whatever its content type says. An empty body is an empty object.
pub(in crate::rest) struct Body<T>(pub T);

impl<T: DeserializeOwned + Send + 'static, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let parsed = read(request, |bytes| Ok(Box::new(parse::<T>(bytes)?))).await?.downcast();
        let unparsed = |_| Problem::invalid("the body was read as another type");
        parsed.map(|parsed| Self(*parsed)).map_err(unparsed)
    }
}

type Parsed = Box<dyn Any + Send>;

/// It is not generic, since tokio's task would then be compiled for each type of body.
async fn read(mut request: Request, parse: fn(&[u8]) -> Result<Parsed>) -> Result<Parsed> {
    // The route's guard has read it, within its limit.
    DefaultBodyLimit::disable().apply(&mut request);
    let bytes = Bytes::from_request(request, &()).await;
    let bytes = bytes.map_err(|it| Problem::invalid(it.body_text()))?;
    if bytes.len() <= LONGEST_PARSED_IN_PLACE {
        return parse(&bytes);
    }
    tokio::task::spawn_blocking(move || parse(&bytes)).await?
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    parse_strictly(bytes).or_else(|problem| match coercion::without_lone_surrogates(bytes) {
        Some(mended) => parse_strictly(&mended),
        None => Err(problem),
    })
}

fn parse_strictly<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut json = serde_json::Deserializer::from_slice(match bytes.trim_ascii_start() {
        [] => b"{}",
        [b'{', ..] => bytes,
        _ => return Err(Problem::invalid("the body is not a JSON object")),
    });
    let refused = |cause: &dyn Display| Problem::invalid(format!("the body is wrong: {cause}"));
    let parsed = serde_path_to_error::deserialize(&mut json).map_err(|cause| refused(&cause))?;
    json.end().map_err(|cause| refused(&cause))?;
    Ok(parsed)
}

/// The query string.
pub(in crate::rest) struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|Query(query)| Self(query)).map_err(|it| Problem::invalid(it.body_text()))
    }
}

/// The parameters of the path. One that is malformed names nothing.
pub(in crate::rest) struct At<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for At<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(path)| Self(path)).map_err(|it| Problem::not_found(it.body_text()))
    }
}

/// The path's only parameter.
pub(in crate::rest) struct Id<T>(pub T);

impl<T: FromStr<Err: Display>, S: Send + Sync> FromRequestParts<S> for Id<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let At::<String>(text) = At::from_request_parts(parts, state).await?;
        text.parse().map(Self).map_err(Problem::not_found)
    }
}

/// A boolean outside JSON, in any case: Python clients send `True`.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = bool)]
pub(in crate::rest) struct Flag(pub bool);

impl TryFrom<String> for Flag {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let truth = text.to_ascii_lowercase().parse();
        truth.map(Self).map_err(|_| format!("`{text}` is neither true nor false"))
    }
}
