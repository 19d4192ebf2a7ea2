//! Reports what no reader has taken, and ids that are used twice.

use thresher_xml::{Attribute, Element, quote};

use crate::BPMN;
use crate::Effect;
use crate::cursor::{Place, Tag, is_node};
use crate::dialect::{self, thresher};
use crate::standard::marker;

/// BPMN elements that have no bearing on execution, with all that is in them.
const DESCRIPTIVE: &[&str] = &[
    "association",
    "auditing",
    "categoryValueRef",
    "dataState",
    "documentation",
    "group",
    "incoming",
    "inputSetRefs",
    "laneSet",
    "monitoring",
    "outgoing",
    "outputSetRefs",
    "supportedInterfaceRef",
    "supports",
    "textAnnotation",
];

/// BPMN elements that matter only through what they hold, or where something names them.
const PASSIVE: &[&str] = &[
    "dataInputRefs",
    "dataObjectReference",
    "dataOutputRefs",
    "extensionElements",
    "inputSet",
    "operationRef",
    "outputSet",
];

/// What a process or a sub-process may hold beside its flow elements, and is not kept.
const BESIDE_A_BODY: &[&str] = &[
    "completionCondition",
    "correlationSubscription",
    "humanPerformer",
    "ioBinding",
    "ioSpecification",
    "performer",
    "potentialOwner",
    "resourceRole",
];

/// BPMN attributes that have no bearing on execution, or that matter only where they are followed.
const DESCRIPTIVE_ATTRIBUTES: &[&str] = &[
    "correlationKeyRef",
    "correlationPropertyRef",
    "dataObjectRef",
    "definitionalCollaborationRef",
    "evaluatesToTypeRef",
    "gatewayDirection",
    "id",
    "isClosed",
    "isCollection",
    "isImmediate",
    "itemSubjectRef",
    "method",
    "name",
    "processType",
];

/// Vendors' attributes that only their modelers use, by how they start.
const MODELER_ATTRIBUTES: &[&str] = &["diagramRelationId", "modelerTemplate"];

/// Everything in a process that was not read.
pub(crate) fn in_process(tag: Tag<'_>) {
    let tag = marker::cited(tag);
    attributes(tag, true);
    for child in tag.contents() {
        let standard = child.element.namespace == BPMN;
        if standard && DESCRIPTIVE.contains(&child.kind()) {
            continue;
        }
        if child.file().was_read(&child.span()) || (standard && PASSIVE.contains(&child.kind())) {
            in_process(child);
        } else if standard {
            standard_element(child);
        } else {
            extension_element(child);
        }
    }
}

/// The extensions that were not read on and in a shared definition or the root. BPMN's own
/// elements there do nothing until a process names them.
pub(crate) fn outside_processes(tag: Tag<'_>) {
    attributes(tag, false);
    for child in tag.contents().filter(|child| !child.element.is(BPMN, "process")) {
        if child.element.is(BPMN, "choreography") {
            ignored(child, Effect::Harmless, "Only processes are run.");
        } else if child.element.namespace == BPMN || child.file().was_read(&child.span()) {
            outside_processes(child);
        } else {
            extension_element(child);
        }
    }
}

/// Names that our own namespace does not have, on and in an element.
pub(crate) fn unknown_extensions(tag: Tag<'_>) {
    let Element { namespace, name, span, attributes, .. } = tag.element;
    let attributes = attributes.iter().map(|it| (&it.namespace, &it.name, &it.span));
    for (namespace, name, span) in attributes.chain([(namespace, name, span)]) {
        if thresher::is_unknown(namespace, name) {
            tag.file().mark_read(span);
            thresher::refuse_unknown(tag, name, span.clone());
        }
    }
    tag.contents().for_each(unknown_extensions);
}

pub(crate) fn duplicate_ids(tag: Tag<'_>) {
    let tag = marker::cited(tag);
    if let Some(twin) = tag.twin() {
        let fault =
            format!("has the duplicate id {}, which a `<{}>` has too", quote(&tag.id()), twin.name);
        tag.error("duplicate-id", fault, "Give each element an id of its own.");
    }
    tag.standard_contents().filter(|it| it.kind() != "process").for_each(duplicate_ids);
}

fn standard_element(tag: Tag<'_>) {
    let element = tag.element;
    let is_empty = element.children.is_empty()
        && element.text().is_none()
        && element.attributes.iter().all(|it| it.name == "id" || !it.namespace.is_empty());
    let around = tag.parent().map_or("", Tag::kind);
    let in_body = ["process", "subProcess", "transaction", "adHocSubProcess"].contains(&around);
    if marker::section(tag).is_some() {
        let help = "Move it to a task, a sub-process or a call activity.";
        let fault = "has a loop marker, which only an activity can carry";
        marker::cited(tag).error("marker-misplaced", fault, help);
    } else if in_body && (is_node(element) || tag.kind() == "sequenceFlow") {
        // Only a body past the nesting limit leaves these unread, and that has its own error.
    } else if in_body && !BESIDE_A_BODY.contains(&tag.kind()) {
        let fault = format!("holds a `<{}>`, which is no element of a process", tag.kind());
        tag.error("unknown-element", fault, "Check its spelling, or remove it.");
    } else if !is_empty {
        ignored(tag, standard_effect(tag), advice(tag.kind()));
    }
}

fn extension_element(tag: Tag<'_>) {
    let Element { namespace, name, .. } = tag.element;
    if thresher::is_unknown(namespace, name) {
        thresher::refuse_unknown(tag, name, tag.span());
    } else if dialect::recognises(namespace) {
        ignored(tag, dialect::effect(tag, name, None), advice(name));
    }
}

/// Vendors' engines ignore the same parts of the standard.
fn standard_effect(tag: Tag<'_>) -> Effect {
    if dialect::is_vendor_file(tag.file()) { Effect::Harmless } else { Effect::Differs }
}

fn ignored(tag: Tag<'_>, effect: Effect, help: &str) {
    let written = tag.file().source.get(tag.span()).unwrap_or_default();
    let name = written.split([' ', '\t', '\r', '\n', '/', '>']).next().unwrap_or_default();
    tag.warn(
        effect,
        "ignored",
        format!("has {}, which is ignored", quote(&format!("{name}>"))),
        help,
    );
}

fn attributes(tag: Tag<'_>, standard_too: bool) {
    for attribute in tag.element.attributes.iter().filter(|it| !tag.file().was_read(&it.span)) {
        let Attribute { namespace, name, span, .. } = attribute;
        let matters = match namespace.as_str() {
            "" => standard_too && !DESCRIPTIVE_ATTRIBUTES.contains(&name.as_str()),
            other => {
                dialect::recognises(other)
                    && !MODELER_ATTRIBUTES.iter().any(|it| name.starts_with(it))
            }
        };
        let is_on = attribute.text().is_some_and(|it| it != "false" || !name.starts_with("async"));
        let is_ours = tag.element.namespace == thresher::NAMESPACE && matters;
        if is_ours || thresher::is_unknown(namespace, name) {
            thresher::refuse_unknown(tag, name, span.clone());
        } else if matters && is_on {
            let written = tag.file().source.get(span.clone()).unwrap_or_default();
            let fault = format!("has {}, which is ignored", quote(written));
            let is_extension = !namespace.is_empty() || dialect::recognises(&tag.element.namespace);
            let effect = if is_extension {
                dialect::effect(tag, name, attribute.text())
            } else {
                standard_effect(tag)
            };
            tag.about().warn(effect, "ignored", span.clone(), fault, advice(name));
        }
    }
}

fn advice(name: &str) -> &'static str {
    match name {
        _ if name.starts_with("async") || name == "exclusive" => {
            "Remove it: state is committed before any work is handed out."
        }
        _ if name.ends_with("Listener") || name.ends_with("Listeners") => {
            "No such listener runs here. Do its work in a task, or subscribe to the engine's facts."
        }
        "conditionExpression" => {
            "Remove it: a default flow, or one after a parallel or event-based gateway, has none."
        }
        _ => "Remove it, or check that the process does not depend on it.",
    }
}
