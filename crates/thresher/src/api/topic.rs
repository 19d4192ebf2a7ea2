//! The limits and the retries of one topic, for an operator.

use std::collections::BTreeMap;

use thresher_data_plane::Name;

use super::{Engine, check_name};
use crate::error::Result;
use crate::tables::Operation;
use crate::tables::TopicSettings;

/// The jobs of one topic, in all instances and on all nodes.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let engine = thresher::Engine::builder().build().await?;
/// let rate = Some("200/s".parse()?);
/// engine.topic("geocode").update(|topic| topic.limits.rate = rate).await?;
/// assert_eq!(engine.topic("geocode").settings().await?.limits.rate, rate);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct TopicHandle {
    engine: Engine,
    name: Name,
}

impl Engine {
    /// A handle for the topic with this name. No model needs to have it yet.
    pub fn topic(&self, name: impl Into<Name>) -> TopicHandle {
        TopicHandle { engine: self.clone(), name: name.into() }
    }

    /// The topics that have settings, and the fixed topics of the deployed models.
    pub async fn topics(&self) -> Result<BTreeMap<Name, TopicSettings>> {
        let mut topics = self.actors().catalog.topics.refresh().await?;
        for topic in self.actors().catalog.current().await?.topics() {
            topics.entry(topic.clone()).or_default();
        }
        Ok(topics)
    }
}

impl TopicHandle {
    /// What is set for it.
    pub async fn settings(&self) -> Result<TopicSettings> {
        check_name("topic", &self.name)?;
        self.engine.actors().catalog.topics.settings(&self.name).await
    }

    /// Changes its settings, and returns them. They hold at once for every job that nobody has
    /// taken, and after a restart. Where two changes race, `change` is called again.
    ///
    /// # Errors
    /// [`Invalid`](crate::ErrorKind::Invalid) where a retry setting is out of its range.
    pub async fn update(&self, change: impl Fn(&mut TopicSettings)) -> Result<TopicSettings> {
        check_name("topic", &self.name)?;
        let entry = self.engine.audit_entry(Operation::ChangeTopic, &self.name);
        self.engine.actors().catalog.topics.update(&self.name, change, Some(entry)).await
    }
}
