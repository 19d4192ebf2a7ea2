//! An operator's repairs, as calls of the engine.

use thresher::{
    Bundle, ErrorKind, IncidentChoice, InstanceHandle, Migration, Repair, StartPoint, Step,
};

use crate::error::{StepError, StepResult, failed};
use crate::format::{Migrate, Move, SetLocal, Target};
use crate::harness::Harness;

pub(crate) async fn apply(harness: &Harness<'_>, repair: Repair) -> StepResult {
    harness.latest(None).await?.repair(repair).await?;
    Ok(())
}

/// The ordinals that a target gives, or else the lowest of what waits or has failed at its element.
async fn ordinals_of(instance: &InstanceHandle, target: Target<'_>) -> StepResult<Vec<u64>> {
    let Target(element, ordinals) = target;
    let incidents = instance.incidents(IncidentChoice::default(), usize::MAX).await?;
    let waits = instance.waits(0, usize::MAX).await?;
    let places =
        incidents.into_iter().map(|it| it.place).chain(waits.into_iter().map(|it| it.place));
    let fitting = places.filter(|place| place.element == *element && ordinals.fit(place));
    Ok(fitting.map(|place| place.ordinals).min().unwrap_or_else(|| ordinals.0.clone()))
}

pub(crate) async fn set_local(harness: &Harness<'_>, action: &SetLocal) -> StepResult {
    let (instance, target) = (harness.latest(None).await?, action.target());
    let step = Step::at(target.0.clone(), ordinals_of(&instance, target).await?);
    apply(harness, Repair::set_local(step, action.variables.clone())).await
}

pub(crate) async fn migrate(harness: &Harness<'_>, Migrate { to, map }: &Migrate) -> StepResult {
    let process = harness.latest(None).await?.summary().await?.process;
    let source = harness.deployed.later_sources.get(to).cloned().unwrap_or_default();
    let options = thresher::import::Options::default().allow_dropped(true);
    let deployed = harness.engine.deploy(Bundle::new().file(to, source).options(options)).await;
    let deployed =
        deployed.map_err(|cause| StepError::Failed(format!("{to} was refused:\n{cause}")))?;
    let Some(definition) = deployed.definitions.iter().find(|it| *it.process_id() == process)
    else {
        return failed(format!("{to} has no process `{process}`"));
    };
    let migration = Migration { renamed: map.clone(), ..Migration::to(definition.id()) };
    apply(harness, Repair::Migrate(migration)).await
}

pub(crate) async fn move_token(harness: &Harness<'_>, action: &Move) -> StepResult {
    let (instance, Move { from, ordinal, to, variables }) = (harness.latest(None).await?, action);
    let mut start: Vec<_> = to.iter().cloned().map(StartPoint::before).collect();
    let cancel = match from {
        None if to.is_none() => return failed("a move needs `from` or `to`"),
        None => {
            start.iter_mut().for_each(|point| point.ordinals.clone_from(&ordinal.0));
            Vec::new()
        }
        Some(from) => {
            // Without an ordinal, a loop or a fan-out is left as a whole.
            let running = instance.fan_outs(usize::MAX).await?.into_iter().map(|it| it.place);
            let whole = running.filter(|place| place.element == *from && ordinal.0.is_empty());
            let ordinals = match whole.map(|place| place.ordinals).min() {
                Some(around) => around,
                None => ordinals_of(&instance, Target(from, ordinal)).await?,
            };
            vec![Step::at(from.clone(), ordinals)]
        }
    };
    apply(
        harness,
        Repair::Move { cancel, start, variables: (**variables).clone(), skips_listeners: false },
    )
    .await
}

pub(crate) async fn fire(harness: &Harness<'_>, target: Target<'_>) -> StepResult {
    let timers = harness.latest(None).await?.timers(0, usize::MAX).await?;
    let fitting =
        timers.iter().filter(|it| it.place.element == *target.0 && target.1.fit(&it.place));
    match fitting.min_by_key(|timer| (&timer.place.ordinals, timer.due)) {
        Some(timer) => apply(harness, Repair::SetTimer { step: timer.id.into(), due: None }).await,
        None => Err(StepError::Refused(format!("no timer is set at {target}"))),
    }
}

pub(crate) async fn skip_failed(
    harness: &Harness<'_>,
    Target(element, ordinals): Target<'_>,
) -> StepResult {
    let choice = IncidentChoice::at(element.clone()).ordinals(ordinals.0.clone());
    apply(harness, Repair::SkipFailed(choice)).await
}

/// Returns whether there was such a failure.
pub(crate) async fn retry_tolerated(
    instance: &InstanceHandle,
    Target(element, ordinals): Target<'_>,
) -> StepResult<bool> {
    let mut around = ordinals.0.clone();
    let ordinal = around.pop();
    match instance
        .repair(Repair::RetryTolerated { step: Step::at(element.clone(), around), ordinal })
        .await
    {
        Err(error) if error.kind() == ErrorKind::Unknown => Ok(false),
        retried => Ok(retried? > 0),
    }
}
