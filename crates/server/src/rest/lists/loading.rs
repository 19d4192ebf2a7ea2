//! Brings the long lists that an answer shows into memory, as far as one answer may hold them.

use std::sync::Arc;

use axum::Extension;
use thresher::{Engine, Map, Reservation, Value};

use crate::rest::limits;
use crate::rest::problem::{Problem, Result};

/// As a part of a response, it keeps loaded lists counted until they are written.
pub(in crate::rest) type Room = Extension<Arc<Vec<Reservation>>>;

/// Loads the lists of one answer.
pub(in crate::rest) struct Loader<'a> {
    engine: &'a Engine,
    /// The weight and the bytes of memory of what it has loaded.
    loaded: (u64, u64),
    room: Vec<Reservation>,
}

impl<'a> Loader<'a> {
    pub(in crate::rest) fn new(engine: &'a Engine) -> Self {
        Self { engine, loaded: (0, 0), room: Vec::new() }
    }

    /// `variables` is the route under which the value has this name.
    pub(in crate::rest) async fn value(
        &mut self,
        variables: &str,
        name: &str,
        value: &Value,
    ) -> Result<Value> {
        let Value::Paged(list) = value else { return Ok(value.clone()) };
        let bytes = value.weight().saturating_add(list.len() * size_of::<Value>() as u64);
        let sum =
            (self.loaded.0.saturating_add(value.weight()), self.loaded.1.saturating_add(bytes));
        // The other half of the budget is for the answer's text.
        if sum.0 > limits::ANSWER || sum.1 > self.engine.memory_budget() / 2 {
            return Err(Problem::invalid(format!(
                "variable `{name}` is {list}, which is too large for this answer; \
                 GET {variables}/{name}/items streams it"
            )));
        }
        self.room.push(self.engine.reserve_memory(bytes).await?);
        self.loaded = sum;
        let mut items = Vec::with_capacity(list.len() as usize);
        while (items.len() as u64) < list.len() {
            items.extend(self.engine.read_list(value, items.len() as u64).await?);
        }
        Ok(Value::List(items.into()))
    }

    pub(in crate::rest) async fn all(&mut self, route: &str, variables: &Map) -> Result<Map> {
        let mut loaded = Map::new();
        for (name, value) in variables.iter() {
            loaded.insert(name.clone(), self.value(route, name, value).await?);
        }
        Ok(loaded)
    }

    /// For the answer to a change, which must not fail. A list that does not fit stays in pages.
    pub(in crate::rest) async fn as_far_as_possible(&mut self, variables: &Map) -> Map {
        let mut loaded = Map::new();
        for (name, value) in variables.iter() {
            let whole = self.value("", name, value).await;
            loaded.insert(name.clone(), whole.unwrap_or_else(|_| value.clone()));
        }
        loaded
    }

    pub(in crate::rest) fn into_room(self) -> Room {
        Extension(Arc::new(self.room))
    }
}
