//! Several nodes on one store.

use futures_util::FutureExt;
use futures_util::future::join_all;
use thresher_store::ErrorKind::{Unavailable, Uncertain};
use thresher_store::{
    Acquired, Batch, ClusterNodeId, Hint, Lease, PostgresStore, RowChange, Store,
};
use tokio::join;

use super::{Home, PATIENCE, cluster, owner, until_true};
use crate::support::{assert_conflict, assert_fails, creation, own, task, tasks, under};

/// Two nodes, of which the second owns instance 1, and that node's id.
async fn pair() -> Option<(Home, PostgresStore, PostgresStore, ClusterNodeId)> {
    let home = Home::new().await?;
    let (first, second) = join!(home.node(), home.node());
    second.commit(creation(1)).await.unwrap();
    let id = owner(&first, 1).await;
    Some((home, first, second, id))
}

#[tokio::test]
async fn an_instance_changes_hands_when_it_is_released_or_its_owner_leaves() {
    let Some((home, first, second, second_id)) = pair().await else { return };
    assert_conflict(first.commit(under(Lease::first(1), vec![])).await);
    first.release(Lease::first(1)).await.unwrap();
    assert_eq!(owner(&first, 1).await, second_id);

    second.release(Lease::first(1)).await.unwrap();
    assert_eq!(own(&first, 1).await.fence, 1);
    assert_ne!(owner(&second, 1).await, second_id);

    first.close().await;
    assert!(!cluster(&first).is_leased());
    assert_fails(first.commit(creation(2)).await, Unavailable, &["closed"]);
    assert_eq!(own(&second, 1).await.fence, 2);

    drop(second);
    let third = home.node().await;
    until_true(&home.session().await, "SELECT count(*) = 1 FROM nodes").await;
    assert_eq!(own(&third, 1).await.fence, 3);
}

#[tokio::test]
async fn an_instance_that_is_handed_over_is_its_heirs_alone() {
    let Some((_home, new_owner, giver, giver_id)) = pair().await else { return };
    let heir_id = cluster(&new_owner).id();
    let lease = own(&giver, 1).await;
    cluster(&giver).hand_over(Lease::first(1), heir_id).await.unwrap();
    assert_eq!(owner(&new_owner, 1).await, giver_id);

    cluster(&giver).hand_over(lease, heir_id).await.unwrap();
    assert_eq!(owner(&giver, 1).await, heir_id);
    assert_conflict(giver.commit(under(lease, vec![])).await);
    assert_eq!(own(&new_owner, 1).await.fence, lease.fence + 1);
}

#[tokio::test]
async fn the_heartbeat_does_not_need_the_callers_thread() {
    let Some(home) = Home::new().await else { return };
    let store = PostgresStore::connect(&format!("{}&thresher_lease=2", home.url())).await.unwrap();
    store.commit(creation(1)).await.unwrap();
    let id = cluster(&store).id();
    std::thread::sleep(std::time::Duration::from_millis(2500));
    store.commit(under(Lease::first(1), vec![])).await.unwrap();
    assert_eq!(cluster(&store).id(), id);
}

#[tokio::test]
async fn of_nodes_that_race_one_wins() {
    let Some(home) = Home::new().await else { return };
    let nodes = join_all((0..4).map(|_| home.node())).await;
    for round in 1..=20 {
        let insert = Batch::of_rows(vec![RowChange::Insert(task(0, round))]);
        let take = Batch::of_rows(vec![RowChange::Take(task(0, round).key)]);
        for batch in [insert, take, creation(round)] {
            let outcomes = join_all(nodes.iter().map(|node| node.commit(batch.clone()))).await;
            let (won, lost): (Vec<_>, _) = outcomes.into_iter().partition(Result::is_ok);
            assert_eq!(won.len(), 1);
            lost.into_iter().for_each(assert_conflict);
        }
        join_all(nodes.iter().map(|node| node.release(Lease::first(round)))).await;
        let answers = join_all(nodes.iter().map(|node| node.acquire(round))).await;
        let owns = |answer: &_| matches!(answer, Acquired::Owned(..));
        assert_eq!(answers.into_iter().map(Result::unwrap).filter(owns).count(), 1);
    }
}

#[tokio::test]
async fn a_commit_that_loses_a_deadlock_is_repeated() {
    let Some((home, store, _second, _)) = pair().await else { return };
    store.commit(creation(2)).await.unwrap();
    let session = home.session().await;
    let lock = |instance| format!("SELECT FROM list_rows WHERE instance = {instance} FOR UPDATE;");
    let begin = format!("BEGIN; SET LOCAL deadlock_timeout = '1min'; {}", lock(2));
    session.batch_execute(&begin).await.unwrap();
    let other = async {
        let blocks = "SELECT count(*) > 0 FROM pg_locks
            WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))";
        until_true(&session, blocks).await;
        session.batch_execute(&format!("{} COMMIT", lock(1))).await.unwrap();
    };
    let takes = [1, 2].map(|instance| RowChange::Take(task(instance, 1).key));
    join!(store.commit(Batch::of_rows(takes.into())), other).0.unwrap();
    assert_eq!(tasks(&store).await, []);
}

#[tokio::test]
async fn waiting_batches_share_a_statement() {
    let Some((_home, store, _second, _)) = pair().await else { return };
    let before = store.traffic();
    let outcomes = join_all((2..1002).map(|instance| store.commit(creation(instance)))).await;
    assert!(outcomes.iter().all(Result::is_ok));
    let after = store.traffic();
    assert!((1..250).contains(&(after.statements - before.statements)));
    assert!((50_000..300_000).contains(&(after.bytes - before.bytes)));
}

#[tokio::test]
async fn each_call_arrives_once_and_gets_its_own_reply() {
    let Some((home, caller, callee, id)) = pair().await else { return };
    let calls = async {
        let replies = join_all((0..200).map(|n| cluster(&caller).call(id, vec![n]))).await;
        callee.close().await;
        replies
    };
    let serve = async {
        let mut served = 0;
        while let calls @ [_, ..] = &cluster(&callee).next_calls().await[..] {
            for call in calls.iter().rev() {
                cluster(&callee).reply(call.ticket, call.request.repeat(2)).await;
                served += 1;
            }
        }
        served
    };
    let (replies, served) = join!(calls, serve);
    assert_eq!(served, 200);
    assert!(replies.into_iter().zip(0..).all(|(reply, n)| reply.unwrap() == [n, n]));
    until_true(&home.session().await, "SELECT count(*) = 0 FROM calls").await;
}

#[tokio::test]
async fn a_call_is_found_without_a_notification() {
    let Some((home, _first, callee, id)) = pair().await else { return };
    assert!(cluster(&callee).next_calls().now_or_never().is_none());
    let post = format!("INSERT INTO calls VALUES ({0}::bigint << 32, {0}, false, 'quiet')", id.0);
    home.session().await.batch_execute(&post).await.unwrap();
    assert_eq!(cluster(&callee).next_calls().await[0].request, b"quiet");
}

#[tokio::test]
async fn a_call_to_a_node_that_leaves_tells_whether_it_was_taken() {
    let Some((home, caller, callee, id)) = pair().await else { return };
    let session = home.session().await;
    let call = || cluster(&caller).call(id, vec![]);
    let later = async {
        assert_eq!(cluster(&callee).next_calls().await.len(), 1);
        let leave = async {
            until_true(&session, "SELECT count(*) = 2 FROM calls").await;
            callee.close().await;
        };
        join!(call(), leave).0
    };
    let (taken, untaken) = join!(call(), later);
    assert_fails(taken, Uncertain, &[]);
    assert_conflict(untaken);
    assert_conflict(call().await);
}

#[tokio::test]
async fn a_node_that_leaves_puts_back_the_calls_that_nobody_came_for() {
    let Some((home, caller, callee, id)) = pair().await else { return };
    assert!(cluster(&callee).next_calls().now_or_never().is_none());
    let leave = async {
        until_true(&home.session().await, "SELECT count(*) = 1 FROM calls WHERE taken").await;
        callee.close().await;
    };
    assert_conflict(join!(cluster(&caller).call(id, vec![]), leave).0);
}

#[tokio::test]
async fn a_node_knows_its_peers_and_what_they_own() {
    let Some((_home, first, second, id)) = pair().await else { return };
    first.commit(creation(2)).await.unwrap();
    second.commit(creation(3)).await.unwrap();
    second.release(Lease::first(3)).await.unwrap();
    let survey = async || {
        let (peers, instances) =
            (cluster(&first).peers(), cluster(&first).acquirable(vec![1, 2, 3]));
        (peers.await.unwrap(), instances.await.unwrap())
    };
    assert_eq!(survey().await, (vec![id], vec![2, 3]));
    second.close().await;
    assert_eq!(survey().await, (vec![], vec![1, 2, 3]));
}

#[tokio::test]
async fn hints_reach_the_other_nodes_from_the_moment_they_join() {
    let Some(home) = Home::new().await else { return };
    let (first, second) = (home.node().await, home.node().await);
    for (from, to, hint) in [(&first, &second, Hint::Outbox), (&second, &first, Hint::Jobs(7))] {
        cluster(from).hint(hint);
        assert_eq!(tokio::time::timeout(PATIENCE, cluster(to).next_hint()).await, Ok(Some(hint)));
    }
    assert_eq!(join!(cluster(&first).next_hint(), first.close()).0, None);
}
