//! Ids across a restored backup, and their short forms.

use std::path::Path;

use serde_json::json;
use thresher::model::{Activity, Process, UserTask};
use thresher::{Engine, ErrorKind, IncidentChoice, Paging, Task, TaskFilter, TaskId, TaskState};

use crate::kind;

async fn open(path: &Path) -> Engine {
    let store = thresher::store::open(path.to_str().unwrap()).await.unwrap();
    let engine = Engine::builder().store(store).build().await.unwrap();
    let step = |id| Activity::user(id, UserTask::default());
    let loan = Process::builder("loan").then(step("apply")).then(step("approve"));
    engine.deploy(loan.build().unwrap()).await.unwrap();
    engine
}

async fn open_tasks(engine: &Engine) -> Vec<Task> {
    let open = TaskFilter::default().state(TaskState::Open);
    engine.tasks(&open, Paging::ALL).await.unwrap().items
}

/// Takes the stored loan a step on, and starts another. Returns the task of each.
async fn work(engine: &Engine, first_task: TaskId, amount: u64) -> Vec<Task> {
    engine.task(first_task).complete(json!({ "amount": amount })).await.unwrap();
    engine.start("loan", json!({ "amount": amount })).await.unwrap();
    engine.settle().await;
    open_tasks(engine).await
}

#[tokio::test]
async fn k2_after_a_restore_no_old_id_reaches_new_work() {
    let folder = tempfile::tempdir().unwrap();
    let (live, backup) = (folder.path().join("live.db"), folder.path().join("backup.db"));
    let engine = open(&live).await;
    engine.start("loan", ()).await.unwrap();
    let first_task = open_tasks(&engine).await[0].id;
    engine.shutdown().await;
    std::fs::copy(&live, &backup).unwrap();
    let lost = work(&open(&live).await, first_task, 100).await;

    let engine = open(&backup).await;
    let new = work(&engine, first_task, 1_000_000).await;
    assert_eq!(new.len(), 2);
    for (lost, new) in lost.iter().zip(&new) {
        assert_eq!(lost.id.short(), new.id.short());
        assert_eq!(kind(engine.task(lost.id).get().await), ErrorKind::Unknown);
        assert_eq!(kind(engine.task(lost.id).complete(()).await), ErrorKind::Unknown);
        assert_eq!(kind(engine.variables_at(lost.id).await), ErrorKind::Unknown);
    }
    let gone = engine.instance(lost[1].place.instance);
    assert_eq!(kind(gone.summary().await), ErrorKind::Unknown);
    assert_eq!(kind(gone.waiting().await), ErrorKind::Unknown);
    assert_eq!(kind(gone.retry(IncidentChoice::default()).await), ErrorKind::Unknown);
    assert_eq!(kind(gone.cancel().await), ErrorKind::Unknown);
    assert_eq!(gone.history(Paging::ALL).await.unwrap().items, []);
    let its_tasks = TaskFilter::default().in_tree(gone.id());
    assert_eq!(engine.tasks(&its_tasks, Paging::ALL).await.unwrap().items, []);
    assert_eq!(open_tasks(&engine).await, new);
}

#[tokio::test]
async fn k3_an_id_survives_restarts_and_text_and_its_short_form_finds_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("live.db");
    let engine = open(&path).await;
    engine.start("loan", ()).await.unwrap();
    let first_task = open_tasks(&engine).await[0].id;
    engine.shutdown().await;
    let engine = open(&path).await;
    let tasks = work(&engine, first_task, 1).await;
    engine.shutdown().await;

    let engine = open(&path).await;
    assert_eq!(tasks.len(), 2);
    for task in tasks {
        let short = task.id.to_string().split('_').next().unwrap().to_owned();
        assert_ne!(short, task.id.to_string());
        assert_eq!(task.id.to_string().parse(), Ok(task.id));
        assert_eq!(engine.task(short.parse().unwrap()).get().await.unwrap().id, task.id);
        engine.task(short.parse().unwrap()).by("ann").claim().await.unwrap();
        engine.task(task.id).by("ann").complete(()).await.unwrap();
    }
    for text in ["", "1-0", "1_", "1-4_x", "1-4_1_2_3", "9223372036854775808"] {
        assert!(text.parse::<TaskId>().is_err(), "{text}");
    }
}
