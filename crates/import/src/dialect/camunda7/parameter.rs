//! `camunda:inputOutput`: parameters whose values are text, scripts, lists and maps.

use thresher_data_plane::Value;
use thresher_expression::{Expression, Language};
use thresher_model::{Formula, Io, Mapping};

use super::CAMUNDA_7;
use crate::cursor::Tag;
use crate::dialect::activiti::juel;

/// `levels` is outermost first: the task's own, then its connector's.
pub(super) fn input_output(levels: &[Tag<'_>], io: &mut Io) {
    let inputs = levels.iter().flat_map(|it| it.children_in(CAMUNDA_7, "inputParameter"));
    io.inputs.extend(inputs.flat_map(mappings));
    let outputs = levels.iter().rev().flat_map(|it| it.children_in(CAMUNDA_7, "outputParameter"));
    io.outputs.extend(outputs.flat_map(mappings));
}

fn mappings(tag: Tag<'_>) -> Vec<Mapping> {
    let shape = Shape::inside(tag);
    let Some(name) = tag.required("name") else { return Vec::new() };
    if let Some(whole) = shape.with_fixed_keys() {
        return vec![Mapping::new(name.value, whole)];
    }
    // Only FEEL can compute a key. So the variable first gets a list of all keys and values, and
    // then what FEEL assembles from that list.
    let mut leaves = Vec::new();
    let assembly = Expression::parse_as(&shape.assembly(&mut leaves), Language::Feel);
    let assembly =
        name.accept(assembly.map(|it| it.renamed("leaves", name.value)), Language::Native);
    vec![Mapping::new(name.value, Expression::list(leaves)), Mapping::new(name.value, assembly)]
}

enum Shape {
    Leaf(Formula),
    List(Vec<Shape>),
    Map(Vec<(Formula, Shape)>),
}

impl Shape {
    /// What a parameter or an entry holds: one value, or text.
    fn inside(holder: Tag<'_>) -> Self {
        Self::values(holder).next().unwrap_or_else(|| Self::text(holder))
    }

    fn text(tag: Tag<'_>) -> Self {
        Self::Leaf(tag.text().map_or_else(|| Formula::constant(Value::Null), juel))
    }

    fn values(holder: Tag<'_>) -> impl Iterator<Item = Self> {
        let ours =
            holder.contents().filter(|it| CAMUNDA_7.contains(&it.element.namespace.as_str()));
        ours.filter_map(|tag| match tag.kind() {
            "value" | "null" => Some(Self::text(tag.read())),
            "list" => Some(Self::List(Self::values(tag.read()).collect())),
            "map" => {
                let entry = |it: Tag<'_>| Some((juel(it.required("key")?), Self::inside(it)));
                Some(Self::Map(
                    tag.read().children_in(CAMUNDA_7, "entry").filter_map(entry).collect(),
                ))
            }
            "script" => Some(Self::Leaf(script(tag.read()))),
            _ => None,
        })
    }

    fn with_fixed_keys(&self) -> Option<Expression> {
        Some(match self {
            Self::Leaf(value) => Expression::clone(value),
            Self::List(items) => Expression::list(
                items.iter().map(Self::with_fixed_keys).collect::<Option<Vec<_>>>()?,
            ),
            Self::Map(entries) => {
                let fixed = |(key, value): &(Formula, Self)| {
                    Some((key.as_constant()?.as_str()?.into(), value.with_fixed_keys()?))
                };
                Expression::map(entries.iter().map(fixed).collect::<Option<Vec<_>>>()?)
            }
        })
    }

    /// FEEL that builds it from the list `leaves`, to which it adds its own.
    fn assembly(&self, leaves: &mut Vec<Expression>) -> String {
        let leaf = |value: &Formula, leaves: &mut Vec<Expression>| {
            leaves.push(Expression::clone(value));
            format!("leaves[{}]", leaves.len())
        };
        match self {
            Self::Leaf(value) => leaf(value, leaves),
            Self::List(items) => {
                format!(
                    "[{}]",
                    items.iter().map(|it| it.assembly(leaves)).collect::<Vec<_>>().join(", ")
                )
            }
            Self::Map(entries) => {
                let entry = |(key, value): &(Formula, Self)| {
                    format!(
                        "{{key: string({}), value: {}}}",
                        leaf(key, leaves),
                        value.assembly(leaves)
                    )
                };
                format!("context([{}])", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

fn script(tag: Tag<'_>) -> Formula {
    let format = tag.attr("scriptFormat").map_or("juel", |it| it.value);
    let Some(script) = tag.text() else {
        return tag
            .attr("resource")
            .map_or_else(|| Formula::constant(Value::Null), |it| it.script(format));
    };
    match Language::named(format) {
        Some(language) => script.declared_in(language),
        None => script.foreign(format),
    }
}
