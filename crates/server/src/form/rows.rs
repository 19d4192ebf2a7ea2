//! The rules of a list whose rows each have the same fields.

use thresher::{Map, Value};

use super::{Fields, Form, is_editable};

/// Holds each row against the fields, and gives it back what it could not change.
pub(super) fn check(fields: &Fields, given: &Value, former: &Value) -> Result<Value, String> {
    let (none, mut checked) = (Map::new(), Vec::new());
    let mut former: Vec<_> = rows(former).collect();
    former.reverse();
    for (number, row) in (1..).zip(given.as_list().ok_or("takes a list")?.iter()) {
        let row = row.as_map().ok_or_else(|| format!("has a row {number} that is no object"))?;
        // Rows can be removed and added, so each continues the first whose fixed values it has.
        let place = former.iter().rposition(|old| continues(fields, row, old));
        let seen = place.map_or(&none, |place| former.remove(place));
        let (form, mut row) = (Form { fields, seen, is_repeated: false }, row.clone());
        let broken = form.convert(&mut row).and_then(|()| form.check(&mut row));
        let broken = broken.and_then(|()| Form { seen: &none, ..form }.check_required(&row));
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

fn continues(fields: &Fields, row: &Map, old: &Map) -> bool {
    let value = |seen, field| Form { fields, seen, is_repeated: false }.known(field);
    fields
        .iter()
        .filter(|field| !is_editable(field))
        .all(|field| value(row, field) == value(old, field))
}
