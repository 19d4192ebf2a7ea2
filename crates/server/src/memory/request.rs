//! Reading a body as far as there is room for it.

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use futures_util::TryStreamExt;
use thresher::{Engine, Reservation, Value};

use super::SMALL;

/// Why a body was not taken.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error("{what} is larger than the limit of {} MiB", limit >> 20)]
    TooLarge { what: &'static str, limit: usize },
    #[error(
        "reading this would take about {} MiB, and the server's budget of memory is {} MiB; \
         send a long list as JSON Lines, to a route that ends in `items`",
        needed >> 20, budget >> 20
    )]
    OverBudget { needed: u64, budget: u64 },
    #[error("the body cannot be read: {0}")]
    Broken(#[from] axum::Error),
    #[error(transparent)]
    NoRoom(#[from] thresher::Error),
}

impl BodyError {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge { .. } | Self::OverBudget { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Broken(_) => StatusCode::BAD_REQUEST,
            Self::NoRoom(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

/// The request with its body in memory, and the room for that and for what is parsed from it.
pub(crate) async fn receive(
    engine: &Engine,
    request: Request,
    what: &'static str,
    limit: usize,
) -> Result<(Request, Vec<Reservation>), BodyError> {
    let size = request.body().size_hint();
    // A small one is read here too, since the multipart parser can take a body that arrives between
    // two of its polls for one that is cut short.
    if size.upper() == Some(0) {
        return Ok((request, Vec::new()));
    }
    let check = |length: u64| match engine.memory_budget() {
        _ if length > limit as u64 => Err(BodyError::TooLarge { what, limit }),
        budget if length * COPIES > budget => {
            Err(BodyError::OverBudget { needed: length * COPIES, budget })
        }
        _ => Ok(()),
    };
    check(size.lower())?;
    let most = size.upper().map_or(limit, |most| most as usize);
    let (head, body) = request.into_parts();
    let (mut chunks, mut bytes, mut held) = (body.into_data_stream(), Vec::new(), Vec::new());
    while let Some(chunk) = chunks.try_next().await? {
        let length = bytes.len() + chunk.len();
        check(length as u64)?;
        // Room is taken as bytes arrive, so a length that is only announced holds none.
        if length > bytes.capacity().max(SMALL) {
            let capacity = (length + length / 2).min(most).max(length);
            held.push(engine.reserve_memory((capacity - bytes.capacity()) as u64).await?);
            bytes.reserve_exact(capacity - bytes.len());
        }
        bytes.extend_from_slice(&chunk);
    }
    let (bytes, room) = reserve_for_parsing(engine, bytes).await?;
    held.extend(room);
    Ok((Request::from_parts(head, Body::from(bytes)), held))
}

/// A text is held as it came, without its escapes, and as a value.
const COPIES: u64 = 3;

/// Waits for the room that the values in a JSON text will take.
pub(crate) async fn reserve_for_parsing(
    engine: &Engine,
    text: Vec<u8>,
) -> Result<(Vec<u8>, Option<Reservation>), BodyError> {
    if text.len() <= SMALL {
        return Ok((text, None));
    }
    let measured = tokio::task::spawn_blocking(move || (parsed_size(&text), text)).await;
    let (parsed, text) = measured.map_err(axum::Error::new)?;
    let (needed, budget) = (parsed + text.len() as u64, engine.memory_budget());
    if needed > budget {
        return Err(BodyError::OverBudget { needed, budget });
    }
    Ok((text, Some(engine.reserve_memory(parsed).await?)))
}

/// Signs inside strings count too, since a `Json` variable is sent as one.
fn parsed_size(text: &[u8]) -> u64 {
    let values = text.iter().map(|byte| match byte {
        b',' | b':' => 1,
        b'[' | b'{' => 3,
        _ => 0,
    });
    values.sum::<u64>() * size_of::<Value>() as u64 + (COPIES - 1) * text.len() as u64
}
