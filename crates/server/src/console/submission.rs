//! What holds for every form: it has its effect once, and what was typed into it is never lost.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::Console;
use super::cookie::Cookie;
use super::page::{Page, Refusal, Result};
use super::parts::{ONCE, once};
use crate::memory;

const MAX_FORM: usize = 32 << 20;
/// The most of a form that is shown again after a refusal, in bytes and in fields.
const MAX_KEPT: usize = 256 << 10;
const MAX_KEPT_FIELDS: usize = 500;
const REMEMBERED: usize = 1000;

type Key = [u8; 32];

/// The redirects that the latest forms were answered with.
#[derive(Default)]
pub(super) struct Receipts {
    by_key: HashMap<Key, Arc<OnceCell<HeaderMap>>>,
    oldest_first: VecDeque<Key>,
}

fn receipt(receipts: &Mutex<Receipts>, head: &Parts, body: &[u8]) -> Arc<OnceCell<HeaderMap>> {
    let sender = [Cookie::SESSION, Cookie::ALIAS].map(|cookie| cookie.read(&head.headers));
    let digest = Sha256::new().chain_update(format!("{sender:?} {} ", head.uri));
    let key: Key = digest.chain_update(body).finalize().into();
    let Receipts { by_key, oldest_first } = &mut *receipts.lock();
    if !by_key.contains_key(&key) {
        oldest_first.push_back(key);
        if oldest_first.len() > REMEMBERED {
            oldest_first.pop_front().map(|oldest| by_key.remove(&oldest));
        }
    }
    Arc::clone(by_key.entry(key).or_default())
}

fn has_fields(headers: &HeaderMap) -> bool {
    let kind = headers.get(CONTENT_TYPE);
    kind.is_some_and(|it| it.as_bytes().starts_with(b"application/x-www-form-urlencoded"))
}

/// A form that arrives again gets its first answer. The script sends none twice, so this is for
/// browsers without it.
pub(super) async fn receive(
    State(console): State<Console>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let received = memory::receive(&console.engine, request, "the form", MAX_FORM).await;
    let (request, _room) = received.map_err(|it| Refusal::new(it.status(), it.to_string()))?;
    if !has_fields(request.headers()) {
        return Ok(next.run(request).await);
    }
    let (head, body) = request.into_parts();
    let body = to_bytes(body, MAX_FORM).await.map_err(|it| Refusal::invalid(it.to_string()))?;
    let is_marked = body.len() <= MAX_KEPT && body.starts_with(format!("{ONCE}=").as_bytes());
    let receipt = if is_marked { receipt(&console.receipts, &head, &body) } else { Arc::default() };
    let (address, request) = (head.uri.to_string(), Request::from_parts(head, body.clone().into()));
    let first_answer = receipt.get_or_try_init(async || match next.run(request).await {
        response if response.status() == StatusCode::SEE_OTHER => {
            Ok(response.into_parts().0.headers)
        }
        response => Err(response),
    });
    Ok(match first_answer.await {
        Ok(headers) => (StatusCode::SEE_OTHER, headers.clone()).into_response(),
        Err(mut response) => {
            let status = response.status();
            if let Some(page) = response.extensions_mut().get_mut::<Page>()
                && status.as_u16() >= 400
                && !page.has_answers
            {
                let can_resend = status == StatusCode::BAD_REQUEST || status.is_server_error();
                let title = if status.is_server_error() {
                    "This may not have been saved"
                } else {
                    "This was not saved"
                };
                let kept = typed(
                    &body,
                    title,
                    can_resend.then_some(&address),
                    page.faulty_input.as_deref(),
                );
                page.append(kept.unwrap_or_default());
            }
            response
        }
    })
}

/// The page for a form that came without a session, if anything was typed into it.
pub(super) async fn without_session(request: Request) -> Option<Page> {
    let (head, body) = Some(request).filter(|it| has_fields(it.headers()))?.into_parts();
    let body = to_bytes(body, MAX_KEPT).await.ok()?;
    let kept = typed(&body, "This was not saved", Some(&head.uri.to_string()), None)?;
    let content = html! {
        header.title { h1 { "Your session has ended" } }
        p.notice.bad role="alert" {
            "Nothing was saved. " a href="/console/sign-in" target="_blank" { "Sign in in a new tab" }
            ", and then send it again from here."
        }
        (kept)
    };
    Some(Page::new(None, "Your session has ended", content).status(StatusCode::FORBIDDEN))
}

/// A form's fields as they were sent, in a form that goes to `address` if there is one.
fn typed(
    body: &[u8],
    title: &str,
    address: Option<&String>,
    faulty: Option<&str>,
) -> Option<Markup> {
    let fields = form_urlencoded::parse(Some(body).filter(|it| it.len() <= MAX_KEPT)?);
    let fields = Vec::from_iter(fields.filter(|(name, _)| name != ONCE).take(MAX_KEPT_FIELDS));
    let inputs = html! {
        @for (name, text) in &fields {
            @let is_faulty = faulty == Some(name);
            label {
                span { (name.strip_prefix("field.").unwrap_or(name)) }
                textarea name=(name) rows=(text.lines().count().clamp(1, 12)) readonly[address.is_none()]
                    aria-invalid=[is_faulty.then_some("true")] autofocus[is_faulty] { (text) }
            }
        }
    };
    fields.iter().any(|(_, text)| !text.trim().is_empty()).then(|| {
        html! {
            section.card #typed data-keep {
                h2 { (title) }
                @match address {
                    Some(address) => form.fields method="post" action=(address) {
                        (once()) (inputs) button.primary { "Send again" }
                    },
                    None => .fields { (inputs) },
                }
            }
        }
    })
}
