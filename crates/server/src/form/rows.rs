//! The rules of a list whose rows each have the same fields.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

use thresher::{Map, Name, Value};

use super::{Extent, Fields, Form, Violation, is_editable};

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
    let mut unmatched = Unmatched::new(fields, former);
    for (number, row) in (1usize..).zip(given.as_list().ok_or("takes a list")?.iter()) {
        let row = row.as_map().ok_or_else(|| format!("has a row {number} that is no object"))?;
        let seen =
            in_place.get(number - 1).copied().or_else(|| unmatched.take(row)).unwrap_or(&none);
        if let Some(key) = read_by_rules(fields, row)
            .into_iter()
            .find_map(|(key, value)| (seen.get(key) != Some(value)).then_some(key))
        {
            return Err(format!("has a row {number} whose `{key}` cannot be changed"));
        }
        let (form, mut row) = (Form { fields, seen, is_repeated: false }, row.clone());
        let broken = form.convert(&mut row).and_then(|()| form.check(&mut row));
        broken.map_err(|violation| in_row(number, &violation))?;
        for field in fields.iter().filter(|field| !is_editable(field)) {
            form.known(field).into_iter().for_each(|value| form.put(&mut row, field, value));
        }
        form.restore_computed(&mut row);
        for (key, value) in read_by_rules(fields, seen) {
            row.insert(key.clone(), value.clone());
        }
        checked.push(Value::from(row));
    }
    Ok(checked.into())
}

/// Completes each row as a form of its own.
pub(super) fn complete(
    fields: &Fields,
    list: &Value,
    around: &Map,
    extent: Extent,
) -> Result<Value, String> {
    let completed = (1usize..).zip(rows(list)).map(|(number, row)| {
        let (seen, mut row) = (seen_by_row(fields, (number, row), around), row.clone());
        let form = Form { fields, seen: &seen, is_repeated: true };
        form.complete(&mut row, extent).map_err(|violation| in_row(number, &violation))?;
        Ok(Value::from(row))
    });
    completed.collect::<Result<Vec<_>, _>>().map(Value::from)
}

/// The rows with their computed values, which are not yet held against any rule.
pub(super) fn compute(fields: &Fields, list: &Value, around: &Map) -> Value {
    let computed = (1usize..).zip(rows(list)).map(|(number, row)| {
        let seen = seen_by_row(fields, (number, row), around);
        let form = Form { fields, seen: &seen, is_repeated: true };
        form.compute(form.with_answers(row)).0.remove("this").unwrap_or_default()
    });
    Value::List(computed.collect())
}

/// A row's rules see its own values, and what is `around` the list.
fn seen_by_row(fields: &Fields, (number, row): (usize, &Map), around: &Map) -> Map {
    let mut seen = around.clone();
    let outer = around.get("i").and_then(Value::as_list).into_iter().flat_map(|it| it.iter());
    let position = outer.cloned().chain([Value::from(number as i64)]);
    seen.insert("i", Value::List(position.collect()));
    seen.insert("parent", around.get("this").cloned().unwrap_or(around.clone().into()));
    seen.insert("this", row.clone());
    for field in fields.iter() {
        seen.insert(fields.variable_of(field).clone(), Value::Null);
    }
    let own = row.iter().filter(|(name, _)| fields.asks_for(name));
    for (name, value) in own.chain(read_by_rules(fields, row)) {
        seen.insert(name.clone(), value.clone());
    }
    seen
}

fn in_row(number: usize, Violation { field, cause }: &Violation<'_>) -> String {
    format!("has a row {number} whose `{}` {cause}", field.name)
}

pub(super) fn rows(list: &Value) -> impl Iterator<Item = &Map> {
    list.as_list().into_iter().flat_map(|rows| rows.iter()).filter_map(Value::as_map)
}

fn fixed_values(fields: &Fields, row: &Map) -> Vec<Option<Value>> {
    let form = Form { fields, seen: row, is_repeated: false };
    fields.iter().filter(|field| !is_editable(field)).map(|field| form.known(field)).collect()
}

/// The keys of a row that no field is for, and that its rules may read. No answer can change them.
fn read_by_rules<'a>(fields: &Fields, row: &'a Map) -> BTreeMap<&'a Name, &'a Value> {
    let reads_all = fields.is_governed_by("this") || fields.is_governed_by("parent");
    let is_read = |key| fields.is_governed_by(key) || (reads_all && !fields.asks_for(key));
    row.iter().filter(|(key, _)| is_read(key)).collect()
}

/// Where rows can be removed and added, each continues the first former row that agrees with it in
/// all that no answer can change.
struct Unmatched<'a> {
    fields: &'a Fields,
    rows: Vec<Option<&'a Map>>,
    /// A collision only leads to a refusal, since each row is then held against the one it found.
    positions: HashMap<u64, VecDeque<usize>>,
    hasher: RandomState,
}

impl<'a> Unmatched<'a> {
    fn new(fields: &'a Fields, former: &'a Value) -> Self {
        let (hasher, mut positions) = (RandomState::new(), HashMap::<_, VecDeque<_>>::new());
        for (position, row) in rows(former).enumerate() {
            let (fixed, read) = (fixed_values(fields, row), read_by_rules(fields, row));
            // A client may send the fields alone, if those tell the rows apart.
            let bare = (!fixed.is_empty()).then(BTreeMap::new);
            for read in bare.into_iter().chain([read]) {
                positions.entry(hasher.hash_one((&fixed, read))).or_default().push_back(position);
            }
        }
        Self { fields, rows: rows(former).map(Some).collect(), positions, hasher }
    }

    fn take(&mut self, row: &Map) -> Option<&'a Map> {
        let identity = (fixed_values(self.fields, row), read_by_rules(self.fields, row));
        let alike = self.positions.get_mut(&self.hasher.hash_one(identity))?;
        std::iter::from_fn(|| alike.pop_front()).find_map(|position| self.rows[position].take())
    }
}
