//! Telling of failed attempts as they happen, without flooding standard error.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::output::{self, one_line};

/// After this many, failures are summarized.
const SHOWN_ONE_BY_ONE: u64 = 10;
const SUMMARY_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(crate) struct FailureLog(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    count: u64,
    /// The latest failure, unless it has been shown.
    unshown: Option<String>,
}

impl FailureLog {
    pub(crate) fn record(&self, job: &str, cause: &str) {
        let (mut state, cause) = (self.0.lock(), one_line(cause));
        state.count += 1;
        match state.count {
            ..=SHOWN_ONE_BY_ONE => output::warning(format_args!("{job} failed: {cause}")),
            _ => state.unshown = Some(format!("{job}: {cause}")),
        }
    }

    pub(super) fn summarize(&self) {
        let mut state = self.0.lock();
        if let Some(latest) = state.unshown.take() {
            let count = state.count;
            output::warning(format_args!("{count} attempts have failed; the latest is {latest}"));
        }
    }

    pub(super) async fn summarize_periodically(&self) -> Infallible {
        loop {
            tokio::time::sleep(SUMMARY_INTERVAL).await;
            self.summarize();
        }
    }
}
