//! One diagram with everything in its place: what the file's layout and the automatic one both
//! yield, and what is drawn.

use crate::geometry::{Area, Point, Rect, point, rect};
use crate::text::Text;

/// The usual thickness of the strip that holds the name of a pool or a lane.
pub(crate) const HEADER: f64 = 30.0;

#[derive(Debug, Default)]
pub(crate) struct Sheet {
    pub(crate) title: String,
    pub(crate) figures: Vec<Figure>,
    pub(crate) lines: Vec<Line>,
}

impl Sheet {
    /// Takes over another sheet's content, with its origin at `at`.
    pub(crate) fn absorb(&mut self, other: Self, at: Point) {
        let move_label = |label: Label| Label { bounds: label.bounds.moved(at), ..label };
        self.figures.extend(other.figures.into_iter().map(|figure| Figure {
            bounds: figure.bounds.moved(at),
            label: figure.label.map(move_label),
            ..figure
        }));
        self.lines.extend(other.lines.into_iter().map(|line| Line {
            points: line.points.into_iter().map(|p| point(p.x + at.x, p.y + at.y)).collect(),
            label: line.label.map(move_label),
            ..line
        }));
    }
}

/// A shape in its place.
#[derive(Debug)]
pub(crate) struct Figure {
    pub(crate) shape: usize,
    pub(crate) bounds: Rect,
    pub(crate) label: Option<Label>,
    /// Whether an activity or a pool shows what is inside it.
    pub(crate) expanded: bool,
    /// Whether a pool or a lane runs from left to right.
    pub(crate) horizontal: bool,
    /// How thick the strip with the name of a pool or a lane is.
    pub(crate) header: f64,
}

impl Figure {
    pub(crate) fn new(shape: usize, bounds: Rect) -> Self {
        Self { shape, bounds, label: None, expanded: false, horizontal: true, header: HEADER }
    }
}

/// A connection in its place. It has at least two points.
#[derive(Debug)]
pub(crate) struct Line {
    pub(crate) connection: usize,
    pub(crate) points: Vec<Point>,
    pub(crate) label: Option<Label>,
    /// The first point from which no other flow of its source runs along with it.
    pub(crate) alone_from: usize,
    pub(crate) envelope: bool,
}

impl Line {
    pub(crate) fn new(connection: usize, points: Vec<Point>, label: Option<Label>) -> Self {
        Self { connection, points, label, alone_from: 0, envelope: false }
    }
}

/// Text in its place.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    pub(crate) text: Text,
    pub(crate) bounds: Rect,
    pub(crate) alignment: Alignment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alignment {
    Centred,
    Left,
    /// Centred, and read from the bottom up.
    Upright,
}

impl Label {
    pub(crate) fn centred(text: Text, middle: f64, top: f64) -> Self {
        let bounds = rect(middle - text.width() / 2.0, top, text.width(), text.height());
        Self { text, bounds, alignment: Alignment::Centred }
    }

    pub(crate) fn left(text: Text, left: f64, top: f64) -> Self {
        let bounds = rect(left, top, text.width(), text.height());
        Self { text, bounds, alignment: Alignment::Left }
    }
}
