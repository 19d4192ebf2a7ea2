//! Finds the place in the file that a problem of the model is about.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use thresher_data_plane::Name;
use thresher_model::{Problem, reserved};
use thresher_xml::Element;

use crate::Diagnostic;
use crate::cursor::{Tag, is_node};

/// Where a dialect writes what the model calls by its standard name.
const SPELLINGS: &[(&str, &[&str])] = &[
    ("loopDataInputRef", &["collection", "inputCollection"]),
    ("inputDataItem", &["elementVariable", "inputElement"]),
    ("loopDataOutputRef", &["outputCollection", "resultArray", "resultMap", "variableAggregation"]),
    ("outputDataItem", &["outputElement", "item"]),
    ("calledElement", &["processId"]),
    ("topic", &["type"]),
];

/// How much of an element is searched; beyond it a problem points at the start tag.
const SEARCHED_ELEMENTS: usize = 500;

/// The problems of a process as diagnostics, less those that only follow from an earlier error.
pub(crate) fn locate(
    process: Tag<'_>,
    problems: &[Problem],
    earlier: &[Diagnostic],
) -> Vec<Diagnostic> {
    let mut elements = BTreeMap::new();
    collect(process, &mut elements);
    let faulty: BTreeSet<_> =
        earlier.iter().filter(|it| it.is_error()).filter_map(|it| it.element.as_deref()).collect();
    let follows = |problem: &&Problem| match problem.code {
        "duplicate-id" => true,
        "constant-needed" | "trigger-missing" | "event-gateway-target" => {
            faulty.contains(problem.element.as_str())
        }
        _ => false,
    };
    let diagnostic = |problem: &Problem| {
        let element = elements.get(&problem.element).copied().unwrap_or(process.element);
        let (span, message) = match (find(element, problem), problem.part) {
            (Some(found), Some(part)) if is_spelling(part, found.name) => {
                (found.span.clone(), problem.message.replace(part, found.name))
            }
            (found, _) => {
                (found.map_or(&element.span, |it| it.span).clone(), problem.message.clone())
            }
        };
        let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
        let located = Diagnostic::error(problem.code, span, message, &problem.help);
        located.about(Some(&problem.element), crate::Severity::Error)
    };
    let mut seen = BTreeSet::new();
    problems.iter().filter(|it| !follows(it) && seen.insert(&it.message)).map(diagnostic).collect()
}

fn collect<'x>(tag: Tag<'x>, elements: &mut BTreeMap<Name, &'x Element>) {
    elements.entry(tag.id()).or_insert(tag.element);
    tag.contents().filter(|it| has_own_problems(it.element)).for_each(|it| collect(it, elements));
}

fn has_own_problems(element: &Element) -> bool {
    is_node(element) || element.name == "sequenceFlow"
}

fn is_spelling(part: &str, name: &str) -> bool {
    SPELLINGS.iter().any(|(standard, others)| *standard == part && others.contains(&name))
}

/// An attribute or a child.
#[derive(Clone, Copy)]
struct Part<'x> {
    name: &'x str,
    value: Option<&'x str>,
    span: &'x Range<usize>,
}

fn find<'x>(element: &'x Element, problem: &Problem) -> Option<Part<'x>> {
    let wanted = problem.part?;
    let parts = parts(element);
    if problem.code == "marker-repeated" {
        return parts.into_iter().rfind(|it| it.name.ends_with("LoopCharacteristics"));
    }
    let is_named = |it: &&Part<'_>| it.name == wanted || is_spelling(wanted, it.name);
    let quotes: Vec<_> = problem.message.split('`').skip(1).step_by(2).collect();
    let is_quoted = |it: &&Part<'_>| it.value.is_some_and(|it| quotes.contains(&it));
    let is_reserved = |it: &&Part<'_>| it.value.is_some_and(reserved::is_reserved);
    let mut quoted = parts.iter().filter(is_quoted);
    (quoted.clone().find(is_named))
        .or_else(|| quoted.find(is_reserved))
        .or_else(|| parts.iter().find(is_named))
        .copied()
}

fn parts(element: &Element) -> Vec<Part<'_>> {
    let own = element.children.iter().take(SEARCHED_ELEMENTS).filter(|it| !has_own_problems(it));
    let inside = own.flat_map(Element::descendants).take(SEARCHED_ELEMENTS);
    let mut parts = Vec::new();
    for it in std::iter::once(element).chain(inside) {
        parts.push(Part { name: &it.name, value: it.text(), span: &it.span });
        let attributes = it.attributes.iter().take(SEARCHED_ELEMENTS);
        parts.extend(attributes.map(|it| Part {
            name: &it.name,
            value: it.text(),
            span: &it.span,
        }));
    }
    parts
}
