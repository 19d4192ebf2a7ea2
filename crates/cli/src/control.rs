//! An operator's changes to an SQLite store that another process has open.
//!
//! Such a store has one writer. That process listens on a socket beside the file, and makes the
//! changes that its own user's commands send it: one JSON value each way.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use thresher::Engine;
use tokio::task::JoinHandle;

use crate::command::Operation;

/// It listens until it is dropped.
pub(crate) struct ControlSocket {
    path: PathBuf,
    listener: JoinHandle<()>,
}

impl ControlSocket {
    /// The caller must hold the store's lock, since this replaces a socket that a crash has left.
    pub(crate) fn listen(engine: &Engine, store: Option<&str>) -> Option<Self> {
        let path = socket_path(store?).ok()?;
        // Some file systems have no sockets. Operators are then told that the store is locked.
        let listener = platform::listen(&path, engine.clone())
            .inspect_err(|error| tracing::debug!(%error, "there is no control socket"));
        Some(Self { path, listener: listener.ok()? })
    }
}

impl Drop for ControlSocket {
    fn drop(&mut self) {
        self.listener.abort();
        drop(std::fs::remove_file(&self.path));
    }
}

/// The writer's answer, or `None` where it takes no requests.
pub(crate) async fn send(store: &str, operation: &Operation) -> Option<Result<String>> {
    let stream = platform::connect(&socket_path(store).ok()?).await.ok()?;
    let exchange = async {
        let answer = platform::exchange(stream, &serde_json::to_vec(operation)?).await?;
        anyhow::Ok(serde_json::from_slice::<Result<String, String>>(&answer)?)
    };
    let lost =
        "the process that writes the store did not answer, so the change may or may not be made";
    Some(exchange.await.context(lost).and_then(|answer| answer.map_err(anyhow::Error::msg)))
}

/// It is hidden, so that `cp STORE* …` does not meet it. It fails for a URL, which is no file.
fn socket_path(store: &str) -> io::Result<PathBuf> {
    let store = Path::new(store).canonicalize()?;
    let mut name = std::ffi::OsString::from(".");
    name.extend([store.file_name().unwrap_or_default(), "-control".as_ref()]);
    Ok(store.with_file_name(name))
}

#[cfg(unix)]
mod platform {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

    use tempfile::TempDir;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{UnixListener, UnixStream};

    use super::{Engine, JoinHandle, Operation, Path, PathBuf, Result, io};

    /// The shortest limit on a socket's address is that of macOS.
    const MAX_ADDRESS_BYTES: usize = 103;

    /// A path that is too long is reached through a link, for as long as the folder is kept.
    fn address(path: &Path) -> io::Result<(PathBuf, Option<TempDir>)> {
        match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if path.as_os_str().len() > MAX_ADDRESS_BYTES => {
                let temporary = TempDir::new()?;
                let link = temporary.path().join("s");
                symlink(folder, &link)?;
                Ok((link.join(name), Some(temporary)))
            }
            _ => Ok((path.to_owned(), None)),
        }
    }

    pub(super) fn listen(path: &Path, engine: Engine) -> io::Result<JoinHandle<()>> {
        if fs::symlink_metadata(path).is_ok_and(|it| it.file_type().is_socket()) {
            fs::remove_file(path)?;
        }
        let (address, _link) = address(path)?;
        let listener = UnixListener::bind(address)?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok(tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream, engine.clone()));
            }
        }))
    }

    async fn answer(mut stream: UnixStream, engine: Engine) -> Result<()> {
        // Another user may have connected before the socket had its permissions.
        let user = stream.peer_cred()?.uid();
        anyhow::ensure!(user == 0 || user == rustix::process::geteuid().as_raw());
        let mut request = Vec::new();
        stream.read_to_end(&mut request).await?;
        let answer = match serde_json::from_slice::<Operation>(&request) {
            Ok(operation) => operation
                .apply(&engine.acting_as(crate::operator::name_of(user)))
                .await
                .map_err(|error| format!("{error:#}")),
            Err(_) => Err("the process that writes the store is of another release".to_owned()),
        };
        Ok(stream.write_all(&serde_json::to_vec(&answer)?).await?)
    }

    pub(super) async fn connect(path: &Path) -> io::Result<UnixStream> {
        let (address, _link) = address(path)?;
        UnixStream::connect(address).await
    }

    pub(super) async fn exchange(mut stream: UnixStream, request: &[u8]) -> io::Result<Vec<u8>> {
        stream.write_all(request).await?;
        stream.shutdown().await?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).await.map(|_| answer)
    }
}

#[cfg(not(unix))]
mod platform {
    use std::convert::Infallible;

    use super::{Engine, JoinHandle, Path, io};

    pub(super) fn listen(_: &Path, _: Engine) -> io::Result<JoinHandle<()>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) async fn connect(_: &Path) -> io::Result<Infallible> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) async fn exchange(never: Infallible, _: &[u8]) -> io::Result<Vec<u8>> {
        match never {}
    }
}
