//! The layout that a file brings in its diagram interchange.

use thresher_xml::Element;

use super::ids::{Ids, flag};
use super::shortened;

const BPMN_DI: &str = "http://www.omg.org/spec/BPMN/20100524/DI";

/// No real diagram reaches further from its origin.
const MAX_COORDINATE: f64 = 1e6;

/// A position. `y` grows downwards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// From the left.
    pub x: f64,
    /// From the top.
    pub y: f64,
}

/// An upright rectangle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    /// Its left side.
    pub x: f64,
    /// The y coordinate of the top edge.
    pub y: f64,
    /// The width, in the diagram's units.
    pub width: f64,
    /// The height, in the diagram's units.
    pub height: f64,
}

/// One diagram of a file. Its coordinates are within a million of zero, and its sizes positive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plane {
    /// The diagram's name; empty if it has none.
    pub name: String,
    /// The process or sub-process that it shows; none for a collaboration.
    pub subject: Option<usize>,
    /// Where its shapes are.
    pub placements: Vec<Placement>,
    /// Where its connections run.
    pub routes: Vec<Route>,
}

/// Where a shape is on a plane.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Placement {
    /// The shape.
    pub shape: usize,
    /// The rectangle around the shape.
    pub bounds: Rect,
    /// Its label's bounds.
    pub label: Option<Rect>,
    /// Whether a sub-process or a call activity is expanded, if the file says.
    pub expanded: Option<bool>,
    /// Whether a pool or a lane is horizontal, if the file says.
    pub horizontal: Option<bool>,
}

/// Where a connection runs on a plane.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Route {
    /// The connection.
    pub connection: usize,
    /// Its points, from its source to its target.
    pub waypoints: Vec<Point>,
    /// Whether a message flow shows its message as an envelope.
    pub envelope: bool,
    /// Its label's bounds.
    pub label: Option<Rect>,
}

pub(super) fn read(root: &Element, ids: &Ids) -> Vec<Plane> {
    let plane = |diagram: &Element| {
        let plane = diagram.children_in(BPMN_DI, "BPMNPlane").next()?;
        let shapes = plane.children_in(BPMN_DI, "BPMNShape");
        let edges = plane.children_in(BPMN_DI, "BPMNEdge");
        Some(Plane {
            name: shortened(diagram.attribute("name")),
            subject: ids.shapes.find(plane.attribute("bpmnElement")),
            placements: shapes.filter_map(|shape| placement(shape, ids)).collect(),
            routes: edges.filter_map(|edge| route(edge, ids)).collect(),
        })
    };
    root.children_in(BPMN_DI, "BPMNDiagram").filter_map(plane).collect()
}

fn placement(shape: &Element, ids: &Ids) -> Option<Placement> {
    Some(Placement {
        shape: ids.shapes.find(shape.attribute("bpmnElement"))?,
        bounds: bounds(shape)?,
        label: label(shape),
        expanded: flag(shape, "isExpanded"),
        horizontal: flag(shape, "isHorizontal"),
    })
}

fn route(edge: &Element, ids: &Ids) -> Option<Route> {
    let waypoints = edge.children.iter().filter(|child| child.name == "waypoint");
    Some(Route {
        connection: ids.connections.find(edge.attribute("bpmnElement"))?,
        waypoints: waypoints.map(point).collect::<Option<_>>()?,
        envelope: edge.attribute("messageVisibleKind").is_some(),
        label: label(edge),
    })
}

fn label(owner: &Element) -> Option<Rect> {
    bounds(owner.children_in(BPMN_DI, "BPMNLabel").next()?)
}

fn bounds(owner: &Element) -> Option<Rect> {
    let bounds = owner.children.iter().find(|child| child.name == "Bounds")?;
    let size = |name| number(bounds, name).filter(|size| *size > 1.0);
    let Point { x, y } = point(bounds)?;
    Some(Rect { x, y, width: size("width")?, height: size("height")? })
}

fn point(element: &Element) -> Option<Point> {
    Some(Point { x: number(element, "x")?, y: number(element, "y")? })
}

fn number(element: &Element, name: &str) -> Option<f64> {
    element.attribute(name)?.parse().ok().filter(|number: &f64| number.abs() <= MAX_COORDINATE)
}
