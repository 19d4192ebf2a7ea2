//! Writing large answers off the serving threads, and counting them until they are sent.

use std::io::{self, Write};
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::Serialize;
use thresher::{Engine, Reservation};

use super::SMALL;

/// Writes a body, as often as it is called.
type Writer = dyn Fn(&mut dyn Write) -> io::Result<()> + Send + Sync;

/// A body that is too large to be written on the spot. It travels in the response's extensions.
#[derive(Clone)]
struct Unwritten(Arc<Writer>);

/// An answer in JSON.
pub(crate) struct Json<T>(pub(crate) T);

impl<T: Serialize + Send + Sync + 'static> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        respond("application/json", Arc::new(move |to| Ok(serde_json::to_writer(to, &self.0)?)))
    }
}

/// Never under a file's own type: a browser would run an HTML file as one of the console's pages.
pub(crate) fn binary(content: thresher::data::Bytes) -> Response {
    respond("application/octet-stream", Arc::new(move |to| to.write_all(&content)))
}

fn respond(kind: &'static str, write: Arc<Writer>) -> Response {
    let mut small = SmallBuffer(Vec::new());
    match write(&mut small) {
        Ok(()) => ([(CONTENT_TYPE, kind)], small.0).into_response(),
        Err(_) => ([(CONTENT_TYPE, kind)], Extension(Unwritten(write)), ()).into_response(),
    }
}

/// Refuses to grow past [`SMALL`].
struct SmallBuffer(Vec<u8>);

impl Write for SmallBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > SMALL {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Length(usize);

impl Write for Length {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Bytes that count until the connection lets go of them.
struct Counted {
    bytes: Vec<u8>,
    _room: Reservation,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// With `may_refuse` it waits for room, and fails as [`io::ErrorKind::OutOfMemory`] without any.
async fn encode(engine: &Engine, write: Arc<Writer>, may_refuse: bool) -> io::Result<Bytes> {
    let (measure, mut length) = (Arc::clone(&write), Length(0));
    let length = tokio::task::spawn_blocking(move || measure(&mut length).map(|()| length.0));
    let length = length.await??;
    let no_room = |cause| io::Error::new(io::ErrorKind::OutOfMemory, cause);
    let room = match may_refuse {
        true => engine.reserve_memory(length as u64).await.map_err(no_room)?,
        false => engine.count_memory(length as u64),
    };
    let fill = move || {
        let mut bytes = Vec::with_capacity(length);
        write(&mut bytes).map(|()| Bytes::from_owner(Counted { bytes, _room: room }))
    };
    tokio::task::spawn_blocking(fill).await?
}

/// The response with its body written.
pub(crate) async fn written(
    engine: &Engine,
    mut response: Response,
    may_refuse: bool,
) -> io::Result<Response> {
    if let Some(Unwritten(write)) = response.extensions_mut().remove() {
        let bytes = encode(engine, write, may_refuse).await?;
        response.headers_mut().insert(CONTENT_LENGTH, bytes.len().into());
        *response.body_mut() = bytes.into();
    }
    Ok(response)
}

/// The answer to a change is never refused, since its caller would make the change again.
pub(crate) async fn finish_answers<R: From<(StatusCode, String)> + IntoResponse>(
    State(engine): State<Engine>,
    request: Request,
    next: Next,
) -> Result<Response, R> {
    let may_refuse = request.method().is_safe();
    written(&engine, next.run(request).await, may_refuse).await.map_err(|cause| {
        let status = match cause.kind() {
            io::ErrorKind::OutOfMemory => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, cause.to_string()).into()
    })
}

/// One item on each line. A failure breaks the connection off, so that no part passes for the whole.
pub(crate) fn json_lines<T: Serialize + Send + Sync + 'static>(
    engine: &Engine,
    pages: impl Stream<Item = io::Result<Vec<T>>> + Send + 'static,
) -> Response {
    let chunks = encode_pages(engine, pages, |_| "", "\n");
    ([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(chunks)).into_response()
}

/// The same as one array.
pub(crate) fn json_array<T: Serialize + Send + Sync + 'static>(
    engine: &Engine,
    pages: impl Stream<Item = io::Result<Vec<T>>> + Send + 'static,
) -> Response {
    let sign = |sign: &'static str| stream::iter([Ok(Bytes::from(sign))]);
    let items = encode_pages(engine, pages, |is_first| if is_first { "" } else { "," }, "");
    let chunks = sign("[").chain(items).chain(sign("]"));
    ([(CONTENT_TYPE, "application/json")], Body::from_stream(chunks)).into_response()
}

fn encode_pages<T: Serialize + Send + Sync + 'static, P>(
    engine: &Engine,
    pages: P,
    before: fn(bool) -> &'static str,
    after: &'static str,
) -> impl Stream<Item = io::Result<Bytes>> + Send + use<T, P>
where
    P: Stream<Item = io::Result<Vec<T>>> + Send + 'static,
{
    let start = (engine.clone(), pages.boxed(), true);
    let chunks = stream::try_unfold(start, move |(engine, mut pages, is_first)| async move {
        // A stream that has begun slows down where memory is short, and does not fail.
        while engine.reserve_memory(0).await.is_err() {}
        let Some(page) = pages.try_next().await? else { return Ok(None) };
        let write = move |to: &mut dyn Write| {
            page.iter().enumerate().try_for_each(|(position, item)| {
                to.write_all(before(is_first && position == 0).as_bytes())?;
                serde_json::to_writer(&mut *to, item)?;
                to.write_all(after.as_bytes())
            })
        };
        Ok(Some((encode(&engine, Arc::new(write), false).await?, (engine, pages, false))))
    });
    chunks.inspect_err(|cause: &io::Error| tracing::warn!(%cause, "a stream was broken off"))
}
