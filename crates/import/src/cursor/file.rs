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
    used_namespaces: OnceCell<BTreeSet<String>>,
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
            used_namespaces: OnceCell::new(),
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

    /// Whether any element or attribute is in one of these namespaces.
    pub(crate) fn uses(&self, namespaces: Namespaces) -> bool {
        let used = self.used_namespaces.get_or_init(|| {
            let all = self.document.root.descendants().flat_map(|element| {
                element.attributes.iter().map(|it| &it.namespace).chain([&element.namespace])
            });
            BTreeSet::from_iter(all).into_iter().map(ToString::to_string).collect()
        });
        namespaces.iter().any(|namespace| used.contains(*namespace))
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
