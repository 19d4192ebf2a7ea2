//! A database whose tables are published for logical replication.

use serde_json::json;
use thresher_testkit::Postgres;

use super::nodes::{Client, serve};
use crate::support::Folder;

#[test]
fn z4_work_goes_on_under_a_publication_of_all_tables() {
    let Some(database) = Postgres::start_or_skip().unwrap() else { return };
    database.sql("CREATE PUBLICATION everything FOR ALL TABLES").unwrap();
    let folder = Folder::new();
    let servers = [0, 1].map(|_| serve(&folder, &database.url()));
    let [first, second] = servers.each_ref().map(Client::of);
    let instance = first.start("review", json!({}));
    let task = second.column(&format!("task?processInstanceId={instance}"), "id").remove(0);
    second.post(&format!("task/{task}/complete"), json!({}));
    assert_eq!(first.completed("review"), 1);

    let keyless = "SELECT relname FROM pg_class
        WHERE relnamespace = 'thresher'::regnamespace AND relkind = 'r'
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)";
    assert_eq!(database.sql(keyless).unwrap(), "");
}
