//! Each limit of a running instance, at its value and one past it.

use thresher_conformance::{Host, Restarts, environment};
use thresher_data_plane::{Map, Value};
use thresher_model::{
    Activity, Call, Flow, Gateway, Loop, MAX_NAME, MultiInstance, Process, ProcessBuilder, UserTask,
};
use thresher_runtime::{Claimant, Command, Failure, JobAction, Limits, check_variables};

use crate::support::{Drive, fan_out, list, map, start, start_in};

/// `run` must have no incident at the limit, and one that has the words just past it.
#[track_caller]
fn assert_edge(limit: usize, words: &str, run: impl Fn(usize) -> Host) {
    let messages =
        |size| Vec::from_iter(run(size).open_incidents().into_iter().map(|it| it.message));
    assert_eq!(messages(limit), [""; 0]);
    let past = messages(limit + 1);
    assert!(past.first().is_some_and(|message| message.contains(words)), "{past:?}");
}

fn limited(processes: &[ProcessBuilder], set: impl FnOnce(&mut Limits)) -> Host {
    let mut env = environment(processes).unwrap();
    set(&mut env.limits);
    start_in(env, Map::new(), Restarts::Never)
}

fn times(count: usize) -> MultiInstance {
    MultiInstance::times(count.to_string().as_str())
}

#[test]
fn a_fan_out_has_a_greatest_width() {
    assert_eq!(Limits::default().width, 100_000_000);
    assert_edge(1_000_000, "ceiling of 1000000", |count| {
        limited(&[fan_out(times(count).max_concurrency(1))], |limits| limits.width = 1_000_000)
    });
}

#[test]
fn l4_the_step_budget_can_be_spent_to_the_last() {
    assert_edge(30, "budget of 30", |count| {
        let condition = format!("loopCounter < {count}");
        let task = Activity::task("t").standard_loop(Loop::new(condition.as_str()));
        limited(&[Process::builder("main").then(task)], |limits| limits.steps = 30)
    });
}

#[test]
fn a_scope_holds_a_most_tokens() {
    assert_edge(12, "limit of 12 tokens", |count| {
        let process =
            Process::builder("main").with(Gateway::parallel("fork")).with(Activity::service("t"));
        let process = (0..count).fold(process, |process, _| process.flow(Flow::new("fork", "t")));
        limited(&[process], |limits| limits.tokens = 12)
    });
}

#[test]
fn calls_nest_a_thousand_deep_at_most() {
    assert_edge(1_000, "limit of 1000", |depth| {
        let mut processes = vec![Process::builder("p0").then(Activity::task("t"))];
        processes.extend((0..depth).map(|inner| {
            let call = Activity::call("c", Call::new(format!("p{inner}")));
            Process::builder(format!("p{}", inner + 1)).then(call)
        }));
        limited(&processes, |_| {})
    });
}

#[test]
fn a_call_tree_has_a_most_open_elements() {
    // The process and the activity are open too.
    assert_edge(50, "limit of 50 elements", |open| {
        let task = Activity::user("t", UserTask::default()).multi_instance(times(open - 2));
        limited(&[Process::builder("main").then(task)], |limits| limits.open = 50)
    });
}

#[test]
fn a_task_has_a_most_candidates_and_they_a_longest_name() {
    let offer = |users: Value| {
        let task = Activity::user("t", UserTask::default().users("users"));
        start(Process::builder("main").then(task), map([("users", users)]))
    };
    assert_edge(10_000, "limit of 10000", |count| offer(list((0..count).map(|n| format!("u{n}")))));
    assert_edge(MAX_NAME, "limit of 512 bytes", |bytes| offer(list(["u".repeat(bytes)])));
}

#[test]
fn a_variable_has_a_longest_name() {
    let check = |bytes| check_variables(&Map::from_iter([("n".repeat(bytes), 1)]));
    check(MAX_NAME).unwrap();
    assert!(check(MAX_NAME + 1).unwrap_err().to_string().contains("512 bytes"));
}

#[test]
fn an_incident_keeps_the_start_of_a_long_failure() {
    for more in [0, 1] {
        let mut host = start(Process::builder("main").then(Activity::service("t")), Map::new());
        let failure =
            Failure::fatal("m".repeat(4_000 + more)).with_details("d".repeat(64_000 + more));
        let job = host.job("t", &[]);
        host.apply(Command::Job(job, Claimant::Administrator, JobAction::Fail(failure))).unwrap();
        let incident = host.open_incidents().remove(0);
        assert_eq!(incident.message.matches('m').count(), 4_000);
        assert_eq!(incident.details.unwrap().matches('d').count(), 64_000);
    }
}

#[test]
fn an_incident_shows_small_variables_as_far_as_it_has_room() {
    let shown = |count: u8, weight: usize| {
        let text = "v".repeat(weight - 9);
        let variables = (b'a'..b'a' + count).map(|name| (char::from(name).to_string(), &*text));
        let process = Process::builder("main").then(Activity::service("t"));
        let mut host = start(process, variables.collect());
        host.fail("t", &[]);
        host.open_incidents()[0].data.len()
    };
    assert_eq!([shown(1, 2_000), shown(1, 2_001), shown(8, 2_000), shown(9, 2_000)], [1, 0, 8, 8]);
}
