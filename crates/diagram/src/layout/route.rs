//! Turns columns and rows into coordinates.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::Block;
use super::cell::Cell;
use super::graph::Graph;
use super::rows::{Approach, Rows, label_column};
use crate::geometry::{Area, Point, Rect, corners, point};
use crate::sheet::{Label, Line, Sheet};

/// The width of a gap between columns with nothing in it but level lines.
const GAP: f64 = 44.0;
/// The space between the vertical lines in a gap.
const TRUNK: f64 = 14.0;

pub(super) fn draw(graph: &Graph, cells: Vec<Cell>, rows: &Rows) -> Block {
    let grid = Grid::new(graph, &cells, rows);
    let lines = (0..graph.links.len()).map(|link| grid.line(link)).collect();
    let centres: Vec<Point> = (0..cells.len()).map(|node| grid.centre(node)).collect();
    let width = grid.gaps.last().map_or(0.0, |gap| gap.right);
    let mut content = Sheet { lines, ..Sheet::default() };
    for (cell, centre) in cells.into_iter().zip(centres) {
        content.absorb(cell.content, centre);
    }
    Block { content, width, height: rows.borders.last().copied().unwrap_or(0.0) }
}

/// The space before a column. From the left, it holds the vertical lines that leave the previous
/// column, then labels, then the vertical lines into its own column.
#[derive(Default)]
struct Gap {
    leaving: SharedLines,
    entering: SharedLines,
    label_width: f64,
    left: f64,
    right: f64,
}

/// Vertical lines side by side. The links of one node share a line.
#[derive(Default)]
struct SharedLines {
    /// From where to where each node's line runs.
    extents: BTreeMap<usize, (i64, i64)>,
    places: BTreeMap<usize, usize>,
    count: usize,
}

impl SharedLines {
    fn cover(&mut self, node: usize, heights: [f64; 2]) {
        for y in heights.map(|y| y as i64) {
            let (top, bottom) = self.extents.entry(node).or_insert((y, y));
            (*top, *bottom) = (y.min(*top), y.max(*bottom));
        }
    }

    /// Lines that lie apart get the same place; of the others, the higher gets the outer one.
    fn assign_places(&mut self) {
        let mut extents: Vec<_> = self.extents.iter().map(|(node, at)| (*at, *node)).collect();
        extents.sort_unstable();
        let mut ends = BinaryHeap::new();
        for ((top, bottom), node) in extents {
            let free = ends.peek().is_some_and(|Reverse((end, _))| *end < top);
            let reused = if free { ends.pop() } else { None };
            let place = reused.map_or(ends.len(), |Reverse((_, place))| place);
            ends.push(Reverse((bottom, place)));
            self.places.insert(node, place);
        }
        self.count = ends.len();
    }

    fn width(&self) -> f64 {
        self.count as f64 * TRUNK
    }

    /// How far a node's line is from the node's side of the gap.
    fn inset(&self, node: usize) -> f64 {
        GAP / 2.0 + self.places.get(&node).map_or(0.0, |place| *place as f64 * TRUNK)
    }
}

struct Grid<'a> {
    graph: &'a Graph,
    cells: &'a [Cell],
    rows: &'a Rows,
    /// One before each column, and one after the last.
    gaps: Vec<Gap>,
    /// The middle of each column.
    axes: Vec<f64>,
}

impl<'a> Grid<'a> {
    fn new(graph: &'a Graph, cells: &'a [Cell], rows: &'a Rows) -> Self {
        let columns = graph.columns.iter().max().map_or(0, |last| last + 1);
        let gaps = std::iter::repeat_with(Gap::default).take(columns + 1).collect();
        let mut grid = Self { graph, cells, rows, gaps, axes: Vec::new() };
        grid.fill_gaps();
        grid.space_columns(columns);
        grid
    }

    fn fill_gaps(&mut self) {
        let (graph, rows) = (self.graph, self.rows);
        for (index, (link, track)) in graph.links.iter().zip(&rows.tracks).enumerate() {
            if track.exit == Approach::Gap {
                let shared_lines = &mut self.gaps[graph.columns[link.from] + 1].leaving;
                shared_lines.cover(link.from, [track.y, rows.nodes[link.from]]);
            }
            if track.entry == Approach::Gap {
                let shared_lines = &mut self.gaps[graph.columns[link.to]].entering;
                shared_lines.cover(link.to, [track.y, rows.nodes[link.to]]);
            }
            if let Some(label) = &link.label {
                let gap = &mut self.gaps[label_column(graph, index)];
                gap.label_width = gap.label_width.max(label.width());
            }
        }
    }

    fn space_columns(&mut self, columns: usize) {
        let mut reaches = vec![(0.0_f64, 0.0_f64); columns];
        for (cell, column) in self.cells.iter().zip(&self.graph.columns) {
            let (left, right) = &mut reaches[*column];
            (*left, *right) = (left.max(-cell.reach.x), right.max(cell.reach.right()));
        }
        let mut x = 0.0;
        for (column, gap) in self.gaps.iter_mut().enumerate() {
            gap.leaving.assign_places();
            gap.entering.assign_places();
            let content = gap.leaving.width() + gap.label_width + gap.entering.width();
            let unused_margin = content == 0.0 && (column == 0 || column == columns);
            gap.left = x;
            gap.right = if unused_margin { x } else { x + (content + GAP / 2.0 + 2.0).max(GAP) };
            if let Some((left, right)) = reaches.get(column) {
                self.axes.push((gap.right + left).ceil());
                x = (gap.right + left).ceil() + right.ceil();
            }
        }
    }

    fn centre(&self, node: usize) -> Point {
        point(self.axes[self.graph.columns[node]], self.rows.nodes[node])
    }

    fn bounds(&self, node: usize) -> Rect {
        self.cells[node].bounds.moved(self.centre(node))
    }

    fn line(&self, index: usize) -> Line {
        let link = &self.graph.links[index];
        let mut points = corners(self.exit(index).into_iter().chain(self.entry(index)));
        if link.reversed {
            points.reverse();
        }
        let label = link.label.clone().map(|text| {
            let gap = &self.gaps[label_column(self.graph, index)];
            let top = self.rows.tracks[index].y - text.height() - 3.0;
            Label::left(text, gap.left + gap.leaving.width() + GAP / 4.0 + 1.0, top)
        });
        let alone_from = match self.rows.tracks[index].exit {
            Approach::Below if self.graph.leaving[link.from].len() > 2 => 1,
            Approach::Gap => 2,
            _ => 0,
        };
        Line { alone_from, ..Line::new(link.connection, points, label) }
    }

    /// From the source to the link's row.
    fn exit(&self, index: usize) -> Vec<Point> {
        let (link, track) = (&self.graph.links[index], self.rows.tracks[index]);
        let centre = self.centre(link.from);
        let side = point(self.bounds(link.from).right(), centre.y);
        match (track.exit, self.cells[link.from].ports.get(&link.port)) {
            (Approach::Below, Some(port)) => {
                let x = centre.x + port.x;
                vec![point(x, centre.y + port.y), point(x, track.y)]
            }
            (Approach::Gap, _) => {
                let gap = &self.gaps[self.graph.columns[link.from] + 1];
                let x = gap.left + gap.leaving.inset(link.from);
                vec![side, point(x, side.y), point(x, track.y)]
            }
            _ => vec![side],
        }
    }

    /// From the link's row to the target.
    fn entry(&self, index: usize) -> Vec<Point> {
        let (link, track) = (&self.graph.links[index], self.rows.tracks[index]);
        let (centre, bounds) = (self.centre(link.to), self.bounds(link.to));
        let side = point(bounds.x, centre.y);
        match track.entry {
            Approach::Level => vec![side],
            Approach::Below => vec![point(centre.x, track.y), point(centre.x, bounds.bottom())],
            Approach::Gap => {
                let gap = &self.gaps[self.graph.columns[link.to]];
                let x = gap.right - gap.entering.inset(link.to);
                vec![point(x, track.y), point(x, side.y), side]
            }
        }
    }
}
