//! Roles, sessions, and requests from other sites.

use serde_json::json;
use thresher::{Detail, Heard};

use crate::site::{BILLING, BOARD, EXPENSE, PASSWORD, Site, VOTE};

/// Who a route is for.
#[derive(Clone, Copy, PartialEq)]
enum For {
    Anyone,
    People,
    Operators,
}

/// Each route as the router spells it, with its methods.
const ROUTES: &[(&str, &str, For)] = &[
    ("/console/processes", "GET POST", For::Operators),
    ("/console/processes/{id}", "GET POST", For::Operators),
    ("/console/instances", "GET", For::Operators),
    ("/console/instances/{id}", "GET", For::Operators),
    ("/console/instances/{id}/variable", "GET POST", For::Operators),
    ("/console/fan-outs/{id}", "GET", For::Operators),
    ("/console/fan-outs/{id}/limit", "POST", For::Operators),
    ("/console/fan-outs/{id}/{ordinal}/retry", "POST", For::Operators),
    ("/console/fan-outs/{id}/{ordinal}/skip", "POST", For::Operators),
    ("/console/fan-outs/{id}/retry", "POST", For::Operators),
    ("/console/fan-outs/{id}/proceed", "POST", For::Operators),
    ("/console/fan-outs/{id}/skip", "POST", For::Operators),
    ("/console/fan-outs/{id}/retry-tolerated", "POST", For::Operators),
    ("/console/instances/{id}/suspension", "POST", For::Operators),
    ("/console/instances/{id}/move", "POST", For::Operators),
    ("/console/instances/{id}/timer", "POST", For::Operators),
    ("/console/instances/{id}/delete", "POST", For::Operators),
    ("/console/instances/{id}/migration", "GET POST", For::Operators),
    ("/console/processes/{id}/suspension", "POST", For::Operators),
    ("/console/processes/{id}/delete", "POST", For::Operators),
    ("/console/incidents/{id}/mend", "POST", For::Operators),
    ("/console/tasks/{id}/resolve", "POST", For::People),
    ("/console/batches/{number}", "GET", For::Operators),
    ("/console/decision", "GET", For::Operators),
    ("/console/topics", "GET POST", For::Operators),
    ("/console/topics/resume", "POST", For::Operators),
    ("/console/incidents", "GET", For::Operators),
    ("/console/incidents/{id}", "GET", For::Operators),
    ("/console/incidents/{id}/retry", "POST", For::Operators),
    ("/console/incidents/{id}/retry-alike", "POST", For::Operators),
    ("/console/instances/{id}/retry", "POST", For::Operators),
    ("/console/instances/{id}/cancel", "POST", For::Operators),
    ("/console/process-instance/{id}", "GET", For::Operators),
    ("/console/repository/", "GET", For::Operators),
    ("/console/", "GET", For::People),
    ("/console/inbox", "GET", For::People),
    ("/console/tasks/{id}/assign", "POST", For::Operators),
    ("/console/start", "GET", For::People),
    ("/console/start/{id}", "GET POST", For::People),
    ("/console/act-as", "POST", For::People),
    ("/console/tasks/{id}/variable", "GET", For::People),
    ("/console/tasks/{id}/claim", "POST", For::People),
    ("/console/tasks/{id}/unclaim", "POST", For::People),
    ("/console/tasks/{id}", "GET POST", For::People),
    ("/console/assets/{name}", "GET", For::Anyone),
    ("/console/{*rest}", "GET POST", For::Anyone),
    ("/console/sign-in", "GET POST", For::Anyone),
    ("/console/sign-out", "POST", For::Anyone),
];

/// A request for each route and method, about things that exist.
fn requests(site: &Site) -> Vec<(&'static str, String, For)> {
    let billing = site.start(BILLING, "b", json!({ "orders": [1, 2] }));
    let jobs = site.fan_out(billing);
    jobs.fail(0, "declined");
    let task = site.tasks(site.start(VOTE, "v", json!({ "board": BOARD })))[0];
    let things = [
        ("/console/processes/{id}", site.deploy(BILLING)),
        ("/console/start/{id}", site.deploy(BILLING).replace("processes", "start")),
        ("/console/fan-outs/{id}", jobs.path.clone()),
        ("/console/incidents/{id}", site.incident(billing)),
        ("tasks/{id}", format!("tasks/{task}")),
        ("{id}", billing.to_string()),
        ("{number}", "1".to_owned()),
        ("{ordinal}", "0".to_owned()),
        ("{name}", "console.css".to_owned()),
        ("{*rest}", "nothing".to_owned()),
    ];
    let path = |route: &str| {
        things.iter().fold(route.to_owned(), |it, (hole, thing)| it.replace(hole, thing))
    };
    let each = ROUTES.iter().flat_map(|(route, methods, who)| {
        methods.split(' ').map(|method| (method, path(route), *who))
    });
    each.collect()
}

#[test]
fn the_table_has_every_route() {
    let source = include_str!("../../src/console/mod.rs");
    let routed = source
        .split(".route(")
        .filter_map(|it| it.trim_start().strip_prefix('"')?.split('"').next());
    let mut routed = Vec::from_iter(routed.filter(|it| it.starts_with("/console/")));
    let mut listed = Vec::from_iter(ROUTES.iter().map(|it| it.0));
    routed.sort_unstable();
    listed.sort_unstable();
    assert_eq!(routed, listed);
}

#[test]
fn every_route_admits_its_role_and_no_other() {
    let site = Site::with_users();
    let requests = requests(&site);
    for name in [None, Some("ann"), Some("admin")] {
        let client = name.map_or_else(|| site.visitor(), |name| site.signed_in(name));
        for (method, path, who) in &requests {
            let answer = if *method == "GET" { client.get(path) } else { client.post(path, &[]) };
            let is_sent_to_sign_in = answer.header("location").starts_with("/console/sign-in");
            let seen = (is_sent_to_sign_in, answer.text().contains("This needs the role"));
            let expected = match (name, who) {
                _ if path == "/console/sign-out" => (true, false),
                (None, For::People | For::Operators) => (true, false),
                (Some("ann"), For::Operators) => (false, true),
                _ => (false, false),
            };
            assert_eq!(seen, expected, "{name:?}: {method} {path}");
            assert!(answer.status < 500 && answer.status != 405, "{name:?}: {method} {path}");
            assert!(answer.header("content-security-policy").starts_with("default-src 'none'"));
        }
    }
}

#[test]
fn no_form_is_taken_from_another_site() {
    for (site, name) in [(Site::open(), None), (Site::with_users(), Some("admin"))] {
        let requests = requests(&site);
        let client = name.map_or_else(|| site.visitor(), |name| site.signed_in(name));
        let mut facts = site.engine.facts(Detail::Full);
        let foreign: [&[(&str, &str)]; 5] = [
            &[],
            &[("origin", "https://elsewhere.example")],
            &[("origin", "null")],
            &[("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site")],
            &[("origin", &site.base), ("sec-fetch-site", "cross-site")],
        ];
        let fields = [("name", "admin"), ("password", PASSWORD), ("value", "1"), ("limit", "1")];
        for (_, path, _) in requests.iter().filter(|it| it.0 == "POST") {
            for headers in foreign {
                let answer = client.post_with(path, headers, &fields);
                assert_eq!(
                    (answer.status, answer.header("set-cookie")),
                    (403, ""),
                    "{path} {headers:?}"
                );
            }
        }
        // The first thing to happen since is this start.
        let marker = site.start(EXPENSE, "marker", json!({}));
        let first = site.run(async { Ok(facts.next().await) });
        assert!(matches!(first, Some(Heard::Fact(fact)) if fact.instance == marker));
    }
}

#[test]
fn a_wrong_password_and_a_program_get_no_session() {
    let site = Site::with_users();
    let client = site.visitor();
    let attempt =
        |name, password| client.post("/console/sign-in", &[("name", name), ("password", password)]);
    attempt("ann", "guess").shows(403, "The name or the password is wrong.");
    attempt("robot", PASSWORD).shows(403, "That account is for a program.");
    attempt("list", PASSWORD).shows(403, "That account is for a program.");
    attempt("ann", &"x".repeat(20_000)).shows(413, "That is too large");
    assert!(client.cookies.borrow().is_empty());
}

#[test]
fn a_session_ends_by_signing_out_by_age_and_by_twenty_newer_ones() {
    let site = Site::with_users();
    let (left, copy, other) = (site.signed_in("ann"), site.visitor(), site.signed_in("bo"));
    copy.cookies.replace(left.cookies.borrow().clone());
    assert_eq!(copy.get("/console/inbox").status, 200);
    left.post("/console/sign-out", &[]);
    assert_eq!(copy.get("/console/inbox").status, 303);

    let oldest = site.signed_in("ann");
    site.pass(1);
    let newer = Vec::from_iter((0..20).map(|_| site.signed_in("ann")));
    let statuses = || [&oldest, &other, &newer[0]].map(|it| it.get("/console/inbox").status);
    assert_eq!(statuses(), [303, 200, 200]);
    site.pass(12 * 3600 - 1);
    assert_eq!(statuses(), [303, 303, 200]);
}

#[test]
fn the_cookie_is_kept_from_scripts_and_under_tls_from_plain_http() {
    let site = Site::with_users();
    let cookie = |origin: &str| {
        let headers = [("origin", origin), ("sec-fetch-site", "same-origin")];
        let fields = [("name", "ann"), ("password", PASSWORD)];
        site.visitor()
            .post_with("/console/sign-in", &headers, &fields)
            .header("set-cookie")
            .to_owned()
    };
    assert!(cookie(&site.base).ends_with("; HttpOnly; SameSite=Lax"));
    assert!(cookie("https://proxy.example").ends_with("; HttpOnly; SameSite=Lax; Secure"));
}

#[test]
fn signing_in_leads_on_to_the_wanted_page_and_never_to_another_site() {
    let site = Site::with_users();
    let wanted = site.visitor().get("/console/instances?key=a%26b");
    assert_eq!(
        wanted.header("location"),
        "/console/sign-in?next=%2Fconsole%2Finstances%3Fkey%3Da%2526b"
    );
    for (next, expected) in [
        ("/console/instances?key=a%26b", "/console/instances?key=a%26b"),
        ("//elsewhere.example/console/", "/console/"),
        ("https://elsewhere.example/console/", "/console/"),
        ("/console/\r\nSet-Cookie: a=b", "/console/"),
    ] {
        let fields = [("name", "admin"), ("password", PASSWORD), ("next", next)];
        assert_eq!(site.visitor().post("/console/sign-in", &fields).header("location"), expected);
    }
}

#[test]
fn h2_a_user_sees_and_works_only_their_own_tasks() {
    let site = Site::with_users();
    let task = format!("/console/tasks/{}", site.tasks(site.start(EXPENSE, "e", json!({})))[0]);
    let (ann, fay, answer) =
        (site.signed_in("ann"), site.signed_in("fay"), [("field.granted", "1")]);
    ann.post("/console/act-as", &[("name", "fay")]).shows(403, "under their own name");
    ann.cookies.borrow_mut().insert("thresher-alias".into(), "ZmF5CmZpbmFuY2U".into());
    ann.get("/console/inbox?all=true").shows(200, "Nothing waits for you");
    for refused in
        [ann.get(&task), ann.post(&format!("{task}/claim"), &[]), ann.post(&task, &answer)]
    {
        refused.shows(404, "There is no task");
    }
    site.signed_in("admin").get("/console/inbox?all=true").shows(200, "Review the claim");

    fay.post(&task, &answer).shows(403, "is not claimed by fay");
    fay.follow(fay.post(&format!("{task}/claim"), &[])).shows(200, "The task is yours.");
    fay.follow(fay.post(&format!("{task}/unclaim"), &[])).shows(200, "Review the claim Unclaimed");
}

#[test]
fn without_users_a_visitor_can_act_as_anyone() {
    let site = Site::open();
    let task = site.tasks(site.start(EXPENSE, "e", json!({})))[0];
    let client = site.visitor();
    let act = |name, groups| {
        client.follow(client.post("/console/act-as", &[("name", name), ("groups", groups)]))
    };
    act("Zoë", "legal").shows(200, "Acting as Zoë").shows(200, "Nothing waits for you");
    act("Zoë", "legal, finance").shows(200, "Review the claim");
    client.post(&format!("/console/tasks/{task}/claim"), &[]);
    act("", "").shows(200, "With Zoë");
}
