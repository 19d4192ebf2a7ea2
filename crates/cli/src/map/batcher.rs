//! Gathering the jobs that the engine hands out one by one, for a command that takes several.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared, WeakShared};
use parking_lot::Mutex;
use thresher::{HandlerError, Value};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::invocation::MAX_ARGUMENT_BYTES;
use super::work::Item;

/// A batch that is not full runs once nothing has joined it for this long.
const LINGER: Duration = Duration::from_millis(200);

/// One result for each item, or the failure of all.
pub(super) type Outcome = Result<Vec<Value>, HandlerError>;

type Run = BoxFuture<'static, Arc<Outcome>>;

pub(super) struct Batcher {
    size: usize,
    open: Mutex<Option<Batch>>,
}

struct Batch {
    members: Arc<Members>,
    outcome: WeakShared<Run>,
}

#[derive(Default)]
struct Members {
    list: Mutex<MemberList>,
    changed: Notify,
}

#[derive(Default)]
struct MemberList {
    items: Vec<Item>,
    bytes: usize,
    is_closed: bool,
}

impl Batcher {
    pub(super) fn new(size: usize) -> Self {
        Self { size, open: Mutex::default() }
    }

    /// Adds an item to the open batch, or else to a new one that `run` will do. The command is
    /// ended once all its items' futures are dropped.
    pub(super) fn add<F, R>(
        &self,
        item: Item,
        bytes: usize,
        run: R,
    ) -> impl Future<Output = Result<Value, HandlerError>> + use<F, R>
    where
        R: FnOnce(Vec<Item>) -> F + Send + 'static,
        F: Future<Output = Outcome> + Send + 'static,
    {
        let mut open = self.open.lock();
        let joined = open.as_ref().and_then(|batch| batch.join(&item, bytes, self.size));
        let (position, outcome) = joined.unwrap_or_else(|| {
            let members = Arc::new(Members::default());
            *members.list.lock() = MemberList { items: vec![item], bytes, is_closed: false };
            let gathered = members.clone().gather();
            let outcome = async move { Arc::new(run(gathered.await).await) }.boxed().shared();
            *open = outcome.downgrade().map(|outcome| Batch { members, outcome });
            (0, outcome)
        });
        async move {
            match &*outcome.await {
                Ok(results) => Ok(results.get(position).cloned().unwrap_or_default()),
                Err(error) => Err(error.clone()),
            }
        }
    }
}

impl Batch {
    fn join(&self, item: &Item, bytes: usize, size: usize) -> Option<(usize, Shared<Run>)> {
        let outcome = self.outcome.upgrade()?;
        let mut list = self.members.list.lock();
        let fits = !list.is_closed && list.bytes + bytes <= MAX_ARGUMENT_BYTES;
        if fits {
            list.items.push(item.clone());
            list.bytes += bytes;
        }
        list.is_closed = !fits || list.items.len() >= size;
        self.members.changed.notify_one();
        fits.then(|| (list.items.len() - 1, outcome))
    }
}

impl Members {
    async fn gather(self: Arc<Self>) -> Vec<Item> {
        while timeout(LINGER, self.changed.notified()).await.is_ok() && !self.list.lock().is_closed
        {
        }
        let mut list = self.list.lock();
        list.is_closed = true;
        std::mem::take(&mut list.items)
    }
}
