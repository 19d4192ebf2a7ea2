//! Shapes and connections from a file's semantic elements.

use std::collections::BTreeMap;

use thresher_xml::Element;

use super::ids::{ById, Ids, flag};
use super::{
    Activity, ActivityKind, Connection, ConnectionKind, Data, Event, Kind, MAX_PARTS, Notation,
    Position, Repeat, Shape, Symbol, shortened, tags,
};
use crate::BPMN;

/// Fails with the first element that is one too many.
pub(super) fn read(root: &Element) -> Result<(Notation, Ids<'_>), &Element> {
    let mut reader = Reader::default();
    for element in root.descendants().filter(|element| element.namespace == BPMN) {
        reader.elements.add(element, element);
    }
    // Pools refer to processes, so those come first.
    for tag in ["process", "collaboration"] {
        root.children_in(BPMN, tag).try_for_each(|top| reader.add_tree(top))?;
    }
    for shape in 0..reader.notation.shapes.len() {
        reader.resolve_shape(shape);
    }
    for (element, owner) in std::mem::take(&mut reader.lines) {
        reader.add_connection(element, owner);
    }
    Ok((reader.notation, reader.ids))
}

#[derive(Default)]
struct Reader<'x> {
    notation: Notation,
    ids: Ids<'x>,
    elements: ById<'x, &'x Element>,
    /// The element of each shape.
    sources: Vec<&'x Element>,
    /// The shapes in each shape. Files that repeat ids across processes mean the nearest.
    children: BTreeMap<usize, ById<'x, usize>>,
    /// The connections' elements and the shapes around them, until all shapes are known.
    lines: Vec<(&'x Element, Option<usize>)>,
}

fn is_set(element: &Element, name: &str) -> bool {
    flag(element, name) == Some(true)
}

fn child<'x>(element: &'x Element, name: &str) -> Option<&'x Element> {
    element.children_in(BPMN, name).next()
}

impl<'x> Reader<'x> {
    fn add_tree(&mut self, top: &'x Element) -> Result<(), &'x Element> {
        let mut pending = vec![(top, None)];
        while let Some((element, around)) = pending.pop() {
            let inside = match &*element.name {
                "sequenceFlow"
                | "messageFlow"
                | "association"
                | "dataInputAssociation"
                | "dataOutputAssociation" => {
                    self.lines.push((element, around));
                    around
                }
                "collaboration" | "laneSet" | "childLaneSet" | "ioSpecification" => around,
                _ => match self.kind(element) {
                    Some(kind) => Some(self.add_shape(element, kind, around)),
                    None => continue,
                },
            };
            if self.sources.len() + self.lines.len() > MAX_PARTS {
                return Err(element);
            }
            let children = element.children.iter().rev().filter(|it| it.namespace == BPMN);
            pending.extend(children.map(|child| (child, inside)));
        }
        Ok(())
    }

    fn add_shape(&mut self, element: &'x Element, kind: Kind, around: Option<usize>) -> usize {
        let shapes = &self.notation.shapes;
        let index = shapes.len();
        // An activity's own inputs and outputs are drawn beside it, not in it.
        let parent = match (around.map(|around| &shapes[around]), kind) {
            (Some(owner), Kind::Data { role: Data::Input | Data::Output, .. }) => {
                owner.parent.or(around)
            }
            _ => around,
        };
        let id = element.attribute("id").unwrap_or_default();
        let mut shape = Shape::new(id, self.label(element), kind, parent);
        if let Some(state) = child(element, "dataState").and_then(|it| it.attribute("name")) {
            shape.label = shortened(Some(&format!("{}\n[{state}]", shape.label)));
        }
        self.notation.shapes.push(shape);
        self.sources.push(element);
        self.ids.shapes.add(element, index);
        if let Some(parent) = parent {
            self.children.entry(parent).or_default().add(element, index);
        }
        index
    }

    fn referred(&self, element: &Element, attribute: &str) -> Option<&'x Element> {
        self.elements.find(element.attribute(attribute))
    }

    fn label(&self, element: &'x Element) -> Option<&'x str> {
        let own = element.attribute("name");
        let or_that_of =
            |reference| own.or_else(|| self.referred(element, reference)?.attribute("name"));
        match &*element.name {
            "textAnnotation" => child(element, "text")?.text(),
            "group" => self.referred(element, "categoryValueRef")?.attribute("value"),
            "dataObjectReference" => or_that_of("dataObjectRef"),
            "dataStoreReference" => or_that_of("dataStoreRef"),
            _ => own,
        }
    }

    fn kind(&self, element: &Element) -> Option<Kind> {
        let data = |role, of: &Element| Kind::Data { role, collection: is_set(of, "isCollection") };
        Some(match &*element.name {
            "process" => Kind::Process,
            "participant" => self.pool(element),
            "lane" => Kind::Lane,
            "dataObject" => data(Data::Object, element),
            "dataObjectReference" => {
                data(Data::Object, self.referred(element, "dataObjectRef").unwrap_or(element))
            }
            "dataInput" => data(Data::Input, element),
            "dataOutput" => data(Data::Output, element),
            "dataStoreReference" => Kind::Store,
            "textAnnotation" => Kind::Annotation,
            "group" => Kind::Group,
            tag => {
                let parallel = element.attribute("eventGatewayType") == Some("Parallel");
                let gateway = tags::gateway(tag, is_set(element, "instantiate"), parallel);
                return (gateway.map(Kind::Gateway))
                    .or_else(|| self.event(element).map(Kind::Event))
                    .or_else(|| self.activity(element).map(Kind::Activity));
            }
        })
    }

    fn pool(&self, element: &Element) -> Kind {
        let process = self.ids.shapes.find(element.attribute("processRef"));
        let most = child(element, "participantMultiplicity").and_then(|it| it.attribute("maximum"));
        Kind::Pool {
            process: process.filter(|it| self.notation.shapes[*it].kind == Kind::Process),
            multiple: most.is_some_and(|most| !matches!(most, "0" | "1")),
        }
    }

    fn activity(&self, element: &Element) -> Option<Activity> {
        let kind = tags::activity(&element.name, is_set(element, "triggeredByEvent"))?;
        let global = self
            .referred(element, "calledElement")
            .filter(|called| kind == ActivityKind::Call && called.name.starts_with("global"));
        let kind = global.map_or(kind, |_| ActivityKind::GlobalCall);
        let repeat = match child(element, "multiInstanceLoopCharacteristics") {
            Some(marker) if is_set(marker, "isSequential") => Some(Repeat::Sequential),
            Some(_) => Some(Repeat::Parallel),
            None => child(element, "standardLoopCharacteristics").map(|_| Repeat::Loop),
        };
        let task = tags::task(&global.unwrap_or(element).name);
        Some(Activity {
            kind,
            task,
            repeat,
            for_compensation: is_set(element, "isForCompensation"),
        })
    }

    fn event(&self, element: &Element) -> Option<Event> {
        let position = tags::position(&element.name)?;
        let symbols = element.children.iter().filter_map(|child| {
            let shared = child.is(BPMN, "eventDefinitionRef");
            tags::symbol(&if shared { self.elements.find(child.text())? } else { child }.name)
        });
        let symbol = Symbol::of_all(symbols, is_set(element, "parallelMultiple"));
        let interrupting = match position {
            Position::Start => flag(element, "isInterrupting"),
            Position::Boundary if symbol != Some(Symbol::Compensation) => {
                flag(element, "cancelActivity")
            }
            _ => None,
        };
        Some(Event { position, symbol, interrupting: interrupting.unwrap_or(true) })
    }

    fn find(&self, near: Option<usize>, reference: Option<&str>) -> Option<usize> {
        let nearest = near.and_then(|near| self.children.get(&near)?.find(reference));
        nearest.or_else(|| self.ids.shapes.find(reference))
    }

    fn resolve_shape(&mut self, index: usize) {
        let (element, shape) = (self.sources[index], &self.notation.shapes[index]);
        if element.name == "boundaryEvent" {
            let host = self.find(shape.parent, element.attribute("attachedToRef")).filter(|host| {
                let host = &self.notation.shapes[*host];
                matches!(host.kind, Kind::Activity(_)) && host.parent == shape.parent
            });
            self.notation.shapes[index].host = host;
        } else if shape.kind == Kind::Lane {
            for member in element.children_in(BPMN, "flowNodeRef") {
                if let Some(member) = self.ids.shapes.find(member.text()) {
                    self.notation.shapes[member].lane = Some(index);
                }
            }
        }
    }

    fn add_connection(&mut self, element: &'x Element, owner: Option<usize>) {
        let end = |name| self.find(owner, element.attribute(name));
        let data = |name| self.ids.shapes.find(child(element, name)?.text());
        let (source, target) = match &*element.name {
            "dataInputAssociation" => (data("sourceRef"), owner),
            "dataOutputAssociation" => (owner, data("targetRef")),
            _ => (end("sourceRef"), end("targetRef")),
        };
        self.ids.connections.add(element, self.notation.connections.len());
        self.notation.connections.push(Connection {
            id: element.attribute("id").unwrap_or_default().to_owned(),
            label: shortened(element.attribute("name")),
            kind: self.connection_kind(element, source),
            source,
            target,
        });
        if let Some((source, target)) = source.zip(target) {
            self.adopt(source, target);
            self.adopt(target, source);
        }
    }

    fn connection_kind(&self, element: &Element, source: Option<usize>) -> ConnectionKind {
        let default = source.and_then(|source| self.sources[source].attribute("default"));
        match &*element.name {
            "sequenceFlow" if default.is_some() && default == element.attribute("id") => {
                ConnectionKind::Default
            }
            "sequenceFlow" if child(element, "conditionExpression").is_some() => {
                ConnectionKind::Conditional
            }
            "sequenceFlow" => ConnectionKind::Sequence,
            "messageFlow" => ConnectionKind::Message,
            "association" => {
                let direction = element.attribute("associationDirection");
                let backward = direction == Some("Both");
                ConnectionKind::Association {
                    forward: backward || direction == Some("One"),
                    backward,
                }
            }
            _ => ConnectionKind::DIRECTED,
        }
    }

    /// A collaboration's annotation belongs with what it annotates.
    fn adopt(&mut self, note: usize, annotated: usize) {
        let parent = self.notation.shapes[annotated].parent.filter(|parent| *parent < note);
        let note = &mut self.notation.shapes[note];
        if note.kind == Kind::Annotation {
            note.parent = note.parent.or(parent);
        }
    }
}
