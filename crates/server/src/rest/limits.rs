//! What the API refuses to take or to do.

use std::time::Duration;

/// Bytes of a JSON body.
pub(super) const BODY: usize = 64 << 20;
/// Bytes of a deployment, all its files together.
pub(super) const DEPLOYMENT: usize = 16 << 20;
/// Items in one answer.
pub(super) const PAGE: usize = 10_000;
/// The timers, fan-outs, calls or visits of one call tree that a list holds, and the receivers of
/// one message.
pub(super) const HELD: usize = 100_000;
/// The items before a page that is sorted in memory.
pub(super) const SKIPPED_IN_A_SORT: usize = 100_000;
/// External tasks that one call locks or completes.
pub(super) const BATCH: usize = 10_000;
/// Topics in one fetch.
pub(super) const TOPICS: usize = 1000;
/// The wait of a long poll, as in Camunda.
pub(super) const POLL: Duration = Duration::from_secs(1800);
/// Long polls that wait at once.
pub(super) const POLLS: usize = 512;
/// Event streams that are open at once.
pub(super) const STREAMS: usize = 64;
/// How long an answer waits for its instance to come to rest. The Modeler gives up after five.
pub(super) const REST: Duration = Duration::from_secs(3);
/// The weight of the variables in one answer.
pub(super) const ANSWER: u64 = 64 << 20;
/// Bytes of events that wait for one stream's reader.
pub(super) const STREAM_BACKLOG: usize = 4 << 20;

/// What a route's body is called, and its limit. A list that is streamed has none.
pub(super) fn of_body(route: &str) -> Option<(&'static str, usize)> {
    match route {
        "/deployment/create" => Some(("the deployment", DEPLOYMENT)),
        _ if route.ends_with("items") => None,
        _ => Some(("the body", BODY)),
    }
}

/// Conditions on variables in one search.
pub(super) const CONDITIONS: usize = 100;
