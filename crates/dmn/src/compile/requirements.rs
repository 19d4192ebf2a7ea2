//! Elements, each compiled after those that it requires.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use thresher_data_plane::Name;
use thresher_expression::term::{Form, Term};
use thresher_xml::{Element as Tag, quote};

use super::boxed::expressions;
use super::file::{File, ZEEBE, camunda_attribute, child, children};
use super::types::Types;
use crate::graph::{Declared, Element, Logic, Requirement, Service};
use crate::{Dialect, MAX_REQUIREMENT_DEPTH};

pub(super) struct Linker<'a, 'x> {
    files: &'a [File<'x>],
    types: &'a Types,
    /// By file and offset. `None` while the element is being compiled.
    compiled: HashMap<(usize, usize), Option<Arc<Element>>>,
    /// How many are being compiled.
    depth: usize,
}

/// The requirements of an element, and the first reason why one is missing.
#[derive(Default)]
struct Links {
    found: Vec<Requirement>,
    fault: Option<String>,
}

impl<'a, 'x> Linker<'a, 'x> {
    pub(super) fn new(files: &'a [File<'x>], types: &'a Types) -> Self {
        Self { files, types, compiled: HashMap::new(), depth: 0 }
    }

    /// Compiles every element of a file, and gives its decisions and services.
    pub(super) fn decisions_of(&mut self, index: usize) -> Vec<Arc<Element>> {
        let file = &self.files[index];
        let all = file.elements().filter_map(|tag| Some((tag, self.element(index, tag)?)));
        let decisions: Vec<_> =
            all.filter(|(tag, _)| tag.name.starts_with("decision")).map(|(_, it)| it).collect();
        if file.elements().next().is_none() && child(file.root, "itemDefinition").is_none() {
            file.warn(file.root, "no-decision", "the file holds no decision", "Add one.");
        }
        decisions
    }

    /// `None` for one that requires itself, or lies too deep.
    fn element(&mut self, file: usize, tag: &'x Tag) -> Option<Arc<Element>> {
        let place = (file, tag.span.start);
        if let Some(known) = self.compiled.get(&place) {
            return known.clone();
        }
        (self.depth <= MAX_REQUIREMENT_DEPTH).then_some(())?;
        let key = self.compiled.len();
        self.compiled.insert(place, None);
        self.depth += 1;
        let element = Arc::new(self.compile(file, tag, key));
        self.depth -= 1;
        self.compiled.insert(place, Some(element.clone()));
        Some(element)
    }

    /// Follows the `href` of each reference.
    fn follow(
        &mut self,
        index: usize,
        owner: &'x Tag,
        references: impl Iterator<Item = &'x Tag>,
    ) -> Links {
        let (files, mut links) = (self.files, Links::default());
        let file = &files[index];
        for reference in references {
            let href = reference.attribute("href").unwrap_or_default();
            let (namespace, id) = href.rsplit_once('#').unwrap_or(("", href));
            let import = match namespace {
                own if own.is_empty() || own == file.namespace() => Some((None, index)),
                other => {
                    file.imports.iter().find(|(_, it)| files[*it].namespace() == other).cloned()
                }
            };
            let target = import.and_then(|(name, at)| Some((name, at, *files[at].by_id.get(id)?)));
            let (code, fault, help) = match target {
                // A knowledge model may call itself.
                Some((.., tag))
                    if std::ptr::eq(tag, owner) && tag.name == "businessKnowledgeModel" =>
                {
                    continue;
                }
                Some((import, at, tag)) => match self.element(at, tag) {
                    Some(element) if element.height < MAX_REQUIREMENT_DEPTH => {
                        links.found.push(Requirement { import, element });
                        continue;
                    }
                    None if self.compiled.contains_key(&(at, tag.span.start)) => (
                        "requirement-cycle",
                        "requires it in turn".to_owned(),
                        "Remove a requirement of the cycle.",
                    ),
                    _ => (
                        "requirements-too-deep",
                        format!("makes a chain longer than the limit of {MAX_REQUIREMENT_DEPTH}"),
                        "Combine some of the decisions.",
                    ),
                },
                None => (
                    "dangling-reference",
                    "is not there".to_owned(),
                    "Correct the reference, or give the file that has it.",
                ),
            };
            let fault = format!("the required {} {fault}", quote(href));
            let (_, message) = file.about(owner, || file.error(reference, code, fault, help));
            links.fault = links.fault.or(message);
        }
        links
    }

    fn compile(&mut self, index: usize, tag: &'x Tag, key: usize) -> Element {
        let file = &self.files[index];
        let is_service = tag.name == "decisionService";
        let requirements =
            children(tag, "informationRequirement").chain(children(tag, "knowledgeRequirement"));
        let references =
            requirements.flat_map(|it| &it.children).filter(|it| it.name.starts_with("required"));
        let [mut links, inputs, outputs] = [
            self.follow(index, tag, references),
            self.follow(
                index,
                tag,
                children(tag, "inputData").chain(children(tag, "inputDecision")),
            ),
            self.follow(index, tag, children(tag, "outputDecision")),
        ];
        if file.dialect != Dialect::Standard {
            // Camunda only draws input data, and reads variables by the names in expressions.
            links.found.retain(|it| !matches!(it.element.logic, Logic::Input));
        }
        let all = [&links, &inputs, &outputs];
        let height = all.iter().flat_map(|it| &it.found).map(|it| it.element.height + 1).max();
        let unlinked = all.iter().find_map(|it| it.fault.clone());
        let (id, name) = (tag.attribute("id"), tag.attribute("name"));
        let variable = child(tag, "variable");
        let variable_name = match variable.and_then(|it| it.attribute("name")) {
            _ if file.dialect == Dialect::Standard => name.or(id),
            None if file.dialect == Dialect::Camunda8 => id.or(name),
            own => own.or(name).or(id),
        };
        let variable_name = Name::from(variable_name.unwrap_or_default());
        let ((logic, declared), fault) = file.about(tag, || {
            if id.or(name).is_none() {
                file.name_of(tag, "name");
            }
            let declared = variable.map_or_else(Declared::any, |it| file.type_of(it));
            let result = self.types.result_of(&declared);
            file.scope.within(|| {
                for Requirement { import, element } in &links.found {
                    file.scope.declare(import.as_ref().unwrap_or(&element.variable));
                }
                match &*tag.name {
                    "inputData" => (Logic::Input, declared),
                    "decision" => (decision_logic(file, tag, &links.found), declared),
                    _ if is_service => {
                        (service(inputs.found, outputs.found, result), Declared::any())
                    }
                    _ => (knowledge(file, tag, &variable_name, result), Declared::any()),
                }
            })
        });
        let zeebe =
            children(tag, "extensionElements").flat_map(|it| it.children_in(ZEEBE, "versionTag"));
        let version_tag = zeebe
            .filter_map(|it| it.attribute("value"))
            .chain(camunda_attribute(tag, "versionTag"))
            .next();
        Element {
            key,
            dialect: file.dialect,
            is_decision: tag.name == "decision",
            id: id.or(name).unwrap_or_default().into(),
            name: name.or(id).unwrap_or_default().into(),
            variable: variable_name,
            version_tag: version_tag.map(Name::from),
            declared,
            requirements: links.found,
            logic: unlinked.or(fault).map_or(logic, Logic::Broken),
            height: height.unwrap_or(0),
        }
    }
}

fn decision_logic(file: &File<'_>, tag: &Tag, requirements: &[Requirement]) -> Logic {
    let Some(expression) = expressions(tag).next() else {
        let help = "Add a table or an expression, or give its value as an input.";
        file.warn(tag, "no-logic", "there is no logic", help);
        return Logic::External;
    };
    if expression.name != "decisionTable" {
        let term = file.expression(expression);
        check_names(file, expression, &[&term], requirements);
        return Logic::Term(term);
    }
    let table = file.table(expression);
    check_names(file, expression, &table.terms(), requirements);
    Logic::Table(Arc::new(table))
}

/// Warns of a name that is an element of the file, and that a decision reads without requiring it.
/// Such a decision would not be evaluated, and would read as null.
fn check_names(file: &File<'_>, at: &Tag, terms: &[&Term], requirements: &[Requirement]) {
    let required: HashSet<_> = requirements.iter().map(|it| &it.element.variable).collect();
    let names: HashSet<_> = terms.iter().flat_map(|term| term.free_names()).collect();
    let mut missing: Vec<_> = names
        .iter()
        .filter(|name| !required.contains(name) && file.decisions.contains(name.as_str()))
        .collect();
    missing.sort();
    for name in missing.into_iter().filter(|_| file.dialect == Dialect::Standard) {
        let fault =
            format!("{} is read, but the decision of that name is not required", quote(name));
        file.warn(at, "unrequired-decision", fault, "Add the requirement.");
    }
}

fn knowledge(file: &File<'_>, tag: &Tag, name: &Name, result: Declared) -> Logic {
    match child(tag, "encapsulatedLogic") {
        Some(logic) => Logic::Term(file.function(logic, Some(name.clone()), result.feel_type)),
        None => Logic::External,
    }
}

fn service(inputs: Vec<Requirement>, outputs: Vec<Requirement>, result: Declared) -> Logic {
    let parameter =
        |it: &Requirement| (it.element.variable.clone(), it.element.declared.feel_type.clone());
    let parameters = inputs.iter().map(parameter).collect();
    let input = |it: Requirement| (it.element.clone(), Term::variable(it.element.variable.clone()));
    let body = Arc::new(Service {
        inputs: inputs.into_iter().map(input).collect(),
        outputs: outputs.into_iter().map(|it| it.element).collect(),
        result,
    });
    Logic::Service { as_function: Term::function(None, parameters, Term::form(body.clone())), body }
}
