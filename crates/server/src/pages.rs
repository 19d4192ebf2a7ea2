//! Lists and rows, read a page at a time for as long as their reader has access.

use std::io;

use futures_util::{Stream, stream};
use thresher::{Engine, Value};

use crate::access::Identity;

/// The pages that `read` gives from a position on, up to the first empty one.
pub(crate) fn read_from<T, F, R>(
    reader: &Identity,
    first: u64,
    read: R,
) -> impl Stream<Item = io::Result<Vec<T>>> + Send + use<T, F, R>
where
    F: Future<Output = thresher::Result<Vec<T>>> + Send,
    R: Fn(u64) -> F + Send,
{
    let reader = reader.clone();
    stream::try_unfold(first, move |position| {
        let (is_revoked, page) = (reader.is_revoked(), read(position));
        async move {
            if is_revoked {
                return Err(io::Error::other("the account was removed or changed"));
            }
            let page = page.await.map_err(io::Error::other)?;
            let next = position.saturating_add(page.len() as u64);
            Ok((!page.is_empty()).then_some((page, next)))
        }
    })
}

/// The items of a list, whether it is in memory or in the store.
pub(crate) fn of_list(
    engine: &Engine,
    reader: &Identity,
    list: Value,
    first: u64,
) -> impl Stream<Item = io::Result<Vec<Value>>> + Send + use<> {
    let engine = engine.clone();
    read_from(reader, first, move |index| {
        let (engine, list) = (engine.clone(), list.clone());
        async move { engine.read_list(&list, index).await }
    })
}
