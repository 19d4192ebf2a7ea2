//! Every route against every role, and against no credentials.

use std::collections::BTreeSet;

use serde_json::json;
use thresher_server::Role::{Administrator, Service, User, Worker};

use crate::support::Site;

/// Who is let in: **a**dministrator, **w**orker, **u**ser, **s**ervice, **n**obody in particular.
const ROUTES: &str = "
    awusn GET    /.well-known/camunda-automation-platform/webapps
    awusn GET    /health
    awusn GET    /openapi.json
    awusn GET    /ready
    aw--- GET    /metrics
    awus- GET    version
    awus- GET    engine
    a---- GET    deployment
    a---- GET    deployment/count
    a---- GET    deployment/{id}
    a---- POST   deployment/create
    a---- GET    deployment/{id}/resources
    a---- GET    deployment/{id}/resources/{resource}/data
    awus- GET    process-definition/{id}/startForm
    awus- GET    process-definition/{id}/deployed-start-form
    awus- GET    process-definition/{id}/rendered-form
    awus- GET    process-definition/key/{key}/startForm
    awus- GET    process-definition/key/{key}/deployed-start-form
    awus- GET    process-definition/key/{key}/rendered-form
    a-us- GET    task/{id}/form
    a-us- GET    task/{id}/deployed-form
    a-us- GET    task/{id}/rendered-form
    aw--- GET    decision-definition
    aw--- GET    decision-definition/count
    aw--- GET    decision-definition/{id}
    aw--- GET    decision-definition/{id}/xml
    aw--- POST   decision-definition/{id}/evaluate
    aw--- GET    decision-definition/key/{key}
    aw--- GET    decision-definition/key/{key}/xml
    aw--- POST   decision-definition/key/{key}/evaluate
    awus- GET    process-definition
    awus- GET    process-definition/count
    awus- GET    process-definition/{id}
    aw--- GET    process-definition/{id}/xml
    awus- POST   process-definition/{id}/start
    awus- GET    process-definition/key/{key}
    aw--- GET    process-definition/key/{key}/xml
    awus- POST   process-definition/key/{key}/start
    aw--- POST   process-definition/{id}/start-with-items
    aw--- POST   process-definition/key/{key}/start-with-items
    awus- GET    process-definition/{id}/form-variables
    awus- GET    process-definition/key/{key}/form-variables
    awus- POST   process-definition/{id}/submit-form
    awus- POST   process-definition/key/{key}/submit-form
    aw--- GET    process-instance
    aw--- GET    process-instance/count
    aw--- GET    process-instance/{id}
    a---- DELETE process-instance/{id}
    aw--- GET    process-instance/{id}/variables
    aw--- POST   process-instance/{id}/variables
    aw--- GET    process-instance/{id}/variables/{name}
    aw--- PUT    process-instance/{id}/variables/{name}
    aw--- GET    process-instance/{id}/variables/{name}/items
    a---- PUT    process-instance/{id}/variables/{name}/items
    aw--- GET    execution/{id}/localVariables/{name}/items
    aw--- GET    process-instance/{id}/variables/{name}/data
    aw--- GET    execution/{id}/localVariables/{name}/data
    aw--- GET    external-task
    aw--- GET    external-task/count
    aw--- POST   external-task/fetchAndLock
    aw--- POST   external-task/complete
    aw--- GET    external-task/{id}
    aw--- GET    external-task/{id}/errorDetails
    aw--- POST   external-task/{id}/complete
    aw--- POST   external-task/{id}/failure
    aw--- POST   external-task/{id}/bpmnError
    aw--- POST   external-task/{id}/lock
    aw--- POST   external-task/{id}/extendLock
    aw--- POST   external-task/{id}/unlock
    a---- PUT    external-task/{id}/retries
    a---- PUT    external-task/{id}/priority
    a-us- GET    task
    a-us- GET    task/count
    a-us- GET    task/{id}
    a-us- GET    task/{id}/variables
    a-us- GET    task/{id}/variables/{name}
    a-us- GET    task/{id}/variables/{name}/data
    a-us- GET    task/{id}/form-variables
    a-us- GET    task/{id}/variables/{name}/items
    a-us- GET    task/{id}/identity-links
    a--s- POST   task/{id}/identity-links
    a--s- POST   task/{id}/identity-links/delete
    a-us- POST   task/{id}/delegate
    a-us- POST   task/{id}/resolve
    a-us- GET    task/{id}/comment
    a-us- POST   task/{id}/comment/create
    a-us- GET    task/{id}/localVariables/{name}
    a-us- DELETE task/{id}/localVariables/{name}
    a-us- POST   task/{id}/variables
    a-us- DELETE task/{id}/variables/{name}
    a-us- POST   task/{id}/bpmnError
    a-us- POST   task/{id}/claim
    a-us- POST   task/{id}/unclaim
    a-us- POST   task/{id}/assignee
    a-us- POST   task/{id}/complete
    a-us- POST   task/{id}/submit-form
    aw--- POST   message
    aw--- POST   signal
    aw--- GET    incident
    aw--- GET    incident/count
    aw--- GET    incident/{id}
    a---- DELETE incident/{id}
    aw--- GET    job
    aw--- GET    job/count
    a---- PUT    job/{id}/retries
    aw--- GET    history/process-instance
    aw--- GET    history/process-instance/count
    aw--- GET    history/process-instance/{id}
    aw--- GET    history/activity-instance
    aw--- GET    history/activity-instance/count
    aw--- GET    history/variable-instance
    aw--- GET    history/variable-instance/count
    a--s- GET    history/task
    a--s- GET    history/task/count
    aw--- GET    process-definition/statistics
    aw--- GET    process-definition/{id}/statistics
    aw--- GET    process-definition/key/{key}/statistics
    aw--- GET    history/incident
    aw--- GET    history/incident/count
    aw--- GET    history/fan-out
    aw--- GET    history/fan-out/count
    aw--- GET    fan-out/{id}/rows
    aw--- GET    fan-out
    aw--- GET    fan-out/count
    aw--- GET    fan-out/{id}
    aw--- GET    fan-out/{id}/iteration
    a---- POST   fan-out/{id}/retry
    a---- POST   fan-out/{id}/iteration/{ordinal}/retry
    a---- POST   fan-out/{id}/iteration/{ordinal}/skip
    a---- PUT    fan-out/{id}/concurrency
    a---- POST   fan-out/{id}/proceed
    aw--- GET    topic
    aw--- GET    topic/{name}
    a---- PUT    topic/{name}
    a---- GET    fact
    a---- DELETE process-instance/{id}/variables/{name}
    aw--- GET    execution/{id}/localVariables
    a---- POST   execution/{id}/localVariables
    aw--- GET    execution/{id}/localVariables/{name}
    a---- PUT    execution/{id}/localVariables/{name}
    a---- DELETE execution/{id}/localVariables/{name}
    a-us- GET    task/{id}/localVariables
    a-us- POST   task/{id}/localVariables
    a-us- PUT    task/{id}/localVariables/{name}
    a-us- PUT    task/{id}/variables/{name}
    a---- POST   fan-out/{id}/iteration/{ordinal}/variables
    a---- POST   fan-out/{id}/skip
    a---- POST   fan-out/{id}/retry-tolerated
    a---- POST   job/{id}/execute
    a---- PUT    job/{id}/duedate
    a---- POST   migration/generate
    a---- POST   migration/validate
    a---- POST   migration/execute
    a---- POST   migration/executeAsync
    aw--- GET    process-instance/{id}/activity-instances
    a---- POST   process-instance/{id}/modification
    a---- POST   modification/execute
    a---- POST   modification/executeAsync
    a---- PUT    process-instance/{id}/suspended
    a---- PUT    process-instance/suspended
    a---- POST   process-instance/suspended-async
    a---- PUT    process-definition/{id}/suspended
    a---- PUT    process-definition/key/{key}/suspended
    a---- DELETE history/process-instance/{id}
    a---- DELETE deployment/{id}
    a---- POST   process-instance/delete
    a---- POST   process-instance/variables-async
    a---- POST   process-instance/job-retries
    a---- POST   history/process-instance/delete
    a---- GET    batch
    a---- GET    batch/count
    a---- GET    batch/statistics
    a---- GET    batch/statistics/count
    a---- GET    batch/{id}
    a---- GET    batch/{id}/failures
    a---- GET    history/batch/{id}
    a---- GET    history/user-operation
    a---- GET    history/user-operation/count
";

fn routes() -> impl Iterator<Item = [&'static str; 3]> {
    let rows = ROUTES.trim().lines().map(|line| Vec::from_iter(line.split_whitespace()));
    // Each list and its count also take their query by POST.
    rows.flat_map(|row| {
        let is_list =
            row[2].ends_with("/count") || ROUTES.contains(&format!(" {}/count\n", row[2]));
        [row[1]]
            .into_iter()
            .chain(is_list.then_some("POST"))
            .map(move |method| [row[0], method, row[2]])
    })
}

#[test]
fn the_table_holds_every_route() {
    let document = Site::open().get("/openapi.json").json();
    let served = document["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        let path = path.trim_start_matches("/engine-rest/");
        item.as_object().unwrap().keys().map(move |method| (path, method.to_uppercase()))
    });
    let listed = routes().map(|[_, method, path]| (path, method.to_owned()));
    let (served, listed) = (BTreeSet::from_iter(served), BTreeSet::from_iter(listed));
    assert_eq!(served.symmetric_difference(&listed).next(), None);
}

#[test]
fn the_document_asks_for_credentials_only_where_the_server_does() {
    let asked = |site: Site| {
        site.get("/openapi.json").json()["paths"]["/metrics"]["get"]["security"][0].clone()
    };
    assert_eq!(asked(Site::open()), json!(null));
    assert_eq!(asked(Site::guarded([("ann", User, &[])]).0), json!({ "basic": ["worker"] }));
}

#[test]
fn each_route_admits_its_roles_and_no_others() {
    let (site, [administrator, worker, user, service]) = Site::guarded([
        ("root", Administrator, &[]),
        ("robot", Worker, &[]),
        ("ann", User, &[]),
        ("list", Service, &[]),
    ]);
    let (nobody, impostor) = ((*site).clone(), site.header("authorization", "Bearer guess"));
    let askers = [
        ('a', administrator),
        ('w', worker),
        ('u', user),
        ('s', service),
        ('n', nobody),
        ('n', impostor),
    ];
    for [admitted, method, path] in routes() {
        let parts = path.split('/').map(|part| if part.starts_with('{') { "77" } else { part });
        let path = parts.collect::<Vec<_>>().join("/");
        for (letter, asker) in &askers {
            let reply = asker.send(method, &path, "");
            let expected: &[u16] = match letter {
                _ if admitted.contains(*letter) => &[200, 400, 404, 500],
                'n' => &[401],
                _ => &[403],
            };
            assert!(expected.contains(&reply.status), "{letter} {method} {path}: {reply:?}");
            assert!(!reply.text.contains("there is no route"), "{path}");
        }
    }
}
