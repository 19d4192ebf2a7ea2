//! A sheet from the layout that a file brings, with the differences between tools evened out.

use std::collections::{BTreeMap, BTreeSet};

use thresher_import::notation::{ConnectionKind, Kind, Notation, Placement, Plane, Route};

use crate::clip::clip;
use crate::geometry::{Area, Rect, corners};
use crate::label;
use crate::sheet::{Figure, HEADER, Line, Sheet};

pub(crate) fn sheet(notation: &Notation, plane: &Plane) -> Sheet {
    let view = View::new(notation, plane);
    let shown = plane.placements.iter().filter(|placement| !view.hides(placement.shape));
    let subject = plane.subject.map(|subject| notation.shapes[subject].label.as_str());
    Sheet {
        title: subject.filter(|label| !label.is_empty()).unwrap_or(&plane.name).to_owned(),
        figures: shown.map(|placement| view.figure(placement)).collect(),
        lines: plane.routes.iter().filter_map(|route| view.line(route)).collect(),
    }
}

struct View<'a> {
    notation: &'a Notation,
    placed: BTreeMap<usize, &'a Placement>,
    /// The shapes with something placed in them.
    filled: BTreeSet<usize>,
    /// For a process or a lane, the bounds of the first lane in it.
    first_lane: BTreeMap<usize, Rect>,
    /// For an activity, the bounds of the boundary events on its lower half, together.
    lower_events: BTreeMap<usize, Rect>,
}

impl<'a> View<'a> {
    fn new(notation: &'a Notation, plane: &'a Plane) -> Self {
        let placed: BTreeMap<_, _> = plane.placements.iter().map(|at| (at.shape, at)).collect();
        let (mut filled, mut first_lane) = (BTreeSet::new(), BTreeMap::new());
        let mut lower_events = BTreeMap::new();
        for placement in &plane.placements {
            let shape = &notation.shapes[placement.shape];
            if let Some(host) = shape.host.and_then(|host| placed.get(&host))
                && placement.bounds.y > host.bounds.centre().y
            {
                let all = lower_events.entry(host.shape).or_insert(placement.bounds);
                *all = all.union(placement.bounds);
            }
            let Some(parent) = shape.parent else { continue };
            if shape.kind == Kind::Lane {
                first_lane.entry(parent).or_insert(placement.bounds);
            }
            if shape.kind == Kind::Lane || shape.kind.is_flow_node() {
                filled.insert(parent);
            }
        }
        Self { notation, placed, filled, first_lane, lower_events }
    }

    /// Some tools keep the content of a collapsed sub-process on the plane that it is hidden on.
    fn hides(&self, shape: usize) -> bool {
        let parent = |shape: &usize| self.notation.shapes[*shape].parent;
        std::iter::successors(parent(&shape), parent).any(|outer| {
            self.notation.shapes[outer].kind.is_flow_node()
                && self.placed.get(&outer).is_some_and(|at| at.expanded == Some(false))
        })
    }

    fn figure(&self, placement: &Placement) -> Figure {
        let shape = &self.notation.shapes[placement.shape];
        let bounds = placement.bounds;
        let (content, expanded) = match shape.kind {
            Kind::Pool { process, .. } => (process, None),
            _ => (Some(placement.shape), placement.expanded),
        };
        let filled = content.is_some_and(|content| self.filled.contains(&content));
        let horizontal = placement.horizontal.unwrap_or(bounds.width >= bounds.height);
        let lane = content.and_then(|content| self.first_lane.get(&content));
        let indent = lane.map(|at| if horizontal { at.x - bounds.x } else { at.y - bounds.y });
        let mut figure = Figure {
            expanded: expanded.unwrap_or(filled),
            horizontal,
            header: indent.filter(|indent| (12.0..=60.0).contains(indent)).unwrap_or(HEADER),
            ..Figure::new(placement.shape, bounds)
        };
        figure.label = label::of_figure(&figure, &shape.kind, &shape.label, placement.label);
        if let Kind::Activity(activity) = &shape.kind
            && let Some(events) = self.lower_events.get(&placement.shape)
            && figure.label.as_ref().is_some_and(|label| label.bounds.meets(*events))
        {
            figure.label = label::above(*events, bounds, activity, &shape.label).or(figure.label);
        }
        figure
    }

    fn line(&self, route: &Route) -> Option<Line> {
        let connection = &self.notation.connections[route.connection];
        let mut points = corners(route.waypoints.iter().copied());
        for end in [connection.source, connection.target] {
            points.reverse();
            let Some(end) = end else { continue };
            if self.hides(end) {
                return None;
            }
            if let Some(placement) = self.placed.get(&end) {
                clip(&mut points, &self.notation.shapes[end].kind, placement.bounds);
            }
        }
        let label = label::of_line(&points, &connection.label, route.label);
        let envelope = route.envelope && connection.kind == ConnectionKind::Message;
        (points.len() > 1).then(|| Line { envelope, ..Line::new(route.connection, points, label) })
    }
}
