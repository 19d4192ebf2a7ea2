//! Standard loops and multi-instance markers.

use thresher_data_plane::Name;
use thresher_expression::Expression;
use thresher_model::{Formula, Loop, Marker, MultiInstance, Results};
use thresher_xml::quote;

use super::association::Ports;
use super::{behavior, data};
use crate::Effect;
use crate::cursor::Vendor;
use crate::cursor::{Place, Tag, Text};
use crate::dialect::{self, DIALECTS};

const COLLECTION: &str = "a data object, a reference to one, or the activity's own input or \
                          output with an association to one";

/// The section of the standard that defines it, if it is a marker.
pub(crate) fn section(tag: Tag<'_>) -> Option<&'static str> {
    match tag.kind() {
        "standardLoopCharacteristics" => Some("13.3.6"),
        "multiInstanceLoopCharacteristics" => Some("13.3.7"),
        _ => None,
    }
}

/// Makes errors in a marker cite its section.
pub(crate) fn cited(tag: Tag<'_>) -> Tag<'_> {
    section(tag).map_or(tag, |section| tag.citing(section))
}

/// An activity's marker, and a second one for the model to refuse.
pub(super) fn read<'x>(activity: Tag<'x>, ports: &mut Ports<'x>) -> Vec<Marker> {
    let markers = activity.standard_contents().filter(|it| section(*it).is_some());
    let read = |tag: Tag<'x>| match tag.kind() {
        "standardLoopCharacteristics" => Marker::Loop(standard_loop(tag)),
        _ => Marker::MultiInstance(multi_instance(tag, ports)),
    };
    let markers: Vec<_> = markers.map(|it| cited(it).read()).collect();
    markers.into_iter().take(2).map(read).collect()
}

fn standard_loop(tag: Tag<'_>) -> Loop {
    let mut marker = Loop::default();
    marker.condition = tag.child_text("loopCondition").map(Text::expression);
    marker.test_before = tag.flag("testBefore").unwrap_or(false);
    marker.maximum = tag.attr("loopMaximum").and_then(|it| it.parsed("an integer"));
    marker.results = DIALECTS.iter().flat_map(|dialect| dialect.results(tag)).collect();
    marker
}

fn multi_instance<'x>(tag: Tag<'x>, ports: &mut Ports<'x>) -> MultiInstance {
    let mut marker = MultiInstance::default();
    marker.sequential = tag.flag("isSequential").unwrap_or(false);
    marker.cardinality = tag.child_text("loopCardinality").map(Text::expression);
    marker.collection = tag.child_text("loopDataInputRef").map(|it| input(it, ports));
    marker.item = item(tag, "inputDataItem").map(|(_, name)| name);
    marker.completion = tag.child_text("completionCondition").map(Text::expression);
    marker.behavior = behavior::read(tag);
    marker.results.extend(output_pair(tag, ports));
    for dialect in DIALECTS {
        dialect.multi_instance(tag, &mut marker);
        marker.results.extend(dialect.results(tag));
    }
    if dialect::is_vendor_file(tag.file()) {
        marker.item_optional = true;
        let unfed = marker.collection.is_none() && marker.cardinality.is_some();
        if let Some(item) = marker.item.take_if(|_| unfed) {
            let fault =
                format!("has the item {} but no collection, so it is never set", quote(&item));
            tag.warn(Effect::Harmless, "ignored", fault, "Add a collection, or remove the item.");
        }
    }
    marker
}

/// An item with neither a name nor an id counts as absent.
fn item<'x>(marker: Tag<'x>, kind: &'static str) -> Option<(Tag<'x>, Name)> {
    let tag = marker.child(kind)?;
    if let Some(declared) = tag.attr("itemSubjectRef") {
        declared.ignore(
            Effect::Harmless,
            "Remove it: an item is only a name, and holds whatever it is given.",
        );
    }
    Some((tag, tag.name_or_id())).filter(|(_, name)| !name.is_empty())
}

/// In a vendor's file, a reference that names no data is itself a variable's name.
fn names_variable(reference: Text<'_>) -> bool {
    dialect::is_vendor_file(reference.file()) && !reference.target().is_some_and(data::is_data)
}

/// One that is at fault stands for itself, so that the other checks go on.
fn object(reference: Text<'_>) -> Name {
    let object =
        (!names_variable(reference)).then(|| reference.resolve(COLLECTION, data::is_object));
    object.flatten().map_or_else(|| reference.to_name(), data::variable)
}

fn input<'x>(reference: Text<'x>, ports: &mut Ports<'x>) -> Formula {
    if reference.is_marked() && names_variable(reference) {
        return reference.template();
    }
    match reference.target().and_then(|own| ports.take_input(own)) {
        Some((_, Some(transformation))) => transformation.expression(),
        Some((Some(source), None)) => Expression::variable(object(source)).into(),
        _ => Expression::variable(object(reference)).into(),
    }
}

/// Whether an output collection with no item gets a map of each iteration's own variables.
pub(crate) fn gathers_locals(marker: Tag<'_>) -> bool {
    marker.recent().is_some()
        && dialect::vendor(marker.file()) == Vendor::Activiti
        && marker.child_text("loopDataOutputRef").is_some()
        && marker.child("outputDataItem").is_none_or(|item| item.name_or_id().is_empty())
}

fn output_pair<'x>(marker: Tag<'x>, ports: &mut Ports<'x>) -> Option<Results> {
    let lenient = dialect::is_vendor_file(marker.file());
    match (marker.child_text("loopDataOutputRef"), item(marker, "outputDataItem")) {
        (None, None) => None,
        (None, Some((tag, name))) => {
            let fault = format!("has the output item {}, but no output collection", quote(&name));
            let help = "Add a loopDataOutputRef, or remove the outputDataItem.";
            if lenient {
                tag.warn(Effect::Harmless, "ignored", fault, help);
            } else {
                tag.error("collection-missing", fault, help);
            }
            None
        }
        (Some(reference), None) if gathers_locals(marker) => Some(Results::array_of(
            object(reference),
            Vec::new(),
            Some(Expression::local_variables().into()),
        )),
        (Some(reference), None) if lenient => {
            reference.ignore(
                Effect::Differs,
                "Add an outputDataItem, under whose name each iteration writes its result.",
            );
            None
        }
        (Some(reference), item) => {
            let associated = reference.target().and_then(|own| ports.take_output(own));
            let items = item.into_iter().map(|(_, name)| name).collect();
            Some(Results::array_of(object(associated.unwrap_or(reference)), items, None))
        }
    }
}
