//! What one node asks of another, from both ends.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use thresher_runtime::InstanceId;
use thresher_store::{Call, NodeId};

use super::read_catalog;
use crate::activity::Presence;
use crate::actor::{self, Miss};
use crate::request::{self, Request};
use crate::rows::{decode, encode};
use crate::shared::Shared;
use crate::{Error, ErrorKind, post};

/// How long a change of the catalog waits for a node that is silent.
const CATALOG_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
enum Matter {
    /// A [`Request`] by its name, for an instance that the callee owns.
    Instance {
        root: InstanceId,
        request: String,
        #[serde(with = "serde_bytes")]
        body: Vec<u8>,
    },
    /// The callee is to read the deployments and data stores again.
    Catalog,
    /// The callee is the postman, and is to make a round.
    Round,
}

#[derive(Serialize, Deserialize)]
enum Verdict<A> {
    Answered(A),
    Failed(Error),
    /// The commit was refused.
    Conflict,
    /// Nothing was done, and the matter may now be another node's.
    Moved,
}

async fn call<A: DeserializeOwned>(
    shared: &Shared,
    node: NodeId,
    matter: Matter,
) -> Result<A, Miss> {
    let cluster = shared.store.cluster().ok_or(Miss::Again)?;
    let reply = match cluster.call(node, encode(&matter)).await.map_err(Miss::from) {
        Err(Miss::Conflict) => return Err(Miss::Again),
        reply => reply?,
    };
    match decode(&reply, || "another node's reply".to_owned())? {
        Verdict::Answered(answer) => Ok(answer),
        Verdict::Failed(error) => Err(Miss::Failed(error)),
        Verdict::Conflict => Err(Miss::Conflict),
        Verdict::Moved => Err(Miss::Again),
    }
}

pub(crate) async fn forward<R: Request>(
    shared: &Shared,
    node: NodeId,
    root: InstanceId,
    request: &R,
) -> Result<R::Answer, Miss> {
    let matter = Matter::Instance { root, request: R::NAME.to_owned(), body: encode(request) };
    call(shared, node, matter).await.map_err(|miss| match miss {
        Miss::Failed(error) if !R::WRITES && error.kind() == ErrorKind::Uncertain => Miss::Again,
        other => other,
    })
}

/// Has the other nodes read a change of the catalog before anyone is told of it. Their instances
/// call processes and read data stores without asking the store.
pub(crate) async fn share_catalog(shared: &Shared) {
    let Some(cluster) = shared.store.cluster() else { return };
    // The change is stored, and a node that misses it now finds it at its next survey.
    let peers = cluster.peers().await.unwrap_or_default();
    let calls = peers.into_iter().map(|node| call::<()>(shared, node, Matter::Catalog));
    drop(tokio::time::timeout(CATALOG_PATIENCE, join_all(calls)).await);
}

/// Returns false where the node is no longer the postman, or has died on its round.
pub(crate) async fn await_round(shared: &Shared, postman: NodeId) -> bool {
    match call(shared, postman, Matter::Round).await {
        Ok(()) => true,
        Err(Miss::Failed(error)) => error.kind() != ErrorKind::Uncertain,
        Err(_) => false,
    }
}

pub(super) async fn listen(shared: &Arc<Shared>) {
    while let Some(cluster) = shared.store.cluster()
        && let calls = cluster.next_calls().await
        && !calls.is_empty()
    {
        for call in calls {
            tokio::spawn(serve(shared.clone(), call, shared.activity.enter_quietly()));
        }
    }
}

/// The presence keeps the store open until the reply is on its way.
async fn serve(shared: Arc<Shared>, call: Call, _presence: Presence) {
    let reply = match decode(&call.request, String::new) {
        Ok(Matter::Instance { root, request, body }) => {
            match request::serve(&shared, &request, root, &body) {
                Some(work) => work.await,
                None => not_understood(),
            }
        }
        Ok(Matter::Catalog) => {
            encode(&read_catalog(&shared).await.map_or_else(Verdict::Failed, Verdict::Answered))
        }
        Ok(Matter::Round) => {
            let is_done = post::make_round(&shared).await.is_none() && !shared.lifetime.is_over();
            encode(&if is_done { Verdict::Answered(()) } else { Verdict::Moved })
        }
        Err(_) => not_understood(),
    };
    if let Some(cluster) = shared.store.cluster() {
        cluster.reply(call.ticket, reply).await;
    }
}

pub(crate) async fn answer<R: Request>(
    shared: &Arc<Shared>,
    root: InstanceId,
    request: &[u8],
) -> Vec<u8> {
    let Ok(request) = decode::<R>(request, String::new) else { return not_understood() };
    let is_for_successor =
        |error: &Error| error.kind() == ErrorKind::Unavailable && shared.lifetime.is_over();
    encode(&match actor::send(shared, root, request).await {
        Ok(answer) => Verdict::Answered(answer),
        Err(Miss::Failed(error)) if !is_for_successor(&error) => Verdict::Failed(error),
        Err(Miss::Conflict) => Verdict::Conflict,
        Err(_) => Verdict::Moved,
    })
}

fn not_understood() -> Vec<u8> {
    let cause = "the instance's owner runs another release, and does not know the request";
    encode(&Verdict::<()>::Failed(ErrorKind::Unavailable.because(cause)))
}
