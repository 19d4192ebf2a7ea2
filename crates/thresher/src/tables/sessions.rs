//! Sign-ins to a server's console.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp};
use thresher_store::{RowChange, RowKey};

use super::{Select, Sessions, key, oldest, row};
use crate::error::Result;

/// A sign-in. It is in the store so that it outlasts a restart, and holds on every node.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    /// Random, and below 2⁶³.
    pub number: u64,
    pub user: Name,
    pub opened: Timestamp,
    /// A digest by which the server recognises the session's secret token.
    pub proof: String,
}

impl Sessions {
    fn key(number: u64, user: &Name) -> RowKey {
        key::<Self>((0, number)).named(user.clone())
    }

    pub(crate) fn put(session: &Session) -> Result<RowChange> {
        let key = Self::key(session.number, &session.user);
        row::<Self>(key, "", session.opened, session).map(RowChange::Put)
    }

    pub(crate) fn delete(number: u64, user: &Name) -> RowChange {
        RowChange::Delete(Self::key(number, user))
    }

    /// Oldest first.
    pub(crate) fn of_user(user: &Name) -> Select<Self> {
        oldest(user.clone(), "")
    }
}
