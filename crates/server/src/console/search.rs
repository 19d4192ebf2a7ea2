//! What the console's searches have in common.

use thresher::data::json;
use thresher::{Cursor, Engine, Page, Paging, Value};

use super::page::Result;
use crate::untyped::occurs;

/// The most items that one request looks through for a part of a text, which no index finds.
const EXAMINED: usize = 20_000;

/// A page of a list. With `next` and few items, the search has paused and can go on.
pub(super) struct Found<T> {
    pub(super) items: Vec<T>,
    pub(super) next: Option<Cursor>,
    pub(super) damaged: Vec<thresher::Error>,
}

/// Reads pages until about `rows` items are kept.
pub(super) async fn scan<T, P, K>(
    first: Paging,
    rows: usize,
    read: impl Fn(Paging) -> P,
    keep: impl Fn(T) -> K,
) -> Result<Found<T>>
where
    P: Future<Output = thresher::Result<Page<T>>>,
    K: Future<Output = Result<Option<T>>>,
{
    let (mut found, mut paging) =
        (Found { items: Vec::new(), next: None, damaged: Vec::new() }, first);
    for _ in 0..EXAMINED / rows {
        let page = read(paging).await?;
        for item in page.items {
            found.items.extend(keep(item).await?);
        }
        found.damaged.extend(page.damaged);
        (found.next, paging) = (page.next, paging.after(page.next));
        if found.next.is_none() || found.items.len() >= rows {
            break;
        }
        tokio::task::yield_now().await;
    }
    Ok(found)
}

pub(super) fn contains(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}

/// What was typed as a variable's value, which has no kind.
pub(super) enum Typed {
    /// Only this is found, as JSON or as plain text, and so an index answers.
    Exactly(Value),
    Either(Value, Value),
}

impl Typed {
    pub(super) async fn read(engine: &Engine, name: &str, text: &str) -> Result<Self> {
        let plain = Value::from(text);
        let Ok(parsed) = json::parse(text) else { return Ok(Self::Exactly(plain)) };
        Ok(match (occurs(engine, name, &plain).await?, occurs(engine, name, &parsed).await?) {
            (true, true) => Self::Either(plain, parsed),
            (true, false) => Self::Exactly(plain),
            (false, _) => Self::Exactly(parsed),
        })
    }
}
