//! Keeps other sites' pages from using the server through a visitor's browser.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::proxy;
use crate::rest::Problem;
use crate::state::App;

/// Refuses a request that another site's page made. Without users it also refuses a host name
/// that is not loopback, since a site can point its own name at this machine, and a proxy, which
/// would make an administrator of everyone who can reach it.
pub(crate) async fn refuse_foreign(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let is_open = app.access.is_open();
    let is_proxied = proxy::shows_proxy(request.version(), headers);
    let refusal = if is_open && is_proxied && !app.access.trusts_proxy {
        "a server without users refuses a request that shows a proxy, by a forwarding header or \
         by HTTP/1.0; give it `--users`, or `--trust-proxy` if the proxy admits only administrators"
    } else if is_open && !text(headers, HOST.as_str()).is_some_and(is_loopback) {
        "a server without users answers only to localhost and loopback addresses in `Host`"
    } else if is_cross_origin(headers) {
        match is_proxied {
            true => {
                "the request's `Origin` is another site, or the proxy passes on neither \
                     `Host` nor `X-Forwarded-Host`"
            }
            false => "the request's `Origin` is another site",
        }
    } else {
        return next.run(request).await;
    };
    Problem::forbidden(refusal).into_response()
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(super) fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

fn is_cross_origin(headers: &HeaderMap) -> bool {
    // Only the browser sets this one, and it holds behind a proxy that rewrites `Host`.
    if !headers.contains_key(ORIGIN) || text(headers, "sec-fetch-site") == Some("same-origin") {
        return false;
    }
    let origin = text(headers, ORIGIN.as_str()).and_then(|origin| origin.split_once("://"));
    // Another site's page cannot add a header without asking first, and asking is refused here.
    let hosts = [text(headers, HOST.as_str()), proxy::forwarded_host(headers)];
    let is_own =
        |origin: &str| hosts.into_iter().flatten().any(|it| it.eq_ignore_ascii_case(origin));
    !origin.is_some_and(|(_, origin)| is_own(origin))
}
