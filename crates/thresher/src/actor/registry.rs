//! Which instances are in memory, and how requests get to them.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Waker};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::ended::EndedInstances;
use super::inbox::{Inbox, QueuedRequest};
use crate::error::{Error, Result};
use crate::loaded::{ActorFlags, EndedInstance};

#[derive(Default)]
pub(crate) struct Registry(Mutex<Residents>);

#[derive(Default)]
struct Residents {
    mailboxes: FxHashMap<u64, Arc<Mailbox>>,
    ended: EndedInstances,
    is_stopped: bool,
}

/// What has to be done so that a request which has been queued is answered.
pub(super) enum Needed {
    Nothing,
    /// An actor is to be started on the instance from the store.
    Load(Arc<Mailbox>),
    /// An actor is to be started on this instance.
    Resume(Arc<Mailbox>, Box<EndedInstance>),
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
        let residents = self.0.lock();
        residents.mailboxes.len() + residents.ended.at_rest.len()
    }

    pub(crate) fn contains(&self, root: u64) -> bool {
        self.0.lock().mailboxes.contains_key(&root)
    }

    /// Has the actor of an instance that has been deleted leave.
    pub(crate) fn evict(&self, root: u64) {
        let mut residents = self.0.lock();
        residents.ended.at_rest.remove(&root);
        residents.mailboxes.remove(&root).inspect(|it| it.notify(|mail| mail.is_evicted = true));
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

    /// Queues a request.
    pub(super) fn push(
        &self,
        root: u64,
        request: Box<dyn QueuedRequest>,
        may_load: bool,
    ) -> Result<Needed> {
        let Residents { mailboxes, ended, is_stopped } = &mut *self.0.lock();
        let (mailbox, needed) = match mailboxes.entry(root) {
            _ if *is_stopped => return Err(Error::stopped()),
            Entry::Occupied(entry) => (entry.into_mut(), Needed::Nothing),
            Entry::Vacant(entry) => {
                let mailbox = Mailbox::new(root);
                let needed = match ended.at_rest.remove(&root) {
                    Some(instance) => Needed::Resume(mailbox.clone(), instance),
                    None if may_load => Needed::Load(mailbox.clone()),
                    None => return Err(Error::unknown("instance", root)),
                };
                (entry.insert(mailbox), needed)
            }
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
        Ok(needed)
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

    /// Takes an actor out and keeps its ended instance, unless mail has come. It then gives that back.
    pub(super) fn retire(
        &self,
        mailbox: &Mailbox,
        instance: Box<EndedInstance>,
    ) -> Option<Box<EndedInstance>> {
        let (mut residents, mail) = (self.0.lock(), mailbox.mail.lock());
        if mail.is_evicted || !mail.requests.is_empty() {
            return Some(instance);
        }
        residents.remove(mailbox);
        residents.ended.at_rest.insert(mailbox.root, instance)
    }

    /// Counts an instance among those that have ended without a store. Returns those that it
    /// displaces, whose rows are to be purged. One that has an actor is left to that.
    #[expect(clippy::vec_box, reason = "they are dropped after the lock, and never moved")]
    pub(super) fn keep_ended(&self, root: u64, weight: u64) -> Vec<Box<EndedInstance>> {
        let (mut residents, mut displaced) = (self.0.lock(), Vec::new());
        while let Some(oldest) = residents.ended.displace() {
            displaced.extend(residents.ended.at_rest.remove(&oldest));
            residents.mailboxes.get(&oldest).inspect(|it| it.notify(|mail| mail.is_evicted = true));
        }
        residents.ended.add(root, weight);
        displaced
    }
}
