//! Outages, lost answers and frozen nodes.

use thresher_store::ErrorKind::{Unavailable, Uncertain, Unusable};
use thresher_store::{Acquired, Batch, Lease, PostgresStore, RowChange, Store};
use tokio::join;

use super::relay::{HANG_UP, Relay, STALL};
use super::{Home, cluster, own_server, owner, session, until, until_true};
use crate::support::{assert_conflict, assert_fails, creation, own, put, task, tasks, under};

fn write(lease: Lease, state: &[u8]) -> Batch {
    under(lease, vec![put(b"state", state)])
}

async fn state(store: &PostgresStore, instance: u64) -> Vec<u8> {
    store.records(instance).await.unwrap().remove(0).1
}

#[tokio::test]
async fn a_node_outlasts_a_restart_of_the_database() {
    let Some(server) = own_server() else { return };
    let url = format!("{}?thresher_lease=2s", server.url());
    let (caller, store) = join!(PostgresStore::connect(&url), PostgresStore::connect(&url));
    let (caller, store) = (caller.unwrap(), store.unwrap());
    store.commit(creation(1)).await.unwrap();
    let callee = owner(&caller, 1).await;
    let stop = async {
        cluster(&store).next_calls().await;
        server.stop().unwrap();
    };
    assert_fails(join!(cluster(&caller).call(callee, vec![]), stop).0, Uncertain, &[]);

    until(async || !cluster(&store).is_leased()).await;
    assert_fails(store.commit(creation(2)).await, Unavailable, &["tester:***@"]);
    assert_fails(store.acquire(1).await, Unavailable, &[]);
    assert_fails(store.records(1).await, Unavailable, &[]);
    assert_fails(cluster(&caller).call(callee, vec![]).await, Unavailable, &[]);
    assert_fails(PostgresStore::connect(&url).await, Unavailable, &["refused"]);

    server.resume().unwrap();
    until(async || cluster(&store).is_leased() && cluster(&caller).is_leased()).await;
    store.commit(write(own(&store, 1).await, b"later")).await.unwrap();
    assert_eq!(tasks(&store).await, [(1, 1)]);
    let answer = async {
        let call = cluster(&store).next_calls().await.remove(0);
        cluster(&store).reply(call.ticket, b"back".to_vec()).await;
    };
    let callee = owner(&caller, 1).await;
    assert_eq!(join!(cluster(&caller).call(callee, vec![]), answer).0.unwrap(), b"back");
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_uncertain() {
    let Some(server) = own_server() else { return };
    let relay = Relay::to(&server).await;
    let store = PostgresStore::connect(&relay.url).await.unwrap();
    store.commit(creation(1)).await.unwrap();
    assert_fails(store.commit(write(Lease::first(1), HANG_UP)).await, Uncertain, &[]);
    assert_eq!(state(&store, 1).await, HANG_UP);
    store.commit(write(own(&store, 1).await, b"later")).await.unwrap();
}

#[tokio::test]
async fn a_frozen_node_blocks_no_one_and_commits_nothing_stale() {
    let Some(server) = own_server() else { return };
    let relay = Relay::to(&server).await;
    let frozen = PostgresStore::connect(&format!("{}?thresher_lease=2s", relay.url)).await.unwrap();
    let other = PostgresStore::connect(&server.url()).await.unwrap();
    frozen.commit(creation(1)).await.unwrap();
    frozen.commit(creation(2)).await.unwrap();
    let id = cluster(&frozen).id();

    let take_over = async {
        let is_stuck = "SELECT count(*) > 0 FROM thresher.instances WHERE id = 1 AND xmax <> 0";
        until_true(&session(&server.url()).await, is_stuck).await;
        until(async || matches!(other.acquire(1).await.unwrap(), Acquired::Owned(..))).await;
        assert!(!cluster(&frozen).is_leased());
        relay.set_stalled(false);
    };
    let (stuck, ()) = join!(frozen.commit(write(Lease::first(1), STALL)), take_over);
    assert_fails(stuck, Uncertain, &[]);
    assert_conflict(frozen.commit(write(Lease::first(1), b"stale")).await);
    assert_eq!(state(&other, 1).await, b"new");

    until(async || cluster(&frozen).is_leased()).await;
    assert_ne!(cluster(&frozen).id(), id);
    assert_conflict(frozen.commit(write(Lease::first(2), b"stale")).await);
    frozen.commit(write(own(&frozen, 2).await, b"anew")).await.unwrap();
    assert_eq!(owner(&frozen, 1).await, cluster(&other).id());
}

#[tokio::test]
async fn a_server_that_says_nothing_is_given_up() {
    let Some(server) = own_server() else { return };
    let relay = Relay::to(&server).await;
    relay.set_stalled(true);
    let outcome = PostgresStore::connect(&format!("{}?connect_timeout=1", relay.url)).await;
    assert_fails(outcome, Unavailable, &["no answer within 1s"]);
}

#[tokio::test]
async fn a_node_whose_lease_is_over_commits_nothing_before_it_rejoins() {
    let Some(home) = Home::new().await else { return };
    let (store, session) = (home.node().await, home.session().await);
    store.commit(creation(1)).await.unwrap();
    let bar =
        "ALTER TABLE nodes ADD CONSTRAINT barred CHECK (id = 1); UPDATE nodes SET expires = now()";
    session.batch_execute(bar).await.unwrap();

    let rows = Batch::of_rows(vec![RowChange::Put(task(0, 1))]);
    assert_conflict(store.commit(write(Lease::first(1), b"stale")).await);
    assert_fails(store.commit(rows.clone()).await, Unavailable, &["lease ran out"]);
    assert_fails(store.commit(creation(2)).await, Unavailable, &["lease ran out"]);
    assert_fails(store.acquire(1).await, Unavailable, &["lease ran out"]);
    assert!(!cluster(&store).is_leased());

    session.batch_execute("ALTER TABLE nodes DROP CONSTRAINT barred").await.unwrap();
    until(async || cluster(&store).is_leased()).await;
    store.commit(rows).await.unwrap();
    assert_eq!(tasks(&store).await, [(0, 1), (1, 1)]);
    store.close().await;
}

#[tokio::test]
async fn a_node_passes_over_a_host_that_cannot_be_written() {
    let (Some(standby), Some(primary)) = (own_server(), own_server()) else { return };
    let (first, second) = (standby.url(), primary.url());
    let demote = "ALTER ROLE CURRENT_USER SET default_transaction_read_only = on";
    session(&first).await.batch_execute(demote).await.unwrap();
    assert_fails(PostgresStore::connect(&first).await, Unavailable, &["sessions are read-only"]);

    // One URL has one password for all its hosts.
    let password = first.split([':', '@']).nth(2).unwrap();
    let primary_session = session(&second).await;
    primary_session
        .batch_execute(&format!("ALTER ROLE CURRENT_USER PASSWORD '{password}'"))
        .await
        .unwrap();
    let url =
        format!("{},{}", first.rsplit_once('/').unwrap().0, second.split_once('@').unwrap().1);
    PostgresStore::connect(&url).await.unwrap().commit(creation(1)).await.unwrap();
    until_true(&primary_session, "SELECT count(*) = 1 FROM thresher.instances").await;
}

#[tokio::test]
async fn a_call_too_large_for_the_database_holds_up_no_other() {
    let Some(home) = Home::new().await else { return };
    let (caller, store) = join!(home.node(), home.node());
    store.commit(creation(1)).await.unwrap();
    let callee = owner(&caller, 1).await;
    // Zeroed pages cost nothing until they are touched.
    let too_large = || vec![0; (512 << 20) + 1];
    let refusal = cluster(&caller).call(callee, too_large()).await;
    assert_fails(refusal, Unusable, &["request has 536870913 bytes"]);

    let exchange = async |reply| {
        let answer = async {
            let call = cluster(&store).next_calls().await.remove(0);
            cluster(&store).reply(call.ticket, reply).await;
        };
        join!(cluster(&caller).call(callee, vec![]), answer).0
    };
    assert_fails(exchange(too_large()).await, Uncertain, &["lost"]);
    assert_eq!(exchange(b"small".to_vec()).await.unwrap(), b"small");
}
