//! Properties of random models. A [`Session`] checks after every step that the counts add up, that
//! each slot holds its own iteration's result and that each element is left once, and at the end
//! that nothing is left.

use std::cell::RefCell;
use std::collections::BTreeSet;

use thresher_conformance::{Checked, Host, Model, ModelKind, Restarts, Session, environment};
use thresher_model::{Node, Position, SubProcessKind, Work};
use thresher_runtime::FactKind;

use crate::support::{assert_same_history, for_seeds};

fn run(model: &Model, seed: u64, restarts: Restarts) -> Checked<Host> {
    Session::new(model, seed, restarts)?.run()
}

#[test]
fn r2_every_order_of_answers_gives_the_result_of_the_oracle() {
    for_seeds(500, |seed| {
        let model = Model::generate(seed, ModelKind::Confluent);
        model.expected().check(&run(&model, seed, Restarts::Never)?.variables())
    });
}

#[test]
fn a4_the_counts_add_up_after_every_step_whatever_interrupts() {
    for_seeds(1000, |seed| {
        run(&Model::generate(seed, ModelKind::Racy), seed, Restarts::Never).map(drop)
    });
}

#[test]
fn p1_a_restart_after_every_step_changes_nothing() {
    for_seeds(80, |seed| {
        let model = Model::generate(seed, ModelKind::Racy);
        let restarted = run(&model, seed, Restarts::EveryStep)?;
        assert_same_history(&restarted, &run(&model, seed, Restarts::Never)?);
        Ok(())
    });
}

#[test]
fn p1_several_steps_may_share_a_commit() {
    for_seeds(150, |seed| {
        let model = Model::generate(seed, ModelKind::Racy);
        let restarted = run(&model, seed, Restarts::Every(2 + seed % 19))?;
        assert_same_history(&restarted, &run(&model, seed, Restarts::Never)?);
        Ok(())
    });
}

#[test]
fn g2_an_instance_that_migrates_to_reordered_and_renamed_copies_ends_as_it_would_have() {
    for_seeds(200, |seed| {
        let model = Model::generate(seed, ModelKind::Confluent);
        let restarts = if seed % 2 == 0 { Restarts::Never } else { Restarts::Every(2 + seed % 19) };
        model.expected().check(&Session::migrating(&model, seed, restarts)?.run()?.variables())
    });
}

#[test]
fn g3_the_counts_add_up_across_migrations_whatever_interrupts() {
    for_seeds(200, |seed| {
        let model = Model::generate(seed, ModelKind::Racy);
        Session::migrating(&model, seed, Restarts::Every(2 + seed % 19))?.run().map(drop)
    });
}

#[test]
fn h2_a_refused_command_changes_nothing() {
    for_seeds(120, |seed| {
        let model = Model::generate(seed, ModelKind::Racy);
        let with_invalid_commands =
            Session::new(&model, seed, Restarts::Never)?.with_invalid_commands().run()?;
        assert_same_history(&with_invalid_commands, &run(&model, seed, Restarts::Never)?);
        Ok(())
    });
}

fn variant(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

/// What kinds of element a node is: one, or one for each trigger.
fn kinds(node: &Node) -> Vec<String> {
    match (node.work(), node.gateway(), node.event()) {
        (Some(Work::SubProcess(it)), ..) if matches!(it.kind, SubProcessKind::Event) => {
            vec!["EventSubProcess".to_owned()]
        }
        (Some(Work::SubProcess(it)), ..) => vec![variant(&it.kind)],
        (Some(work), ..) => vec![variant(work)],
        (_, Some(gateway), _) => vec![variant(gateway)],
        (.., Some(event)) => {
            let stays = matches!(event.position, Position::Boundary(_)) && !event.interrupting;
            let position = if stays { "Beside".to_owned() } else { variant(&event.position) };
            event.triggers.iter().map(|it| format!("{position}{}", variant(it))).collect()
        }
        _ => Vec::new(),
    }
}

/// Without this, a generator that lost a feature would leave all the properties green.
#[test]
fn m1_the_seeds_reach_every_activity_in_every_loop_and_every_element() {
    let reached = RefCell::new(BTreeSet::new());
    for_seeds(500, |seed| {
        let model = Model::generate(seed, ModelKind::Racy);
        let env = environment(model.processes())?;
        for fact in run(&model, seed, Restarts::Never)?.facts {
            let how = match fact.kind {
                FactKind::ElementCompleted { iterated: false, .. } => String::new(),
                FactKind::ActivationEnded { counts, .. } if counts.completed > 0 => {
                    let cut = if counts.terminated > 0 { " cut" } else { "" };
                    format!(" {}{cut}", counts.kind.as_str())
                }
                _ => continue,
            };
            let process = env.process(fact.definition).unwrap();
            let kinds = kinds(&process[process.find(&fact.element).unwrap()]);
            reached.borrow_mut().extend(kinds.into_iter().map(|kind| kind + &how));
        }
        Ok(())
    });
    let words = str::split_whitespace;
    let waiting = words("Job User Receive Call Embedded Transaction AdHoc");
    let whole = waiting.clone().chain(words("Pass Script Send")).flat_map(|kind| {
        ["", " loop", " mi_sequential", " mi_parallel"].map(|how| format!("{kind}{how}"))
    });
    let cut = waiting
        .flat_map(|it| ["mi_sequential", "mi_parallel"].map(|how| format!("{it} {how} cut")));
    let others = words(
        "Exclusive Parallel Inclusive Complex EventBased EventSubProcess
         StartMessage StartSignal StartTimer StartConditional StartError StartEscalation
         StartCompensation CatchMessage CatchSignal CatchTimer CatchConditional CatchLink
         ThrowSignal ThrowEscalation ThrowCompensation ThrowLink
         BoundaryMessage BoundarySignal BoundaryTimer BoundaryConditional BoundaryError
         BoundaryEscalation BoundaryCancel
         BesideMessage BesideSignal BesideTimer BesideConditional BesideEscalation
         EndTerminate EndError EndCancel EndCompensation",
    );
    let wanted: BTreeSet<_> = whole.chain(cut).chain(others.map(str::to_owned)).collect();
    let reached = reached.into_inner();
    let missed: Vec<_> = wanted.difference(&reached).collect();
    assert!(missed.is_empty(), "missed {missed:?}, and reached {reached:?}");
}
