//! Which nodes lead to which, worked out once so that no running instance has to search.

use crate::{NodeId, Process};

/// A set of one process's nodes.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct NodeSet(Vec<u64>);

impl NodeSet {
    /// Whether it has this node.
    pub fn contains(&self, node: NodeId) -> bool {
        self.0.get(node.0 as usize / 64).is_some_and(|word| word >> (node.0 % 64) & 1 == 1)
    }

    fn insert(&mut self, node: NodeId) -> bool {
        let is_new = !self.contains(node);
        let word = node.0 as usize / 64;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (node.0 % 64);
        is_new
    }
}

/// Every way in which a token gets from one node to the next: flows, boundaries and links.
struct Steps {
    forward: Vec<Vec<NodeId>>,
    backward: Vec<Vec<NodeId>>,
}

impl Steps {
    fn of(process: &Process) -> Self {
        let mut forward = Vec::new();
        let mut backward = vec![Vec::new(); process.nodes.len()];
        for (id, node) in process.nodes() {
            let targets = node.outgoing.iter().map(|edge| process[*edge].target);
            let next: Vec<_> = targets.chain(node.boundaries.clone()).chain(node.link).collect();
            for target in &next {
                backward[target.0 as usize].push(id);
            }
            forward.push(next);
        }
        Self { forward, backward }
    }
}

fn closure(steps: &[Vec<NodeId>], from: NodeId, barrier: Option<NodeId>) -> NodeSet {
    let mut reached = NodeSet::default();
    let mut pending = vec![from];
    while let Some(node) = pending.pop() {
        if Some(node) != barrier && reached.insert(node) {
            pending.extend(&steps[node.0 as usize]);
        }
    }
    reached
}

pub(crate) fn annotate(process: &mut Process) {
    let steps = Steps::of(process);
    for edge in &mut process.edges {
        if process.nodes[edge.target.0 as usize].is_inclusive_join() {
            edge.upstream = closure(&steps.backward, edge.source, Some(edge.target));
        }
    }
    // Children come after their parents, so going backwards visits them first.
    for index in (1..process.nodes.len()).rev() {
        let node = &process.nodes[index];
        let inside = node.container.children.iter().any(|id| process[*id].compensable.is_some());
        let is_handler = node.activity().is_some_and(|activity| activity.for_compensation);
        if node.compensation.is_some() || (inside && !is_handler && !node.is_event_sub_process()) {
            let reached = closure(&steps.forward, NodeId(index as u32), None);
            process.nodes[index].compensable = Some(reached);
        }
    }
}
