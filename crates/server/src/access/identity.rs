//! Someone who has proved who they are.

use std::fmt;
use std::pin::Pin;
use std::str::FromStr;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes, HttpBody};
use http_body::{Frame, SizeHint};
use serde::{Deserialize, Serialize};
use thresher::{Actor, Name, User};
use tokio_util::sync::CancellationToken;

use super::Account;
use crate::Error;

/// What an account may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Everything.
    Administrator,
    /// A program: it works jobs, starts and reads instances, and sends messages and signals.
    Worker,
    /// A person: they work their own user tasks.
    User,
}

impl Role {
    /// Its name in the users file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Administrator => "administrator",
            Self::Worker => "worker",
            Self::User => "user",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let roles = [Self::Administrator, Self::Worker, Self::User];
        roles.into_iter().find(|role| role.as_str() == text).ok_or_else(|| {
            Error::Account(format!("`{text}` is no role; they are administrator, worker and user"))
        })
    }
}

/// A name with its roles and groups. Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    user: Option<Arc<User>>,
    roles: Arc<[Role]>,
    /// Cancelled when the account is removed or changed.
    revocation: CancellationToken,
}

impl Identity {
    pub(super) fn of(account: &Account) -> Self {
        let user = User::new(&account.name).in_groups(account.groups.iter().map(String::as_str));
        let roles = account.roles.as_slice().into();
        Self { user: Some(Arc::new(user)), roles, revocation: CancellationToken::new() }
    }

    /// Whoever reaches a server that has no users: an administrator without a name.
    pub(crate) fn local() -> Self {
        let roles = [Role::Administrator].into();
        Self { user: None, roles, revocation: CancellationToken::new() }
    }

    pub(super) fn revoke(&self) {
        self.revocation.cancel();
    }

    pub(crate) fn is_revoked(&self) -> bool {
        self.revocation.is_cancelled()
    }

    pub(crate) fn revoked(&self) -> impl Future<Output = ()> + Send + use<> {
        self.revocation.clone().cancelled_owned()
    }

    /// Makes a body fail once the account is revoked, so that a request that was begun earlier
    /// cannot be finished later.
    pub(crate) fn guard(&self, body: Body) -> Body {
        Body::new(GuardedBody { body, revocation: self.revocation.clone() })
    }

    pub(crate) fn name(&self) -> Option<&Name> {
        self.user().map(|user| &user.name)
    }

    /// Their name and groups, as the engine takes them.
    pub(crate) fn user(&self) -> Option<&User> {
        self.user.as_deref()
    }

    /// Whether they may act in this role. An administrator may in all.
    pub(crate) fn has(&self, role: Role) -> bool {
        self.roles.contains(&role) || self.roles.contains(&Role::Administrator)
    }

    /// Who they are to a user task.
    pub(crate) fn actor(&self) -> Actor {
        match self.user() {
            Some(user) if !self.has(Role::Administrator) => Actor::User(user.clone()),
            _ => Actor::Administrator(self.name().cloned()),
        }
    }
}

struct GuardedBody {
    body: Body,
    revocation: CancellationToken,
}

impl HttpBody for GuardedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if self.revocation.is_cancelled() {
            return Poll::Ready(Some(Err(axum::Error::new("the account was removed or changed"))));
        }
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
