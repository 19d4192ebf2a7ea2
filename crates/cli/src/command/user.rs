//! `thresher user`: the accounts that `serve --users` admits.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use console::Term;
use thresher_server::{Account, Role, Users};

use crate::output;

const MAX_PASSWORD_BYTES: usize = 1024;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum User {
    /// Adds a user, or replaces the one of that name
    ///
    /// The password is asked for on a terminal, and is otherwise the first line of standard input.
    Add {
        #[command(flatten)]
        entry: Entry,
        /// What the user may do; it can be given several times
        #[arg(long = "role", value_name = "ROLE", value_delimiter = ',', default_value = "user")]
        roles: Vec<RoleName>,
        /// A group of the user; it can be given several times
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
        /// Confines the user to a tenant; it can be given several times
        #[arg(long = "tenant", value_name = "TENANT")]
        tenants: Vec<String>,
        /// Prints a new bearer token, and takes no password
        #[arg(long)]
        token: bool,
    },
    /// Removes a user
    Remove(Entry),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Entry {
    /// The user's name
    name: String,
    /// The users file; a running server applies its changes within seconds
    #[arg(long, value_name = "FILE")]
    users: PathBuf,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum RoleName {
    /// Everything
    #[value(alias = "admin")]
    Administrator,
    /// A program: works jobs, starts and reads instances, sends messages and signals
    Worker,
    /// A person: works their own user tasks, and starts the processes that name them
    User,
    /// A program that works user tasks on behalf of users, as a task list does
    Service,
}

impl From<RoleName> for Role {
    fn from(name: RoleName) -> Self {
        match name {
            RoleName::Administrator => Self::Administrator,
            RoleName::Worker => Self::Worker,
            RoleName::User => Self::User,
            RoleName::Service => Self::Service,
        }
    }
}

impl User {
    pub(super) fn run(self) -> Result<()> {
        match self {
            Self::Add { entry, roles, groups, tenants, token } => {
                let account = Account::new(&entry.name, roles.into_iter().map(Role::from))?;
                entry.add(account.groups(groups).tenants(tenants)?, token)
            }
            Self::Remove(entry) => entry.remove(),
        }
    }
}

impl Entry {
    /// Of two changes at once, the later would otherwise undo the earlier. The file is replaced,
    /// so the lock is on its folder, where the system allows that.
    fn take_turn(&self) -> Option<File> {
        let file = self.users.canonicalize().or_else(|_| std::path::absolute(&self.users)).ok()?;
        File::open(file.parent()?).ok().filter(|folder| folder.lock().is_ok())
    }

    fn add(&self, account: Account, has_token: bool) -> Result<()> {
        let (account, token) = match has_token {
            true => account.token().map(|(account, token)| (account, Some(token)))?,
            false => (account.password(&password()?)?, None),
        };
        let _turn = self.take_turn();
        let mut users = if self.users.exists() { Users::load(&self.users)? } else { Users::new() };
        let verb = if users.add(account).is_some() { "Replaced" } else { "Added" };
        users.save(&self.users)?;
        output::note(format_args!("{verb} `{}` in {}.", self.name, self.users.display()));
        token.map_or(Ok(()), output::line)
    }

    fn remove(&self) -> Result<()> {
        let (name, file) = (&self.name, self.users.display());
        let _turn = self.take_turn();
        let mut users = Users::load(&self.users)?;
        users.remove(name).with_context(|| format!("there is no `{name}` in {file}"))?;
        users.save(&self.users)?;
        output::note(format_args!("Removed `{name}` from {file}."));
        Ok(())
    }
}

/// Never an option's value, which other users of the machine could read.
fn password() -> Result<String> {
    let password = if io::stdin().is_terminal() {
        let ask = |prompt| {
            output::to_stderr(prompt);
            Term::stderr().read_secure_line()
        };
        let password = ask("Password: ")?;
        ensure!(ask("Once more: ")? == password, "the passwords differ");
        password
    } else {
        let line = io::stdin().lock().take(2 * MAX_PASSWORD_BYTES as u64).lines().next();
        let line = line.transpose().context("cannot read the password")?.unwrap_or_default();
        line.trim_start_matches('\u{feff}').to_owned()
    };
    ensure!(
        password.len() <= MAX_PASSWORD_BYTES,
        "a password has at most {MAX_PASSWORD_BYTES} bytes"
    );
    Ok(password)
}
