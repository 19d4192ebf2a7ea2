//! The name under which the command's changes are recorded.

/// The operating system's name for the user who runs this process.
#[cfg(unix)]
pub(crate) fn name() -> String {
    name_of(nix::unistd::geteuid().as_raw())
}

/// A user of a container may have only a number.
#[cfg(unix)]
pub(crate) fn name_of(user: u32) -> String {
    let known = nix::unistd::User::from_uid(user.into()).ok().flatten();
    known.map_or_else(|| format!("uid {user}"), |it| it.name)
}

#[cfg(not(unix))]
pub(crate) fn name() -> String {
    std::env::var("USERNAME").unwrap_or_else(|_| "unknown".to_owned())
}
