//! A model as a tree of blocks, each with one way in and one way out, so that it cannot deadlock.
//!
//! Every run of an activity yields a *stamp*, its id and its ordinals, or for a container the list
//! of its own variables. So the last variables show what ran where, and which slot it went to.

use thresher_runtime::IterationKind;

/// The body of a process or a sub-process.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub(crate) id: u64,
    pub(crate) blocks: Vec<Block>,
    /// Its event sub-processes.
    pub(crate) handlers: Vec<Guard>,
    pub(crate) ending: Ending,
    /// The ending is on a branch of its own, behind a job, and races the blocks.
    pub(crate) ends_aside: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Plain,
    Terminate,
    Compensate,
    /// A boundary event of the scope's activity catches it.
    Error,
    Cancel,
}

#[derive(Clone, Debug)]
pub(crate) enum Block {
    Step(Box<Step>),
    /// An activity, beside a conditional event that waits for its value.
    Watched(Box<Step>),
    Split(u64, Split, Vec<Vec<Block>>),
    Event(u64, EventStep),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Split {
    /// Takes the branch with this index.
    Exclusive(usize),
    Parallel,
    /// Takes the branches whose bit is set.
    Inclusive(u64),
    /// The same, by conditions on the flows out of a task.
    Implicit(u64),
    /// All branches leave a task, and meet at one whose `startQuantity` is their number.
    Quantity,
    /// Goes on when so many branches are through.
    Complex(u64),
    /// A message leads to the first branch, and these events to the others.
    Race(Cause),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum EventStep {
    Link,
    Catch(Cause),
    /// A message and a timer: both, or either.
    Multiple {
        parallel: bool,
    },
    /// Sends a message to another process, and awaits its reply.
    Exchange,
    /// Throws a signal that only other processes await.
    Broadcast,
    /// Writes to a data store.
    WriteStore,
    Throw(Cause),
    Compensate {
        wait: bool,
    },
}

/// What triggers an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Message,
    Signal,
    Timer,
    Cycle,
    Condition,
    Error,
    Escalation,
    /// A message or a signal.
    Either,
    Compensation,
}

/// A boundary event or an event sub-process.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Guard {
    pub(crate) id: u64,
    pub(crate) cause: Cause,
    pub(crate) interrupting: bool,
    pub(crate) after: Option<AfterGuard>,
}

/// What follows a guard.
#[derive(Clone, Copy, Debug)]
pub(crate) enum AfterGuard {
    Job,
    Compensate,
    Terminate,
}

/// An activity.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) id: u64,
    pub(crate) work: Work,
    pub(crate) repeat: Option<Repeat>,
    pub(crate) guards: Vec<Guard>,
    pub(crate) compensation: Option<Compensation>,
    pub(crate) visits: Visits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Visits {
    Once,
    /// A flow leads back to it, and is taken once.
    Again,
    /// Two tokens are on it together.
    Twin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compensation {
    /// A script that counts its runs.
    Count,
    Job,
}

#[derive(Clone, Debug)]
pub(crate) enum Work {
    Pass,
    Script,
    /// A job with an input cannot start as a mere number.
    Job {
        has_input: bool,
        fault: Option<JobFault>,
    },
    Send,
    Receive,
    User,
    Embedded(Scope),
    Transaction(Scope),
    AdHoc {
        scope: Scope,
        sequential: bool,
        /// The first activity to complete ends it.
        ends_on_first: bool,
        awaits_remaining: bool,
    },
    Call(Scope),
}

/// What the world does to a job in place of completing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobFault {
    /// Odd ordinals fail for good, within the tolerance.
    OddFail,
    /// The last ordinal ends in an error that a boundary event catches.
    LastThrows,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Repeat {
    pub(crate) kind: IterationKind,
    pub(crate) width: u64,
    /// A multi-instance goes over a collection; a loop tests before its first pass.
    pub(crate) variant: bool,
    pub(crate) window: Option<u64>,
    pub(crate) tolerance: Option<u64>,
    /// So many completions end it.
    pub(crate) quorum: Option<u64>,
    pub(crate) result_kind: Option<ResultKind>,
    pub(crate) behavior: Option<Behavior>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResultKind {
    Array,
    Map,
}

/// Behavior events, which a boundary event counts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Behavior {
    pub(crate) when: BehaviorKind,
    pub(crate) cause: Cause,
    pub(crate) interrupting: bool,
    /// Without the boundary event it is an ordinary throw.
    pub(crate) is_caught: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BehaviorKind {
    Every,
    First,
    EvenOrdinals,
}

impl Scope {
    /// Its own activities, on all branches.
    pub(crate) fn steps(&self) -> Vec<&Step> {
        fn of(blocks: &[Block]) -> Vec<&Step> {
            let each = blocks.iter().flat_map(|block| match block {
                Block::Step(step) | Block::Watched(step) => vec![&**step],
                Block::Split(_, _, branches) => branches.iter().flat_map(|it| of(it)).collect(),
                Block::Event(..) => Vec::new(),
            });
            each.collect()
        }
        of(&self.blocks)
    }

    /// The variables that it holds, and whether each is a counter.
    pub(crate) fn variables(&self) -> Vec<(String, bool)> {
        let each = self.steps().into_iter().flat_map(|step| {
            let events = step.repeat.and_then(|it| it.behavior).map(|_| (step.events(), true));
            let undone = step.compensation.map(|_| (step.undone(), true));
            let laps = (step.visits == Visits::Again).then(|| (step.laps(), true));
            [Some((step.value(), false)), events, undone, laps]
        });
        each.flatten().collect()
    }
}

impl Step {
    pub(crate) fn element(&self) -> String {
        format!("a{}", self.id)
    }

    /// The variable that has its result once it has completed.
    pub(crate) fn value(&self) -> String {
        format!("v{}", self.id)
    }

    /// The variable that counts its behavior events.
    pub(crate) fn events(&self) -> String {
        format!("n{}", self.id)
    }

    /// The variable that counts the runs of its compensation handler.
    pub(crate) fn undone(&self) -> String {
        format!("u{}", self.id)
    }

    /// The variable that counts its visits.
    pub(crate) fn laps(&self) -> String {
        format!("l{}", self.id)
    }

    /// The variable that one run writes.
    pub(crate) fn output(&self) -> String {
        match self.repeat {
            None => self.value(),
            Some(Repeat { result_kind: Some(_), .. }) => format!("o{}", self.id),
            Some(_) => "scratch".to_owned(),
        }
    }

    pub(crate) fn inner(&self) -> Option<&Scope> {
        match &self.work {
            Work::Embedded(scope)
            | Work::Transaction(scope)
            | Work::AdHoc { scope, .. }
            | Work::Call(scope) => Some(scope),
            _ => None,
        }
    }

    pub(crate) fn fault(&self) -> Option<JobFault> {
        if let Work::Job { fault, .. } = self.work { fault } else { None }
    }
}
