//! Gives every node and link its height.
//!
//! The graph is walked depth first. Each stretch of that walk is one straight row, which is put as
//! high as it can go below everything already in its columns. Inner branches are met before outer
//! ones, so blocks that nest have no crossings. And while a node's branches are laid, all that is
//! added lies to its right, so they can always leave it downwards.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::cell::Cell;
use super::graph::{Graph, Port};
use super::skyline::Skyline;
use crate::geometry::Area;

/// The space between one row and the next.
const CLEARANCE: f64 = 28.0;

/// How a link gets between its row and one of its nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Approach {
    /// The node is in the link's row.
    #[default]
    Level,
    /// Vertically, under the node.
    Below,
    /// Vertically in the gap beside the node's column, and then level.
    Gap,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Track {
    pub(super) y: f64,
    pub(super) exit: Approach,
    pub(super) entry: Approach,
}

/// The lanes that rows are kept in.
#[derive(Clone, Copy)]
pub(super) struct Bands {
    pub(super) count: usize,
    pub(super) padding: f64,
    pub(super) least_height: f64,
}

impl Bands {
    pub(super) const NONE: Self = Self { count: 1, padding: 0.0, least_height: 0.0 };
}

pub(super) struct Rows {
    /// The height of each node's centre.
    pub(super) nodes: Vec<f64>,
    pub(super) tracks: Vec<Track>,
    /// Where each band starts, and then where the last one ends.
    pub(super) borders: Vec<f64>,
}

/// `band_of` has an entry for each node.
pub(super) fn arrange(graph: &Graph, cells: &[Cell], band_of: &[usize], bands: Bands) -> Rows {
    let mut walk = Walk::new(graph, cells, band_of, bands.count);
    for root in (0..cells.len()).filter(|node| graph.columns[*node] == 0) {
        walk.agenda.push(Step::Node(root));
        while let Some(step) = walk.agenda.pop() {
            walk.take(step);
        }
    }
    let mut borders = vec![0.0];
    for (band, skyline) in walk.skylines.iter().enumerate() {
        let used = skyline.depth(&(0..=usize::MAX)).unwrap_or(0.0) + 2.0 * bands.padding;
        borders.push(borders[band] + used.max(bands.least_height).ceil());
    }
    let top = |node: usize| borders[band_of[node]] + bands.padding;
    let nodes = walk.heights.iter().enumerate().map(|(node, y)| top(node) + y.unwrap_or(0.0));
    let tracks = walk.tracks.iter().zip(&graph.links);
    Rows {
        nodes: nodes.collect(),
        tracks: tracks
            .map(|(track, link)| Track { y: top(link.from) + track.y, ..*track })
            .collect(),
        borders,
    }
}

// A column has three slots: the gap before it, its left half and its right half.
fn gap_before(column: usize) -> usize {
    3 * column
}

fn left_half(column: usize) -> usize {
    3 * column + 1
}

fn right_half(column: usize) -> usize {
    3 * column + 2
}

/// The column whose preceding gap holds a link's label.
pub(super) fn label_column(graph: &Graph, link: usize) -> usize {
    let link = &graph.links[link];
    graph.columns[link.from] + usize::from(!link.back)
}

#[derive(Clone, Copy)]
enum Step {
    /// Lay a row that starts with this node.
    Node(usize),
    /// Lay a row that starts with this link.
    Link(usize),
    /// All that follows this node is laid.
    Finish(usize),
}

/// The room that part of a row needs above and below the row's line.
struct Span {
    slots: RangeInclusive<usize>,
    above: f64,
    below: f64,
}

#[derive(Default)]
struct Row {
    nodes: Vec<usize>,
    links: Vec<usize>,
    /// A node in another band that the row's last link leads to.
    sequel: Option<usize>,
}

struct Walk<'a> {
    graph: &'a Graph,
    cells: &'a [Cell],
    band_of: &'a [usize],
    agenda: Vec<Step>,
    skylines: Vec<Skyline>,
    /// The lowest node so far, by band and column.
    lowest: BTreeMap<(usize, usize), usize>,
    heights: Vec<Option<f64>>,
    tracks: Vec<Track>,
    /// For each node, the flows back from or to it. They wait until both ends are finished, and so
    /// pass under all that they repeat.
    returns: Vec<Vec<usize>>,
    finished: Vec<bool>,
}

impl<'a> Walk<'a> {
    fn new(graph: &'a Graph, cells: &'a [Cell], band_of: &'a [usize], bands: usize) -> Self {
        let mut returns = vec![Vec::new(); cells.len()];
        for (index, link) in graph.links.iter().enumerate() {
            if link.back && link.port == Port::Flow {
                returns[link.from].push(index);
                returns[link.to].extend((link.to != link.from).then_some(index));
            }
        }
        Self {
            graph,
            cells,
            band_of,
            agenda: Vec::new(),
            skylines: std::iter::repeat_with(Skyline::default).take(bands).collect(),
            lowest: BTreeMap::new(),
            heights: vec![None; cells.len()],
            tracks: vec![Track::default(); graph.links.len()],
            returns,
            finished: vec![false; cells.len()],
        }
    }

    fn take(&mut self, step: Step) {
        let (first, row) = match step {
            Step::Finish(node) => return self.finish(node),
            Step::Node(node) => {
                let row = Row { nodes: vec![node], ..Row::default() };
                (node, self.extend(row, self.graph.straight[node]))
            }
            Step::Link(link) => {
                let from = self.graph.links[link].from;
                self.tracks[link].exit =
                    if self.is_lowest(from) { Approach::Below } else { Approach::Gap };
                (from, self.extend(Row::default(), Some(link)))
            }
        };
        self.lay(&row, self.band_of[first]);
        row.nodes.iter().for_each(|node| self.schedule_branches(*node));
        self.agenda.extend(row.sequel.map(Step::Node));
    }

    /// Follows straight links until one leads to a node that cannot join the row.
    fn extend(&mut self, mut row: Row, mut next: Option<usize>) -> Row {
        while let Some(index) = next {
            let link = &self.graph.links[index];
            row.links.push(index);
            let same_band = self.band_of[link.from] == self.band_of[link.to];
            let fresh = !link.back && self.heights[link.to].is_none();
            if !(fresh && same_band) {
                let below = same_band && self.cells[link.to].open_below && self.is_lowest(link.to);
                self.tracks[index].entry = if below { Approach::Below } else { Approach::Gap };
                row.sequel = fresh.then_some(link.to);
                break;
            }
            row.nodes.push(link.to);
            next = self.graph.straight[link.to];
        }
        row
    }

    fn lay(&mut self, row: &Row, band: usize) {
        let spans = self.spans(row);
        let skyline = &mut self.skylines[band];
        let needed = |span: &Span| {
            skyline.depth(&span.slots).map_or(0.0, |depth| depth + CLEARANCE) + span.above
        };
        let y = spans.iter().map(needed).fold(0.0, f64::max).ceil();
        spans.iter().for_each(|span| skyline.fill(&span.slots, y + span.below));
        for &node in &row.nodes {
            self.heights[node] = Some(y);
            self.lowest.insert((band, self.graph.columns[node]), node);
        }
        row.links.iter().for_each(|link| self.tracks[*link].y = y);
    }

    /// Lines come first, so that the nodes' greater depths overwrite theirs.
    fn spans(&self, row: &Row) -> Vec<Span> {
        let line = |slots| Span { slots, above: 0.0, below: 0.0 };
        let mut spans = Vec::new();
        for &link in &row.links {
            spans.push(line(self.slots_of(link)));
            if let Some(label) = &self.graph.links[link].label {
                let gap = gap_before(label_column(self.graph, link));
                spans.push(Span { above: label.height() + 3.0, ..line(gap..=gap) });
            }
        }
        for &node in &row.nodes {
            let (column, reach) = (self.graph.columns[node], self.cells[node].reach);
            spans.push(line(gap_before(column)..=gap_before(column + 1)));
            let slots = left_half(column)..=right_half(column);
            spans.push(Span { slots, above: -reach.y, below: reach.bottom() });
        }
        spans
    }

    fn slots_of(&self, index: usize) -> RangeInclusive<usize> {
        let (link, track) = (&self.graph.links[index], self.tracks[index]);
        let (from, to) = (self.graph.columns[link.from], self.graph.columns[link.to]);
        let start = match track.exit {
            Approach::Below if link.back => right_half(from),
            Approach::Below => left_half(from),
            Approach::Level | Approach::Gap => gap_before(from + 1),
        };
        let end = match track.entry {
            Approach::Below if link.back => right_half(to),
            Approach::Below => left_half(to),
            Approach::Level | Approach::Gap => gap_before(to),
        };
        start.min(end)..=start.max(end)
    }

    /// The branch that starts furthest right is taken first, so that none crosses another.
    fn schedule_branches(&mut self, node: usize) {
        let graph = self.graph;
        let mut branches = graph.leaving[node].clone();
        branches.retain(|index| {
            let link = &graph.links[*index];
            graph.straight[node] != Some(*index) && !(link.back && link.port == Port::Flow)
        });
        branches.reverse();
        branches.sort_by_key(|link| graph.links[*link].port);
        self.agenda.push(Step::Finish(node));
        self.agenda.extend(branches.into_iter().map(Step::Link));
    }

    fn finish(&mut self, node: usize) {
        self.finished[node] = true;
        let (links, columns) = (&self.graph.links, &self.graph.columns);
        let mut due = std::mem::take(&mut self.returns[node]);
        due.retain(|link| self.finished[links[*link].from] && self.finished[links[*link].to]);
        due.sort_by_key(|link| columns[links[*link].from].abs_diff(columns[links[*link].to]));
        self.agenda.extend(due.into_iter().rev().map(Step::Link));
    }

    fn is_lowest(&self, node: usize) -> bool {
        self.lowest.get(&(self.band_of[node], self.graph.columns[node])) == Some(&node)
    }
}
