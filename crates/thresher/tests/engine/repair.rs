//! Repairs that reach beyond one instance, and the record of who made them.

use serde_json::json;
use thresher::model::{Activity, Event, MultiInstance, Process, Timer, Trigger, UserTask};
use thresher::{
    BatchOperation, DefinitionId, Engine, ErrorKind, Fetch, IncidentChoice, InstanceState, Launch,
    Map, Migration, Operation, Paging, Repair, StartPoint, Step, TaskFilter, Topic, Value,
};

use crate::{MINUTE, Site, advance, deploy, fan_out, kind, results};

async fn latest(engine: &Engine, process: &str) -> DefinitionId {
    let all = engine.definitions().await.unwrap();
    all.iter().filter(|it| it.process().id() == process).max_by_key(|it| it.version()).unwrap().id()
}

async fn fetch(engine: &Engine, topic: &str) -> Vec<thresher::LockedJob> {
    engine.fetch_and_lock(&Fetch::new("w", 99).topic(Topic::new(topic, MINUTE))).await.unwrap()
}

fn ask(id: &str) -> Activity {
    Activity::user(id, UserTask::default())
}

#[tokio::test]
async fn g1_an_outer_variable_that_a_failed_step_will_not_read_is_named_with_the_one_that_it_will()
{
    let engine = Site::new().engine().await;
    let each = MultiInstance::over("prices", "price").collect("totals", "total");
    deploy(&engine, "p", Activity::script("s", "total", "price * 2").multi_instance(each)).await;
    let instance = engine.start("p", json!({ "prices": ["x"] })).await.unwrap();
    instance.rest().await.unwrap();
    let unread = instance.unread_variables(vec!["prices".into(), "other".into()]).await.unwrap();
    assert_eq!(
        Vec::from_iter(unread.iter().map(|it| (&*it.name, &*it.local))),
        [("prices", "price")]
    );

    let mended = Map::from_iter([("price", 4)]);
    instance.repair(Repair::set_local(Step::at("s", [0]), mended)).await.unwrap();
    instance.retry(IncidentChoice::default()).await.unwrap();
    assert_eq!(instance.outcome().await.unwrap().get::<Vec<u64>>("totals").unwrap(), [8]);
}

#[tokio::test]
async fn g2_a_plan_that_does_not_fit_is_refused_with_every_reason_and_a_dry_run_changes_nothing() {
    let engine = Site::new().engine().await;
    deploy(&engine, "p", ask("a")).await;
    let (first, instance) = (latest(&engine, "p").await, engine.start("p", ()).await.unwrap());
    let task = engine.tasks(&TaskFilter::default(), Paging::ALL).await.unwrap().items.remove(0);
    deploy(&engine, "p", ask("b")).await;
    let mut plan = Migration::to(latest(&engine, "p").await);
    let refusal = instance.repair(Repair::Migrate(plan.clone())).await.unwrap_err();
    assert!(
        refusal.kind() == ErrorKind::Invalid && refusal.to_string().contains("`a`"),
        "{refusal}"
    );

    plan.renamed.insert("a".into(), "b".into());
    instance.repair(Repair::Migrate(Migration { is_dry_run: true, ..plan.clone() })).await.unwrap();
    assert_eq!(instance.summary().await.unwrap().definition, first);
    instance.repair(Repair::Migrate(plan.clone())).await.unwrap();
    assert_eq!(instance.summary().await.unwrap().definition, plan.to);
    let moved = engine.tasks(&TaskFilter::default(), Paging::ALL).await.unwrap().items.remove(0);
    assert_eq!((moved.id, moved.place.element.as_str()), (task.id, "b"));
}

#[tokio::test]
async fn g3_a_migrated_fan_out_keeps_its_locks_and_hands_out_the_rest_under_the_new_model() {
    let site = Site::new();
    let engine = site.builder().page_length(3).build().await.unwrap();
    let instance = fan_out(&engine, Activity::service("old"), 20).await;
    let one = Fetch::new("w", 1).topic(Topic::new("old", MINUTE));
    let held = engine.fetch_and_lock(&one).await.unwrap().remove(0).job;
    fan_out(&engine, Activity::service("new"), 0).await;
    let mut plan = Migration::to(latest(&engine, "wide").await);
    plan.renamed.insert("old".into(), "new".into());
    instance.repair(Repair::Migrate(plan)).await.unwrap();
    engine.shutdown().await;

    let engine = site.engine().await;
    assert!(fetch(&engine, "old").await.is_empty());
    let rest = fetch(&engine, "new").await;
    assert_eq!(rest.len(), 19);
    for id in rest.iter().map(|it| it.job.id).chain([held.id]) {
        engine.job(id).complete(()).await.unwrap();
    }
    assert_eq!(results(&engine.instance(instance.id())).await, Vec::from_iter((0..20).map(Some)));
}

#[tokio::test]
async fn g5_an_instance_starts_at_any_element_with_its_holder() {
    let engine = Site::new().engine().await;
    engine
        .deploy(Process::builder("p").then(ask("a")).then(ask("b")).build().unwrap())
        .await
        .unwrap();
    let launch = Launch::new(latest(&engine, "p").await, Map::new());
    let point = StartPoint { holder: Some("ann".into()), ..StartPoint::before("b") };
    engine.launch(launch.clone().at(point)).await.unwrap().rest().await.unwrap();
    let tasks = engine.tasks(&TaskFilter::default(), Paging::ALL).await.unwrap().items;
    let open: Vec<_> =
        tasks.iter().map(|it| (it.place.element.as_str(), it.holder.as_deref())).collect();
    assert_eq!(open, [("b", Some("ann"))]);
    assert!(engine.launch(launch.at(StartPoint::before("c"))).await.is_err());
}

#[tokio::test]
async fn g6_a_suspended_definition_starts_nothing_even_after_a_restart() {
    let site = Site::new();
    let engine = site.engine().await;
    deploy(&engine, "p", ask("a")).await;
    let id = latest(&engine, "p").await;
    engine.set_definition_suspended(id, true).await.unwrap();
    engine.shutdown().await;

    let engine = site.engine().await;
    assert_eq!(kind(engine.start("p", ()).await), ErrorKind::Invalid);
    engine.set_definition_suspended(id, false).await.unwrap();
    engine.start("p", ()).await.unwrap();
}

#[tokio::test]
async fn g7_a_timer_is_listed_and_rings_when_it_has_been_moved_to() {
    let engine = Site::new().engine().await;
    deploy(&engine, "p", Event::catch("pause", Trigger::Timer(Timer::after("PT1M")))).await;
    let (began, instance) = (engine.clock().now(), engine.start("p", ()).await.unwrap());
    let due =
        async || instance.timers(0, 9).await.unwrap().iter().map(|it| it.due).collect::<Vec<_>>();
    assert_eq!(due().await, [began + MINUTE]);
    let later = Repair::SetTimer { step: Step::at("pause", []), due: Some(began + 3 * MINUTE) };
    instance.repair(later).await.unwrap();
    advance(&engine, 2 * MINUTE).await;
    assert_eq!(due().await, [began + 3 * MINUTE]);
    advance(&engine, MINUTE).await;
    assert_eq!(instance.summary().await.unwrap().state, InstanceState::Completed);
}

#[tokio::test]
async fn g9_a_deployment_with_running_instances_is_deleted_only_with_them() {
    let site = Site::new();
    let engine = site.engine().await;
    deploy(&engine, "p", ask("a")).await;
    let first = latest(&engine, "p").await;
    deploy(&engine, "p", ask("b")).await;
    let number = engine.definition(latest(&engine, "p").await).await.unwrap().deployment();
    let instance = engine.start("p", ()).await.unwrap();
    assert_eq!(kind(instance.delete().await), ErrorKind::Invalid);
    assert_eq!(kind(engine.delete_deployment(number, false).await), ErrorKind::Invalid);
    engine.delete_deployment(number, true).await.unwrap();
    assert_eq!(kind(engine.instance(instance.id()).summary().await), ErrorKind::Unknown);
    engine.shutdown().await;

    let engine = site.engine().await;
    assert_eq!(engine.start("p", ()).await.unwrap().summary().await.unwrap().definition, first);
}

#[tokio::test]
async fn g10_a_change_is_recorded_with_who_made_it_and_both_values_and_a_refusal_is_not() {
    let engine = Site::new().builder().history(thresher::Detail::Off).build().await.unwrap();
    deploy(&engine, "p", ask("a")).await;
    let id = engine.start("p", json!({ "amount": 5 })).await.unwrap().id();
    let instance = engine.acting_as("ops").instance(id);
    instance.set(json!({ "amount": 7 })).await.unwrap();
    instance.repair(Repair::set_local(Step::at("nowhere", []), Map::default())).await.unwrap_err();
    let entries = engine.audit(Some(id), Paging::ALL).await.unwrap().items;
    let [entry] = &entries[..] else { panic!("{entries:?}") };
    assert_eq!((entry.by.as_deref(), entry.operation), (Some("ops"), Operation::SetVariables));
    let change = &entry.changes[0];
    assert_eq!(
        (change.name.as_str(), &change.old, &change.new),
        ("amount", &Value::from(5), &Value::from(7))
    );
}

#[tokio::test]
async fn a_batch_goes_on_after_a_restart_and_reports_each_instance_that_it_could_not_change() {
    let site = Site::new();
    let engine = site.engine().await;
    deploy(&engine, "p", ask("a")).await;
    let mut ids = Vec::new();
    for _ in 0..30 {
        ids.push(engine.start("p", ()).await.unwrap().id());
    }
    engine.instance(ids[7]).cancel().await.unwrap();
    let suspend = BatchOperation::Repair(Box::new(Repair::Suspend));
    let number = engine.start_batch(suspend, ids.clone()).await.unwrap();
    engine.shutdown().await;

    let engine = site.engine().await;
    advance(&engine, MINUTE).await;
    let progress = engine.batch(number).await.unwrap();
    assert_eq!((progress.total, progress.pending, progress.failed), (30, 0, 1));
    assert_eq!(engine.batch_failures(number, Paging::ALL).await.unwrap().items[0].instance, ids[7]);
    for id in ids.iter().filter(|id| **id != ids[7]) {
        assert!(engine.instance(*id).summary().await.unwrap().is_suspended);
        assert_eq!(engine.audit(Some(*id), Paging::ALL).await.unwrap().items.len(), 1);
    }
}

#[tokio::test]
async fn g4_more_failed_iterations_than_fit_in_a_commit_are_all_skipped() {
    let engine = Site::new().engine().await;
    let instance = fan_out(&engine, Activity::script("s", "n", r#"n * "x""#), 5000).await;
    instance.rest().await.unwrap();
    let mut skipped = 0;
    while instance.summary().await.unwrap().state == InstanceState::Active {
        skipped += instance.repair(Repair::SkipFailed(IncidentChoice::default())).await.unwrap();
        instance.rest().await.unwrap();
    }
    assert_eq!((skipped, results(&instance).await), (5000, vec![None; 5000]));
}

#[tokio::test]
async fn g6_a_start_timer_that_rings_once_waits_for_its_definition() {
    let site = Site::new();
    let engine = site.engine().await;
    let start = Event::start("start").with(Trigger::Timer(Timer::after("PT30S")));
    engine.deploy(Process::builder("p").then(start).then(ask("a")).build().unwrap()).await.unwrap();
    let definition = latest(&engine, "p").await;
    for (is_suspended, started) in [(true, 0), (false, 1), (false, 1)] {
        engine.set_definition_suspended(definition, is_suspended).await.unwrap();
        advance(&engine, MINUTE).await;
        assert_eq!(engine.count_instances(&Default::default()).await.unwrap(), started);
    }
}
