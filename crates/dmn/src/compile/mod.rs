//! From files to graphs of elements, with all that is wrong with them in one pass.

mod boxed;
mod file;
mod requirements;
mod table;
mod types;

use std::sync::Arc;

use thresher_xml::{Diagnostic, Document, Element as Tag, quote};

use crate::{Decision, Definitions};
use file::File;
use requirements::Linker;

/// DMN 1.1 to 1.5 differ in their namespaces only by a date and an ending.
pub(crate) fn is_definitions(root: &Tag) -> bool {
    let address = root.namespace.trim_start_matches("https://").trim_start_matches("http://");
    root.name == "definitions" && address.starts_with("www.omg.org/spec/DMN/")
}

fn checked(document: Document) -> Result<Document, Box<Diagnostic>> {
    let root = &document.root;
    if is_definitions(root) {
        return Ok(document);
    }
    let (name, namespace) = (quote(&root.name), quote(&root.namespace));
    let message = format!("the file is not DMN: its root is {name} in the namespace {namespace}");
    let help = "The root must be `definitions` in a namespace of DMN 1.1 to 1.5.";
    Err(Box::new(Diagnostic::error("not-dmn", root.span.clone(), message, help)))
}

pub(crate) fn files(contents: &[&[u8]]) -> Vec<Definitions> {
    let (sources, documents): (Vec<_>, Vec<_>) = contents
        .iter()
        .map(|bytes| thresher_xml::read(bytes))
        .map(|(it, tree)| (it, tree.and_then(checked)))
        .unzip();
    let mut files: Vec<_> = documents.iter().flatten().map(File::new).collect();
    file::link_imports(&mut files);
    let types = types::compile(&mut files);
    let mut linker = Linker::new(&files, &types);
    let compiled: Vec<_> = (0..files.len()).map(|file| linker.decisions_of(file)).collect();
    let types: Arc<[_]> = types.definitions.into();
    let mut compiled = files.into_iter().zip(compiled);
    let definitions = sources.into_iter().zip(&documents).map(|(source, document)| {
        let mut definitions = Definitions { source, ..Definitions::default() };
        if let Err(fault) = document {
            definitions.diagnostics.push(Diagnostic::clone(fault));
        } else if let Some((file, elements)) = compiled.next() {
            let decision = |element| Decision { element, types: types.clone() };
            definitions.id = file.root.attribute("id").unwrap_or_default().into();
            definitions.name = file.root.attribute("name").unwrap_or_default().into();
            definitions.has_imports = file::child(file.root, "import").is_some();
            definitions.decisions = elements.into_iter().map(decision).collect();
            definitions.diagnostics = file.into_diagnostics();
        }
        thresher_xml::arrange(&mut definitions.diagnostics, &definitions.source);
        definitions
    });
    definitions.collect()
}
