//! Calls between nodes. One task does all of a node's work on the table, in rounds of one
//! statement, which whatever waits shares.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_postgres::Row;

use super::database::{Failure, Parameters};
use super::node::Node;
use crate::{Call, ClusterNodeId, Error, ErrorKind, sql};

const POLL: Duration = Duration::from_millis(250);

const EXCHANGE: &str = "SELECT * FROM exchange_calls($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)";

const PUT_BACK: &str = "UPDATE calls SET taken = false WHERE ticket = ANY ($1)";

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
            arrived.extend(std::iter::from_fn(|| commands.try_recv().ok()).take(sql::QUEUE_LENGTH));
            arrived.into_iter().for_each(|command| self.accept(command));
            self.may_have_requests |= pin!(node.notifications.requests.notified()).enable();
            self.may_have_replies |= pin!(node.notifications.replies.notified()).enable();
            if let Err(error) = self.work_off().await {
                self.fail_callers(&error);
            }
        }
        commands.close();
        while let Some(command) = commands.recv().await {
            self.accept(command);
        }
        self.fail_callers(&sql::closed(&node.database.settings.place));
        // Where these fail, the callers see this node leave.
        (self.is_listening, self.may_have_replies) = (false, false);
        let _ = self.work_off().await;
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

    /// Replies that cannot be written stay for the next time.
    async fn work_off(&mut self) -> Result<(), Error> {
        self.round().await?;
        while !self.replies.is_empty() || !self.unposted.is_empty() {
            self.round().await?;
        }
        Ok(())
    }

    async fn round(&mut self) -> Result<(), Error> {
        let node = Arc::clone(&self.node);
        let Node { database, membership, notifications, .. } = &*node;
        let own = membership.node();
        let (tickets, callees, requests, callers) = self.number_calls(own);
        let sizes = self.replies.iter().map(|(_, reply)| reply.as_ref().map_or(0, Vec::len));
        let answers = &self.replies[..sql::group_length(sizes)];
        let lost: Vec<_> = answers.iter().filter(|it| it.1.is_none()).map(|it| it.0).collect();
        let (answered, replies): (Vec<_>, Vec<_>) =
            answers.iter().filter_map(|(ticket, reply)| Some((*ticket, reply.as_ref()?))).unzip();
        let collects = std::mem::take(&mut self.may_have_replies);
        let awaited: Vec<_> = self.posted.keys().filter(|_| collects).collect();
        let takes = self.is_listening && std::mem::take(&mut self.may_have_requests);
        let unanswered = takes.then(|| Vec::from_iter(&self.unanswered));
        let callers_answered = answers.iter().map(|(ticket, _)| ticket >> 32);
        let payloads = notifications.take_payloads(own, callees.iter().copied(), callers_answered);
        if payloads.is_empty() && awaited.is_empty() && !takes {
            return Ok(());
        }
        #[rustfmt::skip]
        let parameters: &Parameters = &[
            &database.settings.schema, &i64::from(own),
            &lost, &answered, &replies,
            &tickets, &callees, &requests,
            &awaited, &unanswered, &payloads,
        ];
        let outcome = database.query(EXCHANGE, parameters).await.map_err(Failure::of_change);
        let answered = answers.len();
        self.note_posted(tickets.into_iter().zip(callers), outcome.as_ref().err());
        let rows = outcome?;
        for (ticket, _) in self.replies.drain(..answered) {
            self.unanswered.remove(&ticket);
        }
        self.receive(&rows)
    }

    /// The calls that the next round posts, as their tickets, callees, requests and callers.
    fn number_calls(&mut self, own: i32) -> (Vec<i64>, Vec<i64>, Vec<Vec<u8>>, Vec<Caller>) {
        let count = sql::group_length(self.unposted.iter().map(|(_, request, _)| request.len()));
        let numbered = self.unposted.drain(..count).map(|(callee, request, caller)| {
            self.serial = self.serial.wrapping_add(1);
            (i64::from(own) << 32 | i64::from(self.serial), callee.0.cast_signed(), request, caller)
        });
        numbered.collect()
    }

    fn note_posted(&mut self, calls: impl Iterator<Item = (i64, Caller)>, failure: Option<&Error>) {
        for (ticket, caller) in calls {
            let Some(error) = failure else {
                self.posted.insert(ticket, Some(caller));
                continue;
            };
            let _ = caller.send(Err(error.clone()));
            if error.kind() == ErrorKind::Uncertain {
                self.posted.insert(ticket, None);
            }
        }
    }

    /// Hands replies to their callers, and requests to the engine.
    fn receive(&mut self, rows: &[Row]) -> Result<(), Error> {
        let (database, mut calls) = (&self.node.database, Vec::new());
        for row in rows {
            let (ticket, is_request): (i64, _) =
                (database.column(row, 0)?, database.column(row, 1)?);
            let outcome = match (database.column(row, 2)?, database.column(row, 3)?) {
                (_, Some(request)) if is_request => {
                    self.unanswered.insert(ticket);
                    calls.push(Call { ticket: ticket.cast_unsigned(), request });
                    continue;
                }
                (_, Some(reply)) => Ok(reply),
                (true, None) => Err((ErrorKind::Uncertain, "another node's answer was lost")),
                (false, None) => Err((ErrorKind::Conflict, "the node that was called is gone")),
            };
            if let Some(caller) = self.posted.remove(&ticket).flatten() {
                let _ = caller.send(outcome.map_err(|(kind, cause)| database.failed(kind, cause)));
            }
        }
        if !calls.is_empty() {
            calls.sort_unstable_by_key(|call| call.ticket);
            self.is_listening = false;
            let _ = self.deliveries.send(calls);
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
