//! Finding things by the references that files hold.

use std::collections::BTreeMap;

use thresher_xml::Element;

/// Things by id. Where a file repeats an id, the first counts.
pub(super) struct ById<'x, T>(BTreeMap<&'x str, T>);

impl<T> Default for ById<'_, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<'x, T: Copy> ById<'x, T> {
    pub(super) fn add(&mut self, element: &'x Element, value: T) {
        if let Some(id) = element.attribute("id") {
            self.0.entry(id).or_insert(value);
        }
    }

    /// A reference may be a qualified name.
    pub(super) fn find(&self, reference: Option<&str>) -> Option<T> {
        let reference = reference?;
        self.0.get(reference).or_else(|| self.0.get(reference.split_once(':')?.1)).copied()
    }
}

#[derive(Default)]
pub(super) struct Ids<'x> {
    pub(super) shapes: ById<'x, usize>,
    pub(super) connections: ById<'x, usize>,
}

/// An attribute of XML Schema's boolean type.
pub(super) fn flag(element: &Element, name: &str) -> Option<bool> {
    match element.attribute(name)? {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}
