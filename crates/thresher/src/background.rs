//! Starts the tasks that work beside the actors.

use std::sync::Arc;

use crate::actor::Actors;
use crate::batches;
use crate::deletion;
use crate::error::Result;
use crate::idle::{TaskState, TrackedTask};
use crate::outbox::Dispatcher;
use crate::settings::Settings;
use crate::{cluster, retention, wakeups};

pub(crate) fn start(actors: &Arc<Actors>, dispatcher: &Arc<Dispatcher>) {
    let Settings { is_volatile, on_demand, retention, .. } = actors.settings;
    spawn(actors, TaskState::Busy, |_, task| dispatcher.clone().run(task));
    spawn(actors, TaskState::Busy, async |actors, task| {
        actors.storage.uncertain_commits.watch(task, || reread_store(&actors)).await;
    });
    spawn(actors, TaskState::Busy, async |actors, task| {
        actors.catalog.topics.run(&actors.notifier, task).await;
    });
    spawn(actors, TaskState::Busy, batches::run);
    if !is_volatile {
        spawn(actors, TaskState::Busy, async |actors, task| {
            deletion::run(&actors.storage, &actors.clock, &actors.notifier.loose_lists, task).await;
        });
    }
    if !is_volatile && !on_demand {
        spawn(actors, TaskState::Busy, wakeups::run);
        if retention.deletes_any() {
            spawn(actors, TaskState::Busy, retention::run);
        }
    }
    spawn(actors, TaskState::Idle, |actors, task| cluster::run(actors, dispatcher.clone(), task));
}

/// Runs a task until the engine stops.
fn spawn<F>(actors: &Arc<Actors>, state: TaskState, run: impl FnOnce(Arc<Actors>, TrackedTask) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let (shutdown, work) = (actors.shutdown.clone(), run(actors.clone(), actors.idle.track(state)));
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = shutdown.cancelled() => {}
            () = work => {}
        }
    });
}

async fn reread_store(Actors { catalog, notifier, .. }: &Actors) -> Result<()> {
    catalog.refresh_all().await?;
    notifier.announce_outbox_entries();
    notifier.wakeups.ring();
    notifier.retention.ring();
    notifier.loose_lists.ring();
    notifier.batches.ring();
    notifier.jobs.wake_all();
    Ok(())
}
