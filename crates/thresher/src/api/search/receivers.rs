//! Finding the waits for a message by what their instances hold.

use std::sync::Arc;

use thresher_data_plane::{Map, Name};

use super::conditions::{Period, VariableConditions};
use super::plan::{Plan, Search};
use crate::actor::Actors;
use crate::api::{Engine, Page, Paging};
use crate::error::Result;
use crate::outbox::Receiver;
use crate::search::{Direction, Position, TreeSelector};
use crate::tables::{StoredSubscription, Subscriptions};

struct Correlation<'a> {
    trees: TreeSelector<'a>,
    variables: VariableConditions,
    business_key: Option<Name>,
}

impl Search for Correlation<'_> {
    type Table = Subscriptions;

    fn position(it: &StoredSubscription) -> Position {
        let (root, id) = it.wait.numbers();
        (0, root, id)
    }

    async fn admits(&self, actors: &Arc<Actors>, it: &StoredSubscription) -> Result<bool> {
        Ok(self.trees.may_admit(it.wait.numbers().0).await?
            && super::has_business_key(actors, it.instance, self.business_key.as_ref()).await?
            && self.variables.admit(actors, it.instance).await?)
    }
}

impl Engine {
    /// Lists the [receivers](Self::receivers) of a message whose own instances have these
    /// variables. A business key is that of the nearest instance around the wait that has one.
    pub async fn receivers_having(
        &self,
        message: &str,
        business_key: Option<&str>,
        variables: &Map,
        paging: Paging,
    ) -> Result<Page<Receiver>> {
        let (actors, business_key) = (self.actors(), business_key.map(Name::from));
        let trees = TreeSelector::new(actors, business_key.as_ref(), variables);
        let all = Subscriptions::with_any_key(message);
        let mut plan = Plan::new(Direction::Ascending, Period::default());
        plan.conditions.push(match trees.roots(true).await? {
            Some(roots) => {
                roots.into_iter().map(|root| all.clone().of_root(Some(root)).0).collect()
            }
            None => vec![all.0],
        });
        let equal = variables.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        let search = Correlation {
            trees,
            variables: VariableConditions { equal, tests: Vec::new() },
            business_key,
        };
        Ok(self.page(&search, plan, paging).await?.map(Receiver::new))
    }
}
