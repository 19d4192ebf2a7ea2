//! All the sheets of a file: those that it brings, and automatic ones for what they leave out.

use thresher_import::notation::{ConnectionKind, Kind, Notation};

use crate::geometry::Rect;
use crate::layout::Layout;
use crate::sheet::{Line, Sheet};
use crate::{authored, clip, label};

#[derive(Debug)]
pub(crate) struct SheetIndex {
    pub(crate) notation: Notation,
    pub(crate) sheets: Vec<Sheet>,
    /// For each shape, the sheet on which to look for it and its bounds there.
    homes: Vec<Option<(usize, Rect)>>,
}

impl SheetIndex {
    pub(crate) fn new(notation: Notation) -> Self {
        let mut builder = SheetIndexBuilder {
            notation: &notation,
            sheets: Vec::new(),
            homes: vec![None; notation.shapes.len()],
        };
        builder.add_authored();
        let authored = builder.sheets.len();
        builder.add_automatic();
        builder.connect_the_rest(authored);
        let SheetIndexBuilder { sheets, homes, .. } = builder;
        Self { notation, sheets, homes }
    }

    /// A process's name, and the sheets that between them show all of it.
    pub(crate) fn sheets_of(&self, process: &str) -> Option<(&str, Vec<usize>)> {
        let shapes = &self.notation.shapes;
        let root = shapes.iter().position(|it| it.kind == Kind::Process && it.id == process)?;
        let mut within = vec![false; shapes.len()];
        let mut wanted = vec![false; self.sheets.len()];
        let mut sheets = Vec::new();
        for (index, shape) in shapes.iter().enumerate() {
            within[index] = index == root || shape.parent.is_some_and(|parent| within[parent]);
            if let Some((sheet, _)) = self.homes[index]
                && within[index]
                && shape.kind.is_flow_node()
                && !std::mem::replace(&mut wanted[sheet], true)
            {
                sheets.push(sheet);
            }
        }
        Some((shapes[root].name(), sheets))
    }
}

/// An [`SheetIndex`] in the making.
struct SheetIndexBuilder<'a> {
    notation: &'a Notation,
    sheets: Vec<Sheet>,
    homes: Vec<Option<(usize, Rect)>>,
}

impl SheetIndexBuilder<'_> {
    fn add_authored(&mut self) {
        let notation = self.notation;
        for plane in &notation.planes {
            // A process's own plane is a better home than a call activity that shows it expanded.
            let is_own = |shape: usize| {
                plane.subject.is_some() && notation.shapes[shape].parent == plane.subject
            };
            self.add(authored::sheet(notation, plane), is_own);
        }
    }

    fn add_automatic(&mut self) {
        let layout = Layout::new(self.notation);
        let pools = layout.pools();
        let untouched = |pool: &usize| {
            let content = layout.process_of(*pool).into_iter().flat_map(|it| layout.nodes(it));
            content.chain([*pool]).all(|shape| self.homes[shape].is_none())
        };
        if pools.iter().all(untouched) {
            self.add(layout.collaboration(&pools), |_| true);
        }
        for container in 0..self.notation.shapes.len() {
            if layout.nodes(container).any(|node| self.homes[node].is_none()) {
                self.add(layout.sheet(container), |_| true);
            }
        }
    }

    fn add(&mut self, sheet: Sheet, moves_home: impl Fn(usize) -> bool) {
        for figure in &sheet.figures {
            let home = &mut self.homes[figure.shape];
            if home.is_none() || moves_home(figure.shape) {
                *home = Some((self.sheets.len(), figure.bounds));
            }
        }
        if !sheet.figures.is_empty() {
            self.sheets.push(sheet);
        }
    }

    /// Draws the connections that have no line yet. An author may have hidden an association.
    fn connect_the_rest(&mut self, authored: usize) {
        let mut drawn = vec![false; self.notation.connections.len()];
        for line in self.sheets.iter().flat_map(|sheet| &sheet.lines) {
            drawn[line.connection] = true;
        }
        for (index, connection) in self.notation.connections.iter().enumerate() {
            let home = |end: Option<usize>| self.homes[end?];
            let (Some((sheet, from)), Some((other, to))) =
                (home(connection.source), home(connection.target))
            else {
                continue;
            };
            let optional = matches!(connection.kind, ConnectionKind::Association { .. });
            if drawn[index] || sheet != other || (optional && sheet < authored) {
                continue;
            }
            let points = clip::elbow(from, to);
            let label = label::of_line(&points, &connection.label, None);
            self.sheets[sheet].lines.push(Line::new(index, points, label));
        }
    }
}
