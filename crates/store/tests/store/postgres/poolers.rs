//! Behind PgBouncer.

use thresher_store::ErrorKind::Unusable;
use thresher_store::{open, open_read_only};
use thresher_testkit::Daemon;

use super::{own_server, session};
use crate::support::{assert_fails, creation, tasks};

fn url(pooler: &Daemon) -> String {
    format!("postgres://tester@127.0.0.1:{}/postgres", pooler.port())
}

#[tokio::test]
async fn a_pooler_works_in_session_mode_and_is_refused_in_the_others() {
    let Some(server) = own_server() else { return };
    let Some(pooler) = Daemon::pgbouncer(&server, "pool_mode = session").unwrap() else { return };
    let store = open(&url(&pooler)).await.unwrap();
    store.commit(creation(1)).await.unwrap();
    assert_eq!(tasks(&*open_read_only(&url(&pooler)).await.unwrap()).await, [(1, 1)]);

    for mode in ["transaction", "statement", "transaction\nserver_round_robin = 1"] {
        let pooler = Daemon::pgbouncer(&server, &format!("pool_mode = {mode}")).unwrap().unwrap();
        let others = [session(&url(&pooler)).await, session(&url(&pooler)).await];
        // At once, so that the pool has two of the server's sessions to lend.
        let [one, two] = others.each_ref().map(|it| it.batch_execute("SELECT pg_sleep(0.1)"));
        tokio::try_join!(one, two).unwrap();
        assert_fails(open(&url(&pooler)).await, Unusable, &["pooler in transaction mode"]);
        assert_fails(open_read_only(&url(&pooler)).await, Unusable, &["transaction mode"]);
        let traces = "SELECT name FROM pg_settings WHERE setting <> reset_val
                AND source = 'session' AND name <> 'application_name'
            UNION SELECT name FROM pg_prepared_statements";
        for other in others.iter().cycle().take(4) {
            let messages = other.simple_query(traces).await.unwrap();
            let is_row = |it| matches!(it, &tokio_postgres::SimpleQueryMessage::Row(_));
            assert!(!messages.iter().any(is_row), "{mode}: {messages:?}");
        }
    }
}
