//! What format 2 holds beyond the kinds of format 1.

use std::num::NonZeroU32;
use std::time::Duration;

use thresher::model::{Activity, Body, Job, MultiInstance, Process};
use thresher::{
    BatchOperation, Builder, Bundle, Engine, Fetch, InstanceFilter, InstanceId, Paging, Repair,
    Session, Topic,
};
use thresher_conformance::Checked;

use super::written_at;
use crate::support::{list, map};

/// The ids of these processes begin so.
pub(super) const PREFIX: &str = "added_";
pub(super) const WIDTH: i64 = 30;

const DECISION: &str = r#"<definitions xmlns="https://www.omg.org/spec/DMN/20191111/MODEL/">
  <decision id="fee"><literalExpression><text>19.90</text></literalExpression></decision>
</definitions>"#;

/// It waits for its listener's worker before it decides.
fn listened_to(version: u32) -> String {
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"
    xmlns:camunda="http://camunda.org/schema/1.0/bpmn">
  <process id="added_listened" isExecutable="true" camunda:versionTag="{version}">
    <businessRuleTask id="decide" camunda:decisionRef="fee" camunda:resultVariable="fee"
        camunda:mapDecisionResult="singleEntry">
      <extensionElements>
        <camunda:executionListener event="start" class="org.example.Audit"/>
      </extensionElements>
    </businessRuleTask>
  </process>
</definitions>"#
    )
}

fn wide() -> Checked<Process> {
    let weigh = Activity::job("weigh", Job::on("weigh")).input("order", "item");
    let each = MultiInstance::over("items", "item").collect("totals", "total");
    let activity = Activity::sub_process("each", Body::new().then(weigh)).multi_instance(each);
    Ok(Process::builder("added_wide").then(activity).build()?)
}

/// `builder` gives engines on one store.
pub(super) async fn add(builder: impl Fn() -> Builder) -> Checked {
    let open = || builder().page_length(3).on_demand().build();
    let engine = open().await?;
    engine.deploy(wide()?).await?;
    engine
        .deploy(
            Process::builder("added_paused")
                .then(Activity::service("a"))
                .then(Activity::service("b"))
                .build()?,
        )
        .await?;
    engine.deploy(Bundle::new().file("fee.dmn", DECISION)).await?;
    let mut versions = Vec::new();
    for version in 1..=2 {
        let bundle = Bundle::new().file("listened.bpmn", listened_to(version));
        versions.push(engine.deploy(bundle).await?.definitions[0].id());
    }
    engine.set_definition_suspended(versions[0], true).await?;
    engine.start("added_listened", ()).await?;
    engine.start("added_wide", map([("items", list(0..WIDTH))])).await?.rest().await?;
    let paused = engine.start("added_paused", ()).await?.id();
    engine.topic("slow").update(|it| it.limits.concurrency = NonZeroU32::new(2)).await?;
    let session =
        Session { number: 7, user: "ann".into(), opened: written_at(), proof: "p".into() };
    engine.open_session(&session, 1).await?;
    engine.shutdown().await;

    // What an engine begins after a restart has ids with a nonce of their own.
    let engine = open().await?;
    let fetch =
        |topic, most| Fetch::new("worker", most).topic(Topic::new(topic, Duration::from_secs(60)));
    let weighed = engine.fetch_and_lock(&fetch("weigh", 2)).await?;
    engine.job(weighed[0].job.id).complete(map([("total", 0.into())])).await?;
    engine.job(engine.fetch_and_lock(&fetch("a", 1)).await?[0].job.id).complete(()).await?;
    let instances = vec![paused, InstanceId::of_root(1 << 40)];
    engine.start_batch(BatchOperation::Repair(Box::new(Repair::Suspend)), instances).await?;
    engine.settle().await;
    engine.shutdown().await;
    Ok(())
}

/// Checks what belongs to no instance, and lets the suspended instance go on.
pub(super) async fn resume(engine: &Engine) -> thresher::Result<()> {
    assert_eq!(engine.topic("slow").settings().await?.limits.concurrency, NonZeroU32::new(2));
    assert_eq!(engine.session(7).await?.unwrap().user, "ann");
    let batch = engine.batches(Paging::ALL).await?.items.remove(0);
    assert_eq!(engine.batch_failures(batch.number, Paging::ALL).await?.items.len(), 1);
    let mut versions = engine.definitions().await?;
    versions.retain(|it| it.process_id() == "added_listened");
    assert!(engine.is_definition_suspended(versions[0].id()));
    assert_eq!(versions[1].source(), Some(listened_to(2).as_bytes()));

    let of = async |process| {
        engine.instances(&InstanceFilter::default().process(process), Paging::ALL).await
    };
    let wide = engine.instance(of("added_wide").await?.items[0].id).fan_out_records().await?;
    let first = engine.iteration_rows(&wide[0], 0, 1).await?.remove(0);
    assert_eq!((first.item, first.result), (Some(0.into()), Some(0.into())));
    engine.instance(of("added_paused").await?.items[0].id).repair(Repair::Activate).await.map(drop)
}
