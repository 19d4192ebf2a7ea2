//! What a handler knows of its job.

use serde::de::DeserializeOwned;
use thresher_data_plane::{Context, Map, Name, Value, from_context};
use thresher_model::Node;
use thresher_runtime::{JobId, View};

use super::HandlerError;

/// A job, and the data that its task sees.
#[derive(Debug)]
pub struct Input<'a> {
    pub(crate) view: View<'a>,
    pub(crate) id: JobId,
    pub(crate) node: &'a Node,
    pub(crate) topic: &'a Name,
}

impl Input<'_> {
    /// The same across attempts and restarts, so it serves as an idempotency key.
    pub fn id(&self) -> JobId {
        self.id
    }

    /// The id of the task in the model.
    pub fn element(&self) -> &str {
        &self.node.id
    }

    /// The task in the model.
    pub fn node(&self) -> &Node {
        self.node
    }

    /// The job's topic.
    pub fn topic(&self) -> &str {
        self.topic
    }

    /// The nearest iteration that the task is, or is in.
    pub fn ordinal(&self) -> Option<u64> {
        self.view.ordinal(self.id)
    }

    /// The number of this attempt, from 1. One that a crash cut short is not counted.
    pub fn attempt(&self) -> u32 {
        self.view.attempt(self.id).unwrap_or(1)
    }

    /// The model's fixed settings for the job.
    pub fn headers(&self) -> Map {
        self.view.job(self.id).map(|job| job.headers).unwrap_or_default()
    }

    /// One variable, or a path in a source such as `RUNTIME/ITERATIONS`.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.context().lookup(name)
    }

    /// What the task sees, for evaluating expressions.
    pub fn context(&self) -> impl Context {
        self.view.context(self.id)
    }

    /// All that the task sees, less the collections that are being iterated.
    pub fn variables(&self) -> Map {
        let mut variables = self.view.variables(self.id).unwrap_or_default();
        for name in self.view.collections(self.id) {
            variables.remove(&name);
        }
        self.resident(variables)
    }

    /// Reads the variables as a type. A struct reads only its own fields.
    ///
    /// # Errors
    /// A failure that names the variable. It is not tried again, since the data would be the same.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, HandlerError> {
        from_context(&self.context(), &|| self.everything())
            .map_err(|cause| HandlerError::fatal(format!("the handler's input: {cause}")))
    }

    fn everything(&self) -> Map {
        self.resident(self.view.variables(self.id).unwrap_or_default())
    }

    /// A list that is too long to be loaded stays paged, and fails to be read as any type.
    fn resident(&self, variables: Map) -> Map {
        self.view.resident(variables.clone()).unwrap_or(variables)
    }
}
