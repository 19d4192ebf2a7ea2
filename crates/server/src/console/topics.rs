//! Topics, with an operator's controls for their limits and retries.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use axum::Form;
use axum::response::Response;
use jiff::SignedDuration;
use maud::{Markup, html};
use serde::Deserialize;
use thresher::TopicSettings;
use thresher::data::Time;
use thresher::model::{RetryPolicy, TopicLimits};

use super::Console;
use super::page::{Page, Refusal, Result, Section, conclude};
use super::parts::empty;
use super::parts::once;
use super::words::relative;

const ADDRESS: &str = "/console/topics";

pub(super) async fn list(Console { engine, .. }: Console) -> Result {
    let (topics, now) = (engine.topics().await?, engine.now());
    let content = html! {
        header.title { h1 { "Topics" } }
        @if topics.is_empty() {
            section.card { (empty("No topics yet", html! { "A model's service tasks bring them." })) }
        }
        @for (name, settings) in &topics { (card(name, settings, now)) }
    };
    Ok(Page::new(Section::Topics, "Topics", content))
}

fn card(name: &str, settings: &TopicSettings, now: Time) -> Markup {
    let TopicSettings { limits, retries, paused_until, .. } = *settings;
    let pause = |it: Option<Duration>| Some(format!("{:#}", SignedDuration::try_from(it?).ok()?));
    html! {
        section.card {
            h2 { code { (name) } }
            @if let Some(until) = paused_until.filter(|until| *until > now.timestamp()) {
                form.compact method="post" action={ (ADDRESS) "/resume" } {
                    (once())
                    input type="hidden" name="topic" value=(name);
                    span { "Paused; goes on " (relative(until, now)) }
                    button { "Go on now" }
                }
            }
            form.inline method="post" action=(ADDRESS) {
                (once())
                input type="hidden" name="topic" value=(name);
                (field("At once", "concurrency", limits.concurrency, "All"))
                (field("Rate", "rate", limits.rate, "Any, or 200/s"))
                (field("Attempts", "attempts", retries.attempts, "The task's"))
                (field("First pause", "backoff", pause(retries.first_pause), "The task's, or 30s"))
                (field("Factor", "factor", retries.factor, "The task's"))
                (field("Longest pause", "longest", pause(retries.longest_pause), "The task's"))
                (field("Jitter", "jitter", retries.jitter, "0 to 1"))
                button { "Save" }
            }
        }
    }
}

fn field(label: &str, name: &str, value: Option<impl Display>, hint: &str) -> Markup {
    let value = value.map(|it| it.to_string());
    html! { label { (label) input name=(name) value=[value] placeholder=(hint) size="12"; } }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    topic: String,
    concurrency: String,
    rate: String,
    attempts: String,
    backoff: String,
    factor: String,
    longest: String,
    jitter: String,
}

/// An empty field sets nothing.
fn parse<T: FromStr>(text: &str, wanted: &str) -> Result<Option<T>> {
    let text = Some(text.trim()).filter(|it| !it.is_empty());
    text.map(|it| it.parse().map_err(|_| refusal(it, wanted))).transpose()
}

fn parse_pause(text: &str) -> Result<Option<Duration>> {
    const WANTED: &str = "a length of time such as 30s or 5m";
    let signed = parse::<SignedDuration>(text, WANTED)?;
    signed.map(|it| it.try_into().map_err(|_| refusal(text, WANTED))).transpose()
}

fn refusal(text: &str, wanted: &str) -> Refusal {
    Refusal::invalid(format!("`{text}` is not {wanted}")).back_to(ADDRESS)
}

pub(super) async fn save(console: Console, Form(fields): Form<Fields>) -> Result<Response> {
    let (mut limits, mut retries) = (TopicLimits::default(), RetryPolicy::default());
    limits.concurrency = parse(&fields.concurrency, "a whole number from 1")?;
    limits.rate = parse(&fields.rate, "a rate such as 200/s or 1000/h")?;
    retries.attempts = parse(&fields.attempts, "a whole number from 1")?;
    retries.first_pause = parse_pause(&fields.backoff)?;
    retries.factor = parse(&fields.factor, "a number")?;
    retries.longest_pause = parse_pause(&fields.longest)?;
    retries.jitter = parse(&fields.jitter, "a number")?;
    let topic = console.engine.topic(&fields.topic);
    let saved = topic.update(|it| (it.limits, it.retries) = (limits, retries)).await;
    conclude(saved.map(|_| format!("Saved the settings of “{}”.", fields.topic)), ADDRESS)
}

pub(super) async fn resume(console: Console, Form(fields): Form<Fields>) -> Result<Response> {
    let resumed = console.engine.topic(&fields.topic).update(|it| it.paused_until = None).await;
    conclude(resumed.map(|_| format!("“{}” goes on.", fields.topic)), ADDRESS)
}
