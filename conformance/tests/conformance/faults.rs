//! The engine under one chosen fault of its store. No test makes a call that would wake it.

use std::time::Duration;

use thresher::model::{
    Activity, DataObject, Event, Flow, Message as Named, Process, ProcessBuilder, Timer, Trigger,
    UserTask,
};
use thresher::{
    Builder, Clock, Engine, ErrorKind, Fetch, Handler, HandlerError, InstanceFilter, InstanceState,
    Message, Paging, TableName, Timestamp, Topic,
};
use thresher_conformance::Rng;
use thresher_conformance::simulator::{CommitFault, Disk};
use tokio::task::yield_now;

fn builder(disk: &Disk) -> Builder {
    Engine::builder().store(disk.connect()).clock(Clock::manual(Timestamp::UNIX_EPOCH))
}

async fn open(processes: impl IntoIterator<Item = ProcessBuilder>) -> (Disk, Engine) {
    let disk = Disk::new(Rng::new(0));
    let engine = builder(&disk).build().await.unwrap();
    for process in processes {
        engine.deploy(process.build().unwrap()).await.unwrap();
    }
    engine.settle().await;
    (disk, engine)
}

async fn wait(engine: &Engine, seconds: u64) {
    engine.advance_to(engine.clock().now() + Duration::from_secs(seconds)).await;
}

/// Lets other tasks get as far as a held commit allows.
async fn give_turns() {
    for _ in 0..100 {
        yield_now().await;
    }
}

async fn completed(engine: &Engine) -> usize {
    let filter = InstanceFilter::default().state(InstanceState::Completed);
    engine.instances(&filter, Paging::ALL).await.unwrap().items.len()
}

fn alarm(after: &str) -> Process {
    let start = Event::start("ring").with(Trigger::Timer(Timer::after(after)));
    Process::builder("alarm").then(start).then(Event::end("end")).build().unwrap()
}

fn job() -> ProcessBuilder {
    Process::builder("job").then(Activity::service("work"))
}

#[tokio::test]
async fn e8_a_deployment_whose_answer_was_lost_starts_its_timer() {
    let (disk, engine) = open([]).await;
    disk.inject(TableName::Deployments, CommitFault::AppliedUnanswered);
    assert_eq!(engine.deploy(alarm("PT3S")).await.unwrap_err().kind(), ErrorKind::Uncertain);
    wait(&engine, 3).await;
    assert_eq!(completed(&engine).await, 1);
}

#[tokio::test]
async fn e8_a_timer_that_rings_before_its_deployer_is_answered_is_not_dropped() {
    let (disk, engine) = open([]).await;
    disk.inject(TableName::Deployments, CommitFault::AnswerHeld);
    let (deployed, ()) = tokio::join!(engine.deploy(alarm("PT0S")), async {
        give_turns().await;
        engine.signal("wakes the postman", ()).await.unwrap();
        disk.release_answers();
    });
    deployed.unwrap();
    engine.settle().await;
    assert_eq!(completed(&engine).await, 1);
}

#[tokio::test]
async fn p4_a_commit_that_lands_late_has_its_timer_its_letter_and_its_job_seen_to() {
    let timer = Event::catch("nap", Trigger::Timer(Timer::after("PT1S")));
    let sender = Process::builder("sender").then(Activity::send("send", Named::named("go")));
    let receiver = Event::start("start").with(Trigger::Message(Named::named("go")));
    let receiver = Process::builder("receiver").then(receiver).then(Event::end("end"));
    let (disk, engine) = open([sender.then(timer), receiver, job()]).await;
    for process in ["sender", "job"] {
        disk.inject(TableName::Instances, CommitFault::Late);
        assert_eq!(engine.start(process, ()).await.unwrap_err().kind(), ErrorKind::Uncertain);
    }
    let long = Duration::from_secs(600);
    let fetch = Fetch::new("worker", 1).topic(Topic::new("work", long)).wait(long);
    let worker = engine.clone();
    let worker = tokio::spawn(async move { worker.fetch_and_lock(&fetch).await });
    give_turns().await;
    wait(&engine, 100).await;
    disk.land();
    wait(&engine, 100).await;
    give_turns().await;
    assert_eq!((completed(&engine).await, worker.is_finished()), (2, true));
    assert_eq!(worker.await.unwrap().unwrap().len(), 1);
}

#[tokio::test]
async fn e7_a_message_whose_sender_gave_up_still_expires() {
    let (disk, engine) = open([]).await;
    disk.inject(TableName::Buffer, CommitFault::AnswerHeld);
    tokio::select! {
        biased;
        _ = engine.send(Message::new("unwanted")) => panic!("it was answered"),
        () = give_turns() => {}
    }
    assert_eq!(disk.rows(TableName::Buffer).len(), 1);
    wait(&engine, 3600).await;
    assert_eq!((disk.rows(TableName::Buffer), disk.rows(TableName::Outbox)), (vec![], vec![]));
}

fn shelf() -> [ProcessBuilder; 2] {
    [("write", "shelf", "value"), ("read", "seen", "shelf")].map(|(id, target, source)| {
        let mut process = Process::builder(id).then(Activity::script("copy", target, source));
        process.stores.push("shelf".into());
        process
    })
}

async fn write(engine: &Engine, value: i64) -> thresher::Result<()> {
    engine.start("write", crate::support::map([("value", value.into())])).await.map(drop)
}

async fn read(engine: &Engine) -> i64 {
    engine.start("read", ()).await.unwrap().outcome().await.unwrap().get("seen").unwrap()
}

#[tokio::test]
async fn a_data_store_shows_a_write_whose_answer_was_lost() {
    let (disk, engine) = open(shelf()).await;
    write(&engine, 1).await.unwrap();
    disk.inject(TableName::DataStores, CommitFault::AppliedUnanswered);
    write(&engine, 2).await.unwrap_err();
    assert_eq!(read(&engine).await, 2);
}

#[tokio::test]
async fn a_data_store_shows_the_last_write_whichever_is_answered_last() {
    let (disk, engine) = open(shelf()).await;
    disk.inject(TableName::DataStores, CommitFault::AnswerHeld);
    let second = async {
        give_turns().await;
        tokio::join!(write(&engine, 2), async {
            give_turns().await;
            disk.release_answers();
        })
    };
    let (first, (second, ())) = tokio::join!(write(&engine, 1), second);
    first.and(second).unwrap();
    assert_eq!(read(&engine).await, 2);
}

#[tokio::test]
async fn p4_a_new_handler_gets_old_jobs_though_the_first_load_or_commit_fails() {
    for fault in
        [Disk::refuse_a_load, |disk: &Disk| disk.inject(TableName::Unindexed, CommitFault::Refused)]
    {
        let (disk, engine) = open([job()]).await;
        engine.start("job", ()).await.unwrap();
        engine.shutdown().await;
        fault(&disk);
        let handler = Handler::with_input(|_| async { Ok(()) });
        let engine = builder(&disk).fallback(handler).build().await.unwrap();
        wait(&engine, 1).await;
        assert_eq!(completed(&engine).await, 1);
    }
}

#[tokio::test]
async fn p4_an_instance_is_not_due_for_a_job_that_was_withdrawn_while_it_queued() {
    let impatient = Process::builder("impatient")
        .then(Activity::service("work"))
        .with(Event::boundary("late", "work", Trigger::Timer(Timer::after("PT1S"))))
        .then(Activity::receive("rest", Named::named("never")));
    let (disk, _) = open([job(), impatient]).await;
    let handler = Handler::with_input(|_| std::future::pending::<Result<(), HandlerError>>());
    let engine = builder(&disk).fallback(handler.limit(1)).build().await.unwrap();
    let hog = engine.start("job", ()).await.unwrap();
    engine.start("impatient", ()).await.unwrap();
    wait(&engine, 1).await;
    hog.cancel().await.unwrap();
    engine.settle().await;
    assert_eq!((disk.rows(TableName::Due), disk.rows(TableName::Unindexed)), (vec![], vec![]));
}

fn counter() -> ProcessBuilder {
    let mut heard = DataObject::new("heard");
    heard.initial = Some(0.into());
    Process::builder("counter")
        .data(heard)
        .then(Event::start("start"))
        .then(Activity::service("work"))
        .with(Event::boundary("hear", "work", Trigger::signal("ping")).non_interrupting())
        .with(Activity::script("count", "heard", "heard + 1"))
        .flow(Flow::new("hear", "count"))
}

#[tokio::test]
async fn e7_a_signal_is_heard_once_though_its_delivery_is_asked_for_twice() {
    let disk = Disk::new(Rng::new(0));
    // In virtual time the postman would wait for the instance.
    let engine = Engine::builder().store(disk.connect()).build().await.unwrap();
    engine.deploy(counter().build().unwrap()).await.unwrap();
    let instance = engine.start("counter", ()).await.unwrap();
    let job = instance.jobs(0, 1).await.unwrap()[0].id;
    disk.inject(TableName::Jobs, CommitFault::AnswerHeld);
    let job = engine.job(job);
    let (locked, ()) = tokio::join!(job.lock(Duration::from_secs(600)), async {
        give_turns().await;
        tokio::select! {
            biased;
            _ = engine.signal("ping", ()) => panic!("it was delivered"),
            () = give_turns() => {}
        }
        give_turns().await;
        disk.release_answers();
    });
    locked.unwrap();
    engine.settle().await;
    assert_eq!(instance.variables().await.unwrap().get("heard"), Some(&1.into()));
}

#[tokio::test]
async fn a_letter_waits_out_a_full_disk_without_spinning() {
    let (disk, engine) = open([counter()]).await;
    let instance = engine.start("counter", ()).await.unwrap();
    disk.inject(TableName::Outbox, CommitFault::AppliedUnanswered);
    engine.signal("ping", ()).await.unwrap_err();
    disk.fill();
    wait(&engine, 10).await;
    disk.make_room().unwrap();
    wait(&engine, 1).await;
    assert_eq!(disk.rows(TableName::Outbox), []);
    assert_eq!(instance.variables().await.unwrap().get("heard"), Some(&1.into()));
}

/// How often a standing boundary event fires for so many sends, where each step is a slow commit.
async fn heard(trigger: Trigger, times: u64, send: impl AsyncFn(&Engine)) -> u64 {
    let disk = Disk::new(Rng::new(0));
    let engine = builder(&disk).slice(1).build().await.unwrap();
    let process = Process::builder("listener")
        .then(Activity::user("sit", UserTask::default()))
        .with(Event::boundary("hear", "sit", trigger).non_interrupting())
        .with(Activity::user("react", UserTask::default()))
        .flow(Flow::new("hear", "react"));
    engine.deploy(process.build().unwrap()).await.unwrap();
    engine.start("listener", ()).await.unwrap();
    engine.settle().await;
    disk.slow_down(8);
    for sent in 0..times {
        send(&engine).await;
        for _ in 0..sent {
            yield_now().await;
        }
    }
    engine.settle().await;
    engine.statistics().await.unwrap().open_tasks - 1
}

#[tokio::test]
async fn e7_a_boundary_event_that_is_reacting_to_one_signal_misses_no_other() {
    let send = async |engine: &Engine| engine.signal("bell", ()).await.unwrap();
    assert_eq!(heard(Trigger::signal("bell"), 100, send).await, 100);
}

#[tokio::test]
async fn e7_a_boundary_event_that_is_reacting_to_one_message_is_a_receiver_of_the_next() {
    let message = Message::new("bell").time_to_live(Duration::ZERO);
    let send = async |engine: &Engine| drop(engine.send(message.clone()).await.unwrap());
    assert_eq!(heard(Trigger::Message(Named::named("bell")), 100, send).await, 100);
}

/// Three instances that wait for the message `go`, and their waits.
async fn listeners(engine: &Engine) -> Vec<thresher::Receiver> {
    let hear = Activity::receive("hear", Named::named("go"));
    engine.deploy(Process::builder("listener").then(hear).build().unwrap()).await.unwrap();
    for _ in 0..3 {
        engine.start("listener", ()).await.unwrap();
    }
    engine.settle().await;
    engine.receivers("go", None, Paging::ALL).await.unwrap().items
}

#[tokio::test]
async fn u4_a_message_for_all_reaches_all_though_its_sender_leaves_or_crashes() {
    for crash in [None, Some(TableName::Outbox), Some(TableName::Subscriptions)] {
        let (disk, clock) = (Disk::new(Rng::new(0)), Clock::manual(Timestamp::UNIX_EPOCH));
        let open = async || {
            Engine::builder().store(disk.connect()).clock(clock.clone()).build().await.unwrap()
        };
        let mut engine = open().await;
        let receivers = listeners(&engine).await;
        crash.inspect(|table| disk.inject(*table, CommitFault::CrashAfter));
        let send = engine.deliver_to_all(receivers, Message::new("go"), thresher::Map::new(), None);
        tokio::select! {
            biased;
            _ = send => panic!("it was done before its sender could leave"),
            () = async {} => engine.settle().await,
        }
        if crash.is_some() {
            engine = open().await;
            engine.advance_to(clock.now() + Duration::from_secs(60)).await;
        }
        assert_eq!(engine.statistics().await.unwrap().active_instances, 0, "{crash:?}");
        assert_eq!(disk.rows(TableName::Outbox), []);
    }
}

#[tokio::test]
async fn j4_a_timer_fires_while_an_interrupted_instance_is_slow_to_come_back() {
    let disk = Disk::new(Rng::new(0));
    let stuck = Handler::with_input(|_| std::future::pending::<Result<(), HandlerError>>());
    let engine = builder(&disk).fallback(stuck).build().await.unwrap();
    let pause = Event::catch("pause", Trigger::Timer(Timer::after("PT1M")));
    for process in [
        Process::builder("works").then(Activity::service("work")),
        Process::builder("waits").then(pause),
    ] {
        let id = process.id.clone();
        engine.deploy(process.build().unwrap()).await.unwrap();
        engine.start(&id, ()).await.unwrap();
    }
    engine.shutdown().await;
    assert_eq!(disk.rows(TableName::Jobs), []);

    // This engine has no handler, so its first commit lists the job for workers.
    disk.inject(TableName::Jobs, CommitFault::AnswerHeld);
    let engine = builder(&disk).build().await.unwrap();
    give_turns().await;
    engine.clock().set(Timestamp::UNIX_EPOCH + Duration::from_secs(60));
    give_turns().await;
    assert_eq!(completed(&engine).await, 1);

    disk.release_answers();
    let fetch = Fetch::new("worker", 9).topic(Topic::new("work", Duration::from_secs(60)));
    assert_eq!(engine.fetch_and_lock(&fetch).await.unwrap().len(), 1);
}
