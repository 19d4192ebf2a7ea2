//! Stand-ins, as the engine's handlers.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use thresher::expression::EvalError;
use thresher::{Builder, Handler, HandlerError, Input, Limit, Map, Name};

use crate::format::{StandIn, Work};

/// Each job resets the engine's own budget, so a circle through a stand-in needs a bound here.
const MAX_RUNS: u32 = 1_000_000;

/// A stand-in is for the element with its name, unless that is one of the `topics`.
pub(crate) fn register(
    mut builder: Builder,
    tasks: &BTreeMap<Name, StandIn>,
    topics: &BTreeSet<Name>,
) -> Builder {
    let (one_at_a_time, runs) = (Limit::new(1), Arc::new(AtomicU32::new(0)));
    let handler = |work: &Work| {
        let (work, runs) = (work.clone(), runs.clone());
        let handler = Handler::with_input(move |input| {
            ready(match runs.fetch_add(1, Ordering::Relaxed) {
                ..MAX_RUNS => perform(&work, input),
                _ => Err(HandlerError::fatal(format!("stand-ins have run {MAX_RUNS} times"))),
            })
        });
        handler.limit(one_at_a_time.clone())
    };
    builder = builder
        .listener_fallback(Handler::with_input(|_| ready(Ok(()))).limit(one_at_a_time.clone()));
    for (element, stand_in) in tasks {
        builder = match (element.as_str(), stand_in) {
            ("*", StandIn::Wait) => builder,
            ("*", StandIn::Work(work)) => builder.fallback(handler(work)),
            (_, StandIn::Wait) if topics.contains(element) => builder.except_topic(element.clone()),
            (_, StandIn::Wait) => builder.except(element.clone()),
            (_, StandIn::Work(work)) if topics.contains(element) => {
                builder.on_topic(element.clone(), handler(work))
            }
            (_, StandIn::Work(work)) => builder.on_element(element.clone(), handler(work)),
        };
    }
    builder
}

fn perform(work: &Work, input: &Input<'_>) -> Result<Map, HandlerError> {
    let context = input.context();
    let broken = |key: &str, cause: EvalError| {
        HandlerError::fatal(format!("the stand-in's `{key}`: {cause}"))
    };
    let holds = work.when.as_ref().map_or(Ok(true), |when| when.0.test(&context));
    match (holds.map_err(|cause| broken("when", cause))?, &work.error, &work.fail) {
        (true, Some(code), _) => Err(HandlerError::bpmn(code)),
        (true, _, Some(message)) => Err(HandlerError::fatal(message)),
        _ => work.set.iter().try_fold(Map::new(), |mut outputs, (name, formula)| {
            let value = formula.0.evaluate(&context).map_err(|cause| broken(name, cause))?;
            outputs.insert(name.clone(), value);
            Ok(outputs)
        }),
    }
}
