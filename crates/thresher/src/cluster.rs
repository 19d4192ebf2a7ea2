//! An engine's part as one node of several: answering the others, and noticing what they left.

use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt};
use serde::Serialize;
use thresher_runtime::InstanceId;
use thresher_store::{Call, Cluster, Hint};

use crate::actor::Actors;
use crate::error::{ErrorKind, RequestError, Result};
use crate::idle::{TaskState, TrackedTask};
use crate::outbox::Dispatcher;
use crate::peers::{POLL, PeerReply, PeerRequest};
use crate::request::{AnyRequest, Request, RequestVisitor};
use crate::tables::{decode, encode};

/// At every so many polls it also looks for what a node stored, but died before it could tell.
const POLLS_TO_A_REFRESH: u64 = 10;

/// Attends to the other nodes. It never counts as busy.
pub(crate) async fn run(actors: Arc<Actors>, dispatcher: Arc<Dispatcher>, _task: TrackedTask) {
    let Some(cluster) = actors.storage.cluster() else { return };
    let calls = async {
        while let calls = cluster.next_calls().await
            && !calls.is_empty()
        {
            for call in calls {
                let task = actors.idle.track(TaskState::Idle);
                tokio::spawn(serve(actors.clone(), dispatcher.clone(), call, task));
            }
        }
    };
    let hints = async {
        while let Some(hint) = cluster.next_hint().await {
            follow_hint(&actors, hint);
        }
    };
    tokio::join!(calls, hints, poll(&actors, cluster));
}

async fn poll(actors: &Actors, cluster: &dyn Cluster) {
    let mut id = cluster.id();
    for count in 1.. {
        tokio::time::sleep(POLL).await;
        let has_rejoined = std::mem::replace(&mut id, cluster.id()) != id;
        if has_rejoined {
            // One that only waits would never learn that its instance has gone on elsewhere.
            actors.registry.wake_all();
        }
        actors.notifier.wakeups.ring();
        follow_hint(actors, Hint::Outbox);
        if has_rejoined || count % POLLS_TO_A_REFRESH == 0 {
            actors.notifier.jobs.wake_all();
            actors.notifier.loose_lists.ring();
            actors.notifier.batches.ring();
            actors.notifier.retention.ring();
            // Where the store is away, the next refresh tries again.
            drop(actors.catalog.refresh_all().await);
        }
    }
}

fn follow_hint(actors: &Actors, hint: Hint) {
    match hint {
        Hint::Jobs(bucket) => actors.notifier.jobs.wake(bucket),
        Hint::All => {
            actors.notifier.jobs.wake_all();
            follow_hint(actors, Hint::Outbox);
        }
        Hint::Outbox if actors.settings.on_demand => {}
        Hint::Outbox => actors.notifier.outbox.ring(),
    }
}

/// The tracked task keeps the store open until the reply is on its way.
async fn serve(actors: Arc<Actors>, dispatcher: Arc<Dispatcher>, call: Call, _task: TrackedTask) {
    let reply = match decode(&call.request, String::new) {
        Ok(PeerRequest::Instance(root, request)) => {
            AnyRequest::accept(request, Answer(&actors, root)).await
        }
        Ok(PeerRequest::RefreshCatalog) => {
            encode_reply(&actors, actors.catalog.refresh_all().await.map_err(Into::into))
        }
        Ok(PeerRequest::FlushOutbox) => {
            let is_done = dispatcher.dispatch().await.is_none() && !actors.shutdown.is_cancelled();
            encode_reply(&actors, is_done.then_some(()).ok_or(RequestError::NotAttempted))
        }
        Err(_) => {
            let cause = "the instance's owner runs another release, and does not know the request";
            encode(&PeerReply::<()>::Failed(ErrorKind::Unavailable.because(cause)))
        }
    };
    let reply = reply.or_else(|error| encode(&PeerReply::<()>::Failed(error)));
    if let (Some(cluster), Ok(reply)) = (actors.storage.cluster(), reply) {
        cluster.reply(call.ticket, reply).await;
    }
}

struct Answer<'a>(&'a Arc<Actors>, InstanceId);

impl<'a> RequestVisitor<BoxFuture<'a, Result<Vec<u8>>>> for Answer<'a> {
    fn visit<R: Request>(self, request: R) -> BoxFuture<'a, Result<Vec<u8>>> {
        let Self(actors, root) = self;
        actors.send(root, request).map(|answer| encode_reply(actors, answer)).boxed()
    }
}

fn encode_reply(actors: &Actors, answer: Result<impl Serialize, RequestError>) -> Result<Vec<u8>> {
    encode(&match answer {
        Ok(answer) => PeerReply::Answered(answer),
        // What a stopping node did not get to is for the next owner.
        Err(RequestError::Failed(error))
            if error.kind() != ErrorKind::Unavailable || !actors.shutdown.is_cancelled() =>
        {
            PeerReply::Failed(error)
        }
        Err(RequestError::Conflict) => PeerReply::Conflict,
        Err(_) => PeerReply::Moved,
    })
}
