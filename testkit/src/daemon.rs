use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use tempfile::TempDir;

use crate::postgres::{free_port, unprivileged_user};

/// Runs a server until the input ends, which happens however the process that started it dies.
const SUPERVISE: &str = r#""$@" >log 2>&1 & read -r _; kill $!; wait"#;

/// A proxy or a pooler on a loopback port, which is stopped when this is dropped.
pub struct Daemon {
    port: u16,
    supervisor: Child,
    _folder: TempDir,
}

impl Daemon {
    /// Starts nginx with these directives in its one `location`, and its defaults otherwise. It
    /// [skips](crate::skip) where nginx is not installed.
    ///
    /// # Errors
    /// Where it does not start; the message has its log.
    pub fn nginx(location: &str) -> io::Result<Option<Self>> {
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let temporary = temporary.map(|it| format!("{it}_temp_path {it};")).concat();
        Self::start("nginx", &["-p", ".", "-e", "stderr", "-c", "settings"], |port| {
            format!(
                "daemon off; master_process off; pid pid; events {{}}
                http {{
                    access_log off; {temporary}
                    server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }}
                }}"
            )
        })
    }

    /// Starts PgBouncer in front of a server, with these lines among its settings. It admits
    /// everyone as the server's user, and [skips](crate::skip) where it is not installed.
    ///
    /// # Errors
    /// Where it does not start; the message has its log.
    pub fn pgbouncer(server: &crate::Postgres, settings: &str) -> io::Result<Option<Self>> {
        let (upstream, password) = (server.port(), server.password());
        Self::start("pgbouncer", &["settings"], |port| {
            format!(
                "[databases]\npostgres = host=127.0.0.1 port={upstream} user=tester \
                password={password}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
                unix_socket_dir =\nauth_type = any\n{settings}\n"
            )
        })
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    fn start(
        name: &str,
        arguments: &[&str],
        settings: impl FnOnce(u16) -> String,
    ) -> io::Result<Option<Self>> {
        let Some(program) = crate::program(name) else { return Ok(None) };
        let (folder, port) = (TempDir::new()?, free_port()?);
        let log = folder.path().join("log");
        fs::write(folder.path().join("settings"), settings(port))?;
        let mut shell = Command::new("sh");
        shell.args(["-c", SUPERVISE, "sh"]).arg(program).args(arguments);
        shell.current_dir(&folder).stdin(Stdio::piped());
        #[cfg(unix)]
        if let Some((user, group)) = unprivileged_user()? {
            use std::os::unix::process::CommandExt;
            std::os::unix::fs::chown(&folder, Some(user), Some(group))?;
            shell.uid(user).gid(group);
        }
        let daemon = Self { port, supervisor: shell.spawn()?, _folder: folder };
        for _ in 0..3000 {
            if TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok() {
                return Ok(Some(daemon));
            }
            thread::sleep(Duration::from_millis(10));
        }
        Err(io::Error::other(format!("{name} did not start: {}", fs::read_to_string(log)?)))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.supervisor.wait();
    }
}
