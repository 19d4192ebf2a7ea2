//! Other engines' files on the engine: their code, their keys and their options.

use serde_json::json;
use thresher::import::Options;
use thresher::{Bundle, Delivery, Engine, ErrorKind, Fetch, Handler, LockedJob, Message, Topic};

use crate::{MINUTE, Site, kind};

pub(crate) fn file(name: &str, content: &str) -> Bundle {
    Bundle::new().file(name, xml(content))
}

fn xml(content: &str) -> String {
    let vendor = match content.contains("zeebe:") {
        true => r#"xmlns:zeebe="http://camunda.org/schema/zeebe/1.0""#,
        false => r#"xmlns:camunda="http://camunda.org/schema/1.0/bpmn""#,
    };
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" {vendor}>{content}</definitions>"#
    )
}

async fn fetch(engine: &Engine, topic: Topic) -> Vec<LockedJob> {
    engine.settle().await;
    engine.fetch_and_lock(&Fetch::new("worker", 10).topic(topic)).await.unwrap()
}

#[tokio::test]
async fn n6_a_bean_call_is_one_job_under_two_topics_and_its_stage_has_its_own_key() {
    let site = Site::new();
    let engine = site.engine().await;
    let models = r#"<process id="case"><callActivity id="each" calledElement="stage">
          <extensionElements><camunda:in businessKey="${code}"/><camunda:in source="code" target="code"/>
            <camunda:out source="team" target="team"/></extensionElements>
          <multiInstanceLoopCharacteristics camunda:collection="codes" camunda:elementVariable="code"/>
        </callActivity></process>
        <process id="stage">
          <serviceTask id="pick" camunda:expression="${teams.pick(code, execution)}" camunda:resultVariable="team"/>
        </process>"#;
    engine.deploy(file("case.bpmn", models)).await.unwrap();
    let instance = engine.start("case", json!({"codes": ["a", "b"]})).await.unwrap();

    let by_method = fetch(&engine, Topic::new("teams.pick", MINUTE).business_key("b")).await;
    let [LockedJob { job, variables, .. }] = &by_method[..] else { panic!("{by_method:?}") };
    assert_eq!((job.topic.as_str(), job.business_key.as_deref()), ("teams.pick", Some("b")));
    assert_eq!(json!(variables.get("arguments")), json!(["b", {"code": "b"}]));

    engine.shutdown().await;
    let engine = site.engine().await;
    let by_id = fetch(&engine, Topic::new("pick", MINUTE)).await;
    assert_eq!(
        by_id.iter().map(|it| it.job.business_key.as_deref()).collect::<Vec<_>>(),
        [Some("a")]
    );
    assert!(fetch(&engine, Topic::new("teams.pick", MINUTE)).await.is_empty());
    for id in [by_id[0].job.id, job.id] {
        engine.job(id).by("worker").complete(json!({"result": "north"})).await.unwrap();
    }
    let outcome = engine.instance(instance.id()).outcome().await.unwrap();
    assert_eq!(outcome.get::<String>("team").unwrap(), "north");
}

const LISTENED_TO: &str = r#"<process id="p"><serviceTask id="pay" camunda:type="external" camunda:topic="pay">
    <extensionElements><camunda:executionListener event="end" class="a.Audit"/></extensionElements>
    </serviceTask></process>"#;

#[tokio::test]
async fn n6_a_deployment_keeps_its_options_and_an_elements_handler_gets_no_listener() {
    let site = Site::new();
    let build = async || {
        site.builder()
            .on_element("pay", Handler::with_input(|_| async { Ok(()) }))
            .build()
            .await
            .unwrap()
    };
    let engine = build().await;
    let skipping = file("p.bpmn", LISTENED_TO).options(Options::default().skip_listeners(true));
    engine.deploy(skipping.clone()).await.unwrap();
    assert!(engine.deploy(skipping).await.unwrap().deployment.is_none());
    engine.shutdown().await;

    let engine = build().await;
    engine.start("p", ()).await.unwrap().outcome().await.unwrap();
    assert_eq!(
        engine.deploy(file("p.bpmn", LISTENED_TO)).await.unwrap().definitions[0].version(),
        2
    );
    engine.start("p", ()).await.unwrap();
    let jobs = fetch(&engine, Topic::new("a.Audit", MINUTE)).await;
    assert_eq!(jobs[0].job.headers.get("event"), Some(&"end".into()));
}

#[tokio::test]
async fn n2_what_would_be_dropped_refuses_a_deployment_unless_it_is_allowed() {
    let engine = Site::new().engine().await;
    let bundle = file(
        "p.bpmn",
        r#"<process id="p"><callActivity id="c" calledElement="q" camunda:variableMappingClass="a.B"/></process>"#,
    );
    assert_eq!(kind(engine.deploy(bundle.clone()).await), ErrorKind::Model);
    engine.deploy(bundle.options(Options::default().allow_dropped(true))).await.unwrap();
}

#[tokio::test]
async fn n6_a_call_that_is_bound_to_its_deployment_follows_only_that() {
    let engine = Site::new().engine().await;
    let caller = xml(
        r#"<process id="p"><callActivity id="c" calledElement="q" camunda:calledElementBinding="deployment">
        <extensionElements><camunda:out variables="all"/></extensionElements></callActivity></process>"#,
    );
    let called = |number: u32| {
        file(
            "q.bpmn",
            &format!(
                r#"<process id="q"><serviceTask id="t" camunda:expression="${{{number}}}" camunda:resultVariable="n"/></process>"#
            ),
        )
    };
    let run = async || {
        engine.start("p", ()).await.unwrap().outcome().await.unwrap().get::<u32>("n").unwrap()
    };
    engine.deploy(called(1).file("p.bpmn", caller.clone())).await.unwrap();
    engine.deploy(called(2)).await.unwrap();
    assert_eq!(run().await, 1);
    engine.deploy(called(3).file("p.bpmn", caller)).await.unwrap();
    assert_eq!(run().await, 3);
}

#[tokio::test]
async fn n7_a_message_starts_each_process_and_waits_for_the_instance_with_its_key() {
    let engine = Site::new().engine().await;
    let process = |id: &str| {
        format!(
            r#"<process id="{id}"><startEvent id="{id}-start"><messageEventDefinition messageRef="order"/></startEvent>
            <sequenceFlow id="{id}-flow" sourceRef="{id}-start" targetRef="{id}-work"/>
            <serviceTask id="{id}-work"><extensionElements><zeebe:taskDefinition type="{id}"/></extensionElements></serviceTask></process>"#
        )
    };
    let models =
        format!(r#"<message id="order" name="order"/>{}{}"#, process("bill"), process("ship"));
    engine.deploy(file("orders.bpmn", &models)).await.unwrap();
    let send = async |key| engine.send(Message::new("order").key(key)).await.unwrap();
    assert!(matches!(send("k").await, Delivery::Started(_)));
    assert_eq!(send("k").await, Delivery::Buffered);
    assert_eq!(fetch(&engine, Topic::new("ship", MINUTE)).await.len(), 1);

    for expected in [1, 1, 0] {
        let jobs = fetch(&engine, Topic::new("bill", MINUTE)).await;
        assert_eq!(jobs.len(), expected);
        for locked in jobs {
            engine.job(locked.job.id).complete(()).await.unwrap();
        }
    }
    assert!(fetch(&engine, Topic::new("ship", MINUTE)).await.is_empty());
}

#[cfg(feature = "javascript")]
#[tokio::test]
async fn n6_camundas_invoice_returns_to_its_first_approver() {
    use thresher::{Paging, TaskFilter, TaskState, User};

    let Some(shared) = thresher_testkit::shared() else { return };
    let folder = shared.join("files/apps/camunda-bpm-platform/examples/invoice");
    let names = ["invoice.v2.bpmn", "reviewInvoice.bpmn", "invoiceBusinessDecisions.dmn"];
    let bundle = names.iter().fold(Bundle::new(), |all, name| {
        all.file(*name, std::fs::read(folder.join(name)).unwrap())
    });
    let engine = Site::new().engine().await;
    engine.deploy(bundle).await.unwrap();
    engine.start("invoice", json!({"amount": 30, "invoiceCategory": "Misc"})).await.unwrap();
    let open = async || {
        engine.settle().await;
        engine
            .tasks(&TaskFilter::default().state(TaskState::Open), Paging::ALL)
            .await
            .unwrap()
            .items
            .remove(0)
    };

    let approval = engine.task(open().await.id).by(User::new("mary").in_groups(["accounting"]));
    approval.claim().await.unwrap();
    approval.complete(json!({"approved": false})).await.unwrap();
    for answer in [json!({"reviewer": "demo"}), json!({"clarified": true})] {
        engine.task(open().await.id).complete(answer).await.unwrap();
    }
    let again = open().await;
    assert_eq!(
        (again.place.element.as_str(), again.holder.as_deref()),
        ("approveInvoice", Some("mary"))
    );
}

#[tokio::test]
async fn j9_an_old_version_is_compiled_when_its_instance_needs_it_and_is_read_as_it_was() {
    let site = Site::new();
    let engine = site.engine().await;
    let old = LISTENED_TO.replace("</process>", r#"<sequenceFlow id="f" sourceRef="pay" targetRef="sum"/>
        <scriptTask id="sum" scriptFormat="javascript"><script>1 + 1</script></scriptTask></process>"#);
    engine.deploy(file("p.bpmn", &old).options(Options::FORMAT_1)).await.unwrap();
    assert!(engine.deploy(file("p.bpmn", &old)).await.unwrap().deployment.is_none());
    let id = engine.start("p", ()).await.unwrap().id();
    engine.deploy(file("p.bpmn", &old).anew()).await.unwrap();
    engine.shutdown().await;

    let engine = site.engine().await;
    for topic in ["pay", "sum"] {
        let jobs = fetch(&engine, Topic::new(topic, MINUTE)).await;
        engine.job(jobs[0].job.id).complete(()).await.unwrap();
    }
    engine.instance(id).outcome().await.unwrap();
}

#[tokio::test]
async fn n6_a_task_is_in_the_inboxes_that_its_listeners_name() {
    use thresher::{Paging, User};

    let engine = Site::new().engine().await;
    let model = r#"<process id="p"><userTask id="t"><extensionElements>
        <camunda:taskListener event="create" expression="${task.addCandidateGroup('clerks')}"/>
        <camunda:taskListener event="assignment" expression="${task.deleteCandidateGroup('clerks')}${task.addCandidateGroup('leads')}${task.setAssignee(null)}"/>
        </extensionElements></userTask></process>"#;
    engine.deploy(file("p.bpmn", model)).await.unwrap();
    engine.start("p", ()).await.unwrap();
    let member = |group: &str| User::new("ida").in_groups([group]);
    let inbox = async |group| {
        engine.settle().await;
        engine.inbox(&member(group), Paging::ALL).await.unwrap().items
    };
    let task = inbox("clerks").await.remove(0);
    engine.task(task.id).by(member("clerks")).claim().await.unwrap();
    assert_eq!((inbox("clerks").await.len(), inbox("leads").await.len()), (0, 1));
}

#[tokio::test]
async fn v5_a_cycle_that_can_never_ring_is_refused_or_else_an_incident() {
    let waiting = |cycle: &str| {
        let model = format!(
            r#"<process id="p"><intermediateCatchEvent id="wait"><timerEventDefinition>
            <timeCycle>{cycle}</timeCycle></timerEventDefinition></intermediateCatchEvent></process>"#
        );
        file("p.bpmn", &model).lenient()
    };
    let engine = Site::new().engine().await;
    assert_eq!(kind(engine.deploy(waiting("0 0 9 30 2 ?")).await), ErrorKind::Model);
    engine.deploy(waiting("${cycle}")).await.unwrap();
    for cycle in [json!("0 0 9 30 2 ?"), json!("R0/PT1H"), json!(["R/PT1H", "PT1M"])] {
        let instance = engine.start("p", json!({ "cycle": cycle })).await.unwrap();
        let incidents = instance.incidents(Default::default(), 1).await.unwrap();
        assert!(incidents[0].message.contains("can never ring"));
    }
    let ended = json!({ "cycle": ["R/PT1H", "1960-01-01T00:00Z"] });
    engine.start("p", ended).await.unwrap().outcome().await.unwrap();
}

#[tokio::test]
async fn j1_the_processes_of_one_file_are_compiled_and_counted_once() {
    let site = Site::new();
    let engine = site.engine().await;
    let processes = (0..20).map(|n| format!(r#"<process id="p{n}"><task id="t{n}"/></process>"#));
    engine.deploy(file("many.bpmn", &processes.collect::<String>())).await.unwrap();
    let weight = engine.memory_used();
    engine.shutdown().await;

    // It is over the share of compiled processes, but nothing else needs the room.
    let engine = site.builder().memory(weight * 3 / 2).build().await.unwrap();
    let first = engine.latest("p0").await.unwrap().process().clone();
    for n in 0..20 {
        engine.start(&format!("p{n}"), ()).await.unwrap().outcome().await.unwrap();
    }
    engine.settle().await;
    assert_eq!(engine.memory_used(), weight);
    assert!(std::sync::Arc::ptr_eq(&first, engine.latest("p0").await.unwrap().process()));
}

#[cfg(feature = "javascript")]
#[tokio::test]
async fn v5_a_script_s_dates_are_in_the_engine_s_zone() {
    let model = r#"<process id="p"><scriptTask id="t" scriptFormat="javascript" camunda:resultVariable="r"><script>
        const [summer, moved] = [new Date("2030-06-30T23:30:00Z"), new Date(2030, 2, 30, 9)];
        moved.setDate(31);
        [summer.getDate(), summer.getTimezoneOffset(), summer.toString(), moved.toISOString(),
            new Date(9999, 11, 31).toISOString(), new Date("9999-12-31").getDate(),
            ...["2030-01-01T09:00", "2030-01-01", "Jan 1 2030", summer.toString(), "x"].map((it) => new Date(it).toJSON())]
    </script></scriptTask></process>"#;
    let engine = Engine::builder().zone("Europe/Berlin".parse().unwrap()).build().await.unwrap();
    engine.deploy(file("p.bpmn", model)).await.unwrap();
    let instance = engine.start("p", ()).await.unwrap();
    engine.settle().await;
    let expected = json!([
        1,
        -120,
        "Mon Jul 01 2030 01:30:00 GMT+0200",
        "2030-03-31T07:00:00.000Z",
        "9999-12-30T23:00:00.000Z",
        31,
        "2030-01-01T08:00:00.000Z",
        "2030-01-01T00:00:00.000Z",
        "2029-12-31T23:00:00.000Z",
        "2030-06-30T23:30:00.000Z",
        null,
    ]);
    assert_eq!(json!(instance.variables().await.unwrap())["r"], expected);
}
