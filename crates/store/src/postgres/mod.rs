//! The back end for several nodes: a schema in a PostgreSQL database.

mod certificate;
mod committer;
mod connector;
mod database;
mod exchange;
mod group;
mod membership;
mod node;
mod notifications;
mod parameters;
mod password_file;
mod reads;
mod schema;
mod scratch;
mod session;
mod settings;
mod thread;
mod tls;

use std::sync::Arc;

use async_trait::async_trait;

use self::database::Database;
pub use self::database::Traffic;
use self::node::{Claim, Member};
pub use self::scratch::Scratch;
use self::settings::Settings;
use self::thread::Thread;
use crate::limits::{check_number, numbers_exhausted};
use crate::location::Access;
use crate::sql::{self, Select};
use crate::{Acquired, Batch, Cluster, Durability, Error, Lease, Query, Record, Row, Store};

/// One node's view of a store in PostgreSQL.
///
/// It has a thread of its own for its connections and its heartbeat, and recovers from outages by
/// itself. Dropping it closes it in the background.
pub struct PostgresStore {
    database: Arc<Database>,
    member: Option<Member>,
    thread: Thread,
}

impl PostgresStore {
    /// Joins the store at a URL as a new node, and makes its schema if that is missing.
    ///
    /// Beside PostgreSQL's usual parameters, the URL takes `thresher_schema` (by default
    /// `thresher`) and `thresher_lease` (by default `10s`).
    ///
    /// # Errors
    /// [`Unavailable`](crate::ErrorKind::Unavailable) where the database cannot be reached, and
    /// [`Unusable`](crate::ErrorKind::Unusable) for a wrong URL, a refused login, or a schema that
    /// is no store or comes from a newer release.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::start(url, Access::Write).await
    }

    /// Makes an empty store in the URL's database, in a schema with a name of its own.
    ///
    /// # Errors
    /// As for [`connect`](Self::connect).
    #[doc(hidden)]
    pub async fn scratch(url: &str) -> Result<Scratch, Error> {
        Scratch::create(url).await
    }

    /// What it has sent since it connected.
    #[doc(hidden)]
    pub fn traffic(&self) -> Traffic {
        self.database.traffic()
    }

    pub(crate) async fn start(url: &str, access: Access) -> Result<Self, Error> {
        let (database, thread) = prepare(url, access).await?;
        let member = match access {
            Access::Read => None,
            Access::Write => {
                Some(thread.run(Member::join(Arc::clone(&database), thread.clone())).await?)
            }
        };
        Ok(Self { database, member, thread })
    }

    fn member(&self) -> Result<&Member, Error> {
        self.member.as_ref().ok_or_else(|| sql::read_only(&self.database.settings.place))
    }
}

async fn prepare(url: &str, access: Access) -> Result<(Arc<Database>, Thread), Error> {
    let database = Arc::new(Database::new(Settings::parse(url)?, access)?);
    let thread = Thread::start(&database.settings.place).await?;
    let prepared = async move { schema::prepare(&database, access).await.map(|()| database) };
    Ok((thread.run(prepared).await?, thread))
}

#[async_trait]
impl Store for PostgresStore {
    async fn commit(&self, batch: Batch) -> Result<(), Error> {
        self.member()?.commit(batch).await
    }

    async fn acquire(&self, instance: u64) -> Result<Acquired, Error> {
        let node = Arc::clone(&self.member()?.node);
        Ok(match self.thread.run(async move { node.claim(instance).await }).await? {
            Claim::Won(lease) => Acquired::Owned(lease, self.records(instance).await?),
            Claim::Lost(owner) => Acquired::Elsewhere(owner),
            Claim::Unknown => Acquired::Unknown,
        })
    }

    async fn release(&self, lease: Lease) -> Result<(), Error> {
        let node = Arc::clone(&self.member()?.node);
        self.thread.run(async move { node.release(lease, None).await }).await
    }

    async fn records(&self, instance: u64) -> Result<Vec<Record>, Error> {
        let database = Arc::clone(&self.database);
        self.thread.run(async move { reads::records(&database, instance).await }).await
    }

    async fn rows(&self, query: &Query) -> Result<Vec<Row>, Error> {
        let (database, table, select) =
            (Arc::clone(&self.database), query.table, Select::rows(query));
        self.thread.run(async move { reads::rows(&database, table, select).await }).await
    }

    async fn count(&self, query: &Query) -> Result<u64, Error> {
        let (database, select) = (Arc::clone(&self.database), Select::count(query));
        self.thread.run(async move { reads::count(&database, select).await }).await
    }

    async fn reserve(&self, count: u64) -> Result<u64, Error> {
        check_number(count)?;
        let database = Arc::clone(&self.member()?.node.database);
        let reserve =
            async move { Ok(database.value(sql::RESERVE, &[&count.cast_signed()]).await?) };
        let first = self.thread.run(reserve).await?;
        first.map(i64::cast_unsigned).ok_or_else(|| numbers_exhausted(count))
    }

    async fn close(&self) {
        if let Some(member) = &self.member {
            member.close().await;
        }
        self.database.close();
    }

    fn durability(&self) -> Durability {
        if self.member.is_some() { Durability::Durable } else { Durability::ReadOnly }
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        self.member.as_ref().map(|member| member as _)
    }
}
