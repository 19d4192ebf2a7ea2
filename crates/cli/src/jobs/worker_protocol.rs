//! A job as a line for a long-lived worker, and its answer as the job's outcome.

use serde::Serialize;
use thresher::{Failure, HandlerError, JobId, Map};

use crate::process::{Supervisor, WorkerError, WorkerPool};

#[derive(Serialize)]
pub(crate) struct WorkerJob {
    #[serde(skip)]
    pub(crate) job: JobId,
    pub(crate) id: String,
    pub(crate) ordinal: Option<u64>,
    pub(crate) attempt: u32,
    pub(crate) variables: Map,
}

impl WorkerJob {
    pub(crate) async fn send(
        self,
        pool: &WorkerPool,
        supervisor: &Supervisor,
    ) -> Result<Map, HandlerError> {
        let mut line = serde_json::to_vec(&self)?;
        line.push(b'\n');
        supervisor.end_earlier_attempts(self.job).await;
        match pool.call(self.job, self.id, line).await {
            Ok(outputs) => Ok(outputs.answering(&self.variables)),
            Err(WorkerError::Broken(cause)) => Err(HandlerError::new(cause)),
            Err(WorkerError::Answered(error)) => {
                Err(error.into_error(Failure::new("the worker answered with an error")))
            }
        }
    }
}
