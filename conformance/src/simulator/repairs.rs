//! An operator who repairs instances at random.

use std::time::Duration;

use thresher::{
    Engine, ErrorKind, IncidentChoice, InstanceId, Map, Migration, Repair, Result, StartPoint,
    Step, TableName,
};

use super::callers::Caller;
use super::commit_log::field;
use super::disk::Disk;
use crate::ModelKind;

impl Caller {
    /// Where a model's result is known, it keeps to repairs that do not change that.
    pub(super) async fn repair(&mut self) -> Result<bool> {
        let Some(instance) = self.some_main().map(|id| self.engine.instance(id)) else {
            return Ok(false);
        };
        let (wait, timer) = (
            self.rng.pick(instance.waits(0, 99).await?),
            self.rng.pick(instance.timers(0, 99).await?),
        );
        let fan_out = self.rng.pick(instance.fan_outs(99).await?);
        let kinds = if self.workload.model.kind == ModelKind::Racy { 8 } else { 4 };
        let (name, id, repair) = match (self.rng.below(kinds), wait, timer, fan_out) {
            (0, ..) => ("suspend", instance.id(), Repair::Suspend),
            (1, Some(wait), ..) => {
                let written = Map::from_iter([("scratch", 7)]);
                let repair = Repair::SetLocal {
                    step: wait.on.into(),
                    written,
                    removed: Vec::new(),
                    is_exact: true,
                };
                ("set a local", wait.place.instance, repair)
            }
            (2, Some(wait), ..) => (
                "migrate",
                wait.place.instance,
                Repair::Migrate(Migration::to(wait.place.definition)),
            ),
            (4, Some(wait), ..) => {
                let (cancel, start) =
                    (vec![wait.on.into()], vec![StartPoint::before(wait.place.element)]);
                (
                    "move",
                    wait.place.instance,
                    Repair::Move { cancel, start, variables: Map::new(), skips_listeners: false },
                )
            }
            (5, _, Some(timer), _) => {
                let due = self.rng.one_in(2).then(|| timer.due + Duration::from_secs(2));
                (
                    "set a timer",
                    timer.place.instance,
                    Repair::SetTimer { step: timer.id.into(), due },
                )
            }
            (6, ..) => ("skip", instance.id(), Repair::SkipFailed(IncidentChoice::default())),
            (7, .., Some(it)) => (
                "retry tolerated",
                it.place.instance,
                Repair::RetryTolerated { step: Step::Token(it.token), ordinal: None },
            ),
            _ => ("activate", instance.id(), Repair::Activate),
        };
        match self.engine.acting_as("operator").instance(id).repair(repair).await {
            Err(error) if error.kind() == ErrorKind::Invalid => return Ok(false),
            outcome => outcome?,
        };
        self.workload.count(&format!("repairs: {name}"));
        for counts in instance.fan_outs(usize::MAX).await?.iter().map(|it| it.counts) {
            // The iterations that a sequential activity has yet to reach are in no count.
            let sum = counts.active + counts.completed + counts.terminated;
            let is_parallel = counts.kind == thresher::IterationKind::MiParallel;
            if counts.total.is_some_and(|total| sum > total || (is_parallel && sum < total)) {
                self.workload.report_violation(format!("after `{name}` the counts are {counts:?}"));
            }
        }
        Ok(true)
    }
}

/// Lets all go on that are suspended, or were set aside.
pub(super) async fn activate_all(engine: &Engine, disk: &Disk) -> Result<()> {
    for row in disk
        .rows(TableName::Instances)
        .iter()
        .filter(|it| it.key.name == "root" && it.label == "active")
    {
        if field(row, "summary.is_suspended") == Some(true.into()) {
            engine.instance(InstanceId::of_root(row.key.instance)).repair(Repair::Activate).await?;
        }
    }
    Ok(())
}
