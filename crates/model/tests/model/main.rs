//! What the builder accepts, what it refuses, and the graph that it makes.
#![cfg(test)]

mod graph;
mod markers;
mod rules;
mod timers;

use thresher_model::{Element, Problem, Process, ProcessBuilder};

fn alone(element: impl Into<Element>) -> ProcessBuilder {
    Process::builder("p").with(element)
}

/// The one problem of a process, which has this code and names this element.
#[track_caller]
fn refused(builder: ProcessBuilder, code: &str, element: &str) -> Problem {
    let error = builder.build().unwrap_err();
    let [problem] = error.problems() else { panic!("{error}") };
    assert_eq!((problem.code, problem.element.as_str()), (code, element), "{error}");
    assert!(problem.message.contains(element) && !problem.help.is_empty(), "{error}");
    problem.clone()
}
