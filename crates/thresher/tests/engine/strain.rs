//! Instances that are busy, that have failed at large, or whose source panics.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use thresher::data::{Name, Source};
use thresher::model::{Activity, Flow, Gateway, Job, MultiInstance, Process, UserTask};
use thresher::{
    Handler, HandlerError, IncidentChoice, InstanceState, Paging, TaskFilter, TaskState, Timestamp,
    Value,
};

use crate::handlers::Number;
use crate::{MINUTE, Site, deploy, doubled, fan_out, results};

/// A source that does something whenever it is read.
struct Probe<F>(F);

impl<F: Fn() + Send + Sync> Source for Probe<F> {
    fn read(&self, _: &[Name]) -> Option<Value> {
        self.0();
        Some(Value::Null)
    }
}

#[tokio::test]
async fn f1_an_answer_that_came_in_time_counts_however_busy_its_instance_is() {
    let site = Site::new();
    let clock = site.clock.clone();
    let slow = Probe(move || clock.set(Timestamp::UNIX_EPOCH + 2 * MINUTE));
    let builder = site.builder().slice(8).source("SLOW", slow);
    let engine =
        builder.fallback(Handler::new(async |_: thresher::Map| Ok(()))).build().await.unwrap();
    let process = Process::builder("busy")
        .then(Gateway::parallel("split"))
        .then(Activity::service("first"))
        .then(Activity::script("long", "seen", "SLOW").multi_instance(MultiInstance::times("50")))
        .with(Activity::job("timed", Job::on("timed").attempts(1).timeout(MINUTE.into())))
        .flow(Flow::new("split", "timed"));
    engine.deploy(process.build().unwrap()).await.unwrap();
    let outcome = engine.start("busy", ()).await.unwrap().outcome().await.unwrap();
    assert_eq!(outcome.summary.ended, Some(Timestamp::UNIX_EPOCH + 2 * MINUTE));
}

#[tokio::test]
async fn f2_a_retry_that_takes_several_commits_reaches_each_incident_once() {
    const WIDTH: u64 = 4100;
    let calls = Arc::new(AtomicU64::new(0));
    let its_calls = calls.clone();
    let fails_twice = Handler::new(move |Number { n }| {
        let is_down = its_calls.fetch_add(1, SeqCst) < 2 * WIDTH;
        async move { if is_down { Err(HandlerError::fatal("down")) } else { Ok(Number { n: n * 2 }) } }
    });
    let engine = thresher::Engine::builder().on_topic("work", fails_twice).build().await.unwrap();
    let instance = fan_out(&engine, Activity::service("work"), WIDTH).await;
    for round in 1..=2 {
        instance.outcome().await.unwrap_err();
        assert_eq!(calls.load(SeqCst), round * WIDTH);
        assert_eq!(instance.retry(IncidentChoice::default()).await.unwrap(), WIDTH);
    }
    assert_eq!(results(&instance).await, doubled(WIDTH));
}

#[tokio::test]
async fn a_stored_instance_answers_again_after_its_source_panicked() {
    let is_broken = AtomicBool::new(true);
    let brittle = Probe(move || assert!(!is_broken.swap(false, SeqCst), "the source broke"));
    let engine = Site::new().builder().source("BRITTLE", brittle).build().await.unwrap();
    deploy(&engine, "ask", Activity::user("ask", UserTask::default()).output("seen", "BRITTLE"))
        .await;
    let instance = engine.start("ask", ()).await.unwrap();
    let tasks = engine.tasks(&Default::default(), thresher::Paging::ALL).await.unwrap();
    let task = engine.task(tasks.items[0].id);
    task.complete(()).await.unwrap_err();
    task.complete(()).await.unwrap();
    assert_eq!(instance.summary().await.unwrap().state, InstanceState::Completed);
}

#[tokio::test]
async fn j4_a_busy_instance_takes_answers_and_limits_between_its_iterations() {
    const WIDTH: u64 = 50_000_000;
    let engine = Site::new().builder().slice(64).build().await.unwrap();
    let long = Activity::script("long", "x", "1")
        .multi_instance(MultiInstance::times(&*WIDTH.to_string()));
    let process = Process::builder("busy")
        .then(Gateway::parallel("split"))
        .then(Activity::user("ask", UserTask::default()))
        .then(Activity::user("next", UserTask::default()))
        .with(long)
        .flow(Flow::new("split", "long"));
    engine.deploy(process.build().unwrap()).await.unwrap();
    let instance = engine.start("busy", ()).await.unwrap();
    let open = TaskFilter::default().state(TaskState::Open);
    let task = async || engine.tasks(&open, Paging::ALL).await.unwrap().items.remove(0);
    engine.task(task().await.id).complete(()).await.unwrap();
    assert_eq!(task().await.place.element, "next");

    let fan_out = instance.fan_outs(1).await.unwrap().remove(0);
    engine.fan_out(fan_out.token).limit(Some(1)).await.unwrap();
    assert!(instance.counts().await.unwrap()["long"].completed < WIDTH);
    instance.cancel().await.unwrap();
}
