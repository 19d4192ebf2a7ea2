//! Where an instance stands, in the words and keys that all commands share.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use thresher::Engine;
use thresher::{
    Incident, IncidentChoice, IncidentId, InstanceHandle, InstanceId, InstanceState, Name, Outcome,
    Place,
};

use crate::input::Ordinals;
use crate::paged::PagedVariables;
use crate::spool::{Spool, SpoolWriter};

/// What `run` and `resume` print.
#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) instance: InstanceId,
    pub(crate) state: InstanceState,
    variables: PagedVariables,
    pub(crate) waiting: BTreeMap<Name, u64>,
    pub(crate) incidents: Vec<IncidentLine>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) halted: Vec<Location>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) suspended: bool,
}

impl Report {
    pub(crate) async fn of(engine: &Engine, instance: &InstanceHandle) -> Result<Self> {
        let mut incidents = instance.incidents(IncidentChoice::default(), usize::MAX).await?;
        incidents.sort_by(|a, b| position(&a.place).cmp(&position(&b.place)));
        let fan_outs = instance.fan_outs(usize::MAX).await?;
        let summary = instance.summary().await?;
        Ok(Self {
            suspended: summary.is_suspended,
            halted: fan_outs
                .iter()
                .filter(|it| it.is_halted)
                .map(|it| (&it.place).into())
                .collect(),
            instance: instance.id().short(),
            state: summary.state,
            variables: PagedVariables {
                engine: engine.clone(),
                variables: instance.clone().paged().variables().await?,
            },
            waiting: instance.waiting().await?,
            incidents: incidents.into_iter().map(IncidentLine::from).collect(),
        })
    }

    /// Its line of JSON. That is put together while the store is open, and printed after it has been
    /// closed, so that a slow reader holds up nobody.
    pub(crate) async fn spool(self: Arc<Self>) -> Result<Spool> {
        let write = move || {
            let mut line = SpoolWriter::new();
            serde_json::to_writer(&mut line, &*self)?;
            writeln!(line)?;
            Ok(line.finish()?)
        };
        tokio::task::spawn_blocking(write).await?
    }

    pub(crate) fn of_outcome(engine: &Engine, Outcome { summary, variables, .. }: Outcome) -> Self {
        let variables = PagedVariables { engine: engine.clone(), variables };
        let (waiting, incidents, halted) = Default::default();
        Self {
            instance: summary.id.short(),
            state: summary.state,
            variables,
            waiting,
            incidents,
            halted,
            suspended: false,
        }
    }
}

fn position(place: &Place) -> (&Name, &[u64]) {
    (&place.element, &place.ordinals)
}

#[derive(Serialize)]
pub(crate) struct IncidentLine {
    pub(crate) id: IncidentId,
    #[serde(flatten)]
    pub(crate) at: Location,
    pub(crate) message: String,
}

impl From<Incident> for IncidentLine {
    fn from(Incident { id, place, message, .. }: Incident) -> Self {
        Self { id, at: Location::from(&place), message }
    }
}

/// A place as JSON shows it.
#[derive(Serialize)]
pub(crate) struct Location {
    element: Name,
    ordinal: Option<u64>,
    /// Only where iterations nest.
    #[serde(skip_serializing_if = "is_flat")]
    ordinals: Vec<u64>,
}

fn is_flat(ordinals: &[u64]) -> bool {
    ordinals.len() < 2
}

impl From<&Place> for Location {
    fn from(place: &Place) -> Self {
        let Place { element, ordinals, .. } = place;
        Self { element: element.clone(), ordinal: place.ordinal(), ordinals: ordinals.clone() }
    }
}

/// `review`, or `review#2` in an iteration.
impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.ordinal {
            None => f.write_str(&self.element),
            Some(_) => write!(f, "{}#{}", self.element, Ordinals(self.ordinals.clone())),
        }
    }
}

pub(crate) fn label(place: &Place) -> String {
    Location::from(place).to_string()
}
