//! Drives a fan-out by hand, with no tokio and no database: jobs finish out of order, the program
//! "crashes" halfway, and the results still come in the order of the input.
//!
//! Run it with `cargo run -p thresher-runtime --example drive`.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;

use thresher_runtime::data::{Context, Map, Timestamp, Value};
use thresher_runtime::model::{Activity, MultiInstance, Process};
use thresher_runtime::{
    Change, Claimant, Command, DefinitionId, Environment, Instance, InstanceState, JobAction,
    JobId, Start,
};

type Records = BTreeMap<Vec<u8>, Vec<u8>>;

const SHOUT: DefinitionId = DefinitionId::new(1);

/// The runtime has no clock, and this process has no timer, so any time will do.
const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn main() -> Result<(), Box<dyn Error>> {
    let each = MultiInstance::over("words", "word").collect("shouts", "shout").max_concurrency(3);
    let process = Process::builder("shout").then(Activity::service("raise").multi_instance(each));
    let mut env = Environment::default();
    env.keeps_records = true;
    env.define(SHOUT, 1, Arc::new(process.build()?));
    let env = Arc::new(env);

    let words = ["wheat", "rye", "oats", "barley", "spelt"].map(Value::from).to_vec();
    let start = Start::new(SHOUT, Map::from_iter([("words", words)]));
    let mut instance = Instance::start(env.clone(), 1, start, NOW)?;
    let mut records = Records::new();
    settle(&mut instance, &mut records)?;

    let newest = take_jobs(&mut instance).pop().ok_or("no job is ready")?;
    work(&mut instance, newest)?;
    settle(&mut instance, &mut records)?;

    println!("crash, with two jobs in flight and {} records stored", records.len());
    instance = Instance::restore(env, 1, records.clone().into_iter().collect())?;

    while instance.state() == InstanceState::Active {
        for job in take_jobs(&mut instance).into_iter().rev() {
            work(&mut instance, job)?;
            settle(&mut instance, &mut records)?;
        }
    }
    let shouts = instance.view(NOW).context(instance.id()).get("shouts").ok_or("no result")?;
    println!("{shouts}");
    Ok(())
}

/// Takes the steps that are due, in slices, and stores what each slice has changed.
fn settle(instance: &mut Instance, records: &mut Records) -> Result<(), thresher_runtime::Refusal> {
    while !instance.is_idle() {
        instance.advance(1_000, NOW);
        for change in instance.poll_changes()? {
            match change {
                Change::Put(key, body) => drop(records.insert(key, body)),
                Change::Delete(key) => drop(records.remove(&key)),
                Change::DeletePrefix(prefix) => records.retain(|key, _| !key.starts_with(&prefix)),
            }
        }
        // Only now may a host carry out the effects. This process has no task or message.
        instance.poll_effects();
    }
    Ok(())
}

fn take_jobs(instance: &mut Instance) -> Vec<JobId> {
    let next = || {
        let queue = instance.job_queues().next()?;
        instance.take_job(&queue, NOW)
    };
    std::iter::from_fn(next).collect()
}

fn work(instance: &mut Instance, job: JobId) -> Result<(), Box<dyn Error>> {
    let word = instance.view(NOW).context(job).get("word").ok_or("no word")?;
    println!("job {job}: {word}");
    let results = Map::from_iter([("shout", word.to_string().to_uppercase())]);
    instance.handle(Command::Job(job, Claimant::Host, JobAction::Complete(results)), NOW)?;
    Ok(())
}
