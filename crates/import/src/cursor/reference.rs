//! Text as the id of another element.

use thresher_xml::{Element, quote};

use super::index::{Entry, unprefixed};
use super::{About, Place, Tag, Text};
use crate::{MAX_REFERENCED_BYTES, Severity, unread};

impl<'x> Text<'x> {
    pub(crate) fn unprefixed(self) -> &'x str {
        unprefixed(self.value)
    }

    /// The element that it names, if that is in this process or outside them all. A process, and
    /// the data that it takes and gives, can be named from anywhere.
    pub(crate) fn target(self) -> Option<Tag<'x>> {
        let (about, entry) = (self.about(), self.entry()?);
        let Element { span, children, .. } = entry.element;
        let in_reach = entry.process.is_none_or(|it| about.is_in(it))
            || entry.element.name == "process"
            || entry.parent.name == "ioSpecification";
        (in_reach && about.may_reread(span.len() + children.len()))
            .then(|| Tag::new(entry.element, about))
    }

    /// Its target, or an error where there is none or it is not `wanted`, such as "a message".
    pub(crate) fn resolve(self, wanted: &str, fits: impl Fn(Tag<'x>) -> bool) -> Option<Tag<'x>> {
        let (code, named) = match (self.target(), self.entry().and_then(|it| it.process)) {
            (Some(target), _) if fits(target) => return Some(target),
            _ if !self.about().may_reread(0) => return None,
            (Some(target), _) => ("wrong-kind", format!("a `<{}>`", target.kind())),
            (None, Some(process)) => {
                let id = quote(process.attribute("id").unwrap_or_default());
                ("dangling-reference", format!("an element of another process, {id}"))
            }
            (None, None) => ("dangling-reference", "nothing in the file".to_owned()),
        };
        let fault = format!("has {}, which names {named}", self.shown());
        self.error(code, fault, &format!("Give the id of {wanted}."));
        None
    }

    /// Resolves it to a definition that many may share, and makes that one's faults the owner's.
    pub(crate) fn definition(
        self,
        wanted: &str,
        fits: impl Fn(Tag<'x>) -> bool,
    ) -> Option<Tag<'x>> {
        let target = self.resolve(wanted, fits)?;
        if !self.about().may_reread(size(target.element)) {
            return None;
        }
        if target.twin().is_some() {
            let fault = format!("has {}, a duplicate id that two elements have", self.shown());
            self.error("duplicate-id", fault, "Give each element an id of its own.");
        }
        unread::unknown_extensions(target);
        Some(target.read())
    }

    fn entry(self) -> Option<Entry<'x>> {
        self.file().index.find(self.value, self.about().process)
    }
}

impl<'x> Tag<'x> {
    /// The elements of a kind, anywhere in the file, that name this one.
    pub(crate) fn links(self, kind: &'static str) -> impl Iterator<Item = Self> + use<'x> {
        let about = self.about();
        let links = about.file.index.links(self.element.attribute("id").unwrap_or_default());
        let within_limit = links.iter().take_while(move |link| about.may_reread(size(link)));
        within_limit.filter(move |link| link.name == kind).map(move |link| Self::new(link, about))
    }
}

impl About<'_> {
    pub(super) fn is_in(self, process: &Element) -> bool {
        self.process.is_some_and(|own| std::ptr::eq(own, process))
    }

    /// What is named is read once for each reference to it, which a small file could multiply.
    fn may_reread(self, bytes: usize) -> bool {
        let total = self.file.reread.get().saturating_add(bytes);
        self.file.reread.set(total);
        if total > MAX_REFERENCED_BYTES {
            let limit = MAX_REFERENCED_BYTES >> 20;
            let fault = format!("takes the file's references past the size limit of {limit} MiB");
            let help = "An element counts once for each reference to it. Make shared ones smaller.";
            self.report(Severity::Error, "file-too-large", self.owner.span.clone(), fault, help);
        }
        total <= MAX_REFERENCED_BYTES
    }
}

fn size(element: &Element) -> usize {
    element.descendants().map(|it| it.span.len() + it.text().map_or(0, str::len)).sum()
}
