use std::cell::OnceCell;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;

use thresher_xml::Document;

use super::index::Index;
use super::{About, Namespaces, Tag};
use crate::Diagnostic;
use crate::Options;

/// The engine that a file was written for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Vendor {
    None,
    /// Operaton too.
    Camunda7,
    Camunda8,
    Flowable,
    Activiti,
}

/// One reading of a file: what has been taken from it, and what has been found.
pub(crate) struct File<'x> {
    pub(crate) source: &'x str,
    pub(crate) options: Options,
    /// Which engine it was written for, once that has been asked.
    pub(crate) vendor: OnceCell<Vendor>,
    pub(super) document: &'x Document,
    pub(super) index: Index<'x>,
    /// How many bytes have been read again because a reference led to them.
    pub(super) reread: Cell<usize>,
    /// The offsets of the elements and attributes that have been read.
    read: RefCell<BTreeSet<usize>>,
    findings: RefCell<Vec<Diagnostic>>,
}

impl<'x> File<'x> {
    pub(crate) fn new(source: &'x str, document: &'x Document, options: Options) -> Self {
        let (reread, read, findings) = Default::default();
        Self {
            source,
            options,
            vendor: OnceCell::new(),
            document,
            index: Index::new(&document.root),
            reread,
            read,
            findings,
        }
    }

    pub(crate) fn root(&'x self) -> Tag<'x> {
        let root = &self.document.root;
        Tag::new(root, About { file: self, process: None, owner: root, section: None })
    }

    pub(crate) fn declares(&self, namespaces: Namespaces) -> bool {
        namespaces.iter().any(|namespace| self.document.namespaces.contains(*namespace))
    }

    /// Whether any element is in one of these namespaces. It looks at them all.
    pub(crate) fn uses(&self, namespaces: Namespaces) -> bool {
        self.document.root.descendants().any(|it| namespaces.contains(&it.namespace.as_str()))
    }

    pub(crate) fn mark_read(&self, span: &Range<usize>) {
        self.read.borrow_mut().insert(span.start);
    }

    pub(crate) fn was_read(&self, span: &Range<usize>) -> bool {
        self.read.borrow().contains(&span.start)
    }

    pub(crate) fn add(&self, finding: Diagnostic) {
        self.findings.borrow_mut().push(finding);
    }

    /// What has been found since the last call.
    pub(crate) fn take_findings(&self) -> Vec<Diagnostic> {
        self.findings.take()
    }
}
