//! Keeps `for key in keys return orders[customer = key]` linear.
//!
//! A list that one filter meets a second time is grouped by the key that the filter compares. The
//! filter's result is then one of the groups.

use std::cell::RefCell;
use std::collections::HashMap;

use thresher_data_plane::{List, Name, Number, Value};

use super::Evaluator;
use crate::error::Outcome;
use crate::library::{feel, list};
use crate::tree::{ITEM, Node, Path, Step};

/// Shorter lists are quicker to filter than to group.
const SHORTEST: usize = 32;

/// A longer or heavier paged list is filtered a page at a time, however often.
const LONGEST: u64 = 1 << 20;
const HEAVIEST: u64 = 64 << 20;
/// Each group takes some hundreds of bytes.
const MOST_GROUPS: usize = 1 << 18;

/// The list that each filter met last, by the address of its condition.
#[derive(Default)]
pub(super) struct Groups(RefCell<HashMap<usize, (Value, Grouping)>>);

enum Grouping {
    MetOnce,
    Impossible,
    Made {
        /// Positions in `items`, which then frees its memory in the order in which it took it.
        groups: HashMap<Key, Vec<usize>>,
        /// Whether the side of the condition that is the same for all items is the left one.
        is_left_fixed: bool,
        items: Value,
    },
}

/// The kinds that are equal only to their own.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Text(Name),
    Number(Number),
    Bool(bool),
    Null,
}

impl Key {
    fn of(value: Value) -> Option<Self> {
        match value.into_plain() {
            Value::Text(text) => Some(Self::Text(text)),
            Value::Number(number) => Some(Self::Number(number)),
            Value::Bool(truth) => Some(Self::Bool(truth)),
            Value::Null => Some(Self::Null),
            _ => None,
        }
    }
}

fn sides(condition: &Node) -> Option<[(&Node, &Path); 2]> {
    let Node::Chain(left, steps) = condition else { return None };
    let [Step::Apply(call)] = &steps[..] else { return None };
    match (&**left, &call.arguments[..]) {
        (Node::Path(first), [right @ Node::Path(second)])
            if std::ptr::eq(call.function, &raw const feel::EQUAL) =>
        {
            Some([(left, first), (right, second)])
        }
        _ => None,
    }
}

fn reads_item(path: &Path, item: &Value) -> bool {
    path.root == ITEM || item.as_map().is_some_and(|map| map.get(&path.root).is_some())
}

fn is_worth_grouping(value: &Value) -> bool {
    match value {
        Value::Paged(list) => {
            (SHORTEST as u64..=LONGEST).contains(&list.len()) && value.weight() <= HEAVIEST
        }
        other => other.as_list().is_some_and(|list| list.len() >= SHORTEST),
    }
}

/// It compares no items.
fn is_same_list(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Paged(one), Value::Paged(other)) => one == other,
        _ => one
            .as_list()
            .zip(other.as_list())
            .is_some_and(|(one, other)| one.identity() == other.identity()),
    }
}

impl Evaluator<'_> {
    /// The items that meet the condition, or `None` where each has to be tested.
    pub(super) fn matching_group(
        &mut self,
        value: &Value,
        condition: &Node,
    ) -> Outcome<Option<List>> {
        let Some(sides) = sides(condition).filter(|_| is_worth_grouping(value)) else {
            return Ok(None);
        };
        let place = std::ptr::from_ref(condition).addr();
        let known = self.groups.0.borrow_mut().remove(&place);
        let grouping = match known.filter(|(met, _)| is_same_list(met, value)) {
            None => Grouping::MetOnce,
            Some((_, Grouping::MetOnce)) => self.group(self.resident(value.clone())?, sides)?,
            Some((_, grouping)) => grouping,
        };
        let mut matching = None;
        if let Grouping::Made { groups, is_left_fixed, items } = &grouping {
            let items = list::items_of(items);
            let wanted = self.for_item(&items[0], sides[usize::from(!is_left_fixed)].0)?;
            matching = Key::of(wanted).map(|key| {
                let positions = groups.get(&key).map_or(&[][..], Vec::as_slice);
                positions.iter().map(|it| items[*it].clone()).collect()
            });
        }
        self.groups.0.borrow_mut().insert(place, (value.clone(), grouping));
        Ok(matching)
    }

    fn group(&mut self, items: Value, [left, right]: [(&Node, &Path); 2]) -> Outcome<Grouping> {
        let list = list::items_of(&items);
        let is_left_fixed = !reads_item(left.1, &list[0]);
        let (varying, fixed) = if is_left_fixed { (right, left) } else { (left, right) };
        let mut groups = HashMap::<Key, Vec<_>>::new();
        for (position, item) in list.iter().enumerate() {
            let is_apart = reads_item(varying.1, item) && !reads_item(fixed.1, item);
            match Key::of(self.for_item(item, varying.0)?) {
                Some(key) if is_apart && groups.len() < MOST_GROUPS => {
                    groups.entry(key).or_default().push(position)
                }
                _ => return Ok(Grouping::Impossible),
            }
        }
        Ok(Grouping::Made { groups, is_left_fixed, items })
    }
}
