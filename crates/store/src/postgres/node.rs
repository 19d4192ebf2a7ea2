//! A store that writes: a member of the cluster, with the tasks that work for it.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot, watch};

use super::committer::{self, Pending};
use super::database::{Database, Parameters};
use super::exchange::{Exchange, ExchangeCommand, Inbox};
use super::membership::{self, Membership};
use super::notifications::Notifications;
use super::thread::Thread;
use crate::limits::{MAX_BATCH, checked_length};
use crate::{Batch, Call, Cluster, ClusterNodeId, Error, Hint, Lease, sql};

/// The fence, the owner unless it is this node or has left, and whether each of the two is live.
const OWNERSHIP: &str = "
    SELECT fence, (SELECT n.id FROM nodes n WHERE n.id = owner AND n.id <> $2),
        is_live(owner), is_live($2)
    FROM instances WHERE id = $1";

/// Waits for a commit under the old fence that is on its way.
const CLAIM: &str = "
    UPDATE instances SET fence = fence + 1, owner = $3 WHERE id = $1 AND fence = $2
    RETURNING fence";

const RELEASE: &str =
    "UPDATE instances SET owner = $4::bigint WHERE id = $1 AND fence = $2 AND owner = $3";

const PEERS: &str = "SELECT id::bigint FROM nodes WHERE id <> $1 AND expires > clock_timestamp()";

const ACQUIRABLE: &str = "
    SELECT wanted FROM unnest($2::bigint[]) wanted
    WHERE (SELECT owner <> $1 AND is_live(owner) FROM instances WHERE id = wanted) IS NOT true";

pub(super) enum Claim {
    Won(Lease),
    Lost(ClusterNodeId),
    Unknown,
}

/// What a node's tasks share.
pub(super) struct Node {
    pub(super) database: Arc<Database>,
    pub(super) membership: Membership,
    pub(super) notifications: Arc<Notifications>,
    is_closing: watch::Receiver<bool>,
}

impl Node {
    /// Resolves once the store is closed or dropped.
    pub(super) async fn closing(&self) {
        let _ = self.is_closing.clone().wait_for(|is_closing| *is_closing).await;
    }

    /// Looks before it locks, so that asking after an instance never holds up its owner.
    pub(super) async fn claim(&self, instance: u64) -> Result<Claim, Error> {
        let (database, id) = (&self.database, instance.cast_signed());
        loop {
            let own = self.membership.node();
            let Some(row) = database.query(OWNERSHIP, &[&id, &own]).await?.pop() else {
                return Ok(Claim::Unknown);
            };
            let fence: i64 = database.column(&row, 0)?;
            let other: Option<i32> = database.column(&row, 1)?;
            match (other, database.column(&row, 2)?, database.column(&row, 3)?) {
                (Some(other), true, _) => return Ok(Claim::Lost(node_id(other))),
                (_, _, false) => return Err(self.membership.lease_expired(own)),
                (Some(_), false, _) => membership::evict(database).await?,
                (None, ..) => {
                    if let Some(raised) = database.value(CLAIM, &[&id, &fence, &own]).await? {
                        let fence = i64::cast_unsigned(raised);
                        return Ok(Claim::Won(Lease { instance, fence }));
                    }
                }
            }
        }
    }

    pub(super) async fn release(
        &self,
        lease: Lease,
        new_owner: Option<ClusterNodeId>,
    ) -> Result<(), Error> {
        let (id, fence) = (lease.instance.cast_signed(), lease.fence.cast_signed());
        let new_owner = new_owner.map(|it| it.0.cast_signed());
        self.database.query(RELEASE, &[&id, &fence, &self.membership.node(), &new_owner]).await?;
        Ok(())
    }

    async fn numbers(&self, text: &str, parameters: &Parameters<'_>) -> Result<Vec<u64>, Error> {
        let rows = self.database.query(text, parameters).await?;
        rows.iter().map(|row| self.database.column(row, 0).map(i64::cast_unsigned)).collect()
    }
}

fn node_id(node: i32) -> ClusterNodeId {
    ClusterNodeId(node.unsigned_abs().into())
}

/// The way to a node's tasks. Dropping it closes the node in the background.
pub(super) struct Member {
    pub(super) node: Arc<Node>,
    commits: mpsc::Sender<Pending>,
    commands: mpsc::Sender<ExchangeCommand>,
    inbox: Inbox,
    thread: Thread,
    is_closing: watch::Sender<bool>,
    /// Its sender is dropped once the node has left.
    running: watch::Receiver<()>,
}

impl Member {
    pub(super) async fn join(database: Arc<Database>, thread: Thread) -> Result<Self, Error> {
        let notifications = Arc::default();
        let membership = Membership::join(&database, &notifications).await?;
        let is_closing = watch::Sender::new(false);
        let node = Arc::new(Node {
            database,
            membership,
            notifications,
            is_closing: is_closing.subscribe(),
        });
        let (commits, queue) = mpsc::channel(sql::QUEUE_LENGTH);
        let (commands, received) = mpsc::channel(sql::QUEUE_LENGTH);
        let (alive, running) = watch::channel(());
        let (exchange, inbox) = Exchange::new(Arc::clone(&node));
        let (shared, own_thread) = (Arc::clone(&node), thread.clone());
        tokio::spawn(async move {
            let Node { database, membership, notifications, .. } = &*shared;
            tokio::select! {
                _ = async { tokio::join!(committer::run(&shared, queue), exchange.run(received)) } => {}
                never = membership.keep_alive(database, notifications) => match never {},
            }
            membership.leave().await;
            drop((alive, own_thread));
        });
        Ok(Self { node, commits, commands, inbox, thread, is_closing, running })
    }

    pub(super) async fn commit(&self, batch: Batch) -> Result<(), Error> {
        let (size, (answer, answered)) = (batch.checked_size()?, oneshot::channel());
        self.commits.send(Pending { batch, size, answer }).await.map_err(|_| self.closed())?;
        answered.await.map_err(|_| self.closed())?
    }

    pub(super) async fn close(&self) {
        self.is_closing.send_replace(true);
        let _ = self.running.clone().changed().await;
    }

    fn closed(&self) -> Error {
        sql::closed(&self.node.database.settings.place)
    }
}

#[async_trait]
impl Cluster for Member {
    fn is_leased(&self) -> bool {
        self.node.membership.is_leased()
    }

    fn id(&self) -> ClusterNodeId {
        node_id(self.node.membership.node())
    }

    async fn peers(&self) -> Result<Vec<ClusterNodeId>, Error> {
        let node = Arc::clone(&self.node);
        let peers = async move { node.numbers(PEERS, &[&node.membership.node()]).await };
        Ok(self.thread.run(peers).await?.into_iter().map(ClusterNodeId).collect())
    }

    async fn acquirable(&self, instances: Vec<u64>) -> Result<Vec<u64>, Error> {
        let node = Arc::clone(&self.node);
        let ids: Vec<_> = instances.into_iter().map(u64::cast_signed).collect();
        let found = async move { node.numbers(ACQUIRABLE, &[&node.membership.node(), &ids]).await };
        self.thread.run(found).await
    }

    async fn hand_over(&self, lease: Lease, new_owner: ClusterNodeId) -> Result<(), Error> {
        let node = Arc::clone(&self.node);
        self.thread.run(async move { node.release(lease, Some(new_owner)).await }).await
    }

    async fn call(&self, callee: ClusterNodeId, request: Vec<u8>) -> Result<Vec<u8>, Error> {
        checked_length("a request", request.len(), MAX_BATCH)?;
        let (caller, answered) = oneshot::channel();
        let command = ExchangeCommand::Call { callee, request, caller };
        self.commands.send(command).await.map_err(|_| self.closed())?;
        answered.await.map_err(|_| self.closed())?
    }

    async fn next_calls(&self) -> Vec<Call> {
        self.node.membership.note_serving();
        let mut inbox = self.inbox.lock().await;
        if inbox.is_empty() {
            let _ = self.commands.send(ExchangeCommand::Listen).await;
        }
        inbox.recv().await.unwrap_or_default()
    }

    async fn reply(&self, ticket: u64, reply: Vec<u8>) {
        let reply = (reply.len() <= MAX_BATCH).then_some(reply);
        let _ = self.commands.send(ExchangeCommand::Reply { ticket, reply }).await;
    }

    fn hint(&self, hint: Hint) {
        self.node.notifications.send(hint);
    }

    async fn next_hint(&self) -> Option<Hint> {
        tokio::select! {
            biased;
            () = self.node.closing() => None,
            hint = self.node.notifications.next_hint() => Some(hint),
        }
    }
}
