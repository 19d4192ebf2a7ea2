//! Rust values as process variables.

use serde::Serialize;
use thresher_data_plane::{Map, Value, to_value};

use crate::error::{ErrorKind, Result};

/// A struct, a map or `()` as variables, for whatever takes a [`Map`].
///
/// ```
/// let payload = thresher::variables(&serde_json::json!({ "paid": true }))?;
/// assert_eq!(payload.get("paid"), Some(&true.into()));
/// let message = thresher::Message::new("payment").payload(payload);
/// # Ok::<(), thresher::Error>(())
/// ```
///
/// # Errors
/// [`ErrorKind::Invalid`] for anything else, such as a list.
pub fn variables(from: &impl Serialize) -> Result<Map> {
    match to_value(from)?.into_plain() {
        Value::Map(variables) => Ok(variables),
        Value::Null => Ok(Map::new()),
        other => Err(ErrorKind::Invalid.because(format!(
            "variables are a struct or a map of names, and this is {}",
            other.kind()
        ))),
    }
}
