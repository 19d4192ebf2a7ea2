//! Which instances are in memory, and how requests get to them.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::task::{Context, Waker};

use rustc_hash::FxHashMap;
use thresher_runtime::InstanceId;
use tokio::sync::oneshot;

use super::errand::{Asked, Errand, Inbox, Miss};
use super::load;
use crate::Error;
use crate::request::Request;
use crate::shared::Shared;
use crate::sync::Mutex;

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
}

pub(super) struct Mailbox {
    pub(super) root: u64,
    slot: Mutex<Slot>,
}

#[derive(Default)]
struct Slot {
    errands: Vec<Box<dyn Errand>>,
    is_dismissed: bool,
    /// Whether its actor is to go through a round, with or without errands.
    is_roused: bool,
    reader: Option<Waker>,
}

impl Mailbox {
    fn new(root: u64) -> Arc<Self> {
        Arc::new(Self { root, slot: Mutex::default() })
    }

    /// Returns whether there was news.
    pub(super) fn collect(&self, inbox: &mut Inbox, cx: &mut Context<'_>) -> bool {
        let mut slot = self.slot.lock();
        let has_news =
            std::mem::take(&mut slot.is_roused) || !slot.errands.is_empty() || slot.is_dismissed;
        slot.errands.drain(..).for_each(|errand| inbox.file(errand));
        inbox.is_dismissed = slot.is_dismissed;
        if !slot.reader.as_ref().is_some_and(|reader| reader.will_wake(cx.waker())) {
            slot.reader = Some(cx.waker().clone());
        }
        has_news
    }

    fn ring(&self, change: impl FnOnce(&mut Slot)) {
        let mut slot = self.slot.lock();
        change(&mut slot);
        let reader = slot.reader.take();
        drop(slot);
        reader.into_iter().for_each(Waker::wake);
    }
}

impl Registry {
    pub(crate) fn len(&self) -> usize {
        self.0.lock().mailboxes.len()
    }

    pub(crate) fn contains(&self, root: u64) -> bool {
        self.0.lock().mailboxes.contains_key(&root)
    }

    pub(crate) fn wake_all(&self) {
        self.0
            .lock()
            .mailboxes
            .values()
            .for_each(|mailbox| mailbox.ring(|slot| slot.is_roused = true));
    }

    /// `None` where a request for the number came first, and is still being refused.
    pub(super) fn admit(&self, root: u64) -> Option<Arc<Mailbox>> {
        match self.0.lock().mailboxes.entry(root) {
            Entry::Vacant(entry) => Some(entry.insert(Mailbox::new(root)).clone()),
            Entry::Occupied(_) => None,
        }
    }

    /// Takes an actor out, unless it has mail.
    pub(super) fn leave(&self, mailbox: &Mailbox) -> bool {
        let mut residents = self.0.lock();
        let is_free = mailbox.slot.lock().errands.is_empty();
        is_free && residents.mailboxes.remove(&mailbox.root).is_some()
    }

    /// Takes an actor out, and hands it the mail that it has not collected.
    pub(super) fn close(&self, mailbox: &Mailbox, inbox: &mut Inbox) {
        self.0.lock().mailboxes.remove(&mailbox.root);
        mailbox.collect(inbox, &mut Context::from_waker(Waker::noop()));
    }

    /// Keeps an ended instance that no store has, and dismisses those that it displaces.
    pub(super) fn remember(&self, mailbox: &Arc<Mailbox>, weight: u64) {
        let mut residents = self.0.lock();
        while (residents.ended.len() >= ENDED_KEPT || residents.ended_weight > ENDED_WEIGHT)
            && let Some((oldest, weight)) = residents.ended.pop_front()
        {
            residents.ended_weight -= weight;
            oldest.ring(|slot| slot.is_dismissed = true);
        }
        residents.ended.push_back((mailbox.clone(), weight));
        residents.ended_weight += weight;
    }
}

/// Has this node's actor answer a request, and loads the instance first where it has none.
pub(crate) async fn send<R: Request>(
    shared: &Arc<Shared>,
    root: InstanceId,
    request: R,
) -> Result<R::Answer, Miss> {
    let (caller, answer) = oneshot::channel();
    post(shared, root.numbers().0, Box::new(Asked { root, request, caller }))?;
    answer.await.unwrap_or_else(|_| Err(Error::stopped().into()))
}

fn post(shared: &Arc<Shared>, root: u64, errand: Box<dyn Errand>) -> Result<(), Error> {
    let mut residents = shared.registry.0.lock();
    if shared.lifetime.is_over() {
        return Err(Error::stopped());
    }
    match residents.mailboxes.entry(root) {
        Entry::Occupied(entry) => entry.get().ring(|slot| slot.errands.push(errand)),
        Entry::Vacant(_) if shared.is_volatile() => return Err(Error::unknown("instance", root)),
        Entry::Vacant(entry) => {
            let mailbox = entry.insert(Mailbox::new(root)).clone();
            mailbox.ring(|slot| slot.errands.push(errand));
            drop(residents);
            let actor = load::revive(shared.clone(), mailbox.clone(), shared.activity.enter());
            load::spawn(shared.clone(), mailbox, Box::pin(actor));
        }
    }
    Ok(())
}
