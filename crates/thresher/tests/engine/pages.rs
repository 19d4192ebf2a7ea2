//! Long lists and waiting iterations in pages of a few items.

use std::time::Duration;

use serde_json::json;
use thresher::expression::{Expression, Language};
use thresher::model::{Activity, Call, Event, MultiInstance, Process, Timer, Trigger, UserTask};
use thresher::store::{Query, Store};
use thresher::{
    Engine, ErrorKind, Fetch, InstanceHandle, IterationState, Map, Paging, RowState, TableName,
    TaskFilter, TaskState, Topic, Value,
};

use crate::{MINUTE, Site, advance};

const WIDTH: u64 = 40;

impl Site {
    async fn paging(&self) -> Engine {
        self.builder().page_length(3).build().await.unwrap()
    }

    async fn count(&self, table: TableName) -> u64 {
        self.store.count(&Query::all(table)).await.unwrap()
    }

    async fn executions(&self, instance: &InstanceHandle) -> usize {
        let records = self.store.records(instance.id().numbers().0).await.unwrap();
        let records = thresher::unpack_records(0, records).unwrap();
        records.iter().filter(|(key, _)| key[0] == b'x').count()
    }
}

fn each() -> MultiInstance {
    MultiInstance::over("items", "item").collect("results", "result")
}

async fn start(engine: &Engine, activity: Activity) -> InstanceHandle {
    engine.deploy(Process::builder("p").then(activity).build().unwrap()).await.unwrap();
    let instance = engine.start("p", json!({ "items": Vec::from_iter(0..WIDTH) })).await.unwrap();
    instance.rest().await.unwrap();
    instance
}

fn doubled() -> Vec<u64> {
    (0..WIDTH).map(|item| item * 2).collect()
}

fn fetch(most: usize) -> Fetch {
    Fetch::new("w", most).topic(Topic::new("work", MINUTE))
}

async fn double_all(engine: &Engine, name: &str) {
    while let jobs @ [_, ..] = &engine.fetch_and_lock(&fetch(7)).await.unwrap()[..] {
        for locked in jobs.iter().rev() {
            let item = locked.variables.get(name).and_then(Value::as_i64).unwrap();
            engine.job(locked.job.id).complete(json!({ "result": item * 2 })).await.unwrap();
        }
    }
}

#[tokio::test]
async fn s3_an_expression_gives_on_pages_what_it_gives_in_memory() {
    let native =
        "len(xs); sum(xs); min(xs); max(xs); xs[17]; xs[99]; chunks(xs, 7); slice(xs, 5, 31);
        flatten(chunks(xs, 4)); contains(xs, 19); contains(xs, 99); append(xs, 1, 2); xs + [1];
        reverse(xs); range(11); has('xs[3]'); [xs]; groups(rows, 'k'); xs == xs; sum(texts)";
    let feel = "count(xs); sum(xs); mean(xs); xs[item > 30]; xs[-1]; xs[0]; rows.n; sum(rows.n); \
        for x in xs return x * 2; for x in xs return count(partial); some x in xs satisfies x = 39; \
        every x in xs satisfies x < 39; sublist(xs, 3, 20); partition(xs, 9); is empty(xs); \
        flatten(for x in xs return [[x]]); rows[k = 1].n; list contains(xs, 4); {a: xs}.a; \
        if true then xs else 0; all(for x in xs return x >= 0); texts; concatenate(xs, [0]); \
        for g in [0, 1, 2, 5] return rows[k = g].n; xs instance of list; xs = null; \
        get or else(xs, []); is defined(xs); {a: xs, b: a[2]}.b; (function(a) a[2])(xs)";
    let juel = "${xs.size()}; ${xs[4]}; ${xs.get(39)}; ${empty xs}; ${xs.contains(3)}; ${xs}; ${xs[77]}; \
        ${xs[1.5]}; ${xs != null}";
    let rows: Vec<_> = (0..WIDTH).map(|n| json!({ "n": n, "k": n % 3 })).collect();
    let texts: Vec<_> = (0..WIDTH as usize).map(|n| "x".repeat(n * 70)).collect();
    let data = json!({ "xs": Vec::from_iter(0..WIDTH), "rows": rows, "texts": texts });
    let engine = Site::new().paging().await;
    for (sources, language) in
        [(native, Language::Native), (feel, Language::Feel), (juel, Language::Juel)]
    {
        for source in sources.split(';') {
            let expression = Expression::parse_as(source.trim(), language).unwrap();
            let expected = expression.evaluate(&thresher::variables(&data).unwrap());
            let process = Process::builder("p").then(Activity::script("s", "value", expression));
            engine.deploy(process.build().unwrap()).await.unwrap();
            let outcome = engine.start("p", &data).await.unwrap().outcome().await;
            match (outcome, expected) {
                (Ok(got), Ok(expected)) => {
                    assert_eq!(got.variables.get("value"), Some(&expected), "{source}")
                }
                (Err(got), Err(expected)) => {
                    assert!(got.to_string().ends_with(&expected.to_string()), "{got}")
                }
                different => panic!("{source}: {different:?}"),
            }
        }
    }
}

#[cfg(feature = "javascript")]
#[tokio::test]
async fn s3_code_that_reads_all_variables_gets_the_paged_ones_too() {
    let engine = Site::new().paging().await;
    for (format, script) in [
        ("juel", "${execution.getVariables().items.size()}"),
        ("javascript", "execution.getVariables().items.length"),
        ("javascript", "execution.getVariableLocal('items').length"),
    ] {
        let process = format!(
            r#"<process id="p"><scriptTask id="s" scriptFormat="{format}" camunda:resultVariable="n"><script>{script}</script></scriptTask></process>"#
        );
        engine.deploy(crate::dialects::file("p.bpmn", &process)).await.unwrap();
        let instance =
            engine.start("p", json!({ "items": Vec::from_iter(0..WIDTH) })).await.unwrap();
        assert_eq!(instance.outcome().await.unwrap().get::<u64>("n").unwrap(), WIDTH, "{script}");
    }
}

#[tokio::test]
async fn s2_a_list_that_nothing_takes_is_deleted_and_one_that_is_taken_goes_with_its_instance() {
    let site = Site::new();
    let engine = site.builder().page_length(3).retention(MINUTE).build().await.unwrap();
    engine
        .deploy(
            Process::builder("p").then(Activity::script("s", "n", "len(items)")).build().unwrap(),
        )
        .await
        .unwrap();
    let upload = async || {
        let mut list = engine.new_list();
        for item in 0..WIDTH {
            list.push(item).await.unwrap();
        }
        list
    };
    upload().await.discard().await.unwrap();
    assert_eq!(site.count(TableName::Pages).await, 0);

    let (_abandoned, taken) = (upload().await, upload().await.finish().await.unwrap());
    let variables = Map::from_iter([("items", taken)]);
    let outcome = engine.start("p", &variables).await.unwrap().outcome().await.unwrap();
    assert_eq!(outcome.get::<u64>("n").unwrap(), WIDTH);
    assert_eq!(engine.start("p", &variables).await.unwrap_err().kind(), ErrorKind::Invalid);
    advance(&engine, 61 * MINUTE).await;
    for table in [TableName::Pages, TableName::LooseLists, TableName::AdoptedLists] {
        assert_eq!(site.count(table).await, 0, "{table:?}");
    }
}

#[tokio::test]
async fn s5_a_fold_appends_across_restarts_and_leaves_earlier_lists_as_they_were() {
    let site = Site::new();
    let step = Activity::service("work")
        .output("earlier", "all")
        .output("all", "append(all, result)")
        .output("other", "append(earlier, -1)");
    let process = Process::builder("p")
        .then(step.multi_instance(MultiInstance::over("items", "item").sequential()));
    let engine = site.paging().await;
    engine.deploy(process.build().unwrap()).await.unwrap();
    let id = engine
        .start("p", json!({ "items": Vec::from_iter(0..WIDTH), "all": [] }))
        .await
        .unwrap()
        .id();
    engine.shutdown().await;
    for item in 0..WIDTH {
        let engine = site.paging().await;
        let job = engine.fetch_and_lock(&fetch(1)).await.unwrap().remove(0).job;
        engine.job(job.id).complete(json!({ "result": item * 2 })).await.unwrap();
        engine.shutdown().await;
    }
    let outcome = site.paging().await.instance(id).outcome().await.unwrap();
    let mut other: Vec<_> = doubled().into_iter().map(u64::cast_signed).collect();
    other[WIDTH as usize - 1] = -1;
    assert_eq!(outcome.get::<Vec<u64>>("all").unwrap(), doubled());
    assert_eq!(outcome.get::<Vec<i64>>("other").unwrap(), other);
}

#[tokio::test]
async fn s4_waiting_tasks_leave_memory_and_are_listed_and_answered_in_any_order() {
    let site = Site::new();
    let engine = site.paging().await;
    let instance =
        start(&engine, Activity::user("ask", UserTask::default()).multi_instance(each())).await;
    assert!(site.executions(&instance).await < WIDTH as usize / 2);
    engine.shutdown().await;

    let engine = site.paging().await;
    let instance = engine.instance(instance.id());
    assert_eq!(instance.waiting().await.unwrap()["ask"], WIDTH);
    let all = instance.waits(0, usize::MAX).await.unwrap();
    assert_eq!(
        (all.len() as u64, &all[11..18]),
        (WIDTH, &instance.waits(11, 7).await.unwrap()[..])
    );
    let fan_out = engine.fan_out(instance.fan_outs(1).await.unwrap()[0].token);
    let waiting = fan_out.iterations(Some(IterationState::Waiting), 0, 99).await.unwrap();
    assert!(waiting.iter().zip(0..).all(|(it, n)| it.item == Some(n.into()) && it.task.is_some()));
    assert_eq!(fan_out.bands(4).await.unwrap().iter().map(|it| it.active).sum::<u64>(), WIDTH);

    let tasks = engine.tasks(&TaskFilter::default(), Paging::ALL).await.unwrap().items;
    for task in (0..WIDTH).map(|turn| &tasks[(turn * 17 % WIDTH) as usize]) {
        let item = engine.variables_at(task.id).await.unwrap().get("item").and_then(Value::as_i64);
        engine.task(task.id).complete(json!({ "result": item.unwrap() * 2 })).await.unwrap();
    }
    assert_eq!(instance.outcome().await.unwrap().get::<Vec<u64>>("results").unwrap(), doubled());
}

#[tokio::test]
async fn s4_a_dormant_job_has_the_inputs_of_its_activation_and_keeps_to_a_lowered_limit() {
    let site = Site::new();
    let engine = site.paging().await;
    let task = Activity::service("work").input("own", "item + len(items) - 40");
    let instance = start(&engine, task.multi_instance(each())).await;
    assert!(site.executions(&instance).await < WIDTH as usize / 2);
    instance.set(json!({ "items": [] })).await.unwrap();
    let fan_out = engine.fan_out(instance.fan_outs(1).await.unwrap()[0].token);
    fan_out.limit(Some(2)).await.unwrap();
    engine.shutdown().await;

    let engine = site.paging().await;
    let first = engine.fetch_and_lock(&fetch(99)).await.unwrap();
    assert_eq!(first.len(), 2);
    advance(&engine, MINUTE).await;
    double_all(&engine, "own").await;
    let outcome = engine.instance(instance.id()).outcome().await.unwrap();
    assert_eq!(outcome.get::<Vec<u64>>("results").unwrap(), doubled());
}

#[tokio::test]
async fn s4_timers_and_signals_wake_dormant_iterations() {
    let engine = Site::new().paging().await;
    let body = Process::builder("body")
        .then(Event::catch("pause", Trigger::Timer(Timer::after("PT1M"))))
        .then(Event::catch("go", Trigger::signal("go")))
        .then(Activity::script("double", "result", "item * 2"));
    engine.deploy(body.build().unwrap()).await.unwrap();
    let instance = start(
        &engine,
        Activity::call("each", Call::new("body").pass("item", "item").take("result", "result"))
            .multi_instance(each()),
    )
    .await;
    assert_eq!(instance.repeated_calls(99).await.unwrap().len() as u64, WIDTH);
    advance(&engine, Duration::from_secs(60)).await;
    assert_eq!(instance.signal("go", ()).await.unwrap(), WIDTH);
    assert_eq!(instance.outcome().await.unwrap().get::<Vec<u64>>("results").unwrap(), doubled());
}

#[tokio::test]
async fn s6_a_cancelled_fan_out_withdraws_its_dormant_work_and_keeps_a_row_for_each_item() {
    for activity in [
        Activity::user("work", UserTask::default()),
        Activity::service("work").input("own", "item"),
    ] {
        let engine = Site::new().paging().await;
        let instance = start(&engine, activity.multi_instance(each())).await;
        let job = engine.fetch_and_lock(&fetch(1)).await.unwrap().pop().map(|it| it.job);
        if let Some(job) = &job {
            engine.job(job.id).complete(json!({ "result": "done" })).await.unwrap();
        }
        instance.cancel().await.unwrap();
        let open = TaskFilter::default().state(TaskState::Open);
        assert_eq!(engine.tasks(&open, Paging::ALL).await.unwrap().items, []);
        let record = instance.fan_out_records().await.unwrap().remove(0);
        let rows = engine.iteration_rows(&record, 0, 99).await.unwrap();
        assert!(rows.iter().map(|row| row.item.clone()).eq((0..WIDTH).map(|it| Some(it.into()))));
        let done: Vec<_> = rows.iter().filter(|row| row.state != RowState::Cancelled).collect();
        assert!(done.iter().map(|row| row.result.clone()).eq(job.map(|_| Some("done".into()))));
    }
}

/// SQLite reads on the blocking pool, where the instances would all be waiting for it.
#[cfg(feature = "sqlite")]
#[test]
fn j2_instances_that_all_need_pages_at_once_leave_the_store_a_thread() {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(2).max_blocking_threads(40).enable_all();
    runtime.build().unwrap().block_on(async {
        let store = std::sync::Arc::new(thresher::store::SqliteStore::temporary().await.unwrap());
        let engine = Site::new().builder().store(store).page_length(3).build().await.unwrap();
        let wait = Event::catch("wait", Trigger::Timer(Timer::after("PT1M")));
        let sum = Activity::script("sum", "total", "sum(items)");
        engine.deploy(Process::builder("p").then(wait).then(sum).build().unwrap()).await.unwrap();
        let mut instances = Vec::new();
        for _ in 0..300 {
            let items = json!({ "items": Vec::from_iter(0..WIDTH) });
            instances.push(engine.start("p", items).await.unwrap());
        }
        advance(&engine, MINUTE).await;
        for instance in instances {
            assert_eq!(instance.outcome().await.unwrap().get::<u64>("total").unwrap(), 780);
        }
    });
}
