//! Actions, as calls of the engine.

use thresher::Repair;
use thresher::data::Duration;
use thresher::{
    Awaited, BpmnError, Failure, FanOutProgress, IncidentChoice, IterationState, Map, Message,
    Principal, TaskHandle, Timestamp, User,
};

use crate::error::{StepError, StepResult, failed};
use crate::format::{Action, Ordinals, Target};
use crate::harness::{Harness, wait_at};
use crate::repairs;

pub(crate) async fn perform(harness: &mut Harness<'_>, action: &Action) -> StepResult {
    let engine = &harness.engine;
    match action {
        Action::Start(start) => {
            let Some(process) = start.process.as_deref().or(harness.deployed.first.as_deref())
            else {
                return failed("the first model's first executable process has errors");
            };
            engine.start(process, &*start.variables).await?;
        }
        Action::Complete(it) => {
            complete(harness, it.target(), actor(it.user.as_deref(), &it.groups), &it.variables)
                .await?;
        }
        Action::Claim(it) => {
            let by = actor(it.user.as_deref(), &it.groups);
            user_task(harness, it.target()).await?.by(by).claim().await?;
        }
        Action::Unclaim(it) => {
            let by = actor(it.user.as_deref(), &it.groups);
            user_task(harness, it.target()).await?.by(by).unclaim().await?;
        }
        Action::Reassign(it) => {
            let to = User::new(&it.to).in_groups(&it.groups);
            user_task(harness, it.target()).await?.reassign(to).await?;
        }
        Action::Fail(it) => {
            let failure = Failure::fatal(it.message.as_deref().unwrap_or("the job failed"));
            match wait(harness, it.target()).await? {
                Awaited::Job(id) => engine.job(id).fail(failure).await?,
                _ => return is_not(it.target(), "a job"),
            }
        }
        Action::Error(it) => {
            let error = BpmnError::new(&it.code).with_variables(it.variables.clone());
            match wait(harness, it.target()).await? {
                Awaited::Job(id) => engine.job(id).throw(error).await?,
                Awaited::Task(id) => engine.task(id).throw(error).await?,
                _ => return is_not(it.target(), "a job or a user task"),
            }
        }
        Action::Retry(it) => retry(harness, it.target(), it.all).await?,
        Action::Skip(it) if it.all => repairs::skip_failed(harness, it.target()).await?,
        Action::Skip(it) => skip(harness, it.target()).await?,
        Action::Limit(it) => {
            let (first, _) = activations(harness, it.target()).await?;
            engine.fan_out(first.token).limit(it.to).await?;
        }
        Action::Message(it) => {
            let mut message = Message::new(&it.name).payload(it.variables.clone());
            if let Some(key) = &it.key {
                message = message.key(key);
            }
            if let Some(ttl) = it.ttl {
                let ttl = after(harness, ttl)?.duration_since(engine.clock().now());
                message = message.time_to_live(ttl.unsigned_abs());
            }
            engine.send(message).await?;
        }
        Action::Signal(it) => engine.signal(&it.name, &*it.variables).await?,
        Action::Advance(duration) => engine.advance_to(after(harness, *duration)?).await,
        Action::Set(variables) => harness.latest(None).await?.set(&**variables).await?,
        Action::Cancel(_) => harness.latest(None).await?.cancel().await?,
        Action::Restart(_) => harness.restart().await?,
        Action::SetLocal(it) => repairs::set_local(harness, it).await?,
        Action::Migrate(it) => repairs::migrate(harness, it).await?,
        Action::Move(it) => repairs::move_token(harness, it).await?,
        Action::Suspend(_) => repairs::apply(harness, Repair::Suspend).await?,
        Action::Activate(_) => repairs::apply(harness, Repair::Activate).await?,
        Action::Fire(it) => repairs::fire(harness, it.target()).await?,
    }
    Ok(())
}

fn actor(user: Option<&str>, groups: &[String]) -> Principal {
    user.map_or(Principal::Administrator(None), |name| User::new(name).in_groups(groups).into())
}

fn after(harness: &Harness<'_>, duration: Duration) -> StepResult<Timestamp> {
    let now = harness.engine.clock().now();
    let later = duration.after(now).filter(|later| *later >= now);
    later.ok_or_else(|| StepError::Failed(format!("{duration} is negative or too long")))
}

fn is_not<T>(target: Target<'_>, kind: &str) -> StepResult<T> {
    Err(StepError::Refused(format!("{target} is not {kind}")))
}

async fn wait(harness: &Harness<'_>, target: Target<'_>) -> StepResult<Awaited> {
    wait_at(&harness.latest(None).await?, target).await
}

async fn user_task(harness: &Harness<'_>, target: Target<'_>) -> StepResult<TaskHandle> {
    match wait(harness, target).await? {
        Awaited::Task(id) => Ok(harness.engine.task(id)),
        _ => is_not(target, "a user task"),
    }
}

async fn complete(
    harness: &Harness<'_>,
    target: Target<'_>,
    by: Principal,
    results: &Map,
) -> StepResult {
    let engine = &harness.engine;
    match wait(harness, target).await? {
        Awaited::Job(id) => engine.job(id).complete(results).await?,
        Awaited::Event(id) => engine.complete_receive(id, results).await?,
        Awaited::Task(id) => {
            let task = engine.task(id).by(by.clone());
            let claims = by.name().is_some() && task.get().await?.holder.as_ref() != by.name();
            if claims {
                task.claim().await?;
            }
            let completion = task.complete(results).await;
            // The two are one action, so a refusal takes the claim back.
            if claims && completion.is_err() {
                task.unclaim().await?;
            }
            completion?;
        }
        _ => return is_not(target, "a task"),
    }
    Ok(())
}

async fn retry(harness: &Harness<'_>, target: Target<'_>, all: bool) -> StepResult {
    let instance = harness.latest(None).await?;
    let choice = IncidentChoice::at(target.0.clone()).ordinals(target.1.0.clone());
    let open = instance.incidents(choice.clone(), usize::MAX).await?;
    let Some(first) = open.iter().min_by_key(|incident| &incident.place.ordinals) else {
        return match repairs::retry_tolerated(&instance, target).await? {
            true => Ok(()),
            false => Err(StepError::Refused(format!("{target} has no open incident"))),
        };
    };
    instance.retry(if all { choice } else { IncidentChoice::one(first.id) }).await?;
    Ok(())
}

/// The running loops and fan-outs of an activity, lowest ordinals first: the first, and the rest.
async fn activations(
    harness: &Harness<'_>,
    target: Target<'_>,
) -> StepResult<(FanOutProgress, Vec<FanOutProgress>)> {
    let mut all = harness.latest(None).await?.fan_outs(usize::MAX).await?;
    all.retain(|it| it.place.element == *target.0 && target.1.fit(&it.place));
    all.sort_by(|one, other| one.place.ordinals.cmp(&other.place.ordinals));
    let mut all = all.into_iter();
    match all.next() {
        Some(first) => Ok((first, all.collect())),
        None => is_not(target, "iterating"),
    }
}

async fn skip(harness: &Harness<'_>, target: Target<'_>) -> StepResult {
    use IterationState::{Completed, Terminated};
    let mut outer = Ordinals(target.1.0.clone());
    let (from, count) = outer.0.pop().map_or((0, usize::MAX), |ordinal| (ordinal, 1));
    let (first, others) = activations(harness, Target(target.0, &outer)).await?;
    for activation in [first].into_iter().chain(others) {
        let fan_out = harness.engine.fan_out(activation.token);
        let named = fan_out.iterations(None, from, count).await?;
        if let Some(open) = named.iter().find(|it| !matches!(it.state, Completed | Terminated)) {
            return Ok(fan_out.skip(open.ordinal).await?);
        }
    }
    is_not(target, "an open iteration")
}
