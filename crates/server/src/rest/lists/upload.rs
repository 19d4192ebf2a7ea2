//! Turns a body of JSON Lines into a list in the store.

use axum::body::Body;
use futures_util::TryStreamExt;
use thresher::data::json;
use thresher::{Engine, ErrorKind, ListUpload, Value};

use crate::memory::{self, BodyError};
use crate::rest::limits;
use crate::rest::problem::{Problem, Result};

/// How many bytes of lines are parsed at a time.
const BATCH: usize = 256 << 10;

/// Hands the list to `take` once every line has been read. Whatever fails, no list stays behind
/// that an instance does not hold.
pub(super) async fn give<T>(
    engine: &Engine,
    body: Body,
    take: impl AsyncFnOnce(Value) -> Result<T>,
) -> Result<T> {
    let mut upload = Upload { engine, list: engine.new_list(), lines_read: 0 };
    // What cannot be deleted now expires, and the caller needs the first cause.
    if let Err(problem) = upload.read(body).await {
        drop(upload.list.discard().await);
        return Err(problem);
    }
    let list = upload.list.finish().await?;
    let taken = take(list.clone()).await;
    if taken.is_err() {
        drop(engine.discard_list(&list).await);
    }
    taken
}

struct Upload<'a> {
    engine: &'a Engine,
    list: ListUpload,
    lines_read: u64,
}

impl Upload<'_> {
    async fn read(&mut self, body: Body) -> Result<()> {
        let (mut chunks, mut pending, mut room) = (body.into_data_stream(), Vec::new(), Vec::new());
        while let Some(chunk) = chunks.try_next().await.map_err(BodyError::from)? {
            room.push(self.engine.reserve_memory(chunk.len() as u64).await?);
            let last_break = chunk.iter().rposition(|byte| *byte == b'\n');
            let line_end = last_break.map(|position| pending.len() + position + 1);
            pending.extend_from_slice(&chunk);
            if let Some(end) = line_end.filter(|end| *end >= BATCH) {
                let rest = pending.split_off(end);
                self.add(std::mem::replace(&mut pending, rest)).await?;
                room.clear();
            } else if pending.len() > limits::BODY + BATCH {
                let before = pending.iter().take(BATCH).filter(|byte| **byte == b'\n').count();
                let line = format!("line {}", self.lines_read + before as u64 + 1);
                return Err(Problem::too_large(&line, limits::BODY));
            }
        }
        self.add(pending).await
    }

    /// Adds whole lines.
    async fn add(&mut self, text: Vec<u8>) -> Result<()> {
        let (text, _room) = memory::reserve_for_parsing(self.engine, text).await?;
        let before = self.lines_read;
        let items = tokio::task::spawn_blocking(move || parse_lines(&text, before)).await??;
        for item in items {
            self.lines_read += 1;
            let Some(item) = item else { continue };
            self.list.push(item).await.map_err(|error| match error.kind() {
                ErrorKind::Invalid => {
                    Problem::invalid(format!("line {}: {error}", self.lines_read))
                }
                _ => error.into(),
            })?;
        }
        Ok(())
    }
}

/// An item for each line, and `None` for a blank one.
fn parse_lines(text: &[u8], lines_before: u64) -> Result<Vec<Option<Value>>> {
    let parse = |(line, number): (&[u8], u64)| {
        let refusal = |cause| Problem::invalid(format!("line {number}{cause}; nothing was stored"));
        let line = std::str::from_utf8(line).map_err(|_| refusal(" is not UTF-8".to_owned()))?;
        let line = line.strip_prefix('\u{feff}').unwrap_or(line).trim_ascii_end();
        let item = (!line.is_empty()).then(|| json::parse(line)).transpose();
        item.map_err(|it| refusal(format!(", column {}: {}", it.column(), it.message())))
    };
    text.split_inclusive(|byte| *byte == b'\n').zip(lines_before + 1..).map(parse).collect()
}
