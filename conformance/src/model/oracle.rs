//! What a confluent plan must yield, worked out by plain recursion and with no engine.

use std::collections::BTreeSet;

use thresher_data_plane::{List, Map, Value};
use thresher_runtime::IterationKind;

use super::plan::{
    BehaviorKind, Block, Ending, EventStep, Repeat, ResultKind, Scope, Split, Step, Visits, Work,
};
use super::{Answer, answer, stamp};
use crate::Checked;
use crate::violation::ensure_eq;

/// How every run of a confluent model ends.
#[derive(Clone, Debug, Default)]
pub struct Expected {
    variables: Map,
    /// The stamps of the messages and signals that every run sends. Iterations that are
    /// interrupted may or may not send more.
    pub notes: BTreeSet<String>,
}

impl Expected {
    pub(super) fn of(plan: &Scope) -> Self {
        let mut expected = Self::default();
        expected.variables = expected.scope(plan, "");
        expected
    }

    /// Holds an instance's last variables against it.
    ///
    /// # Errors
    /// With the first that differs.
    pub fn check(&self, variables: &Map) -> Checked {
        for (name, value) in self.variables.iter() {
            ensure_eq!(variables.get(name), Some(value), "the variable `{name}`");
        }
        Ok(())
    }

    fn scope(&mut self, scope: &Scope, path: &str) -> Map {
        let first = |(name, is_counter): (String, bool)| (name, is_counter.then_some(0));
        let mut variables = scope.variables().into_iter().map(first).collect();
        self.blocks(&scope.blocks, path, scope.ending == Ending::Compensate, &mut variables);
        variables
    }

    fn blocks(&mut self, blocks: &[Block], path: &str, undoes: bool, variables: &mut Map) {
        for block in blocks {
            match block {
                Block::Step(step) | Block::Watched(step) => {
                    for _ in 0..if step.visits == Visits::Once { 1 } else { 2 } {
                        let runs = self.step(step, path, variables);
                        add(variables, step.undone(), if undoes { runs } else { 0 });
                        add(variables, step.laps(), 1);
                    }
                }
                Block::Split(_, gate, branches) => {
                    let taken = branches.iter().enumerate().filter(|(index, _)| match gate {
                        Split::Exclusive(chosen) => index == chosen,
                        Split::Inclusive(mask) | Split::Implicit(mask) => mask >> index & 1 == 1,
                        Split::Race(_) => *index == 0,
                        Split::Parallel | Split::Quantity | Split::Complex(_) => true,
                    });
                    taken.for_each(|(_, branch)| self.blocks(branch, path, undoes, variables));
                }
                Block::Event(id, EventStep::Exchange | EventStep::Broadcast) => {
                    self.notes.insert(format!("event{id}{path}"));
                }
                Block::Event(..) => {}
            }
        }
    }

    /// Returns how many of its runs can be compensated.
    fn step(&mut self, step: &Step, path: &str, variables: &mut Map) -> u64 {
        let Some(repeat) = step.repeat else {
            let Run::Completed(value) = self.run(step, path) else { return 0 };
            variables.insert(step.value(), value);
            return 1;
        };
        let mut done = Vec::new();
        for ordinal in 0..repeat.width {
            match self.run(step, &format!("{path}/{ordinal}")) {
                Run::Completed(value) => done.push((ordinal, value)),
                Run::Tolerated => {}
                Run::Interrupted => return 0,
            }
            if repeat.quorum == Some(done.len() as u64) {
                break;
            }
        }
        if let Some(behavior) = repeat.behavior {
            let events = match behavior.when {
                BehaviorKind::Every => done.len(),
                BehaviorKind::First => done.len().min(1),
                BehaviorKind::EvenOrdinals => done.iter().filter(|(at, _)| at % 2 == 0).count(),
            };
            add(variables, step.events(), events as u64);
        }
        let is_whole = done.len() as u64 == repeat.width;
        variables.insert(step.value(), assemble(repeat, repeat.width, done));
        if is_whole { repeat.width } else { 0 }
    }

    fn run(&mut self, step: &Step, path: &str) -> Run {
        let Some(scope) = step.inner() else {
            if let Work::Send = step.work {
                self.notes.insert(format!("{}{path}", step.element()));
            }
            return match answer(step, path) {
                Answer::Complete(_) => Run::Completed(stamp(step, path)),
                Answer::Fail => Run::Tolerated,
                Answer::Throw(_) => Run::Interrupted,
            };
        };
        if matches!(scope.ending, Ending::Error | Ending::Cancel) {
            // Side by side, any iteration may be the first to get there.
            if step.repeat.is_none_or(|it| it.kind != IterationKind::MiParallel) {
                self.scope(scope, path);
            }
            return Run::Interrupted;
        }
        let variables = self.scope(scope, path);
        let values = scope.variables().into_iter().map(|(name, _)| variables.get(&name).cloned());
        let summary = std::iter::once(Value::from(path)).chain(values.map(Value::from));
        Run::Completed(summary.collect::<List>().into())
    }
}

/// Adds to a counter, if the scope has it.
fn add(variables: &mut Map, counter: String, more: u64) {
    if let Some(count) = variables.get(&counter).and_then(Value::as_i64) {
        variables.insert(counter, count + more as i64);
    }
}

enum Run {
    Completed(Value),
    Tolerated,
    Interrupted,
}

/// The result of an activation of `width` iterations, of which these completed.
pub(crate) fn assemble(repeat: Repeat, width: u64, done: Vec<(u64, Value)>) -> Value {
    match repeat.result_kind {
        None => Value::Null,
        Some(ResultKind::Map) => {
            done.into_iter().map(|(at, value)| (at.to_string(), value)).collect::<Map>().into()
        }
        Some(ResultKind::Array) => {
            let slot = |ordinal| done.iter().find(|(at, _)| *at == ordinal).map(|it| it.1.clone());
            (0..width).map(|ordinal| Value::from(slot(ordinal))).collect::<List>().into()
        }
    }
}
