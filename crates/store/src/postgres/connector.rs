//! Finding the host to use among those that a URL names, and opening sessions on it.

use std::error::Error as _;
use std::iter::successors;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;

use super::password_file;
use super::session::{self, Backend, Listener, Route, Session};
use super::settings::{Host, Settings, Target, default_host};
use crate::location::Access;
use crate::{Error, ErrorKind};

/// Why something that was asked of a server failed.
pub(super) struct Cause {
    pub(super) kind: ErrorKind,
    pub(super) text: String,
}

impl Cause {
    fn unavailable(text: impl ToString) -> Self {
        Self { kind: ErrorKind::Unavailable, text: text.to_string() }
    }

    fn unusable(text: impl ToString) -> Self {
        Self { kind: ErrorKind::Unusable, text: text.to_string() }
    }
}

impl From<&tokio_postgres::Error> for Cause {
    fn from(error: &tokio_postgres::Error) -> Self {
        if let Some(refusal) = error.as_db_error() {
            // Logins, missing databases and schemas, rights, limits and damage need a person.
            let lasting = ["28", "3D", "3F", "42", "54", "XX"];
            return match lasting.iter().any(|class| refusal.code().code().starts_with(class)) {
                true => Self::unusable(refusal.message()),
                false => Self::unavailable(refusal.message()),
            };
        }
        let causes = successors(error.source(), |cause| (*cause).source());
        Self::unavailable(causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")))
    }
}

impl From<tokio_postgres::Error> for Cause {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::from(&error)
    }
}

#[derive(Clone)]
pub(super) struct Connector {
    settings: Arc<Settings>,
    /// What a host must be. A later entry counts only if no host is what the earlier one asks for.
    targets: &'static [Target],
    /// The host that last gave a session. It is tried first, so that a frozen one costs its time
    /// limit once, and a former primary that comes back is not returned to.
    current_host: watch::Sender<usize>,
    /// For each host, whether it is known to give each connection a session of its own.
    is_unshared: Arc<[AtomicBool]>,
    setup: String,
    listener: Option<Listener>,
}

impl Connector {
    pub(super) fn new(settings: Arc<Settings>, mark: i64, access: Access) -> Result<Self, Error> {
        let targets: &[Target] = match (access, settings.target) {
            (Access::Write, Some(Target::ReadOnly | Target::Standby | Target::PreferStandby)) => {
                let cause = "`target_session_attrs` asks for a server that cannot be written";
                return Err(Error::at(ErrorKind::Unusable, &settings.place, cause));
            }
            (Access::Write, _) | (Access::Read, Some(Target::ReadWrite)) => &[Target::ReadWrite],
            // A standby may be behind by any amount.
            (Access::Read, None | Some(Target::Primary)) => &[Target::Primary],
            (Access::Read, Some(Target::Any)) => &[Target::Any],
            (Access::Read, Some(Target::ReadOnly)) => &[Target::ReadOnly],
            (Access::Read, Some(Target::Standby)) => &[Target::Standby],
            (Access::Read, Some(Target::PreferStandby)) => &[Target::Standby, Target::Any],
        };
        Ok(Self {
            targets,
            current_host: watch::Sender::new(0),
            is_unshared: settings.hosts.iter().map(|_| AtomicBool::new(false)).collect(),
            setup: session::setup(&settings.schema, mark, access),
            listener: None,
            settings,
        })
    }

    pub(super) fn listening(&self, listener: Listener) -> Self {
        let setup = format!("{} LISTEN \"{}\";", self.setup, self.settings.schema);
        Self { setup, listener: Some(listener), ..self.clone() }
    }

    /// Resolves once another host has taken the place of a session's.
    pub(super) async fn failed_over(&self, session: &Session) {
        let _ = self.current_host.subscribe().wait_for(|host| *host != session.route.host).await;
    }

    async fn connect(&self) -> Result<Session, Error> {
        let (hosts, first) = (&self.settings.hosts, *self.current_host.borrow());
        let order = || (first..hosts.len()).chain(0..first);
        let (mut causes, mut kind) = (Vec::new(), ErrorKind::Unavailable);
        for (target, at) in self.targets.iter().flat_map(|it| order().map(move |at| (*it, at))) {
            match self.connect_to_host(at, target).await {
                Ok(session) => {
                    self.current_host.send_if_modified(|host| std::mem::replace(host, at) != at);
                    return Ok(session);
                }
                Err(cause) => {
                    let Host { name, port, .. } = &hosts[at];
                    causes.push(format!("{name} port {port}: {}", cause.text));
                    kind = cause.kind;
                }
            }
            // As in libpq, a refused login is not offered to the next host.
            if kind == ErrorKind::Unusable {
                break;
            }
        }
        Err(Error::at(kind, &self.settings.place, causes.join("; ")))
    }

    async fn connect_to_host(&self, at: usize, target: Target) -> Result<Session, Cause> {
        let host = &self.settings.hosts[at];
        let addresses = match host.address {
            None if !host.is_socket() => {
                let found = async {
                    tokio::net::lookup_host((&*host.name, 0)).await.map_err(Cause::unavailable)
                };
                self.in_time(found).await?.map(|it| Some(it.ip())).collect()
            }
            address => vec![address],
        };
        let mut causes = Vec::new();
        for address in addresses {
            match self.in_time(self.connect_to_address(at, address, target)).await {
                Err(cause) if cause.kind == ErrorKind::Unavailable => causes.push(cause.text),
                outcome => return outcome,
            }
        }
        causes.dedup();
        Err(Cause::unavailable(causes.join(", and at its next address: ")))
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Cause>>) -> Result<T, Cause> {
        let limit = self.settings.connect_timeout;
        let late =
            |_| Cause::unavailable(format!("no answer within {limit:?} (`connect_timeout`)"));
        timeout(limit, work).await.map_err(late)?
    }

    async fn connect_to_address(
        &self,
        at: usize,
        address: Option<IpAddr>,
        target: Target,
    ) -> Result<Session, Cause> {
        let session = self.log_in(at, address).await?;
        let backend = session.backend().await?;
        check_target(&backend, target).map_err(Cause::unavailable)?;
        if !self.is_unshared[at].load(Relaxed) && session.is_shared(&backend).await? {
            return Err(Cause::unusable(
                "it is a pooler in transaction mode, where connections share their settings and \
                 locks; use session mode, or connect to the database itself",
            ));
        }
        self.is_unshared[at].store(true, Relaxed);
        session.set_up(&self.setup).await?;
        Ok(session)
    }

    async fn log_in(&self, at: usize, address: Option<IpAddr>) -> Result<Session, Cause> {
        let (first, second) = match address {
            Some(_) => self.settings.tls.attempts(),
            None => (SslMode::Disable, None),
        };
        let open = async |mode| {
            let settings = Arc::clone(&self.settings);
            let route = tokio::task::spawn_blocking(move || route(&settings, at, address, mode));
            let route = route.await.map_err(Cause::unavailable)?.map_err(Cause::unusable)?;
            Ok::<_, Cause>(Session::open(route, self.listener.clone()).await)
        };
        let (error, second) = match (open(first).await?, second) {
            (Ok(session), _) => return Ok(session),
            (Err(error), Some(second)) if may_differ_with_tls(&error) => (error, second),
            (Err(error), _) => return Err(error.into()),
        };
        let outcome = open(second).await?;
        outcome.map_err(|again| {
            let (mut cause, again) = (Cause::from(error), Cause::from(again));
            if again.text != cause.text {
                let with = if second == SslMode::Disable { "without" } else { "with" };
                cause.text = format!("{}, and {with} TLS: {}", cause.text, again.text);
            }
            cause
        })
    }
}

impl Manager for Connector {
    type Type = Session;
    type Error = Error;

    async fn create(&self) -> Result<Session, Error> {
        // Boxed, or every statement's future would have room for a whole handshake.
        let connecting: Pin<Box<dyn Future<Output = _> + Send>> = Box::pin(self.connect());
        connecting.await
    }

    async fn recycle(&self, session: &mut Session, _: &Metrics) -> RecycleResult<Error> {
        match session.is_closed() || session.route.host != *self.current_host.borrow() {
            true => Err(RecycleError::message("closed, or to a former host")),
            false => Ok(()),
        }
    }
}

/// Reads the password file and the certificates, and so blocks.
fn route(
    settings: &Settings,
    at: usize,
    address: Option<IpAddr>,
    mode: SslMode,
) -> Result<Route, String> {
    let (host, mut config) = (&settings.hosts[at], settings.config.clone());
    config.host(&host.name).port(host.port).ssl_mode(mode);
    if let Some(address) = address {
        config.hostaddr(address);
    }
    if let (None, Some(file)) = (config.get_password(), &settings.password_file) {
        let name = if host.name == default_host() { "localhost" } else { &host.name };
        let [database, user] =
            [config.get_dbname(), config.get_user()].map(Option::unwrap_or_default);
        match password_file::look_up(file, [name, &host.port.to_string(), database, user]) {
            Ok(Some(password)) => drop(config.password(password)),
            Ok(None) => {}
            // The server may ask for none.
            Err(cause) => tracing::warn!("{cause}"),
        }
    }
    let tls = (mode != SslMode::Disable).then(|| settings.tls.connector(&host.name)).transpose()?;
    Ok(Route { host: at, config, tls })
}

/// Whether the server refused, or the handshake failed, as opposed to there being no server.
fn may_differ_with_tls(error: &tokio_postgres::Error) -> bool {
    // The driver tells the kinds of its own errors only in words.
    error.as_db_error().is_some() || error.to_string().contains("TLS handshake")
}

fn check_target(backend: &Backend, target: Target) -> Result<(), &'static str> {
    match target {
        Target::ReadWrite if backend.is_standby => Err("it is a standby"),
        Target::ReadWrite if backend.is_read_only => Err("its sessions are read-only"),
        Target::Primary if backend.is_standby => {
            Err("it is a standby, which `target_session_attrs=any` would allow")
        }
        Target::ReadOnly if !backend.is_read_only => Err("its sessions are not read-only"),
        Target::Standby if !backend.is_standby => Err("it is no standby"),
        _ => Ok(()),
    }
}
