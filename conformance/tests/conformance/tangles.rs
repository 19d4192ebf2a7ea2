//! Random models with flows added anywhere. They may deadlock, spin or multiply their tokens, so
//! there is no oracle; but they must restart unchanged, and leave nothing when they are cancelled.

use thresher_conformance::{Answer, Checked, Host, Model, ModelKind, Restarts, Rng, environment};
use thresher_data_plane::Map;
use thresher_model::{Body, Element, Flow, ProcessBuilder, Work};
use thresher_runtime::{
    Awaited, Claimant, Command, Failure, IncidentChoice, JobAction, Principal, TaskAction,
};

use crate::support::{assert_same_history, for_seeds};

fn add_flow(body: &mut Body, rng: &mut Rng) {
    let inner = body.elements.iter_mut().filter_map(|element| match element {
        Element::Activity(activity) => match &mut activity.work {
            Work::SubProcess(inner) => Some(&mut inner.body),
            _ => None,
        },
        _ => None,
    });
    if let Some(inner) = rng.pick(inner).filter(|_| rng.one_in(2)) {
        return add_flow(inner, rng);
    }
    if let (Some(from), Some(to)) = (rng.pick(&body.flows), rng.pick(&body.flows)) {
        body.flows.push(Flow::new(from.source.clone(), to.target.clone()));
    }
}

fn tangle(process: &ProcessBuilder, rng: &mut Rng) -> ProcessBuilder {
    (0..rng.among(1..=4)).fold(process.clone(), |sound, _| {
        let mut tangled = sound.clone();
        add_flow(&mut tangled.body, rng);
        if tangled.clone().build().is_ok() { tangled } else { sound }
    })
}

fn some_command(model: &Model, host: &Host, rng: &mut Rng) -> Option<Command> {
    let wait = rng.pick(host.view().waits().map(|it| (it.on, it.place)))?;
    Some(match (rng.below(8), wait) {
        (0, _) => Command::Retry(IncidentChoice::default()),
        (1, _) => Command::Signal(rng.one_of(["s0", "s1"]).into(), Map::new()),
        (2, _) => Command::Skip(rng.pick(host.view().activations())?.token, rng.below(3)),
        (roll, (Awaited::Job(id), place)) => {
            let action = match model.answer(&place.element, &place.ordinals) {
                Answer::Complete(results) if roll > 3 => JobAction::Complete(results),
                Answer::Throw(error) => JobAction::Throw(error),
                _ => JobAction::Fail(Failure::fatal("broken")),
            };
            Command::Job(id, Claimant::Administrator, action)
        }
        (_, (Awaited::Task(id), _)) => {
            Command::Task(id, Principal::Administrator(None), TaskAction::Complete(Map::new()))
        }
        _ => {
            let (wait, name) = rng.pick(host.subscriptions.keys())?.clone();
            Command::Deliver { wait, name, payload: Map::new() }
        }
    })
}

fn run(seed: u64, restarts: Restarts) -> Checked<Host> {
    let (model, mut rng) = (Model::generate(seed, ModelKind::Racy), Rng::new(seed));
    let processes: Vec<_> = model.processes().iter().map(|it| tangle(it, &mut rng)).collect();
    let mut env = environment(&processes)?;
    (env.limits.steps, env.limits.tokens, env.limits.open) = (40, 12, 150);
    let mut host = Host::start(env, Model::start_variables("w"), restarts)?;
    for _ in 0..rng.below(600) {
        if !host.step()? {
            match some_command(&model, &host, &mut rng) {
                Some(command) => drop(host.handle(command)?),
                None => host.wait(3),
            }
        }
    }
    // It is refused where the instance has begun to end by itself.
    host.handle(Command::Cancel(host.instance.id()))?.ok();
    host.settle()?;
    host.check_nothing_is_left()?;
    Ok(host)
}

#[test]
fn e1_a_tangled_model_restarts_unchanged_and_leaves_nothing() {
    for_seeds(80, |seed| {
        assert_same_history(
            &run(seed, Restarts::Every(3 + seed % 9))?,
            &run(seed, Restarts::Never)?,
        );
        Ok(())
    });
}
