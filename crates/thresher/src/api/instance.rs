//! One instance, root or called.

use std::collections::BTreeMap;

use serde::Serialize;
use thresher_data_plane::{Map, Name};
use thresher_runtime::{
    Command, Counts, Fact, FanOutProgress, Incident, IncidentChoice, InstanceId, Job, Occupancy,
    Summary, Token, Wait,
};

use super::{Cursor, Engine, Page, Paging, check_name};
use crate::actor::OutcomeCell;
use crate::chunked_command;
use crate::damaged;
use crate::error::{ErrorKind, Result, found};
use crate::outcome::Outcome;
use crate::peers;
use crate::request::{
    Apply, AwaitIdle, Forwardable, ReadActivations, ReadCounts, ReadIncidents, ReadJobs,
    ReadOccupancy, ReadOutcome, ReadRepeatedCalls, ReadSummary, ReadTokens, ReadVariables,
    ReadWaiting, ReadWaits,
};
use crate::tables::{History, Instances, StoredInstance, Table};
use crate::variables::variables;

/// An instance, root or called. Its methods fail as [`ErrorKind::Unknown`] where there is none.
///
/// A *call tree* is a root instance and all that it has called. Methods that say so cover the
/// whole tree, whichever of its instances they are called on.
#[derive(Clone, Debug)]
pub struct InstanceHandle {
    pub(super) engine: Engine,
    pub(super) id: InstanceId,
    pub(super) outcome: Option<OutcomeCell>,
    pub(super) is_paged: bool,
}

impl Engine {
    /// A handle for the instance with this id.
    pub fn instance(&self, id: InstanceId) -> InstanceHandle {
        InstanceHandle { engine: self.clone(), id, outcome: None, is_paged: false }
    }
}

impl InstanceHandle {
    /// The id that it was made with.
    pub fn id(&self) -> InstanceId {
        self.id
    }

    /// Has [`Self::outcome`] and [`Self::variables`] leave long lists in the store, each as a
    /// [`Value::Paged`](crate::Value::Paged) for [`Engine::read_list`].
    #[must_use]
    pub fn paged(self) -> Self {
        Self { is_paged: true, ..self }
    }

    async fn as_wanted(&self, variables: Map) -> Result<Map> {
        if self.is_paged { Ok(variables) } else { self.engine.load_lists(variables).await }
    }

    pub(super) async fn ask<R: Forwardable>(&self, request: R) -> Result<R::Answer> {
        self.engine.ask(self.id.root(), request).await
    }

    fn known_outcome(&self) -> Option<Outcome> {
        self.outcome.as_ref()?.get().cloned()
    }

    /// Awaits the end of the call tree's root.
    ///
    /// # Errors
    /// [`ErrorKind::Stalled`] once nothing is left of it but incidents. After a retry, this can be
    /// awaited again.
    pub async fn outcome(&self) -> Result<Outcome> {
        let Outcome { summary, variables } = self.paged_outcome().await?;
        Ok(Outcome { summary, variables: self.as_wanted(variables).await? })
    }

    async fn paged_outcome(&self) -> Result<Outcome> {
        let may_wait = !self.engine.storage().is_read_only();
        loop {
            if let Some(outcome) = self.known_outcome() {
                return Ok(outcome);
            }
            match self.ask(ReadOutcome { may_wait }).await {
                Ok(Some(outcome)) => return Ok(outcome),
                Ok(None) => tokio::time::sleep(peers::POLL / 5).await,
                Err(error) => return self.known_outcome().ok_or(error),
            }
        }
    }

    /// Waits until the call tree has taken all the steps that it can by itself. Jobs may be open.
    pub async fn rest(&self) -> Result<()> {
        self.ask(AwaitIdle).await
    }

    async fn row(&self) -> Result<Option<StoredInstance>> {
        self.engine.check_tenant(self.id).await?;
        let row = self.engine.storage().find::<Instances>(self.id.numbers());
        Ok(row.await?.filter(|row| self.id.refers_to(row.summary.id)))
    }

    /// Its state and its times.
    pub async fn summary(&self) -> Result<Summary> {
        let summary = match self.row().await? {
            Some(row) => Some(row.summary),
            None if self.id.is_root() => self.known_outcome().map(|outcome| outcome.summary),
            None => self.ask(ReadSummary { id: self.id }).await?,
        };
        found(summary, "instance", self.id)
    }

    /// The variables of its process scope, also after its end.
    pub async fn variables(&self) -> Result<Map> {
        self.as_wanted(self.paged_variables().await?).await
    }

    async fn paged_variables(&self) -> Result<Map> {
        if let Some(outcome) = self.known_outcome() {
            return Ok(outcome.variables);
        }
        match self.ask(ReadVariables { id: self.id.into() }).await? {
            Some(variables) => Ok(variables),
            None => found(self.row().await?.map(|row| row.variables), "instance", self.id),
        }
    }

    /// Writes variables to its process scope.
    pub async fn set(&self, values: impl Serialize) -> Result<()> {
        self.modify(variables(&values)?, Vec::new()).await
    }

    /// Removes variables from its process scope and writes others, in one step.
    pub async fn modify(&self, written: Map, removed: Vec<Name>) -> Result<()> {
        self.engine
            .apply(self.id.root(), Command::Set { instance: self.id, written, removed })
            .await
            .map(drop)
    }

    /// Cancels it and those that it called, and returns once nothing is left of them. A root whose
    /// records are damaged is cancelled too.
    pub async fn cancel(&self) -> Result<()> {
        match self.engine.apply(self.id.root(), Command::Cancel(self.id)).await {
            Err(error) if error.kind() == ErrorKind::Unusable && self.id.is_root() => {
                let by = self.engine.by.clone();
                return damaged::cancel(self.engine.actors(), self.id, by, error).await;
            }
            outcome => outcome?,
        };
        // The cancellation is stored, and goes on whatever this finds.
        drop(self.rest().await);
        Ok(())
    }

    /// Gives a signal to the call tree alone, and returns how many waits it reached.
    pub async fn signal(&self, name: &str, payload: impl Serialize) -> Result<u64> {
        check_name("signal's name", name)?;
        let payload = variables(&payload)?;
        super::events::check_payload(&payload)?;
        self.engine.apply(self.id.root(), Command::Signal(name.into(), payload)).await
    }

    /// Runs again what failed in the call tree, and returns how many incidents that resolved.
    ///
    /// # Errors
    /// [`ErrorKind::Unknown`] where no open incident matches.
    pub async fn retry(&self, choice: IncidentChoice) -> Result<u64> {
        self.apply_in_chunks(Command::Retry(choice)).await
    }

    pub(super) async fn apply_in_chunks(&self, command: Command) -> Result<u64> {
        let (root, apply) =
            (self.id.root(), Apply { by: self.engine.by.clone(), ..command.into() });
        self.engine.check_tenant(root).await?;
        self.engine
            .uncancellable(async move |actors| chunked_command::apply(&actors, root, apply).await)
            .await
    }

    /// The call tree's chosen open incidents, oldest first.
    pub async fn incidents(&self, choice: IncidentChoice, limit: usize) -> Result<Vec<Incident>> {
        self.ask(ReadIncidents { choice, limit }).await
    }

    /// Its tokens, parents first, but not those inside iterations or called instances.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.ask(ReadTokens { id: self.id }).await
    }

    /// Up to `limit` of the running instances that it has called from inside a loop or a fan-out,
    /// and those that they called. [`Engine::instances`] has them only with a full history.
    pub async fn repeated_calls(&self, limit: usize) -> Result<Vec<Summary>> {
        self.ask(ReadRepeatedCalls { id: self.id, limit }).await
    }

    /// What stands on each of its elements, in all iterations together.
    pub async fn occupancy(&self) -> Result<BTreeMap<Name, Occupancy>> {
        self.ask(ReadOccupancy { id: self.id }).await
    }

    /// The counts of each iterated activity's latest activation in it, running or not.
    pub async fn counts(&self) -> Result<BTreeMap<Name, Counts>> {
        self.ask(ReadCounts { id: self.id }).await
    }

    /// The call tree's running loops and fan-outs, oldest first.
    pub async fn fan_outs(&self, limit: usize) -> Result<Vec<FanOutProgress>> {
        self.ask(ReadActivations { limit }).await
    }

    /// How many open jobs, user tasks, receive tasks and catch events each element of the call
    /// tree has.
    pub async fn waiting(&self) -> Result<BTreeMap<Name, u64>> {
        self.ask(ReadWaiting {}).await
    }

    /// Those waits themselves.
    pub async fn waits(&self, skip: usize, limit: usize) -> Result<Vec<Wait>> {
        self.ask(ReadWaits { skip, limit }).await
    }

    /// The call tree's jobs, those that have failed included.
    pub async fn jobs(&self, skip: usize, limit: usize) -> Result<Vec<Job>> {
        self.ask(ReadJobs { skip, limit }).await
    }

    /// What has happened in the call tree, oldest first, at the [level](crate::Builder::history)
    /// that was kept. A page ends with a commit's facts, so it may pass its limit by up to 255.
    pub async fn history(&self, paging: Paging) -> Result<Page<Fact>> {
        self.engine.check_tenant(self.id).await?;
        let select = paging.applied_to(History::all().of_root(Some(self.id.numbers().0)));
        let mut scan = self.engine.storage().scan(select.limit(16));
        let mut items = Vec::new();
        while let Some(row) = scan.next().await? {
            let facts = row.body()?.0.into_iter();
            items.extend(facts.filter(|fact| self.id.root().refers_to(fact.instance.root())));
            if items.len() >= paging.limit {
                return Ok(Page { items, next: Some(Cursor::at(&row)), damaged: Vec::new() });
            }
        }
        Ok(Page { items, next: None, damaged: Vec::new() })
    }
}
