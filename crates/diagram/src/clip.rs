//! Making lines end on the outlines of their shapes.

use thresher_import::notation::Kind;

use crate::geometry::{Area, Point, Rect, corners, point};

/// Where a line ends inside its shape, as with tools that aim at centres, cuts it at the outline.
pub(crate) fn clip(points: &mut Vec<Point>, kind: &Kind, bounds: Rect) {
    if matches!(kind, Kind::Pool { .. } | Kind::Process | Kind::Lane | Kind::Group) {
        return;
    }
    let within = bounds.grown(-1.0);
    let Some(last_outside) = points.iter().rposition(|at| !contains(kind, within, *at)) else {
        return;
    };
    let Some(mut inside) = points.get(last_outside + 1).copied() else { return };
    let mut outside = points[last_outside];
    for _ in 0..32 {
        let middle = point(inside.x.midpoint(outside.x), inside.y.midpoint(outside.y));
        *(if contains(kind, bounds, middle) { &mut inside } else { &mut outside }) = middle;
    }
    points.truncate(last_outside + 1);
    points.push(inside);
    *points = corners(points.drain(..));
}

fn contains(kind: &Kind, bounds: Rect, at: Point) -> bool {
    let across = (at.x - bounds.centre().x).abs() / (bounds.width / 2.0);
    let down = (at.y - bounds.centre().y).abs() / (bounds.height / 2.0);
    match kind {
        Kind::Event(_) => across.hypot(down) < 1.0,
        Kind::Gateway(_) => across + down < 1.0,
        _ => across < 1.0 && down < 1.0,
    }
}

/// A line with right angles between the facing sides of two shapes.
pub(crate) fn elbow(from: Rect, to: Rect) -> Vec<Point> {
    let (start, end) = (from.centre(), to.centre());
    let across = |leave: f64, enter: f64| {
        let x = leave.midpoint(enter);
        corners([point(leave, start.y), point(x, start.y), point(x, end.y), point(enter, end.y)])
    };
    let down = |leave: f64, turn: f64, enter: f64| {
        corners([
            point(start.x, leave),
            point(start.x, turn),
            point(end.x, turn),
            point(end.x, enter),
        ])
    };
    if from.right() + 1.0 < to.x {
        across(from.right(), to.x)
    } else if from.bottom() + 1.0 < to.y {
        down(from.bottom(), from.bottom().midpoint(to.y), to.y)
    } else if to.bottom() + 1.0 < from.y {
        down(from.y, from.y.midpoint(to.bottom()), to.bottom())
    } else {
        down(from.bottom(), from.bottom().max(to.bottom()) + 24.0, to.bottom())
    }
}
