//! The end of what a process writes to a pipe.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// How much a failure quotes.
const QUOTED_BYTES: usize = 800;

/// At least this much of the end is kept.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub(crate) struct Tail(Vec<u8>);

impl Tail {
    pub(super) async fn read_from(&mut self, mut pipe: impl AsyncRead + Unpin) {
        while pipe.read_buf(&mut self.0).await.is_ok_and(|bytes| bytes > 0) {
            if self.0.len() > 2 * KEPT_BYTES {
                self.0.drain(..self.0.len() - KEPT_BYTES);
            }
        }
    }

    /// Also hands on the lines as they come.
    pub(super) async fn pass_on(&mut self, pipe: impl AsyncRead + Unpin, relay: impl Fn(&[u8])) {
        let mut pipe = BufReader::new(pipe);
        loop {
            self.0.drain(..self.0.len().saturating_sub(QUOTED_BYTES + 1));
            let (start, mut line) = (self.0.len(), (&mut pipe).take(KEPT_BYTES as u64));
            if !line.read_until(b'\n', &mut self.0).await.is_ok_and(|bytes| bytes > 0) {
                return;
            }
            relay(&self.0[start..]);
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// A failure's message, followed by the last lines.
    pub(super) fn quoted_after(&self, message: String) -> String {
        let (before, end) = self.0.split_at(self.0.len().saturating_sub(QUOTED_BYTES));
        let ellipsis = if before.is_empty() { "" } else { "…" };
        match String::from_utf8_lossy(end).trim() {
            "" => message,
            cause => format!("{message}: {ellipsis}{cause}"),
        }
    }
}
