//! One open connection.

use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::ClientWrapper;
use tokio_postgres::{AsyncMessage, Config, Error, NoTls, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::location::Access;

/// Every statement is written for one index. The tables go from empty to huge within seconds, so
/// the planner is kept from trusting its statistics.
const SETTINGS: &str = "
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_sort = off;
    SET jit = off;
    SET max_parallel_workers_per_gather = 0;
    SET plan_cache_mode = force_generic_plan;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '25s';
    SET idle_in_transaction_session_timeout = '10s';
    SET tcp_user_timeout = '30s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';";

/// Ends the statement of a client that has died. Not every server has it.
const WATCH_CLIENT: &str = "SET client_connection_check_interval = '2s'";

const DESCRIBE: &str =
    "SELECT pg_backend_pid(), pg_is_in_recovery(), current_setting('transaction_read_only')";

const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);

/// Is given the payload of each notification.
pub(super) type Listener = Arc<dyn Fn(&str) + Send + Sync>;

/// The statements that make a session what all others expect.
pub(super) fn setup(schema: &str, mark: i64, access: Access) -> String {
    let role = match access {
        Access::Read => "SET default_transaction_read_only = on;".to_owned(),
        Access::Write => format!("SELECT pg_advisory_lock_shared({mark});"),
    };
    format!("{SETTINGS} SET search_path = \"{schema}\"; {role}")
}

/// One way to one address.
#[derive(Clone)]
pub(super) struct Route {
    /// The position of its host in the settings.
    pub(super) host: usize,
    pub(super) config: Config,
    pub(super) tls: Option<MakeRustlsConnect>,
}

/// What is at the other end of a session.
pub(super) struct Backend {
    process: String,
    pub(super) is_standby: bool,
    pub(super) is_read_only: bool,
}

/// Dropping it closes its socket.
pub(super) struct Session {
    client: ClientWrapper,
    pub(super) route: Route,
}

impl Session {
    pub(super) async fn open(route: Route, listener: Option<Listener>) -> Result<Self, Error> {
        let client = match route.tls.clone() {
            Some(tls) => drive(route.config.connect(tls).await?, listener),
            None => drive(route.config.connect(NoTls).await?, listener),
        };
        Ok(Self { client, route })
    }

    pub(super) async fn set_up(&self, setup: &str) -> Result<(), Error> {
        let (_, done) = tokio::join!(self.batch_execute(WATCH_CLIENT), self.batch_execute(setup));
        done
    }

    /// Prepares nothing and sets nothing, so that it leaves no trace behind a pooler.
    pub(super) async fn backend(&self) -> Result<Backend, Error> {
        let messages = self.simple_query(DESCRIBE).await?;
        let column = |at: usize| {
            messages.iter().find_map(|message| match message {
                SimpleQueryMessage::Row(row) => row.try_get(at).ok()?,
                _ => None,
            })
        };
        Ok(Backend {
            process: column(0).unwrap_or_default().to_owned(),
            is_standby: column(1) == Some("t"),
            is_read_only: column(2) == Some("on"),
        })
    }

    /// Whether a pooler lends out the server's sessions by the transaction. One that lends them in
    /// turn moves this connection to another process; one that lends the most recently used gives
    /// this connection's process to a second connection.
    pub(super) async fn is_shared(&self, first: &Backend) -> Result<bool, Error> {
        if self.backend().await?.process != first.process {
            return Ok(true);
        }
        let other = match Self::open(self.route.clone(), None).await {
            // The server's limit on connections, which no such pooler would pass on.
            Err(error) if error.as_db_error().is_some() => return Ok(false),
            other => other?,
        };
        Ok(other.backend().await?.process == first.process
            || self.backend().await?.process != first.process)
    }

    /// Asks the server to stop the statement that is running, and closes the connection.
    pub(super) async fn cancel(self) {
        let token = self.cancel_token();
        let request = async {
            match self.route.tls.clone() {
                Some(tls) => token.cancel_query(tls).await,
                None => token.cancel_query(NoTls).await,
            }
        };
        let _ = tokio::time::timeout(CANCEL_TIMEOUT, request).await;
    }
}

fn drive<T>(
    (client, mut connection): (
        tokio_postgres::Client,
        tokio_postgres::Connection<tokio_postgres::Socket, T>,
    ),
    listener: Option<Listener>,
) -> ClientWrapper
where
    T: tokio_postgres::tls::TlsStream + Unpin + Send + 'static,
{
    let driver = tokio::spawn(async move {
        while let Some(Ok(message)) = poll_fn(|it| connection.poll_message(it)).await {
            if let (AsyncMessage::Notification(note), Some(hear)) = (message, &listener) {
                hear(note.payload());
            }
        }
    });
    ClientWrapper::new(client, driver)
}

impl Deref for Session {
    type Target = ClientWrapper;

    fn deref(&self) -> &ClientWrapper {
        &self.client
    }
}

impl DerefMut for Session {
    fn deref_mut(&mut self) -> &mut ClientWrapper {
        &mut self.client
    }
}
