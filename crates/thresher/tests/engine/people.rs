//! Inboxes and user tasks.

use serde_json::json;
use thresher::model::{Activity, MultiInstance, UserTask};
use thresher::{Engine, ErrorKind, Paging, TaskId, User};

use crate::{Site, deploy, fan_out, kind};

async fn inbox(engine: &Engine, user: &User) -> Vec<TaskId> {
    engine.inbox(user, Paging::ALL).await.unwrap().items.iter().map(|task| task.id).collect()
}

#[tokio::test]
async fn h2_a_task_is_in_the_inboxes_of_those_who_may_take_it_until_one_does() {
    let engine = Site::new().engine().await;
    let task = UserTask::default().users("'named'").groups("['clerks', 'typists']");
    fan_out(&engine, Activity::user("ask", task), 1).await;
    let (named, stranger) = (User::new("named"), User::new("stranger"));
    let clerk = User::new("clerk").in_groups(["clerks", "typists"]);
    let seen = async || {
        [
            inbox(&engine, &named).await,
            inbox(&engine, &clerk).await,
            inbox(&engine, &stranger).await,
        ]
        .map(|tasks| tasks.len())
    };
    assert_eq!(seen().await, [1, 1, 0]);

    let task = engine.task(inbox(&engine, &named).await[0]);
    assert_eq!(kind(task.clone().by("stranger").claim().await), ErrorKind::NotYours);
    task.clone().by(clerk.clone()).claim().await.unwrap();
    assert_eq!(seen().await, [0, 1, 0]);
    assert_eq!(kind(task.clone().by("named").complete(()).await), ErrorKind::NotYours);
    task.assign("stranger").await.unwrap();
    assert_eq!(seen().await, [0, 0, 1]);
    task.unclaim().await.unwrap();
    assert_eq!(seen().await, [1, 1, 0]);
    task.complete(()).await.unwrap();
    assert_eq!(seen().await, [0, 0, 0]);
}

#[tokio::test]
async fn h4_a_caller_can_tell_withdrawn_from_done_from_not_yours_from_unknown() {
    for engine in [Site::new().engine().await, Engine::builder().build().await.unwrap()] {
        let each = MultiInstance::over("board", "member").until("numberOfCompletedInstances == 1");
        let review = Activity::user("review", UserTask::default().assignee("member"));
        deploy(&engine, "board", review.multi_instance(each)).await;
        engine.start("board", json!({ "board": ["early", "late"] })).await.unwrap();
        let early = engine.task(inbox(&engine, &User::new("early")).await[0]);
        let late = engine.task(inbox(&engine, &User::new("late")).await[0]).by("late");

        assert_eq!(kind(early.clone().by("late").complete(()).await), ErrorKind::NotYours);
        early.clone().by("early").complete(()).await.unwrap();
        assert_eq!(kind(early.by("early").complete(()).await), ErrorKind::Closed);
        assert_eq!(kind(late.complete(()).await), ErrorKind::Withdrawn);
        assert_eq!(kind(late.claim().await), ErrorKind::Withdrawn);
        assert!(inbox(&engine, &User::new("late")).await.is_empty());
        assert_eq!(kind(engine.task("1-999".parse().unwrap()).claim().await), ErrorKind::Unknown);
    }
}

#[tokio::test]
async fn an_inbox_in_pages_has_each_task_once() {
    let engine = Site::new().engine().await;
    let task = UserTask::default().groups("n % 2 == 0 ? ['a', 'b'] : ['b']");
    fan_out(&engine, Activity::user("ask", task), 7).await;
    let user = User::new("clerk").in_groups(["a", "b"]);
    let (mut paging, mut pages) = (Paging::first(3), Vec::new());
    loop {
        let page = engine.inbox(&user, paging).await.unwrap();
        pages.push(page.items.iter().flat_map(|task| task.place.ordinal()).collect::<Vec<_>>());
        let Some(next) = page.next else { break };
        paging = paging.after(next.to_string().parse::<thresher::Cursor>().unwrap());
    }
    assert_eq!(pages, [&[0, 1, 2][..], &[3, 4, 5], &[6]]);
}

#[tokio::test]
async fn y4_an_answer_cannot_say_that_somebody_else_gave_it() {
    let engine = Site::new().engine().await;
    let task = Activity::user("ask", UserTask::default()).output("approver", "completedBy");
    deploy(&engine, "p", task).await;
    let instance = engine.start("p", ()).await.unwrap();
    let task = engine.task(inbox(&engine, &User::new("ann")).await[0]).by("ann");
    task.claim().await.unwrap();
    task.complete(json!({ "completedBy": "bob" })).await.unwrap();
    assert_eq!(instance.outcome().await.unwrap().get::<String>("approver").unwrap(), "ann");
}
