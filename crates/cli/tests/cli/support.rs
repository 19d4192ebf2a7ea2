//! A scratch folder with the examples in it, and a shell in which `thresher` is the built binary.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

/// Only a hang takes this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Whether these programs are installed. Otherwise the test is skipped.
pub(crate) fn has(programs: &[&str]) -> bool {
    let path = env::var_os("PATH").unwrap();
    let missing =
        programs.iter().find(|it| !env::split_paths(&path).any(|at| at.join(it).exists()));
    missing.inspect(|it| thresher_testkit::skip(&format!("{it} is not installed"))).is_none()
}

pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (from, to) in [("examples", "examples"), ("crates/cli/tests/cli/models", ".")] {
            fs::create_dir_all(folder.path(to)).unwrap();
            for entry in fs::read_dir(repository().join(from)).unwrap().map(Result::unwrap) {
                fs::copy(entry.path(), folder.path(to).join(entry.file_name())).unwrap();
            }
        }
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn shell(&self, script: &str) -> Command {
        undo_nohup();
        let binary = Path::new(env!("CARGO_BIN_EXE_thresher")).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(script).current_dir(&self.0);
        shell.env("PATH", format!("{}:{}", binary.display(), env::var("PATH").unwrap()));
        for name in ["THRESHER_STORE", "THRESHER_HISTORY", "THRESHER_LOG"] {
            shell.env_remove(name);
        }
        shell
    }

    pub(crate) fn run(&self, script: &str) -> Ran {
        let mut shell = self.shell(script);
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(shell.output().unwrap()));
        let output = receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("{script} hangs"));
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let (stdout, stderr) = (text(output.stdout), text(output.stderr));
        Ran { script: script.to_owned(), status: output.status.code(), stdout, stderr }
    }

    /// The command takes the shell's place, so signals reach it.
    pub(crate) fn spawn(&self, command: &str) -> Running {
        let mut shell = self.shell(&format!("exec {command}"));
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = lines_of(child.stdout.take().unwrap());
        Running { stdin: child.stdin.take(), child, lines }
    }
}

/// A carriage return ends a line too, as it does for a progress bar.
fn lines_of(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut line = Vec::new();
        for byte in BufReader::new(pipe).bytes().map_while(Result::ok) {
            if !b"\r\n".contains(&byte) {
                line.push(byte);
            } else if sender
                .send(String::from_utf8_lossy(&std::mem::take(&mut line)).into())
                .is_err()
            {
                return;
            }
        }
    });
    receiver
}

#[derive(Debug)]
pub(crate) struct Ran {
    script: String,
    status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}{}", self.script, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no `{text}` in {self:#?}");
        self
    }

    /// It succeeds, with exactly this on standard output.
    #[track_caller]
    pub(crate) fn prints(self, text: &str) {
        assert_eq!(self.exits(0).stdout.trim_end(), text);
    }

    /// It fails with this message, and has no result.
    #[track_caller]
    pub(crate) fn refuses(self, text: &str) {
        assert_eq!(self.exits(1).says(text).stdout, "");
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause} in {self:#?}"))
    }

    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.stdout
            .as_bytes()
            .lines()
            .map(|it| serde_json::from_str(&it.unwrap()).unwrap())
            .collect()
    }

    /// A variable of an instance that has ended.
    #[track_caller]
    pub(crate) fn result(self, name: &str) -> Value {
        self.exits(0).json()["variables"][name].take()
    }
}

/// A command in the background. It is killed when this is dropped.
pub(crate) struct Running {
    child: Child,
    pub(crate) stdin: Option<ChildStdin>,
    lines: Receiver<String>,
}

impl Running {
    /// The next line of its standard output; `None` once no process has that open.
    pub(crate) fn line(&self) -> Option<String> {
        match self.lines.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => panic!("the command hangs"),
            line => line.ok(),
        }
    }

    #[track_caller]
    pub(crate) fn line_with(&self, text: &str) -> String {
        let mut passed = Vec::new();
        while let Some(line) = self.line() {
            if line.contains(text) {
                return line;
            }
            passed.push(line);
        }
        panic!("no `{text}` in {passed:#?}")
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub(crate) fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Waits for the command itself, whatever it leaves running.
    pub(crate) fn wait(&mut self) {
        self.child.wait().unwrap();
    }

    /// Its exit status and its last lines, once all that it started has gone too.
    pub(crate) fn finish(mut self) -> (Option<i32>, Vec<String>) {
        let lines = std::iter::from_fn(|| self.line()).collect();
        (self.child.wait().unwrap().code(), lines)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A child inherits that a signal is ignored, but not that it is caught. So commands get SIGHUP
/// even where the tests run under `nohup`.
fn undo_nohup() {
    use tokio::signal::unix::{SignalKind, signal};
    static CAUGHT: std::sync::Once = std::sync::Once::new();
    CAUGHT.call_once(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        drop(runtime.block_on(async { signal(SignalKind::hangup()) }).unwrap());
    });
}
