//! Counts and logs requests, and reports to Prometheus.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::state::App;

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Debug)]
pub(crate) struct Metrics {
    requests: Family<Labels<3>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    pub(crate) jobs_locked: Counter,
    pub(crate) jobs_completed: Counter,
    pub(crate) jobs_failed: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 8));
        Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(histogram),
            jobs_locked: Counter::default(),
            jobs_completed: Counter::default(),
            jobs_failed: Counter::default(),
        }
    }
}

/// Labels come from the router and not from the request, so callers cannot make more of them.
pub(crate) async fn observe(State(app): State<App>, request: Request, next: Next) -> Response {
    const METHODS: [Method; 4] = [Method::GET, Method::POST, Method::PUT, Method::DELETE];
    let route = request.extensions().get().map_or("other", MatchedPath::as_str).to_owned();
    let method = request.method();
    let method = if METHODS.contains(method) { method.as_str() } else { "other" }.to_owned();
    let (uri, start) = (request.uri().clone(), Instant::now());
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), start.elapsed().as_secs_f64());
    if status >= 400 {
        tracing::info!(method, path = uri.path(), status, seconds, "refused");
    } else {
        tracing::debug!(method, path = uri.path(), status, seconds, "answered");
    }
    let Metrics { requests, durations, .. } = &*app.metrics;
    durations.get_or_create(&[("route", route.clone())]).observe(seconds);
    let labels = [("method", method), ("route", route), ("status", status.to_string())];
    requests.get_or_create(&labels).inc();
    response
}

/// It answers without the store too, since that is when it is needed most.
pub(crate) async fn report(app: &App) -> String {
    let (metrics, statistics) = (&app.metrics, app.engine.statistics().await.ok());
    let mut registry = Registry::with_prefix("thresher");
    registry.register("http_requests", "Requests answered", metrics.requests.clone());
    registry.register("http_request_seconds", "Time to an answer", metrics.durations.clone());
    registry.register("jobs_locked", "Jobs handed to workers", metrics.jobs_locked.clone());
    registry.register("jobs_completed", "Jobs completed", metrics.jobs_completed.clone());
    registry.register("jobs_failed", "Failures that workers reported", metrics.jobs_failed.clone());
    let mut gauge = |name, help, value: u64| registry.register(name, help, ConstGauge::new(value));
    gauge("waiting_polls", "Long polls that wait", app.lobby.waiting_polls() as u64);
    gauge("open_streams", "Event streams that are open", app.lobby.open_streams() as u64);
    gauge("open_connections", "Connections that are open", app.connections.count() as u64);
    gauge("memory_used_bytes", "What counts against the budget", app.engine.memory_used());
    gauge("memory_budget_bytes", "The budget of memory", app.engine.memory_budget());
    gauge("store_up", "Whether the store answers", statistics.is_some().into());
    if let Some(now) = statistics {
        gauge("active_instances", "Root instances that have not ended", now.active_instances);
        gauge("resident_instances", "Root instances in this node's memory", now.resident_instances);
        gauge("open_tasks", "User tasks that are open", now.open_tasks);
        gauge("open_incidents", "Incidents that are open", now.open_incidents);
        gauge("buffered_messages", "Messages that await a receiver", now.buffered_messages);
    }
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &registry);
    text
}
