//! The rules of a list whose rows each have the same fields.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

use thresher::{Map, Value};

use super::{Fields, Form, is_editable};

/// Holds each row against the fields, and gives it back what it could not change.
pub(super) fn check(
    fields: &Fields,
    given: &Value,
    former: &Value,
    is_fixed: bool,
) -> Result<Value, String> {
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
        let broken = broken.and_then(|()| Form { seen: &none, ..form }.check_complete(&row));
        broken
            .map_err(|it| format!("has a row {number} whose `{}` {}", it.field.name, it.cause))?;
        for field in fields.iter().filter(|field| !is_editable(field)) {
            form.known(field).into_iter().for_each(|value| form.put(&mut row, field, value));
        }
        checked.push(Value::from(row));
    }
    Ok(checked.into())
}

fn rows(list: &Value) -> impl Iterator<Item = &Map> {
    list.as_list().into_iter().flat_map(|rows| rows.iter()).filter_map(Value::as_map)
}

fn fixed_values(fields: &Fields, row: &Map) -> Vec<Option<Value>> {
    let form = Form { fields, seen: row, is_repeated: false };
    fields.iter().filter(|field| !is_editable(field)).map(|field| form.known(field)).collect()
}
