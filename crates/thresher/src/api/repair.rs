//! Mending an instance while it runs.

use thresher_data_plane::{Map, Name};
use thresher_runtime::{Command, Repair, Timer, TokenId, UnreadVariable};

use super::{Engine, InstanceHandle};
use crate::error::{Error, ErrorKind, Result, found};
use crate::request::{ReadLocals, ReadStep, ReadTimers, ReadUnreadVariables};
use crate::search;

impl InstanceHandle {
    /// Applies a repair, and returns how many things it reached.
    ///
    /// ```
    /// # use thresher::model::{Activity, MultiInstance, Process};
    /// use thresher::{IncidentChoice, Map, Repair, Step};
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let engine = thresher::Engine::builder().build().await?;
    /// # let each = MultiInstance::over("prices", "price").collect("doubled", "result");
    /// # let double = Activity::script("double", "result", "price * 2").multi_instance(each);
    /// # engine.deploy(Process::builder("prices").then(double).build()?).await?;
    /// let instance = engine.start("prices", serde_json::json!({ "prices": [1, "ten"] })).await?;
    /// assert!(instance.outcome().await.is_err());
    ///
    /// let item = Map::from_iter([("price", 10)]);
    /// instance.repair(Repair::set_local(Step::at("double", [1]), item)).await?;
    /// instance.retry(IncidentChoice::default()).await?;
    /// assert_eq!(instance.outcome().await?.get::<Vec<u64>>("doubled")?, [2, 20]);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] where it does not fit, with one reason on each line after the first,
    /// and [`ErrorKind::Unknown`] where it names nothing that is open. Nothing has then changed.
    pub async fn repair(&self, repair: Repair) -> Result<u64> {
        if let Repair::Migrate(migration) = &repair {
            self.engine.check_deployed(migration.to).await?;
        }
        self.apply_in_chunks(Command::Repair(self.id, Box::new(repair))).await
    }

    /// The call tree's timer events that are set. Reading them does not load it.
    pub async fn timers(&self, skip: usize, limit: usize) -> Result<Vec<Timer>> {
        let root = self.id.root();
        self.engine.check_tenant(root).await?;
        let timers = search::read(self.engine.actors(), root, ReadTimers { skip, limit }).await?;
        timers.ok_or_else(|| Error::unknown("instance", root))
    }

    /// Those of its variables with these names that a failed step will not read when it is
    /// retried, each with the local variable to [mend](Repair::set_local) instead.
    pub async fn unread_variables(&self, names: Vec<Name>) -> Result<Vec<UnreadVariable>> {
        self.ask(ReadUnreadVariables { id: self.id, names }).await
    }

    /// The call tree's first failed or open step at an element, in the iterations whose ordinals
    /// end in these.
    pub async fn step_at(&self, element: &str, ordinals: &[u64]) -> Result<TokenId> {
        let step =
            self.ask(ReadStep { element: element.into(), ordinals: ordinals.to_vec() }).await?;
        step.ok_or_else(|| ErrorKind::Unknown.because(format!("nothing is open at `{element}`")))
    }
}

impl Engine {
    /// The variables of an open step's own frame. A long list may be a
    /// [`Value::Paged`](crate::Value::Paged).
    pub async fn locals_at(&self, at: impl Into<TokenId>) -> Result<Map> {
        let id = at.into();
        found(self.ask(id.root(), ReadLocals { id }).await?, "open token", id)
    }
}
