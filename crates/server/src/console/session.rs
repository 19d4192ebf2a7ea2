//! Who is signed in. Sessions are in this node's memory, and end with it.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::SignedDuration;
use thresher::{Actor, Timestamp, User};

use crate::access::{Identity, Role};

const LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// One more sign-in ends the user's oldest, so that the table is bounded by the users file.
const MAX_PER_USER: usize = 20;

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, Session>>);

struct Session {
    identity: Identity,
    opened: Timestamp,
}

impl Sessions {
    /// Returns the new session's token.
    pub(super) fn open(
        &self,
        identity: Identity,
        now: Timestamp,
    ) -> Result<String, getrandom::Error> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes)?;
        let (token, mut sessions) = (URL_SAFE_NO_PAD.encode(bytes), self.lock());
        let theirs = sessions.iter().filter(|(_, it)| it.identity.name() == identity.name());
        if theirs.clone().count() >= MAX_PER_USER
            && let Some(oldest) = theirs.min_by_key(|(_, it)| it.opened).map(|it| it.0.clone())
        {
            sessions.remove(&oldest);
        }
        sessions.insert(token.clone(), Session { identity, opened: now });
        Ok(token)
    }

    pub(super) fn find(&self, token: &str, now: Timestamp) -> Option<Identity> {
        let sessions = self.lock();
        let session = sessions.get(token).filter(|it| now.duration_since(it.opened) < LIFETIME)?;
        Some(session.identity.clone()).filter(|identity| !identity.is_revoked())
    }

    pub(super) fn close(&self, token: &str) {
        self.lock().remove(token);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Session>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whoever asks for a page.
#[derive(Clone)]
pub(super) struct Visitor {
    pub(super) identity: Identity,
    /// On a server without users, the person whose tasks they work.
    pub(super) alias: Option<User>,
}

impl Visitor {
    pub(super) fn is_operator(&self) -> bool {
        self.identity.has(Role::Administrator)
    }

    /// Whose inbox they see.
    pub(super) fn person(&self) -> Option<&User> {
        self.alias.as_ref().or(self.identity.user())
    }

    /// Who they are to a user task.
    pub(super) fn actor(&self) -> Actor {
        self.alias.clone().map_or_else(|| self.identity.actor(), Actor::User)
    }
}
