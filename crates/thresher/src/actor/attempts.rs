//! Sets an instance aside whose next step has ended several engines, or cannot be committed.

use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use thresher_runtime::Command;
use thresher_store::Batch;

use crate::clock::later;
use crate::error::Result;
use crate::loaded::LoadedInstance;
use crate::storage::Storage;
use crate::tables::Attempts;

const MOST_ATTEMPTS: u32 = 4;
/// A timer that is later than this may have been tried before.
const OVERDUE: Duration = Duration::from_secs(1);

/// The roots whose present step this engine has counted. A store that is away makes an engine load
/// an instance many times, and that is not the instance's fault.
#[derive(Default)]
pub(crate) struct CountedAttempts(Mutex<FxHashSet<u64>>);

impl CountedAttempts {
    /// Stores that a loaded instance is about to take steps. Its first commit with any undoes that.
    pub(super) async fn count(&self, storage: &Storage, loaded: &mut LoadedInstance) -> Result<()> {
        let is_overdue =
            loaded.instance.next_deadline().is_some_and(|due| later(due, OVERDUE) < loaded.now);
        if loaded.instance.is_idle() && !is_overdue {
            return Ok(());
        }
        let root = loaded.instance.id().numbers().0;
        loaded.has_attempts = true;
        let attempts = storage.find::<Attempts>((root, 0)).await?.unwrap_or(0);
        if attempts >= MOST_ATTEMPTS {
            let cause = format!(
                "it was set aside, since its next step has been tried {attempts} times and never \
                 stored; the engine's log may say why"
            );
            loaded.instance.handle(Command::SetAside(cause), loaded.now)?;
        } else if self.0.lock().insert(root) {
            storage.commit(Batch::of_rows(vec![Attempts::set(root, attempts + 1)?])).await?;
        }
        Ok(())
    }

    /// Has the next load count again.
    pub(super) fn forget(&self, root: u64) {
        self.0.lock().remove(&root);
    }
}
