//! The requests that change nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name};
use thresher_runtime::{
    Band, Counts, FanOutProgress, FanOutRecord, Incident, IncidentChoice, InstanceId, Inventory,
    Iteration, IterationRow, IterationState, Job, JobId, Occupancy, Summary, Timer, Token, TokenId,
    UnreadVariable, Wait,
};

use super::{Request, When};
use crate::error::{ErrorKind, Result};
use crate::loaded::LoadedInstance;
use crate::outcome::Outcome;

macro_rules! reads {
    ($($name:ident($($field:ident: $type:ty),*) -> $answer:ty = |$view:ident| $read:expr;)+) => {$(
        #[derive(Clone, Serialize, Deserialize)]
        pub(crate) struct $name {
            $(pub(crate) $field: $type),*
        }

        impl Request for $name {
            type Answer = $answer;


            fn run(self, loaded: &mut LoadedInstance) -> Result<$answer> {
                let Self { $($field),* } = self;
                loaded.inspect(|$view| $read)
            }
        }
    )+};
}

reads! {
    ReadFanOutRecords() -> Vec<FanOutRecord> = |view| view.fan_out_records().collect();
    ReadRows(token: TokenId, number: u64, from: u64, limit: usize) -> Option<Vec<IterationRow>> =
        |view| view.rows(token, number, from, limit);
    ReadSummary(id: InstanceId) -> Option<Summary> = |view| view.summary(id);
    ReadInventory() -> Inventory = |view| view.inventory();
    ReadVariable(id: InstanceId, name: Name) -> Option<Map> = |view| {
        let own = view.locals(id)?;
        Some(own.get(&name).map(|value| (name.clone(), value.clone())).into_iter().collect())
    };
    ReadVariables(id: TokenId) -> Option<Map> = |view| view.variables(id);
    ReadTokens(id: InstanceId) -> Vec<Token> = |view| view.tokens(id).collect();
    ReadRepeatedCalls(id: InstanceId, limit: usize) -> Vec<Summary> =
        |view| view.repeated_calls(id, limit);
    ReadOccupancy(id: InstanceId) -> BTreeMap<Name, Occupancy> = |view| view.occupancy(id);
    ReadCounts(id: InstanceId) -> BTreeMap<Name, Counts> = |view| view.counts(id);
    ReadWaiting() -> BTreeMap<Name, u64> = |view| view.waiting();
    ReadWaits(skip: usize, limit: usize) -> Vec<Wait> =
        |view| view.page_of_waits(skip, limit);
    ReadTimers(skip: usize, limit: usize) -> Vec<Timer> = |view| view.timers(skip, limit);
    ReadUnreadVariables(id: InstanceId, names: Vec<Name>) -> Vec<UnreadVariable> =
        |view| view.unread_variables(id, &names);
    ReadLocals(id: TokenId) -> Option<Map> = |view| view.locals(id);
    ReadStep(element: Name, ordinals: Vec<u64>) -> Option<TokenId> =
        |view| view.step_at(&element, &ordinals);
    ReadJob(id: JobId) -> Option<Job> = |view| view.job(id);
    ReadJobs(skip: usize, limit: usize) -> Vec<Job> =
        |view| view.page_of_jobs(skip, limit);
    ReadIncidents(choice: IncidentChoice, limit: usize) -> Vec<Incident> =
        |view| view.incidents(&choice).take(limit).collect();
    ReadActivation(id: TokenId) -> Option<FanOutProgress> = |view| view.activation(id);
    ReadActivations(limit: usize) -> Vec<FanOutProgress> =
        |view| view.activations().take(limit).collect();
    ReadBands(id: TokenId, count: u64) -> Option<Vec<Band>> = |view| view.bands(id, count);
    ReadIterations(id: TokenId, only: Option<IterationState>, from: u64, limit: usize)
        -> Option<Vec<Iteration>> = |view| view.iterations(id, only, from, limit);
}

/// Answers once the instance has taken all the steps that it can.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AwaitIdle;

impl Request for AwaitIdle {
    type Answer = ();

    fn when(&self) -> When {
        When::Idle
    }

    fn run(self, _: &mut LoadedInstance) -> Result<()> {
        Ok(())
    }
}

/// Answers `None` while the instance can go on.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ReadOutcome {
    /// Not sent to another node, where a call must not last for days.
    #[serde(skip)]
    pub(crate) may_wait: bool,
}

impl Request for ReadOutcome {
    type Answer = Option<Outcome>;

    fn when(&self) -> When {
        if self.may_wait { When::AtTheEnd } else { When::Now }
    }

    fn run(self, loaded: &mut LoadedInstance) -> Result<Option<Outcome>> {
        let (id, view) = (loaded.instance.id(), loaded.view());
        if loaded.has_ended() {
            let ended = view.summary(id).zip(view.variables(id));
            return Ok(ended.map(|(summary, variables)| Outcome { summary, variables }));
        }
        let first = loaded.is_stalled().then(|| view.incidents(&IncidentChoice::default()).next());
        let Some(Incident { place, message, .. }) = first.flatten() else { return Ok(None) };
        let ordinal = place.ordinal().map(|it| format!(", iteration {it}")).unwrap_or_default();
        let others = match view.incident_count() {
            1 => String::new(),
            count => format!(" (the first of {count} incidents)"),
        };
        let element = place.element;
        Err(ErrorKind::Stalled
            .because(format!("instance {id} is stuck at `{element}`{ordinal}: {message}{others}")))
    }
}
