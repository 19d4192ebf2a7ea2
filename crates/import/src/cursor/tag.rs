use std::ops::Range;

use thresher_data_plane::Name;
use thresher_xml::{Attribute, Element};

use super::{About, BPMN, Namespaces, Place, Text, is_node};

/// An element that is being read. Its methods mark what they return as read.
#[derive(Clone, Copy)]
pub(crate) struct Tag<'x> {
    pub(crate) element: &'x Element,
    about: About<'x>,
}

impl<'x> Place<'x> for Tag<'x> {
    fn about(&self) -> About<'x> {
        self.about
    }

    fn span(&self) -> Range<usize> {
        self.element.span.clone()
    }
}

impl<'x> Tag<'x> {
    pub(super) fn new(element: &'x Element, about: About<'x>) -> Self {
        Self { element, about }
    }

    /// Its element's name, such as `userTask`.
    pub(crate) fn kind(self) -> &'x str {
        &self.element.name
    }

    pub(crate) fn is(self, other: Self) -> bool {
        std::ptr::eq(self.element, other.element)
    }

    pub(crate) fn id(self) -> Name {
        self.about.file.index.id(self.element).unwrap_or_default()
    }

    pub(crate) fn label(self) -> Option<Name> {
        self.attr("name").map(|name| name.to_name())
    }

    pub(crate) fn name_or_id(self) -> Name {
        self.label().unwrap_or_else(|| self.id())
    }

    /// The same element, with errors in and through it citing a section of the standard.
    pub(crate) fn citing(self, section: &'static str) -> Self {
        Self { about: About { section: Some(section), ..self.about }, ..self }
    }

    pub(crate) fn read(self) -> Self {
        self.about.file.mark_read(&self.element.span);
        self
    }

    /// Marks all that is in it as read, where one finding is about the whole.
    pub(crate) fn read_whole(self) {
        for element in self.element.descendants() {
            self.about.file.mark_read(&element.span);
            element.attributes.iter().for_each(|it| self.about.file.mark_read(&it.span));
        }
    }

    pub(crate) fn attr(self, name: &str) -> Option<Text<'x>> {
        self.attr_in(&[""], name)
    }

    /// A blank attribute counts as absent.
    pub(crate) fn attr_in(self, namespaces: Namespaces, name: &str) -> Option<Text<'x>> {
        let mut found = namespaces.iter().filter_map(|it| self.element.attribute_in(it, name));
        found.find_map(|attribute| self.take(attribute))
    }

    fn take(self, attribute: &'x Attribute) -> Option<Text<'x>> {
        self.about.file.mark_read(&attribute.span);
        Some(Text::new(attribute.text()?, &attribute.name, &attribute.span, None, self.about))
    }

    /// An attribute without which the element means nothing.
    pub(crate) fn required(self, name: &str) -> Option<Text<'x>> {
        self.attr(name).or_else(|| {
            let own = std::ptr::eq(self.element, self.about.owner);
            let place = if own { String::new() } else { format!(" on its {}", self.kind()) };
            self.error("attribute-missing", format!("has no {name}{place}"), "Add that attribute.");
            None
        })
    }

    pub(crate) fn flag(self, name: &str) -> Option<bool> {
        self.attr(name)?.flag()
    }

    pub(crate) fn text(self) -> Option<Text<'x>> {
        let (Element { name, span, .. }, language) = (self.element, self.attr("language"));
        let language = language.map(|language| language.value);
        Some(Text::new(self.element.text()?, name, span, language, self.about))
    }

    /// Every child, not marked as read. Findings in a process, a node or a flow are about it.
    pub(crate) fn contents(self) -> impl Iterator<Item = Self> + use<'x> {
        self.element.children.iter().map(move |element| {
            let mut about = self.about;
            let is_shared = self.kind() == "definitions";
            if is_shared && element.name == "process" {
                about.process = Some(element);
            }
            if is_shared || is_node(element) || element.name == "sequenceFlow" {
                about.owner = element;
            }
            Self { element, about }
        })
    }

    /// The BPMN children, not marked as read.
    pub(crate) fn standard_contents(self) -> impl Iterator<Item = Self> + use<'x> {
        self.contents().filter(|child| BPMN.contains(&child.element.namespace.as_str()))
    }

    pub(crate) fn children_in(
        self,
        namespaces: Namespaces,
        name: &'static str,
    ) -> impl Iterator<Item = Self> + use<'x> {
        let matches = move |child: &Self| namespaces.iter().any(|it| child.element.is(it, name));
        self.contents().filter(matches).map(Self::read)
    }

    pub(crate) fn children(self, name: &'static str) -> impl Iterator<Item = Self> + use<'x> {
        self.children_in(BPMN, name)
    }

    pub(crate) fn child(self, name: &'static str) -> Option<Self> {
        self.children(name).next()
    }

    /// The text of a child. An empty child counts as absent.
    pub(crate) fn child_text(self, name: &'static str) -> Option<Text<'x>> {
        self.children(name).find_map(Self::text)
    }

    pub(crate) fn extensions(
        self,
        namespaces: Namespaces,
        name: &'static str,
    ) -> impl Iterator<Item = Self> + use<'x> {
        self.children("extensionElements").flat_map(move |it| it.children_in(namespaces, name))
    }

    pub(crate) fn extension(self, namespaces: Namespaces, name: &'static str) -> Option<Self> {
        self.extensions(namespaces, name).next()
    }

    pub(crate) fn documentation(self) -> Option<Name> {
        let parts = self.children("documentation").filter_map(|it| it.element.text());
        Some(parts.collect::<Vec<_>>().join("\n\n").into()).filter(|text: &Name| !text.is_empty())
    }

    /// The element around a BPMN element.
    pub(crate) fn parent(self) -> Option<Self> {
        Some(Self { element: self.about.file.index.parent(self.element)?, ..self })
    }

    /// Whether it is the process that is being read.
    pub(crate) fn is_own_process(self) -> bool {
        self.about.is_in(self.element)
    }

    /// An element that has the same id, where the clash is this one's fault.
    pub(crate) fn twin(self) -> Option<&'x Element> {
        self.about.file.index.twin(self.element)
    }
}
