//! Starting instances.

use serde::Serialize;
use thresher_data_plane::{Map, Name, Value};
use thresher_runtime::{DefinitionId, Start, StartPoint};

use super::{Engine, InstanceHandle, check_name};
use crate::actor::Origin;
use crate::error::Result;
use crate::tables::{AuditEntry, Operation};
use crate::variables::variables;

/// A start with more to say than a process id and variables.
#[derive(Clone, Debug)]
pub struct Launch(Start);

impl Launch {
    /// A start of this version, with these [variables](crate::variables()).
    pub fn new(definition: DefinitionId, variables: Map) -> Self {
        Self(Start::new(definition, variables))
    }

    /// Gives the instance the caller's own name for it, which need not be unique.
    #[must_use]
    pub fn business_key(mut self, key: impl Into<Name>) -> Self {
        self.0.business_key = Some(key.into());
        self
    }

    /// Starts a token before an element, in place of the start event. This is how running work
    /// comes over from another engine.
    #[must_use]
    pub fn at(mut self, point: StartPoint) -> Self {
        self.0.points.push(point);
        self
    }

    /// Adds variables that are never stored. Expressions read them, before any others of their
    /// names, until the call tree next waits; jobs and people do not see them. They are lost
    /// where that takes more than one commit, and the engine stops in between.
    #[must_use]
    pub fn transient(mut self, variables: Map) -> Self {
        self.0.transient = variables;
        self
    }
}

impl Engine {
    /// Starts the latest version of a process. The variables are a struct, a map or `()`.
    ///
    /// # Errors
    /// [`Unknown`](crate::ErrorKind::Unknown) where no such process is deployed, and
    /// [`Invalid`](crate::ErrorKind::Invalid) where a variable is too large or has a reserved name.
    pub async fn start(&self, process: &str, with: impl Serialize) -> Result<InstanceHandle> {
        let with = variables(&with)?;
        self.launch(Launch::new(self.latest(process).await?.id(), with)).await
    }

    /// Starts an instance, as [`Self::start`] does.
    pub async fn launch(&self, Launch(mut start): Launch) -> Result<InstanceHandle> {
        check_name("business key", start.business_key.as_deref().unwrap_or_default())?;
        self.check_deployed(start.definition).await?;
        let by = self.by.clone();
        let audited = (by.is_some() || !start.points.is_empty()).then(|| {
            let entry = AuditEntry::new(Operation::Start, by, self.clock().now());
            start
                .points
                .iter()
                .fold(entry, |entry, it| entry.change("tokens", Value::Null, it.element.clone()))
        });
        self.page_lists(&mut start.variables).await?;
        let (id, outcome) =
            self.actors().start(start, Vec::new(), Origin::Caller(audited.map(Box::new))).await?;
        Ok(InstanceHandle { engine: self.clone(), id, outcome: Some(outcome), is_paged: false })
    }
}
