//! The deployed decisions.

use thresher_data_plane::Map;
use thresher_dmn::{Inputs, Outcome};

use super::Engine;
use crate::catalog::DecisionDefinition;
use crate::error::{ErrorKind, Result, found};

impl Engine {
    /// Every version of every decision, oldest first.
    pub async fn decisions(&self) -> Result<Vec<DecisionDefinition>> {
        let catalog = self.actors().catalog.current().await?;
        let own = catalog.deployments().filter(|it| self.tenants.admit(it.tenant()));
        Ok(own.flat_map(|it| it.decisions()).cloned().collect())
    }

    /// A version of the decision with this id; by default the latest.
    pub async fn decision(&self, id: &str, version: Option<u32>) -> Result<DecisionDefinition> {
        let catalog = self.actors().catalog.current().await?;
        let mut versions =
            catalog.decision_versions(id).iter().rev().filter(|it| self.tenants.admit(it.tenant()));
        let wanted = versions.find(|it| version.is_none_or(|version| version == it.version()));
        let number = version.map(|version| format!(" in version {version}")).unwrap_or_default();
        found(wanted.cloned(), "decision", format_args!("`{id}`{number}"))
    }

    /// Evaluates a decision outside any instance, with the engine's clock and zone. Nothing is stored.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] where it has no result for these variables.
    pub async fn decide(&self, definition: &DecisionDefinition, variables: Map) -> Result<Outcome> {
        let decision = definition.decision().clone();
        let inputs = Inputs { variables, now: self.clock().now(), zone: self.zone() };
        let evaluated = tokio::task::spawn_blocking(move || decision.evaluate(&inputs)).await;
        let outcome = evaluated.map_err(|cause| ErrorKind::Invalid.because(cause.to_string()))?;
        outcome.map_err(|error| ErrorKind::Invalid.because(error.to_string()))
    }
}
