//! From a plan to processes: scopes, gateways and events.

use thresher_data_plane::{Name, Value};
use thresher_model::{
    Activity, Body, DataObject, Element, Event, Flow, Formula, Gateway, GatewayKind, Message,
    Position, Process, ProcessBuilder, SubProcessKind, Timer, Trigger,
};

use super::plan::{AfterGuard, Block, Cause, Ending, EventStep, Guard, Scope, Split, Step};
use super::{BROADCAST, DATA_STORE, ModelKind, REQUEST, activity};

/// The code of the error that a scope's ending or a job's fault throws.
pub(super) const PLANNED_ERROR: &str = "planned";

const COMPENSATE: Trigger = Trigger::compensation(None, true);

pub(super) fn formula(text: impl AsRef<str>) -> Formula {
    text.as_ref().into()
}

/// A message whose key is the instance's name and `path`.
pub(super) fn keyed(name: String, path: &str) -> Message {
    Message::named(name).key(formula(format!("who + {path}")))
}

pub(super) fn data_objects(scope: &Scope) -> impl Iterator<Item = DataObject> {
    scope.variables().into_iter().map(|(name, is_counter)| {
        let mut data = DataObject::new(name);
        data.initial = Some(if is_counter { 0.into() } else { Value::Null });
        data
    })
}

/// Draws one body, and collects the processes that it calls.
pub(super) struct ModelWriter<'a> {
    pub(super) kind: ModelKind,
    pub(super) processes: &'a mut Vec<ProcessBuilder>,
    pub(super) body: Body,
}

impl ModelWriter<'_> {
    pub(super) fn inner(&mut self) -> ModelWriter<'_> {
        ModelWriter { kind: self.kind, processes: self.processes, body: Body::new() }
    }

    pub(super) fn add(&mut self, element: impl Into<Element>) -> Name {
        let element = element.into();
        let id = element.id().clone();
        self.body.elements.push(element);
        id
    }

    pub(super) fn link(&mut self, from: Name, to: Name) -> Name {
        self.body.flows.push(Flow::new(from, to.clone()));
        to
    }

    pub(super) fn then(&mut self, from: Name, element: impl Into<Element>) -> Name {
        let to = self.add(element);
        self.link(from, to)
    }

    pub(super) fn process(&mut self, id: &str, scope: &Scope) {
        let mut process = Process::builder(id);
        process.data.extend(data_objects(scope));
        process.stores.push(DATA_STORE.into());
        process.body = self.inner().scope(scope);
        self.processes.push(process);
    }

    pub(super) fn scope(mut self, scope: &Scope) -> Body {
        let id = scope.id;
        let start = self.add(Event::start(format!("start{id}")));
        let mut last = self.blocks(start.clone(), &scope.blocks);
        if scope.ends_aside {
            last = self.then(start, Activity::service(format!("aside{id}")));
        }
        let end = Event::end(format!("end{id}"));
        let end = match scope.ending {
            Ending::Plain => end,
            Ending::Terminate => end.with(Trigger::Terminate),
            Ending::Compensate => end.with(COMPENSATE),
            Ending::Error => end.with(Trigger::error(PLANNED_ERROR)),
            Ending::Cancel => end.with(Trigger::Cancel),
        };
        self.then(last, end);
        for guard in &scope.handlers {
            let mut writer = self.inner();
            writer.guard(*guard, Position::Start);
            let body = writer.body;
            self.add(Activity::container(format!("on{}", guard.id), SubProcessKind::Event, body));
        }
        self.body
    }

    /// Returns the last element behind it, unless that is an end.
    pub(super) fn guard(&mut self, guard: Guard, position: Position) -> Option<Name> {
        let Guard { id, cause, interrupting, after: next } = guard;
        let mut event = Event::new(format!("guard{id}"), position).with(self.racer(id, cause));
        event.interrupting = interrupting;
        event.triggers.extend((cause == Cause::Either).then(|| self.racer(id, Cause::Signal)));
        let (event, after) = (self.add(event), format!("after{id}"));
        match next {
            None => Some(event),
            Some(AfterGuard::Job) => Some(self.then(event, Activity::service(after))),
            Some(AfterGuard::Compensate) => Some(self.then(event, Event::throw(after, COMPENSATE))),
            Some(AfterGuard::Terminate) => {
                self.then(event, Event::end(after).with(Trigger::Terminate));
                None
            }
        }
    }

    /// A trigger that races the normal flow. In a confluent model it never comes.
    fn racer(&self, id: u64, cause: Cause) -> Trigger {
        let is_racy = self.kind == ModelKind::Racy;
        match cause {
            Cause::Message | Cause::Either => Trigger::Message(keyed(format!("g{id}"), "path")),
            Cause::Signal => Trigger::signal(format!("s{}", id % 2)),
            Cause::Timer => Trigger::Timer(Timer::after(if is_racy { "PT9S" } else { "P9000D" })),
            Cause::Cycle => {
                Trigger::Timer(Timer::every(if is_racy { "R2/PT4S" } else { "R2/P9000D" }))
            }
            Cause::Condition if is_racy && id.is_multiple_of(2) => {
                Trigger::Conditional(formula("scratch == 1"))
            }
            Cause::Condition => Trigger::Conditional(formula("flag")),
            Cause::Error => Trigger::error("mishap"),
            Cause::Escalation => Trigger::escalation("alarm"),
            Cause::Compensation => COMPENSATE,
        }
    }

    fn blocks(&mut self, from: Name, blocks: &[Block]) -> Name {
        blocks.iter().fold(from, |last, block| match block {
            Block::Step(step) => activity::draw(self, last, step),
            Block::Watched(step) => self.watched(last, step),
            Block::Split(id, gate, branches) => self.split(last, *id, *gate, branches),
            Block::Event(id, event_step) => self.event_step(last, *id, *event_step),
        })
    }

    fn watched(&mut self, from: Name, step: &Step) -> Name {
        let id = step.id;
        let fork = self.then(from, Gateway::parallel(format!("fork{id}")));
        let is_done = Trigger::Conditional(formula(format!("{} != null", step.value())));
        let watch = self.then(fork.clone(), Event::catch(format!("watch{id}"), is_done));
        let work = activity::draw(self, fork, step);
        let join = self.then(watch, Gateway::parallel(format!("join{id}")));
        self.link(work, join)
    }

    fn split(&mut self, from: Name, id: u64, gate: Split, branches: &[Vec<Block>]) -> Name {
        use GatewayKind::{Complex, Exclusive, Inclusive, Parallel};
        let gateway = |name: &str, kind| Element::from(Gateway::new(format!("{name}{id}"), kind));
        let task = |name: &str, start_quantity: usize| {
            let mut task = Activity::task(format!("{name}{id}"));
            task.start_quantity = start_quantity as u32;
            Element::from(task)
        };
        let (fork, join) = match gate {
            Split::Exclusive(_) => (gateway("fork", Exclusive), gateway("join", Exclusive)),
            Split::Parallel => (gateway("fork", Parallel), gateway("join", Parallel)),
            Split::Inclusive(_) => (gateway("fork", Inclusive), gateway("join", Inclusive)),
            Split::Implicit(_) => (task("fork", 1), gateway("join", Inclusive)),
            Split::Quantity => (task("fork", 1), task("join", branches.len())),
            Split::Complex(quorum) => {
                let condition = formula(format!("activationCount >= {quorum}"));
                (gateway("fork", Parallel), gateway("join", Complex(Some(condition))))
            }
            Split::Race(_) => {
                let race = GatewayKind::event_based(false, false);
                (gateway("fork", race), gateway("join", Exclusive))
            }
        };
        let (fork, join) = (self.then(from, fork), self.add(join));
        for (index, branch) in branches.iter().enumerate() {
            let head = format!("head{id}_{index}");
            let head = self.add(match gate {
                Split::Race(_) if index == 0 => {
                    Event::catch(head, Trigger::Message(keyed(format!("m{id}"), "path")))
                }
                Split::Race(cause) => Event::catch(head, self.racer(id, cause)),
                _ => Event::new(head, Position::Throw),
            });
            let flow = Flow::new(fork.clone(), head.clone());
            self.body.flows.push(match gate {
                Split::Exclusive(_) if index == 0 => flow.otherwise(),
                Split::Exclusive(chosen) => flow.when(Formula::constant(index == chosen)),
                Split::Inclusive(mask) | Split::Implicit(mask) => {
                    flow.when(Formula::constant(mask >> index & 1 == 1))
                }
                _ => flow,
            });
            let last = self.blocks(head, branch);
            self.link(last, join.clone());
        }
        join
    }

    fn event_step(&mut self, from: Name, id: u64, event_step: EventStep) -> Name {
        let name = format!("event{id}");
        let soon = || Trigger::Timer(Timer::after("PT2S"));
        let stamp = || formula(format!("who + \"{name}\" + path"));
        let event = match event_step {
            EventStep::Link => {
                let link = || Trigger::Link(name.as_str().into());
                self.then(from, Event::throw(format!("jump{id}"), link()));
                return self.add(Event::catch(name.as_str(), link()));
            }
            EventStep::Exchange => {
                let ask = Activity::send(format!("ask{id}"), Message::named(REQUEST))
                    .input("note", stamp())
                    .input("reply", Formula::constant(format!("r{id}")))
                    .input("key", "who + path");
                let ask = self.then(from, ask);
                let reply = Trigger::Message(keyed(format!("r{id}"), "path"));
                return self.then(ask, Event::catch(name, reply));
            }
            EventStep::WriteStore => {
                return self.then(from, Activity::script(name.as_str(), DATA_STORE, stamp()));
            }
            EventStep::Catch(Cause::Timer) => Event::catch(name, soon()),
            EventStep::Catch(cause) => Event::catch(name, self.racer(id, cause)),
            EventStep::Multiple { parallel } => {
                let message = Trigger::Message(keyed(format!("m{id}"), "path"));
                let mut event = Event::catch(name, message).with(soon());
                event.parallel = parallel;
                event
            }
            EventStep::Broadcast => {
                let mut event = Event::throw(name.as_str(), Trigger::signal(BROADCAST));
                event.io.inputs.push(thresher_model::Mapping::new("note", stamp()));
                event
            }
            EventStep::Throw(cause) => Event::throw(name, self.racer(id, cause)),
            EventStep::Compensate { wait } => Event::throw(name, Trigger::compensation(None, wait)),
        };
        self.then(from, event)
    }
}
