//! Tokens that an operator cancels and starts.

use serde_json::json;
use thresher::{
    Engine, ErrorKind, InstanceHandle, Launch, Map, Paging, Repair, StartPoint, Step, TaskFilter,
};

use crate::dialects::file;
use crate::{Site, kind};

const FORK: &str = r#"<process id="p"><startEvent id="s"/><parallelGateway id="fork"/>
    <userTask id="a"/><userTask id="b"/><parallelGateway id="join"/><userTask id="c"/>
    <sequenceFlow id="f1" sourceRef="s" targetRef="fork"/><sequenceFlow id="f2" sourceRef="fork" targetRef="a"/>
    <sequenceFlow id="f3" sourceRef="fork" targetRef="b"/><sequenceFlow id="f4" sourceRef="a" targetRef="join"/>
    <sequenceFlow id="f5" sourceRef="b" targetRef="join"/><sequenceFlow id="f6" sourceRef="join" targetRef="c"/>
    </process>"#;

fn moving(cancel: &[Step], start: &[StartPoint], skips_listeners: bool) -> Repair {
    Repair::Move {
        cancel: cancel.to_vec(),
        start: start.to_vec(),
        variables: Map::new(),
        skips_listeners,
    }
}

async fn launch(engine: &Engine, model: &str, points: Vec<StartPoint>) -> InstanceHandle {
    let definition = engine.deploy(file("p.bpmn", model)).await.unwrap().definitions[0].id();
    engine
        .launch(points.into_iter().fold(Launch::new(definition, Map::new()), Launch::at))
        .await
        .unwrap()
}

async fn waiting(instance: &InstanceHandle) -> serde_json::Value {
    json!(instance.waiting().await.unwrap())
}

async fn complete_the_task(engine: &Engine) {
    engine.settle().await;
    let open = TaskFilter::default().state(thresher::TaskState::Open);
    let task = engine.tasks(&open, Paging::ALL).await.unwrap().items.remove(0);
    engine.task(task.id).complete(()).await.unwrap();
}

#[tokio::test]
async fn g5_a_token_that_starts_at_a_join_stands_for_the_missing_branch_in_any_order() {
    for model in [FORK.to_owned(), FORK.replace("parallelGateway", "inclusiveGateway")] {
        for (open, after) in [("a", None), ("b", None), ("a", Some("b".into()))] {
            let engine = Site::new().engine().await;
            let points =
                vec![StartPoint { after, ..StartPoint::before("join") }, StartPoint::before(open)];
            let instance = launch(&engine, &model, points).await;
            assert_eq!(waiting(&instance).await, json!({ open: 1 }));
            complete_the_task(&engine).await;
            assert_eq!(waiting(&instance).await, json!({ "c": 1 }));
        }
    }
}

#[tokio::test]
async fn g5_it_also_stands_for_a_branch_that_is_cancelled_later() {
    for cancelled in ["a", "b"] {
        let site = Site::new();
        let engine = site.engine().await;
        let instance = launch(&engine, FORK, Vec::new()).await;
        instance.repair(moving(&[], &[StartPoint::before("join")], false)).await.unwrap();
        instance.repair(moving(&[Step::at(cancelled, [])], &[], false)).await.unwrap();
        engine.shutdown().await;
        let engine = site.engine().await;
        complete_the_task(&engine).await;
        assert_eq!(waiting(&engine.instance(instance.id())).await, json!({ "c": 1 }));
    }
}

#[tokio::test]
async fn g5_one_ordinal_never_cancels_in_several_iterations() {
    let thrice = "<multiInstanceLoopCharacteristics><loopCardinality>3</loopCardinality></multiInstanceLoopCharacteristics>";
    let nested = |inner: &str| {
        format!(r#"<process id="p"><subProcess id="outer">{thrice}{inner}</subProcess></process>"#)
    };
    let cancel = |ordinals: &[u64]| moving(&[Step::at("a", ordinals)], &[], false);

    let engine = Site::new().engine().await;
    let tasks = nested(&format!(r#"<userTask id="a">{thrice}</userTask>"#));
    let instance = launch(&engine, &tasks, Vec::new()).await;
    instance.repair(cancel(&[1])).await.unwrap();
    assert_eq!(waiting(&instance).await, json!({ "a": 6 }));

    let scopes =
        nested(&format!(r#"<subProcess id="inner">{thrice}<userTask id="a"/></subProcess>"#));
    let instance = launch(&engine, &scopes, Vec::new()).await;
    assert_eq!(kind(instance.repair(cancel(&[1])).await), ErrorKind::Invalid);
    instance.repair(cancel(&[2, 1])).await.unwrap();
    assert_eq!(waiting(&instance).await, json!({ "a": 8 }));
}

#[tokio::test]
async fn g5_a_move_can_leave_out_the_listeners_of_what_it_cancels_and_starts() {
    let task = |id: &str| {
        format!(
            r#"<userTask id="{id}"><extensionElements>
              <camunda:executionListener event="start" class="Start"/><camunda:executionListener event="end" class="End"/>
              <camunda:taskListener event="create" class="Create"/>
            </extensionElements></userTask>"#
        )
    };
    let model = format!(r#"<process id="p">{}{}</process>"#, task("a"), task("b"));
    let engine = Site::new().engine().await;
    let point = StartPoint { skips_listeners: true, ..StartPoint::before("a") };
    let instance = launch(&engine, &model, vec![point]).await;
    let topics =
        async || Vec::from_iter(instance.jobs(0, 9).await.unwrap().into_iter().map(|it| it.topic));
    instance.repair(moving(&[Step::at("a", [])], &[StartPoint::before("b")], true)).await.unwrap();
    assert_eq!((waiting(&instance).await, topics().await), (json!({ "b": 1 }), Vec::new()));
    complete_the_task(&engine).await;
    assert_eq!(topics().await, ["End"]);
}
