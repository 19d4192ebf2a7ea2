//! The task that commits. What arrives while one group is on its way forms the next.

use std::collections::{HashSet, VecDeque};

use tokio::sync::{mpsc, oneshot};

use super::database::Failure;
use super::group::{self, Group};
use super::node::Node;
use crate::{Batch, Error, ErrorKind, sql};

/// How often a group is sent before losing races counts as an outage.
const ATTEMPTS: usize = 10;

pub(super) struct Pending {
    pub(super) batch: Batch,
    pub(super) size: usize,
    pub(super) answer: oneshot::Sender<Result<(), Error>>,
}

/// Ends once the node is closing and everything accepted has its answer.
pub(super) async fn run(node: &Node, mut queue: mpsc::Receiver<Pending>) {
    let mut waiting = VecDeque::new();
    loop {
        if waiting.is_empty() {
            let first = tokio::select! {
                first = queue.recv() => first,
                () = node.closing() => {
                    queue.close();
                    queue.recv().await
                }
            };
            let Some(first) = first else { return };
            waiting.push_back(first);
        }
        let room = sql::QUEUE_LENGTH - waiting.len();
        waiting.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(room));
        let group: Vec<_> = waiting.drain(..group_length(&waiting)).collect();
        if let Err(error) = commit(node, group).await {
            // They would each wait for the same failure in turn.
            for pending in waiting.drain(..) {
                let _ = pending.answer.send(Err(error.clone()));
            }
        }
    }
}

fn group_length(waiting: &VecDeque<Pending>) -> usize {
    let fitting = sql::group_length(waiting.iter().map(|pending| pending.size));
    group::independent(waiting.iter().take(fitting).map(|pending| &pending.batch))
}

/// Answers the group. It fails where the database cannot be reached.
async fn commit(node: &Node, group: Vec<Pending>) -> Result<(), Error> {
    let own = node.membership.node();
    let outcome = send(node, own, &group).await;
    let lease_expired = matches!(outcome, Ok(None)).then(|| node.membership.lease_expired(own));
    for (number, Pending { batch, answer, .. }) in (0..).zip(group) {
        let _ = answer.send(match (&outcome, &lease_expired) {
            (Err(error), _) => Err(error.clone()),
            (Ok(Some(refused)), _) if !refused.contains(&number) => Ok(()),
            // Such a batch can be repeated soon. One under a lease of the expired node cannot.
            (_, Some(lease_expired)) if batch.lease.is_none() || batch.creates => {
                Err(lease_expired.clone())
            }
            _ => Err(Error::conflict()),
        });
    }
    match outcome {
        Err(error) if error.kind() == ErrorKind::Unavailable => Err(error),
        _ => Ok(()),
    }
}

async fn send(node: &Node, own: i32, group: &[Pending]) -> Result<Option<HashSet<i32>>, Error> {
    let group = Group::of(group.iter().map(|pending| &pending.batch));
    let mut attempts = 1;
    loop {
        match group.commit(&node.database, own).await {
            Err(failure) if failure.lost_a_race() && attempts < ATTEMPTS => attempts += 1,
            outcome => return outcome.map_err(Failure::of_change),
        }
    }
}
