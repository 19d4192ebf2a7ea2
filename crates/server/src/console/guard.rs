//! What every request to the console passes on its way in, and every answer on its way out.

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HeaderName, ORIGIN, REFERRER_POLICY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use super::cookie::Cookie;
use super::page::{Page, Refusal, Result};
use super::parts::address;
use super::session::{self, Visitor};
use super::{Console, sign_in, submission};
use crate::access::{Identity, Role};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // Under `no-referrer`, browsers would also hide the `Origin` of our own forms.
    (REFERRER_POLICY, "same-origin"),
    (CACHE_CONTROL, "no-store"),
];

/// The script sends this with a refresh, which must leave a notice for the page that it is for.
const REFRESH: &str = "thresher-refresh";

pub(super) async fn surround(
    State(console): State<Console>,
    mut request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    // The style sheet is needed most for the page that says that the store is out of reach.
    let is_asset = request.uri().path().starts_with("/console/assets/");
    let recognised = if is_asset { Ok(None) } else { recognise(&console, headers).await };
    let visitor = recognised.as_ref().ok().cloned().flatten();
    let notice = Cookie::NOTICE.read(headers).filter(|_| !headers.contains_key(REFRESH));
    let mut response = if let Err(refusal) = recognised {
        refusal.into_response()
    } else if request.method().is_safe() || is_from_own_page(headers) {
        if let Some(visitor) = &visitor {
            request = request.map(|body| visitor.identity.guard(body));
            request.extensions_mut().insert(visitor.clone());
        }
        explain_rejection(next.run(request).await).await
    } else {
        let why = "The form was not sent from a page of this console, so nothing was changed.";
        Refusal::new(StatusCode::FORBIDDEN, why).into_response()
    };
    if let Some(page) = response.extensions_mut().remove::<Page>() {
        let document = page.framed(visitor.as_ref(), notice.as_deref());
        let shown = notice.map(|_| Cookie::NOTICE.clear());
        response = (response.status(), shown, document).into_response();
    }
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn recognise(console: &Console, headers: &HeaderMap) -> Result<Option<Visitor>> {
    if console.access.is_open() {
        let alias = sign_in::alias(&console.access, headers);
        return Ok(Some(Visitor { identity: Identity::local(), alias }));
    }
    let Some(token) = Cookie::SESSION.read(headers) else { return Ok(None) };
    let found = session::find(console, &token).await?;
    Ok(found.map(|(_, identity)| Visitor { identity, alias: None }))
}

/// The server has already refused an `Origin` that is not its own. A browser sends one with every
/// form, so a request without one proves nothing.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    headers.contains_key(ORIGIN)
        && headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin")
}

/// Makes a page of the plain text with which an extractor refuses a path, a query or a form.
async fn explain_rejection(response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error() || response.extensions().get::<Page>().is_some() {
        return response;
    }
    let text = to_bytes(response.into_body(), 4096).await.unwrap_or_default();
    Refusal::new(status, String::from_utf8_lossy(&text)).into_response()
}

pub(super) async fn operators(request: Request, next: Next) -> Response {
    admit(Role::Administrator, request, next).await
}

pub(super) async fn people(request: Request, next: Next) -> Response {
    admit(Role::User, request, next).await
}

async fn admit(role: Role, request: Request, next: Next) -> Response {
    match request.extensions().get::<Visitor>() {
        Some(visitor) if visitor.identity.has(role) => next.run(request).await,
        Some(_) => {
            let why = format!("This needs the role “{role}”, which your account does not have.");
            Refusal::new(StatusCode::FORBIDDEN, why).into_response()
        }
        None => {
            let wanted = request.uri().path_and_query().filter(|_| request.method().is_safe());
            let sign_in =
                address("/console/sign-in", [("next", wanted.map_or("", |it| it.as_str()))]);
            match submission::without_session(request).await {
                Some(page) => page.into_response(),
                None => Redirect::to(&sign_in).into_response(),
            }
        }
    }
}
