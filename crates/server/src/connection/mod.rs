//! Accepting connections, and bounding how many there are and how long a client may hold one.

mod request_body;
mod transfer;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::request_body::RequestBody;
use self::transfer::TimedWrites;

const MAX_CONNECTIONS: u32 = 10_000;
/// The open files that are left to the store, the users file and the log.
const RESERVED_FILES: u64 = 128;
const MAX_HEADER_BYTES: usize = 256 << 10;

/// From connecting to the end of the first request's headers.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// From an answer to the end of the next request's headers. Proxies reuse a connection for 60 s.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// A connection that has been idle for less may have a request on its way.
const EVICTABLE_AFTER: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(60));

/// All of a server's connections.
pub(crate) struct Connections {
    capacity: u32,
    slots: Arc<Semaphore>,
    /// The way to close each one that has no request, the longest idle first.
    idle: Mutex<BTreeMap<IdleKey, CancellationToken>>,
    next_id: AtomicU64,
    stopping: CancellationToken,
}

type IdleKey = (Instant, u64);

impl Connections {
    /// Once `stopping` is cancelled, each connection closes after the request that it has.
    pub(crate) fn new(stopping: CancellationToken) -> Self {
        Self::with_capacity(capacity(), stopping)
    }

    fn with_capacity(capacity: u32, stopping: CancellationToken) -> Self {
        let slots = Arc::new(Semaphore::new(capacity as usize));
        Self { capacity, slots, idle: Mutex::default(), next_id: AtomicU64::new(0), stopping }
    }

    pub(crate) fn count(&self) -> usize {
        self.capacity as usize - self.slots.available_permits()
    }

    pub(crate) async fn all_closed(&self) {
        let _ = self.slots.acquire_many(self.capacity).await;
    }

    pub(crate) async fn accept(
        self: &Arc<Self>,
        listener: TcpListener,
        router: Router,
    ) -> Infallible {
        let mut is_failing = false;
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    is_failing = false;
                    // These fail only for a connection that has already gone.
                    let _ = stream.set_nodelay(true);
                    let _ = SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE);
                    self.admit(stream, peer, router.clone()).await;
                }
                Err(cause) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(%cause, "cannot accept a connection");
                    }
                    self.evict_longest_idle();
                    sleep(RETRY_INTERVAL).await;
                }
            }
        }
    }

    /// At the limit an idle connection makes room, so that silent clients shut nobody out.
    async fn admit(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: SocketAddr,
        router: Router,
    ) {
        let slot = loop {
            if self.slots.available_permits() == 0 {
                self.evict_longest_idle();
            }
            if let Ok(Ok(slot)) =
                timeout(RETRY_INTERVAL, Arc::clone(&self.slots).acquire_owned()).await
            {
                break slot;
            }
        };
        let connection = Arc::new(Connection {
            all: Arc::clone(self),
            id: self.next_id.fetch_add(1, Relaxed),
            idle_since: Mutex::default(),
            closing: self.stopping.child_token(),
            _slot: slot,
        });
        connection.set_idle(true);
        tokio::spawn(connection.serve(stream, peer, router));
    }

    fn evict_longest_idle(&self) {
        let mut idle = self.idle.lock();
        if let Some(entry) = idle.first_entry().filter(|it| it.key().0.elapsed() >= EVICTABLE_AFTER)
        {
            entry.remove().cancel();
        }
    }
}

struct Connection {
    all: Arc<Connections>,
    id: u64,
    idle_since: Mutex<Option<Instant>>,
    /// Closes it once it has no request.
    closing: CancellationToken,
    _slot: OwnedSemaphorePermit,
}

impl Connection {
    fn set_idle(&self, is_idle: bool) {
        let (mut idle, mut since) = (self.all.idle.lock(), self.idle_since.lock());
        since.and_then(|since| idle.remove(&(since, self.id)));
        *since = is_idle.then(Instant::now);
        idle.extend(since.map(|since| ((since, self.id), self.closing.clone())));
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: SocketAddr,
        router: Router,
    ) {
        let (router, first_request) = (TowerToHyperService::new(router), CancellationToken::new());
        let service = service_fn(|request: Request<Incoming>| {
            first_request.cancel();
            self.set_idle(false);
            let mut request = request.map(|body| Body::new(RequestBody::new(Body::new(body))));
            request.extensions_mut().insert(ConnectInfo(peer));
            let (answer, connection) = (router.call(request), Arc::clone(&self));
            async move {
                let response = answer.await;
                connection.set_idle(true);
                response
            }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES);
        let mut serving =
            pin!(http.serve_connection(TokioIo::new(TimedWrites::new(stream)), service));
        tokio::select! {
            _ = serving.as_mut() => return,
            Some(()) = first_request.run_until_cancelled(sleep(FIRST_REQUEST_TIMEOUT)) => return,
            () = self.closing.cancelled() => {}
        }
        if first_request.is_cancelled() {
            serving.as_mut().graceful_shutdown();
            let _ = serving.await;
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.set_idle(false);
    }
}

/// Below the limit of open files, so that the store can always open its own.
fn capacity() -> u32 {
    #[cfg(unix)]
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let files: Option<u64> = None;
    let spare = files.map(|files| files.saturating_sub(RESERVED_FILES).max(files / 2).max(1));
    spare
        .and_then(|it| u32::try_from(it).ok())
        .map_or(MAX_CONNECTIONS, |it| it.min(MAX_CONNECTIONS))
}

#[cfg(test)]
mod tests;
