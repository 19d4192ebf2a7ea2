//! One running loop or fan-out, for an operator.

use thresher_runtime::{
    Band, Command, FanOutProgress, IncidentChoice, Iteration, IterationState, Repair, TokenId,
};

use super::Engine;
use crate::error::ErrorKind;
use crate::error::{Result, found};
use crate::request::{ReadActivation, ReadBands, ReadIterations};

const WHAT: &str = "running loop or fan-out";

/// A loop or a fan-out, for as long as it runs.
#[derive(Clone, Debug)]
pub struct FanOut {
    engine: Engine,
    id: TokenId,
}

impl Engine {
    /// A handle for the iterations of this token; see
    /// [`InstanceHandle::fan_outs`](crate::InstanceHandle::fan_outs).
    pub fn fan_out(&self, token: TokenId) -> FanOut {
        FanOut { engine: self.clone(), id: token }
    }
}

impl FanOut {
    /// Its counts and its limit.
    pub async fn progress(&self) -> Result<FanOutProgress> {
        let id = self.id;
        found(self.engine.ask(id.root(), ReadActivation { id }).await?, WHAT, id)
    }

    /// Up to `limit` of its iterations from an ordinal on: all, or those in one state.
    pub async fn iterations(
        &self,
        only: Option<IterationState>,
        from: u64,
        limit: usize,
    ) -> Result<Vec<Iteration>> {
        let id = self.id;
        found(self.engine.ask(id.root(), ReadIterations { id, only, from, limit }).await?, WHAT, id)
    }

    /// All its iterations, summed up in at most `count` runs of ordinals.
    pub async fn bands(&self, count: u64) -> Result<Vec<Band>> {
        let id = self.id;
        found(self.engine.ask(id.root(), ReadBands { id, count }).await?, WHAT, id)
    }

    /// Retries every failed iteration, and returns how many incidents that resolved.
    pub async fn retry_failed(&self) -> Result<u64> {
        self.engine.instance(self.id.root()).retry(IncidentChoice::under(self.id)).await
    }

    /// Retries one failed iteration, also one that failed within the tolerance.
    pub async fn retry(&self, ordinal: u64) -> Result<()> {
        match self.apply(Command::Retry(IncidentChoice::under(self.id).ordinals([ordinal]))).await {
            Err(error) if error.kind() == ErrorKind::Unknown => {
                let tolerated =
                    Repair::RetryTolerated { step: self.id.into(), ordinal: Some(ordinal) };
                self.engine
                    .instance(self.id.root())
                    .repair(tolerated)
                    .await
                    .map(drop)
                    .or(Err(error))
            }
            outcome => outcome.map(drop),
        }
    }

    /// Gives up one iteration, queued, live or failed. Its slot of the results stays `null`.
    pub async fn skip(&self, ordinal: u64) -> Result<()> {
        self.apply(Command::Skip(self.id, ordinal)).await.map(drop)
    }

    /// Changes how many iterations run at once; `None` lifts the limit.
    pub async fn limit(&self, limit: Option<u64>) -> Result<()> {
        self.apply(Command::Limit(self.id, limit)).await.map(drop)
    }

    /// Lets it go on after a [halt](FanOutProgress::is_halted), and count its failures anew.
    /// Retrying one of its incidents does that too.
    pub async fn proceed(&self) -> Result<()> {
        self.apply(Command::Proceed(self.id)).await.map(drop)
    }

    async fn apply(&self, command: Command) -> Result<u64> {
        self.engine.apply(self.id.root(), command).await
    }
}
