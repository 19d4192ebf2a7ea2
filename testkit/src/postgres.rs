use std::ffi::OsStr;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

/// Signals the postmaster, and then its children.
const SIGNAL: &str = r#"read -r pid <data/postmaster.pid && kill -"$0" "$pid" &&
    for child in $(ps -o pid= --ppid "$pid"); do kill -"$0" "$child" || true; done"#;

/// Cleans up once its input ends, which happens however the process that started it dies.
const CLEAN_UP: &str =
    r#"read -r _; sh -c "$2" CONT; "$0" stop -D "$1/data" -m immediate; rm -rf "$1""#;

/// A PostgreSQL server on a loopback port, which is stopped and removed when this is dropped.
/// It flushes to disk as a real one does.
pub struct Postgres {
    installation: Installation,
    port: u16,
    password: String,
    cleaner: Child,
    folder: TempDir,
}

impl Postgres {
    /// Makes a database and starts its server.
    ///
    /// # Errors
    /// [`NotFound`](io::ErrorKind::NotFound) where PostgreSQL is not installed; otherwise what its
    /// programs said.
    pub fn start() -> io::Result<Self> {
        let server = Self::without_data(std::iter::repeat_with(fastrand::alphanumeric).take(20))?;
        server.initialise()?;
        server.resume()?;
        Ok(server)
    }

    /// Starts a standby that streams from this server.
    ///
    /// # Errors
    /// What PostgreSQL's programs said.
    pub fn start_standby(&self) -> io::Result<Self> {
        let standby = Self::without_data(self.password.chars())?;
        let options = ["-D", "data", "-R", "--checkpoint=fast", "--no-sync", "-d", &self.url()];
        standby.run("pg_basebackup", &options)?;
        standby.configure(&format!("port = {}", standby.port))?;
        standby.resume()?;
        Ok(standby)
    }

    /// Makes a standby a primary.
    ///
    /// # Errors
    /// Where it is no standby.
    pub fn promote(&self) -> io::Result<()> {
        self.run("pg_ctl", &["promote", "-D", "data"])
    }

    /// Stops all of its processes where they are, as a hung machine would, or lets them go on. The
    /// system goes on accepting connections for it.
    ///
    /// # Errors
    /// Where it is not running.
    pub fn set_frozen(&self, is_frozen: bool) -> io::Result<()> {
        let mut shell = self.installation.command("sh", self.folder.path());
        output_of(shell.args(["-c", SIGNAL, if is_frozen { "STOP" } else { "CONT" }])).map(drop)
    }

    /// Its own folder, with the database in `data`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs a script in its [folder](Self::folder), as the user that it runs as.
    ///
    /// # Errors
    /// What the script said, where it failed.
    pub fn shell(&self, script: &str) -> io::Result<String> {
        output_of(self.installation.command("sh", self.folder.path()).args(["-ec", script]))
    }

    /// Runs SQL through `psql`, and gives its rows as lines.
    ///
    /// # Errors
    /// What `psql` said, where it failed.
    pub fn sql(&self, statement: &str) -> io::Result<String> {
        let program = self.installation.programs.join("psql");
        let mut psql = self.installation.command(program, self.folder.path());
        output_of(psql.args(["-XAtqc", statement, &self.url()])).map(|it| it.trim().to_owned())
    }

    fn without_data(password: impl Iterator<Item = char>) -> io::Result<Self> {
        let missing = || io::Error::new(io::ErrorKind::NotFound, "PostgreSQL is not installed");
        let programs = programs().ok_or_else(missing)?;
        let installation = Installation { programs, user: unprivileged_user()? };
        let folder = tempfile::Builder::new().prefix("thresher-postgres-").tempdir()?;
        let mut cleaner = installation.command("sh", folder.path());
        cleaner.args(["-c", CLEAN_UP]).arg(installation.programs.join("pg_ctl")).arg(folder.path());
        cleaner.arg(SIGNAL).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        {
            std::os::unix::process::CommandExt::process_group(&mut cleaner, 0);
            let (user, group) = installation.user.unzip();
            std::os::unix::fs::chown(&folder, user, group)?;
        }
        let (port, cleaner) = (free_port()?, cleaner.spawn()?);
        Ok(Self { installation, port, password: password.collect(), cleaner, folder })
    }

    /// Like [`start`](Self::start), but [skips](crate::skip) where PostgreSQL is not installed.
    ///
    /// # Errors
    /// What PostgreSQL's programs said.
    pub fn start_or_skip() -> io::Result<Option<Self>> {
        if programs().is_none() {
            crate::skip("PostgreSQL is not installed");
            return Ok(None);
        }
        Self::start().map(Some)
    }

    /// Its URL, with a password and no parameters. It stays the same across restarts.
    pub fn url(&self) -> String {
        format!("postgres://tester:{}@127.0.0.1:{}/postgres", self.password, self.port)
    }

    /// The password of its user, `tester`.
    pub fn password(&self) -> &str {
        &self.password
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Stops it as a crash would: at once, and leaving recovery to the next start.
    ///
    /// # Errors
    /// Where it is not running.
    pub fn stop(&self) -> io::Result<()> {
        self.run("pg_ctl", &["stop", "-D", "data", "-m", "immediate"])
    }

    /// Starts it after [`stop`](Self::stop), and waits until it takes connections.
    ///
    /// # Errors
    /// Where it does not start; the message has its log.
    pub fn resume(&self) -> io::Result<()> {
        self.run("pg_ctl", &["start", "-D", "data", "-l", "log"]).map_err(|error| {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            io::Error::other(format!("{error}\n{log}"))
        })
    }

    /// Stops and resumes it.
    ///
    /// # Errors
    /// Those of the two steps.
    pub fn restart(&self) -> io::Result<()> {
        self.stop()?;
        self.resume()
    }

    /// Restarts it with TLS, under a new certificate for `localhost`. Returns that certificate's
    /// file, for clients to trust.
    ///
    /// # Errors
    /// Where the program `openssl` is missing or fails.
    pub fn offer_tls(&self) -> io::Result<PathBuf> {
        let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes \
            -subj /CN=localhost -addext subjectAltName=DNS:localhost \
            -addext basicConstraints=critical,CA:FALSE -keyout data/server.key -out data/server.crt";
        let mut openssl = self.installation.command("openssl", self.folder.path());
        output_of(openssl.args(arguments.split_whitespace()))?;
        self.configure("ssl = on")?;
        self.restart()?;
        Ok(self.folder.path().join("data/server.crt"))
    }

    fn initialise(&self) -> io::Result<()> {
        let arguments = "-D data -U tester --pwfile password --auth password --no-sync \
            --encoding UTF8 --no-locale";
        let password = self.folder.path().join("password");
        fs::write(&password, &self.password)?;
        self.run("initdb", &arguments.split_whitespace().collect::<Vec<_>>())?;
        fs::remove_file(password)?;
        self.configure(&format!("port = {}", self.port))?;
        self.configure("listen_addresses = '127.0.0.1'")?;
        self.configure("unix_socket_directories = ''")?;
        self.configure("max_connections = 300")
    }

    /// Adds a line to its settings, for the next start.
    ///
    /// # Errors
    /// Where the file cannot be written.
    pub fn configure(&self, setting: &str) -> io::Result<()> {
        let path = self.folder.path().join("data/postgresql.conf");
        writeln!(fs::File::options().append(true).open(path)?, "{setting}")
    }

    fn run(&self, program: &str, arguments: &[&str]) -> io::Result<()> {
        let program = self.installation.programs.join(program);
        output_of(self.installation.command(program, self.folder.path()).args(arguments)).map(drop)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.cleaner.wait();
    }
}

struct Installation {
    programs: PathBuf,
    /// The user and group to switch to.
    user: Option<(u32, u32)>,
}

impl Installation {
    fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(folder);
        #[cfg(unix)]
        if let Some((user, group)) = self.user {
            use std::os::unix::process::CommandExt;
            command.uid(user).gid(group);
        }
        command
    }
}

/// The folder of the newest version that Debian's packages installed, or else one on the `PATH`.
fn programs() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut versions: Vec<_> = versions.collect();
    versions.sort_by_key(|it| it.file_name().to_str().and_then(|it| it.parse::<u32>().ok()));
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = versions.iter().rev().map(|version| version.path().join("bin"));
    let is_complete =
        |it: &PathBuf| ["initdb", "pg_ctl"].iter().all(|name| it.join(name).is_file());
    folders.chain(env::split_paths(&path)).find(is_complete)
}

/// PostgreSQL refuses to run as root.
pub(crate) fn unprivileged_user() -> io::Result<Option<(u32, u32)>> {
    let id = |arguments: &[&str]| {
        output_of(Command::new("id").args(arguments))?.trim().parse().map_err(io::Error::other)
    };
    if id(&["-u"])? != 0 {
        return Ok(None);
    }
    let named = |name| io::Result::Ok((id(&["-u", name])?, id(&["-g", name])?));
    named("postgres").or_else(|_| named("nobody")).map(Some)
}

/// Below the range that the system hands out, so that nothing takes it during a restart.
pub(crate) fn free_port() -> io::Result<u16> {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(15_000..32_000)).take(100);
    let free = ports.find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok());
    free.ok_or_else(|| io::Error::other("found no free loopback port"))
}

fn output_of(command: &mut Command) -> io::Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.output().map_err(|error| io::Error::other(format!("{program}: {error}")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!("{program} failed: {said}")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn it_listens_until_it_is_dropped_and_leaves_nothing() {
        let Some(server) = Postgres::start_or_skip().unwrap() else { return };
        let (port, folder) = (server.port(), server.folder.path().to_owned());
        let listens = || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
        server.stop().unwrap();
        assert!(!listens());
        server.resume().unwrap();
        assert!(listens());
        drop(server);
        assert!(!listens() && !folder.exists());
    }
}
