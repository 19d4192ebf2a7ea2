//! Item definitions, and the `typeRef` attributes that name them.

use std::collections::HashMap;

use thresher_data_plane::Name;
use thresher_expression::term::{FeelType, TypeDefinition};
use thresher_xml::{Element as Tag, quote};

use super::file::{File, child, children};
use crate::Dialect;
use crate::graph::Declared;

/// The types of all files that are read together.
#[derive(Default)]
pub(super) struct Types {
    pub(super) definitions: Vec<TypeDefinition>,
    /// For a definition of a function, the type of its result.
    results: HashMap<usize, Declared>,
}

/// The names of XML Schema and of DMN 1.1 for FEEL's types.
const ALIASES: [(&str, FeelType); 9] = [
    ("dateTime", FeelType::DateAndTime),
    ("dayTimeDuration", FeelType::DaysAndTimeDuration),
    ("yearMonthDuration", FeelType::YearsAndMonthsDuration),
    ("decimal", FeelType::Number),
    ("double", FeelType::Number),
    ("integer", FeelType::Number),
    ("long", FeelType::Number),
    ("duration", FeelType::Any),
    ("any", FeelType::Any),
];

pub(super) fn compile(files: &mut [File<'_>]) -> Types {
    let mut types = Types::default();
    let mut defined: Vec<Vec<(&Tag, usize)>> = Vec::new();
    for file in files.iter() {
        let any = || TypeDefinition { base: FeelType::Any, allowed: None };
        defined
            .push(children(file.root, "itemDefinition").map(|it| (it, types.add(any()))).collect());
    }
    for (index, file) in files.iter_mut().enumerate() {
        for (name, alias) in ALIASES {
            file.scope.declare_type(Name::new_static(name), alias);
        }
        for (prefix, source) in file.imports.iter().cloned().chain([(None, index)]) {
            for (tag, definition) in &defined[source] {
                let name = tag.attribute("name").unwrap_or_default();
                let name = prefix.as_ref().map_or(name.into(), |it| format!("{it}.{name}").into());
                file.scope.declare_type(name, FeelType::Defined(*definition));
            }
        }
    }
    for (file, defined) in files.iter().zip(&defined) {
        for &(tag, index) in defined {
            types.definitions[index] = file.about(tag, || types.define(file, tag)).0;
            if let Some(function) = child(tag, "functionItem") {
                let result = file.named_type(function, function.attribute("outputTypeRef"));
                types.results.insert(index, result);
            }
        }
    }
    for (file, defined) in files.iter().zip(&defined) {
        for &(tag, _) in defined.iter().filter(|(_, index)| types.is_endless(*index)) {
            let fault = format!(
                "the type is only another name for itself, or for one {MAX_ALIASES} names away"
            );
            file.about(tag, || file.error(tag, "type-cycle", fault, "Base it on a type of FEEL."));
        }
    }
    types
}

const MAX_ALIASES: usize = 64;

impl Types {
    fn add(&mut self, definition: TypeDefinition) -> usize {
        self.definitions.push(definition);
        self.definitions.len() - 1
    }

    /// An `itemDefinition` or an `itemComponent`.
    fn define(&mut self, file: &File<'_>, tag: &Tag) -> TypeDefinition {
        let component = |it: &Tag| {
            let definition = self.define(file, it);
            (it.attribute("name").unwrap_or_default().into(), self.narrowed(definition))
        };
        let components: Vec<_> = children(tag, "itemComponent").map(component).collect();
        let base = match child(tag, "typeRef") {
            _ if child(tag, "functionItem").is_some() => FeelType::Function,
            Some(named) if components.is_empty() => file.named_type(named, named.text()).feel_type,
            None if components.is_empty() => FeelType::Any,
            _ => FeelType::Context(components),
        };
        let tests = |name| child(tag, name).and_then(|it| file.tests(it));
        let item = self.narrowed(TypeDefinition { base, allowed: tests("allowedValues") });
        let is_list = matches!(tag.attribute("isCollection"), Some("true" | "1"));
        let base = if is_list { FeelType::List(Box::new(item)) } else { item };
        TypeDefinition { base, allowed: tests("typeConstraint") }
    }

    fn narrowed(&mut self, definition: TypeDefinition) -> FeelType {
        if definition.allowed.is_none() {
            definition.base
        } else {
            FeelType::Defined(self.add(definition))
        }
    }

    fn is_endless(&self, start: usize) -> bool {
        let base = |index: &usize| match self.definitions[*index].base {
            FeelType::Defined(next) => Some(next),
            _ => None,
        };
        std::iter::successors(Some(start), base).nth(MAX_ALIASES).is_some()
    }

    /// The type of what a function of a declared type gives.
    pub(super) fn result_of(&self, function: &Declared) -> Declared {
        let FeelType::Defined(index) = function.feel_type else { return Declared::any() };
        self.results.get(&index).cloned().unwrap_or_else(Declared::any)
    }
}

impl File<'_> {
    /// The type that an element's `typeRef` names. Camunda holds no value to one.
    pub(super) fn type_of(&self, tag: &Tag) -> Declared {
        self.named_type(tag, tag.attribute("typeRef").filter(|_| self.dialect == Dialect::Standard))
    }

    /// The type of a table's column. Modelers leave names there that mean nothing.
    pub(super) fn column_type(&self, tag: &Tag) -> Declared {
        let name = tag.attribute("typeRef").filter(|_| self.dialect == Dialect::Standard);
        name.and_then(|name| self.find_type(name)).unwrap_or_else(Declared::any)
    }

    fn find_type(&self, name: &str) -> Option<Declared> {
        // DMN 1.1 has a prefix before each name, as in `feel:string`.
        let local = name.rsplit(':').next().unwrap_or(name);
        let found = [name, local].into_iter().find_map(|it| FeelType::parse(it, &self.scope).ok());
        found.map(|feel_type| Declared { name: name.into(), feel_type })
    }

    fn named_type(&self, at: &Tag, name: Option<&str>) -> Declared {
        let Some(name) = name else { return Declared::any() };
        match self.find_type(name) {
            Some(declared) => declared,
            None => {
                let fault = format!("there is no type {}", quote(name));
                self.error(
                    at,
                    "unknown-type",
                    fault,
                    "Name a type of FEEL, or an item definition.",
                );
                Declared::any()
            }
        }
    }
}
