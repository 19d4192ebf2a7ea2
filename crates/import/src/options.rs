//! What a deployment may ask of the reading of its files.

use serde::{Deserialize, Serialize};

/// How a file is read. By default all of it runs, or it is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Whether what is [dropped](crate::Effect::Dropped) is a warning, and no error.
    pub allow_dropped: bool,
    /// Whether listeners are left out.
    pub skip_listeners: bool,
    /// Whether JavaScript is left to workers, as other languages are.
    pub scripts_as_jobs: bool,
    /// Whether only those extensions are read that definitions of store format 1 have.
    #[doc(hidden)]
    pub is_format_1: bool,
}

impl Options {
    /// What the definitions of store format 1 count as having asked for.
    #[doc(hidden)]
    pub const FORMAT_1: Self = Self {
        allow_dropped: true,
        skip_listeners: true,
        scripts_as_jobs: true,
        is_format_1: true,
    };

    /// Sets [`Self::allow_dropped`](#structfield.allow_dropped).
    #[must_use]
    pub fn allow_dropped(self, allow_dropped: bool) -> Self {
        Self { allow_dropped, ..self }
    }

    /// Sets [`Self::skip_listeners`](#structfield.skip_listeners).
    #[must_use]
    pub fn skip_listeners(self, skip_listeners: bool) -> Self {
        Self { skip_listeners, ..self }
    }

    /// Sets [`Self::scripts_as_jobs`](#structfield.scripts_as_jobs).
    #[must_use]
    pub fn scripts_as_jobs(self, scripts_as_jobs: bool) -> Self {
        Self { scripts_as_jobs, ..self }
    }
}
