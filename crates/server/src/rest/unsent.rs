//! Frees the jobs of an answer that did not reach its worker.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use futures_util::{StreamExt, stream};
use http_body::{Frame, SizeHint};
use thresher::{Engine, JobId, LockedJob, Name};

/// A connection takes the next part only when it has sent most of those before.
const PART: usize = 64 << 10;
const UNLOCKED_AT_ONCE: usize = 256;

/// Jobs that are unlocked again when this is dropped.
pub(super) struct Unsent {
    pub(super) jobs: Vec<LockedJob>,
    ids: Vec<JobId>,
    worker: Name,
    engine: Engine,
}

impl Unsent {
    pub(super) fn new(engine: &Engine, worker: &str, jobs: Vec<LockedJob>) -> Self {
        let ids = jobs.iter().map(|locked| locked.job.id).collect();
        Self { jobs, ids, worker: worker.into(), engine: engine.clone() }
    }

    /// The same body. The jobs stay locked once the connection has taken all of it.
    pub(super) fn until_sent(self, body: Body) -> Body {
        Body::new(Answer { body, rest: Bytes::new(), unsent: self })
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        if self.ids.is_empty() {
            return;
        }
        let (engine, worker) = (self.engine.clone(), self.worker.clone());
        let unlock = move |id| {
            let job = engine.job(id).by(worker.clone());
            // Where this fails, the lock runs out.
            async move { drop(job.unlock().await) }
        };
        let ids = stream::iter(std::mem::take(&mut self.ids));
        runtime.spawn(ids.map(unlock).buffer_unordered(UNLOCKED_AT_ONCE).count());
    }
}

struct Answer {
    body: Body,
    rest: Bytes,
    unsent: Unsent,
}

impl HttpBody for Answer {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if self.rest.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(context)) {
                Some(Ok(frame)) => self.rest = frame.into_data().unwrap_or_default(),
                other => return Poll::Ready(other),
            }
        }
        let length = self.rest.len().min(PART);
        let part = self.rest.split_to(length);
        if self.is_end_stream() {
            self.unsent.ids.clear();
        }
        Poll::Ready(Some(Ok(Frame::data(part))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.rest.len() as u64 + self.body.size_hint().lower())
    }
}
