//! A request's body, with a time limit.

use std::future::ready;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use futures_util::TryStreamExt;
use http_body::{Frame, SizeHint};

use super::transfer::TransferTimer;

/// How long a client may go on sending a body that no route wants.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct RequestBody {
    body: Body,
    timer: TransferTimer,
}

impl RequestBody {
    pub(super) fn new(body: Body) -> Self {
        Self { body, timer: TransferTimer::new() }
    }
}

impl HttpBody for RequestBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) else {
            return self.timer.poll_expired(context).map(|cause| {
                self.body = Body::empty();
                Some(Err(axum::Error::new(cause)))
            });
        };
        let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
        self.timer.record_progress(data.map_or(0, Bytes::len));
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Reads off what a route left unread. Otherwise the connection is closed unannounced: a client
/// that is still sending never sees why it was refused, and one that keeps connections loses its
/// next request.
impl Drop for RequestBody {
    fn drop(&mut self) {
        if !self.body.is_end_stream() {
            let rest = std::mem::take(&mut self.body).into_data_stream();
            let reading = rest.try_for_each(|_| ready(Ok(())));
            tokio::spawn(async { tokio::time::timeout(DISCARD_TIMEOUT, reading).await });
        }
    }
}
