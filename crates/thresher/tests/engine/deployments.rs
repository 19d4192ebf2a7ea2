//! Versions, and what is refused.

use thresher::import::MAX_FILE_BYTES;
use thresher::model::{Activity, UserTask};
use thresher::{Bundle, ErrorKind, Paging, TaskFilter};

use crate::{Site, deploy, kind};

fn file(processes: &str) -> Bundle {
    let namespace = "http://www.omg.org/spec/BPMN/20100524/MODEL";
    Bundle::new()
        .file("a.bpmn", format!("<definitions xmlns='{namespace}'>\n{processes}</definitions>"))
}

const GOOD: &str = "<process id='good'><task id='pass'/></process>";
const BAD: &str = "<process id='bad'><sequenceFlow sourceRef='no' targetRef='where'/></process>";

#[tokio::test]
async fn e10_only_changed_content_makes_a_version_and_instances_keep_theirs() {
    let site = Site::new();
    let engine = site.engine().await;
    deploy(&engine, "ask", Activity::user("old", UserTask::default())).await;
    engine.start("ask", ()).await.unwrap();
    assert!(engine.deploy(file(GOOD)).await.unwrap().deployment.is_some());
    engine.shutdown().await;

    let engine = site.engine().await;
    deploy(&engine, "ask", Activity::user("old", UserTask::default())).await;
    assert_eq!(engine.latest("ask").await.unwrap().version(), 1);
    let again = engine.deploy(file(GOOD)).await.unwrap();
    assert!(again.deployment.is_none() && again.definitions[0].version() == 1);
    deploy(&engine, "ask", Activity::user("new", UserTask::default())).await;
    assert_eq!(engine.latest("ask").await.unwrap().version(), 2);

    engine.start("ask", ()).await.unwrap();
    let tasks = engine.tasks(&TaskFilter::default(), Paging::ALL).await.unwrap().items;
    assert_eq!(tasks.iter().map(|it| &it.place.element).collect::<Vec<_>>(), ["old", "new"]);
    engine.task(tasks[0].id).complete(()).await.unwrap();
}

#[tokio::test]
async fn n1_an_error_refuses_the_whole_unless_the_bundle_is_lenient() {
    let engine = Site::new().engine().await;
    let error = engine.deploy(file(&format!("{GOOD}{BAD}"))).await.unwrap_err();
    assert_eq!((error.kind(), error.files().count()), (ErrorKind::Model, 1));
    assert!(error.to_string().starts_with("a.bpmn:2:"), "{error}");
    assert_eq!(kind(engine.start("good", ()).await), ErrorKind::Unknown);

    assert_eq!(kind(engine.deploy(file(BAD).lenient()).await), ErrorKind::Model);
    let deployed = engine.deploy(file(&format!("{GOOD}{BAD}")).lenient()).await.unwrap();
    assert_eq!(deployed.definitions.len(), 1);
    engine.start("good", ()).await.unwrap();
}

#[tokio::test]
async fn a_file_is_deployed_by_its_path_and_refused_by_its_name() {
    let (engine, folder) = (Site::new().engine().await, tempfile::tempdir().unwrap());
    let path = folder.path().join("a.bpmn");
    let refusal = async || {
        let error = engine.deploy_file(&path).await.unwrap_err();
        assert!(error.to_string().contains("a.bpmn"), "{error}");
        error
    };
    assert_eq!(refusal().await.kind(), ErrorKind::Invalid);

    let namespace = "http://www.omg.org/spec/BPMN/20100524/MODEL";
    let good = format!("<definitions xmlns='{namespace}'>{GOOD}</definitions>");
    std::fs::write(&path, good.clone() + &" ".repeat(MAX_FILE_BYTES)).unwrap();
    let too_large = refusal().await;
    assert!(too_large.to_string().contains("limit"), "{too_large}");

    std::fs::write(&path, good).unwrap();
    assert_eq!(engine.deploy_file(&path).await.unwrap().definitions.len(), 1);
    engine.start("good", ()).await.unwrap().outcome().await.unwrap();
}

#[tokio::test]
async fn n8_a_process_that_is_not_executable_is_deployed_only_by_name() {
    let engine = Site::new().engine().await;
    let sketch = file("<process id='sketch' isExecutable='false'><task id='pass'/></process>");
    assert_eq!(kind(engine.deploy(sketch.clone()).await), ErrorKind::Model);
    engine.deploy(sketch.including("sketch")).await.unwrap();
    engine.start("sketch", ()).await.unwrap();
}

#[tokio::test]
async fn a_start_with_wrong_variables_is_refused_and_leaves_nothing() {
    let engine = Site::new().engine().await;
    engine.deploy(file(GOOD)).await.unwrap();
    assert_eq!(kind(engine.start("good", [1, 2]).await), ErrorKind::Invalid);
    let reserved = serde_json::json!({ "loopCounter": 1 });
    assert_eq!(kind(engine.start("good", reserved).await), ErrorKind::Invalid);
    assert!(engine.instances(&Default::default(), Paging::ALL).await.unwrap().items.is_empty());
}

#[tokio::test]
async fn u5_a_message_starts_one_process_until_that_lets_go_of_it() {
    let engine = Site::new().engine().await;
    let starting_on = |process: &str, message: &str| {
        let start = format!("<messageEventDefinition messageRef='{process}-m'/>");
        let message = format!("<message id='{process}-m' name='{message}'/>");
        format!(
            "{message}<process id='{process}'><startEvent id='{process}-s'>{start}</startEvent></process>"
        )
    };
    let both = |a, b| file(&(starting_on("a", a) + &starting_on("b", b)));
    assert_eq!(kind(engine.deploy(both("order", "order")).await), ErrorKind::Model);
    engine.deploy(file(&starting_on("a", "order"))).await.unwrap();
    engine.deploy(file(&starting_on("a", "order")).anew()).await.unwrap();
    let error = engine.deploy(file(&starting_on("b", "order"))).await.unwrap_err();
    assert!(error.to_string().contains("`order`, which already starts process `a`"), "{error}");
    assert_eq!(kind(engine.latest("b").await), ErrorKind::Unknown);

    engine.deploy(both("other", "order")).await.unwrap();
    let started = engine.start_by_message(thresher::Message::new("order")).await.unwrap();
    assert_eq!(engine.instance(started).summary().await.unwrap().process, "b");
}

#[tokio::test]
async fn u5_an_unchanged_file_at_startup_leaves_later_uploads_in_force() {
    let site = Site::new();
    let source = |task: &str| file(&GOOD.replace("pass", task));
    let steps = [
        (source("a"), 1),
        (source("a").at_startup(), 1),
        (source("b"), 2),
        (source("a").at_startup(), 2),
        (source("c").at_startup(), 3),
        (source("d"), 4),
        (source("c").at_startup(), 4),
        // Going back is a change, at startup and by an upload.
        (source("a").at_startup(), 5),
        (source("d"), 6),
    ];
    for (bundle, latest) in steps {
        let engine = site.engine().await;
        assert_eq!(engine.deploy(bundle).await.unwrap().definitions.len(), 1);
        assert_eq!(engine.latest("good").await.unwrap().version(), latest);
        engine.shutdown().await;
    }
}
