//! Signing in and out, and acting as someone on a server that has no users.

use axum::extract::Query;
use axum::http::header::ORIGIN;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use maud::{Markup, html};
use serde::Deserialize;
use thresher::User;
use thresher::model::MAX_NAME;

use super::Console;
use super::cookie::Cookie;
use super::page::{Page, Refusal, Result};
use super::parts::alert;
use super::session::{self, Visitor};
use crate::access::{Access, ClientAddress, Denial, Role};

/// The most bytes of an alias's groups, which keeps its cookie within what browsers store.
const MAX_GROUPS: usize = 1000;

pub(super) async fn home(Extension(visitor): Extension<Visitor>) -> Redirect {
    Redirect::to(if visitor.is_operator() { "/console/processes" } else { "/console/inbox" })
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Attempt {
    name: String,
    password: String,
    next: String,
}

impl Attempt {
    /// Never another site, whatever the link said.
    fn destination(&self) -> &str {
        let is_ours = self.next.starts_with("/console/")
            && self.next.bytes().all(|byte| byte.is_ascii_graphic());
        if is_ours { &self.next } else { "/console/" }
    }

    fn page(&self, fault: Option<&str>) -> Page {
        let content = html! {
            form.card.narrow.fields method="post" action="/console/sign-in" {
                h1 { "Sign in" }
                (alert(fault))
                input type="hidden" name="next" value=(self.destination());
                label { "Name"
                    input name="name" value=(self.name) autocomplete="username"
                        autocapitalize="none" required autofocus;
                }
                label { "Password"
                    input type="password" name="password" autocomplete="current-password" required;
                }
                button.primary { "Sign in" }
            }
        };
        Page::new(None, "Sign in", content)
    }
}

pub(super) async fn show(
    visitor: Option<Extension<Visitor>>,
    Query(attempt): Query<Attempt>,
) -> Response {
    match visitor {
        Some(_) => Redirect::to(attempt.destination()).into_response(),
        None => attempt.page(None).into_response(),
    }
}

pub(super) async fn enter(
    console: Console,
    ClientAddress(client): ClientAddress,
    headers: HeaderMap,
    Form(attempt): Form<Attempt>,
) -> Result<Response> {
    let refuse = |why| Ok(attempt.page(Some(why)).status(StatusCode::FORBIDDEN).into_response());
    let identity =
        match console.access.verify_password(&attempt.name, &attempt.password, client).await {
            Ok(identity) => identity,
            Err(Denial::Wrong) => return refuse("The name or the password is wrong."),
            Err(denial) => {
                let Refusal { status, message, .. } = denial.into();
                return Ok(attempt.page(Some(&message)).status(status).into_response());
            }
        };
    if !identity.has(Role::User) {
        return refuse(
            "That account is for a program. The console is for users and administrators.",
        );
    }
    let token = session::open(&console, &identity).await?;
    // TLS ends at a proxy, so only the browser knows of it.
    let has_tls = headers.get(ORIGIN).is_some_and(|it| it.as_bytes().starts_with(b"https:"));
    let cookie =
        if has_tls { Cookie::SESSION.set_secure(&token) } else { Cookie::SESSION.set(&token) };
    Ok((cookie, Redirect::to(attempt.destination())).into_response())
}

pub(super) async fn leave(console: Console, headers: HeaderMap) -> Result<impl IntoResponse> {
    let token = Cookie::SESSION.read(&headers).unwrap_or_default();
    if let Some((session, _)) = session::find(&console, &token).await? {
        console.engine.close_session(&session).await?;
    }
    Ok((Cookie::SESSION.clear(), Redirect::to("/console/sign-in")))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Alias {
    name: String,
    groups: String,
}

pub(super) async fn act_as(
    console: Console,
    Form(Alias { name, groups }): Form<Alias>,
) -> Result<impl IntoResponse> {
    if !console.access.is_open() {
        let why = "This server has users, so everyone acts under their own name.";
        return Err(Refusal::new(StatusCode::FORBIDDEN, why));
    }
    if name.len() > MAX_NAME || groups.len() > MAX_GROUPS || name.contains(char::is_control) {
        return Err(Refusal::invalid(format!(
            "a name is one line of up to {MAX_NAME} bytes, and the groups have up to {MAX_GROUPS}"
        )));
    }
    let cookie = match name.trim() {
        "" => Cookie::ALIAS.clear(),
        name => Cookie::ALIAS.set(&format!("{name}\n{groups}")),
    };
    Ok((cookie, Redirect::to("/console/inbox")))
}

pub(super) fn alias(access: &Access, headers: &HeaderMap) -> Option<User> {
    let text = Cookie::ALIAS.read(headers)?;
    let (name, groups) = text.split_once('\n')?;
    Some(access.user(name, groups.split(',').map(str::trim).filter(|it| !it.is_empty())))
}

pub(super) fn alias_form(current: Option<&User>) -> Markup {
    html! {
        section.card {
            h2 { "Act as someone" }
            p.muted {
                "This server has no users, so you can work anyone’s tasks. "
                "Without a name you see all tasks, as an administrator."
            }
            form.inline method="post" action="/console/act-as" {
                label { "Name"
                    input name="name" value=[current.map(|user| &user.name)] autocapitalize="none";
                }
                label { "Groups, with commas between"
                    input name="groups" value=[current.map(|user| user.groups.join(", "))]
                        autocapitalize="none";
                }
                button { "Switch" }
            }
        }
    }
}
