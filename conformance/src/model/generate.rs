//! From a seed to a plan.

use thresher_runtime::IterationKind::{Loop, MiParallel, MiSequential};

use super::ModelKind;
use super::plan::{
    AfterGuard, Behavior, BehaviorKind, Block, Cause, Compensation, Ending, EventStep, Guard,
    JobFault, Repeat, ResultKind, Scope, Split, Step, Visits, Work,
};
use crate::Rng;

/// About how many runs of activities a model may take.
const ROOM: u64 = 48;

const AWAITED: [Cause; 4] = [Cause::Message, Cause::Signal, Cause::Timer, Cause::Condition];

pub(super) fn plan(seed: u64, kind: ModelKind) -> Scope {
    let mut rng = Rng::new(seed);
    let (is_crowded, compensates) = (rng.one_in(3), rng.one_in(4));
    let is_racy = kind == ModelKind::Racy;
    Generator { rng, is_racy, is_crowded, compensates, id: 0 }.scope(ROOM, Ending::Plain)
}

struct Generator {
    rng: Rng,
    is_racy: bool,
    /// Some models have many guards, or much compensation, so that rare features meet.
    is_crowded: bool,
    compensates: bool,
    id: u64,
}

impl Generator {
    fn id(&mut self) -> u64 {
        self.id += 1;
        self.id
    }

    /// True once in so many times, where races are allowed.
    fn racy(&mut self, times: u64) -> bool {
        self.is_racy && self.rng.one_in(if self.is_crowded { 2 } else { times })
    }

    fn scope(&mut self, room: u64, abrupt: Ending) -> Scope {
        let endings = [Ending::Terminate, Ending::Compensate, Ending::Compensate, abrupt];
        let usual = if self.compensates { Ending::Compensate } else { Ending::Plain };
        let ending = if self.rng.one_in(2) { usual } else { self.rng.one_of(endings) };
        let (id, blocks, handlers) = (self.id(), self.blocks(room), self.guards(5));
        Scope { id, blocks, handlers, ending, ends_aside: self.racy(3) }
    }

    fn blocks(&mut self, room: u64) -> Vec<Block> {
        let count = self.rng.among(1..=room.clamp(1, 3));
        (0..count).map(|_| self.block(room / count)).collect()
    }

    fn block(&mut self, room: u64) -> Block {
        match self.rng.below(12) {
            0..=2 if room > 3 => self.split(room),
            3 | 4 => Block::Event(self.id(), self.event_step()),
            5 if self.rng.one_in(2) => {
                let work = Work::Job { has_input: false, fault: None };
                let (id, guards, visits) = (self.id(), Vec::new(), Visits::Once);
                Block::Watched(Box::new(Step {
                    id,
                    work,
                    repeat: None,
                    guards,
                    compensation: None,
                    visits,
                }))
            }
            6 if room > 1 => {
                let step = self.step(room / 2);
                // Twins that published a result would race for its name.
                let may_twin = step.repeat.is_some_and(|repeat| repeat.result_kind.is_none());
                let visits = if may_twin { Visits::Twin } else { Visits::Again };
                Block::Step(Box::new(Step { visits, ..step }))
            }
            _ => Block::Step(Box::new(self.step(room))),
        }
    }

    fn split(&mut self, room: u64) -> Block {
        let count = self.rng.among(2..=3);
        let gate = match self.rng.below(7) {
            0 => Split::Exclusive(self.rng.below(count) as usize),
            1 => Split::Parallel,
            2 => Split::Inclusive(self.rng.among(1..=(1 << count) - 1)),
            3 if self.is_racy => Split::Complex(self.rng.among(1..=count)),
            3 => Split::Complex(count),
            4 => Split::Implicit(self.rng.among(1..=(1 << count) - 1)),
            5 => Split::Quantity,
            _ => Split::Race(self.rng.one_of(AWAITED)),
        };
        Block::Split(self.id(), gate, (0..count).map(|_| self.blocks(room / count)).collect())
    }

    fn event_step(&mut self) -> EventStep {
        match self.rng.below(if self.is_racy { 10 } else { 6 }) {
            0 => EventStep::Link,
            1 => EventStep::Catch(Cause::Timer),
            2 => EventStep::Multiple { parallel: self.rng.one_in(2) },
            3 => EventStep::Exchange,
            4 => EventStep::Broadcast,
            5 => EventStep::WriteStore,
            6 => EventStep::Catch(Cause::Signal),
            7 => EventStep::Compensate { wait: !self.rng.one_in(3) },
            _ => EventStep::Throw(self.rng.one_of([Cause::Signal, Cause::Escalation])),
        }
    }

    fn guards(&mut self, fault_interval: u64) -> Vec<Guard> {
        use Cause::{Condition, Cycle, Either, Error, Escalation, Message, Signal, Timer};
        let has_some = self.rng.one_in(fault_interval) || self.racy(20);
        let count = if has_some { self.rng.among(1..=2) } else { 0 };
        let guard = |_| {
            let cause = self
                .rng
                .one_of([Message, Signal, Timer, Cycle, Condition, Error, Escalation, Either]);
            let interrupting = cause == Error || self.rng.one_in(2);
            let after = self.rng.one_of([
                AfterGuard::Job,
                AfterGuard::Job,
                AfterGuard::Compensate,
                AfterGuard::Terminate,
            ]);
            Guard { id: self.id(), cause, interrupting, after: self.rng.one_in(2).then_some(after) }
        };
        (0..count).map(guard).collect()
    }

    fn step(&mut self, room: u64) -> Step {
        let mut repeat = (!self.rng.one_in(4)).then(|| self.repeat(room));
        let mut work = self.work(room / repeat.map_or(1, |it| it.width.max(1)), &mut repeat);
        let compensation = if self.racy(2) { Compensation::Job } else { Compensation::Count };
        let compensation = (self.rng.one_in(4) != self.compensates).then_some(compensation);
        if let (Work::Embedded(scope), None) = (&mut work, compensation)
            && self.racy(3)
        {
            let after = Some(self.rng.one_of([AfterGuard::Job, AfterGuard::Compensate]));
            let (id, cause) = (self.id(), Cause::Compensation);
            scope.handlers.push(Guard { id, cause, interrupting: true, after });
        }
        Step {
            id: self.id(),
            work,
            repeat,
            guards: self.guards(3),
            compensation,
            visits: Visits::Once,
        }
    }

    fn work(&mut self, room: u64, repeat: &mut Option<Repeat>) -> Work {
        if room < 3 || self.rng.one_in(2) {
            return self.task(repeat);
        }
        match self.rng.below(5) {
            0 => Work::Transaction(self.scope(room, Ending::Cancel)),
            1 => Work::Call(self.scope(room, Ending::Error)),
            2 => {
                let count = self.rng.among(1..=3);
                let steps = (0..count).map(|_| Block::Step(Box::new(self.step(room / count))));
                let (blocks, handlers, ending) = (steps.collect(), Vec::new(), Ending::Plain);
                let scope = Scope { id: self.id(), blocks, handlers, ending, ends_aside: false };
                let (sequential, awaits_remaining) = (self.rng.one_in(2), self.rng.one_in(2));
                Work::AdHoc { scope, sequential, ends_on_first: self.racy(3), awaits_remaining }
            }
            _ => Work::Embedded(self.scope(room, Ending::Error)),
        }
    }

    fn task(&mut self, repeat: &mut Option<Repeat>) -> Work {
        match self.rng.below(9) {
            0 => Work::Pass,
            1 => Work::Script,
            2 => Work::Send,
            3 => Work::Receive,
            4 => Work::User,
            _ => Work::Job { has_input: self.rng.one_in(3), fault: self.fault(repeat) },
        }
    }

    fn fault(&mut self, repeat: &mut Option<Repeat>) -> Option<JobFault> {
        match (self.rng.below(5), repeat) {
            (0, Some(repeat)) if repeat.kind != Loop && !self.is_racy => {
                repeat.tolerance = Some(repeat.width / 2);
                Some(JobFault::OddFail)
            }
            // How many events come before the error is a race.
            (1, repeat) if repeat.is_none_or(|it| it.behavior.is_none()) => {
                Some(JobFault::LastThrows)
            }
            _ => None,
        }
    }

    fn repeat(&mut self, room: u64) -> Repeat {
        let kind = self.rng.one_of([Loop, MiSequential, MiParallel, MiParallel]);
        let widest = if self.rng.one_in(8) { room } else { room.min(4) };
        let may_be_empty = self.rng.one_in(6);
        let variant = self.rng.one_in(2);
        let least = u64::from(!may_be_empty || (kind == Loop && !variant));
        let width = self.rng.among(least..=widest.max(2));
        let gathers =
            [Some(ResultKind::Array), Some(ResultKind::Array), Some(ResultKind::Map), None];
        let may_stop = kind == MiSequential || (kind == MiParallel && self.is_racy);
        let is_multi = kind != Loop;
        Repeat {
            kind,
            width,
            variant,
            window: (kind == MiParallel && self.rng.one_in(2)).then(|| self.rng.among(1..=3)),
            tolerance: (is_multi && self.racy(3)).then(|| self.rng.among(1..=2)),
            quorum: (may_stop && self.rng.one_in(3)).then(|| self.rng.among(1..=width.max(1))),
            result_kind: self.rng.one_of(gathers),
            behavior: (is_multi && self.rng.one_in(3)).then(|| self.behavior()),
        }
    }

    fn behavior(&mut self) -> Behavior {
        let when =
            self.rng.one_of([BehaviorKind::Every, BehaviorKind::First, BehaviorKind::EvenOrdinals]);
        if self.racy(8) {
            return Behavior { when, cause: Cause::Error, interrupting: true, is_caught: true };
        }
        let cause = self.rng.one_of([Cause::Signal, Cause::Message, Cause::Escalation]);
        Behavior { when, cause, interrupting: self.racy(4), is_caught: !self.racy(3) }
    }
}
