//! What a request shows of a proxy in front of the server.

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Version};

use super::Access;

/// Whether it has a forwarding header, or is of HTTP/1.0, which is all that nginx shows by default.
pub(super) fn shows_proxy(version: Version, headers: &HeaderMap) -> bool {
    let names =
        ["forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip"];
    let mut sent = headers.keys().map(|name| name.as_str());
    version < Version::HTTP_11
        || sent.any(|it| it.starts_with("x-forwarded-") || names.contains(&it))
}

/// The host that the first proxy was asked for, if it says so.
pub(super) fn forwarded_host(headers: &HeaderMap) -> Option<&str> {
    entries(headers, "x-forwarded-host").next()
}

/// The scheme and host under which a client reached the server, unless a proxy hides them.
pub(crate) fn public_origin(version: Version, headers: &HeaderMap) -> Option<String> {
    let host = entries(headers, HOST.as_str()).next();
    if !shows_proxy(version, headers) {
        return Some(format!("http://{}", host?));
    }
    let scheme = entries(headers, "x-forwarded-proto").next();
    let scheme = scheme.filter(|it| ["http", "https"].contains(it))?;
    let host = forwarded_host(headers).or(host.filter(|it| !super::origin::is_loopback(it)))?;
    Some(format!("{scheme}://{host}"))
}

fn entries<'a>(
    headers: &'a HeaderMap,
    name: &str,
) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

/// The other end of the connection, or the client that a trusted proxy names.
pub(crate) struct ClientAddress(pub(crate) IpAddr);

impl<S: AsRef<Access> + Sync> FromRequestParts<S> for ClientAddress {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Infallible> {
        // Entries before the last are the client's own word.
        let named = entries(&parts.headers, "x-forwarded-for").next_back();
        let named = named.filter(|_| state.as_ref().trusts_proxy).and_then(|it| it.parse().ok());
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().map(|it| it.0.ip());
        Ok(Self(named.or(peer).unwrap_or(Ipv4Addr::UNSPECIFIED.into())))
    }
}
