//! Connecting: the schema, logins and TLS.

use futures_util::future::join_all;
use thresher_store::ErrorKind::{Unavailable, Unusable};
use thresher_store::{Durability, PostgresStore, Store, open, open_read_only};

use super::{Home, own_server, session};
use crate::support::{assert_fails, creation, own, tasks};

#[tokio::test]
async fn nodes_that_start_together_make_one_schema() {
    let Some(home) = Home::new().await else { return };
    let session = home.session().await;
    let drop = "DO $$ BEGIN EXECUTE format('DROP SCHEMA %I CASCADE', current_schema); END $$";
    session.batch_execute(drop).await.unwrap();
    assert_fails(open_read_only(home.url()).await, Unusable, &["no store"]);

    let nodes = join_all((0..6).map(|_| home.node())).await;
    let firsts = join_all(nodes.iter().map(|node| node.reserve(1))).await;
    let mut firsts: Vec<_> = firsts.into_iter().map(Result::unwrap).collect();
    firsts.sort_unstable();
    assert_eq!(firsts, [1, 2, 3, 4, 5, 6]);
}

#[tokio::test]
async fn a_reader_sees_commits_and_is_no_node() {
    let Some(home) = Home::new().await else { return };
    let reader = open_read_only(home.url()).await.unwrap();
    let writer = open(home.url()).await.unwrap();
    writer.commit(creation(1)).await.unwrap();
    assert_eq!(tasks(&*reader).await, [(1, 1)]);
    assert!(reader.cluster().is_none() && reader.durability() == Durability::ReadOnly);
    assert_fails(reader.commit(creation(2)).await, Unusable, &["only for reading"]);
    assert_fails(reader.reserve(1).await, Unusable, &["only for reading"]);

    writer.close().await;
    assert_eq!(own(&home.node().await, 1).await.fence, 1);
}

#[tokio::test]
async fn a_newer_or_foreign_schema_is_refused() {
    let Some(home) = Home::new().await else { return };
    let session = home.session().await;
    for (change, cause) in [
        ("UPDATE thresher SET format = 99", "newer release wrote it in format 99"),
        ("DROP TABLE thresher; CREATE TABLE thresher (make text)", "not a Thresher store"),
    ] {
        session.batch_execute(change).await.unwrap();
        assert_fails(open(home.url()).await, Unusable, &[cause]);
        assert_fails(open_read_only(home.url()).await, Unusable, &[cause]);
    }
    assert!(session.query("SELECT FROM nodes", &[]).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_plain_role_needs_its_password_and_a_schema() {
    let Some(server) = own_server() else { return };
    let setup =
        "CREATE ROLE ann LOGIN PASSWORD 'a secret@'; CREATE SCHEMA \"Ann-1\" AUTHORIZATION ann";
    session(&server.url()).await.batch_execute(setup).await.unwrap();
    let url =
        |password, rest| format!("postgres://ann:{password}@127.0.0.1:{}/{rest}", server.port());
    for (url, cause) in [
        (url("no-secret", "postgres"), "password authentication failed"),
        (url("a%20secret%40", "absent"), "\"absent\" does not exist"),
        (url("a%20secret%40", "postgres"), "permission denied"),
    ] {
        let error = assert_fails(open(&url).await, Unusable, &["ann:***@127.0.0.1", cause]);
        assert!(!format!("{error:?}").contains("secret"));
    }
    let store = open(&url("a%20secret%40", "postgres?thresher_schema=Ann-1")).await.unwrap();
    store.commit(creation(1)).await.unwrap();
}

#[tokio::test]
async fn each_ssl_mode_checks_what_it_promises() {
    let Some(server) = own_server() else { return };
    let connect = async |host, parameters: &str| {
        let url = server.url().replace("127.0.0.1", host);
        PostgresStore::connect(&format!("{url}?hostaddr=127.0.0.1&{parameters}")).await
    };
    assert_fails(connect("localhost", "sslmode=require").await, Unavailable, &["support TLS"]);
    let stranger = tempfile::NamedTempFile::new().unwrap();
    std::fs::copy(server.offer_tls().unwrap(), &stranger).unwrap();
    let trusted = server.offer_tls().unwrap();
    let mode =
        |mode, root: &std::path::Path| format!("sslmode={mode}&sslrootcert={}", root.display());

    let session = session(&server.url()).await;
    for (name, host, parameters, is_encrypted) in [
        ("a", "localhost", "sslmode=disable".to_owned(), false),
        ("b", "localhost", String::new(), true),
        ("c", "127.0.0.1", "sslmode=require".to_owned(), true),
        ("d", "127.0.0.1", mode("verify-ca", &trusted), true),
        ("e", "localhost", mode("verify-full", &trusted), true),
    ] {
        let _store = connect(host, &format!("{parameters}&application_name={name}")).await.unwrap();
        let ssl = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
            WHERE application_name = $1";
        assert_eq!(session.query_one(ssl, &[&name]).await.unwrap().get::<_, bool>(0), is_encrypted);
    }
    for (host, parameters) in [
        ("127.0.0.1", mode("verify-full", &trusted)),
        ("localhost", mode("verify-ca", stranger.path())),
        ("localhost", mode("require", stranger.path())),
    ] {
        assert_fails(connect(host, &parameters).await, Unavailable, &["invalid peer certificate"]);
    }
    let error = connect("localhost", "sslmode=verify-full").await.err().unwrap();
    assert!(error.to_string().contains("certificate"), "{error}");
    let absent = mode("verify-full", &trusted.with_extension("absent"));
    assert_fails(connect("localhost", &absent).await, Unusable, &["`sslrootcert`:"]);
}
