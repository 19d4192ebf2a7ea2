//! A refusal or a failure, in Camunda's shape.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use thresher::ErrorKind;
use utoipa::ToSchema;

use super::wire::Null;
use crate::access::Denial;
use crate::form::Violation;
use crate::memory::BodyError;

/// A message may quote what was sent, and that can be megabytes.
const LONGEST_MESSAGE: usize = 16 << 10;

pub(super) type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why a request was not done.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    #[serde(skip)]
    status: StatusCode,
    /// Whether the fault is the server's, which a status of 500 does not tell.
    #[serde(skip)]
    is_ours: bool,
    /// Whether it is about one damaged entry, past which a list can go on.
    #[serde(skip)]
    is_of_an_entry: bool,
    /// The kind of error, by the name of a Camunda exception where there is one.
    r#type: &'static str,
    /// The cause.
    message: String,
    code: Null,
    /// Of a refused deployment: each file's `errors` and `warnings`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    details: Option<Box<serde_json::Value>>,
}

impl Problem {
    pub(super) fn new(status: StatusCode, kind: &'static str, message: impl ToString) -> Self {
        let mut message = message.to_string();
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        let is_ours = status.is_server_error();
        Self {
            status,
            is_ours,
            is_of_an_entry: false,
            r#type: kind,
            message,
            code: Null,
            details: None,
        }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::refused(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn not_found(message: impl ToString) -> Self {
        Self::refused(StatusCode::NOT_FOUND, message)
    }

    pub(super) fn withdrawn(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, "TaskWithdrawnException", message)
    }

    pub(super) fn uncorrelated(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "MismatchingMessageCorrelationException", message)
    }

    pub(super) fn refused(status: StatusCode, message: impl ToString) -> Self {
        Self::new(status, "InvalidRequestException", message)
    }

    pub(super) fn unauthenticated(message: impl ToString) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "AuthenticationException", message)
    }

    pub(crate) fn forbidden(message: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "AuthorizationException", message)
    }

    pub(super) fn too_large(what: &str, limit: usize) -> Self {
        let message = format!("{what} is larger than the limit of {} MiB", limit >> 20);
        Self::refused(StatusCode::PAYLOAD_TOO_LARGE, message)
    }

    pub(super) fn too_many(what: &str, limit: usize) -> Self {
        let message = format!("the server is at its limit of {limit} {what}; try again later");
        Self::refused(StatusCode::TOO_MANY_REQUESTS, message)
    }

    /// For the few mistakes of a caller that Camunda answers so.
    pub(super) fn with_500(self) -> Self {
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, ..self }
    }

    pub(super) fn missing_as_500(self) -> Self {
        if self.status == StatusCode::NOT_FOUND { self.with_500() } else { self }
    }

    /// For what a body names, and not the path.
    pub(super) fn missing_as_400(self) -> Self {
        if self.status == StatusCode::NOT_FOUND {
            Self { status: StatusCode::BAD_REQUEST, ..self }
        } else {
            self
        }
    }

    pub(super) fn with_details(self, details: serde_json::Value) -> Self {
        Self { details: Some(Box::new(details)), ..self }
    }

    pub(super) fn damaged_entry(cause: impl ToString) -> Self {
        let problem = Self::new(StatusCode::INTERNAL_SERVER_ERROR, "ProcessEngineException", cause);
        Self { is_of_an_entry: true, ..problem }
    }

    /// The cause, if it is a [damaged entry](Self::damaged_entry).
    pub(super) fn damage(&self) -> Option<&str> {
        self.is_of_an_entry.then_some(&self.message)
    }

    pub(super) fn status(&self) -> StatusCode {
        self.status
    }
}

/// Refuses what Camunda would act on and Thresher cannot, where ignoring it would mislead.
pub(super) fn unsupported(is_asked: bool, field: &str, why: &str) -> Result<()> {
    if is_asked {
        Err(Problem::invalid(format!("`{field}` is not supported: {why}")))
    } else {
        Ok(())
    }
}

pub(super) fn at_most(limit: usize, what: &str, count: usize) -> Result<usize> {
    if count > limit {
        return Err(Problem::invalid(format!("{what} is {count}, and the limit is {limit}")));
    }
    Ok(count)
}

impl From<thresher::Error> for Problem {
    fn from(error: thresher::Error) -> Self {
        let (status, kind) = match error.kind() {
            ErrorKind::Unknown | ErrorKind::Closed => return Self::not_found(error),
            ErrorKind::Invalid | ErrorKind::Model => return Self::invalid(error),
            ErrorKind::Withdrawn => return Self::withdrawn(error),
            ErrorKind::NotYours => (StatusCode::BAD_REQUEST, "BadUserRequestException"),
            ErrorKind::NoReceiver => return Self::uncorrelated(error),
            ErrorKind::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "UnavailableException"),
            ErrorKind::Uncertain => (StatusCode::SERVICE_UNAVAILABLE, "UncertainException"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "ProcessEngineException"),
        };
        Self::new(status, kind, error)
    }
}

impl From<(StatusCode, String)> for Problem {
    fn from((status, message): (StatusCode, String)) -> Self {
        match status {
            StatusCode::SERVICE_UNAVAILABLE => Self::new(status, "UnavailableException", message),
            StatusCode::INTERNAL_SERVER_ERROR => {
                Self::new(status, "ProcessEngineException", message)
            }
            _ => Self::refused(status, message),
        }
    }
}

impl From<BodyError> for Problem {
    fn from(error: BodyError) -> Self {
        (error.status(), error.to_string()).into()
    }
}

impl From<tokio::task::JoinError> for Problem {
    fn from(error: tokio::task::JoinError) -> Self {
        (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into()
    }
}

impl From<Violation<'_>> for Problem {
    fn from(Violation { field, cause }: Violation<'_>) -> Self {
        Self::invalid(format!("the form's field `{}` {cause}", field.name))
    }
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Wrong => Self::unauthenticated(denial),
            Denial::Throttled => Self::refused(StatusCode::TOO_MANY_REQUESTS, denial),
            Denial::NoUsersFile => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "UnavailableException", denial)
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        if self.is_ours {
            tracing::error!(cause = self.message, "a request failed");
        }
        let mut response = (self.status, Json(&self)).into_response();
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => {
                (WWW_AUTHENTICATE, r#"Basic realm="thresher", charset="UTF-8""#)
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
