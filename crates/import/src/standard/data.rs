//! Data objects, properties and stores, and the variables that they stand for.

use std::collections::BTreeSet;

use thresher_data_plane::Name;
use thresher_model::{DataObject, FieldKind, FormField};

use super::association;
use crate::cursor::{Place, Tag, Text, is_node};
use crate::dialect::{self, DIALECTS};

/// What bpmn.io modelers make the target of an association that is only drawn.
pub(super) const PLACEHOLDER: &str = "__targetRef_placeholder";

pub(super) fn is_data(tag: Tag<'_>) -> bool {
    is_object(tag)
        || is_store(tag)
        || matches!(
            tag.kind(),
            "property" | "dataInput" | "dataOutput" | "inputDataItem" | "outputDataItem"
        )
}

pub(crate) fn is_object(tag: Tag<'_>) -> bool {
    matches!(tag.kind(), "dataObject" | "dataObjectReference")
}

fn is_store(tag: Tag<'_>) -> bool {
    matches!(tag.kind(), "dataStore" | "dataStoreReference")
}

/// The variable that a data element stands for: its name, else its id. A reference stands for
/// what it names.
pub(crate) fn variable(tag: Tag<'_>) -> Name {
    let named = match tag.kind() {
        "dataObjectReference" => (tag.attr("dataObjectRef"))
            .and_then(|it| it.resolve("a data object", |it| it.kind() == "dataObject")),
        "dataStoreReference" => (tag.attr("dataStoreRef"))
            .and_then(|it| it.resolve("a data store", |it| it.kind() == "dataStore")),
        _ => None,
    };
    named.unwrap_or(tag).name_or_id()
}

pub(super) fn held_by_process(process: Tag<'_>) -> Vec<DataObject> {
    let mut held = Vec::new();
    add_held(process, &mut held);
    let ports = association::Ports::of(process);
    let names: BTreeSet<_> = held.iter().map(|it| it.name.clone()).collect();
    let declared = distinct(ports.inputs.iter().chain(&ports.outputs).map(|it| it.name_or_id()));
    held.extend(declared.into_iter().filter(|it| !names.contains(it)).map(DataObject::new));
    held
}

/// Adds an element's data objects and properties. Several with one name are one variable.
pub(super) fn add_held(holder: Tag<'_>, held: &mut Vec<DataObject>) {
    let mut names: BTreeSet<_> = held.iter().map(|it| it.name.clone()).collect();
    for tag in holder.children("dataObject").chain(holder.children("property")) {
        let name = tag.name_or_id();
        let is_list = tag.kind() == "dataObject" && is_collection(tag);
        let mut object = if is_list { DataObject::collection(name) } else { DataObject::new(name) };
        DIALECTS.iter().for_each(|dialect| dialect.data_object(tag, &mut object));
        if object.name != PLACEHOLDER
            && !object.name.is_empty()
            && names.insert(object.name.clone())
        {
            held.push(object);
        }
    }
}

fn item_definition(tag: Tag<'_>) -> Option<Tag<'_>> {
    tag.attr("itemSubjectRef")?.target().filter(|it| it.kind() == "itemDefinition")
}

fn is_collection(tag: Tag<'_>) -> bool {
    [Some(tag), item_definition(tag)]
        .into_iter()
        .flatten()
        .any(|it| it.flag("isCollection") == Some(true))
}

/// A form field for the kind of value that a data element declares.
pub(crate) fn field(tag: Tag<'_>) -> FormField {
    let structure = item_definition(tag)
        .map_or_else(|| tag.attr("itemSubjectRef"), |it| it.attr("structureRef"));
    let structure = structure.filter(|_| !is_collection(tag));
    field_of_type(tag.name_or_id(), structure.map_or("", Text::unprefixed))
}

/// A form field for a type of XML Schema, of Java or of a vendor's forms.
pub(crate) fn field_of_type(name: Name, type_name: &str) -> FormField {
    let (kind, whole) =
        match type_name.trim_start_matches("java.lang.").to_ascii_lowercase().as_str() {
            "string" => (FieldKind::Text, false),
            "int" | "integer" | "long" | "short" => (FieldKind::Number, true),
            "double" | "float" | "decimal" | "number" => (FieldKind::Number, false),
            "boolean" => (FieldKind::Boolean, false),
            "date" | "datetime" => (FieldKind::Date, false),
            _ => (FieldKind::Any, false),
        };
    let mut field = FormField::new(name, kind);
    field.rules.whole = whole;
    field
}

/// The stores that a process uses. Vendors' engines only draw stores, so in their files one that
/// no association copies from or to must not capture a variable of the same name.
pub(super) fn stores(process: Tag<'_>) -> Vec<Name> {
    let mut found = Vec::new();
    collect_stores(process, &mut found);
    distinct(found)
}

fn collect_stores(tag: Tag<'_>, found: &mut Vec<Name>) {
    for child in tag.standard_contents() {
        match child.kind() {
            _ if is_node(child.element) => collect_stores(child, found),
            "dataStoreReference" => {
                let is_declared =
                    child.read().attr("dataStoreRef").and_then(Text::target).is_some();
                if is_declared && !dialect::is_vendor_file(child.file()) {
                    found.push(variable(child));
                }
            }
            "dataInputAssociation" | "dataOutputAssociation" if association::copies(child) => {
                let ends = child.children("sourceRef").chain(child.children("targetRef"));
                found.extend(
                    ends.filter_map(|it| it.text()?.target())
                        .filter(|it| is_store(*it))
                        .map(variable),
                );
            }
            _ => {}
        }
    }
}

/// Without repeats, in their first order.
pub(super) fn distinct(names: impl IntoIterator<Item = Name>) -> Vec<Name> {
    let mut seen = BTreeSet::new();
    names.into_iter().filter(|name| seen.insert(name.clone())).collect()
}
