//! Listeners and bean calls that are under way when their model changes.

use serde_json::json;
use thresher::{
    Engine, ErrorKind, Failure, IncidentChoice, InstanceHandle, Job, Migration, Repair,
};

use crate::dialects::file;
use crate::{Site, kind};

fn listened_to(classes: &str) -> String {
    let listener = |class| format!(r#"<camunda:executionListener event="start" class="{class}"/>"#);
    let listeners: String = classes.split(' ').map(listener).collect();
    format!(
        r#"<process id="p"><serviceTask id="work" camunda:type="external" camunda:topic="work">
        <extensionElements>{listeners}</extensionElements></serviceTask></process>"#
    )
}

fn asking(call: &str) -> String {
    format!(
        r#"<process id="p"><serviceTask id="work" camunda:type="external" camunda:topic="work">
        <extensionElements><camunda:inputOutput>
          <camunda:inputParameter name="price">${{{call}}}</camunda:inputParameter>
        </camunda:inputOutput></extensionElements></serviceTask></process>"#
    )
}

async fn start(engine: &Engine, model: &str) -> InstanceHandle {
    engine.deploy(file("p.bpmn", model)).await.unwrap();
    engine.start("p", json!({ "v": 1 })).await.unwrap()
}

async fn migrate(engine: &Engine, instance: &InstanceHandle, model: &str) {
    let to = engine.deploy(file("p.bpmn", model)).await.unwrap().definitions[0].id();
    instance.repair(Repair::Migrate(Migration::to(to))).await.unwrap();
}

async fn only_job(instance: &InstanceHandle) -> Job {
    let mut jobs = instance.jobs(0, 2).await.unwrap();
    assert_eq!(jobs.len(), 1, "{jobs:?}");
    jobs.remove(0)
}

/// Completes each job until the instance ends, and returns their topics.
async fn finish(engine: &Engine, instance: &InstanceHandle) -> String {
    let mut topics = Vec::new();
    while let Some(job) = instance.jobs(0, 1).await.unwrap().pop() {
        engine.job(job.id).complete(json!({ "result": 1 })).await.unwrap();
        topics.push(job.headers.get("method").map_or(job.topic.to_string(), ToString::to_string));
    }
    topics.join(" ")
}

#[tokio::test]
async fn g2_listeners_go_on_from_the_same_one_wherever_it_now_stands() {
    let moved = [("B C", "B C work"), ("X A B Y", "B Y work"), ("B A C", "B C work")];
    for (new, rest) in moved.into_iter().chain([("A Z C", "Z C work"), ("Z A C", "Z C work")]) {
        let engine = Site::new().engine().await;
        let instance = start(&engine, &listened_to("A B C")).await;
        engine.job(only_job(&instance).await.id).complete(()).await.unwrap();
        let waiting = only_job(&instance).await.id;
        migrate(&engine, &instance, &listened_to(new)).await;
        assert_eq!(only_job(&instance).await.id == waiting, new.contains('B'));
        assert_eq!(finish(&engine, &instance).await, rest);
    }
}

#[tokio::test]
async fn g2_a_step_that_has_begun_runs_no_new_listener_of_its_start() {
    let engine = Site::new().engine().await;
    let instance = start(&engine, &asking("1")).await;
    migrate(&engine, &instance, &listened_to("A")).await;
    assert_eq!(finish(&engine, &instance).await, "work");
}

#[tokio::test]
async fn g4_a_retry_runs_the_listener_that_has_replaced_a_failed_one() {
    let engine = Site::new().engine().await;
    let instance = start(&engine, &listened_to("Broken C")).await;
    engine.job(only_job(&instance).await.id).fail(Failure::fatal("no")).await.unwrap();
    migrate(&engine, &instance, &listened_to("Fixed C")).await;
    instance.retry(IncidentChoice::default()).await.unwrap();
    assert_eq!(finish(&engine, &instance).await, "Fixed C work");
}

#[tokio::test]
async fn g2_the_answer_to_a_call_is_not_taken_for_that_of_another() {
    let engine = Site::new().engine().await;
    let instance = start(&engine, &asking("prices.net(v)")).await;
    let old = only_job(&instance).await.id;
    migrate(&engine, &instance, &asking("prices.gross(v)")).await;
    assert_eq!(kind(engine.job(old).complete(json!({ "result": 5 })).await), ErrorKind::Closed);
    assert_eq!(finish(&engine, &instance).await, "prices.gross work");
}

#[tokio::test]
async fn g1_a_failed_call_names_its_arguments_as_what_to_mend() {
    let engine = Site::new().engine().await;
    let instance = start(&engine, &asking("prices.net(v)")).await;
    engine.job(only_job(&instance).await.id).fail(Failure::fatal("no")).await.unwrap();
    assert_eq!(instance.unread_variables(vec!["v".into()]).await.unwrap()[0].local, "arguments");
}

#[tokio::test]
async fn g2_an_instance_stays_with_its_tenant() {
    let engine = Site::new().engine().await;
    let instance = start(&engine, &asking("1")).await;
    let other = file("q.bpmn", &asking("1").replace(r#"id="p""#, r#"id="q""#)).tenant("other");
    let to = engine.deploy(other).await.unwrap().definitions[0].id();
    let refusal = instance.repair(Repair::Migrate(Migration::to(to))).await.unwrap_err();
    assert!(refusal.to_string().contains("another tenant"), "{refusal}");
}
