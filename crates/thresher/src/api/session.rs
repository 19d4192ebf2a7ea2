//! Keeping a server's sessions.

use thresher_store::Batch;

use crate::tables::{Session, Sessions};
use crate::{Engine, Result};

#[doc(hidden)]
impl Engine {
    /// Ends the user's oldest sessions, as far as they would have more than `limit`.
    pub async fn open_session(&self, session: &Session, limit: usize) -> Result<()> {
        let earlier = self.storage().rows(Sessions::of_user(&session.user)).await?;
        let excess = earlier.iter().rev().skip(limit.saturating_sub(1));
        let mut rows = Vec::from_iter(excess.map(|row| Sessions::delete(row.id(), row.name())));
        rows.push(Sessions::put(session)?);
        Ok(self.storage().commit(Batch::of_rows(rows)).await?)
    }

    pub async fn session(&self, number: u64) -> Result<Option<Session>> {
        self.storage().find::<Sessions>((0, number)).await
    }

    pub async fn close_session(&self, session: &Session) -> Result<()> {
        let delete = Sessions::delete(session.number, &session.user);
        Ok(self.storage().commit(Batch::of_rows(vec![delete])).await?)
    }
}
