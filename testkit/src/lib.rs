//! What Thresher's tests and benchmarks share. It knows nothing of the engine.
//!
//! ```no_run
//! let Some(server) = thresher_testkit::Postgres::start_or_skip()? else { return Ok(()) };
//! println!("connect to {}", server.url());
//! server.restart()?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod daemon;
mod postgres;

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use daemon::Daemon;
pub use postgres::Postgres;

/// The variable that holds the URL of a database in which tests may make schemas.
pub const POSTGRES_VARIABLE: &str = "THRESHER_TEST_POSTGRES";

/// Whether this is a CI run, in which everything that tests need is installed.
pub fn is_ci() -> bool {
    env::var("CI").is_ok_and(|value| !matches!(&*value, "" | "0" | "false"))
}

/// Says that a test is skipped because something is not installed.
///
/// # Panics
/// Under CI.
pub fn skip(reason: &str) {
    assert!(!is_ci(), "nothing may be skipped under CI: {reason}");
    say_skipped(reason);
}

/// The URL in [`POSTGRES_VARIABLE`]. Without one, it [skips](skip).
pub fn postgres_url() -> Option<String> {
    let url = env::var(POSTGRES_VARIABLE).ok().filter(|url| !url.is_empty());
    if url.is_none() {
        skip(&format!("{POSTGRES_VARIABLE} is not set; `cargo xtask test` sets it"));
    }
    url
}

/// The folder `shared` beside the repository, which holds test files from elsewhere. Without it,
/// it [skips](skip).
pub fn shared() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared").canonicalize().ok();
    if folder.is_none() {
        skip("there is no folder ../shared");
    }
    folder
}

/// Where a program is installed. Without it, it [skips](skip).
pub fn program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    // Debian puts servers there, and only on root's `PATH`.
    let folders = env::split_paths(&path).chain([PathBuf::from("/usr/sbin")]);
    let found = folders.map(|folder| folder.join(name)).find(|file| file.is_file());
    if found.is_none() {
        skip(&format!("{name} is not installed"));
    }
    found
}

/// The test runner would swallow what `eprintln!` prints.
fn say_skipped(reason: &str) {
    let thread = std::thread::current();
    let test = thread.name().filter(|name| *name != "main").unwrap_or("tests");
    let _ = io::stderr().write_all(format!("skipped {test}: {reason}\n").as_bytes());
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    #[ignore = "the second process of the test beside it"]
    fn needs_a_missing_program() {
        assert_eq!(super::program("no-such-program"), None);
    }

    #[test]
    fn what_is_missing_is_skipped_but_fails_under_ci() {
        for (ci, passes, says) in [("", true, "skipped"), ("true", false, "nothing may be skipped")]
        {
            let mut test = Command::new(std::env::current_exe().unwrap());
            test.args(["--ignored", "--nocapture", "needs_a_missing_program"]).env("CI", ci);
            let output = test.output().unwrap();
            assert_eq!(output.status.success(), passes);
            assert!(String::from_utf8_lossy(&output.stderr).contains(says));
        }
    }
}
