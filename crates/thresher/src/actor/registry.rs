//! Which instances are in memory, and how requests get to them.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Waker};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::inbox::{Inbox, QueuedRequest};
use crate::error::{Error, Result};
use crate::loaded::ActorFlags;

/// An engine without a durable store remembers this many ended instances,
const ENDED_KEPT: usize = 1000;

/// and fewer where the variables of all but the newest weigh more than this.
const ENDED_WEIGHT: u64 = 1 << 22;

#[derive(Default)]
pub(crate) struct Registry(Mutex<Residents>);

#[derive(Default)]
struct Residents {
    mailboxes: FxHashMap<u64, Arc<Mailbox>>,
    /// Oldest first, each with its weight.
    ended: VecDeque<(Arc<Mailbox>, u64)>,
    ended_weight: u64,
    is_stopped: bool,
}

#[derive(Default)]
pub(super) struct Mailbox {
    pub(super) root: u64,
    pub(super) flags: Arc<ActorFlags>,
    mail: Mutex<Mail>,
    /// Each actor has its own flag, since asking the engine's token every round would take a lock.
    is_stopped: AtomicBool,
}

#[derive(Default)]
struct Mail {
    requests: Vec<Box<dyn QueuedRequest>>,
    is_evicted: bool,
    /// Whether its actor is to go through a round, with or without requests.
    needs_round: bool,
    waker: Option<Waker>,
}

impl Residents {
    /// A later actor may have the same root by now.
    fn remove(&mut self, mailbox: &Mailbox) {
        if self.mailboxes.get(&mailbox.root).is_some_and(|it| std::ptr::eq(&**it, mailbox)) {
            self.mailboxes.remove(&mailbox.root);
        }
    }
}

impl Mailbox {
    fn new(root: u64) -> Arc<Self> {
        Arc::new(Self { root, ..Self::default() })
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }

    /// Returns whether there was anything.
    pub(super) fn collect(&self, inbox: &mut Inbox, cx: &mut Context<'_>) -> bool {
        let mut mail = self.mail.lock();
        let has_mail =
            std::mem::take(&mut mail.needs_round) || !mail.requests.is_empty() || mail.is_evicted;
        if !self.is_stopped() {
            self.flags.is_interrupted.store(false, Ordering::Relaxed);
        }
        mail.requests.drain(..).for_each(|request| inbox.push(request));
        inbox.is_evicted = mail.is_evicted;
        if !mail.waker.as_ref().is_some_and(|waker| waker.will_wake(cx.waker())) {
            mail.waker = Some(cx.waker().clone());
        }
        has_mail || self.is_stopped()
    }

    fn notify(&self, change: impl FnOnce(&mut Mail)) {
        let mut mail = self.mail.lock();
        change(&mut mail);
        let waker = mail.waker.take();
        drop(mail);
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Registry {
    pub(crate) fn len(&self) -> usize {
        self.0.lock().mailboxes.len()
    }

    pub(crate) fn contains(&self, root: u64) -> bool {
        self.0.lock().mailboxes.contains_key(&root)
    }

    /// Has the actor of an instance that has been deleted leave.
    pub(crate) fn evict(&self, root: u64) {
        self.0
            .lock()
            .mailboxes
            .remove(&root)
            .inspect(|it| it.notify(|mail| mail.is_evicted = true));
    }

    pub(crate) fn wake_all(&self) {
        self.0.lock().mailboxes.values().for_each(|it| it.notify(|mail| mail.needs_round = true));
    }

    /// Ends every actor after its present round, and admits no more.
    pub(crate) fn stop(&self) {
        let mut residents = self.0.lock();
        residents.is_stopped = true;
        for mailbox in residents.mailboxes.values() {
            mailbox.notify(|_| {
                mailbox.is_stopped.store(true, Ordering::SeqCst);
                mailbox.flags.is_interrupted.store(true, Ordering::Relaxed);
            });
        }
    }

    /// `None` where a request for the number came first, and is still being refused.
    pub(super) fn insert(&self, root: u64) -> Result<Option<Arc<Mailbox>>> {
        let mut residents = self.0.lock();
        match (residents.is_stopped, residents.mailboxes.entry(root)) {
            (true, _) => Err(Error::stopped()),
            (_, Entry::Vacant(entry)) => Ok(Some(entry.insert(Mailbox::new(root)).clone())),
            (_, Entry::Occupied(_)) => Ok(None),
        }
    }

    /// Queues a request. Where that takes a new mailbox, it returns it, for an actor to be started.
    pub(super) fn push(
        &self,
        root: u64,
        request: Box<dyn QueuedRequest>,
        may_load: bool,
    ) -> Result<Option<Arc<Mailbox>>> {
        let mut residents = self.0.lock();
        let (mailbox, is_new) = match (residents.is_stopped, residents.mailboxes.entry(root)) {
            (true, _) => return Err(Error::stopped()),
            (_, Entry::Occupied(entry)) => (entry.into_mut(), false),
            (_, Entry::Vacant(entry)) if may_load => (entry.insert(Mailbox::new(root)), true),
            (_, Entry::Vacant(_)) => return Err(Error::unknown("instance", root)),
        };
        let request = match mailbox.flags.is_busy.load(Ordering::Relaxed) {
            true => request.answer_if_busy(),
            false => Some(request),
        };
        mailbox.notify(|mail| {
            let is_urgent = request.as_ref().is_some_and(|it| it.is_urgent());
            mailbox.flags.is_interrupted.fetch_or(is_urgent, Ordering::Relaxed);
            mail.requests.extend(request);
        });
        Ok(is_new.then(|| mailbox.clone()))
    }

    /// Takes an actor out, unless it has requests.
    pub(super) fn remove_if_idle(&self, mailbox: &Mailbox) -> bool {
        let mut residents = self.0.lock();
        let is_idle = mailbox.mail.lock().requests.is_empty();
        if is_idle {
            residents.remove(mailbox);
        }
        is_idle
    }

    /// Takes an actor out, and hands it the requests that it has not collected.
    pub(super) fn remove(&self, mailbox: &Mailbox, inbox: &mut Inbox) {
        self.0.lock().remove(mailbox);
        mailbox.collect(inbox, &mut Context::from_waker(Waker::noop()));
    }

    /// Keeps an ended instance that no store has, and evicts those that it displaces.
    pub(super) fn keep_ended(&self, mailbox: &Arc<Mailbox>, weight: u64) {
        let mut residents = self.0.lock();
        while (residents.ended.len() >= ENDED_KEPT || residents.ended_weight > ENDED_WEIGHT)
            && let Some((oldest, weight)) = residents.ended.pop_front()
        {
            residents.ended_weight -= weight;
            oldest.notify(|mail| mail.is_evicted = true);
        }
        residents.ended.push_back((mailbox.clone(), weight));
        residents.ended_weight += weight;
    }
}
