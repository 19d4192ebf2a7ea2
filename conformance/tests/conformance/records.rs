//! What records hold, and what becomes of those that are not as they were written.

use std::sync::Arc;

use thresher_conformance::{Model, ModelKind, Records, Restarts, Rng, Session, environment};
use thresher_data_plane::{MAX_DEPTH, Map, Value};
use thresher_model::{Activity, Body, Call, Loop, MultiInstance, Process, Results, UserTask};
use thresher_runtime::{
    Claimant, Command, Environment, Incident, Instance, IterationState, JobAction, RestoreError,
};

use crate::support::{Drive, fan_out, for_seeds, list, map, start};

fn damage(records: &mut Records, rng: &mut Rng) {
    let key = rng.pick(records.0.keys().cloned()).unwrap();
    let (mut key, mut body) = records.0.remove_entry(&key).unwrap();
    let mut place = |bytes: &[u8]| rng.below(bytes.len() as u64) as usize;
    let (in_key, in_body, bit) = (place(&key), place(&body), 1 << rng.below(8));
    match rng.below(6) {
        0 => body[in_body] ^= bit,
        1 => body.truncate(in_body),
        2 => body.insert(in_body, bit),
        3 => key[in_key] ^= bit,
        4 => key.truncate(in_key),
        _ => return,
    }
    records.0.insert(key, body);
}

#[test]
fn a_record_that_is_changed_or_lost_is_an_error() {
    for_seeds(120, |seed| {
        let (model, mut rng) = (Model::generate(seed, ModelKind::Racy), Rng::new(seed));
        let env = Arc::new(environment(model.processes())?);
        let mut host = Session::new(&model, seed, Restarts::Never)?.run_halfway()?;
        host.restart()?;
        for _ in 0..25 {
            let mut records = host.records.clone();
            damage(&mut records, &mut rng);
            let outcome = Instance::restore(env.clone(), 1, records.to_vec());
            assert!(outcome.is_err(), "these were restored: {records:?}");
        }
        Ok(())
    });
}

/// Gives a field that is below 128 another value, and its record the right checksum.
fn forge(records: &mut Records, field: impl AsRef<[u8]>, value: &[u8]) {
    let field = field.as_ref();
    for (key, body) in &mut records.0 {
        let Some(at) = body.windows(field.len()).position(|it| it == field) else {
            continue;
        };
        body.truncate(body.len() - 4);
        body.splice(at + field.len()..=at + field.len(), value.iter().copied());
        return body.extend(crc32fast::hash(&[&key[..], body].concat()).to_be_bytes());
    }
    panic!("no record has `{}`", field.escape_ascii());
}

#[test]
fn counts_that_do_not_add_up_are_damage_under_a_right_checksum() {
    let review = Activity::user("review", UserTask::default());
    let process = Process::builder("main").then(review.multi_instance(MultiInstance::times(2)));
    let env = Arc::new(environment(std::slice::from_ref(&process)).unwrap());
    let host = start(process, Map::new());
    let restore = |field, value: &[u8]| {
        let mut records = host.records.clone();
        forge(&mut records, field, value);
        Instance::restore(env.clone(), 1, records.to_vec()).map(drop)
    };
    assert_eq!(restore("total", &[2]), Ok(()));
    let highest = [&[0xcf][..], &[0xff; 8]].concat();
    for field in ["total", "completed", "terminated", "real", "ordinal", "next_id", "step"] {
        assert!(matches!(restore(field, &highest), Err(RestoreError::Damaged(_))), "{field}");
    }
}

#[test]
fn a_result_of_a_pass_that_a_loop_has_not_begun_is_damage() {
    const SLOT_ENTRY: &[u8] = b"\xa1s\x92";
    let marker = Loop::new("true").results(Results::array("all", "one"));
    let process = Process::builder("main").then(Activity::service("lap").standard_loop(marker));
    let env = Arc::new(environment(std::slice::from_ref(&process)).unwrap());
    let mut host = start(process, Map::new());
    host.complete("lap", &[0], map([("one", "first".into())]));
    host.restart().unwrap();
    let restore = |ordinal| {
        let mut records = host.records.clone();
        forge(&mut records, SLOT_ENTRY, &[ordinal]);
        Instance::restore(env.clone(), 1, records.to_vec()).map(drop)
    };
    assert_eq!(restore(0), Ok(()));
    assert!(matches!(restore(2), Err(RestoreError::Damaged(_))));
}

#[test]
fn the_highest_stored_depth_of_calls_meets_the_limit() {
    let again = Activity::call("again", Call::new("main"));
    let process = Process::builder("main").then(Activity::service("first")).then(again);
    let mut host = start(process, Map::new());
    forge(&mut host.records, "depth", &[0xce, 0xff, 0xff, 0xff, 0xff]);
    host.restart().unwrap();
    host.complete("first", &[], Map::new());
    assert_eq!(host.view().incident_count(), 1);
}

#[test]
fn an_iteration_does_not_take_an_id_that_is_in_use() {
    let incidents_with_base = |base| {
        let lap = Activity::service("lap").multi_instance(MultiInstance::times(2).sequential());
        let mut host = start(Process::builder("main").then(lap), Map::new());
        forge(&mut host.records, "base", &[base]);
        host.restart().ok()?;
        host.complete("lap", &[0], Map::new());
        Some(host.view().incident_count())
    };
    // One of these gives the second iteration the id of its activity.
    assert_eq!((1..10).filter_map(incidents_with_base).sum::<u64>(), 1);
}

#[test]
fn a_broken_invariant_is_an_incident_that_no_tolerance_hides() {
    let lap = Activity::task("lap").multi_instance(MultiInstance::times(1));
    let inner =
        Activity::sub_process("inner", Body::new().then(Activity::service("work")).then(lap));
    let marker = MultiInstance::times(1).tolerate(1);
    let mut host = start(Process::builder("main").then(inner.multi_instance(marker)), Map::new());
    let (job, done) = (host.job("work", &[0]), JobAction::Complete(Map::new()));
    // The instance loses the state in which it keeps its activations' counts.
    forge(&mut host.records, b"\xa6ledge", b"_");
    host.restart().unwrap();
    host.apply(Command::Job(job, Claimant::Administrator, done)).unwrap();
    let [incident] = &host.open_incidents()[..] else { panic!("{:?}", host.facts) };
    let expected = format!("{}: an instance has no state", Incident::BROKEN_INVARIANT);
    assert_eq!((&incident.message, host.has_ended()), (&expected, false));
}

#[test]
fn a_large_value_with_the_highest_number_is_damage() {
    let process = fan_out(MultiInstance::times(2));
    let env = Arc::new(environment(std::slice::from_ref(&process)).unwrap());
    let records = start(process, Map::new()).records;
    let restore = |number: u64| {
        let (key, nil) = ([&b"b"[..], &number.to_be_bytes(), &[0; 4]].concat(), [0xc0]);
        let sum = crc32fast::hash(&[&key[..], &nil].concat()).to_be_bytes();
        let mut records = records.clone();
        records.0.insert(key, [&nil[..], &sum].concat());
        Instance::restore(env.clone(), 1, records.to_vec()).map(drop)
    };
    assert_eq!(restore(1), Ok(()));
    assert!(matches!(restore(u64::MAX), Err(RestoreError::Damaged(_))));
}

#[test]
fn a_later_format_and_a_missing_definition_are_not_called_damage() {
    let mut records = start(fan_out(MultiInstance::times(2)), Map::new()).records;
    let restore = |records: &Records| {
        Instance::restore(Arc::new(Environment::default()), 1, records.to_vec()).unwrap_err()
    };
    assert!(matches!(restore(&records), RestoreError::Undefined(_)));
    records.0.insert(b"h".to_vec(), b"\x81\xa7version\x63".to_vec());
    assert_eq!(restore(&records), RestoreError::Newer(99));
}

#[test]
fn p3_an_iterations_record_has_its_ordinal_and_not_its_frame() {
    let review = Activity::user("review", UserTask::default());
    let process =
        Process::builder("main").then(review.multi_instance(MultiInstance::over("crops", "crop")));
    let host = start(process, map([("crops", list(["barley", "spelt", "rye"]))]));
    let with = |text: &str| {
        let bodies = host.records.0.values();
        bodies.filter(|body| String::from_utf8_lossy(body).contains(text)).count()
    };
    assert_eq!(with("ordinal"), 3);
    assert_eq!(with("spelt"), 2, "only the variable and the frozen collection have the item");
    assert_eq!((with("loopCounter"), with("review#")), (0, 0));
    let seen = host.view().variables(host.view().waits().nth(1).unwrap().on).unwrap();
    assert_eq!(seen.get("crop"), Some(&"spelt".into()));
    assert_eq!(seen.get("ITERATION_ID"), Some(&"/main/review#1".into()));
}

#[test]
fn p3_ids_that_look_like_paths_do_not_confuse_a_restart() {
    let marker = MultiInstance::times(2).collect("all", "one");
    let process = Process::builder("a/b#1").then(Activity::service("c#0/d").multi_instance(marker));
    let mut host = start(process, Map::new());
    host.complete("c#0/d", &[1], map([("one", "second".into())]));
    assert_eq!(host.states(), [IterationState::Waiting, IterationState::Completed]);
    host.complete("c#0/d", &[0], map([("one", "first".into())]));
    assert_eq!(host.get("all"), Some(list(["first", "second"])));
}

#[test]
fn p2_a_job_in_flight_comes_back_under_its_id() {
    let mut host = start(fan_out(MultiInstance::times(3)), Map::new());
    let queue = host.instance.job_queues().next().unwrap();
    let taken = [(); 4].map(|()| host.instance.take_job(&queue, host.now));
    assert_eq!(taken.iter().flatten().count(), 3);
    host.restart().unwrap();
    assert_eq!([(); 4].map(|()| host.instance.take_job(&queue, host.now)), taken);
}

#[test]
fn p4_an_instance_that_only_waits_has_nothing_to_do_or_to_write() {
    let mut host = start(fan_out(MultiInstance::times(3)), Map::new());
    host.fail("work", &[1]);
    assert!(host.instance.is_idle());
    assert_eq!(host.instance.advance(100, host.now), 0);
    assert_eq!((host.instance.poll_effects().len(), host.save().unwrap()), (0, 0));
}

#[test]
fn p1_the_deepest_value_survives_wherever_it_is_stored() {
    let nested = |depth: u32| {
        (0..depth).fold(Value::from("grain"), |inner, level| match level % 2 {
            0 => list([inner]),
            _ => map([("k", inner)]).into(),
        })
    };
    let (deepest, deep) = (nested(MAX_DEPTH), nested(MAX_DEPTH - 1));
    let process = fan_out(MultiInstance::times(2).collect("all", "one"));
    let mut host = start(process, map([("deepest", deepest.clone())]));
    host.fail("work", &[0]);
    host.complete("work", &[1], map([("one", deep.clone())]));
    host.retry();
    host.complete("work", &[0], map([("other", deepest.clone())]));
    assert_eq!(host.get("all"), Some(list([Value::Null, deep])));
    assert_eq!([host.get("deepest"), host.get("other")], [Some(deepest.clone()), Some(deepest)]);
}
