//! Statements over pooled connections: bounded in time, counted, and with their failures sorted.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::BytesMut;
use deadpool::Runtime;
use deadpool::managed::{Object, Pool, PoolError};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use super::connector::{Cause, Connector};
use super::session::Listener;
use super::settings::Settings;
use crate::location::Access;
use crate::{Error, ErrorKind};

const CONNECTIONS: usize = 8;
/// A little longer than the server's own limit on a statement, whose verdict is certain.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) type Parameters<'a> = [&'a (dyn ToSql + Sync)];

/// What a node has sent to its database, its heartbeats and polls included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// How many statements it executed. A group of commits is one.
    pub statements: u64,
    /// The bytes of their encoded parameters, without the protocol's framing.
    pub bytes: u64,
}

#[derive(Default)]
struct Counters {
    statements: AtomicU64,
    bytes: AtomicU64,
}

/// A statement that gave no result.
pub(super) struct Failure {
    error: Error,
    state: Option<SqlState>,
    may_have_run: bool,
}

impl Failure {
    /// Whether it was rolled back for meeting another transaction, and may succeed if repeated.
    pub(super) fn lost_a_race(&self) -> bool {
        let races = [SqlState::UNIQUE_VIOLATION, SqlState::T_R_DEADLOCK_DETECTED];
        self.state.as_ref().is_some_and(|state| races.contains(state))
    }

    /// The error for a caller who needs to know whether the statement took effect.
    pub(super) fn of_change(self) -> Error {
        if !self.may_have_run {
            return self.error;
        }
        Error::new(ErrorKind::Uncertain, format!("{}; the outcome is unknown", self.error))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, state: None, may_have_run: false }
    }
}

pub(super) struct Database {
    pub(super) settings: Arc<Settings>,
    /// Tells this node's sessions from all others.
    pub(super) mark: i64,
    pool: Pool<Connector>,
    time_limit: Duration,
    counters: Arc<Counters>,
}

impl Database {
    /// Connects on first use.
    pub(super) fn new(settings: Settings, access: Access) -> Result<Self, Error> {
        let (settings, mark) = (Arc::new(settings), random_number());
        let connector = Connector::new(Arc::clone(&settings), mark, access)?;
        let pool = pool(&settings, connector, CONNECTIONS)?;
        Ok(Self { settings, mark, pool, time_limit: TIMEOUT, counters: Arc::default() })
    }

    /// One more connection, which no other work can hold up, and which hears the other nodes.
    pub(super) fn heartbeat_connection(
        &self,
        listener: Listener,
        time_limit: Duration,
    ) -> Result<Self, Error> {
        let (settings, counters) = (Arc::clone(&self.settings), Arc::clone(&self.counters));
        let pool = pool(&settings, self.pool.manager().listening(listener), 1)?;
        Ok(Self { settings, mark: self.mark, pool, time_limit, counters })
    }

    /// Runs one statement as a transaction of its own, so that no lock waits for this process.
    pub(super) async fn query(
        &self,
        text: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<Row>, Failure> {
        let counted: Vec<_> =
            parameters.iter().map(|it| Counted(*it, &self.counters.bytes)).collect();
        let counted: Vec<_> = counted.iter().map(|it| it as _).collect();
        let (client, mut sent) = (self.client().await?, false);
        let statement = async {
            let statement = client.prepare_cached(text).await?;
            self.counters.statements.fetch_add(1, Relaxed);
            sent = true;
            client.query(&statement, &counted).await
        };
        let outcome = tokio::select! {
            biased;
            outcome = timeout(self.time_limit, statement) => outcome.ok(),
            () = self.pool.manager().failed_over(&client) => None,
        };
        match outcome {
            Some(Ok(rows)) => Ok(rows),
            Some(Err(error)) => {
                let verdict = error.as_db_error().and_then(|it| it.parsed_severity());
                let rolled_back = verdict == Some(Severity::Error);
                // A session that cannot write stays so, and a new one may find the new primary.
                if !rolled_back || error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION) {
                    drop(Object::take(client));
                }
                let (state, may_have_run) = (error.code().cloned(), sent && !rolled_back);
                Err(Failure { error: self.error(&error), state, may_have_run })
            }
            None => {
                // Left to run, it would hold its locks and one of the server's connections.
                tokio::spawn(Object::take(client).cancel());
                Err(Failure { error: self.silent(), state: None, may_have_run: sent })
            }
        }
    }

    /// The first column of a statement's first row, if it has a row.
    pub(super) async fn value<T: for<'a> FromSql<'a>>(
        &self,
        text: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Option<T>, Failure> {
        let rows = self.query(text, parameters).await?;
        Ok(rows.first().map(|row| self.column(row, 0)).transpose()?)
    }

    pub(super) fn column<'a, T: FromSql<'a>>(&self, row: &'a Row, at: usize) -> Result<T, Error> {
        row.try_get(at).map_err(|error| self.failed(ErrorKind::Unusable, error))
    }

    pub(super) async fn client(&self) -> Result<Object<Connector>, Error> {
        self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => error,
            PoolError::Closed => crate::sql::closed(&self.settings.place),
            _ => self.silent(),
        })
    }

    pub(super) fn error(&self, error: &tokio_postgres::Error) -> Error {
        let cause = Cause::from(error);
        self.failed(cause.kind, cause.text)
    }

    pub(super) fn failed(&self, kind: ErrorKind, cause: impl std::fmt::Display) -> Error {
        Error::at(kind, &self.settings.place, cause)
    }

    pub(super) fn silent(&self) -> Error {
        self.failed(ErrorKind::Unavailable, "the database did not answer in time")
    }

    pub(super) fn traffic(&self) -> Traffic {
        let Counters { statements, bytes } = &*self.counters;
        Traffic { statements: statements.load(Relaxed), bytes: bytes.load(Relaxed) }
    }

    /// Drops the idle connections, which a broken network leaves looking sound.
    pub(super) fn forget_connections(&self) {
        self.pool.retain(|_, _| false);
    }

    pub(super) fn close(&self) {
        self.pool.close();
    }
}

fn pool(settings: &Settings, connector: Connector, size: usize) -> Result<Pool<Connector>, Error> {
    Pool::builder(connector)
        .max_size(size)
        .runtime(Runtime::Tokio1)
        .wait_timeout(Some(TIMEOUT))
        .build()
        .map_err(|error| Error::at(ErrorKind::Unusable, &settings.place, error))
}

/// 63 random bits.
pub(super) fn random_number() -> i64 {
    (RandomState::new().hash_one(()) >> 1).cast_signed()
}

/// A parameter that adds its encoded length to a counter.
#[derive(Debug)]
struct Counted<'a>(&'a (dyn ToSql + Sync), &'a AtomicU64);

impl ToSql for Counted<'_> {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        let before = out.len();
        let is_null = self.0.to_sql_checked(kind, out)?;
        self.1.fetch_add((out.len() - before) as u64, Relaxed);
        Ok(is_null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
