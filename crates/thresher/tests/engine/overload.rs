//! What keeps one instance from holding up the others, or from filling the store.

use serde_json::json;
use thresher::model::{
    Activity, Event, Flow, Gateway, Message, MultiInstance, Process, Timer, Trigger,
};
use thresher::store::{Batch, Query, RecordChange, Row, RowChange, RowKey, Store};
use thresher::{
    FactKind, IncidentChoice, IncidentFilter, InstanceFilter, InstanceState, Paging, TableName,
};

use crate::{MINUTE, Site, advance, deploy};

#[tokio::test]
async fn j2_an_instance_whose_step_has_ended_four_engines_is_set_aside_until_it_is_retried() {
    let site = Site::new();
    let engine = site.engine().await;
    deploy(&engine, "p", Event::catch("pause", Trigger::Timer(Timer::after("PT1M")))).await;
    let id = engine.start("p", ()).await.unwrap().id();
    engine.shutdown().await;
    let four = Row::new(RowKey::new(TableName::Attempts, id.numbers().0, 0), "", 0, vec![4]);
    site.store.commit(Batch::of_rows(vec![RowChange::Put(four)])).await.unwrap();
    site.clock.set(site.clock.now() + 2 * MINUTE);

    let engine = site.engine().await;
    engine.settle().await;
    let incidents = engine.incidents(&IncidentFilter::default(), Paging::ALL).await.unwrap().items;
    assert!(matches!(&incidents[..], [one] if one.message.contains("set aside")), "{incidents:?}");
    engine.instance(id).retry(IncidentChoice::default()).await.unwrap();
    assert_eq!(
        engine.instance(id).outcome().await.unwrap().summary.state,
        InstanceState::Completed
    );
    assert_eq!(site.store.count(&Query::all(TableName::Attempts)).await.unwrap(), 0);
}

#[tokio::test]
async fn j3_a_damaged_instance_is_named_in_lists_and_can_be_cancelled_and_deleted() {
    let site = Site::new();
    let engine = site.engine().await;
    deploy(&engine, "p", Activity::service("work")).await;
    let [unreadable, unlisted, sound] =
        [engine.start("p", ()).await, engine.start("p", ()).await, engine.start("p", ()).await]
            .map(|it| it.unwrap().id());
    engine.shutdown().await;
    let thresher::store::Acquired::Owned(lease, _) =
        site.store.acquire(unreadable.numbers().0).await.unwrap()
    else {
        panic!()
    };
    let mut row = site
        .store
        .rows(&Query::of(TableName::Instances, unlisted.numbers().0))
        .await
        .unwrap()
        .remove(0);
    row.body = vec![0xc1];
    let mut batch = Batch::of_rows(vec![RowChange::Put(row)]);
    (batch.lease, batch.records) =
        (Some(lease), vec![RecordChange::Put(b"h".to_vec(), vec![0xc1])]);
    site.store.commit(batch).await.unwrap();

    let engine = site.engine().await;
    let page = engine.instances(&InstanceFilter::default(), Paging::ALL).await.unwrap();
    assert_eq!(
        (Vec::from_iter(page.items.iter().map(|it| it.id)), page.damaged.len()),
        (vec![sound, unreadable], 1)
    );
    engine.instance(unreadable).cancel().await.unwrap();
    assert_eq!(
        crate::kind(engine.instance(unreadable).cancel().await),
        thresher::ErrorKind::Closed
    );
    let cancelled = InstanceFilter::default().process("p").state(InstanceState::Cancelled);
    assert_eq!(engine.count_instances(&cancelled).await.unwrap(), 1);
    engine.instance(unreadable).delete().await.unwrap();
    assert_eq!(engine.count_instances(&cancelled).await.unwrap(), 0);
}

#[tokio::test]
async fn j6_a_message_does_not_wait_behind_the_backlog_of_another_sender() {
    let engine = Site::new().engine().await;
    deploy(&engine, "child", Event::start("start").with(Trigger::Message(Message::named("each"))))
        .await;
    deploy(&engine, "other", Event::start("start").with(Trigger::Message(Message::named("one"))))
        .await;
    deploy(
        &engine,
        "bulk",
        Activity::send("send", Message::named("each")).multi_instance(MultiInstance::times("1000")),
    )
    .await;
    deploy(&engine, "single", Activity::send("send", Message::named("one"))).await;
    engine.start("bulk", ()).await.unwrap().outcome().await.unwrap();
    engine.start("single", ()).await.unwrap();
    engine.settle().await;
    let newest_first =
        engine.instances(&InstanceFilter::default(), Paging::ALL).await.unwrap().items;
    assert_eq!(newest_first.len(), 1003);
    assert!(newest_first.iter().position(|it| it.process == "other") > Some(400));
}

#[tokio::test]
async fn j6_the_copies_of_a_signal_share_its_payload() {
    let site = Site::new();
    let engine = site.engine().await;
    deploy(&engine, "p", Event::catch("wait", Trigger::signal("go"))).await;
    let waiting = [engine.start("p", ()).await.unwrap(), engine.start("p", ()).await.unwrap()];
    let text = "x".repeat(5000);
    engine.signal("go", json!({ "text": text })).await.unwrap();
    for instance in waiting {
        assert_eq!(instance.outcome().await.unwrap().get::<String>("text").unwrap(), text);
    }
    assert_eq!(site.store.count(&Query::all(TableName::Outbox)).await.unwrap(), 0);
}

#[tokio::test]
async fn j6_instances_that_start_each_other_without_end_stop_with_incidents() {
    let engine = Site::new().engine().await;
    let throw = |id| Event::throw(id, Trigger::signal("again"));
    let process = Process::builder("p")
        .then(Event::start("start").with(Trigger::signal("again")))
        .then(throw("a"))
        .then(throw("b"));
    engine.deploy(process.build().unwrap()).await.unwrap();
    engine.signal("again", ()).await.unwrap();
    engine.settle().await;
    assert_eq!(engine.count_instances(&InstanceFilter::default()).await.unwrap(), 2047);
    assert_eq!(engine.count_incidents(&IncidentFilter::default()).await.unwrap(), 1024);
}

#[tokio::test]
async fn j10_an_instance_that_goes_round_keeps_the_beginning_and_the_end_of_its_history() {
    let site = Site::new();
    let engine = site.engine().await;
    let process = Process::builder("p")
        .then(Event::start("start"))
        .then(Gateway::exclusive("merge"))
        .then(Event::catch("pause", Trigger::Timer(Timer::after("PT1M"))))
        .flow(Flow::new("pause", "merge"));
    engine.deploy(process.build().unwrap()).await.unwrap();
    let instance = engine.start("p", ()).await.unwrap();
    let mut rows = Vec::new();
    for _ in 0..2 {
        advance(&engine, 700 * MINUTE).await;
        rows.push(site.store.count(&Query::all(TableName::History)).await.unwrap());
    }
    assert_eq!(rows[0], rows[1]);
    let history = instance.history(Paging::ALL).await.unwrap().items;
    assert_eq!(
        (&history[0].kind, history.last().unwrap().at),
        (&FactKind::InstanceStarted, engine.clock().now())
    );
}

#[tokio::test]
async fn j9_a_deployment_that_would_outgrow_the_budget_is_refused() {
    let engine = Site::new().builder().memory(20 << 20).build().await.unwrap();
    let file = |terms| {
        let script =
            format!("<scriptTask id='s'><script>1{}</script></scriptTask>", "+1".repeat(terms));
        let model = format!(
            "<definitions xmlns='http://www.omg.org/spec/BPMN/20100524/MODEL'><process id='p'>{script}</process></definitions>"
        );
        thresher::Bundle::new().file("sum.bpmn", model)
    };
    let refusal = engine.deploy(file(120_000)).await.unwrap_err();
    assert!(refusal.to_string().contains("the budget is 20 MiB"), "{refusal}");
    engine.deploy(file(1000)).await.unwrap();
}

/// A process that starts on a message of its own, with a hundred tasks.
fn long_process(id: &str, last: &str) -> Process {
    let start = Event::start("start").with(Trigger::Message(Message::named(id)));
    let tasks = (0..100u64).map(|n| format!("task{:x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let process =
        tasks.fold(Process::builder(id).then(start), |it, task| it.then(Activity::task(task)));
    process.then(Activity::service(last)).build().unwrap()
}

#[tokio::test]
async fn j9_a_version_stores_little_more_than_what_was_changed() {
    let site = Site::new();
    let mut waiting = Vec::new();
    for version in 1..=4 {
        let engine = site.engine().await;
        engine.deploy(long_process("p", &format!("last{version}"))).await.unwrap();
        waiting.push(engine.start("p", ()).await.unwrap().id());
        engine.shutdown().await;
    }
    let rows = site.store.rows(&Query::all(TableName::Deployments)).await.unwrap();
    let sizes = Vec::from_iter(rows.iter().map(|row| row.body.len()));
    assert!(sizes[1..].iter().all(|size| *size < sizes[0] / 2), "{sizes:?}");
    let engine = site.engine().await;
    for (version, id) in (1..).zip(waiting) {
        let jobs = engine.instance(id).jobs(0, 1).await.unwrap();
        assert_eq!(jobs[0].place.element, format!("last{version}"));
    }
}

#[tokio::test]
async fn j1_compiled_processes_count_and_leave_memory_however_many_are_deployed() {
    const BUDGET: u64 = 4 << 20;
    let site = Site::new();
    let open = async || site.builder().memory(BUDGET).build().await.unwrap();
    let (engine, mut most) = (open().await, 0);
    for number in 0..30 {
        engine.deploy(long_process(&format!("p{number}"), "work")).await.unwrap();
        most = most.max(engine.memory_used());
    }
    assert!((BUDGET / 8..=BUDGET / 4).contains(&most), "{most}");
    engine.shutdown().await;

    let engine = open().await;
    assert!(engine.memory_used() <= BUDGET / 4);
    for number in 0..30 {
        engine.send(thresher::Message::new(format!("p{number}"))).await.unwrap();
    }
    engine.settle().await;
    assert_eq!(engine.count_jobs(&Default::default()).await.unwrap(), 30);
}
