//! Several hosts: a primary that freezes, and its standby.

use thresher_store::ErrorKind::{Unavailable, Uncertain, Unusable};
use thresher_store::{Lease, PostgresStore, Store, open, open_read_only};
use thresher_testkit::Postgres;
use tokio::join;

use super::{cluster, own_server, session, until, until_true};
use crate::support::{assert_fails, creation, put, tasks, under};

fn url(first: &Postgres, second: &Postgres, parameters: &str) -> String {
    let hosts = format!(":{},127.0.0.1:{}/", first.port(), second.port());
    format!("{}?{parameters}", first.url().replace(&format!(":{}/", first.port()), &hosts))
}

#[tokio::test]
async fn a_frozen_primary_does_not_block_failover() {
    let Some(primary) = own_server() else { return };
    let standby = primary.start_standby().unwrap();
    let url = url(&primary, &standby, "connect_timeout=2&thresher_lease=3s");
    let store = PostgresStore::connect(&url).await.unwrap();
    store.commit(creation(1)).await.unwrap();
    let count = "SELECT count(*) FROM thresher.instances";
    until(async || standby.sql(count).is_ok_and(|it| it == "1")).await;

    primary.set_frozen(true).unwrap();
    let frozen = format!("port {}: no answer within 2s", primary.port());
    let behind = format!("port {}: it is a standby", standby.port());
    let promotion = async {
        assert_fails(open(&url).await, Unavailable, &[&frozen, &behind]);
        standby.promote().unwrap();
    };
    let (stuck, ()) = join!(store.commit(under(Lease::first(1), vec![put(b"a", b"")])), promotion);
    assert!(matches!(stuck.unwrap_err().kind(), Uncertain | Unavailable));
    until(async || cluster(&store).is_leased()).await;
    store.commit(creation(2)).await.unwrap();

    // The former primary still takes writes, and comes first in the URL.
    primary.set_frozen(false).unwrap();
    for rows in futures_util::future::join_all((0..20).map(|_| tasks(&store))).await {
        assert_eq!(rows, [(1, 1), (2, 1)]);
    }
    assert_eq!(primary.sql(count).unwrap(), "1");
}

#[tokio::test]
async fn a_reader_uses_the_primary_unless_it_asks_for_a_standby() {
    let Some(primary) = own_server() else { return };
    let store = open(&primary.url()).await.unwrap();
    let standby = primary.start_standby().unwrap();
    standby.sql("SELECT pg_wal_replay_pause()").unwrap();
    let is_paused = "SELECT pg_get_wal_replay_pause_state() = 'paused'";
    until_true(&session(&standby.url()).await, is_paused).await;
    store.commit(creation(1)).await.unwrap();

    for (first, second, attributes, seen) in [
        (&standby, &primary, "", 1),
        (&standby, &primary, "primary", 1),
        (&standby, &primary, "read-write", 1),
        (&standby, &primary, "any", 0),
        (&primary, &standby, "standby", 0),
        (&primary, &standby, "read-only", 0),
        (&primary, &standby, "prefer-standby", 0),
        (&primary, &primary, "prefer-standby", 1),
    ] {
        let url = url(first, second, &format!("target_session_attrs={attributes}"));
        assert_eq!(tasks(&*open_read_only(&url).await.unwrap()).await.len(), seen, "{attributes}");
    }
    assert_fails(open_read_only(&standby.url()).await, Unavailable, &["it is a standby"]);
    let url = url(&primary, &standby, "target_session_attrs=standby");
    assert_fails(open(&url).await, Unusable, &["`target_session_attrs`"]);
}

#[tokio::test]
async fn an_abandoned_statement_is_cancelled() {
    let Some(server) = own_server() else { return };
    let _store = open(&format!("{}?thresher_lease=3s", server.url())).await.unwrap();
    // The heartbeat gives up on a statement long before the server's own limit.
    let holder = session(&server.url()).await;
    holder.batch_execute("BEGIN; LOCK thresher.nodes").await.unwrap();
    let log = || std::fs::read_to_string(server.folder().join("log")).unwrap();
    until(async || log().contains("canceling statement due to user request")).await;
}
