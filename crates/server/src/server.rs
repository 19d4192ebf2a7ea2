//! Listening, serving and stopping.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use thresher::Engine;
use tokio::net::{TcpListener, lookup_host};

use crate::access::Policy;
use crate::state::App;
use crate::{Error, Users, router};

/// How long requests that are under way get to finish once the server stops.
const GRACE: Duration = Duration::from_secs(5);

/// An HTTP server for an engine, before it listens.
#[derive(Debug)]
#[must_use]
pub struct Server {
    engine: Engine,
    policy: Policy,
}

impl Server {
    /// A server that asks for no credentials, and so serves only its own machine.
    pub fn new(engine: Engine) -> Self {
        Self { engine, policy: Policy::default() }
    }

    /// Admits only these users, from anywhere.
    pub fn users(mut self, users: Users) -> Self {
        self.policy.users = Some(users);
        self
    }

    /// Says that a proxy in front is meant to be there. A server without users then answers it, so
    /// the proxy must admit only administrators. One with users throttles passwords by the client
    /// that `X-Forwarded-For` names.
    pub fn trust_proxy(mut self, is_trusted: bool) -> Self {
        self.policy.trusts_proxy = is_trusted;
        self
    }

    /// Lets every user take the tasks that declare nobody in a file of the Camunda 7 family. They
    /// otherwise wait for an administrator or a service to assign them.
    pub fn open_undeclared_tasks(mut self, are_open: bool) -> Self {
        self.policy.opens_undeclared_tasks = are_open;
        self
    }

    /// Listens on an address such as `127.0.0.1:8080` or `localhost:0`.
    ///
    /// # Errors
    /// Where the address is malformed or taken, or is not loopback and there are no users.
    pub async fn bind(self, address: impl fmt::Display) -> Result<Listening, Error> {
        let address = address.to_string();
        let failed = |cause| Error::Listen { address: address.clone(), cause };
        let candidates: Vec<_> = lookup_host(&address).await.map_err(failed)?.collect();
        let exposed = candidates.iter().find(|candidate| !candidate.ip().is_loopback());
        if let (Some(exposed), None) = (exposed, &self.policy.users) {
            return Err(Error::Unprotected(*exposed));
        }
        let listener = TcpListener::bind(&*candidates).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok(Listening { listener, address, app: App::new(self.engine, self.policy) })
    }
}

/// A server that has its address. Connections queue until it [serves](Self::serve).
#[must_use]
pub struct Listening {
    listener: TcpListener,
    address: SocketAddr,
    app: App,
}

impl Listening {
    /// The address, with the port that the system chose where it was 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Answers requests until `shutdown` completes. Long polls and event streams then end at once,
    /// and other requests get five seconds. The engine is the caller's to shut down.
    ///
    /// # Errors
    /// None at present: a failure to accept a connection is logged, and tried again.
    pub async fn serve(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let Self { listener, app, .. } = self;
        // Connections that outlive this call would answer by accounts that nothing updates.
        let _stop_on_drop = app.stop_on_drop();
        tokio::select! {
            never = app.connections.accept(listener, router::new(&app)) => match never {},
            never = app.access.follow_users_file() => match never {},
            () = shutdown => app.stop(),
        }
        let _ = tokio::time::timeout(GRACE, app.connections.all_closed()).await;
        Ok(())
    }
}

impl fmt::Debug for Listening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listening").field(&self.address).finish()
    }
}
