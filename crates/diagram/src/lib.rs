//! BPMN diagrams as SVG, with the state of an instance on them if you like.
//!
//! ```
//! use thresher_diagram::model::{Activity, Event, MultiInstance, Process};
//! use thresher_diagram::{Diagram, Overlay};
//!
//! let process = Process::builder("billing")
//!     .then(Event::start("start"))
//!     .then(Activity::service("charge").multi_instance(MultiInstance::over("orders", "order")))
//!     .then(Event::end("end"))
//!     .build()?;
//! let state = Overlay::new().completed("start").progress("charge", 8_412, 12, 10_000);
//! let svg = Diagram::of(&process).svg_with(&state);
//! assert!(svg.contains("8,412 / 10,000"));
//! # Ok::<(), thresher_model::BuildError>(())
//! ```
//!
//! [`Diagram::read`] draws a file in its own layout, whether or not the file can run. What has no
//! layout is laid out automatically. The SVG has no style, script, id or outside reference, so any
//! number of them can be inlined in a page with a strict content security policy.
//!
//! This crate knows nothing of the engine: an [`Overlay`] is only numbers by element id.

mod authored;
mod clip;
mod geometry;
mod label;
mod layout;
mod overlay;
mod sheet;
mod sheet_index;
mod svg;
mod text;

use std::sync::Arc;

use thresher_import::notation::Notation;
pub use thresher_model as model;
use thresher_model::Process;

pub use crate::overlay::Overlay;
use crate::sheet_index::SheetIndex;

/// A file or a process, laid out and ready to be drawn any number of times. Clones share it.
///
/// Where a file has several diagrams, they are drawn one below the other under their titles.
#[derive(Clone, Debug)]
pub struct Diagram {
    sheet_index: Arc<SheetIndex>,
    title: String,
    sheets: Vec<usize>,
}

impl Diagram {
    /// Reads BPMN 2.0 XML.
    ///
    /// # Errors
    /// If the bytes are not XML within the importer's limits, or not BPMN definitions.
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        Notation::read(bytes).map(Self::new).map_err(Error)
    }

    /// Lays out a process that has no file.
    pub fn of(process: &Process) -> Self {
        Self::new(Notation::of(process))
    }

    fn new(notation: Notation) -> Self {
        let sheet_index = SheetIndex::new(notation);
        let title = sheet_index.sheets.first().map(|sheet| sheet.title.clone()).unwrap_or_default();
        Self {
            title,
            sheets: (0..sheet_index.sheets.len()).collect(),
            sheet_index: Arc::new(sheet_index),
        }
    }

    /// Only the diagrams that show the process with this id: the one that it is on, and those of
    /// its collapsed sub-processes. `None` if the file has no such process.
    pub fn for_process(&self, id: &str) -> Option<Self> {
        let (title, sheets) = self.sheet_index.sheets_of(id)?;
        Some(Self { sheet_index: Arc::clone(&self.sheet_index), title: title.to_owned(), sheets })
    }

    /// The drawing, as an SVG document that can also be inlined in HTML.
    pub fn svg(&self) -> String {
        self.svg_with(&Overlay::new())
    }

    /// The drawing with an instance's state on it.
    pub fn svg_with(&self, overlay: &Overlay) -> String {
        let sheets: Vec<_> =
            self.sheets.iter().map(|sheet| &self.sheet_index.sheets[*sheet]).collect();
        svg::document(&self.title, &self.sheet_index.notation, &sheets, overlay)
    }
}

/// Why a file cannot be drawn. Its message names the cause and the place.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(thresher_import::notation::Unreadable);
