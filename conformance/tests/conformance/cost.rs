//! The bytes of keys and bodies that an iteration writes, where every completion has a commit of
//! its own. That is the worst case: a host that groups commits writes less.

use std::sync::Arc;

use thresher_conformance::environment;
use thresher_data_plane::{Context, Map, Timestamp};
use thresher_model::{Activity, Body, MultiInstance, Process, UserTask};
use thresher_runtime::{
    Awaited, Change, Claimant, Command, DefinitionId, Detail, Instance, JobAction, Principal,
    Start, TaskAction, TokenId,
};

use crate::support::{list, map};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn commit(instance: &mut Instance) -> usize {
    instance.advance(u32::MAX, NOW);
    instance.poll_effects();
    let sizes = instance.poll_changes().unwrap().into_iter().map(|change| match change {
        Change::Put(key, body) => key.len() + body.len(),
        Change::Delete(key) | Change::DeletePrefix(key) => key.len(),
    });
    sizes.sum()
}

fn double(instance: &Instance, token: impl Into<TokenId>) -> Map {
    let context = instance.view(NOW).context(token);
    let number = context.get("doubled").or_else(|| context.get("number")).unwrap();
    map([("doubled", (number.as_i64().unwrap() * 2).into())])
}

/// All from the start to the end, the input and the published result included.
fn bytes_per_iteration(activity: Activity, width: usize, factor: usize) -> usize {
    let marker = MultiInstance::over("numbers", "number").collect("results", "doubled");
    let process = Process::builder("main").then(activity.multi_instance(marker));
    let mut env = environment(&[process]).unwrap();
    env.detail = Detail::Off;
    let start = Start::new(DefinitionId::new(1), map([("numbers", list(0..width))]));
    let mut instance = Instance::start(Arc::new(env), 1, start, NOW).unwrap();
    let mut bytes = commit(&mut instance);
    let tasks = instance.view(NOW).waits().map_while(|wait| match wait.on {
        Awaited::Task(task) => Some(task),
        _ => None,
    });
    for task in tasks.collect::<Vec<_>>() {
        let (by, results) = (Principal::Administrator(Some("ann".into())), double(&instance, task));
        instance.handle(Command::Task(task, by, TaskAction::Complete(results)), NOW).unwrap();
        bytes += commit(&mut instance);
    }
    while let Some(queue) = { instance.job_queues().next() } {
        let job = instance.take_job(&queue, NOW).unwrap();
        let action = JobAction::Complete(double(&instance, job));
        instance.handle(Command::Job(job, Claimant::Host, action), NOW).unwrap();
        bytes += commit(&mut instance);
    }
    let results = instance.view(NOW).context(instance.id()).get("results");
    assert!(results == Some(list((0..width).map(|number| number * factor))), "wrong results");
    bytes / width
}

/// Returns the larger figure.
fn assert_flat(name: &str, activity: &Activity, factor: usize) -> usize {
    let [few, many] = [1_000, 100_000].map(|it| bytes_per_iteration(activity.clone(), it, factor));
    println!("{name}: {few} bytes an iteration at 1,000, and {many} at 100,000");
    assert!(few.abs_diff(many) * 5 <= few.min(many), "{few} and {many} differ by over 20%");
    few.max(many)
}

#[test]
fn a_job_iteration_writes_under_500_bytes_at_any_width() {
    assert!(assert_flat("job", &Activity::service("double"), 2) < 500);
}

#[test]
fn a_sub_process_iteration_writes_the_same_at_any_width() {
    let body = ["first", "second", "third"].map(Activity::service).into_iter();
    let each = Activity::sub_process("each", body.fold(Body::new(), Body::then));
    assert_flat("sub-process", &each, 8);
}

#[test]
fn a_user_task_iteration_writes_the_same_at_any_width() {
    assert_flat("user task", &Activity::user("double", UserTask::default()), 2);
}

/// The bytes of each commit, where 100 open iterations each hold a value made from a 1 MiB text.
fn commits_of_heavy_iterations(value: &str) -> Vec<usize> {
    let holder = Activity::user("ask", UserTask::default()).input("held", value);
    let process = Process::builder("main").then(holder.multi_instance(MultiInstance::times("100")));
    let start = Start::new(DefinitionId::new(1), map([("text", "x".repeat(1 << 20).into())]));
    let env = Arc::new(environment(&[process]).unwrap());
    let mut instance = Instance::start(env, 1, start, NOW).unwrap();
    std::iter::from_fn(|| (!instance.is_idle()).then(|| commit(&mut instance))).collect()
}

#[test]
fn a_slice_ends_before_its_values_outgrow_a_commit() {
    let own = commits_of_heavy_iterations("text + string(loopCounter)");
    assert!(own.len() > 2 && own.iter().all(|bytes| *bytes < 12 << 20), "{own:?}");
    let shared = commits_of_heavy_iterations("text");
    assert!(matches!(shared[..], [bytes] if bytes < 2 << 20), "{shared:?}");
}
