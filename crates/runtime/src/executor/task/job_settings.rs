//! What a model computes for one job: its arguments, priority and attempts, and its errors.

use thresher_data_plane::{Duration, Map, Value};
use thresher_model::expression::RESULT;
use thresher_model::{Formula, JobError, retry_cycle};

use super::job;
use crate::machine::prelude::*;
use crate::{BpmnError, Failure, JobAction};

/// The name by which an error's condition reads the failure.
const EXTERNAL_TASK: &str = "externalTask";

pub(super) struct Computed {
    variables: Map,
    priority: Option<i64>,
    attempts: Option<(u32, Vec<Duration>)>,
}

pub(super) fn evaluate(cx: &StepContext, at: ExecutionRef) -> StepResult<Option<Computed>> {
    let Some(job) = job::declared(at).filter(|job| job.has_computed_settings()) else {
        return Ok(None);
    };
    let evaluator = cx.evaluator(at.id);
    let arguments = |call: &Formula| {
        call.inputs_in(&evaluator, &evaluator)
            .map_err(|error| expression_error("arguments of", call, error))
    };
    let attempts = |formula: &Formula| {
        let text = evaluator.name("retries", formula)?;
        let count = text.parse::<u32>().ok().map(|count| (count.max(1), Vec::new()));
        count.or_else(|| retry_cycle(&text)).ok_or_else(|| {
            expression_error(
                "retries",
                formula,
                format!("`{text}` is no count and no cycle such as R5/PT1M"),
            )
        })
    };
    Ok(Some(Computed {
        variables: job.call.as_ref().map(arguments).transpose()?.unwrap_or_default(),
        priority: job
            .computed_priority
            .as_ref()
            .map(|it| priority(&evaluator, it))
            .transpose()?
            .flatten(),
        attempts: job.computed_attempts.as_ref().map(attempts).transpose()?,
    }))
}

pub(super) fn priority(evaluator: &Evaluator, formula: &Formula) -> StepResult<Option<i64>> {
    as_priority(&evaluator.value("priority", formula)?)
        .map_err(|why| expression_error("priority", formula, why))
}

pub(super) fn as_priority(value: &Value) -> StepResult<Option<i64>> {
    match value.as_i64().or_else(|| value.as_str()?.trim().parse().ok()) {
        None if !value.is_null() => {
            failed(format!("a priority must be a whole number, and is {}", value.kind()))
        }
        priority => Ok(priority),
    }
}

impl Computed {
    /// Gives them to a job that is in no queue. What an operator has set stays.
    pub(super) fn apply(self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        self.variables
            .iter()
            .try_for_each(|(name, value)| write::hold(cx.tree, at.id, name, value.clone()))?;
        if self.priority.is_some() || self.attempts.is_some() {
            let history = job::history(cx.tree, at.id)?;
            let (attempts, pauses) = self.attempts.unzip();
            history.priority = history.priority.or(self.priority);
            (history.retries, history.pauses) =
                (history.retries.or(attempts), pauses.unwrap_or_default());
        }
        Ok(())
    }
}

/// The value of a bean call goes to its variable, unless the worker has set that itself.
pub(super) fn with_named_result(at: ExecutionRef, mut results: Map) -> Map {
    if let Some(name) = job::declared(at).and_then(|job| job.result.as_ref())
        && results.get(name).is_none()
        && let Some(value) = results.remove(RESULT)
    {
        results.insert(name.clone(), value);
    }
    results
}

/// The BPMN error that the model makes of a completion or a failure.
pub(super) fn as_error(
    cx: &StepContext,
    at: ExecutionRef,
    action: &JobAction,
) -> StepResult<Option<BpmnError>> {
    let Some(job) = job::declared(at).filter(|job| !job.errors.is_empty()) else { return Ok(None) };
    let none = &Map::new();
    let (failure, variables, locals) = match action {
        JobAction::Complete(results) => (None, results, none),
        JobAction::CompleteWithLocals(results, locals) => (None, results, locals),
        JobAction::Fail(failure) => (Some(failure), none, none),
        JobAction::FailWithVariables(failure, variables, locals) => {
            (Some(failure), variables, locals)
        }
        _ => return Ok(None),
    };
    let state = cx.tree.get(at.id)?.job()?;
    let external_task = Map::from_iter([
        ("errorMessage", Value::from(failure.map(|it: &Failure| it.message.as_str()))),
        ("errorDetails", failure.and_then(|it| it.details.as_deref()).into()),
        (
            "retries",
            failure
                .and_then(|it| it.retries)
                .or(state.history.as_ref().and_then(|it| it.retries))
                .into(),
        ),
        ("topicName", state.topic.clone().into()),
        ("activityId", at.node.id.clone().into()),
    ]);
    let overlay = |name: &str| match name {
        EXTERNAL_TASK => Some(external_task.clone().into()),
        _ => locals.get(name).or(variables.get(name)).cloned(),
    };
    let evaluator = cx.evaluator(at.id).under(&overlay).hurried();
    for JobError { condition, raised, .. } in &job.errors {
        // One that is written for a failure reads what a completion lacks, and the other way round.
        match condition.test_in(&evaluator, &evaluator) {
            Ok(true) => {}
            Ok(false) => continue,
            Err(error)
                if error.is_unset()
                    || (failure.is_none() && condition.to_string().contains(EXTERNAL_TASK)) =>
            {
                continue;
            }
            Err(error) => return Err(expression_error("error condition", condition, error)),
        }
        let code = raised.code.as_ref().map(|code| evaluator.name("code", code)).transpose()?;
        let message =
            raised.message.as_ref().map(|it| evaluator.value("message", it)).transpose()?;
        let message = message
            .map(|it| it.to_string().into())
            .or(failure.map(|it| it.message.as_str().into()));
        return Ok(Some(BpmnError {
            code: code.unwrap_or_default(),
            message,
            variables: variables.clone(),
        }));
    }
    Ok(None)
}
