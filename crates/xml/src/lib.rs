//! Bytes to a tree of elements, with namespaces resolved, positions kept and every size bounded,
//! and the diagnostics that point into such a file. The readers of BPMN and DMN share it.

mod diagnostic;
mod element;
mod parse;

pub use diagnostic::{Diagnostic, Effect, Severity, arrange, quote};
pub use element::{Attribute, Document, Element};

/// The largest file that is read, in bytes.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// How deeply XML elements may nest.
pub const MAX_XML_DEPTH: usize = 128;

/// The most XML elements and attributes that a file may have, together.
pub const MAX_XML_NODES: usize = 1_000_000;

/// The most namespace declarations that an element and those around it may have, together.
pub const MAX_XML_NAMESPACES: usize = 128;

/// The longest name of a namespace, in bytes.
pub const MAX_NAMESPACE_BYTES: usize = 1024;

/// A file's decoded text, and its tree or the reason why it has none.
pub fn read(bytes: &[u8]) -> (String, Result<Document, Box<Diagnostic>>) {
    let (source, fault) = parse::decode(bytes);
    let document = fault.map_or_else(|| parse::parse(&source), Err);
    (source, document.map_err(|fault| Box::new(fault.into())))
}
