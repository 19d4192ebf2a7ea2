//! The stored format: every later release must open each fixture, and finish its work.
//!
//! A release that breaks these tests has broken its users' stores. Mend it, not the fixture.

mod additions;
mod generate;
mod migration;
mod models;
mod words;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;
use thresher::data::{self, Number, Time};
use thresher::store::{self, Batch, Query, RowChange, Store};
use thresher::{
    Clock, Engine, ErrorKind, FactKind, Handler, IncidentChoice, InstanceFilter, InstanceState,
    JobId, Map, Paging, TableName, TaskFilter, TaskState, Timestamp, Value,
};

use self::words::{ADDED_KINDS, KINDS, Words};
use crate::support::{list, map};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

fn written_at() -> Timestamp {
    "2030-01-01T00:00:00Z".parse().unwrap()
}

async fn open_a_copy(fixture: PathBuf) -> (TempDir, Arc<dyn Store>) {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy.db");
    std::fs::write(&copy, std::fs::read(fixture).unwrap()).unwrap();
    (folder, store::open(copy.to_str().unwrap()).await.unwrap())
}

/// A value of each kind, which together are large enough to be stored apart.
fn rarities() -> Value {
    list([
        Value::Null,
        true.into(),
        Value::Number(Number::parse("-0.1").unwrap()),
        Value::Time("2030-01-01T09:00:00+01:00".parse::<Time>().unwrap()),
        Value::Duration("P1DT2H".parse::<data::Duration>().unwrap()),
        map([("text", "x".repeat(1000).into())]).into(),
    ])
}

#[tokio::test]
async fn the_fixtures_hold_every_kind_of_record_row_entry_and_model() {
    let (_folder, store) = open_a_copy(fixture("format-1.db")).await;
    assert_eq!(Words::of(&*store).await.missing(KINDS), [""; 0]);
    let (_folder, store) = open_a_copy(fixture("format-2.db")).await;
    assert_has_format_2(&Words::of(&*store).await);
}

fn assert_has_format_2(words: &Words) {
    // The queues that have rows follow from the instance's state.
    assert_eq!([words.missing(KINDS), words.missing(ADDED_KINDS)].concat(), ["#.jobs"]);
}

#[tokio::test]
async fn this_release_still_writes_every_kind_that_the_fixtures_hold() {
    assert_has_format_2(&Words::of(&generate::content().await.unwrap()).await);
}

#[tokio::test]
async fn a_source_whose_elements_are_numbered_anew_is_refused() {
    let (_folder, store) = open_a_copy(fixture("format-1.db")).await;
    let (start, task) = (r#"<startEvent id="start"/>"#, r#"<userTask id="approve"/>"#);
    let swapped = models::APPROVAL.replace(task, start).replacen(start, task, 1);
    for mut row in store.rows(&Query::all(TableName::Deployments)).await.unwrap() {
        let mut stretches = row.body.windows(swapped.len());
        let Some(at) = stretches.position(|it| it == models::APPROVAL.as_bytes()) else { continue };
        row.body[at..][..swapped.len()].copy_from_slice(swapped.as_bytes());
        store.commit(Batch::of_rows(vec![RowChange::Put(row)])).await.unwrap();
    }
    let error = Engine::builder().store(store).build().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unusable);
    assert!(error.to_string().contains("`approval.bpmn` no longer yields process"), "{error}");
}

/// Each job that a handler did, with its ordinal.
type Log = Arc<Mutex<Vec<(String, Option<u64>, JobId)>>>;

fn handler(log: Log) -> Handler {
    Handler::with_input(move |input| {
        log.lock().unwrap().push((input.element().to_owned(), input.ordinal(), input.id()));
        let total = input.variables().get("order").and_then(Value::as_i64).map(|it| it * 10);
        async move { Ok(map([("total", total.into()), ("out", "late".into())])) }
    })
}

/// Does what people have to, and lets time pass.
async fn finish(engine: &Engine, format: u32) -> thresher::Result<()> {
    engine.settle().await;
    let active = InstanceFilter::default().state(InstanceState::Active);
    let mut retried = 0;
    for summary in engine.instances(&active, Paging::ALL).await?.items {
        let instance = engine.instance(summary.id);
        if ["ailing", "batch"].contains(&&*summary.process) {
            instance.set(map([("one", 1.into())])).await?;
            retried += instance.retry(IncidentChoice::default()).await?;
        }
    }
    assert_eq!(retried, 3);
    let open = TaskFilter::default().state(TaskState::Open);
    for task in engine.tasks(&open, Paging::ALL).await?.items {
        assert_eq!(task.holder.as_deref(), (task.place.element == "review").then_some("bo"));
        assert!(task.holder.is_none() || (task.id == task.id.short()) == (format == 1));
        engine.task(task.id).complete(map([("verdict", "late".into())])).await?;
    }
    engine.signal("go", ()).await?;
    engine.advance_to(written_at() + Duration::from_secs(3 * 3600)).await;
    Ok(())
}

fn expected(process: &str) -> Map {
    match process {
        "batch" => map([
            ("totals", list([10, 20, 30, 40, 50])),
            ("verdicts", list(["early", "late"])),
            ("rare", rarities()),
            ("receipt", "paid in full".into()),
            ("content", "books".into()),
            ("seen", "shelved".into()),
        ]),
        "ailing" => map([
            ("keyed", map([("0", "early".into()), ("1", "early".into())]).into()),
            ("narrowed", list([Some("late"), Some("late"), None])),
        ]),
        "tour" => map([
            ("trail", list("start adjourn win shop cook lap lap scribble refund".split(' '))),
            ("called", map([("0", 1.into()), ("1", 2.into())]).into()),
        ]),
        "added_wide" => map([("totals", list((0..additions::WIDTH).map(|item| item * 10)))]),
        "added_listened" => map([("fee", Value::Number(Number::parse("19.90").unwrap()))]),
        _ => Map::new(),
    }
}

#[tokio::test]
async fn p1_this_release_finishes_what_format_1_holds() -> thresher::Result<()> {
    let (_folder, store) = open_a_copy(fixture("format-1.db")).await;
    finishes_the_fixture(store, 1).await
}

#[tokio::test]
async fn p1_this_release_finishes_what_format_2_holds() -> thresher::Result<()> {
    let (_folder, store) = open_a_copy(fixture("format-2.db")).await;
    finishes_the_fixture(store, 2).await
}

/// The store has an instance at each wait of `format-1-code.bpmn`.
#[tokio::test]
async fn p1_format_1_instances_still_skip_listeners_and_leave_scripts_to_workers()
-> thresher::Result<()> {
    let (_folder, store) = open_a_copy(fixture("format-1-code.db")).await;
    let ran = Log::default();
    let engine = Engine::builder().store(store).clock(Clock::manual(written_at()));
    let engine = engine.fallback(handler(ran.clone())).build().await?;
    engine.settle().await;
    let tasks = engine.tasks(&TaskFilter::default(), Paging::ALL).await?.items;
    assert_eq!(tasks.len(), 3);
    for task in tasks {
        engine.task(task.id).complete(()).await?;
        let instance = engine.instance(task.id.root());
        instance.outcome().await?;
        let variables = instance.variables().await?;
        assert!(
            variables.get("heard").is_none() && variables.get("by") != Some(&"the script".into())
        );
    }
    let mut elements = Vec::from_iter(ran.lock().unwrap().iter().map(|it| it.0.clone()));
    elements.sort_unstable();
    assert_eq!(elements, ["prepare", "price", "price"]);
    Ok(())
}

async fn finishes_the_fixture(store: Arc<dyn Store>, format: u32) -> thresher::Result<()> {
    let ran = Log::default();
    let engine = Engine::builder().store(store.clone()).clock(Clock::manual(written_at()));
    let engine = engine.fallback(handler(ran.clone())).build().await?;
    if format >= 2 {
        additions::resume(&engine).await?;
    }
    finish(&engine, format).await?;

    let instances = async |filter| engine.instances(&filter, Paging::ALL).await.unwrap().items;
    let mut ends = Vec::new();
    for summary in instances(InstanceFilter::default()).await {
        let variables = engine.instance(summary.id).variables().await?;
        if summary.state != InstanceState::Cancelled {
            for (name, value) in expected(&summary.process).iter() {
                assert_eq!(variables.get(name), Some(value), "`{name}` of {summary:?}");
            }
        }
        ends.push(format!("{} {}", summary.state.as_str(), summary.process));
    }
    let tours = ends.extract_if(.., |end| end == "completed tour").count();
    assert!(tours > 10, "{tours}");
    let added = format!("completed {}", additions::PREFIX);
    assert_eq!(
        ends.extract_if(.., |end| end.starts_with(&added)).count(),
        if format == 1 { 0 } else { 3 }
    );
    ends.sort_unstable();
    assert_eq!(
        ends.join(", ").replace("completed ", ""),
        "cancelled ailing, cancelled approval, \
         ailing, approval, batch, crier, herald, herald, hourly, hourly, listener, terminated quitter"
    );

    let ordinals = |element: &str| {
        let ran = ran.lock().unwrap();
        let mut ordinals: Vec<_> = ran.iter().filter(|it| it.0 == element).map(|it| it.1).collect();
        ordinals.sort_unstable();
        ordinals
    };
    // A job that format 1 made keeps its idempotency key, and a later one gets a whole id.
    let whole: Vec<_> =
        ran.lock().unwrap().iter().filter(|it| it.2 != it.2.short()).cloned().collect();
    assert!(
        !whole.is_empty() && whole.iter().any(|it| it.0 == "price") == (format > 1),
        "{whole:?}"
    );
    assert_eq!(ordinals("price"), [1, 2, 3, 4].map(Some));
    assert_eq!(ordinals("narrow"), [0, 1].map(Some));
    assert_eq!((ordinals("key"), ordinals("unbook")), (vec![], vec![None]));
    let batch = instances(InstanceFilter::default().business_key("b-1")).await[0].id;
    let history = engine.instance(batch).history(Paging::ALL).await?.items;
    assert_eq!(history[0].kind, FactKind::InstanceStarted);
    for list in [
        TableName::Due,
        TableName::Jobs,
        TableName::Subscriptions,
        TableName::Outbox,
        TableName::Buffer,
    ] {
        assert_eq!(store.rows(&Query::all(list)).await?, [], "{list:?}");
    }
    engine.shutdown().await;
    Ok(())
}
