//! Making the tables, and bringing them up to date.

use tokio::time::timeout;
use tokio_postgres::Client;

use super::database::{Database, TIMEOUT};
use crate::location::Access;
use crate::{Error, ErrorKind, FORMAT_VERSION, sql};

const STEPS: &[&str; FORMAT_VERSION as usize] =
    &[include_str!("format-1.sql"), include_str!("format-2.sql")];

/// They hold no data, so each migration ends by defining them anew.
const FUNCTIONS: &str = include_str!("functions.sql");

/// Whether the schema exists, holds anything, and holds a store.
const DESCRIBE_SCHEMA: &str = "
    SELECT count(n.oid) > 0, count(c.oid) > 0, count(a.attname) = 2
    FROM pg_namespace n
    LEFT JOIN pg_class c ON c.relnamespace = n.oid
    LEFT JOIN pg_attribute a
        ON a.attrelid = c.oid AND c.relname = 'thresher' AND a.attname IN ('format', 'reserved')
    WHERE n.nspname = $1";

/// Leaves the schema in the current format, or says why it cannot.
pub(super) async fn prepare(database: &Database, access: Access) -> Result<(), Error> {
    let mut client = database.client().await?;
    let work = async {
        match (missing(database, &client).await?, access) {
            (None, _) => Ok(()),
            (Some((0, _)), Access::Read) => Err(sql::no_store(&database.settings.place)),
            // Every format is read by the same statements.
            (Some(_), Access::Read) => Ok(()),
            (Some(_), Access::Write) => migrate(database, &mut client).await,
        }
    };
    timeout(TIMEOUT, work).await.map_err(|_| database.silent())?
}

/// Nodes that start together take turns, and the later ones find nothing left to do.
async fn migrate(database: &Database, client: &mut Client) -> Result<(), Error> {
    let failed = |error| database.error(&error);
    let transaction = client.transaction().await.map_err(failed)?;
    let lock = "SELECT pg_advisory_xact_lock(hashtext('thresher'), hashtext($1))";
    transaction.execute(lock, &[&database.settings.schema]).await.map_err(failed)?;
    if let Some((_, script)) = missing(database, transaction.client()).await? {
        transaction.batch_execute(&script).await.map_err(failed)?;
    }
    transaction.commit().await.map_err(failed)
}

/// The schema's format and the script that would bring it up to date, where it is behind.
async fn missing(database: &Database, client: &Client) -> Result<Option<(i32, String)>, Error> {
    let failed = |error| database.error(&error);
    let schema = &database.settings.schema;
    let schema_row = client.query_one(DESCRIBE_SCHEMA, &[schema]).await.map_err(failed)?;
    let [exists, is_used, is_store] = [0, 1, 2].map(|at| database.column::<bool>(&schema_row, at));
    let format = if is_store? {
        let text = format!("SELECT format FROM \"{schema}\".thresher");
        database.column::<i32>(&client.query_one(&text, &[]).await.map_err(failed)?, 0)?
    } else if is_used? {
        let cause = format!(
            "the schema `{schema}` is not a Thresher store; name another in `thresher_schema`"
        );
        return Err(database.failed(ErrorKind::Unusable, cause));
    } else {
        0
    };
    let steps = sql::missing_steps(STEPS, format.cast_unsigned(), &database.settings.place)?;
    // `IF NOT EXISTS` would need the right to create schemas even where this one was provided.
    let create = if exists? { String::new() } else { format!("CREATE SCHEMA \"{schema}\";") };
    let stamp = format!("UPDATE thresher SET format = {FORMAT_VERSION};");
    Ok((!steps.is_empty())
        .then(|| (format, [&create, &steps.concat(), FUNCTIONS, &stamp].concat())))
}
