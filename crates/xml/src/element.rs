use std::collections::BTreeSet;
use std::ops::Range;

use smol_str::SmolStr as Name;

/// A file that is well-formed.
#[derive(Debug)]
pub struct Document {
    /// Its outermost element.
    pub root: Element,
    /// Every namespace that is declared, used or not.
    pub namespaces: BTreeSet<Name>,
}

/// An element, with all that is in it.
#[derive(Debug)]
pub struct Element {
    /// Empty for no namespace.
    pub namespace: Name,
    /// Without its prefix.
    pub name: Name,
    /// Without the namespace declarations.
    pub attributes: Vec<Attribute>,
    /// The elements directly in it.
    pub children: Vec<Element>,
    /// The start tag, as byte offsets into the decoded text.
    pub span: Range<usize>,
    pub(crate) text: String,
}

/// An attribute of an element.
#[derive(Debug)]
pub struct Attribute {
    /// Empty for an attribute without a prefix.
    pub namespace: Name,
    /// Without its prefix.
    pub name: Name,
    /// Its value, with references resolved.
    pub value: String,
    /// From its prefix to its closing quote.
    pub span: Range<usize>,
}

impl Element {
    /// Whether it has this name.
    pub fn is(&self, namespace: &str, name: &str) -> bool {
        self.name == name && self.namespace == namespace
    }

    /// Its own text and CDATA, trimmed; `None` where that leaves nothing.
    pub fn text(&self) -> Option<&str> {
        filled(&self.text)
    }

    /// Its own text and CDATA with the white space around them, if it has no children.
    pub fn whole_text(&self) -> &str {
        &self.text
    }

    /// An attribute without a prefix, trimmed; `None` where it is absent or blank.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attribute_in("", name)?.text()
    }

    /// An attribute in a namespace, which is empty for one without a prefix.
    pub fn attribute_in(&self, namespace: &str, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|it| it.name == name && it.namespace == namespace)
    }

    /// The elements of a name that are directly in it.
    pub fn children_in<'x>(
        &'x self,
        namespace: &str,
        name: &str,
    ) -> impl Iterator<Item = &'x Self> {
        self.children.iter().filter(move |child| child.is(namespace, name))
    }

    /// Itself and everything inside it, in document order.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.children.iter().rev());
            Some(next)
        })
    }
}

impl Attribute {
    /// Its value, trimmed; `None` where it is blank.
    pub fn text(&self) -> Option<&str> {
        filled(&self.value)
    }
}

fn filled(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}
