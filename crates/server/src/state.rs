//! What every request can reach.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use thresher::Engine;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::access::{Access, Identity, Policy};
use crate::connection::Connections;
use crate::metrics::Metrics;
use crate::rest::{Lobby, Problem};

/// The router's state. Clones are the same.
#[derive(Clone)]
pub(crate) struct App {
    pub(crate) engine: Engine,
    pub(crate) access: Arc<Access>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) lobby: Arc<Lobby>,
    pub(crate) connections: Arc<Connections>,
    stopping: CancellationToken,
}

impl App {
    pub(crate) fn new(engine: Engine, policy: Policy) -> Self {
        let stopping = CancellationToken::new();
        Self {
            engine,
            access: Arc::new(Access::new(policy)),
            metrics: Arc::default(),
            lobby: Arc::default(),
            connections: Arc::new(Connections::new(stopping.clone())),
            stopping,
        }
    }

    /// The same, for a request that names a tenant or asks for what has none.
    pub(crate) fn for_tenant(
        self,
        tenant: Option<&str>,
        is_for_none: Option<bool>,
    ) -> Result<Self, Problem> {
        match (tenant, is_for_none == Some(true)) {
            (Some(_), true) => {
                Err(Problem::invalid("give `tenantId` or `withoutTenantId`, and not both"))
            }
            (None, false) => Ok(self),
            _ => Ok(Self { engine: self.engine.for_tenants([tenant.map(Into::into)]), ..self }),
        }
    }

    pub(crate) fn stop(&self) {
        self.stopping.cancel();
    }

    pub(crate) fn stop_on_drop(&self) -> DropGuard {
        self.stopping.clone().drop_guard()
    }

    /// Whatever holds a response open awaits this.
    pub(crate) fn stopped_or_revoked(
        &self,
        caller: &Identity,
    ) -> impl Future<Output = ()> + Send + use<> {
        let (stopping, revoked) = (self.stopping.clone(), caller.revoked());
        async move {
            stopping.run_until_cancelled(revoked).await;
        }
    }
}

impl AsRef<Access> for App {
    fn as_ref(&self) -> &Access {
        &self.access
    }
}

/// A handler takes its state this way, so that it reaches only its caller's tenants, and all that
/// it changes is recorded under its caller's name.
impl FromRequestParts<Self> for App {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &Self) -> Result<Self, Infallible> {
        let identity = parts.extensions.get::<Identity>();
        let engine = identity.map_or_else(|| app.engine.clone(), |it| it.narrow(&app.engine));
        let engine = identity
            .and_then(Identity::name)
            .into_iter()
            .fold(engine, |engine, name| engine.acting_as(name.clone()));
        Ok(Self { engine, ..app.clone() })
    }
}
