//! Calls between nodes. One task does all of a node's work on the table, in rounds, so that
//! whatever waits shares a statement.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::database::Failure;
use super::node::Node;
use crate::{Call, ClusterNodeId, Error, ErrorKind, sql};

const POLL: Duration = Duration::from_millis(250);

const POST: &str = "
    WITH posted AS (
        INSERT INTO calls (ticket, callee, request)
        SELECT * FROM unnest($2::bigint[], $3::bigint[], $4::bytea[]) RETURNING callee)
    SELECT pg_notify($1, 'requests ' || callee) FROM posted";

/// Also takes again what this node marked as taken without getting the answer.
const TAKE: &str = "
    UPDATE calls SET taken = true
    WHERE callee = $1 AND reply IS NULL AND ticket <> ALL ($2) AND is_live($1)
    RETURNING ticket, request";

/// A call whose reply cannot be sent is removed, which its caller takes for a lost answer.
const ANSWER: &str = "
    WITH unanswerable AS (DELETE FROM calls WHERE ticket = ANY ($4::bigint[])),
    answered AS (
        UPDATE calls SET request = '', reply = ($3::bytea[])[array_position($2, ticket)]
        WHERE ticket = ANY ($2::bigint[]) RETURNING ticket)
    SELECT pg_notify($1, 'replies ' || (ticket >> 32)) FROM answered";

/// The row's lock decides between a node that takes a call and a caller who withdraws it. A call
/// that has vanished may have been taken.
const COLLECT: &str = "
    WITH settled AS (
        DELETE FROM calls WHERE ticket = ANY ($1) AND (reply IS NOT NULL OR NOT is_live(callee))
        RETURNING ticket, taken, reply)
    SELECT * FROM settled
    UNION ALL
    SELECT wanted, true, NULL FROM unnest($1::bigint[]) wanted
    WHERE (SELECT true FROM calls WHERE ticket = wanted) IS NULL";

const PUT_BACK: &str = "UPDATE calls SET taken = false WHERE ticket = ANY ($1)";

const NOTIFY: &str = "SELECT pg_notify($1, payload) FROM unnest($2::text[]) payload";

/// Holds at most one delivery for each time that it was found empty.
pub(super) type Inbox = Arc<Mutex<mpsc::UnboundedReceiver<Vec<Call>>>>;

type Caller = oneshot::Sender<Result<Vec<u8>, Error>>;

pub(super) enum ExchangeCommand {
    Call {
        callee: ClusterNodeId,
        request: Vec<u8>,
        caller: Caller,
    },
    Reply {
        ticket: u64,
        /// `None` for one that is too large to send.
        reply: Option<Vec<u8>>,
    },
    /// Someone awaits calls. Until then none is taken, so that a caller can still withdraw it.
    Listen,
}

pub(super) struct Exchange {
    node: Arc<Node>,
    deliveries: mpsc::UnboundedSender<Vec<Call>>,
    inbox: Inbox,
    is_listening: bool,
    may_have_requests: bool,
    may_have_replies: bool,
    serial: u32,
    unposted: Vec<(ClusterNodeId, Vec<u8>, Caller)>,
    /// This node's calls in the table. One whose caller was told of a failure awaits its removal.
    posted: HashMap<i64, Option<Caller>>,
    /// The calls that were handed to the engine, until their replies are in the table.
    unanswered: HashSet<i64>,
    replies: Vec<(i64, Option<Vec<u8>>)>,
}

impl Exchange {
    pub(super) fn new(node: Arc<Node>) -> (Self, Inbox) {
        let (deliveries, inbox) = mpsc::unbounded_channel();
        let inbox = Arc::new(Mutex::new(inbox));
        let exchange = Self {
            node,
            deliveries,
            inbox: Arc::clone(&inbox),
            is_listening: false,
            may_have_requests: false,
            may_have_replies: false,
            serial: 0,
            unposted: Vec::new(),
            posted: HashMap::new(),
            unanswered: HashSet::new(),
            replies: Vec::new(),
        };
        (exchange, inbox)
    }

    pub(super) async fn run(mut self, mut commands: mpsc::Receiver<ExchangeCommand>) {
        let node = Arc::clone(&self.node);
        let mut next_poll = Instant::now();
        loop {
            let mut arrived = Vec::new();
            tokio::select! {
                () = node.closing() => break,
                _ = commands.recv_many(&mut arrived, sql::QUEUE_LENGTH) => {}
                () = node.notifications.to_send.notified() => {}
                () = node.notifications.requests.notified() => self.may_have_requests = true,
                () = node.notifications.replies.notified() => self.may_have_replies = true,
                () = sleep_until(next_poll) => {
                    (self.may_have_requests, self.may_have_replies) = (true, true);
                    next_poll = Instant::now() + POLL;
                }
            }
            arrived.into_iter().for_each(|command| self.accept(command));
            if let Err(error) = self.round().await {
                self.fail_callers(&error);
            }
        }
        commands.close();
        while let Some(command) = commands.recv().await {
            self.accept(command);
        }
        self.fail_callers(&sql::closed(&node.database.settings.place));
        // Where these fail, the callers see this node leave.
        let _ = self.answer().await;
        let _ = self.put_back().await;
    }

    /// Lets the callers whose requests the engine never saw take them to the next owner.
    async fn put_back(&self) -> Result<(), Error> {
        // Whoever has the lock is about to get them.
        let Ok(mut inbox) = self.inbox.try_lock() else { return Ok(()) };
        let unseen = std::iter::from_fn(|| inbox.try_recv().ok()).flatten();
        let tickets: Vec<_> = unseen.map(|call| call.ticket.cast_signed()).collect();
        if !tickets.is_empty() {
            self.node.database.query(PUT_BACK, &[&tickets]).await?;
        }
        Ok(())
    }

    fn accept(&mut self, command: ExchangeCommand) {
        match command {
            ExchangeCommand::Call { callee, request, caller } => {
                self.unposted.push((callee, request, caller));
            }
            ExchangeCommand::Reply { ticket, reply } => {
                self.replies.push((ticket.cast_signed(), reply))
            }
            ExchangeCommand::Listen => self.is_listening = true,
        }
    }

    async fn round(&mut self) -> Result<(), Error> {
        self.answer().await?;
        while !self.unposted.is_empty() {
            self.post_group().await?;
        }
        if std::mem::take(&mut self.may_have_replies) {
            self.collect().await?;
        }
        if self.is_listening && std::mem::take(&mut self.may_have_requests) {
            self.take().await?;
        }
        let Node { database, membership, notifications, .. } = &*self.node;
        let payloads = notifications.take_payloads(membership.node());
        if !payloads.is_empty() {
            database.query(NOTIFY, &[&database.settings.schema, &payloads]).await?;
        }
        Ok(())
    }

    async fn post_group(&mut self) -> Result<(), Error> {
        let count = sql::group_length(self.unposted.iter().map(|(_, request, _)| request.len()));
        let Node { database, membership, .. } = &*self.node;
        let own = i64::from(membership.node()) << 32;
        let numbered = self.unposted.drain(..count).map(|(callee, request, caller)| {
            self.serial = self.serial.wrapping_add(1);
            (own | i64::from(self.serial), callee.0.cast_signed(), request, caller)
        });
        let (tickets, callees, requests, callers): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            numbered.collect();
        let channel = &database.settings.schema;
        let outcome = database.query(POST, &[channel, &tickets, &callees, &requests]).await;
        let outcome = outcome.map(drop).map_err(Failure::of_change);
        for (ticket, caller) in tickets.into_iter().zip(callers) {
            let Err(error) = &outcome else {
                self.posted.insert(ticket, Some(caller));
                continue;
            };
            let _ = caller.send(Err(error.clone()));
            if error.kind() == ErrorKind::Uncertain {
                self.posted.insert(ticket, None);
            }
        }
        outcome
    }

    async fn collect(&mut self) -> Result<(), Error> {
        if self.posted.is_empty() {
            return Ok(());
        }
        let database = &self.node.database;
        let tickets: Vec<_> = self.posted.keys().copied().collect();
        for row in database.query(COLLECT, &[&tickets]).await? {
            let outcome = match (database.column(&row, 1)?, database.column(&row, 2)?) {
                (_, Some(reply)) => Ok(reply),
                (true, None) => Err((ErrorKind::Uncertain, "another node's answer was lost")),
                (false, None) => Err((ErrorKind::Conflict, "the node that was called is gone")),
            };
            if let Some(caller) = self.posted.remove(&database.column(&row, 0)?).flatten() {
                let _ = caller.send(outcome.map_err(|(kind, cause)| database.failed(kind, cause)));
            }
        }
        Ok(())
    }

    async fn take(&mut self) -> Result<(), Error> {
        let Node { database, membership, .. } = &*self.node;
        let (own, unanswered) = (i64::from(membership.node()), Vec::from_iter(&self.unanswered));
        let rows = database.query(TAKE, &[&own, &unanswered]).await?;
        let mut calls = Vec::new();
        for row in rows {
            let (ticket, request): (i64, _) =
                (database.column(&row, 0)?, database.column(&row, 1)?);
            self.unanswered.insert(ticket);
            calls.push(Call { ticket: ticket.cast_unsigned(), request });
        }
        if !calls.is_empty() {
            calls.sort_unstable_by_key(|call| call.ticket);
            self.is_listening = false;
            let _ = self.deliveries.send(calls);
        }
        Ok(())
    }

    /// Replies that cannot be written stay for the next round.
    async fn answer(&mut self) -> Result<(), Error> {
        let database = &self.node.database;
        while !self.replies.is_empty() {
            let sizes = self.replies.iter().map(|(_, reply)| reply.as_ref().map_or(0, Vec::len));
            let group = &self.replies[..sql::group_length(sizes)];
            let (tickets, replies): (Vec<_>, Vec<_>) =
                group.iter().filter_map(|(ticket, reply)| Some((*ticket, reply.as_ref()?))).unzip();
            let lost: Vec<_> = group.iter().filter(|it| it.1.is_none()).map(|it| it.0).collect();
            database.query(ANSWER, &[&database.settings.schema, &tickets, &replies, &lost]).await?;
            for (ticket, _) in self.replies.drain(..group.len()) {
                self.unanswered.remove(&ticket);
            }
        }
        Ok(())
    }

    /// No caller waits out an outage.
    fn fail_callers(&mut self, error: &Error) {
        for (_, _, caller) in self.unposted.drain(..) {
            let _ = caller.send(Err(error.clone()));
        }
        for caller in self.posted.values_mut().filter_map(Option::take) {
            let _ = caller.send(Err(Error::new(ErrorKind::Uncertain, error.to_string())));
        }
    }
}
