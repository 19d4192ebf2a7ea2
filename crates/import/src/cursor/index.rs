//! What a file's ids name, and the links that are written far from the elements that they join.

use std::collections::BTreeMap;

use thresher_data_plane::Name;
use thresher_model::MAX_NAME;
use thresher_xml::Element;

use crate::BPMN;

pub(crate) const ACTIVITIES: &[&str] = &[
    "task",
    "manualTask",
    "serviceTask",
    "sendTask",
    "receiveTask",
    "userTask",
    "scriptTask",
    "businessRuleTask",
    "callActivity",
    "subProcess",
    "transaction",
    "adHocSubProcess",
];

pub(crate) const EVENTS: &[&str] = &[
    "startEvent",
    "intermediateCatchEvent",
    "intermediateThrowEvent",
    "boundaryEvent",
    "endEvent",
];

pub(crate) const GATEWAYS: &[&str] = &[
    "exclusiveGateway",
    "parallelGateway",
    "inclusiveGateway",
    "eventBasedGateway",
    "complexGateway",
];

/// Whether a token can stand on it.
pub(crate) fn is_node(element: &Element) -> bool {
    let kind = element.name.as_str();
    [ACTIVITIES, EVENTS, GATEWAYS].iter().any(|kinds| kinds.contains(&kind))
        && element.namespace == BPMN
}

/// Where an element stands.
#[derive(Clone, Copy)]
pub(super) struct Entry<'x> {
    pub(super) element: &'x Element,
    pub(super) parent: &'x Element,
    pub(super) process: Option<&'x Element>,
}

/// An element is known by the offset of its start tag.
type Offset = usize;

#[derive(Default)]
pub(super) struct Index<'x> {
    /// The first element with each id, in each process and outside them all.
    scoped: BTreeMap<(&'x str, Option<Offset>), Entry<'x>>,
    /// The first element with each id in the file.
    first: BTreeMap<&'x str, Entry<'x>>,
    /// An element with the same id as this one, where that is a fault of this one.
    twins: BTreeMap<Offset, &'x Element>,
    parents: BTreeMap<Offset, &'x Element>,
    /// For nodes and flows without an id.
    generated: BTreeMap<Offset, Name>,
    /// Associations, message flows and the parts of correlations, under each id that they name.
    links: BTreeMap<&'x str, Vec<&'x Element>>,
}

impl<'x> Index<'x> {
    pub(super) fn new(root: &'x Element) -> Self {
        let mut index = Self::default();
        // Shared definitions go first, so that a clash with one is the fault of the process.
        let (processes, shared): (Vec<_>, _) =
            bpmn_children(root).partition(|it| it.name == "process");
        for element in shared {
            index.add(Entry { element, parent: root, process: None });
        }
        for element in processes {
            index.add(Entry { element, parent: root, process: Some(element) });
        }
        index
    }

    fn add(&mut self, entry: Entry<'x>) {
        let Entry { element, parent, process } = entry;
        self.parents.insert(element.span.start, parent);
        if let Some(id) = element.attribute("id") {
            self.add_id(id, entry);
        } else if is_node(element) || element.name == "sequenceFlow" {
            let id = format!("{}~{}", element.name, self.generated.len() + 1);
            self.generated.insert(element.span.start, id.into());
        }
        let ends: &[_] = match element.name.as_str() {
            "association" | "messageFlow" => &["sourceRef", "targetRef"],
            "correlationPropertyRetrievalExpression" => &["messageRef"],
            "correlationPropertyBinding" => &["correlationPropertyRef"],
            _ => &[],
        };
        for id in ends.iter().filter_map(|end| element.attribute(end)) {
            self.links.entry(unprefixed(id)).or_default().push(element);
        }
        if element.name != "extensionElements" {
            for child in bpmn_children(element) {
                self.add(Entry { element: child, parent: element, process });
            }
        }
    }

    fn add_id(&mut self, id: &'x str, entry: Entry<'x>) {
        self.scoped.entry((id, entry.process.map(|it| it.span.start))).or_insert(entry);
        let first = self.first.entry(id).or_insert(entry).element;
        if !std::ptr::eq(first, entry.element) {
            self.twins.insert(entry.element.span.start, first);
            if entry.process.is_none() {
                self.twins.insert(first.span.start, entry.element);
            }
        }
    }

    /// What a reference names: in this process if it can, and with or without its prefix.
    pub(super) fn find(&self, reference: &'x str, process: Option<&Element>) -> Option<Entry<'x>> {
        let scope = process.map(|it| it.span.start);
        let find = |id| self.scoped.get(&(id, scope)).or_else(|| self.first.get(id)).copied();
        find(reference).or_else(|| find(unprefixed(reference)))
    }

    /// An id that is too long is cut to where the model still refuses it, to keep findings small.
    pub(super) fn id(&self, element: &Element) -> Option<Name> {
        let written =
            element.attribute("id").map(|id| id[..id.ceil_char_boundary(MAX_NAME + 1)].into());
        written.or_else(|| self.generated.get(&element.span.start).cloned())
    }

    pub(super) fn twin(&self, element: &Element) -> Option<&'x Element> {
        self.twins.get(&element.span.start).copied()
    }

    pub(super) fn parent(&self, element: &Element) -> Option<&'x Element> {
        self.parents.get(&element.span.start).copied()
    }

    pub(super) fn links(&self, id: &str) -> &[&'x Element] {
        self.links.get(unprefixed(id)).map_or(&[], Vec::as_slice)
    }
}

fn bpmn_children(element: &Element) -> impl Iterator<Item = &Element> {
    element.children.iter().filter(|child| child.namespace == BPMN)
}

pub(super) fn unprefixed(reference: &str) -> &str {
    reference.split_once(':').map_or(reference, |(_, local)| local)
}
