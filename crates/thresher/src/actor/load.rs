//! How an actor begins: with a new instance, one from the store, or one that has ended without any.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt};
use thresher_data_plane::Value;
use thresher_runtime::Command;
use thresher_runtime::{Environment, Instance, InstanceId, Start};
use thresher_store::{Acquired, Lease, Record, RowChange};
use tokio::sync::oneshot;

use super::inbox::QueuedRequest;
use super::inbox::{Envelope, Inbox, reply};
use super::lease::{InstanceLease, node_id};
use super::registry::{Mailbox, Needed};
use super::{Actor, Actors, OutcomeCell};
use crate::error::{Error, ErrorKind, RequestError, Result};
use crate::idle::{TaskState, TrackedTask};
use crate::loaded::{ActorFlags, InstanceHost, Thread};
use crate::loaded::{DerivedRows, EndedInstance, LoadedInstance, PackedRecords};
use crate::memory::Reservation;
use crate::request::Request;
use crate::tables::AuditEntry;
use crate::tables::Chain;

/// The size of an instance is not known before it is read, so each load reserves a share.
const LOADS_AT_ONCE: u64 = 128;
/// The bytes of records that are restored without changing threads.
const QUICKLY_RESTORED: usize = 256 << 10;

/// What starts an instance.
pub(crate) enum Origin {
    /// A call, with what the audit records of it.
    Caller(Option<Box<AuditEntry>>),
    /// A message, a signal or a timer, with the number of its outbox entry if it has one.
    Event(Chain, Option<u64>),
}

impl Actors {
    /// Starts an instance, and returns once its first slice is committed together with `rows`.
    pub(crate) async fn start(
        self: &Arc<Self>,
        start: Start,
        rows: Vec<RowChange>,
        origin: Origin,
    ) -> Result<(InstanceId, OutcomeCell)> {
        let node = node_id(&self.storage);
        let in_memory = start.variables.iter().filter(|(_, it)| !matches!(it, Value::Paged(_)));
        let memory =
            self.reserve_for_instance(in_memory.map(|(_, it)| it.weight() * 2).sum()).await?;
        let environment = self.catalog.cached().environment(self.detail()).clone();
        let (mut instance, mailbox) = loop {
            let (root, now) = (self.storage.reserve(1).await?, self.clock.now());
            let instance = Instance::start(environment.clone(), root, start.clone(), now)?;
            if let Some(mailbox) = self.registry.insert(root)? {
                break (instance, mailbox);
            }
        };
        let (id, root, outcome) = (instance.id(), mailbox.root, OutcomeCell::default());
        let host = self.host(mailbox.flags.clone());
        instance.set_host(host.clone());
        let mut loaded = self.loaded((instance, DerivedRows::new(root), host), environment);
        loaded.rows = rows;
        let entry = if let Origin::Event(_, entry) = origin { entry } else { None };
        match origin {
            Origin::Caller(None) => {}
            Origin::Caller(Some(entry)) => {
                loaded.audit(&AuditEntry { instance: Some(id), ..*entry })?
            }
            Origin::Event(chain, _) => match chain.refusal() {
                Some(cause) => drop(loaded.instance.handle(Command::SetAside(cause), loaded.now)?),
                None => loaded.chain = chain,
            },
        }
        let (caller, answer) = oneshot::channel();
        let mut actor =
            self.actor(loaded, mailbox.clone(), InstanceLease::of_new(root, node), memory);
        actor.replies.push(reply(caller, Ok(())));
        (actor.outcome, actor.starting_entry) = (Some(outcome.clone()), entry);
        self.spawn_started(mailbox, actor);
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
        let is_urgent = envelope.is_urgent();
        match self.registry.push(root.numbers().0, Box::new(envelope), may_load)? {
            Needed::Nothing => {}
            Needed::Load(mailbox) => self.spawn_loading(mailbox, is_urgent),
            Needed::Resume(mailbox, instance) => self.spawn_ended(mailbox, *instance),
        }
        answer.await.unwrap_or_else(|_| Err(Error::stopped().into()))
    }

    /// Asks an instance as it was last committed, for reading beside its owner.
    pub(crate) async fn ask_committed<R: Request>(
        &self,
        root: InstanceId,
        request: R,
    ) -> Result<R::Answer> {
        let number = root.numbers().0;
        let records = self.storage.store.records(number).await?;
        let (mut loaded, _) = self.restore(number, records, Arc::default()).await?;
        loaded.check_id(root)?;
        let is_quick = self.settings.is_simulated;
        let run = move || {
            loaded.host.set_thread(Thread::Blocking);
            let answer = request.run(&mut loaded);
            loaded.end_round().and(answer)
        };
        if is_quick { run() } else { self.page_waits.run(run).await }
    }

    async fn reserve_for_instance(&self, bytes: u64) -> Result<Reservation> {
        match self.settings.is_volatile {
            true => Ok(self.memory.count(0)),
            false => self.reserve_memory(bytes).await,
        }
    }

    fn host(&self, flags: Arc<ActorFlags>) -> Arc<InstanceHost> {
        Arc::new(InstanceHost::new(self.storage.clone(), self.clock.clone(), &self.settings, flags))
    }

    /// These three are not generic and not `async`, so that an actor's code is compiled only here.
    fn spawn_started(self: &Arc<Self>, mailbox: Arc<Mailbox>, actor: Box<Actor>) {
        self.spawn(mailbox, actor.run(self.idle.track(TaskState::Busy)).boxed());
    }

    fn spawn_loading(self: &Arc<Self>, mailbox: Arc<Mailbox>, is_urgent: bool) {
        let task = self.idle.track(TaskState::Busy);
        self.spawn(mailbox.clone(), self.clone().load_and_run(mailbox, task, is_urgent).boxed());
    }

    pub(super) fn spawn_ended(self: &Arc<Self>, mailbox: Arc<Mailbox>, ended: EndedInstance) {
        let EndedInstance { mut instance, derived_rows, environment } = ended;
        let host = self.host(mailbox.flags.clone());
        instance.set_host(host.clone());
        let loaded = self.loaded((instance, derived_rows, host), environment);
        let lease = InstanceLease::acquired(Lease::first(mailbox.root), None);
        self.spawn_started(
            mailbox.clone(),
            self.actor(loaded, mailbox, lease, self.memory.count(0)),
        );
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

    /// A cancellation frees memory, so it does not wait for any.
    async fn load_and_run(
        self: Arc<Self>,
        mailbox: Arc<Mailbox>,
        task: TrackedTask,
        is_urgent: bool,
    ) {
        let load = async {
            let memory = match is_urgent {
                true => self.memory.count(0),
                false => self.reserve_for_instance(self.memory.budget / LOADS_AT_ONCE).await?,
            };
            let (mut loaded, lease) = self.acquire(&mailbox).await?;
            self.attempts.count(&self.storage, &mut loaded).await?;
            Ok(((loaded, lease), memory))
        };
        match load.await {
            Ok(((mut loaded, lease), memory)) => {
                loaded.note_loaded();
                let mut actor = self.actor(loaded, mailbox, lease, memory);
                actor.show_whether_busy();
                actor.run(task).await;
            }
            Err(failure) => self.refuse_all(&mailbox, &failure),
        }
    }

    async fn acquire(
        &self,
        mailbox: &Mailbox,
    ) -> Result<(Box<LoadedInstance>, InstanceLease), RequestError> {
        let (root, node) = (mailbox.root, node_id(&self.storage));
        // Whether or not the fence was raised, the caller's request has not been applied.
        let acquired = self.storage.store.acquire(root).await.map_err(|error| match error.into() {
            RequestError::Failed(error) if error.is_transient() => {
                ErrorKind::Unavailable.because(error.to_string()).into()
            }
            other => other,
        });
        match acquired? {
            Acquired::Owned(lease, records) => {
                self.owners.forget(root);
                let lease = InstanceLease::acquired(lease, node);
                match self
                    .restore(root, records, mailbox.flags.clone())
                    .await
                    .map(|(loaded, _)| loaded)
                {
                    // A node of a newer release may be able to read it.
                    Err(error) if error.kind() == ErrorKind::Unusable => {
                        lease.release(&self.storage).await;
                        Err(error.into())
                    }
                    loaded => Ok((loaded?, lease)),
                }
            }
            Acquired::Elsewhere(owner) => {
                self.owners.remember(root, owner);
                Err(RequestError::OwnedBy(owner))
            }
            Acquired::Unknown => Err(Error::unknown("instance", root).into()),
        }
    }

    /// Also returns the rows by which it is searched, which the store has already.
    pub(crate) fn restore(
        &self,
        root: u64,
        records: Vec<Record>,
        flags: Arc<ActorFlags>,
    ) -> BoxFuture<'_, Result<(Box<LoadedInstance>, Vec<RowChange>)>> {
        self.restore_unboxed(root, records, flags).boxed()
    }

    async fn restore_unboxed(
        &self,
        root: u64,
        mut records: Vec<Record>,
        flags: Arc<ActorFlags>,
    ) -> Result<(Box<LoadedInstance>, Vec<RowChange>)> {
        if records.is_empty() {
            return Err(Error::unknown("instance", root));
        }
        let environment = self.catalog.current().await?.environment(self.detail()).clone();
        let packed_records = PackedRecords::extract(root, &mut records)?;
        let derived_rows = DerivedRows::extract(root, &mut records)?;
        let bytes: usize = records.iter().map(|(_, body)| body.len()).sum();
        let is_quick =
            self.settings.is_simulated || (bytes < QUICKLY_RESTORED && !derived_rows.has_pages());
        let host = self.host(flags);
        let (own_environment, own_host) = (environment.clone(), host.clone());
        let restore =
            move || Instance::restore_with_host(own_environment, root, records, Some(own_host));
        let instance = if is_quick {
            restore()
        } else {
            host.set_thread(Thread::Blocking);
            self.page_waits.run(restore).await
        };
        host.end_round().failure.map_or(Ok(()), Err)?;
        let mut loaded = self.loaded((instance?, derived_rows, host), environment);
        loaded.packed_records = packed_records;
        let search_rows = loaded.assume_search_rows()?;
        Ok((loaded, search_rows))
    }

    fn loaded(
        &self,
        state: (Instance, DerivedRows, Arc<InstanceHost>),
        env: Arc<Environment>,
    ) -> Box<LoadedInstance> {
        let (handlers, topics) = (self.handlers.clone(), self.catalog.topics.clone());
        LoadedInstance::new(state, env, handlers, topics, self.settings, self.clock.now())
    }

    fn actor(
        self: &Arc<Self>,
        loaded: Box<LoadedInstance>,
        mailbox: Arc<Mailbox>,
        lease: InstanceLease,
        memory: Reservation,
    ) -> Box<Actor> {
        let (inbox, replies, outcome, awaited_processor) = Default::default();
        let actors = self.clone();
        Box::new(Actor {
            starting_entry: None,
            actors,
            loaded,
            mailbox,
            inbox,
            replies,
            lease,
            outcome,
            memory,
            awaited_processor,
        })
    }
}
