//! The limits of topics, retries, and halting.

use std::future::ready;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use thresher::model::{Activity, Job, MultiInstance, RetryPolicy};
use thresher::{
    Builder, Engine, Failure, Fetch, HaltPolicy, Handler, HandlerError, InstanceHandle, LockedJob,
    Timestamp, Topic,
};

use crate::{MINUTE, Site, advance, deploy, fan_out};

const SECOND: Duration = Duration::from_secs(1);

/// The time in milliseconds and the ordinal of each attempt.
#[derive(Clone, Default)]
struct Attempts(Arc<Mutex<Vec<(i64, u64)>>>);

impl Attempts {
    /// `outcome` gets the ordinal and the number of the attempt.
    fn builder(&self, site: &Site, outcome: fn(u64, u32) -> Result<(), HandlerError>) -> Builder {
        let (attempts, clock) = (self.clone(), site.clock.clone());
        let handler = Handler::with_input(move |job| {
            let ordinal = job.ordinal().unwrap();
            attempts.0.lock().unwrap().push((clock.now().as_millisecond(), ordinal));
            ready(outcome(ordinal, job.attempt()))
        });
        site.builder().on_topic("work", handler.limit(1))
    }

    fn times(&self) -> Vec<i64> {
        self.0.lock().unwrap().iter().map(|(time, _)| *time).collect()
    }

    fn ordinals(&self) -> Vec<u64> {
        self.0.lock().unwrap().iter().map(|(_, ordinal)| *ordinal).collect()
    }
}

async fn set_rate(engine: &Engine, rate: &str) {
    engine.topic("work").update(|it| it.limits.rate = rate.parse().ok()).await.unwrap();
}

async fn set_concurrency(engine: &Engine, jobs: u32) {
    engine.topic("work").update(|it| it.limits.concurrency = NonZeroU32::new(jobs)).await.unwrap();
}

async fn fetch(engine: &Engine) -> Vec<LockedJob> {
    let fetch = Fetch::new("worker", 100).topic(Topic::new("work", MINUTE));
    engine.fetch_and_lock(&fetch).await.unwrap()
}

fn work() -> Activity {
    Activity::service("work")
}

fn once() -> Activity {
    Activity::job("work", Job::default().attempts(1))
}

#[tokio::test]
async fn t1_a_rate_holds_over_instances_and_a_restart_and_is_used_up() {
    let (site, attempts) = (Site::new(), Attempts::default());
    let engine = attempts.builder(&site, |_, _| Ok(())).build().await.unwrap();
    set_rate(&engine, "10/s").await;
    for _ in 0..3 {
        fan_out(&engine, work(), 100).await;
    }
    advance(&engine, 5 * SECOND + SECOND / 3).await;
    engine.shutdown().await;
    let engine = attempts.builder(&site, |_, _| Ok(())).build().await.unwrap();
    advance(&engine, 5 * SECOND).await;
    let times = attempts.times();
    assert!(times.windows(11).all(|eleven| eleven[10] - eleven[0] > 1000), "{times:?}");
    assert!(times.len() >= 93, "{times:?}");

    set_rate(&engine, "1/h").await;
    advance(&engine, 59 * MINUTE).await;
    assert_eq!(attempts.times().len(), times.len());
    advance(&engine, 2 * MINUTE).await;
    assert_eq!(attempts.times().len(), times.len() + 1);
    set_rate(&engine, "none").await;
    engine.settle().await;
    assert_eq!(attempts.times().len(), 300);
}

#[tokio::test]
async fn t1_a_concurrency_limit_counts_locks_from_before_it_and_from_before_a_restart() {
    let site = Site::new();
    let engine = site.engine().await;
    fan_out(&engine, work(), 2).await;
    let held = fetch(&engine).await;
    set_concurrency(&engine, 5).await;
    fan_out(&engine, work(), 50).await;
    assert_eq!((held.len(), fetch(&engine).await.len()), (2, 3));

    engine.shutdown().await;
    let engine = site.engine().await;
    assert_eq!(fetch(&engine).await.len(), 0);
    engine.job(held[0].job.id).complete(()).await.unwrap();
    assert_eq!(fetch(&engine).await.len(), 1);
    // A job that pauses holds no place.
    engine.job(held[1].job.id).fail(Failure::new("busy").with_delay(9 * MINUTE)).await.unwrap();
    assert_eq!(fetch(&engine).await.len(), 1);
    set_concurrency(&engine, 2).await;
    advance(&engine, MINUTE).await;
    assert_eq!(fetch(&engine).await.len(), 2);
}

#[tokio::test]
async fn t1_handlers_and_workers_share_a_limit_that_a_model_declares() {
    let site = Site::new();
    let never = Handler::with_input(|_| std::future::pending::<Result<(), HandlerError>>());
    let engine = site.builder().on_element("own", never).build().await.unwrap();
    let mut job = Job::on("work");
    job.topic_limits.concurrency = NonZeroU32::new(4);
    let own = Activity::job("own", job).multi_instance(MultiInstance::times(3));
    deploy(&engine, "handled", own).await;
    let handled = engine.start("handled", ()).await.unwrap();
    engine.settle().await;
    fan_out(&engine, work(), 9).await;
    assert_eq!(fetch(&engine).await.len(), 1);

    let waiting = Fetch::new("worker", 100).topic(Topic::new("work", MINUTE)).wait(MINUTE);
    let (jobs, cancelled) = tokio::join!(biased; engine.fetch_and_lock(&waiting), handled.cancel());
    assert_eq!((jobs.unwrap().len(), cancelled.is_ok()), (3, true));
}

#[tokio::test]
async fn t2_pauses_follow_the_task_unless_its_topic_says_otherwise() {
    let (site, attempts) = (Site::new(), Attempts::default());
    let engine =
        attempts.builder(&site, |_, _| Err(HandlerError::new("down"))).build().await.unwrap();
    let mut retry = RetryPolicy::default();
    (retry.first_pause, retry.factor, retry.longest_pause) =
        (Some(2 * SECOND), Some(3.0), Some(10 * SECOND));
    let instance =
        fan_out(&engine, Activity::job("work", Job::default().attempts(5).retry(retry)), 1).await;
    advance(&engine, MINUTE).await;
    assert_eq!(attempts.times(), [0, 2000, 8000, 18_000, 28_000]);

    let topic = engine.topic("work");
    topic
        .update(|it| (it.retries.attempts, it.retries.jitter) = (Some(2), Some(1.0)))
        .await
        .unwrap();
    instance.retry(Default::default()).await.unwrap();
    advance(&engine, MINUTE).await;
    assert!(matches!(attempts.times()[5..], [60_000, 60_000..62_000]), "{:?}", attempts.times());
    assert!(topic.update(|it| it.retries.jitter = Some(2.0)).await.is_err());
}

#[tokio::test]
async fn t3_retry_after_pauses_the_topic_through_a_restart_and_uses_no_attempt() {
    let (site, attempts) = (Site::new(), Attempts::default());
    let outcome = |ordinal, attempt| match (ordinal, attempt) {
        (1, ..=2) => Err(HandlerError::retry_after("slow down", MINUTE)),
        _ => Ok(()),
    };
    let engine = attempts.builder(&site, outcome).build().await.unwrap();
    let instance = fan_out(&engine, once(), 3).await;
    engine.settle().await;
    engine.shutdown().await;
    let engine = attempts.builder(&site, outcome).build().await.unwrap();
    advance(&engine, 3 * MINUTE).await;
    assert_eq!(attempts.ordinals(), [0, 1, 1, 1, 2]);
    assert_eq!(attempts.times(), [0, 0, 60_000, 120_000, 120_000]);
    assert!(engine.instance(instance.id()).outcome().await.is_ok());
}

#[tokio::test]
async fn t3_a_job_that_is_always_put_off_fails_in_the_end() {
    let (site, attempts) = (Site::new(), Attempts::default());
    let outcome = |_, _| Err(HandlerError::retry_after("slow down", SECOND));
    let engine = attempts.builder(&site, outcome).build().await.unwrap();
    let instance = fan_out(&engine, once(), 1).await;
    engine.advance_to(Timestamp::UNIX_EPOCH + 10 * MINUTE).await;
    assert_eq!(attempts.times().len(), 101);
    assert_eq!(instance.incidents(Default::default(), 9).await.unwrap().len(), 1);
}

async fn is_halted(engine: &Engine, instance: &InstanceHandle) -> bool {
    engine.settle().await;
    engine.instance(instance.id()).fan_outs(1).await.unwrap()[0].is_halted
}

#[tokio::test]
async fn x6_a_fan_out_halts_until_an_operator_lets_it_proceed() {
    // With an input mapping, all iterations have started by the time that it halts.
    for task in [once(), once().input("copy", "n")] {
        let (site, attempts) = (Site::new(), Attempts::default());
        let outcome =
            |ordinal, _| if ordinal % 2 == 0 { Ok(()) } else { Err(HandlerError::new("odd")) };
        let engine = attempts.builder(&site, outcome).build().await.unwrap();
        let each = MultiInstance::over("items", "n").halt_after("'10%'");
        deploy(&engine, "wide", task.multi_instance(each)).await;
        let instance = engine.start("wide", json!({ "items": vec![0; 30] })).await.unwrap();
        assert!(is_halted(&engine, &instance).await);

        engine.shutdown().await;
        let engine = attempts.builder(&site, outcome).build().await.unwrap();
        assert!(is_halted(&engine, &instance).await);
        assert_eq!(attempts.ordinals(), Vec::from_iter(0..6));
        let token = engine.instance(instance.id()).fan_outs(1).await.unwrap()[0].token;
        engine.fan_out(token).proceed().await.unwrap();
        assert!(is_halted(&engine, &instance).await);
        assert_eq!(attempts.ordinals(), Vec::from_iter(0..12));
    }
}

#[tokio::test]
async fn x6_first_attempts_that_all_fail_halt_it_unless_a_retry_succeeds() {
    let never = |_, _| Err(HandlerError::new("down"));
    let second_time =
        |_, attempt| if attempt > 1 { Ok(()) } else { Err(HandlerError::new("cold")) };
    for (outcome, expected) in [(never as fn(_, _) -> _, 5 * 3), (second_time, 40 * 2)] {
        let (site, attempts) = (Site::new(), Attempts::default());
        let builder = attempts.builder(&site, outcome).halt(HaltPolicy::FirstAttempts(5));
        let engine = builder.build().await.unwrap();
        let instance = fan_out(&engine, work(), 40).await;
        assert!(is_halted(&engine, &instance).await);
        advance(&engine, MINUTE).await;
        assert_eq!(attempts.times().len(), expected);
    }
}
