//! The time that a client gets to send a body or to read an answer.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

/// The longest wait for a client, and the rate at which its bytes earn that time back.
pub(super) const MAX_STALL: Duration = Duration::from_secs(30);
const MIN_BYTES_PER_SECOND: u32 = 4096;

/// Runs out where a client stalls, and also where it only trickles.
pub(super) struct TransferTimer {
    left: Duration,
    waiting: Option<Pin<Box<Sleep>>>,
}

impl TransferTimer {
    pub(super) fn new() -> Self {
        Self { left: MAX_STALL, waiting: None }
    }

    /// Counts the time from now until the next progress, and is ready once there is none left.
    pub(super) fn poll_expired(&mut self, context: &mut Context<'_>) -> Poll<io::Error> {
        let waiting = self.waiting.get_or_insert_with(|| Box::pin(sleep(self.left)));
        ready!(waiting.as_mut().poll(context));
        let cause = format!(
            "the client stalled for {MAX_STALL:?}, or stayed under {MIN_BYTES_PER_SECOND} bytes a second"
        );
        Poll::Ready(io::Error::new(io::ErrorKind::TimedOut, cause))
    }

    pub(super) fn record_progress(&mut self, bytes: usize) {
        if let Some(waiting) = self.waiting.take() {
            self.left = waiting.deadline().saturating_duration_since(Instant::now());
        }
        let earned = Duration::from_secs(bytes as u64) / MIN_BYTES_PER_SECOND;
        self.left = MAX_STALL.min(self.left + earned);
    }
}

/// A stream whose writes fail where the other end does not keep reading.
pub(super) struct TimedWrites<S> {
    stream: S,
    timer: TransferTimer,
}

impl<S> TimedWrites<S> {
    pub(super) fn new(stream: S) -> Self {
        Self { stream, timer: TransferTimer::new() }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for TimedWrites<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for TimedWrites<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match Pin::new(&mut self.stream).poll_write_vectored(context, slices) {
            Poll::Ready(written) => {
                Poll::Ready(written.inspect(|it| self.timer.record_progress(*it)))
            }
            Poll::Pending => self.timer.poll_expired(context).map(Err),
        }
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
