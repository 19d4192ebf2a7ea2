//! Under default settings, nothing runs unguarded, leaks between iterations or passes a limit.

use thresher_conformance::{Host, Restarts, environment};
use thresher_data_plane::{Map, Value};
use thresher_model::{
    Activity, Body, Call, Event, Formula, Mapping, Message, MultiInstance, Process, ProcessBuilder,
    SubProcessKind, Timer, TimerKind, Trigger, UserTask,
};
use thresher_runtime::IterationState::{Completed, Queued, Running, Waiting};
use thresher_runtime::{Claimant, Command, Failure, JobAction, JobId, JobStatus};

use crate::support::{Drive, fan_out, list, map, start, start_in};

fn waiting(host: &Host) -> u64 {
    host.view().waiting().values().sum()
}

/// Triggers that cannot be armed until `setting` has the value beside them.
fn unarmable() -> [(Trigger, Value); 3] {
    [
        (Trigger::Timer(Timer::new(TimerKind::Duration, "setting")), "PT1H".into()),
        (Trigger::Message(Message::named("paid").key("setting")), "a key".into()),
        (Trigger::Conditional("broken + 1 == 0".into()), 1.into()),
    ]
}

fn handler(trigger: Trigger) -> Activity {
    let body = Body::new().then(Event::start("alarm").with(trigger));
    Activity::container("handler", SubProcessKind::Event, body)
}

#[test]
fn u1_nothing_starts_until_what_guards_it_is_armed() {
    for (trigger, mended) in unarmable() {
        let work = || Activity::service("work");
        let boundary = Event::boundary("alarm", "work", trigger.clone());
        let inner = Body::new().then(work()).with(handler(trigger.clone()));
        let processes = [
            Process::builder("task").then(work()).with(boundary.clone()),
            fan_out(MultiInstance::times(1)).with(boundary),
            Process::builder("process").then(work()).with(handler(trigger)),
            Process::builder("scope").then(Activity::sub_process("inner", inner)),
        ];
        for process in processes {
            let mut host = start(process, map([("broken", "text".into())]));
            host.retry();
            let [incident] = &host.open_incidents()[..] else { panic!("{:?}", host.facts) };
            assert_eq!((incident.place.element.as_str(), waiting(&host)), ("alarm", 0));
            host.set("setting", mended.clone());
            host.set("broken", 1);
            host.retry();
            assert_eq!((host.open_incidents().len(), waiting(&host)), (0, 1));
        }
    }
}

#[test]
fn u1_a_retried_input_does_not_start_a_task_whose_boundary_still_fails() {
    let process = Process::builder("main")
        .then(Activity::service("work").input("copy", "source"))
        .with(Event::boundary(
            "alarm",
            "work",
            Trigger::Timer(Timer::new(TimerKind::Duration, "setting")),
        ));
    let mut host = start(process, Map::new());
    host.set("source", 1);
    host.retry();
    assert_eq!((host.open_incidents().len(), waiting(&host)), (1, 0));
}

#[test]
fn u2_only_conditions_and_the_process_read_what_a_sibling_created() {
    for is_mapped in [false, true] {
        let marker =
            MultiInstance::times(4).until("numberOfCompletedInstances > 1 and discount == 5");
        let mut work = Activity::service("work").multi_instance(marker);
        work.io.inputs.extend(is_mapped.then(|| Mapping::new("fixed", 1)));
        let mut host = start(Process::builder("main").then(work), map([("shared", 0.into())]));
        host.complete("work", &[0], map([("discount", 5.into()), ("shared", 1.into())]));
        let seen = host.view().variables(host.job("work", &[1])).unwrap();
        assert_eq!((seen.get("discount"), seen.get("shared")), (None, Some(&1.into())));
        assert_eq!(host.get("discount"), Some(5.into()));
        host.complete("work", &[1], Map::new());
        assert!(host.has_ended());
    }
}

#[test]
fn u2_a_result_is_not_made_of_what_a_sibling_created() {
    let element = Formula::from("=discount");
    let results = thresher_model::Results::array_of("all", Vec::new(), Some(element));
    let mut host = start(fan_out(MultiInstance::times(2).results(results)), Map::new());
    host.complete("work", &[0], map([("discount", 5.into())]));
    host.complete("work", &[1], Map::new());
    assert_eq!(host.get("all"), Some(list([Some(5), None])));
}

/// Six iterations of every shape, each with one job or task on offer.
fn shapes() -> Vec<Vec<ProcessBuilder>> {
    let work = || Activity::service("work");
    let inside = |activity: Activity| Activity::sub_process("outer", Body::new().then(activity));
    let activities = [
        work(),
        work().input("fixed", 1),
        Activity::user("work", UserTask::default()),
        inside(work()),
        inside(work().multi_instance(MultiInstance::times(1))),
        Activity::call("outer", Call::new("child")),
    ];
    let process =
        |it: Activity| Process::builder("main").then(it.multi_instance(MultiInstance::times(6)));
    activities.map(|it| vec![Process::builder("child").then(work()), process(it)]).into()
}

fn limit(host: &mut Host, limit: Option<u64>) {
    host.apply(Command::Limit(host.activity(), limit)).unwrap();
}

#[test]
fn u3_a_lowered_limit_takes_back_all_work_that_nobody_has_taken() {
    for processes in shapes() {
        let mut host = start_in(environment(&processes).unwrap(), Map::new(), Restarts::EveryStep);
        limit(&mut host, Some(2));
        assert_eq!((waiting(&host), &host.states()[2..]), (2, &[Queued; 4][..]));
        assert_eq!(host.view().activation(host.activity()).unwrap().queued, 4);
        limit(&mut host, Some(3));
        assert_eq!(waiting(&host), 3);
        limit(&mut host, None);
        assert_eq!(waiting(&host), 6);
    }
}

#[test]
fn u3_taken_jobs_run_on_and_are_held_back_once_their_locks_expire() {
    let mut host = start(fan_out(MultiInstance::times(5)), Map::new());
    let until = host.now + std::time::Duration::from_secs(10);
    for ordinal in [0, 1, 3] {
        let job = host.job("work", &[ordinal]);
        host.apply(Command::Job(job, Claimant::Worker("w".into()), JobAction::Lock(until)))
            .unwrap();
    }
    limit(&mut host, Some(1));
    assert_eq!(host.states(), [Running, Running, Queued, Running, Queued]);
    host.complete("work", &[0], Map::new());
    host.wait(10);
    host.settle().unwrap();
    assert_eq!(host.states(), [Completed, Queued, Queued, Waiting, Queued]);
    for ordinal in [3, 1, 2, 4] {
        assert_eq!(waiting(&host), 1);
        host.complete("work", &[ordinal], Map::new());
    }
    host.check_nothing_is_left().unwrap();
}

#[test]
fn u3_the_limit_holds_for_jobs_that_come_later_or_come_back_after_a_restart() {
    let pause = Event::catch("pause", Trigger::Timer(Timer::after("PT5S")));
    let body = Body::new().then(pause).then(Activity::service("work"));
    let outer = Activity::sub_process("outer", body).multi_instance(MultiInstance::times(4));
    let mut host = start(Process::builder("main").then(outer), Map::new());
    limit(&mut host, Some(2));
    host.wait(5);
    host.settle().unwrap();
    assert_eq!(host.view().jobs().count(), 2);

    let env = environment(&[fan_out(MultiInstance::times(4))]).unwrap();
    let mut host = start_in(env, Map::new(), Restarts::Never);
    for _ in 0..3 {
        take(&mut host);
    }
    limit(&mut host, Some(1));
    host.restart().unwrap();
    assert_eq!(host.states(), [Waiting, Queued, Queued, Queued]);
}

#[test]
fn u3_a_wide_activity_is_throttled_in_bounded_steps() {
    let work = Activity::service("work").input("fixed", 1);
    let process = Process::builder("main").then(work.multi_instance(MultiInstance::times(700)));
    let mut host = start_in(environment(&[process]).unwrap(), Map::new(), Restarts::Never);
    host.handle(Command::Limit(host.activity(), Some(3))).unwrap().unwrap();
    host.step().unwrap();
    assert!((4..700).contains(&waiting(&host)));
    host.restart().unwrap();
    host.settle().unwrap();
    assert_eq!(waiting(&host), 3);
}

fn take(host: &mut Host) -> JobId {
    let queue = host.instance.job_queues().next().unwrap();
    host.instance.take_job(&queue, host.now).unwrap()
}

#[test]
fn u11_a_retry_that_is_due_goes_before_untried_items_and_its_failure_shows() {
    for processes in shapes()
        .into_iter()
        .filter(|it| it[1].body.elements[0].id() == "outer")
        .chain([vec![fan_out(MultiInstance::times(6))]])
    {
        let mut host = start_in(environment(&processes).unwrap(), Map::new(), Restarts::Never);
        let (first, second) = (take(&mut host), take(&mut host));
        let fail = |cause| Command::Job(second, Claimant::Host, JobAction::Fail(cause));
        host.apply(fail(Failure::new("busy"))).unwrap();
        assert!(matches!(host.view().job(second).unwrap().status, JobStatus::Paused(_)));
        host.wait(1);
        host.settle().unwrap();
        assert_eq!(take(&mut host), second);
        host.apply(fail(Failure::fatal("down"))).unwrap();
        host.retry();
        host.restart().unwrap();
        assert_eq!((take(&mut host), take(&mut host)), (second, first));

        let shown = host.view().tokens(host.instance.id()).next().unwrap().failed_attempts;
        assert_eq!((shown.count, shown.last_cause.as_deref()), (2, Some("down")));
        assert_eq!(host.view().activation(host.activity()).unwrap().failed_attempts, shown);
    }
}

#[test]
fn v7_a_mapping_into_a_path_leaves_the_rest_of_the_variable_readable() {
    let part = |target: &str, key: &str, source: &str| {
        let mut mapping = Mapping::new(target, source);
        mapping.path = vec![key.into()];
        mapping
    };
    let pair = |a: (&str, i64), b: (&str, i64)| Value::from(Map::from_iter([a, b]));
    let mut work = Activity::service("work");
    work.io.inputs = vec![part("size", "a", "size.w"), part("size", "b", "size.h + size.a")];
    work.io.outputs = vec![part("order", "total", "order.net * 2")];
    let mut host =
        start(Process::builder("main").then(work), map([("size", pair(("w", 1), ("h", 2)))]));
    let seen = host.view().variables(host.job("work", &[])).unwrap();
    assert_eq!(seen.get("size"), Some(&pair(("a", 1), ("b", 3))));
    host.complete("work", &[], map([("order", map([("net", 4.into())]).into())]));
    assert_eq!(host.get("order"), Some(pair(("net", 4), ("total", 8))));
}
