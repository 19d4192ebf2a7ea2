//! The small pieces that several pages share.

use maud::{Markup, html};
use thresher::{Cursor, InstanceId, InstanceState, Paging};

use super::page::{Refusal, Result};
use super::words::abridged;

/// A path with those parameters that have a value.
pub(super) fn address<'a>(
    path: &str,
    parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

pub(super) fn instance_address(id: InstanceId) -> String {
    format!("/console/instances/{id}")
}

/// How a state looks. Each has a sign of its own as well as a colour.
#[derive(Clone, Copy)]
pub(super) enum Tone {
    Active,
    Waiting,
    Queued,
    Good,
    Doubtful,
    Bad,
    Stopped,
}

pub(super) fn badge(tone: Tone, label: &str) -> Markup {
    let class = match tone {
        Tone::Active => "active",
        Tone::Waiting => "waiting",
        Tone::Queued => "queued",
        Tone::Good => "good",
        Tone::Doubtful => "doubtful",
        Tone::Bad => "bad",
        Tone::Stopped => "stopped",
    };
    html! { span.badge.(class) { (label) } }
}

pub(super) fn instance_badge(state: InstanceState) -> Markup {
    match state {
        InstanceState::Active => badge(Tone::Active, "Active"),
        InstanceState::Completed => badge(Tone::Good, "Completed"),
        InstanceState::Terminated => badge(Tone::Stopped, "Terminated"),
        _ => badge(Tone::Stopped, "Cancelled"),
    }
}

pub(super) const ONCE: &str = "once";

/// A form's first input, which tells a second click from a second form with the same answers.
pub(super) fn once() -> Markup {
    html! { @if let Ok(mark) = getrandom::u64() { input type="hidden" name=(ONCE) value=(mark); } }
}

/// A button that posts to an address.
pub(super) fn action(address: &str, label: &str) -> Markup {
    html! { form method="post" action=(address) { (once()) button { (label) } } }
}

/// The one that a page is about.
pub(super) fn main_action(address: &str, label: &str) -> Markup {
    html! { form method="post" action=(address) { (once()) button.primary { (label) } } }
}

/// One that cannot be undone, so that the script asks first.
pub(super) fn final_action(address: &str, label: &str, question: &str) -> Markup {
    html! { form method="post" action=(address) data-confirm=(question) { (once()) button { (label) } } }
}

pub(super) fn empty(title: &str, advice: Markup) -> Markup {
    html! { .empty { h2 { (title) } p { (advice) } } }
}

pub(super) fn alert(message: Option<&str>) -> Markup {
    html! { @if let Some(message) = message { p.notice.bad role="alert" { (message) } } }
}

pub(super) fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        table {
            thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
            tbody { (rows) }
        }
    }
}

/// The page of a list that a [trail](trail_pager) ends in; without one, the first.
pub(super) fn paging(size: usize, trail: &str) -> Result<Paging> {
    let after = trail.rsplit(',').next().unwrap_or_default();
    let cursor = (!after.is_empty()).then(|| after.parse::<Cursor>()).transpose();
    let cursor = cursor.map_err(|cause| Refusal::invalid(format!("`{after}`: {cause}")))?;
    Ok(Paging::first(size).after(cursor))
}

/// Links to a list's first page and its next. `link` makes one from a position, which is empty for
/// the first page.
pub(super) fn pager(
    is_first: bool,
    next: Option<impl ToString>,
    link: impl Fn(&str) -> String,
) -> Markup {
    html! {
        @if !is_first || next.is_some() {
            nav.pager aria-label="Pages" {
                @if !is_first { a.button href=(link("")) { "First page" } }
                @if let Some(next) = next {
                    a.button href=(link(&next.to_string())) rel="next" { "Next page" }
                }
            }
        }
    }
}

/// Names the entries that a list had to leave out.
pub(super) fn damage(causes: &[thresher::Error]) -> Markup {
    html! {
        @for cause in causes.iter().take(10) {
            p.notice.bad { "A damaged entry is left out: " (abridged(cause, 200)) }
        }
    }
}

/// A trail without its last page.
pub(super) fn page_before(trail: &str) -> &str {
    trail.rsplit_once(',').map_or("", |(before, _)| before)
}

/// As [`pager`], and with a link to the page before. Cursors only lead on, so a position is the
/// trail of those that led to it.
pub(super) fn trail_pager(
    trail: &str,
    next: Option<Cursor>,
    link: impl Fn(&str) -> String,
) -> Markup {
    const LONGEST_TRAIL: usize = 40;
    let kept =
        trail.rmatch_indices(',').nth(LONGEST_TRAIL).map_or(trail, |(at, _)| &trail[at + 1..]);
    html! {
        @if !trail.is_empty() || next.is_some() {
            nav.pager aria-label="Pages" {
                @if trail.contains(',') { a.button href=(link("")) { "First page" } }
                @if !trail.is_empty() { a.button href=(link(page_before(trail))) rel="prev" { "Previous page" } }
                @if let Some(next) = next {
                    a.button href=(link(format!("{kept},{next}").trim_start_matches(','))) rel="next" { "Next page" }
                }
            }
        }
    }
}
