//! Finding all expressions of a process.

use crate::{
    Behavior, Formula, Mapping, Marker, Message, MultiInstance, Node, Process, Results,
    SubProcessKind, Trigger, Work,
};

impl Process {
    /// Every expression of its elements and flows.
    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        let conditions = self.edges.iter().flat_map(|edge| {
            edge.flow.condition.iter().chain(edge.flow.listeners.iter().map(|it| &it.code))
        });
        self.nodes.iter().flat_map(of_node).chain(conditions)
    }
}

impl Node {
    /// Every expression of the element itself.
    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        of_node(self).into_iter()
    }
}

fn of_node(node: &Node) -> Vec<&Formula> {
    let mut all: Vec<_> = sources(&node.io().inputs).chain(sources(&node.io().outputs)).collect();
    all.extend(node.job().and_then(|job| job.topic.as_ref()));
    all.extend(node.job().and_then(|job| job.decision.as_ref()?.formula()));
    all.extend(node.job().into_iter().flat_map(|job| {
        let own = [&job.call, &job.computed_priority, &job.computed_attempts].into_iter().flatten();
        own.chain(job.errors.iter().map(|error| &error.condition))
    }));
    all.extend(node.listeners().iter().map(|listener| &listener.code));
    all.extend(node.activity().and_then(|activity| activity.skip.as_ref()));
    all.extend(node.activation_condition());
    all.extend(node.triggers().iter().flat_map(of_trigger));
    all.extend(node.work().into_iter().flat_map(of_work));
    all.extend(node.activity().and_then(|it| it.marker()).into_iter().flat_map(of_marker));
    all
}

fn sources(mappings: &[Mapping]) -> impl Iterator<Item = &Formula> {
    mappings.iter().map(|mapping| &mapping.source)
}

fn of_message(message: &Message) -> Vec<&Formula> {
    [&message.name].into_iter().chain(&message.key).chain(&message.key_in_payload).collect()
}

fn of_trigger(trigger: &Trigger) -> Vec<&Formula> {
    match trigger {
        Trigger::Message(message) => of_message(message),
        Trigger::Signal(formula) | Trigger::Conditional(formula) => vec![formula],
        Trigger::Timer(timer) => vec![&timer.formula],
        Trigger::Error(raised) | Trigger::Escalation(raised) => {
            raised.code.iter().chain(&raised.message).collect()
        }
        Trigger::Cancel | Trigger::Compensation { .. } | Trigger::Link(_) | Trigger::Terminate => {
            Vec::new()
        }
    }
}

fn of_work(work: &Work) -> Vec<&Formula> {
    match work {
        Work::Pass | Work::Job(_) => Vec::new(),
        Work::Script(script) => vec![&script.formula],
        Work::Send(message) => of_message(message),
        Work::Receive { message, .. } => message.iter().flat_map(of_message).collect(),
        Work::User(task) => {
            let single = [&task.assignee, &task.title, &task.due, &task.computed_priority]
                .into_iter()
                .flatten();
            single.chain(&task.users).chain(&task.groups).collect()
        }
        Work::Call(call) => {
            let version = call.binding.as_ref().and_then(|binding| binding.formula());
            let own = [&call.process].into_iter().chain(&call.business_key).chain(version);
            sources(&call.passed).chain(sources(&call.taken)).chain(own).collect()
        }
        Work::SubProcess(inner) => match &inner.kind {
            SubProcessKind::AdHoc(it) => it.chosen.iter().chain(&it.completion).collect(),
            _ => Vec::new(),
        },
    }
}

fn of_marker(marker: &Marker) -> Vec<&Formula> {
    let mut all = match marker {
        Marker::Loop(it) => it.condition.iter().collect(),
        Marker::MultiInstance(it) => of_multi_instance(it),
    };
    all.extend(marker.results().and_then(|results| match results {
        Results::Array { value, .. } => value.as_ref(),
        Results::Map { key, .. } => Some(key),
        Results::Reduce { .. } => None,
    }));
    all
}

fn of_multi_instance(it: &MultiInstance) -> Vec<&Formula> {
    let own = [
        &it.cardinality,
        &it.collection,
        &it.completion,
        &it.max_concurrency,
        &it.tolerated_failures,
        &it.halt_after,
    ];
    let mut all: Vec<_> = own.into_iter().flatten().collect();
    match &it.behavior {
        Behavior::All => {}
        Behavior::None(trigger) | Behavior::One(trigger) => all.extend(of_trigger(trigger)),
        Behavior::Complex(behaviors) => {
            for behavior in behaviors {
                all.push(&behavior.condition);
                all.extend(sources(&behavior.payload).chain(of_trigger(&behavior.event)));
            }
        }
    }
    all
}
