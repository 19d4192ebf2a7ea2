//! A few seeds of the simulator, and proof that it replays and can fail.

use thresher_conformance::simulator::{Statistics, StoreBug, run, run_with_store_bug};

#[test]
fn p1_p2_p4_whatever_fails_every_instance_ends_as_it_would_have() {
    let mut statistics = Statistics::default();
    // In the last three, a job is withdrawn between its handler's answer and a crash.
    (0..60).chain([3860, 5872, 9722]).for_each(|seed| statistics.add(run(seed).unwrap()));
    let faults = ["Refused", "AppliedUnanswered", "Lost", "Late", "CrashBefore", "CrashAfter"];
    let others = [
        "commits on a full disk",
        "failed reads",
        "fenced out",
        "landed late",
        "jobs for handlers",
        "jobs for workers",
        "messages that were buffered",
        "messages that started an instance",
        "reads of a data store",
        "retries of incidents",
        "repairs: suspend",
        "repairs: activate",
        "repairs: migrate",
        "repairs: set a local",
    ];
    let elements = "adHocSubProcess, callActivity, transaction, event sub-process, global task, \
        complexGateway, eventBasedGateway, inclusiveGateway, compensation handler, \
        conditional intermediateCatchEvent, link intermediateCatchEvent, terminate endEvent, \
        multiple event, message startEvent, signal startEvent, timer startEvent, data input, \
        data output, loop, parallel multi-instance, sequential multi-instance";
    let elements = elements.split(", ").map(|kind| format!("seeds that ran: {kind}"));
    let faults = faults.map(|fault| format!("commits with the fault {fault}"));
    for what in &Vec::from_iter(elements.chain(faults).chain(others.map(String::from))) {
        assert!(statistics.get(what) > 0, "no seed had {what}:\n{statistics}");
    }
}

#[test]
fn a_seed_replays_commit_for_commit() {
    for seed in 100..104 {
        assert_eq!(run(seed).unwrap(), run(seed).unwrap());
    }
    assert_ne!(run(100).unwrap(), run(101).unwrap());
}

#[test]
fn a_store_that_breaks_its_contract_is_found_out() {
    use StoreBug::*;
    for bug in [
        ForgetCommits,
        KeepOutboxEntries,
        TearCommits,
        ForgetDueTimes,
        DenyUncertainty,
        IgnoreFences,
    ] {
        let failure = |seed| Some((seed, run_with_store_bug(seed, bug).err()?.to_string()));
        let (seed, why) = (0..40).find_map(failure).unwrap_or_else(|| panic!("{bug:?}"));
        assert!(why.starts_with(&format!("seed {seed}: ")), "{why}");
        run(seed).unwrap();
    }
}

#[test]
fn a_broken_invariant_fails_the_run() {
    let failures =
        (0..10).filter_map(|seed| run_with_store_bug(seed, StoreBug::DropScopeState).err());
    assert!(
        failures
            .into_iter()
            .any(|why| why.to_string().contains(thresher::Incident::BROKEN_INVARIANT))
    );
}
