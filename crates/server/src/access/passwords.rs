//! Checking passwords, so that wrong ones neither hold up right ones nor can be tried quickly.
//!
//! A hash is slow by design, so each distinct password is hashed once and its verdict remembered.
//! One client's attempts at one name take turns, and only a few may wait. Accounts that are being
//! guessed at share one throttled hasher, which leaves the other to everyone else.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};

use super::Denial;
use super::secret::{self, Digest};

/// Each takes a core and 19 MiB.
const HASHERS: usize = 2;
/// The distinct passwords that one client may have waiting for one name.
const MAX_WAITING: usize = 4;
/// An account is throttled after this many wrong passwords, until a period passes without one.
const TOLERATED_FAILURES: u32 = 3;
const THROTTLED_PERIOD: Duration = Duration::from_secs(60);
/// How long the throttled hasher rests after a wrong password.
const THROTTLE_PAUSE: Duration = Duration::from_millis(100);
const REMEMBERED_REFUSALS: usize = 1024;
const REMEMBERED_CLIENTS: usize = 256;

/// An account's password hash, and what is known from earlier attempts.
pub(super) struct Password {
    hash: String,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// A quick digest of the right password, once the slow hash has confirmed it.
    confirmed: Option<Digest>,
    /// Those who have given it. Others take turns, or they could guess at the digest's speed.
    clients: VecDeque<IpAddr>,
    failures: u32,
    last_failure: Option<Instant>,
}

impl Password {
    pub(super) fn new(hash: String) -> Self {
        Self { hash, history: Mutex::default() }
    }
}

impl History {
    fn recent_failures(&self) -> u32 {
        let is_recent = self.last_failure.is_some_and(|at| at.elapsed() < THROTTLED_PERIOD);
        if is_recent { self.failures } else { 0 }
    }

    fn confirm(&mut self, digest: Digest, client: IpAddr) {
        self.confirmed = Some(digest);
        if !self.clients.contains(&client) {
            self.clients.truncate(REMEMBERED_CLIENTS - 1);
            self.clients.push_front(client);
        }
    }
}

pub(super) struct PasswordChecker {
    hashers: Arc<Semaphore>,
    throttled_hasher: Arc<Semaphore>,
    queues: Mutex<HashMap<QueueKey, Queue>>,
    refused: Mutex<VecDeque<Digest>>,
    /// How long the latest hash took.
    hash_time: Mutex<Duration>,
}

/// A digest of the name, which may be long, and the client.
type QueueKey = (Digest, IpAddr);

struct Queue {
    turn: Arc<Semaphore>,
    /// How many requests wait with each password.
    waiting: HashMap<Digest, usize>,
}

/// A request's place in a [`Queue`].
struct Place {
    checker: Arc<PasswordChecker>,
    key: QueueKey,
    attempt: Digest,
    turn: Arc<Semaphore>,
}

impl Default for PasswordChecker {
    fn default() -> Self {
        Self {
            hashers: Arc::new(Semaphore::new(HASHERS)),
            throttled_hasher: Arc::new(Semaphore::new(1)),
            queues: Mutex::default(),
            refused: Mutex::default(),
            hash_time: Mutex::new(Duration::from_millis(30)),
        }
    }
}

impl PasswordChecker {
    /// Without a `stored` password it refuses as slowly as with one, so that the time does not
    /// tell which names exist.
    pub(super) async fn verify(
        self: &Arc<Self>,
        name: &str,
        stored: Option<Arc<Password>>,
        given: &str,
        client: IpAddr,
    ) -> Result<(), Denial> {
        let attempt = secret::digest(stored.as_ref().map_or(name, |it| &it.hash), given);
        if let Some(history) = stored.as_ref().map(|it| it.history.lock())
            && history.confirmed == Some(attempt)
            && history.clients.contains(&client)
        {
            return Ok(());
        }
        let place = self.join_queue((secret::digest("", name), client), attempt)?;
        let turn = acquire(&place.turn).await?;
        if self.refused.lock().contains(&attempt) {
            return Err(Denial::Wrong);
        }
        let Some(stored) = stored else {
            let hash_time = *self.hash_time.lock();
            sleep(hash_time).await;
            self.remember_refusal(attempt);
            return Err(Denial::Wrong);
        };
        let is_throttled = stored.history.lock().recent_failures() >= TOLERATED_FAILURES;
        let throttle =
            if is_throttled { Some(acquire(&self.throttled_hasher).await?) } else { None };
        if stored.history.lock().confirmed == Some(attempt) {
            stored.history.lock().confirm(attempt, client);
            return Ok(());
        }
        let (hasher, given) = (acquire(&self.hashers).await?, given.to_owned());
        // It keeps its permits and records its verdict even if the client hangs up.
        let hashing = tokio::task::spawn_blocking(move || {
            let is_right = place.checker.hash_and_record(&stored, &given, attempt, client);
            if let (false, Some(throttle)) = (is_right, throttle) {
                tokio::spawn(async move {
                    sleep(THROTTLE_PAUSE).await;
                    drop(throttle);
                });
            }
            drop((hasher, turn, place));
            is_right
        });
        hashing.await.is_ok_and(|is_right| is_right).then_some(()).ok_or(Denial::Wrong)
    }

    fn hash_and_record(
        &self,
        stored: &Password,
        given: &str,
        attempt: Digest,
        client: IpAddr,
    ) -> bool {
        let start = std::time::Instant::now();
        let is_right = secret::verify_password(given, &stored.hash);
        *self.hash_time.lock() = start.elapsed();
        let mut history = stored.history.lock();
        if is_right {
            history.confirm(attempt, client);
        } else {
            history.failures = history.recent_failures().saturating_add(1);
            history.last_failure = Some(Instant::now());
            self.remember_refusal(attempt);
        }
        is_right
    }

    fn remember_refusal(&self, attempt: Digest) {
        let mut refused = self.refused.lock();
        refused.truncate(REMEMBERED_REFUSALS - 1);
        refused.push_front(attempt);
    }

    fn join_queue(self: &Arc<Self>, key: QueueKey, attempt: Digest) -> Result<Place, Denial> {
        let mut queues = self.queues.lock();
        let new = || Queue { turn: Arc::new(Semaphore::new(1)), waiting: HashMap::new() };
        let queue = queues.entry(key).or_insert_with(new);
        if queue.waiting.len() >= MAX_WAITING && !queue.waiting.contains_key(&attempt) {
            return Err(Denial::Throttled);
        }
        *queue.waiting.entry(attempt).or_default() += 1;
        Ok(Place { checker: Arc::clone(self), key, attempt, turn: Arc::clone(&queue.turn) })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut queues = self.checker.queues.lock();
        let Entry::Occupied(mut queue) = queues.entry(self.key) else { return };
        let waiting = &mut queue.get_mut().waiting;
        waiting.entry(self.attempt).and_modify(|requests| *requests -= 1);
        waiting.retain(|_, requests| *requests > 0);
        if waiting.is_empty() {
            queue.remove();
        }
    }
}

async fn acquire(semaphore: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Denial> {
    Arc::clone(semaphore).acquire_owned().await.map_err(|_| Denial::Throttled)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::join_all;

    use super::*;

    const HERE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(10, 0, 0, 1));
    const THERE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(10, 0, 0, 2));

    fn account() -> Arc<Password> {
        Arc::new(Password::new(secret::hash_password("right").unwrap()))
    }

    #[tokio::test(start_paused = true)]
    async fn each_distinct_password_is_hashed_once() {
        let (checker, ann) = (Arc::<PasswordChecker>::default(), account());
        let verify = |given| checker.verify("ann", Some(Arc::clone(&ann)), given, HERE);
        let crowd = join_all(["old", "right"].into_iter().cycle().take(600).map(verify)).await;
        assert!(crowd.chunks(2).all(|pair| pair == [Err(Denial::Wrong), Ok(())]));
        assert_eq!(ann.history.lock().failures, 1);

        let _all_hashers = checker.hashers.acquire_many(HASHERS as u32).await.unwrap();
        let verdicts = ["right", "old", "other"].map(|given| verify(given).now_or_never());
        assert_eq!(verdicts, [Some(Ok(())), Some(Err(Denial::Wrong)), None]);
        assert_eq!(checker.verify("nobody", None, "right", HERE).await, Err(Denial::Wrong));
        assert!(checker.queues.lock().is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn guessing_is_throttled_and_holds_up_nobody_else() {
        let (checker, ann, bob) = (Arc::<PasswordChecker>::default(), account(), account());
        let verify = async |given: String, client| {
            checker.verify("ann", Some(Arc::clone(&ann)), &given, client).await
        };
        let guesses = join_all((0..600).map(|it| verify(it.to_string(), THERE))).await;
        let hashed = guesses.iter().filter(|it| **it == Err(Denial::Wrong)).count();
        assert_eq!((hashed, guesses[599]), (MAX_WAITING, Err(Denial::Throttled)));
        assert_eq!(verify("right".into(), HERE).await, Ok(()));

        // Further guesses wait for the throttled hasher, and so does a lucky one.
        let _throttled = checker.throttled_hasher.acquire().await.unwrap();
        assert_eq!(verify("right".into(), THERE).now_or_never(), None);
        assert_eq!(verify("right".into(), HERE).now_or_never(), Some(Ok(())));
        assert_eq!(checker.verify("bob", Some(bob), "right", THERE).await, Ok(()));
    }
}
