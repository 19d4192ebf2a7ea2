//! The fixtures on PostgreSQL, and a migration from format 1 that is cut short.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use thresher::data::{Bytes, File, Range, Typed};
use thresher::model::{Activity, Process, UserTask};
use thresher::store::{self, Batch, RowChange, RowKey};
use thresher::{Clock, Engine, Message, TableName, Value};
use thresher_conformance::Rng;
use thresher_conformance::simulator::{CommitFault, Disk};

use super::{finishes_the_fixture, fixture, written_at};
use crate::support::{list, map};

#[tokio::test]
async fn p1_this_release_finishes_what_a_format_1_dump_holds() -> thresher::Result<()> {
    finishes_the_dump(1).await
}

#[tokio::test]
async fn p1_this_release_finishes_what_a_format_2_dump_holds() -> thresher::Result<()> {
    finishes_the_dump(2).await
}

/// The dump is what `pg_dump` made of a schema with the fixture's content.
async fn finishes_the_dump(format: u32) -> thresher::Result<()> {
    let Some((url, psql)) = thresher_testkit::postgres_url().zip(thresher_testkit::program("psql"))
    else {
        return Ok(());
    };
    let execute = |script: String| {
        let mut psql = Command::new(&psql);
        psql.args(["-Xq", "-v", "ON_ERROR_STOP=1", &url]).stdin(Stdio::piped());
        let mut psql = psql.stdout(Stdio::null()).spawn().unwrap();
        psql.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
        assert!(psql.wait().unwrap().success());
    };
    let schema = format!("format_{format}_{}", std::process::id());
    let dump = std::fs::read_to_string(fixture(&format!("format-{format}.sql"))).unwrap();
    let dump = dump.replace("SCHEMA thresher;", &format!("SCHEMA {schema};"));
    execute(dump.replace("thresher.", &format!("{schema}.")));

    let location =
        format!("{url}{}thresher_schema={schema}", if url.contains('?') { '&' } else { '?' });
    let reader = Engine::builder().store(store::open_read_only(&location).await?).build().await?;
    assert!(reader.statistics().await?.active_instances > 10);
    finishes_the_fixture(store::open(&location).await?, format).await?;
    execute(format!("SET client_min_messages = warning; DROP SCHEMA {schema} CASCADE"));
    Ok(())
}

/// Values as format 1 held them, each with what it is now. The file is stored in several parts.
fn old_and_new() -> [(&'static str, Value, Value); 5] {
    let content = Bytes::from(&[7; 300_000][..]);
    let file = [("$type", "File"), ("base64", &content.to_string()), ("filename", "scan.pdf")];
    let format = ("serializationDataFormat", "application/x-java-serialized-object");
    let text = |entries: &[(&str, &str)]| Value::Map(entries.iter().copied().collect());
    let range = [
        ("start", 1.into()),
        ("start included", true.into()),
        ("end", 9.into()),
        ("end included", false.into()),
    ];
    let (one, nine) = (std::ops::Bound::Included(1.into()), std::ops::Bound::Excluded(9.into()));
    let own = text(&[("$type", "Invoice"), ("text", "mine")]);
    [
        (
            "bytes",
            list([text(&[("$type", "Bytes"), ("base64", "AQI=")])]),
            list([Bytes::from(&[1, 2][..])]),
        ),
        ("file", text(&file), File::new("scan.pdf", content).into()),
        (
            "object",
            text(&[("$type", "Object"), ("text", "rO0AB"), format]),
            Typed::new("Object", [format].into_iter().collect(), "rO0AB").into(),
        ),
        ("range", map(range).into(), Range::new(one, nine).into()),
        ("own", own.clone(), own),
    ]
}

async fn open(disk: &Disk) -> thresher::Result<Engine> {
    let store: Arc<dyn store::Store> = disk.connect();
    Engine::builder().store(store).clock(Clock::manual(written_at())).build().await
}

#[tokio::test]
async fn a_migration_that_is_cut_short_at_any_commit_loses_nothing() -> thresher::Result<()> {
    let old: thresher::Map = old_and_new().map(|(name, old, _)| (name, old)).into_iter().collect();
    for (table, fault) in
        [TableName::Buffer, TableName::Terms, TableName::Migrations].into_iter().flat_map(|table| {
            [CommitFault::CrashBefore, CommitFault::CrashAfter].map(|fault| (table, fault))
        })
    {
        let disk = Disk::new(Rng::new(0));
        let engine = open(&disk).await?;
        let hear = Activity::receive("hear", thresher::model::Message::named("late"));
        let process = Process::builder("keep").then(Activity::user("wait", UserTask::default()));
        engine.deploy(process.build().unwrap()).await?;
        engine.deploy(Process::builder("hear").then(hear).build().unwrap()).await?;
        let stored = engine.start("keep", &old).await?.id();
        engine.send(Message::new("late").payload(old.clone())).await?;
        engine.settle().await;
        engine.shutdown().await;
        let stages = [1, 2].map(|it| RowChange::Take(RowKey::new(TableName::Migrations, 0, it)));
        disk.connect().commit(Batch::of_rows(stages.into())).await?;

        disk.inject(table, fault);
        assert!(open(&disk).await.is_err());
        let engine = open(&disk).await?;
        let received = engine.start("hear", ()).await?.outcome().await?.variables;
        for variables in [engine.instance(stored).variables().await?, received] {
            for (name, _, new) in old_and_new() {
                let found = variables.get(name).unwrap();
                assert!(
                    *found == new && found.as_typed().is_some() == new.as_typed().is_some(),
                    "{name}"
                );
            }
        }
    }
    Ok(())
}
