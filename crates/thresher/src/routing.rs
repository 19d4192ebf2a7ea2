//! Takes a request to its instance, on whichever node that is.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use thresher_runtime::InstanceId;
use thresher_store::ClusterNodeId;
use tracing::Instrument;

use crate::actor::Actors;
use crate::error::{ErrorKind, RequestError, Result};
use crate::peers;
use crate::request::Forwardable;
use crate::storage::Storage;

/// How often a request is made again after its instance was found to have another owner.
const ATTEMPTS: usize = 16;

/// Answers once the request's effect is committed.
///
/// It is boxed, or the compiler would check all that is below it for each caller's future.
pub(crate) fn ask<R: Forwardable>(
    actors: &Arc<Actors>,
    root: InstanceId,
    request: R,
) -> BoxFuture<'_, Result<R::Answer>> {
    Box::pin(route(actors, root, request))
}

async fn route<R: Forwardable>(
    actors: &Arc<Actors>,
    root: InstanceId,
    request: R,
) -> Result<R::Answer> {
    let span = tracing::debug_span!("request", %root, kind = std::any::type_name::<R>());
    if actors.storage.is_read_only() {
        if R::WRITES {
            return Err(ErrorKind::Unusable.because("the store was opened for reading only"));
        }
        return Box::pin(actors.ask_committed(root, request).instrument(span)).await;
    }
    let (number, _) = root.numbers();
    for _ in 0..ATTEMPTS {
        let answer = match actors.storage.cluster().and_then(|_| actors.owners.get(number)) {
            Some(owner) => Err(RequestError::OwnedBy(owner)),
            None => actors.send(root, request.clone()).instrument(span.clone()).await,
        };
        let answer = match answer {
            Err(RequestError::OwnedBy(owner)) => {
                let forwarded = forward(&actors.storage, owner, root, request.clone());
                let answer = Box::pin(forwarded.instrument(span.clone())).await;
                answer.inspect_err(|_| actors.owners.forget(number))
            }
            local => local,
        };
        match answer {
            Ok(answer) => return Ok(answer),
            Err(RequestError::Failed(error)) => return Err(error),
            Err(RequestError::Conflict) if !request.may_repeat() => break,
            Err(RequestError::Conflict | RequestError::NotAttempted | RequestError::OwnedBy(_)) => {
            }
        }
    }
    Err(ErrorKind::Unavailable.because(format!("instance {root} is changing owners; try again")))
}

pub(crate) async fn forward<R: Forwardable>(
    storage: &Storage,
    owner: ClusterNodeId,
    root: InstanceId,
    request: R,
) -> Result<R::Answer, RequestError> {
    let reply = peers::call(storage, owner, request.encode_for(root)?).await;
    match reply.and_then(|reply| R::decode_reply(&reply)) {
        Err(RequestError::Failed(error)) if !R::WRITES && error.kind() == ErrorKind::Uncertain => {
            Err(RequestError::NotAttempted)
        }
        answer => answer,
    }
}
