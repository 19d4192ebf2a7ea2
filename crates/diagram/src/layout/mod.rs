//! The automatic layout.
//!
//! Each body is a [`graph`] whose nodes get columns from left to right. A [`cell`] is the room
//! that a node takes. [`rows`] lays paths down one under the other, [`route`] turns columns and
//! rows into coordinates, and [`pools`] frames the result. Bodies are laid out from the innermost
//! outwards, and nothing recurses. A long flow costs no more than a short one.

mod cell;
mod graph;
mod messages;
mod pools;
mod route;
mod rows;
mod skyline;

use std::collections::BTreeMap;

use thresher_import::notation::{ActivityKind, Kind, Notation, Position};

use self::cell::Cell;
use self::graph::{Graph, Port};
use crate::geometry::point;
use crate::sheet::Sheet;

/// The space between parts of a body that no flow joins.
const APART: f64 = 36.0;
/// Such parts stand side by side up to this width, or that of the widest.
const SHELF: f64 = 720.0;

/// A finished part of a sheet, with its origin at its top left.
#[derive(Default)]
struct Block {
    content: Sheet,
    width: f64,
    height: f64,
}

/// The blocks of the sub-processes that wait to be put in their parents.
type Inner = BTreeMap<usize, Block>;

pub(crate) struct Layout<'a> {
    notation: &'a Notation,
    children: Vec<Vec<usize>>,
    /// For each activity, its boundary events.
    boundaries: Vec<Vec<usize>>,
    /// For each process or sub-process, the connections between its children.
    connections: Vec<Vec<usize>>,
    connected: Vec<bool>,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(notation: &'a Notation) -> Self {
        let lists = || vec![Vec::new(); notation.shapes.len()];
        let mut layout = Self {
            notation,
            children: lists(),
            boundaries: lists(),
            connections: lists(),
            connected: vec![false; notation.shapes.len()],
        };
        for (index, shape) in notation.shapes.iter().enumerate() {
            if let Some(parent) = shape.parent {
                layout.children[parent].push(index);
            }
            if let Some(host) = shape.host {
                layout.boundaries[host].push(index);
            }
        }
        for (index, connection) in notation.connections.iter().enumerate() {
            let (Some(source), Some(target)) = (connection.source, connection.target) else {
                continue;
            };
            layout.connected[source] = true;
            layout.connected[target] = true;
            let body = notation.shapes[source].parent;
            if let Some(body) = body.filter(|_| body == notation.shapes[target].parent) {
                layout.connections[body].push(index);
            }
        }
        layout
    }

    /// The activities, events and gateways directly in a shape.
    pub(crate) fn nodes(&self, container: usize) -> impl Iterator<Item = usize> {
        self.children[container].iter().copied().filter(|child| self.kind(*child).is_flow_node())
    }

    /// A process or a sub-process on a sheet of its own.
    pub(crate) fn sheet(&self, container: usize) -> Sheet {
        let title = self.notation.shapes[container].name().to_owned();
        Sheet { title, ..self.in_lanes(container).0.content }
    }

    fn kind(&self, shape: usize) -> &'a Kind {
        &self.notation.shapes[shape].kind
    }

    /// Lays out the sub-processes in a container, however deep, the innermost first.
    fn inner(&self, container: usize) -> Inner {
        let has_body = |shape: &usize| self.nodes(*shape).next().is_some();
        let mut nested: Vec<usize> = self.nodes(container).filter(has_body).collect();
        let mut next = 0;
        while let Some(&outer) = nested.get(next) {
            nested.extend(self.nodes(outer).filter(has_body));
            next += 1;
        }
        let mut inner = Inner::new();
        for sub_process in nested.into_iter().rev() {
            let block = self.body(sub_process, &mut inner);
            inner.insert(sub_process, block);
        }
        inner
    }

    /// The shapes that take a cell: start events first and event sub-processes last.
    fn members(&self, container: usize) -> Vec<usize> {
        let mut members = self.children[container].clone();
        members.retain(|member| match self.kind(*member) {
            Kind::Data { .. } | Kind::Store => self.connected[*member],
            Kind::Annotation => true,
            kind => kind.is_flow_node() && self.notation.shapes[*member].host.is_none(),
        });
        members.sort_by_key(|member| match self.kind(*member) {
            Kind::Event(event) if event.position == Position::Start => 0,
            Kind::Activity(activity) if activity.kind == ActivityKind::EventSubProcess => 2,
            _ => 1,
        });
        members
    }

    fn graph(&self, container: usize) -> Graph {
        Graph::new(self.notation, self.members(container), &self.connections[container])
    }

    fn cells(&self, graph: &Graph, inner: &mut Inner) -> Vec<Cell> {
        let cell = |(node, shape): (usize, &usize)| {
            let mut ports = graph.exits(node);
            ports.extend(self.boundaries[*shape].iter().map(|event| Port::Boundary(*event)));
            Cell::new(self.notation, *shape, &ports, inner.remove(shape))
        };
        graph.shapes.iter().enumerate().map(cell).collect()
    }

    /// A body without lanes: each connected part on its own, and the parts on shelves.
    fn body(&self, container: usize, inner: &mut Inner) -> Block {
        let lay_out = |part: Graph| {
            let cells = self.cells(&part, inner);
            let rows = rows::arrange(&part, &cells, &vec![0; cells.len()], rows::Bands::NONE);
            (route::draw(&part, cells, &rows), part.shapes.len() > 1)
        };
        pack_rows(self.graph(container).parts().into_iter().map(lay_out).collect())
    }
}

/// Puts blocks in rows. A block that is a flow has a row to itself; single shapes share one.
fn pack_rows(blocks: Vec<(Block, bool)>) -> Block {
    let limit = blocks.iter().map(|(block, _)| block.width).fold(SHELF, f64::max);
    let mut shelves: Vec<Vec<Block>> = Vec::new();
    let mut room = 0.0;
    for (block, is_flow) in blocks {
        let width = block.width;
        match shelves.last_mut() {
            Some(shelf) if !is_flow && width <= room => shelf.push(block),
            _ => {
                shelves.push(vec![block]);
                room = if is_flow { 0.0 } else { limit };
            }
        }
        room -= width + APART;
    }
    let mut all = Block::default();
    for (index, shelf) in shelves.into_iter().enumerate() {
        let top = if index == 0 { 0.0 } else { all.height + APART };
        line_up(&mut all, shelf, top);
    }
    all
}

/// Adds blocks side by side, with the tops of their outlines level.
fn line_up(all: &mut Block, shelf: Vec<Block>, top: f64) {
    let headroom = |block: &Block| block.content.figures.first().map_or(0.0, |it| it.bounds.y);
    let level = top + shelf.iter().map(headroom).fold(0.0, f64::max);
    let mut x = 0.0;
    for block in shelf {
        let at = point(x, level - headroom(&block));
        all.width = all.width.max(at.x + block.width);
        all.height = all.height.max(at.y + block.height);
        all.content.absorb(block.content, at);
        x += block.width + APART;
    }
}
