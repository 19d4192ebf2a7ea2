//! The two ways in which an actor begins: with a new instance, or with one from the store.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt};
use thresher_runtime::{Environment, Instance, InstanceId, Start};
use thresher_store::{Acquired, Record, RowChange};
use tokio::sync::oneshot;

use super::inbox::{Envelope, Inbox, reply};
use super::lease::{InstanceLease, node_id};
use super::registry::Mailbox;
use super::{Actor, Actors, OutcomeCell};
use crate::error::{Error, ErrorKind, Result};
use crate::idle::{TaskState, TrackedTask};
use crate::loaded::{DerivedRows, LoadedInstance};
use crate::request::{Request, RequestError};

impl Actors {
    /// Starts an instance, and returns once its first slice is committed together with `rows`.
    pub(crate) async fn start(
        self: &Arc<Self>,
        start: Start,
        rows: Vec<RowChange>,
    ) -> Result<(InstanceId, OutcomeCell)> {
        let node = node_id(&self.storage);
        let environment = self.catalog.cached().environment(self.detail()).clone();
        let (instance, mailbox) = loop {
            let (root, now) = (self.storage.reserve(1).await?, self.clock.now());
            let instance = Instance::start(environment.clone(), root, start.clone(), now)?;
            if let Some(mailbox) = self.registry.insert(root)? {
                break (instance, mailbox);
            }
        };
        let (id, root, outcome) = (instance.id(), mailbox.root, OutcomeCell::default());
        let mut loaded = self.loaded((instance, DerivedRows::new(root)), environment);
        loaded.rows = rows;
        let (caller, answer) = oneshot::channel();
        let mut actor = self.actor(loaded, mailbox.clone(), InstanceLease::of_new(root, node));
        actor.replies.push(reply(caller, Ok(())));
        actor.outcome = Some(outcome.clone());
        self.spawn(mailbox, actor.run(self.idle.track(TaskState::Busy)).boxed());
        match answer.await {
            Ok(Ok(())) => Ok((id, outcome)),
            Ok(Err(RequestError::Failed(error))) => Err(error),
            Ok(Err(_)) => Err(ErrorKind::Unavailable.because("another node came first; try again")),
            Err(_) => Err(Error::stopped()),
        }
    }

    /// Has this node's actor answer a request, and loads the instance first where it has none.
    pub(crate) async fn send<R: Request>(
        self: &Arc<Self>,
        root: InstanceId,
        request: R,
    ) -> Result<R::Answer, RequestError> {
        let (caller, answer) = oneshot::channel();
        let (envelope, may_load) = (Envelope { root, request, caller }, !self.settings.is_volatile);
        if let Some(mailbox) = self.registry.push(root.numbers().0, Box::new(envelope), may_load)? {
            let task = self.idle.track(TaskState::Busy);
            self.spawn(mailbox.clone(), self.clone().load_and_run(mailbox, task).boxed());
        }
        answer.await.unwrap_or_else(|_| Err(Error::stopped().into()))
    }

    /// An instance as it was last committed, for reading beside its owner.
    pub(crate) async fn read_committed(&self, root: u64) -> Result<Box<LoadedInstance>> {
        self.restore(root, self.storage.store.records(root).await?).await
    }

    /// A user's source or store may panic in an actor, and then its mailbox must not be left to
    /// swallow requests.
    fn spawn(self: &Arc<Self>, mailbox: Arc<Mailbox>, actor: BoxFuture<'static, ()>) {
        let actors = self.clone();
        tokio::spawn(AssertUnwindSafe(actor).catch_unwind().map(move |exit| {
            if exit.is_err() {
                let message = format!("a panic stopped instance {}", mailbox.root);
                actors.refuse_all(&mailbox, &ErrorKind::Unusable.because(message).into());
            }
        }));
    }

    fn refuse_all(&self, mailbox: &Mailbox, failure: &RequestError) {
        let mut inbox = Inbox::default();
        self.registry.remove(mailbox, &mut inbox);
        inbox.refuse(failure, failure);
        if matches!(failure, RequestError::Failed(error) if error.kind() != ErrorKind::Unknown) {
            self.note_failure(mailbox.root, failure);
        }
    }

    async fn load_and_run(self: Arc<Self>, mailbox: Arc<Mailbox>, task: TrackedTask) {
        match self.acquire(mailbox.root).await {
            Ok((loaded, lease)) => self.actor(loaded, mailbox, lease).run(task).await,
            Err(failure) => self.refuse_all(&mailbox, &failure),
        }
    }

    async fn acquire(
        &self,
        root: u64,
    ) -> Result<(Box<LoadedInstance>, InstanceLease), RequestError> {
        let node = node_id(&self.storage);
        // Whether or not the fence was raised, the caller's request has not been applied.
        let acquired = self.storage.store.acquire(root).await.map_err(|error| match error.into() {
            RequestError::Failed(error) if error.is_transient() => {
                ErrorKind::Unavailable.because(error.to_string()).into()
            }
            other => other,
        });
        match acquired? {
            Acquired::Owned(lease, records) => {
                let lease = InstanceLease::acquired(lease, node);
                match self.restore(root, records).await {
                    // A node of a newer release may be able to read it.
                    Err(error) if error.kind() == ErrorKind::Unusable => {
                        lease.release(&self.storage).await;
                        Err(error.into())
                    }
                    loaded => Ok((loaded?, lease)),
                }
            }
            Acquired::Elsewhere(owner) => Err(RequestError::OwnedBy(owner)),
            Acquired::Unknown => Err(Error::unknown("instance", root).into()),
        }
    }

    async fn restore(&self, root: u64, mut records: Vec<Record>) -> Result<Box<LoadedInstance>> {
        if records.is_empty() {
            return Err(Error::unknown("instance", root));
        }
        let environment = self.catalog.current().await?.environment(self.detail()).clone();
        let derived_rows = DerivedRows::extract(root, &mut records)?;
        let instance = Instance::restore(environment.clone(), root, records)?;
        Ok(self.loaded((instance, derived_rows), environment))
    }

    fn loaded(&self, state: (Instance, DerivedRows), env: Arc<Environment>) -> Box<LoadedInstance> {
        let (handlers, topics) = (self.handlers.clone(), self.catalog.topics.clone());
        LoadedInstance::new(state, env, handlers, topics, self.settings, self.clock.now())
    }

    fn actor(
        self: &Arc<Self>,
        loaded: Box<LoadedInstance>,
        mailbox: Arc<Mailbox>,
        lease: InstanceLease,
    ) -> Actor {
        let (inbox, replies, outcome) = Default::default();
        Actor { actors: self.clone(), loaded, mailbox, inbox, replies, lease, outcome }
    }
}
