//! Types, as they follow `instance of` and the name of a parameter.

use super::name;
use crate::library::feel::types::FeelType;
use crate::syntax::{Cursor, Parsed};
use crate::tree::{Node, Step};

pub(super) fn instance_of(cursor: &mut Cursor, value: Node) -> Parsed {
    cursor.expect("of")?;
    Ok(value.then(Step::InstanceOf(feel_type(cursor)?)))
}

pub(in crate::syntax) fn feel_type(cursor: &mut Cursor) -> Parsed<FeelType> {
    let mut builtin = *cursor;
    let parsed = builtin.nested(builtin_type);
    match cursor.scope.type_at(*cursor) {
        Some((defined, after)) if parsed.is_err() || after.position() >= builtin.position() => {
            *cursor = after;
            Ok(defined)
        }
        _ => parsed.inspect(|_| *cursor = builtin),
    }
}

fn builtin_type(cursor: &mut Cursor) -> Parsed<FeelType> {
    let mut spelled = |name: &str| cursor.eat_all(&name.split(' ').collect::<Vec<_>>());
    if let Some((_, simple)) = FeelType::SIMPLE.into_iter().find(|(name, _)| spelled(name)) {
        Ok(simple)
    } else if cursor.eat("list") {
        element(cursor).map(FeelType::List)
    } else if cursor.eat("range") {
        element(cursor).map(FeelType::Range)
    } else if cursor.eat("context") {
        let entries = if cursor.eat("<") { cursor.separated(">", entry)? } else { Vec::new() };
        Ok(FeelType::Context(entries))
    } else if cursor.eat("function") {
        if cursor.eat("<") {
            cursor.separated(">", feel_type)?;
            cursor.expect("->")?;
            feel_type(cursor)?;
        }
        Ok(FeelType::Function)
    } else {
        Err(cursor.expected("a type such as `number` or `string`"))
    }
}

fn element(cursor: &mut Cursor) -> Parsed<Box<FeelType>> {
    if !cursor.eat("<") {
        return Ok(Box::new(FeelType::Any));
    }
    let element = feel_type(cursor)?;
    cursor.expect(">").map(|()| Box::new(element))
}

fn entry(cursor: &mut Cursor) -> Parsed<(thresher_data_plane::Name, FeelType)> {
    let key = name::declared(cursor, "a key")?;
    cursor.expect(":")?;
    Ok((key, feel_type(cursor)?))
}
