//! The names that a parser knows. The standard lets a name of FEEL have signs and keywords in it,
//! as in `Pre-bureau risk` or `days in weekend`, so only knowing it tells where it ends.

use std::cell::RefCell;
use std::collections::HashMap;

use thresher_data_plane::Name;

use super::Cursor;
use crate::Language;
use crate::Site;
use crate::library::feel::types::FeelType;

/// The most words and signs of a name that is recognised whole.
const MAX_PARTS: usize = 40;

/// The variables, keys and types that are known where a text stands.
#[derive(Default)]
pub struct Scope {
    variables: RefCell<Names>,
    keys: RefCell<Names>,
    type_names: Names,
    types: HashMap<Name, FeelType>,
    /// Set where JUEL may call beans and change its instance.
    pub(super) site: Option<Site>,
    /// The text at that site.
    pub(super) source: Name,
    /// Whether JUEL lacks the methods of JSON nodes and of Joda.
    pub(super) has_basic_methods: bool,
}

/// Names in the order of their declaration, found by their parts.
#[derive(Default)]
struct Names {
    declared: Vec<String>,
    /// For each start of a name, with a space after each part, the names that end there.
    starts: HashMap<String, Vec<Name>>,
}

impl Names {
    fn declare(&mut self, name: &Name) {
        let (scope, mut start) = (Scope::default(), String::new());
        let mut cursor = Cursor::new(name, Language::StandardFeel, &scope);
        for part in std::iter::from_fn(|| cursor.name_part()).take(MAX_PARTS + 1) {
            start.extend([part, " "]);
            self.starts.entry(start.clone()).or_default();
        }
        self.starts.entry(start.clone()).or_default().push(name.clone());
        self.declared.push(start);
    }

    fn truncate(&mut self, len: usize) {
        for start in self.declared.drain(len..) {
            self.starts.get_mut(&start).and_then(Vec::pop);
        }
    }

    /// The longest name at a cursor, and the cursor after it.
    fn longest<'a>(&self, mut cursor: Cursor<'a>) -> Option<(Name, Cursor<'a>)> {
        let (mut start, mut found) = (String::new(), None);
        for _ in 0..MAX_PARTS {
            let Some(part) = cursor.name_part() else { break };
            start.extend([part, " "]);
            let Some(names) = self.starts.get(&start) else { break };
            found = names.last().map(|name| (name.clone(), cursor)).or(found);
        }
        found
    }
}

impl Scope {
    pub(crate) fn at(site: Site, source: &str) -> Self {
        Self { site: Some(site), source: source.into(), ..Self::default() }
    }

    pub(crate) fn with_basic_methods() -> Self {
        Self { has_basic_methods: true, ..Self::default() }
    }

    /// Makes a variable known, until the end of the enclosing [`within`](Self::within).
    pub fn declare(&self, name: &Name) {
        self.variables.borrow_mut().declare(name);
    }

    /// Makes a name known as one that may be the key of a context.
    pub fn declare_key(&self, name: &Name) {
        self.keys.borrow_mut().declare(name);
    }

    /// Gives a type a name.
    pub fn declare_type(&mut self, name: Name, declared: FeelType) {
        self.type_names.declare(&name);
        self.types.insert(name, declared);
    }

    /// Runs `work`, and forgets the variables that it declared.
    pub fn within<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = self.variables.borrow().declared.len();
        let result = work();
        self.variables.borrow_mut().truncate(outer);
        result
    }

    pub(super) fn variable_at<'a>(&self, cursor: Cursor<'a>) -> Option<(Name, Cursor<'a>)> {
        self.variables.borrow().longest(cursor)
    }

    pub(super) fn key_at<'a>(&self, cursor: Cursor<'a>) -> Option<(Name, Cursor<'a>)> {
        self.keys.borrow().longest(cursor)
    }

    pub(super) fn type_at<'a>(&self, cursor: Cursor<'a>) -> Option<(FeelType, Cursor<'a>)> {
        let (name, after) = self.type_names.longest(cursor)?;
        Some((self.types.get(&name)?.clone(), after))
    }

    pub(super) fn has_variable(&self, name: &str) -> bool {
        let found = self.variable_at(Cursor::new(name, Language::StandardFeel, self));
        found.is_some_and(|(_, mut after)| after.at_end())
    }
}
