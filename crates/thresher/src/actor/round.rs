//! The two halves of a round: changing the instance, and committing that.

use thresher_data_plane::Value;

use super::inbox::{Inbox, Reply};
use super::{Actor, Actors};
use crate::deletion;
use crate::error::{Error, RequestError};
use crate::loaded::{LoadedInstance, RoundOutput, Thread};
use crate::peers;
use crate::tables::Outbox;

impl Actor {
    /// Returns the steps that it took, and what there is to commit.
    pub(super) fn work(&mut self, thread: Thread) -> (u32, Result<RoundOutput, Error>) {
        let Self { actors, loaded, inbox, replies, .. } = self;
        let newer = actors.catalog.newer_environment(&loaded.environment, actors.detail());
        loaded.begin_round(actors.clock.now(), newer, thread);
        replies.extend(inbox.now.drain(..).map(|request| request.run(loaded)));
        if loaded.may_pause() {
            take_in_a_pause(loaded, inbox, replies);
        }
        // Callers and handlers take turns, so that neither can starve the other.
        let mut is_callers_turn = true;
        while loaded.advance() {
            if (is_callers_turn || !loaded.running.has_answers())
                && let Some(request) = inbox.when_idle.pop_front()
            {
                replies.push(request.run(loaded));
            } else if !loaded.apply_next_answer() {
                break;
            }
            is_callers_turn = !is_callers_turn;
        }
        (loaded.steps_taken(), loaded.poll_output())
    }

    pub(super) async fn commit(&mut self, output: RoundOutput) -> Result<(), RequestError> {
        let Self { actors, loaded, inbox, replies, .. } = self;
        let Actors { storage, catalog, notifier, settings, .. } = &**actors;
        let RoundOutput {
            mut batch,
            outbox_entries,
            data_stores,
            facts,
            offered_topics,
            deletes_lists,
            recounted_topics,
            trimmed_history,
            outcome,
            expires,
        } = output;
        for numbers in trimmed_history {
            batch.rows.extend(Box::pin(deletion::calls_ended_in(storage, numbers)).await?);
        }
        if !outbox_entries.is_empty() {
            let first = storage.reserve(outbox_entries.len() as u64).await?;
            for ((turn, entry), number) in outbox_entries.iter().zip(first..) {
                let put = if *turn > loaded.now { Outbox::put_deferred } else { Outbox::put };
                batch.rows.push(put(number, entry, *turn)?);
            }
        }
        if let Some(outcome) = outcome.as_ref().filter(|_| settings.is_volatile) {
            let weight = Value::from(outcome.variables.clone()).weight();
            let displaced = actors.registry.keep_ended(self.mailbox.root, weight);
            batch.purged.extend(displaced.iter().map(|it| it.root()));
        }
        let data_stores_lock = match data_stores.is_empty() {
            true => None,
            false => Some(catalog.data_stores.lock().await),
        };
        self.lease.commit(storage, batch, settings.is_volatile).await?;

        loaded.release_permits(&recounted_topics);
        if let Some(lock) = data_stores_lock {
            data_stores.into_iter().for_each(|(name, value)| catalog.data_stores.set(name, value));
            drop(lock);
            peers::share_catalog(storage).await;
        }
        if !outbox_entries.is_empty() {
            notifier.announce_outbox_entries();
        }
        if !offered_topics.is_empty() {
            notifier.announce_jobs(&offered_topics);
        }
        deletes_lists.inspect(|due| notifier.loose_lists.set(*due));
        actors.facts.publish(&facts);
        if let Some(outcome) = outcome {
            expires.inspect(|expiry| notifier.retention.set(*expiry));
            self.outcome.take().inspect(|cell| drop(cell.set(outcome)));
        }
        if !inbox.at_the_end.is_empty() && (loaded.has_ended() || loaded.is_stalled()) {
            replies.extend(inbox.at_the_end.drain(..).map(|request| request.run(loaded)));
        }
        replies.drain(..).for_each(|reply| reply(None));
        Ok(())
    }
}

/// Gives a busy instance what need not wait until it is idle. Handlers' answers go first, so that a
/// later request cannot withdraw a job that is done.
fn take_in_a_pause(loaded: &mut LoadedInstance, inbox: &mut Inbox, replies: &mut Vec<Reply>) {
    let next = |inbox: &Inbox| inbox.when_idle.iter().position(|it| it.fits_a_pause());
    if !loaded.running.has_answers() && next(inbox).is_none() {
        return;
    }
    loaded.instance.pause();
    while loaded.advance() && !loaded.instance.is_idle() {
        if !loaded.apply_next_answer() {
            let Some(request) = next(inbox).and_then(|it| inbox.when_idle.remove(it)) else {
                break;
            };
            replies.push(request.run(loaded));
        }
    }
    loaded.instance.unpause();
}
