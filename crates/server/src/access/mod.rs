//! Who is asking, and whether they may.

mod identity;
mod origin;
mod passwords;
mod proxy;
mod secret;
mod users;

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use thresher::User;

pub(crate) use self::identity::Identity;
pub use self::identity::Role;
pub(crate) use self::origin::refuse_foreign;
use self::passwords::{Password, PasswordChecker};
pub(crate) use self::proxy::{ClientAddress, public_origin};
pub(crate) use self::secret::new_token;
pub use self::users::{Account, Users};

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// What a server was told about who may do what.
#[derive(Debug, Default)]
pub(crate) struct Policy {
    pub(crate) users: Option<Users>,
    pub(crate) trusts_proxy: bool,
    pub(crate) opens_undeclared_tasks: bool,
}

/// Why credentials were not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Denial {
    #[error("the credentials are not those of a user")]
    Wrong,
    #[error("too many passwords are being tried for this name; try again in a moment")]
    Throttled,
    #[error("the server cannot read its users file, and admits nobody until it can")]
    NoUsersFile,
}

/// Checks credentials against the server's users.
pub(crate) struct Access {
    is_open: bool,
    trusts_proxy: bool,
    opens_undeclared_tasks: bool,
    users_file: Option<PathBuf>,
    /// `None` while the users file is faulty: whoever was being removed must not stay.
    members: RwLock<Option<Members>>,
    passwords: Arc<PasswordChecker>,
}

#[derive(Default)]
struct Members {
    by_name: HashMap<String, Arc<Member>>,
    by_token_hash: HashMap<String, Identity>,
}

struct Member {
    account: Account,
    identity: Identity,
    password: Option<Arc<Password>>,
}

impl Access {
    pub(crate) fn new(policy: Policy) -> Self {
        let access = Self {
            is_open: policy.users.is_none(),
            trusts_proxy: policy.trusts_proxy,
            opens_undeclared_tasks: policy.opens_undeclared_tasks,
            users_file: policy.users.as_ref().and_then(|users| users.file().cloned()),
            members: RwLock::default(),
            passwords: Arc::default(),
        };
        access.replace_users(Some(policy.users.unwrap_or_default()));
        access
    }

    /// Whether the server has no users, so that everyone is [`Identity::local`].
    pub(crate) fn is_open(&self) -> bool {
        self.is_open
    }

    pub(crate) fn check_health(&self) -> Result<(), Denial> {
        self.with_members(|_| ())
    }

    /// The user of that name, with no proof asked.
    pub(crate) fn identity(&self, name: &str) -> Result<Identity, Denial> {
        let identity = |members: &Members| Some(members.by_name.get(name)?.identity.clone());
        self.with_members(identity)?.ok_or(Denial::Wrong)
    }

    /// Someone with these groups, and with what the server allows every user.
    pub(crate) fn user<'a>(&self, name: &str, groups: impl IntoIterator<Item = &'a str>) -> User {
        let mut user = User::new(name).in_groups(groups);
        user.takes_undeclared_tasks = self.opens_undeclared_tasks;
        user
    }

    pub(crate) fn verify_token(&self, token: &str) -> Result<Identity, Denial> {
        let hash = secret::hash_token(token);
        self.with_members(|members| members.by_token_hash.get(&hash).cloned())?.ok_or(Denial::Wrong)
    }

    pub(crate) async fn verify_password(
        &self,
        name: &str,
        password: &str,
        client: IpAddr,
    ) -> Result<Identity, Denial> {
        let member = self.with_members(|members| members.by_name.get(name).cloned())?;
        let stored = member.as_ref().and_then(|member| member.password.clone());
        self.passwords.verify(name, stored, password, client).await?;
        let identity = member.map(|member| member.identity.clone());
        identity.filter(|identity| !identity.is_revoked()).ok_or(Denial::Wrong)
    }

    /// Applies the changes of the users file, if the users came from one.
    pub(crate) async fn follow_users_file(&self) -> Infallible {
        let Some(path) = &self.users_file else { return std::future::pending().await };
        let (mut applied, mut was_faulty) = (None, false);
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let file = path.clone();
            let read = move || std::fs::read_to_string(file).map_err(|cause| cause.to_string());
            let Ok(content) = tokio::task::spawn_blocking(read).await else { continue };
            if applied.as_ref() == Some(&content) {
                was_faulty = false;
                continue;
            }
            match content.as_deref().map_err(String::clone).and_then(Users::parse) {
                Ok(users) => {
                    if applied.is_some() {
                        tracing::info!(file = %path.display(), "the users file has changed");
                    }
                    self.replace_users(Some(users));
                }
                // An editor may be half-way through writing it.
                Err(_) if !std::mem::replace(&mut was_faulty, true) => continue,
                Err(cause) => {
                    tracing::error!(file = %path.display(), cause, "{}", Denial::NoUsersFile);
                    self.replace_users(None);
                }
            }
            (applied, was_faulty) = (Some(content), false);
        }
    }

    /// Revokes every account that is not among the new ones as it was.
    fn replace_users(&self, users: Option<Users>) {
        let mut members = self.members.write();
        let mut former = members.take().unwrap_or_default().by_name;
        *members = users.map(|users| {
            let mut members = Members::default();
            for account in users.into_accounts() {
                let is_unchanged =
                    former.get(&account.name).is_some_and(|it| it.account == account);
                let kept = is_unchanged.then(|| former.remove(&account.name)).flatten();
                let member = kept.unwrap_or_else(|| self.member(account));
                let token_hash = member.account.token_hash.clone();
                members.by_token_hash.extend(token_hash.map(|it| (it, member.identity.clone())));
                members.by_name.insert(member.account.name.clone(), member);
            }
            members
        });
        former.values().for_each(|member| member.identity.revoke());
    }

    fn member(&self, account: Account) -> Arc<Member> {
        let password = account.password_hash.clone().map(Password::new).map(Arc::new);
        let user = self.user(&account.name, account.groups.iter().map(String::as_str));
        Arc::new(Member { identity: Identity::of(&account, user), password, account })
    }

    fn with_members<T>(&self, read: impl FnOnce(&Members) -> T) -> Result<T, Denial> {
        self.members.read().as_ref().map(read).ok_or(Denial::NoUsersFile)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn changes_of_the_users_file_apply_and_a_faulty_one_admits_nobody() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut users) = (folder.path().join("users.json"), Users::new());
        let [ann, bob, cy] = ["ann", "bob", "cy"].map(|name| {
            let (account, token) = Account::new(name, [Role::User]).unwrap().token().unwrap();
            users.add(account);
            token
        });
        users.save(&path).unwrap();
        let access = Access::new(Policy { users: Users::load(&path).ok(), ..Policy::default() });
        let reload =
            async || tokio::time::timeout(RELOAD_INTERVAL * 3, access.follow_users_file()).await;
        let before = [&ann, &bob, &cy].map(|token| access.verify_token(token).unwrap());

        users.remove("ann");
        let changed = users.remove("bob").unwrap().groups(["legal"]);
        users.add(changed);
        users.save(&path).unwrap();
        reload().await.unwrap_err();
        assert_eq!(before.each_ref().map(Identity::is_revoked), [true, true, false]);
        assert_eq!(access.verify_token(&ann).unwrap_err(), Denial::Wrong);
        assert_eq!(access.verify_token(&bob).unwrap().user().unwrap().groups, ["legal"]);

        std::fs::write(&path, "{").unwrap();
        reload().await.unwrap_err();
        assert_eq!(access.verify_token(&cy).unwrap_err(), Denial::NoUsersFile);
        users.save(&path).unwrap();
        reload().await.unwrap_err();
        access.verify_token(&cy).unwrap();
    }
}
