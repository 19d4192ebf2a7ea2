//! What a handler answers with, and the frame that goes around it.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};
use thresher::ErrorKind;

use super::assets;
use super::cookie::Cookie;
use super::session::Visitor;
use super::words::{abridged, sentence};
use crate::access::Denial;

pub(super) type Result<T = Page> = std::result::Result<T, Refusal>;

/// An entry of the navigation bar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Processes,
    Instances,
    Incidents,
    Topics,
    Inbox,
    Start,
}

const SECTIONS: [(Section, &str, &str); 6] = [
    (Section::Processes, "Processes", "/console/processes"),
    (Section::Instances, "Instances", "/console/instances"),
    (Section::Incidents, "Incidents", "/console/incidents"),
    (Section::Topics, "Topics", "/console/topics"),
    (Section::Inbox, "Inbox", "/console/inbox"),
    (Section::Start, "Start", "/console/start"),
];

/// A page without its frame. It travels in the response's extensions until it gets that.
#[derive(Clone)]
pub(super) struct Page {
    section: Option<Section>,
    title: String,
    content: Markup,
    status: StatusCode,
    refresh: Option<String>,
    /// Whether it shows a refused form again, with what was typed.
    pub(super) has_answers: bool,
    pub(super) faulty_input: Option<String>,
}

impl Page {
    pub(super) fn new(section: impl Into<Option<Section>>, title: &str, content: Markup) -> Self {
        let (section, title) = (section.into(), title.to_owned());
        Self {
            section,
            title,
            content,
            status: StatusCode::OK,
            refresh: None,
            has_answers: false,
            faulty_input: None,
        }
    }

    pub(super) fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(super) fn with_answers(self, has_answers: bool) -> Self {
        Self { has_answers, ..self }
    }

    pub(super) fn append(&mut self, more: Markup) {
        self.content.0.push_str(&more.0);
    }

    /// Has the script keep it up to date.
    pub(super) fn live(self) -> Self {
        self.live_from(String::new())
    }

    /// Likewise, from another address than its own.
    pub(super) fn live_from(self, address: String) -> Self {
        Self { refresh: Some(address), ..self }
    }

    pub(super) fn framed(self, visitor: Option<&Visitor>, notice: Option<&str>) -> Html<String> {
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · Thresher" }
                    link rel="icon" href=(assets::address("icon.svg"));
                    link rel="stylesheet" href=(assets::address("console.css"));
                    script type="module" src=(assets::address("console.js")) {}
                }
                body {
                    a.skip href="#content" { "Skip to the content" }
                    header.bar {
                        a.brand href="/console/" {
                            img src=(assets::address("icon.svg")) alt="" width="22" height="22";
                            "Thresher"
                        }
                        @if let Some(visitor) = visitor { (self.navigation(visitor)) }
                    }
                    main {
                        @if let Some(notice) = notice { p.notice.good role="status" { (notice) } }
                        #content data-refresh=[&self.refresh] { (self.content) }
                    }
                }
            }
        };
        Html(document.into_string())
    }

    fn navigation(&self, visitor: &Visitor) -> Markup {
        let open = SECTIONS.iter().filter(|(section, ..)| match section {
            Section::Inbox => true,
            // An administrator starts any process from its own page.
            Section::Start => !visitor.is_operator(),
            _ => visitor.is_operator(),
        });
        html! {
            nav aria-label="Sections" {
                @for (section, name, address) in open {
                    a href=(address) aria-current=[(self.section == Some(*section)).then_some("page")] {
                        (name)
                    }
                }
            }
            .account {
                button #live .quiet type="button" hidden {}
                @if let Some(alias) = &visitor.alias {
                    a.who href="/console/inbox" { "Acting as " (alias.name) }
                } @else if let Some(name) = visitor.identity.name() {
                    span.who { (name) }
                    form method="post" action="/console/sign-out" { button.quiet { "Sign out" } }
                }
            }
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

/// The answer to a form that did its work: on to a page, which says so once.
pub(super) fn done(notice: &str, next: &str) -> Response {
    (Cookie::NOTICE.set(&abridged(notice, 400)), Redirect::to(next)).into_response()
}

/// Why a request was not met.
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) message: String,
    /// The name of the input whose answer is wrong.
    pub(super) input: Option<String>,
    back: Option<String>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: impl AsRef<str>) -> Self {
        Self {
            status,
            message: sentence(&abridged(message.as_ref(), 1000)),
            input: None,
            back: None,
        }
    }

    pub(super) fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn no_such_page() -> Self {
        Self::new(StatusCode::NOT_FOUND, "There is no page at this address.")
    }

    pub(super) fn at_input(self, name: impl Into<String>) -> Self {
        Self { input: Some(name.into()), ..self }
    }

    /// What stands above a form that is shown again.
    pub(super) fn for_form(&self) -> String {
        let outcome = if self.status.is_server_error() {
            "It may not have been saved."
        } else {
            "Nothing was saved."
        };
        format!("{} {outcome}", self.message)
    }

    /// Offers a way back to the page that the form was on.
    pub(super) fn back_to(self, address: &str) -> Self {
        Self { back: Some(address.to_owned()), ..self }
    }
}

/// [`done`], or else the engine's refusal with a link to the same page.
pub(super) fn conclude(notice: thresher::Result<String>, page: &str) -> Result<Response> {
    notice.map(|notice| done(&notice, page)).map_err(|error| Refusal::from(error).back_to(page))
}

impl From<thresher::Error> for Refusal {
    fn from(error: thresher::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Unknown => StatusCode::NOT_FOUND,
            ErrorKind::Withdrawn | ErrorKind::Closed => StatusCode::CONFLICT,
            ErrorKind::NotYours => StatusCode::FORBIDDEN,
            ErrorKind::Invalid | ErrorKind::Model => StatusCode::BAD_REQUEST,
            ErrorKind::Unavailable | ErrorKind::Uncertain => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.to_string())
    }
}

impl From<(StatusCode, String)> for Refusal {
    fn from((status, message): (StatusCode, String)) -> Self {
        Self::new(status, message)
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        let status = match denial {
            Denial::Wrong => StatusCode::FORBIDDEN,
            Denial::Throttled => StatusCode::TOO_MANY_REQUESTS,
            Denial::NoUsersFile => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, denial.to_string())
    }
}

impl From<tokio::task::JoinError> for Refusal {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let title = match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::CONFLICT => "That has changed meanwhile",
            StatusCode::PAYLOAD_TOO_LARGE => "That is too large",
            status if status.is_server_error() => "The server cannot do that now",
            _ => "That did not work",
        };
        let content = html! {
            section.card.empty {
                h1 { (title) }
                p role="alert" { (self.message) }
                @match &self.back {
                    Some(back) => a.button href=(back) { "Go back" },
                    None => a.button href="/console/" { "Go to the start" },
                }
            }
        };
        Page { faulty_input: self.input, ..Page::new(None, title, content).status(self.status) }
            .into_response()
    }
}
