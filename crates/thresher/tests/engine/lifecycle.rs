//! Restarts, leaving memory, history and subscribers.

use std::sync::atomic::Ordering::SeqCst;

use thresher::model::{Activity, Event, Formula, Process, Timer, TimerKind, Trigger, UserTask};
use thresher::store::{Query, Store};
use thresher::{
    Detail, Engine, ErrorKind, FactKind, Heard, InstanceFilter, InstanceState, Launch, Map, Paging,
    TableName,
};

use crate::handlers::{double, gated};
use crate::{MINUTE, Site, advance, deploy, doubled, fan_out, kind, results};

fn an_hour() -> Event {
    Event::catch("wait", Trigger::Timer(Timer::new(TimerKind::Duration, Formula::constant("PT1H"))))
}

#[tokio::test]
async fn p1_after_a_crash_only_the_jobs_in_flight_run_again() {
    let (site, (handler, gate, calls)) = (Site::new(), gated());
    let builder = || site.builder().on_topic("work", handler.clone().limit(4));
    let engine = builder().build().await.unwrap();
    let id = fan_out(&engine, Activity::service("work"), 50).await.id();
    gate.add_permits(20);
    engine.settle().await;
    drop(engine);

    let engine = builder().build().await.unwrap();
    engine.settle().await;
    assert_eq!(calls.load(SeqCst), 20 + 4 + 4, "it goes on unasked");
    gate.add_permits(30);
    assert_eq!(results(&engine.instance(id)).await, doubled(50));
    assert_eq!(calls.load(SeqCst), 54);
}

#[tokio::test]
async fn jobs_that_waited_for_workers_are_found_by_a_later_engine_s_handler() {
    let site = Site::new();
    let engine = site.engine().await;
    fan_out(&engine, Activity::service("work"), 3).await;
    engine.shutdown().await;
    assert_eq!(kind(engine.start("wide", ()).await), ErrorKind::Unavailable);

    let engine = site.builder().on_topic("work", double()).build().await.unwrap();
    engine.settle().await;
    assert_eq!(engine.statistics().await.unwrap().active_instances, 0);
}

#[tokio::test]
async fn p4_an_instance_that_only_waits_leaves_memory_and_its_timer_brings_it_back() {
    let engine = Site::new().engine().await;
    deploy(&engine, "nap", an_hour()).await;
    let instance = engine.start("nap", ()).await.unwrap();
    assert_eq!(engine.statistics().await.unwrap().resident_instances, 1);
    advance(&engine, MINUTE).await;
    assert_eq!(engine.statistics().await.unwrap().resident_instances, 0);
    advance(&engine, 90 * MINUTE).await;
    let summary = instance.summary().await.unwrap();
    assert_eq!(summary.ended, Some(summary.started + 60 * MINUTE));
}

#[tokio::test]
async fn a_standstill_waits_for_timers_and_settling_does_not() {
    let engine = Site::new().builder().on_demand().build().await.unwrap();
    deploy(&engine, "nap", an_hour()).await;
    engine.start("nap", ()).await.unwrap();
    advance(&engine, 59 * MINUTE).await;
    assert!(futures_util::FutureExt::now_or_never(engine.standstill()).is_none());
    advance(&engine, MINUTE).await;
    engine.standstill().await;
}

#[tokio::test]
async fn retention_leaves_no_row_and_no_record_of_an_ended_instance() {
    let site = Site::new();
    let engine = site.builder().retention(10 * MINUTE).build().await.unwrap();
    let instance = fan_out(&engine, Activity::user("ask", UserTask::default()), 3).await;
    advance(&engine, 30 * MINUTE).await;
    instance.cancel().await.unwrap();
    let (id, (root, _)) = (instance.id(), instance.id().numbers());
    advance(&engine, 9 * MINUTE).await;
    assert_eq!(engine.instance(id).summary().await.unwrap().state, InstanceState::Cancelled);
    advance(&engine, MINUTE).await;
    assert_eq!(kind(engine.instance(id).variables().await), ErrorKind::Unknown);
    for list in TableName::ALL {
        assert_eq!(site.store.count(&Query::of(*list, root)).await.unwrap(), 0, "{list:?}");
    }
}

#[tokio::test]
async fn without_a_store_old_instances_are_forgotten_but_their_handles_keep_the_outcome() {
    let engine = Engine::builder().build().await.unwrap();
    deploy(&engine, "one", Activity::script("count", "n", "1")).await;
    let first = engine.start("one", ()).await.unwrap();
    for _ in 0..1000 {
        engine.start("one", ()).await.unwrap();
    }
    engine.settle().await;
    assert_eq!(engine.statistics().await.unwrap().resident_instances, 1000);
    assert_eq!(kind(engine.instance(first.id()).summary().await), ErrorKind::Unknown);
    assert_eq!(first.outcome().await.unwrap().get::<u64>("n").unwrap(), 1);
}

#[tokio::test]
async fn an_outline_of_history_is_as_long_for_any_width() {
    let mut lengths = Vec::new();
    for (level, width) in
        [(Detail::Off, 9), (Detail::Outline, 9), (Detail::Outline, 900), (Detail::Full, 900)]
    {
        let engine = Site::new().builder().history(level).fallback(double()).build().await.unwrap();
        let instance = fan_out(&engine, Activity::service("work"), width).await;
        instance.outcome().await.unwrap();
        lengths.push(instance.history(Paging::ALL).await.unwrap().items.len());
    }
    assert!(
        matches!(lengths[..], [0, narrow @ 1..20, wide, (900..)] if narrow == wide),
        "{lengths:?}"
    );
}

#[tokio::test]
async fn o3_a_slow_subscriber_stalls_nothing_and_is_told_how_much_it_missed() {
    let engine = Site::new().builder().history(Detail::Full).fallback(double().limit(1));
    let engine = engine.build().await.unwrap();
    let mut facts = engine.facts(Detail::Full);
    let instance = fan_out(&engine, Activity::service("work"), 3000).await;
    instance.outcome().await.unwrap();

    let Some(Heard::Missed(missed)) = facts.next().await else { panic!("nothing was missed") };
    let history = instance.history(Paging::ALL).await.unwrap().items;
    for fact in &history[missed as usize..] {
        assert_eq!(facts.next().await, Some(Heard::Fact(fact.clone())));
    }
    assert!(matches!(history.last().unwrap().kind, FactKind::InstanceEnded { .. }));
}

#[tokio::test]
async fn instances_are_listed_newest_first_by_state_process_and_business_key() {
    let engine = Site::new().engine().await;
    deploy(&engine, "nap", an_hour()).await;
    deploy(&engine, "pass", Activity::task("pass")).await;
    let mut ids = Vec::new();
    for (process, key) in [("nap", "a"), ("pass", "a"), ("nap", "b")] {
        let launch = Launch::new(engine.latest(process).await.unwrap().id(), Map::new());
        ids.push(engine.launch(launch.business_key(key)).await.unwrap().id());
    }
    let all = InstanceFilter::default;
    for (filter, expected) in [
        (all(), vec![ids[2], ids[1], ids[0]]),
        (all().state(InstanceState::Active), vec![ids[2], ids[0]]),
        (all().process("pass"), vec![ids[1]]),
        (all().business_key("a"), vec![ids[1], ids[0]]),
        (all().business_key("a").state(InstanceState::Active), vec![ids[0]]),
    ] {
        let first = engine.instances(&filter, Paging::first(1)).await.unwrap();
        let mut found = first.items;
        if let Some(next) = first.next {
            found.extend(engine.instances(&filter, Paging::ALL.after(next)).await.unwrap().items);
        }
        assert_eq!(found.iter().map(|it| it.id).collect::<Vec<_>>(), expected, "{filter:?}");
    }
}

#[tokio::test]
async fn a_reader_sees_what_a_running_writer_has_committed_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.db").display().to_string();
    let writer = Engine::builder().store(thresher::store::open(&path).await.unwrap());
    let writer = writer.build().await.unwrap();
    let reader = Engine::builder().store(thresher::store::open_read_only(&path).await.unwrap());
    let reader = reader.build().await.unwrap();

    let id = fan_out(&writer, Activity::service("work"), 3).await.id();
    assert_eq!(reader.instance(id).waiting().await.unwrap()["work"], 3);
    assert_eq!(kind(reader.instance(id).cancel().await), ErrorKind::Unusable);
    writer.instance(id).cancel().await.unwrap();
    let outcome = reader.instance(id).outcome().await.unwrap();
    assert_eq!(outcome.summary.state, InstanceState::Cancelled);
}

#[tokio::test]
async fn a_model_s_time_to_live_is_its_retention_only_where_that_is_asked_for() {
    for follows_models in [false, true] {
        let builder = Site::new().builder();
        let builder = if follows_models { builder.retention_from_models() } else { builder };
        let engine = builder.build().await.unwrap();
        let mut ids = Vec::new();
        for (name, days) in [("brief", Some(1)), ("long", Some(3)), ("lasting", None)] {
            let mut process = Process::builder(name).then(Activity::script("s", "x", "1"));
            process.history_time_to_live = days;
            engine.deploy(process.build().unwrap()).await.unwrap();
            let instance = engine.start(name, ()).await.unwrap();
            ids.push(instance.outcome().await.map(|_| instance.id()).unwrap());
        }
        advance(&engine, 2 * 24 * 60 * MINUTE).await;
        for (id, is_kept) in ids.into_iter().zip([!follows_models, true, true]) {
            assert_eq!(engine.instance(id).variables().await.is_ok(), is_kept);
        }
    }
}
