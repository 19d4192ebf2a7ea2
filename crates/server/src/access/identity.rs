//! Someone who has proved who they are.

use std::fmt;
use std::pin::Pin;
use std::str::FromStr;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes, HttpBody};
use http_body::{Frame, SizeHint};
use serde::{Deserialize, Serialize};
use thresher::model::Process;
use thresher::{Engine, Name, Principal, Task, User};
use tokio_util::sync::CancellationToken;

use super::{Account, secret};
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
    /// A person: they work their own user tasks, and start the processes that name them.
    User,
    /// A program that acts on behalf of users, as a task list does: it sees and assigns all user
    /// tasks, and completes them for their holders.
    Service,
}

impl Role {
    /// Its name in the users file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Administrator => "administrator",
            Self::Worker => "worker",
            Self::User => "user",
            Self::Service => "service",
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
        let roles = [Self::Administrator, Self::Worker, Self::User, Self::Service];
        roles.into_iter().find(|role| role.as_str() == text).ok_or_else(|| {
            Error::Account(format!(
                "`{text}` is no role; they are administrator, worker, user and service"
            ))
        })
    }
}

/// A name with its roles and groups. Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    user: Option<Arc<User>>,
    roles: Arc<[Role]>,
    /// Empty for all.
    tenants: Arc<[Name]>,
    /// A digest of all that the users file says of the account.
    fingerprint: Arc<str>,
    /// Cancelled when the account is removed or changed.
    revocation: CancellationToken,
}

impl Identity {
    pub(super) fn of(account: &Account, user: User) -> Self {
        let roles = account.roles.as_slice().into();
        Self {
            user: Some(Arc::new(user)),
            roles,
            tenants: account.tenants.iter().map(Name::from).collect(),
            fingerprint: account.fingerprint().into(),
            revocation: CancellationToken::new(),
        }
    }

    /// Whoever reaches a server that has no users: an administrator without a name.
    pub(crate) fn local() -> Self {
        let roles = [Role::Administrator].into();
        Self {
            user: None,
            roles,
            tenants: [].into(),
            fingerprint: "".into(),
            revocation: CancellationToken::new(),
        }
    }

    /// Binds a session's token to the account as it now is. Whoever can write to the store still
    /// cannot make one up without the users file.
    pub(crate) fn session_proof(&self, token: &str) -> String {
        secret::hash_token(&format!("{}{token}", self.fingerprint))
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

    /// The engine as they may know it: with their tenants, and with what has no tenant.
    pub(crate) fn narrow(&self, engine: &Engine) -> Engine {
        match self.tenants.is_empty() {
            true => engine.clone(),
            false => engine.for_tenants(self.tenants.iter().cloned().map(Some).chain([None])),
        }
    }

    pub(crate) fn has_all_tenants(&self) -> bool {
        self.tenants.is_empty()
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

    /// The user whose tasks are all that they see, unless they see everyone's.
    pub(crate) fn confined_to(&self) -> Option<&User> {
        self.user().filter(|_| !self.has(Role::Service))
    }

    pub(crate) fn may_see(&self, task: &Task) -> bool {
        self.confined_to()
            .is_none_or(|it| task.admits(it) || task.holder.as_ref() == Some(&it.name))
    }

    /// Who they are when they claim, give back or assign a task.
    pub(crate) fn principal(&self) -> Principal {
        let user = self.confined_to().cloned();
        user.map_or_else(|| Principal::Administrator(self.name().cloned()), Principal::User)
    }

    /// Whether a process names them as a starter. A service acts for whomever it names.
    pub(crate) fn is_starter_of(&self, process: &Process) -> bool {
        let (users, groups) =
            (&process.declared().starter_users, &process.declared().starter_groups);
        match self.confined_to() {
            Some(user) => {
                users.contains(&user.name) || user.groups.iter().any(|it| groups.contains(it))
            }
            None => !users.is_empty() || !groups.is_empty(),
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
