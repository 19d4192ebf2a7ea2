//! Message flows between stacked pools. They run vertically within the pools of their ends and
//! past the shapes there, sideways in the gutters, and around any pool that lies between.

use std::collections::BTreeMap;
use std::rc::Rc;

use thresher_import::notation::{Connection, ConnectionKind, Kind, Notation};

use crate::geometry::{Area, Point, Rect, corners, point};
use crate::sheet::{Figure, Label, Line};
use crate::text::Text;

/// The space between pools.
pub(super) const GUTTER: f64 = 64.0;
/// Successive flows keep this far from the middle of a gutter, and so from each other.
const SHIFTS: [f64; 5] = [0.0, 16.0, -14.0, 8.0, 24.0];

/// How far a flow runs from its end before it steps aside, and how far it keeps from other shapes.
const STUB: f64 = 13.0;
const CLEARANCE: f64 = 8.0;

/// A pool as message flows see it.
pub(super) struct PoolArea {
    bounds: Rect,
    /// From left to right.
    obstacles: Vec<Rect>,
}

impl PoolArea {
    pub(super) fn new<'a>(bounds: Rect, solid: impl Iterator<Item = &'a Figure>) -> Self {
        let mut obstacles: Vec<_> = solid.map(reach).collect();
        obstacles.sort_by(|a, b| a.x.total_cmp(&b.x));
        Self { bounds, obstacles }
    }
}

/// With its label, which a line stops short of.
fn reach(figure: &Figure) -> Rect {
    figure.label.as_ref().map_or(figure.bounds, |label| figure.bounds.union(label.bounds))
}

/// A shape that a message flow can end at.
pub(super) struct Endpoint {
    reach: Rect,
    pool_area: Rc<PoolArea>,
    /// Where flows leave and where they enter; a pool takes them anywhere.
    doors: Option<(f64, f64)>,
}

impl Endpoint {
    pub(super) fn new(figure: &Figure, kind: &Kind, pool_area: Rc<PoolArea>) -> Self {
        let middle = figure.bounds.centre().x;
        let doors = match kind {
            Kind::Pool { .. } | Kind::Process => None,
            // The middle of an activity's bottom belongs to its sequence flows.
            Kind::Activity(_) => Some((middle - 14.0, middle + 14.0)),
            _ => Some((middle, middle)),
        };
        Self { reach: reach(figure), pool_area, doors }
    }

    /// From the side that faces `other`'s pool to the gutter on that side.
    fn way_out(&self, x: f64, other: &Self, shift: f64) -> [Point; 4] {
        let pool = self.pool_area.bounds;
        let (side, stub, gutter) = if pool.y < other.pool_area.bounds.y {
            (self.reach.bottom(), STUB, pool.bottom() + GUTTER / 2.0)
        } else {
            (self.reach.y, -STUB, pool.y - GUTTER / 2.0)
        };
        let (top, bottom) = (side.min(gutter), side.max(gutter));
        let others = self.pool_area.obstacles.iter().filter(|it| !it.meets(self.reach));
        let clear = others.filter(|it| it.y < bottom && top < it.bottom()).fold(x, |x, it| {
            let margin = it.grown(CLEARANCE);
            if margin.x < x { x.max(margin.right()) } else { x }
        });
        let bend = side + stub;
        [point(x, side), point(x, bend), point(clear, bend), point(clear, gutter + shift)]
    }
}

pub(super) fn lines(notation: &Notation, stops: &BTreeMap<usize, Endpoint>) -> Vec<Line> {
    let mut shifts = SHIFTS.into_iter().cycle();
    let line = |(index, connection): (usize, &Connection)| {
        let (from, to) = (stops.get(&connection.source?)?, stops.get(&connection.target?)?);
        if connection.kind != ConnectionKind::Message || Rc::ptr_eq(&from.pool_area, &to.pool_area)
        {
            return None;
        }
        let path = path(from, to, shifts.next()?);
        let label = Text::beside(&connection.label, 200.0).map(|text| {
            let (text, left) = (text.at_most(1), path[3].x.min(path[4].x) + 8.0);
            let top = path[3].y - text.height() - 2.0;
            Label::left(text, left, top)
        });
        Some(Line::new(index, corners(path), label))
    };
    notation.connections.iter().enumerate().filter_map(line).collect()
}

fn path(from: &Endpoint, to: &Endpoint, shift: f64) -> [Point; 10] {
    let (leave, enter) = (from.doors.map(|doors| doors.0), to.doors.map(|doors| doors.1));
    let straight_in = || enter.map(|enter| to.way_out(enter, from, shift)[3].x);
    let leave = leave.or_else(straight_in).unwrap_or(from.reach.centre().x + 6.0 * shift);
    let [start, a, b, near] = from.way_out(leave, to, shift);
    let [end, d, c, far] = to.way_out(enter.unwrap_or(near.x), from, shift);
    let neighbours = (near.y - far.y).abs() < 1.0;
    let across =
        if neighbours { far.x } else { from.pool_area.bounds.right() + GUTTER / 2.0 + shift };
    [start, a, b, near, point(across, near.y), point(across, far.y), far, c, d, end]
}
