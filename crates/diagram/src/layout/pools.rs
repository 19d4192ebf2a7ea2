//! Lanes and pools around laid-out bodies.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use thresher_import::notation::{ConnectionKind, Kind};

use super::messages::{self, Endpoint, GUTTER, PoolArea};
use super::rows::{self, Bands};
use super::{Block, Layout, route};
use crate::geometry::{Area, Rect, point, rect};
use crate::label;
use crate::sheet::{Figure, HEADER, Sheet};

/// The space between a pool's or a lane's outline and its content.
const PADDING: f64 = 28.0;

/// The height of a pool with nothing in it.
const BLACK_BOX: f64 = 60.0;
const LEAST_WIDTH: f64 = 300.0;
const LEAST_HEIGHT: f64 = 100.0;

struct Lane {
    shape: usize,
    depth: usize,
    /// The innermost lanes that it is made of.
    bands: Range<usize>,
}

impl Layout<'_> {
    /// A process that exchanges messages and is in no pool stands for its own.
    pub(crate) fn pools(&self) -> Vec<usize> {
        let shapes = &self.notation.shapes;
        let is_pool = |shape: &usize| matches!(self.kind(*shape), Kind::Pool { .. });
        let pools: Vec<_> = (0..shapes.len()).filter(is_pool).collect();
        let outermost =
            |shape| std::iter::successors(shape, |it: &usize| shapes[*it].parent).last();
        let messages =
            self.notation.connections.iter().filter(|it| it.kind == ConnectionKind::Message);
        let ends = messages.flat_map(|it| [it.source, it.target]).filter_map(outermost);
        let mut bare: BTreeSet<_> = ends.filter(|it| *self.kind(*it) == Kind::Process).collect();
        for process in pools.iter().filter_map(|pool| self.process_of(*pool)) {
            bare.remove(&process);
        }
        pools.into_iter().chain(bare).collect()
    }

    pub(crate) fn process_of(&self, pool: usize) -> Option<usize> {
        if let Kind::Pool { process, .. } = self.kind(pool) { *process } else { Some(pool) }
    }

    /// Pools of one width, one under the other.
    pub(crate) fn collaboration(&self, pools: &[usize]) -> Sheet {
        let mut taken = BTreeSet::new();
        let content = |pool: &usize| {
            let process = self.process_of(*pool).filter(|process| taken.insert(*process))?;
            let (block, in_lanes) = self.in_lanes(process);
            let padding = if in_lanes { 0.0 } else { PADDING };
            (!block.content.figures.is_empty()).then_some((block, padding))
        };
        let contents: Vec<_> = pools.iter().map(content).collect();
        let widths = contents.iter().flatten().map(|(block, padding)| block.width + 2.0 * padding);
        let width = HEADER + widths.fold(LEAST_WIDTH, f64::max);
        let (mut sheet, mut stops, mut top) = (Sheet::default(), BTreeMap::new(), 0.0);
        for (&pool, content) in pools.iter().zip(contents) {
            let first = sheet.figures.len();
            let bounds = self.add_pool(&mut sheet, pool, rect(0.0, top, width, BLACK_BOX), content);
            let content = sheet.figures[first + 1..].iter();
            let solid =
                content.filter(|it| !matches!(self.kind(it.shape), Kind::Lane | Kind::Group));
            let pool_area = Rc::new(PoolArea::new(bounds, solid));
            for figure in &sheet.figures[first..] {
                let stop = Endpoint::new(figure, self.kind(figure.shape), Rc::clone(&pool_area));
                stops.insert(figure.shape, stop);
            }
            top = bounds.bottom() + GUTTER;
        }
        sheet.lines.extend(messages::lines(self.notation, &stops));
        let named = pools.iter().find_map(|pool| self.process_of(*pool));
        sheet.title = named.map_or("", |process| self.notation.shapes[process].name()).to_owned();
        sheet
    }

    /// Adds a pool that starts at `bounds`, and returns its bounds once it holds its content.
    fn add_pool(
        &self,
        sheet: &mut Sheet,
        pool: usize,
        mut bounds: Rect,
        content: Option<(Block, f64)>,
    ) -> Rect {
        let expanded = content.is_some();
        let mut inside = Sheet::default();
        if let Some((block, padding)) = content {
            bounds.height = (block.height + 2.0 * padding).max(LEAST_HEIGHT);
            let top = bounds.centre().y - block.height / 2.0;
            inside.absorb(block.content, point(HEADER + padding, top));
        }
        for lane in inside.figures.iter_mut().filter(|it| *self.kind(it.shape) == Kind::Lane) {
            lane.bounds.width = bounds.right() - lane.bounds.x;
        }
        sheet.figures.push(self.labelled(Figure { expanded, ..Figure::new(pool, bounds) }));
        sheet.absorb(inside, point(0.0, 0.0));
        bounds
    }

    fn labelled(&self, figure: Figure) -> Figure {
        let shape = &self.notation.shapes[figure.shape];
        Figure { label: label::of_figure(&figure, &shape.kind, &shape.label, None), ..figure }
    }

    /// A body in its lanes, and whether it has any.
    pub(super) fn in_lanes(&self, container: usize) -> (Block, bool) {
        let mut inner = self.inner(container);
        let lanes = self.lanes(container);
        let Some(deepest) = lanes.iter().map(|lane| lane.depth).max() else {
            return (self.body(container, &mut inner), false);
        };
        let graph = self.graph(container);
        let cells = self.cells(&graph, &mut inner);
        let first_band: BTreeMap<_, _> =
            lanes.iter().map(|it| (it.shape, it.bands.start)).collect();
        let band = |shape: &usize| first_band.get(&self.notation.shapes[*shape].lane?).copied();
        let mut band_of: Vec<usize> = graph.shapes.iter().map(|it| band(it).unwrap_or(0)).collect();
        // Data and notes are in no lane, and stay with what they belong to.
        for link in graph.links.iter().filter(|link| band(&graph.shapes[link.to]).is_none()) {
            band_of[link.to] = band_of[link.from];
        }
        let count = lanes.iter().map(|lane| lane.bands.end).max().unwrap_or(1);
        let bands = Bands { count, padding: PADDING, least_height: LEAST_HEIGHT };
        let rows = rows::arrange(&graph, &cells, &band_of, bands);
        let flow = route::draw(&graph, cells, &rows);
        let indent = (deepest + 1) as f64 * HEADER + PADDING;
        let width = indent + flow.width + PADDING;
        let figure = |lane: &Lane| {
            let (x, top) = (lane.depth as f64 * HEADER, rows.borders[lane.bands.start]);
            let bounds = rect(x, top, width - x, rows.borders[lane.bands.end] - top);
            self.labelled(Figure::new(lane.shape, bounds))
        };
        let mut content = Sheet { figures: lanes.iter().map(figure).collect(), ..Sheet::default() };
        content.absorb(flow.content, point(indent, 0.0));
        (Block { content, width, height: flow.height }, true)
    }

    /// The lanes of a body from the top down, each before those in it.
    fn lanes(&self, container: usize) -> Vec<Lane> {
        let lanes_in = |outer: usize| {
            self.children[outer].iter().rev().copied().filter(|it| *self.kind(*it) == Kind::Lane)
        };
        let mut pending: Vec<(usize, usize)> = lanes_in(container).map(|it| (it, 0)).collect();
        let mut lanes: Vec<Lane> = Vec::new();
        let (mut open, mut band) = (Vec::new(), 0);
        while let Some((shape, depth)) = pending.pop() {
            open.truncate(depth);
            open.push(lanes.len());
            lanes.push(Lane { shape, depth, bands: band..band });
            pending.extend(lanes_in(shape).map(|inner| (inner, depth + 1)));
            if lanes_in(shape).next().is_none() {
                band += 1;
                open.iter().for_each(|lane| lanes[*lane].bands.end = band);
            }
        }
        lanes
    }
}
