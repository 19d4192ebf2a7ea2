use jiff::Timestamp;

use crate::{Map, Name, PageStore, Value, Zone};

/// The names that an expression or a handler can read.
pub trait Context {
    /// The value of a variable; `None` where it is unset.
    fn get(&self, name: &str) -> Option<Value>;

    /// The value of a variable in the innermost scope alone.
    fn get_local(&self, name: &str) -> Option<Value> {
        self.get(name)
    }

    /// The value at `path` in the named [`Source`], which is asked where no variable has its name.
    fn source(&self, _name: &str, _path: &[Name]) -> Option<Value> {
        None
    }

    /// A variable, or else a path in a source with slashes between its steps.
    fn lookup(&self, name: &str) -> Option<Value> {
        self.get(name).or_else(|| {
            let mut steps = name.split('/');
            self.source(steps.next()?, &steps.map(Name::new).collect::<Vec<_>>())
        })
    }

    /// The time on the engine's clock; `None` where there is no clock.
    fn now(&self) -> Option<Timestamp> {
        None
    }

    /// The engine's zone, in which a time without an offset is read.
    fn zone(&self) -> Zone {
        Zone::UTC
    }

    /// Like [`Self::get`], but a long list may be a [`Value::Paged`].
    #[doc(hidden)]
    fn get_paged(&self, name: &str) -> Option<Value> {
        self.get(name)
    }

    /// Where its paged lists are read, and new ones written.
    #[doc(hidden)]
    fn pages(&self) -> Option<&dyn PageStore> {
        None
    }

    /// Asked now and then during a long evaluation, which fails at the answer no.
    #[doc(hidden)]
    fn may_go_on(&self) -> bool {
        true
    }
}

impl Context for Map {
    fn get(&self, name: &str) -> Option<Value> {
        Map::get(self, name).cloned()
    }
}

/// Read-only data under one name, computed when it is read, such as `RUNTIME` or an embedding
/// program's settings. It gets the whole path, so that it need build only the part asked for.
pub trait Source: Send + Sync {
    /// The value under a path of keys; the empty path asks for everything.
    fn read(&self, path: &[Name]) -> Option<Value>;
}

impl Source for Value {
    fn read(&self, path: &[Name]) -> Option<Value> {
        self.at(path).cloned()
    }
}
