//! What a model looks like, whether or not it can run: its shapes, its connections, and the layout
//! that its file gives them. This is what `thresher-diagram` draws.
//!
//! ```
//! use thresher_import::notation::Notation;
//!
//! let notation = Notation::read(br#"
//!     <definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">
//!       <process id="billing"><userTask id="approve" name="Approve"/></process>
//!     </definitions>"#)?;
//! let task = &notation.shapes[1];
//! assert_eq!((task.label.as_str(), task.parent), ("Approve", Some(0)));
//! assert!(notation.planes.is_empty());
//! # Ok::<(), thresher_import::notation::Unreadable>(())
//! ```
//!
//! The tree is flat, so that nothing has to recurse over it: shapes and connections refer to each
//! other by their positions in the lists of their [`Notation`].

mod built;
mod elements;
mod ids;
mod kind;
mod plane;
mod tags;

use std::fmt;

pub use kind::{
    Activity, ActivityKind, ConnectionKind, Data, Event, Gateway, Kind, Position, Repeat, Symbol,
    Task,
};
pub use plane::{Placement, Plane, Point, Rect, Route};
use thresher_model::Process;

/// The most shapes and connections that are read from one file, together.
pub const MAX_PARTS: usize = 100_000;

/// Labels are cut after this many characters.
const MAX_LABEL: usize = 1_000;

/// Everything in a file or a process that has a notation.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Notation {
    /// Its shapes, each after its parent.
    pub shapes: Vec<Shape>,
    /// The flows and associations between the shapes.
    pub connections: Vec<Connection>,
    /// The diagrams that the file brings. They may show all, some or none of the shapes.
    pub planes: Vec<Plane>,
}

impl Notation {
    /// Reads BPMN XML. Dangling references and senseless coordinates are left out.
    ///
    /// # Errors
    /// If the bytes are not XML within this crate's limits, or not BPMN definitions.
    pub fn read(bytes: &[u8]) -> Result<Self, Unreadable> {
        let (source, document) = thresher_xml::read(bytes);
        let root = document.map_err(|it| Unreadable::at(&source, it.span.start, it.message))?.root;
        if !root.is(crate::BPMN, "definitions") {
            let message = format!("the root is not BPMN 2.0's `definitions` but `{}`", root.name);
            return Err(Unreadable::at(&source, root.span.start, message));
        }
        let (mut notation, ids) = elements::read(&root).map_err(|excess| {
            let message =
                format!("the file is past the limit of {MAX_PARTS} shapes and connections");
            Unreadable::at(&source, excess.span.start, message)
        })?;
        notation.planes = plane::read(&root, &ids);
        Ok(notation)
    }

    /// The notation of a built process. It has no planes.
    pub fn of(process: &Process) -> Self {
        built::notation(process)
    }
}

/// A flow node, a container or an artifact.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shape {
    /// Its element's id; empty if it has none.
    pub id: String,
    /// Its name or its text; empty if it has none.
    pub label: String,
    /// The kind of element that it depicts.
    pub kind: Kind,
    /// The process or sub-process that it is in, or for a lane the lane that it is part of.
    pub parent: Option<usize>,
    /// The innermost lane that lists it.
    pub lane: Option<usize>,
    /// For a boundary event, the activity beside it that it is on.
    pub host: Option<usize>,
}

impl Shape {
    fn new(id: &str, label: Option<&str>, kind: Kind, parent: Option<usize>) -> Self {
        Self { id: id.to_owned(), label: shortened(label), kind, parent, lane: None, host: None }
    }

    /// Its label, or its id if it has none.
    pub fn name(&self) -> &str {
        if self.label.is_empty() { &self.id } else { &self.label }
    }
}

/// A line from one shape to another.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Connection {
    /// Its element's id; empty if it has none.
    pub id: String,
    /// Its name; empty if it has none.
    pub label: String,
    /// The kind of element that it depicts.
    pub kind: ConnectionKind,
    /// The shape that it leaves, if it leaves one.
    pub source: Option<usize>,
    /// The shape that it leads to, if it leads to one.
    pub target: Option<usize>,
}

fn shortened(label: Option<&str>) -> String {
    label.unwrap_or_default().trim().chars().take(MAX_LABEL).collect()
}

/// Why bytes have no notation. Its message names the cause and the place.
#[derive(Clone, Debug)]
pub struct Unreadable {
    line: usize,
    column: usize,
    message: String,
}

impl Unreadable {
    fn at(source: &str, offset: usize, message: String) -> Self {
        let lines = source.get(..offset).unwrap_or_default().split('\n');
        let column = lines.clone().next_back().map_or(0, |line| line.chars().count()) + 1;
        Self { line: lines.count(), column, message }
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}, column {}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for Unreadable {}
