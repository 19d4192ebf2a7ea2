//! Behind nginx.

use serde_json::json;
use thresher_server::Role::Administrator;
use thresher_testkit::Daemon;

use crate::support::Site;

const WEBAPPS: &str = "/.well-known/camunda-automation-platform/webapps";

fn nginx(site: &Site, directives: &str) -> Option<Daemon> {
    Daemon::nginx(&format!("proxy_pass http://{}; {directives}", site.address)).unwrap()
}

#[test]
fn y9_without_users_a_proxy_is_refused_unless_it_is_trusted() {
    let (site, trusting) = (Site::open(), Site::serving(|server| server.trust_proxy(true)));
    for header in ["forwarded", "via", "x-forwarded-for", "x-forwarded-proto", "x-real-ip"] {
        site.header(header, "a").get("version").refused(403, "`--trust-proxy`");
        trusting.header(header, "a").get("version").json();
    }
    let (Some(proxy), Some(trusted)) = (nginx(&site, ""), nginx(&trusting, "")) else { return };
    for path in ["version", "/console/processes", "/metrics"] {
        site.through(proxy.port()).get(path).refused(403, "shows a proxy");
        assert_eq!(trusting.through(trusted.port()).get(path).status, 200);
    }
}

#[test]
fn y9_with_users_facts_and_the_modelers_link_pass_a_proxy() {
    let (site, [root]) = Site::guarded([("root", Administrator, &[])]);
    let Some(proxy) = nginx(&site, "") else { return };
    let client = root.through(proxy.port());
    let mut facts = client.events("fact");
    let instance = client.start("review", json!({}));
    assert_eq!(facts.next().unwrap()["processInstanceId"], instance);

    // Told nothing, the Modeler opens Cockpit's usual path.
    client.get(WEBAPPS).refused(404, "proxy");
    assert!(client.get("/camunda/app/cockpit/default/").text.contains("Sign in"));

    let telling = "proxy_set_header X-Forwarded-Host $http_host;
        proxy_set_header X-Forwarded-Proto $scheme;";
    let proxy = nginx(&site, telling).unwrap();
    let (client, origin) =
        (root.through(proxy.port()), format!("http://127.0.0.1:{}", proxy.port()));
    assert_eq!(client.get(WEBAPPS).json()["cockpitUrl"], format!("{origin}/console/"));
    client.header("origin", &origin).get("version").json();
    client.header("origin", "http://other.test").get("version").refused(403, "`Origin`");
}
