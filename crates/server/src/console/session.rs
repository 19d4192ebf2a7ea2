//! Who is signed in. Sessions are in the store, so every node knows them.

use axum::http::StatusCode;
use jiff::SignedDuration;
use thresher::{Principal, Session, User};

use super::Console;
use super::page::{Refusal, Result};
use crate::access::{self, Identity, Role};

const LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// One more sign-in ends the user's oldest, so that the table is bounded by the number of users.
const MAX_PER_USER: usize = 20;

/// Returns the new session's token.
pub(super) async fn open(console: &Console, identity: &Identity) -> Result<String> {
    let failed = |cause: String| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, cause);
    let token = access::new_token().map_err(|cause| failed(cause.to_string()))?;
    let session = Session {
        number: number_of(&token).unwrap_or_default(),
        user: identity.name().cloned().unwrap_or_default(),
        opened: console.engine.clock().now(),
        proof: identity.session_proof(&token),
    };
    console.engine.open_session(&session, MAX_PER_USER).await?;
    Ok(token)
}

/// The session of a token, unless it is over or its account has changed.
pub(super) async fn find(console: &Console, token: &str) -> Result<Option<(Session, Identity)>> {
    console.access.check_health()?;
    let Some(number) = number_of(token) else { return Ok(None) };
    let Some(session) = console.engine.session(number).await? else { return Ok(None) };
    let is_young = console.engine.clock().now().duration_since(session.opened) < LIFETIME;
    let identity = console.access.identity(&session.user).ok();
    let identity = identity.filter(|it| is_young && it.session_proof(token) == session.proof);
    Ok(identity.map(|identity| (session, identity)))
}

/// A token's first 60 bits find its session, and the other 196 are its secret.
fn number_of(token: &str) -> Option<u64> {
    u64::from_str_radix(token.get(..15)?, 16).ok()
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

    pub(super) fn name(&self) -> Option<&thresher::Name> {
        self.person().map(|person| &person.name)
    }

    /// Who they are to a user task.
    pub(super) fn principal(&self) -> Principal {
        self.alias.clone().map_or_else(|| self.identity.principal(), Principal::User)
    }
}
