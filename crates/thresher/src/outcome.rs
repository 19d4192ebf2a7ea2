//! The end of an instance.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Value, from_value};
use thresher_runtime::Summary;

use crate::error::{ErrorKind, Result};

/// How an instance ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Its state and its times.
    pub summary: Summary,
    /// The variables of its process scope.
    pub variables: Map,
}

impl Outcome {
    /// Reads one variable as a type.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`], where it is unset or has another shape.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        from_value(self.variables.get(name).unwrap_or(&Value::Null))
            .map_err(|cause| ErrorKind::Invalid.because(format!("variable `{name}`: {cause}")))
    }
}
