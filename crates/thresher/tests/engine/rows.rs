//! The rows that iterations leave.

use std::time::Duration;

use serde_json::json;
use thresher::model::{Activity, MultiInstance};
use thresher::store::{Query, Store};
use thresher::{
    BpmnError, Detail, Engine, Failure, Fetch, Handler, InstanceId, IterationRow, Map, Repair,
    RowState, Step, TableName, Topic,
};

use crate::dialects::file;
use crate::handlers::Number;
use crate::{MINUTE, Site, advance, deploy, doubled, fan_out, results};

async fn rows(engine: &Engine, id: InstanceId, from: u64, limit: usize) -> Vec<IterationRow> {
    let record = engine.instance(id).fan_out_records().await.unwrap().pop().unwrap();
    engine.iteration_rows(&record, from, limit).await.unwrap()
}

fn states(rows: &[IterationRow]) -> Vec<&str> {
    rows.iter().map(|row| row.state.as_str()).collect()
}

#[tokio::test]
async fn o4_each_iteration_has_a_row_while_it_runs_and_after_a_cancellation() {
    let site = Site::new();
    let engine = site.engine().await;
    let each =
        MultiInstance::over("items", "n").collect("results", "r").tolerate(1).max_concurrency(5);
    deploy(&engine, "wide", Activity::service("work").multi_instance(each)).await;
    let id = engine.start("wide", json!({ "items": Vec::from_iter(100..700) })).await.unwrap().id();
    advance(&engine, MINUTE).await;
    let fetch = Fetch::new("worker", 4).topic(Topic::new("work", 9 * MINUTE));
    let locked = engine.fetch_and_lock(&fetch).await.unwrap();
    let job = |ordinal: usize| engine.job(locked[ordinal].job.id);
    advance(&engine, MINUTE).await;
    job(0).fail(Failure::new("busy")).await.unwrap();
    job(0).complete(json!({ "r": "done" })).await.unwrap();
    job(1).fail(Failure::fatal("tolerated")).await.unwrap();
    job(2).fail(Failure::fatal("broken")).await.unwrap();
    let token = engine.instance(id).fan_outs(1).await.unwrap()[0].token;
    engine.fan_out(token).skip(4).await.unwrap();

    engine.shutdown().await;
    let engine = site.engine().await;
    let running = rows(&engine, id, 0, 6).await;
    assert_eq!(
        states(&running),
        ["completed", "failed", "failed", "running", "skipped", "waiting"]
    );
    let IterationRow { item, result, attempts, started, duration, .. } = running[0].clone();
    assert_eq!((item, result, attempts), (Some(100.into()), Some("done".into()), 2));
    assert_eq!((started.unwrap().as_second(), duration), (60, Some(Duration::from_secs(60))));
    let errors: Vec<_> = running[..3].iter().map(|row| row.error.as_deref()).collect();
    assert_eq!(errors, [None, Some("tolerated"), Some("broken")]);

    engine.instance(id).cancel().await.unwrap();
    let ended = rows(&engine, id, 0, 1000).await;
    assert_eq!((ended.len(), &ended[..3], &ended[4]), (600, &running[..3], &running[4]));
    assert_eq!(ended.iter().filter(|row| row.state == RowState::Cancelled).count(), 596);
    assert_eq!(ended[599].item, Some(699.into()));
    assert_eq!(rows(&engine, id, 300, 250).await, ended[300..550]);
}

#[tokio::test]
async fn o4_a_row_keeps_what_went_wrong_however_its_iteration_ends() {
    let engine = Site::new().engine().await;
    let process = r#"<process id="p"><subProcess id="each">
        <multiInstanceLoopCharacteristics><loopCardinality>4</loopCardinality></multiInstanceLoopCharacteristics>
        <serviceTask id="work" camunda:type="external" camunda:topic="work"/></subProcess>
        <boundaryEvent id="caught" attachedToRef="each"><errorEventDefinition/></boundaryEvent></process>"#;
    engine.deploy(file("p.bpmn", process)).await.unwrap();
    let instance = engine.start("p", ()).await.unwrap();
    instance.rest().await.unwrap();
    let fetch = Fetch::new("worker", 4).topic(Topic::new("work", MINUTE));
    let locked = engine.fetch_and_lock(&fetch).await.unwrap();
    let job = |ordinal: usize| engine.job(locked[ordinal].job.id);
    job(0).fail(Failure::fatal("broken")).await.unwrap();
    engine.fan_out(instance.fan_outs(1).await.unwrap()[0].token).skip(0).await.unwrap();
    job(1).fail(Failure::new("busy")).await.unwrap();
    job(2).throw(BpmnError::new("DECLINED")).await.unwrap();
    instance.outcome().await.unwrap();

    let ended = rows(&engine, instance.id(), 0, 4).await;
    assert_eq!(states(&ended), ["skipped", "cancelled", "failed", "cancelled"]);
    let errors: Vec<_> = ended.iter().map(|row| row.error.as_deref()).collect();
    assert_eq!(
        errors,
        [Some("broken"), Some("busy"), Some("it threw the BPMN error `DECLINED`"), None]
    );
    assert_eq!(ended.iter().map(|row| row.attempts).collect::<Vec<_>>(), [1, 1, 1, 0]);
}

#[tokio::test]
async fn g8_a_tolerated_failure_is_retried_as_it_was_mended_before_or_after_it_failed() {
    let site = Site::new();
    let engine = site.engine().await;
    let each = MultiInstance::over("items", "n").collect("results", "n").tolerate(2);
    deploy(&engine, "wide", Activity::service("work").multi_instance(each)).await;
    let instance = engine.start("wide", json!({ "items": [100, 200, 300] })).await.unwrap();
    let mend =
        |ordinal, n| Repair::set_local(Step::at("work", [ordinal]), Map::from_iter([("n", n)]));
    instance.repair(mend(0, 1)).await.unwrap();
    let mut jobs = instance.jobs(0, 3).await.unwrap();
    jobs.sort_by_key(|job| job.id);
    for job in &jobs[..2] {
        engine.job(job.id).fail(Failure::fatal("no")).await.unwrap();
    }
    instance.repair(mend(1, 2)).await.unwrap();

    engine.shutdown().await;
    let engine = site.engine().await;
    let instance = engine.instance(instance.id());
    let retry = Repair::RetryTolerated { step: Step::at("work", []), ordinal: None };
    assert_eq!(instance.repair(retry).await.unwrap(), 2);
    for job in instance.jobs(0, 3).await.unwrap() {
        engine.job(job.id).complete(()).await.unwrap();
    }
    assert_eq!(instance.outcome().await.unwrap().get::<Vec<u64>>("results").unwrap(), [1, 2, 300]);
    let rows = rows(&engine, instance.id(), 0, 3).await;
    let marks: Vec<_> = rows.iter().map(|row| (row.is_mended, row.attempts)).collect();
    assert_eq!(marks, [(true, 2), (true, 2), (false, 1)]);
}

#[tokio::test]
async fn o4_a_history_that_is_off_keeps_no_row_past_the_end() {
    let engine = Site::new().builder().history(Detail::Off).build().await.unwrap();
    let instance = fan_out(&engine, Activity::service("work"), 2).await;
    assert_eq!(states(&rows(&engine, instance.id(), 0, 9).await), ["waiting", "waiting"]);
    instance.cancel().await.unwrap();
    assert_eq!(instance.fan_out_records().await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn o4_iterations_that_end_alike_share_their_storage_and_each_has_its_own_row() {
    const WIDTH: u64 = 20_000;
    let site = Site::new();
    let double = Handler::new(async |Number { n }| Ok(Number { n: n * 2 }));
    let engine = site.builder().fallback(double).build().await.unwrap();
    let instance = fan_out(&engine, Activity::service("work"), WIDTH).await;
    assert_eq!(results(&instance).await, doubled(WIDTH));

    let stored = site.store.rows(&Query::all(TableName::Iterations)).await.unwrap();
    assert!(stored.iter().map(|row| row.body.len() as u64).sum::<u64>() < WIDTH / 10);
    let some = rows(&engine, instance.id(), 990, 1100).await;
    let found = some.into_iter().map(|it| (it.ordinal, it.state, it.item, it.result, it.attempts));
    let row = |n: u64| (n, RowState::Completed, Some(n.into()), Some((n * 2).into()), 1);
    assert!(found.eq((990..2090).map(row)));
}

#[tokio::test]
async fn o4_a_cancelled_row_shows_an_incident_rather_than_an_attempt_that_would_be_repeated() {
    let process = r#"<process id="p"><subProcess id="each">
        <multiInstanceLoopCharacteristics><loopCardinality>1</loopCardinality></multiInstanceLoopCharacteristics>
        <serviceTask id="a" camunda:type="external" camunda:topic="work"/>
        <serviceTask id="b" camunda:type="external" camunda:topic="work"/></subProcess></process>"#;
    for fatal in [0, 1] {
        let engine = Site::new().engine().await;
        engine.deploy(file("p.bpmn", process)).await.unwrap();
        let instance = engine.start("p", ()).await.unwrap();
        let fetch = Fetch::new("worker", 2).topic(Topic::new("work", MINUTE));
        let locked = engine.fetch_and_lock(&fetch).await.unwrap();
        engine.job(locked[fatal].job.id).fail(Failure::fatal("broken")).await.unwrap();
        engine.job(locked[1 - fatal].job.id).fail(Failure::new("busy")).await.unwrap();
        instance.cancel().await.unwrap();
        let row = rows(&engine, instance.id(), 0, 1).await.remove(0);
        assert_eq!((row.state, row.error.as_deref()), (RowState::Failed, Some("broken")));
    }
}
