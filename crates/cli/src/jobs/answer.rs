//! What a command prints as the outputs of its job.

use thresher::model::{Formula, Results};
use thresher::{HandlerError, Input, Map, Name, Value};

use crate::input;
use crate::output::some_of;
use crate::process::excerpt;

/// A command that succeeded is not run again for what it printed.
pub(super) fn parse_outputs(printed: &[u8]) -> Result<Map, HandlerError> {
    if printed.trim_ascii().is_empty() {
        return Ok(Map::new());
    }
    let cause = match input::json_value(printed) {
        Ok(Value::Map(outputs)) => return Ok(outputs),
        Ok(other) => format!("it is {}", other.kind()),
        Err(cause) => cause.to_string(),
    };
    let start = excerpt(printed);
    Err(HandlerError::fatal(format!("the command's output is no JSON object ({cause}): {start}")))
}

/// The outputs from which a job's own task collects its iteration's result. A pipeline that fails
/// in the middle prints nothing and exits with 0, and that must not pass for a result of null.
pub(super) struct CollectedOutputs(Vec<Name>);

impl CollectedOutputs {
    pub(super) fn of(job: &Input<'_>) -> Self {
        let task = job.node();
        let reads = |formula: &Formula| formula.reads().unwrap_or_default().to_vec();
        let mut names = match task.activity().and_then(|it| it.marker()?.results()) {
            Some(Results::Array { value: Some(formula), .. }) => reads(formula),
            Some(results) => results.items().iter().take(1).cloned().collect(),
            None => Vec::new(),
        };
        for mapping in task.io().outputs.iter().rev() {
            if let Some(position) = names.iter().position(|name| *name == mapping.target) {
                names.splice(position..=position, reads(&mapping.source));
            }
        }
        names.retain(|name| job.get(name).is_none());
        Self(names)
    }

    pub(super) fn check(&self, outputs: Map) -> Result<Map, HandlerError> {
        if self.0.is_empty() || self.0.iter().any(|name| outputs.get(name).is_some()) {
            return Ok(outputs);
        }
        let wanted = some_of(self.0.iter().map(|name| format!("`{name}`")));
        let given = match outputs.is_empty() {
            true => "nothing".to_owned(),
            false => some_of(outputs.iter().map(|(name, _)| format!("`{name}`"))),
        };
        Err(HandlerError::fatal(format!(
            "the task collects {wanted}, but the command gave {given}; for no result, give null"
        )))
    }
}
