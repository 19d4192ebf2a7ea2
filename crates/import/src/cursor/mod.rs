//! A view of the XML tree that remembers what has been read and whom a fault is about.
//!
//! Readers take all that they use through a [`Tag`] or a [`Text`]. Whatever they have not taken
//! is reported afterwards, so nothing can be dropped in silence by being forgotten.

mod code;
mod file;
mod formula;
mod index;
mod reference;
mod tag;
mod text;

use std::fmt::Display;
use std::ops::Range;

pub(crate) use file::{File, Vendor};
pub(crate) use index::{ACTIVITIES, EVENTS, GATEWAYS, is_node};
pub(crate) use tag::Tag;
pub(crate) use text::Text;

use thresher_xml::{Element, quote};

use crate::Effect;
use crate::{Diagnostic, Severity};

/// Namespaces in which a name means the same.
pub(crate) type Namespaces = &'static [&'static str];

pub(crate) const BPMN: Namespaces = &[crate::BPMN];

/// Whom a finding is about. Following a reference keeps it, so that a fault in a shared
/// definition is an error of each process that uses it.
#[derive(Clone, Copy)]
pub(crate) struct About<'x> {
    pub(crate) file: &'x File<'x>,
    process: Option<&'x Element>,
    owner: &'x Element,
    /// The section of the standard that errors cite.
    section: Option<&'static str>,
}

/// A place in the file that findings can point at. A `fault` continues a sentence that starts
/// with the owner's id.
pub(crate) trait Place<'x> {
    fn about(&self) -> About<'x>;

    fn span(&self) -> Range<usize>;

    fn file(&self) -> &'x File<'x> {
        self.about().file
    }

    fn error(&self, code: &'static str, fault: impl Display, help: &str) {
        self.about().report(Severity::Error, code, self.span(), fault, help);
    }

    fn warn(&self, effect: Effect, code: &'static str, fault: impl Display, help: &str) {
        self.about().warn(effect, code, self.span(), fault, help);
    }

    /// Itself, unless the file is read as format 1 did. Whatever was first read after that is
    /// reached through this, so that stored definitions keep their meaning.
    fn recent(self) -> Option<Self>
    where
        Self: Sized,
    {
        (!self.file().options.is_format_1).then_some(self)
    }
}

impl About<'_> {
    pub(crate) fn report(
        self,
        severity: Severity,
        code: &'static str,
        span: Range<usize>,
        fault: impl Display,
        help: &str,
    ) {
        self.file.add(self.finding(severity, code, span, fault, help));
    }

    pub(crate) fn warn(
        self,
        effect: Effect,
        code: &'static str,
        span: Range<usize>,
        fault: impl Display,
        help: &str,
    ) {
        let mut found = self.finding(Severity::Warning, code, span, fault, help);
        found.effect = Some(effect);
        self.file.add(found);
    }

    fn finding(
        self,
        severity: Severity,
        code: &'static str,
        span: Range<usize>,
        fault: impl Display,
        help: &str,
    ) -> Diagnostic {
        let id = self.file.index.id(self.owner).filter(|_| self.owner.name != "definitions");
        let subject = id.as_deref().map_or_else(|| format!("`<{}>`", self.owner.name), quote);
        let section = self.section.filter(|_| severity == Severity::Error);
        let citation = section.map(|it| format!(" (BPMN 2.0 §{it})")).unwrap_or_default();
        let found = Diagnostic::error(code, span, format!("{subject} {fault}{citation}"), help);
        found.about(id.as_deref(), severity)
    }
}
