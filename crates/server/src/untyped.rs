//! Values that reach a search as text, and so have no kind.

use thresher::{Engine, InstanceFilter, Paging, Value};

/// Whether any instance has a variable with this value. An index takes one value, so of the
/// readings of a text those are dropped that nothing has.
pub(crate) async fn occurs(engine: &Engine, name: &str, value: &Value) -> thresher::Result<bool> {
    let filter = InstanceFilter::default().with_called().having(name, value.clone());
    let is_listed = !engine.instances(&filter, Paging::first(1)).await?.items.is_empty();
    Ok(is_listed || !engine.repeated_calls(&filter, 1).await?.is_empty())
}
