//! The users file.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::{Deserialize, Serialize};
use thresher::model::MAX_NAME;

use super::{Role, secret};
use crate::Error;

/// The accounts that a server admits. Passwords and tokens are held only as hashes.
///
/// ```
/// use thresher_server::{Account, Role, Users};
///
/// let mut users = Users::new();
/// users.add(Account::new("ann", [Role::User])?.groups(["legal"]).password("a long phrase")?);
/// let (robot, token) = Account::new("robot", [Role::Worker])?.token()?;
/// users.add(robot);
/// # Ok::<(), thresher_server::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Users {
    users: Vec<Account>,
    /// The file that they are as yet a copy of.
    #[serde(skip)]
    file: Option<PathBuf>,
}

impl Users {
    /// Nobody.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a users file. A server that is given these users, with none added or removed, applies
    /// the file's later changes within seconds.
    ///
    /// # Errors
    /// Where it cannot be read, or holds a malformed or repeated account.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let text = fs::read_to_string(path).map_err(|cause| unusable(path, cause))?;
        let file = std::path::absolute(path).map_err(|cause| unusable(path, cause))?;
        Ok(Self { file: Some(file), ..Self::parse(&text).map_err(|cause| unusable(path, cause))? })
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let users: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| cause.to_string())?;
        let mut names = HashSet::new();
        for account in &users.users {
            account.check().map_err(|cause| cause.to_string())?;
            if !names.insert(&account.name) {
                return Err(format!("`{}` is in it twice", account.name));
            }
        }
        Ok(users)
    }

    /// Replaces the file in one step, with one that only its owner can read. A file that is there
    /// keeps its owner and group, so that a server under another user can go on reading it.
    ///
    /// # Errors
    /// Where it cannot be written. The old file is then as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let write = || {
            // A symbolic link stays, since a server may be reading the file behind it.
            let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
            writeln!(file, "{}", serde_json::to_string_pretty(self)?)?;
            #[cfg(unix)]
            if let Ok(former) = target.metadata() {
                use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
                // Only root may give a file away. What a group was allowed stays, with the group.
                if fchown(file.as_file(), Some(former.uid()), Some(former.gid())).is_ok() {
                    let is_for_group = former.mode() & 0o044 == 0o040;
                    let mode = if is_for_group { 0o640 } else { 0o600 };
                    file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
                }
            }
            file.as_file().sync_all()?;
            std::io::Result::Ok(file.persist(target).map(drop)?)
        };
        write().map_err(|cause| unusable(path, cause))
    }

    /// Adds an account, and returns the one of the same name that it replaces.
    pub fn add(&mut self, account: Account) -> Option<Account> {
        let replaced = self.remove(&account.name);
        self.users.push(account);
        replaced
    }

    /// Takes out the account of this name.
    pub fn remove(&mut self, name: &str) -> Option<Account> {
        self.file = None;
        let position = self.users.iter().position(|account| account.name == name)?;
        Some(self.users.remove(position))
    }

    pub(super) fn file(&self) -> Option<&PathBuf> {
        self.file.as_ref()
    }

    pub(super) fn into_accounts(self) -> Vec<Account> {
        self.users
    }
}

fn unusable(path: &Path, cause: impl fmt::Display) -> Error {
    Error::UsersFile { path: path.to_owned(), cause: cause.to_string() }
}

/// A person or a program that may sign in.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    pub(super) name: String,
    pub(super) roles: Vec<Role>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) groups: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) tenants: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) password_hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) token_hash: Option<String>,
}

impl Account {
    /// An account that nobody can use until it has a password or a token.
    ///
    /// # Errors
    /// Where there is no role, or the name is empty, too long, or has a colon.
    pub fn new(
        name: impl Into<String>,
        roles: impl IntoIterator<Item = Role>,
    ) -> Result<Self, Error> {
        let account = Self {
            name: name.into(),
            roles: roles.into_iter().collect(),
            groups: Vec::new(),
            tenants: Vec::new(),
            password_hash: None,
            token_hash: None,
        };
        account.check()?;
        Ok(account)
    }

    /// Sets the groups, which a task's candidate groups name.
    #[must_use]
    pub fn groups(self, groups: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { groups: groups.into_iter().map(Into::into).collect(), ..self }
    }

    /// Confines it to these tenants, and to what has no tenant. With none it reaches all.
    ///
    /// # Errors
    /// Where it is an administrator's, whose work concerns the whole server.
    pub fn tenants(
        self,
        tenants: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, Error> {
        let account = Self { tenants: tenants.into_iter().map(Into::into).collect(), ..self };
        account.check().map(|()| account)
    }

    /// Sets the password, for Basic credentials and the console. Hashing it is slow by design.
    ///
    /// # Errors
    /// Where it is empty.
    pub fn password(self, password: &str) -> Result<Self, Error> {
        if password.is_empty() {
            return Err(Error::Account("the password is empty".into()));
        }
        Ok(Self { password_hash: Some(secret::hash_password(password)?), ..self })
    }

    /// Gives it a new bearer token, which is returned here and can never be read again.
    ///
    /// # Errors
    /// Where the system gives no random numbers.
    pub fn token(self) -> Result<(Self, String), Error> {
        let token = secret::new_token()?;
        Ok((Self { token_hash: Some(secret::hash_token(&token)), ..self }, token))
    }

    pub(super) fn fingerprint(&self) -> String {
        let Self { name, roles, groups, tenants, password_hash, token_hash } = self;
        secret::hash_token(
            &serde_json::json!([name, roles, groups, tenants, password_hash, token_hash])
                .to_string(),
        )
    }

    fn check(&self) -> Result<(), Error> {
        let name = &self.name;
        let fault = if name.is_empty() || name.len() > MAX_NAME {
            format!("a user's name has 1 to {MAX_NAME} bytes")
        } else if name.contains(|letter: char| letter == ':' || letter.is_control()) {
            format!("the name {name:?} has a colon or a control character")
        } else if self.roles.is_empty() {
            format!("`{name}` has no role")
        } else if self.roles.contains(&Role::Administrator) && !self.tenants.is_empty() {
            format!("`{name}` is an administrator, and cannot be confined to tenants")
        } else if !self.password_hash.as_deref().is_none_or(secret::is_password_hash) {
            format!("the `password_hash` of `{name}` is not an Argon2 hash")
        } else if !self.token_hash.as_deref().is_none_or(secret::is_token_hash) {
            format!("the `token_hash` of `{name}` is not a SHA-256 hash in lower-case hexadecimal")
        } else {
            return Ok(());
        };
        Err(Error::Account(fault))
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut account = f.debug_struct("Account");
        account.field("name", &self.name).field("roles", &self.roles).finish_non_exhaustive()
    }
}
