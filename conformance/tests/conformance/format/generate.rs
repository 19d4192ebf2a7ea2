//! How the fixture is made: by an engine whose outbox is held up, and whose instances are stopped
//! wherever they are in a state that the store lacks.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use thresher::model::Process;
use thresher::store::{
    self, Acquired, Batch, Error, ErrorKind, Lease, MemoryStore, Query, Record, RecordChange, Row,
    RowChange, Store, async_trait,
};
use thresher::{
    Builder, Bundle, Clock, Detail, Engine, Failure, Fetch, Handler, IncidentChoice, InstanceId,
    Launch, Map, Message, Paging, TableName, TaskFilter, Topic, User, Value, import,
};
use thresher_conformance::Checked;

use super::models::{self, APPROVAL, CHORE};
use super::words::{KINDS, Words, roots};
use super::{additions, fixture, rarities, written_at};
use crate::support::{list, map};

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Freezer {
    content: MemoryStore,
    /// The kinds for which an instance is frozen.
    wanted: Mutex<Vec<String>>,
    frozen: Mutex<BTreeSet<u64>>,
}

impl Freezer {
    fn has_frozen(&self, root: u64) -> bool {
        self.frozen.lock().unwrap().contains(&root)
    }

    /// Strikes off the kinds in a batch, and returns whether there were any.
    fn collect(&self, batch: &Batch) -> bool {
        let (mut words, mut wanted) = (Words::default(), self.wanted.lock().unwrap());
        for change in &batch.records {
            if let RecordChange::Put(key, body) = change {
                words.add_record(key, body);
            }
        }
        wanted.extract_if(.., |kind| words.has(kind)).count() > 0
    }
}

#[async_trait]
impl Store for Freezer {
    async fn rows(&self, query: &Query) -> Result<Vec<Row>, Error> {
        if query.table == TableName::Outbox.into() {
            Ok(Vec::new())
        } else {
            self.content.rows(query).await
        }
    }

    async fn commit(&self, batch: Batch) -> Result<(), Error> {
        match batch.lease.map(|lease| lease.instance) {
            Some(root) if self.has_frozen(root) => {
                return Err(Error::new(ErrorKind::Unavailable, "it is frozen"));
            }
            Some(root) if self.collect(&batch) => drop(self.frozen.lock().unwrap().insert(root)),
            _ => {}
        }
        self.content.commit(batch).await
    }

    async fn acquire(&self, instance: u64) -> Result<Acquired, Error> {
        self.content.acquire(instance).await
    }

    async fn release(&self, lease: Lease) -> Result<(), Error> {
        self.content.release(lease).await
    }

    async fn records(&self, instance: u64) -> Result<Vec<Record>, Error> {
        self.content.records(instance).await
    }

    async fn count(&self, query: &Query) -> Result<u64, Error> {
        self.content.count(query).await
    }

    async fn reserve(&self, count: u64) -> Result<u64, Error> {
        self.content.reserve(count).await
    }
}

fn builder(store: &Arc<Freezer>) -> Builder {
    let done = || Handler::with_input(|_| async { Ok(()) });
    let builder = Engine::builder().store(store.clone()).clock(Clock::manual(written_at()));
    builder.on_topic(CHORE, done()).on_element("delegated", done())
}

/// The fixture's content, as this release writes it.
pub(super) async fn content() -> Checked<MemoryStore> {
    let store = Arc::<Freezer>::default();
    let engine = builder(&store).history(Detail::Full).build().await?;
    deploy(&engine).await?;
    leave_a_batch_halfway(&engine).await?;
    leave_incidents(&engine).await?;
    leave_messages(&engine).await?;
    take_the_tour(&engine, 0).await?;
    engine.shutdown().await;

    *store.wanted.lock().unwrap() = Words::of(&store.content).await.missing(KINDS);
    let engine = builder(&store).history(Detail::Off).slice(1).build().await?;
    for number in 1.. {
        if !store.has_frozen(take_the_tour(&engine, number).await?.numbers().0) {
            break;
        }
    }
    engine.shutdown().await;
    store.wanted.lock().unwrap().clear();
    additions::add(|| builder(&store)).await?;
    Ok(store.content.clone())
}

/// The scenarios' files come too, since each must go on compiling to the same indexes.
async fn deploy(engine: &Engine) -> Checked {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios/bpmn");
    let paths: BTreeSet<_> = folder.read_dir()?.map(|entry| entry.unwrap().path()).collect();
    for path in paths.iter().filter(|path| path.extension().is_some_and(|it| it == "bpmn")) {
        let bytes = std::fs::read(path)?;
        let import = import::read(&bytes);
        let is_quiet = |it: &Arc<Process>| it.starts().all(|start| it[start].triggers().is_empty());
        if import.processes().iter().all(|it| it.process().is_some_and(is_quiet)) {
            let name = path.file_name().unwrap().to_str().unwrap();
            engine.deploy(Bundle::new().file(name, bytes).lenient()).await?;
        }
    }
    let approval = Bundle::new().file("approval.bpmn", APPROVAL);
    engine.deploy(approval.named("files").origin("test")).await?;
    for model in models::all() {
        engine.deploy(model.build()?).await?;
    }
    Ok(())
}

async fn tasks(engine: &Engine, root: InstanceId) -> Checked<Vec<thresher::Task>> {
    Ok(engine.tasks(&TaskFilter::default().in_tree(root), Paging::ALL).await?.items)
}

async fn lock(engine: &Engine, topic: &str, most: usize) -> Checked<Vec<thresher::JobHandle>> {
    let fetch = Fetch::new("worker", most).topic(Topic::new(topic, MINUTE));
    let locked = engine.fetch_and_lock(&fetch).await?;
    Ok(locked.iter().map(|it| engine.job(it.job.id).by("worker")).collect())
}

async fn leave_a_batch_halfway(engine: &Engine) -> Checked {
    let variables = map([("who", "ann".into()), ("orders", list(1..=5)), ("rare", rarities())]);
    let launch = Launch::new(engine.latest("batch").await?.id(), variables);
    let batch = engine.launch(launch.business_key("b-1")).await?.id();
    let jobs = lock(engine, "price", 4).await?;
    jobs[0].complete(map([("total", 10.into())])).await?;
    jobs[1].fail(Failure::fatal("no price")).await?;
    let mut pause = Failure::new("busy");
    (pause.retries, pause.delay) = (Some(2), Some(MINUTE.into()));
    jobs[2].fail(pause).await?;
    let mut reviews = tasks(engine, batch).await?;
    reviews.retain(|task| task.place.element == "review");
    let review = |ordinal: usize, name| engine.task(reviews[ordinal].id).by(User::new(name));
    review(0, "ann").claim().await?;
    review(0, "ann").complete(map([("verdict", "early".into())])).await?;
    Ok(review(1, "bo").claim().await?)
}

async fn leave_incidents(engine: &Engine) -> Checked {
    let start = || engine.start("ailing", map([("one", 0.into())]));
    start().await?.cancel().await?;
    let ailing = start().await?;
    for job in lock(engine, "key", 2).await? {
        job.complete(map([("out", "early".into())])).await?;
    }
    lock(engine, "narrow", 1).await?[0].fail(Failure::fatal("stuck")).await?;
    let mut narrow = IncidentChoice::default();
    narrow.element = Some("narrow".into());
    ailing.retry(narrow).await?;
    let fan_outs = ailing.fan_outs(3).await?;
    let narrow = fan_outs.iter().find(|it| it.place.element == "narrow").unwrap();
    Ok(engine.fan_out(narrow.token).skip(2).await?)
}

async fn leave_messages(engine: &Engine) -> Checked {
    engine.start("approval", ()).await?.cancel().await?;
    let approval = engine.start("approval", ()).await?.id();
    engine.task(tasks(engine, approval).await?[0].id).complete(()).await?;
    engine.signal("go", ()).await?;
    let parcel = Message::new("parcel").key("ann").payload(map([("content", "books".into())]));
    engine.send(parcel).await?;
    engine.start("quitter", ()).await?;
    engine.start("listener", ()).await?;
    engine.start("crier", ()).await?;
    Ok(())
}

/// As far as the freezer lets it go.
async fn take_the_tour(engine: &Engine, number: u64) -> Checked<InstanceId> {
    let who = Value::from(format!("tourist {number}"));
    let tour = engine.start("tour", Map::from_iter([("who", who)])).await?.id();
    engine.settle().await;
    for task in tasks(engine, tour).await? {
        drop(engine.task(task.id).complete(()).await);
    }
    engine.settle().await;
    Ok(tour)
}

async fn copy(from: &dyn Store, to: &dyn Store) -> Checked {
    to.reserve(from.reserve(1).await?).await?;
    for root in roots(from).await {
        let mut batch = Batch::default();
        (batch.lease, batch.creates) = (Some(Lease::first(root)), true);
        let records = from.records(root).await?.into_iter();
        batch.records.extend(records.map(|(key, body)| RecordChange::Put(key, body)));
        to.commit(batch).await?;
    }
    for list in TableName::ALL {
        let rows = from.rows(&Query::all(*list)).await?;
        to.commit(Batch::of_rows(rows.into_iter().map(RowChange::Put).collect())).await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "it replaces the fixture, which must not change once its format is released"]
async fn write_the_fixture() -> Checked {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("new.db");
    let file = store::open(&path.to_string_lossy()).await?;
    let content = content().await?;
    copy(&content, &*file).await?;
    file.close().await;
    std::fs::copy(path, fixture("format-2.db"))?;

    let server = thresher_testkit::Postgres::start()?;
    let database = store::open(&server.url()).await?;
    copy(&content, &*database).await?;
    database.close().await;
    let mut dump = Command::new(thresher_testkit::program("pg_dump").unwrap());
    let dump = dump.args(["--no-owner", "--schema=thresher", &server.url()]).output()?;
    assert!(dump.status.success());
    let dump = String::from_utf8(dump.stdout)?;
    let is_noise = |line: &&str| line.starts_with("--") || line.contains("restrict ");
    let lines = Vec::from_iter(dump.lines().filter(|line| !is_noise(line)));
    Ok(std::fs::write(fixture("format-2.sql"), lines.join("\n").trim().to_owned() + "\n")?)
}
