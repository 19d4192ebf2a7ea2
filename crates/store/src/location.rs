//! From what a user types after `--store` to a back end.

use std::sync::Arc;

use percent_encoding::percent_decode_str;

use crate::{Error, Store};

/// Opens the store at a location for writing, and makes it if it is not there. A `postgres://`
/// or `postgresql://` URL names a PostgreSQL database, and anything else an SQLite file.
///
/// # Errors
/// Those of the back end, and [`Unusable`](crate::ErrorKind::Unusable) where its feature is off.
pub async fn open(location: &str) -> Result<Arc<dyn Store>, Error> {
    open_with(location, Access::Write).await
}

/// Opens an existing store for reading, beside whoever writes it. It makes nothing.
///
/// # Errors
/// As for [`open`], and [`Unusable`](crate::ErrorKind::Unusable) where there is no store.
pub async fn open_read_only(location: &str) -> Result<Arc<dyn Store>, Error> {
    open_with(location, Access::Read).await
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

async fn open_with(location: &str, access: Access) -> Result<Arc<dyn Store>, Error> {
    if is_connection_string(location) {
        // Not shown, as it may hold a password.
        let cause = "write PostgreSQL's `host=… dbname=…` as a URL: postgres://user@host/dbname";
        return Err(Error::new(crate::ErrorKind::Unusable, cause));
    }
    let feature = if is_postgres(location) { "postgres" } else { "sqlite" };
    match (feature, access) {
        #[cfg(feature = "sqlite")]
        ("sqlite", _) => Ok(Arc::new(crate::SqliteStore::start(location.as_ref(), access).await?)),
        #[cfg(feature = "postgres")]
        ("postgres", _) => Ok(Arc::new(crate::PostgresStore::start(location, access).await?)),
        _ => {
            let cause = format!("this program was built without the feature `{feature}`");
            Err(Error::at(crate::ErrorKind::Unusable, &display_location(location), cause))
        }
    }
}

pub(crate) fn is_postgres(location: &str) -> bool {
    location.starts_with("postgres://") || location.starts_with("postgresql://")
}

/// libpq's other form, which would otherwise name a new SQLite file.
fn is_connection_string(location: &str) -> bool {
    let keywords = ["dbname", "host", "hostaddr", "password", "port", "service", "sslmode", "user"];
    let mut before_values = location.split('=').rev().skip(1);
    before_values
        .any(|text| text.split_whitespace().last().is_some_and(|it| keywords.contains(&it)))
}

/// A location as it may be shown or logged: with `***` for a URL's password. Where a malformed
/// URL leaves the password's end in doubt, more is hidden.
///
/// ```
/// let shown = thresher_store::display_location("postgres://ann:secret@db/orders");
/// assert_eq!(shown, "postgres://ann:***@db/orders");
/// ```
pub fn display_location(location: &str) -> String {
    let Some((scheme, rest)) = location.split_once("://") else { return location.to_owned() };
    let parameter = password_parameter(rest).unwrap_or(rest.len());
    let credential = rest.find(':').zip(rest.rfind('@')).filter(|(colon, at)| colon < at);
    let mask = if parameter < rest.len() { "***" } else { "" };
    match credential {
        Some((colon, at)) if at < parameter => {
            format!("{scheme}://{}:***{}{mask}", &rest[..colon], &rest[at..parameter])
        }
        Some((colon, _)) if colon < parameter => format!("{scheme}://{}:***", &rest[..colon]),
        _ => format!("{scheme}://{}{mask}", &rest[..parameter]),
    }
}

/// Where the value of the first parameter with a name such as `password` starts.
fn password_parameter(url: &str) -> Option<usize> {
    url.match_indices('=').map(|(equals, _)| equals + 1).find(|value| {
        let name = url[..value - 1].rsplit(['?', '&']).next().unwrap_or_default();
        percent_decode_str(name).decode_utf8_lossy().to_lowercase().ends_with("password")
    })
}
