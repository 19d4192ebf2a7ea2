//! Data inputs and outputs, and the associations that copy values to and from them.

use std::collections::BTreeSet;

use thresher_data_plane::Name;
use thresher_expression::Expression;
use thresher_model::{DataObject, Formula, Io, Mapping, reserved};
use thresher_xml::quote;

use super::data;
use crate::Effect;
use crate::cursor::{Place, Tag, Text};
use crate::dialect::{self, copy};

/// An element's data inputs and outputs, and its associations, less those that a marker has taken.
pub(super) struct Ports<'x> {
    pub(super) inputs: Vec<Tag<'x>>,
    pub(super) outputs: Vec<Tag<'x>>,
    incoming: Vec<Tag<'x>>,
    outgoing: Vec<Tag<'x>>,
    /// The ids of the inputs and outputs that may be absent.
    optional: BTreeSet<Name>,
}

impl<'x> Ports<'x> {
    pub(super) fn of(tag: Tag<'x>) -> Self {
        let holder = tag.child("ioSpecification").unwrap_or(tag);
        let mut ports = Self {
            inputs: holder.children("dataInput").collect(),
            outputs: holder.children("dataOutput").collect(),
            incoming: tag.children("dataInputAssociation").collect(),
            outgoing: tag.children("dataOutputAssociation").collect(),
            optional: BTreeSet::new(),
        };
        ports.add_optional(
            holder,
            "inputSet",
            "dataInputRefs",
            ["optionalInputRefs", "whileExecutingInputRefs"],
        );
        ports.add_optional(
            holder,
            "outputSet",
            "dataOutputRefs",
            ["optionalOutputRefs", "whileExecutingOutputRefs"],
        );
        // A call's associations may name the outputs of what it calls.
        let mut known: BTreeSet<_> = ports.outputs.iter().map(|it| it.span().start).collect();
        let sources = ports.outgoing.iter().flat_map(|it| sources(*it)).filter_map(Text::target);
        ports.outputs.extend(
            sources.filter(|it| it.kind() == "dataOutput" && known.insert(it.span().start)),
        );
        ports
    }

    /// Any one set is enough, so a member is needed only where every set needs it.
    fn add_optional(
        &mut self,
        holder: Tag<'x>,
        set: &'static str,
        member: &'static str,
        lax: [&'static str; 2],
    ) {
        let ids = |set: Tag<'x>, list| {
            set.children(list).filter_map(|it| Some(it.text()?.target()?.id()))
        };
        let sets: Vec<_> = holder.children(set).collect();
        let mut members: Vec<_> =
            sets.iter().flat_map(|set| data::distinct(ids(*set, member))).collect();
        members.sort();
        let not_in_all = members.chunk_by(Name::eq).filter(|same| same.len() < sets.len());
        self.optional.extend(not_in_all.map(|same| same[0].clone()));
        self.optional
            .extend(sets.iter().flat_map(|set| lax.into_iter().flat_map(|list| ids(*set, list))));
    }

    pub(super) fn is_optional(&self, port: Tag<'_>) -> bool {
        self.optional.contains(&port.id())
    }

    /// Takes one of its own inputs, and gives what is associated with it.
    pub(super) fn take_input(
        &mut self,
        input: Tag<'x>,
    ) -> Option<(Option<Text<'x>>, Option<Text<'x>>)> {
        let index = self.inputs.iter().position(|it| it.is(input))?;
        let association = take_naming(&mut self.incoming, "targetRef", input)?;
        self.inputs.remove(index);
        Some((sources(association).next(), association.child_text("transformation")))
    }

    /// Takes one of its own outputs, and gives the reference to where it goes.
    pub(super) fn take_output(&mut self, output: Tag<'x>) -> Option<Text<'x>> {
        let index = self.outputs.iter().position(|it| it.is(output))?;
        let association = take_naming(&mut self.outgoing, "sourceRef", output)?;
        self.outputs.remove(index);
        association.child_text("targetRef")
    }
}

fn take_naming<'x>(
    associations: &mut Vec<Tag<'x>>,
    end: &'static str,
    port: Tag<'x>,
) -> Option<Tag<'x>> {
    let names_port =
        |it: &Tag<'x>| it.child_text(end).and_then(Text::target).is_some_and(|it| it.is(port));
    Some(associations.remove(associations.iter().position(names_port)?))
}

fn sources(association: Tag<'_>) -> impl Iterator<Item = Text<'_>> {
    association.children("sourceRef").filter_map(Tag::text)
}

pub(super) fn io(tag: Tag<'_>, ports: &Ports<'_>) -> Io {
    let mut io = Io::default();
    // Vendors' engines do not run associations, so none of them may stop a file that ran there.
    let lenient = dialect::is_vendor_file(tag.file());
    let mut associated = BTreeSet::new();
    for association in ports.incoming.iter().filter_map(|it| Association::read(*it)) {
        let optional = lenient || ports.is_optional(association.target);
        io.inputs.extend(association.mappings(optional, optional));
    }
    for association in ports.outgoing.iter().filter_map(|it| Association::read(*it)) {
        let optional = lenient || association.sources.iter().any(|it| ports.is_optional(*it));
        io.outputs.extend(association.mappings(true, optional));
        associated.extend(association.sources.iter().map(|it| it.span().start));
    }
    let (held, free): (Vec<Tag<'_>>, Vec<_>) =
        ports.outputs.iter().partition(|it| associated.contains(&it.span().start));
    hold_outputs(&held, &mut io);
    release_outputs(&free, &mut io);
    io
}

/// An associated output stays in the frame. One that is named like a variable that gets it needs
/// no holding, which would hide that variable from the task.
fn hold_outputs(outputs: &[Tag<'_>], io: &mut Io) {
    let onto_itself =
        |it: &&Mapping| it.path.is_empty() && it.source.as_variable() == Some(&it.target);
    let same: BTreeSet<_> = io.outputs.iter().filter(onto_itself).map(|it| &it.target).collect();
    let names = outputs.iter().map(|it| it.name_or_id()).filter(|name| !same.contains(name));
    io.data = data::distinct(names).into_iter().map(DataObject::new).collect();
}

/// An output with no association is written outward under its own name.
fn release_outputs(outputs: &[Tag<'_>], io: &mut Io) {
    let inputs: BTreeSet<_> = io.inputs.iter().map(|it| &it.target).collect();
    for output in outputs {
        let name = output.name_or_id();
        if reserved::is_reserved(&name) {
            let fault = format!("uses the reserved name {} for a dataOutput", quote(&name));
            output.error("reserved-name", fault, "The engine serves that name. Choose another.");
        } else if inputs.contains(&name) {
            // An input of the same name would keep this result in the frame.
            io.outputs.push(copy(name.clone(), name).optional());
        }
    }
}

/// Whether an association has something to copy and somewhere to put it. Modelers also use them
/// as mere arrows, from or to the activity as a whole.
pub(super) fn copies(association: Tag<'_>) -> bool {
    let is_end = |it: Text<'_>| {
        it.target().is_some_and(|it| data::is_data(it) && it.name_or_id() != data::PLACEHOLDER)
    };
    let has_value = sources(association).any(is_end)
        || association.child_text("transformation").is_some()
        || association.child("assignment").is_some();
    association.child_text("targetRef").is_some_and(is_end) && has_value
}

struct Association<'x> {
    tag: Tag<'x>,
    sources: Vec<Tag<'x>>,
    target: Tag<'x>,
}

impl<'x> Association<'x> {
    fn read(tag: Tag<'x>) -> Option<Self> {
        let resolve = |it: Text<'x>| {
            it.resolve("a data element", |it| {
                data::is_data(it) || crate::cursor::is_node(it.element)
            })
        };
        let sources: Vec<_> = sources(tag).map(resolve).collect();
        let target = tag.child_text("targetRef").map(resolve);
        if sources.iter().any(Option::is_none) || matches!(target, Some(None)) {
            return None;
        }
        if !copies(tag) {
            let fault = format!("has a {} that is only an arrow: it copies nothing", tag.kind());
            tag.warn(
                Effect::Harmless,
                "ignored",
                fault,
                "To copy a value, join the data to a dataInput or dataOutput.",
            );
            return None;
        }
        Some(Self { tag, sources: sources.into_iter().flatten().collect(), target: target?? })
    }

    fn mappings(&self, copy_optional: bool, expressions_optional: bool) -> Vec<Mapping> {
        let target = data::variable(self.target);
        let transformation = self.tag.child_text("transformation");
        let mut mappings: Vec<_> = (transformation.iter())
            .map(|it| Mapping::new(target.clone(), it.expression()))
            .chain(self.tag.children("assignment").filter_map(|it| assignment(it, &target)))
            .collect();
        mappings.iter_mut().for_each(|mapping| mapping.optional = expressions_optional);
        match self.sources[..] {
            _ if !mappings.is_empty() => {}
            [source] => {
                let mut mapping = copy(target, data::variable(source));
                mapping.optional = copy_optional;
                mappings.push(mapping);
            }
            _ => {
                let fault = format!(
                    "has a {} with neither one source nor a transformation",
                    self.tag.kind()
                );
                let help = "Keep one sourceRef, or add a transformation that makes one value.";
                self.tag.error("association-ambiguous", fault, help);
            }
        }
        mappings
    }
}

fn assignment(tag: Tag<'_>, target: &Name) -> Option<Mapping> {
    let to = tag.child_text("to");
    let Some(from) = tag.child_text("from") else {
        tag.warn(
            Effect::Harmless,
            "ignored",
            "has an assignment with no `from`",
            "Say what is assigned, or remove it.",
        );
        return None;
    };
    let by_id = data_named(from).map(|name| Formula::from(Expression::variable(name)));
    let mut mapping = Mapping::new(target.clone(), by_id.unwrap_or_else(|| from.expression()));
    if let Some(to) = to {
        let mut path = destination(to)?;
        mapping.target = path.remove(0);
        mapping.path = path;
    }
    Some(mapping)
}

fn data_named(id: Text<'_>) -> Option<Name> {
    id.target().filter(|it| data::is_data(*it)).map(data::variable)
}

/// The variable that a `to` names, and the keys inside it: an id, `order.total`, `${order.total}`
/// or `getDataInput('order')/total`.
fn destination(to: Text<'_>) -> Option<Vec<Name>> {
    let bare = to.value.trim_start_matches(['$', '#', '{', '=']).trim_end_matches('}');
    let call = bare.split_once('(').filter(|(function, _)| function.contains("getData"));
    let (root, keys) = match call.and_then(|(_, rest)| rest.split_once(')')) {
        Some((argument, keys)) => (argument.trim().trim_matches(['\'', '"']), keys),
        None if data_named(to).is_some() => (to.value, ""),
        None => bare.split_once(['.', '/']).unwrap_or((bare, "")),
    };
    let is_plain = |name: &str| name.chars().all(|it| it.is_alphanumeric() || "_- ".contains(it));
    let keys: Vec<_> =
        keys.split(['.', '/']).map(str::trim).filter(|key| !key.is_empty()).collect();
    let root = to
        .piece(root)
        .and_then(|it| data_named(it).or_else(|| is_plain(root).then(|| it.to_name())));
    let Some(root) = root.filter(|_| keys.iter().all(|key| is_plain(key))) else {
        let fault = format!("assigns to {}, which is no variable or path", quote(to.value));
        to.error("bad-value", fault, "Write a name, or a path such as order.total.");
        return None;
    };
    Some(std::iter::once(root).chain(keys.into_iter().map(Name::from)).collect())
}
