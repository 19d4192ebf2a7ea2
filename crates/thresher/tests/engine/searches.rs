//! Searches, with a store and without one.

use serde_json::json;
use thresher::model::{Activity, Message, UserTask};
use thresher::{
    Direction, Engine, Fetch, InstanceFilter, JobFilter, Launch, Map, Paging, TaskFilter,
    TaskOrder, TaskState, Topic, Value,
};

use crate::{MINUTE, Site, deploy};

async fn both() -> [Engine; 2] {
    [Site::new().engine().await, Engine::builder().build().await.unwrap()]
}

/// Starts instances that have their number as `n`, and as their business key.
async fn start_numbered(engine: &Engine, count: i64) {
    let definition = engine.latest("p").await.unwrap().id();
    for n in 0..count {
        let launch = Launch::new(
            definition,
            thresher::variables(&json!({ "n": n, "odd": n % 2 == 1 })).unwrap(),
        );
        engine.launch(launch.business_key(n.to_string())).await.unwrap();
    }
}

#[tokio::test]
async fn instances_are_found_by_the_values_that_their_variables_have_now() {
    for engine in both().await {
        deploy(&engine, "p", Activity::service("work")).await;
        start_numbered(&engine, 6).await;
        let keys = async |filter: InstanceFilter| {
            let found = engine.instances(&filter, Paging::ALL).await.unwrap().items;
            assert_eq!(engine.count_instances(&filter).await.unwrap(), found.len() as u64);
            found.iter().map(|it| it.business_key.clone().unwrap().to_string()).collect::<String>()
        };
        let any = InstanceFilter::default;
        assert_eq!(keys(any().having("odd", true).at_elements(["work"])).await, "531");
        assert_eq!(
            keys(any().having("n", thresher::data::Number::parse("4.00").unwrap())).await,
            "4"
        );
        assert_eq!(keys(any().having("n", "4")).await, "");
        assert_eq!(
            keys(any().having("odd", false).having_such("n", |n| n.as_i64() > Some(1))).await,
            "42"
        );

        let third =
            engine.instances(&any().business_key("3"), Paging::ALL).await.unwrap().items[0].id;
        engine.instance(third).set(json!({ "odd": [1] })).await.unwrap();
        assert_eq!(keys(any().having("odd", true)).await, "51");
        assert_eq!(keys(any().having("odd", vec![Value::from(1)])).await, "3");
        assert_eq!(engine.count_jobs(&JobFilter::default().topic("work")).await.unwrap(), 6);
    }
}

#[tokio::test]
async fn a_value_that_the_index_cannot_hold_is_found_by_any_condition() {
    let long = "urgent ".repeat(3000);
    for engine in both().await {
        let wait = thresher::model::Activity::service("wait");
        crate::deploy(&engine, "any", wait).await;
        for value in [json!(long), json!(["urgent"]), json!("calm")] {
            engine.start("any", json!({ "note": value })).await.unwrap();
        }
        let all = InstanceFilter::default;
        let urgent = all().having_such("note", |it| it.to_string().contains("urgent"));
        assert_eq!(engine.count_instances(&urgent).await.unwrap(), 2);
        assert_eq!(engine.count_instances(&all().having("note", &long[..])).await.unwrap(), 1);
    }
}

#[tokio::test]
async fn a_filtered_fetch_a_count_and_a_correlation_load_no_instance_that_they_do_not_take() {
    let site = Site::new();
    let engine = site.engine().await;
    deploy(&engine, "p", Activity::service("work")).await;
    start_numbered(&engine, 600).await;
    deploy(&engine, "p", Activity::receive("wait", Message::named("paid"))).await;
    start_numbered(&engine, 20).await;
    engine.shutdown().await;

    let engine = site.engine().await;
    let fetch =
        async |topic| engine.fetch_and_lock(&Fetch::new("w", 1).topic(topic)).await.unwrap();
    let work = || Topic::new("work", MINUTE);
    assert_eq!(fetch(work().business_key("599")).await[0].variables.get("n"), Some(&599.into()));
    assert_eq!(fetch(work().having("odd", true)).await[0].variables.get("n"), Some(&1.into()));
    assert!(fetch(work().having("n", -1)).await.is_empty());
    assert_eq!(engine.count_jobs(&JobFilter::default().held(false)).await.unwrap(), 598);
    assert_eq!(
        engine.jobs(&JobFilter::default().held(true), Paging::ALL).await.unwrap().items.len(),
        2
    );
    let found = engine
        .receivers_having("paid", Some("7"), &Map::from_iter([("odd", true)]), Paging::ALL)
        .await;
    assert_eq!(found.unwrap().items.len(), 1);
    assert_eq!(engine.statistics().await.unwrap().resident_instances, 2);
}

#[tokio::test]
async fn tasks_are_sorted_by_due_date_with_the_undated_last_however_many_they_are() {
    for (engine, count) in both().await.into_iter().zip([600, 30]) {
        deploy(&engine, "p", Activity::user("ask", UserTask::default())).await;
        start_numbered(&engine, count / 5).await;
        let mut dated = UserTask::default();
        dated.due = Some("string(2100 - n % 7) + '-01-01T00:00:00Z'".into());
        deploy(&engine, "p", Activity::user("ask", dated)).await;
        start_numbered(&engine, count).await;
        let open = TaskFilter::default().state(TaskState::Open);
        for filter in [open.clone(), open.having("odd", true)] {
            let mut wanted = engine.tasks(&filter, Paging::ALL).await.unwrap().items;
            let dated = wanted.iter().position(|it| it.due.is_some()).unwrap();
            wanted[dated..].sort_by_key(|it| std::cmp::Reverse((it.due, it.id)));
            wanted.rotate_left(dated);

            let filter = filter.sorted(TaskOrder::Due, Direction::Descending);
            let (mut found, mut paging) = (Vec::new(), Some(Paging::first(70)));
            while let Some(next) = paging {
                let page = engine.tasks(&filter, next).await.unwrap();
                paging = page.next.map(|cursor| next.after(cursor));
                found.extend(page.items);
            }
            assert!(found == wanted, "{filter:?}");
        }
    }
}
