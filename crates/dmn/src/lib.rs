//! A DMN engine: decision tables of every hit policy, boxed expressions, knowledge models, decision
//! services, item definitions and imports, for DMN 1.1 to 1.5 and for Camunda's files.
//!
//! ```
//! use thresher_dmn::data::{Map, Value};
//!
//! let file = r#"
//! <definitions xmlns="https://www.omg.org/spec/DMN/20230324/MODEL/" namespace="urn:shop">
//!   <decision id="discount" name="Discount">
//!     <decisionTable hitPolicy="FIRST">
//!       <input><inputExpression><text>total</text></inputExpression></input>
//!       <output name="percent"/>
//!       <rule><inputEntry><text>>= 500</text></inputEntry><outputEntry><text>10</text></outputEntry></rule>
//!       <rule><inputEntry><text>-</text></inputEntry><outputEntry><text>0</text></outputEntry></rule>
//!     </decisionTable>
//!   </decision>
//! </definitions>"#;
//!
//! let definitions = thresher_dmn::read(file.as_bytes());
//! assert!(!definitions.has_errors());
//!
//! let discount = definitions.decision("discount").ok_or("no such decision")?;
//! let outcome = discount.evaluate(&Map::from_iter([("total", 750)]))?;
//! assert_eq!(outcome.value(), &Value::from(10));
//! assert_eq!(outcome.matches()[0].rules(), [0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A file is compiled once, and its decisions can then be evaluated from any thread. This crate
//! knows nothing of BPMN or of the file system, and has no clock but that of the context.

mod compile;
mod decision;
mod graph;
mod table;
pub mod testing;

use thresher_data_plane::Name;

pub use decision::{Decision, DecisionError, Inputs, Outcome, TableMatch};
pub use table::{Aggregation, DecisionTable, HitPolicy, Input, Output, Rule};
pub use thresher_data_plane as data;
pub use thresher_xml::{Diagnostic, Severity};

/// The longest chain of decisions and knowledge models that require each other.
pub const MAX_REQUIREMENT_DEPTH: usize = 100;

/// Reads a DMN file. Whatever is wrong with it is among the [diagnostics](Definitions::diagnostics).
pub fn read(bytes: &[u8]) -> Definitions {
    read_together(&[bytes]).pop().unwrap_or_default()
}

/// Reads files that may import each other, and gives their definitions in the same order.
pub fn read_together(files: &[&[u8]]) -> Vec<Definitions> {
    compile::files(files)
}

/// Whether a file is XML whose root is DMN's `definitions`.
pub fn is_dmn(bytes: &[u8]) -> bool {
    thresher_xml::read(bytes).1.is_ok_and(|document| compile::is_definitions(&document.root))
}

/// What a file holds, and what is wrong with it.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    source: String,
    id: Name,
    name: Name,
    has_imports: bool,
    decisions: Vec<Decision>,
    diagnostics: Vec<Diagnostic>,
}

impl Definitions {
    /// The file's text, decoded. The spans of diagnostics are offsets into it.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The `id` of its root; empty where it has none.
    pub fn id(&self) -> &Name {
        &self.id
    }

    /// The `name` of its root; empty where it has none.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Whether it imports other files, which must be [read together](read_together) with it.
    pub fn has_imports(&self) -> bool {
        self.has_imports
    }

    /// Its decisions and decision services, in the order of the file. One with an error is there
    /// too, and fails when it is evaluated.
    pub fn decisions(&self) -> &[Decision] {
        &self.decisions
    }

    /// The decision with this id, or else with this name.
    pub fn decision(&self, id_or_name: &str) -> Option<&Decision> {
        let by =
            |key: fn(&Decision) -> &Name| self.decisions.iter().find(|it| key(it) == id_or_name);
        by(Decision::id).or_else(|| by(Decision::name))
    }

    /// Every error and warning, in the order of the file.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Whether there is an error anywhere.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Whose rules a file follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    Standard,
    /// Operaton's too. A result is a list of rows, and a table converts values to its types.
    Camunda7,
    Camunda8,
}
