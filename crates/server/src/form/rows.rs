//! The rules of a list whose rows each have the same fields.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

use thresher::{Map, Value};

use super::{Fields, Form, Violation, is_editable};

/// Holds each row against the fields, and gives it back what it could not change.
pub(super) fn check(
    fields: &Fields,
    given: &Value,
    former: &Value,
    is_fixed: bool,
) -> Result<Value, String> {
    // Its read-only values would be lost, since they are not at hand to be compared.
    if matches!(former.plain(), Value::Paged(_)) && (is_fixed || !fields.iter().all(is_editable)) {
        return Err("has too many rows to be changed through a form".into());
    }
    let in_place: Vec<_> = rows(former).filter(|_| is_fixed).collect();
    if is_fixed && given.list_length() != Some(in_place.len() as u64) {
        return Err("cannot have rows added or removed".into());
    }
    let (none, mut checked) = (Map::new(), Vec::new());
    let (hasher, mut unmatched) = (RandomState::new(), HashMap::<u64, VecDeque<_>>::new());
    for row in rows(former) {
        let fixed = fixed_values(fields, row);
        unmatched.entry(hasher.hash_one(&fixed)).or_default().push_back((fixed, row));
    }
    for (number, row) in (1usize..).zip(given.as_list().ok_or("takes a list")?.iter()) {
        let row = row.as_map().ok_or_else(|| format!("has a row {number} that is no object"))?;
        // Where rows can be removed and added, each continues the first whose fixed values it has.
        let fixed = fixed_values(fields, row);
        let continued = unmatched
            .get_mut(&hasher.hash_one(&fixed))
            .and_then(|alike| alike.remove(alike.iter().position(|(old, _)| *old == fixed)?));
        let seen =
            in_place.get(number - 1).copied().or(continued.map(|(_, old)| old)).unwrap_or(&none);
        let (form, mut row) = (Form { fields, seen, is_repeated: false }, row.clone());
        let broken = form.convert(&mut row).and_then(|()| form.check(&mut row));
        broken.map_err(|violation| in_row(number, &violation))?;
        for field in fields.iter().filter(|field| !is_editable(field)) {
            form.known(field).into_iter().for_each(|value| form.put(&mut row, field, value));
        }
        checked.push(Value::from(row));
    }
    Ok(checked.into())
}

/// Completes each row as a form of its own, whose rules also see what is `around` the list.
pub(super) fn complete(fields: &Fields, list: &Value, around: &Map) -> Result<Value, String> {
    let completed = (1usize..).zip(rows(list)).map(|(number, row)| {
        let (mut context, mut row) = (around.clone(), row.clone());
        let outer = around.get("i").and_then(Value::as_list).into_iter().flat_map(|it| it.iter());
        let position = outer.cloned().chain([Value::from(number as i64)]);
        context.insert("i", Value::List(position.collect()));
        context.insert("parent", around.get("this").cloned().unwrap_or(around.clone().into()));
        context.insert("this", row.clone());
        for field in fields.iter() {
            context.insert(fields.variable_of(field).clone(), Value::Null);
        }
        row.iter().for_each(|(name, value)| {
            // A row may have further keys, which must not stand in for what its rules read.
            if fields.asks_for(name) {
                context.insert(name.clone(), value.clone());
            }
        });
        let form = Form { fields, seen: &context, is_repeated: false };
        form.complete(&mut row).map_err(|violation| in_row(number, &violation))?;
        Ok(Value::from(row))
    });
    completed.collect::<Result<Vec<_>, _>>().map(Value::from)
}

fn in_row(number: usize, Violation { field, cause }: &Violation<'_>) -> String {
    format!("has a row {number} whose `{}` {cause}", field.name)
}

fn rows(list: &Value) -> impl Iterator<Item = &Map> {
    list.as_list().into_iter().flat_map(|rows| rows.iter()).filter_map(Value::as_map)
}

fn fixed_values(fields: &Fields, row: &Map) -> Vec<Option<Value>> {
    let form = Form { fields, seen: row, is_repeated: false };
    fields.iter().filter(|field| !is_editable(field)).map(|field| form.known(field)).collect()
}
