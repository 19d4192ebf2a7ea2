//! Reads BPMN XML into Thresher's process model, and says all that is wrong with it in one pass.
//!
//! ```
//! let file = r#"
//! <definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">
//!   <process id="polling">
//!     <serviceTask id="poll">
//!       <standardLoopCharacteristics loopMaximum="many">
//!         <loopCondition>not ready</loopCondition>
//!       </standardLoopCharacteristics>
//!     </serviceTask>
//!   </process>
//! </definitions>"#;
//!
//! let import = thresher_import::read(file.as_bytes());
//! let found = &import.diagnostics()[0];
//! assert_eq!((found.code, found.element.as_deref(), found.line), ("bad-value", Some("poll"), 5));
//!
//! let import = thresher_import::read(file.replace("many", "10").as_bytes());
//! assert!(import.processes()[0].is_deployable());
//! ```
//!
//! It reads standard BPMN 2.0, the `thresher:` extensions, and the dialects of Camunda 7,
//! Operaton, Flowable, Activiti and Camunda 8. The same bytes always give the same processes,
//! with elements and flows in the order of the file.
//!
//! This crate knows nothing of other files, of the file system or of running instances: whether a
//! called process exists is found out when it is called.

mod cursor;
mod dialect;
#[doc(hidden)]
pub mod notation;
mod options;
mod problem;
mod standard;
mod unread;

use std::sync::Arc;

use thresher_data_plane::Name;
use thresher_model::Process;

pub use options::Options;
pub use thresher_data_plane as data;
pub use thresher_model as model;
pub use thresher_xml::{
    Diagnostic, Effect, MAX_FILE_BYTES, MAX_NAMESPACE_BYTES, MAX_XML_DEPTH, MAX_XML_NAMESPACES,
    MAX_XML_NODES, Severity,
};

/// The namespace of BPMN's semantic elements.
const BPMN: &str = "http://www.omg.org/spec/BPMN/20100524/MODEL";

/// The most bytes that a file's references may lead to, an element counting once for each.
pub const MAX_REFERENCED_BYTES: usize = 128 << 20;

/// Reads a BPMN file. Whatever is wrong with it is among the [diagnostics](Import::diagnostics).
pub fn read(bytes: &[u8]) -> Import {
    read_with(bytes, Options::default())
}

/// Like [`read`], with options.
pub fn read_with(bytes: &[u8], options: Options) -> Import {
    let (source, document) = thresher_xml::read(bytes);
    let (processes, mut diagnostics) = match document {
        Ok(document) => standard::definitions(&source, &document, options),
        Err(fault) => (Vec::new(), vec![*fault]),
    };
    thresher_xml::arrange(&mut diagnostics, &source);
    Import { source, processes, diagnostics }
}

/// What a file holds, and what is wrong with it.
#[derive(Clone, Debug)]
pub struct Import {
    source: String,
    processes: Vec<ImportedProcess>,
    diagnostics: Vec<Diagnostic>,
}

impl Import {
    /// A file of another kind, with what its own reader has found.
    #[doc(hidden)]
    pub fn without_processes(source: &str, diagnostics: &[Diagnostic]) -> Self {
        Self { source: source.to_owned(), processes: Vec::new(), diagnostics: diagnostics.to_vec() }
    }

    /// Whether the file is XML whose root is not BPMN's.
    #[doc(hidden)]
    pub fn is_other_kind(&self) -> bool {
        self.diagnostics.first().is_some_and(|found| found.code == "not-bpmn")
    }

    /// The file's text, decoded. The spans of diagnostics are offsets into it.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Every process, deployable or not, in the order of the file.
    pub fn processes(&self) -> &[ImportedProcess] {
        &self.processes
    }

    /// Every error and warning, in the order of the file.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Whether there is an error anywhere. Processes that it is not about stay deployable.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// One process of a file.
#[derive(Clone, Debug)]
pub struct ImportedProcess {
    id: Name,
    executable: bool,
    process: Option<Arc<Process>>,
    /// Whether it has a fault that only a stored process may have.
    is_refused_when_new: bool,
}

impl ImportedProcess {
    /// What it is started and called by.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// False where the file says `isExecutable="false"`. Its faults are then only warnings.
    pub fn is_executable(&self) -> bool {
        self.executable
    }

    /// The process, executable or not, unless it has a fault.
    pub fn process(&self) -> Option<&Arc<Process>> {
        self.stored_process().filter(|_| !self.is_refused_when_new)
    }

    /// The process of a file that was deployed before its faults were checked.
    #[doc(hidden)]
    pub fn stored_process(&self) -> Option<&Arc<Process>> {
        self.process.as_ref()
    }

    /// Whether it is executable and has no error.
    pub fn is_deployable(&self) -> bool {
        self.executable && self.process().is_some()
    }
}
