//! A node's lease: joining, the heartbeat, and joining anew once the lease has run out.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::database::Database;
use super::notifications::Notifications;
use crate::{Error, ErrorKind};

/// A node has one row: an earlier one would make the others end its present sessions.
const JOIN: &str = "
    WITH earlier AS (DELETE FROM nodes WHERE mark = $1)
    INSERT INTO nodes (mark, expires) VALUES ($1, clock_timestamp() + make_interval(secs => $2))
    RETURNING id";

const RENEW: &str = "
    UPDATE nodes SET expires = clock_timestamp() + make_interval(secs => $2)
    WHERE id = $1 AND expires > clock_timestamp()
    RETURNING id";

const LEAVE: &str = "
    WITH unanswered AS (DELETE FROM calls WHERE ticket >> 32 = $1::integer)
    DELETE FROM nodes WHERE id = $1";

const EVICT: &str = "SELECT evict($1)";

/// The soonest that a heartbeat follows another.
const RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
struct LeaseState {
    node: i32,
    /// Counted from before the request that set the lease, so it ends before the database's does.
    certain_until: Option<Instant>,
}

pub(super) struct Membership {
    connection: Database,
    lease_state: watch::Sender<LeaseState>,
    found_expired: Notify,
    /// The runtime on which the node answers calls, once it does.
    serving: OnceLock<Handle>,
}

impl Membership {
    pub(super) async fn join(
        database: &Database,
        notifications: &Arc<Notifications>,
    ) -> Result<Self, Error> {
        let lease_state = watch::Sender::new(LeaseState { node: 0, certain_until: None });
        let (notifications, own) = (Arc::clone(notifications), lease_state.subscribe());
        let listener =
            Arc::new(move |payload: &str| notifications.receive(payload, own.borrow().node));
        let time_limit = (database.settings.lease / 3).max(Duration::from_secs(1));
        let connection = database.heartbeat_connection(listener, time_limit)?;
        let membership = Self {
            connection,
            lease_state,
            found_expired: Notify::new(),
            serving: OnceLock::new(),
        };
        membership.register().await?;
        Ok(membership)
    }

    /// Changes whenever the lease has run out, which voids all that the earlier id owned.
    pub(super) fn node(&self) -> i32 {
        self.lease_state.borrow().node
    }

    /// From now on the lease is renewed only while the caller's runtime runs tasks.
    pub(super) fn note_serving(&self) {
        if let Ok(handle) = Handle::try_current() {
            self.serving.get_or_init(|| handle);
        }
    }

    pub(super) fn is_leased(&self) -> bool {
        self.lease_state.borrow().certain_until.is_some_and(|end| Instant::now() < end)
    }

    /// Takes note that the database found a node's lease over, and gives the error that says so.
    pub(super) fn lease_expired(&self, node: i32) -> Error {
        self.mark_expired(node);
        self.found_expired.notify_one();
        self.connection
            .failed(ErrorKind::Unavailable, "this node's lease ran out, and it is rejoining")
    }

    fn mark_expired(&self, node: i32) {
        self.lease_state.send_if_modified(|lease_state| {
            lease_state.certain_until.take_if(|_| lease_state.node == node).is_some()
        });
    }

    pub(super) async fn keep_alive(
        &self,
        database: &Database,
        notifications: &Notifications,
    ) -> Infallible {
        let interval = self.connection.settings.lease / 4;
        let mut is_reachable = true;
        loop {
            // A node whose threads are all stuck must not keep its instances from the others.
            if let Some(serving) = self.serving.get() {
                drop(serving.spawn(async {}).await);
            }
            let outcome = self.heartbeat().await;
            match (&outcome, is_reachable) {
                (Err(error), true) => {
                    tracing::warn!(%error, "cannot renew this node's lease");
                    database.forget_connections();
                }
                (Ok(()), false) => {
                    tracing::info!("the database is back");
                    notifications.assume_missed();
                }
                _ => {}
            }
            is_reachable = outcome.is_ok();
            sleep(RETRY.min(interval)).await;
            if is_reachable {
                let _ =
                    timeout(interval.saturating_sub(RETRY), self.found_expired.notified()).await;
            }
        }
    }

    async fn heartbeat(&self) -> Result<(), Error> {
        let (node, asked) = (self.node(), Instant::now());
        if self.connection.value::<i32>(RENEW, &[&node, &self.seconds()]).await?.is_some() {
            self.record(node, asked);
        } else {
            tracing::warn!(
                node,
                "this node's lease ran out; it gives up its instances and rejoins"
            );
            self.mark_expired(node);
            self.register().await?;
        }
        evict(&self.connection).await
    }

    /// Goes through the connection that listens, so that a node is listening by the time that it exists.
    async fn register(&self) -> Result<(), Error> {
        let asked = Instant::now();
        if let Some(node) =
            self.connection.value(JOIN, &[&self.connection.mark, &self.seconds()]).await?
        {
            self.record(node, asked);
        }
        Ok(())
    }

    fn record(&self, node: i32, asked: Instant) {
        // A margin for clocks that run at different rates.
        let certain_until = Some(asked + self.connection.settings.lease.mul_f64(0.95));
        self.lease_state.send_replace(LeaseState { node, certain_until });
    }

    fn seconds(&self) -> f64 {
        self.connection.settings.lease.as_secs_f64()
    }

    pub(super) async fn leave(&self) {
        self.mark_expired(self.node());
        if let Err(failure) = self.connection.query(LEAVE, &[&self.node()]).await {
            tracing::warn!(error = %Error::from(failure), "leaving this node's lease to run out");
        }
        self.connection.close();
    }
}

/// Removes the nodes whose leases have run out.
pub(super) async fn evict(database: &Database) -> Result<(), Error> {
    database.query(EVICT, &[&database.mark]).await?;
    Ok(())
}
