//! Applies a command that may reach more incidents than fit in one commit.

use std::sync::Arc;

use thresher_runtime::InstanceId;

use crate::actor::Actors;
use crate::error::{ErrorKind, Result};
use crate::request::{Apply, ApplyFirstChunk};
use crate::routing::ask;

/// Returns how many things it has reached. What it consumes goes with the last chunk.
pub(crate) async fn apply(actors: &Arc<Actors>, root: InstanceId, mut apply: Apply) -> Result<u64> {
    let mut reached = 0;
    loop {
        match ask(actors, root, ApplyFirstChunk(apply.clone())).await {
            Ok((more, Some(rest))) => (reached, apply.command) = (reached + more, rest),
            Ok((more, None)) => return Ok(reached + more),
            // The rest was withdrawn meanwhile.
            Err(error) if reached > 0 && error.kind() == ErrorKind::Unknown => {
                let rows = apply.consumed.map(|it| it.changes()).unwrap_or_default();
                return Ok(actors
                    .storage
                    .commit(thresher_store::Batch::of_rows(rows))
                    .await
                    .map(|()| reached)?);
            }
            Err(error) => return Err(error),
        }
    }
}
