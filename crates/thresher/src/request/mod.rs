//! What a caller asks of an instance, and how that reaches the instance wherever it is.

mod read;
mod write;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use thresher_runtime::InstanceId;
use thresher_store::Durability;

pub(crate) use self::read::*;
pub(crate) use self::write::*;
use crate::actor::{self, Desk, Miss};
use crate::shared::Shared;
use crate::{Error, ErrorKind, Result, cluster};

/// How often a request is made again after its instance was found to have another owner.
const ATTEMPTS: usize = 16;

/// The moment at which an instance attends to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    /// Between any two slices.
    Now,
    /// Once it has taken all the steps that it can, in the order of arrival.
    AtRest,
    /// Once it has ended, or only incidents are left of it.
    AtTheEnd,
}

/// It is plain data, so that it can go to another node.
pub(crate) trait Request:
    Clone + Serialize + DeserializeOwned + Send + Sync + 'static
{
    type Answer: Serialize + DeserializeOwned + Send + 'static;

    const NAME: &'static str;

    /// Whether it changes the instance.
    const WRITES: bool = false;

    fn when(&self) -> When {
        if Self::WRITES { When::AtRest } else { When::Now }
    }

    /// False where it may itself have caused a conflict.
    fn may_repeat(&self) -> bool {
        true
    }

    fn run(self, desk: &mut Desk) -> Result<Self::Answer>;
}

/// Answers once the request's effect is committed.
pub(crate) async fn ask<R: Request>(
    shared: &Arc<Shared>,
    root: InstanceId,
    request: R,
) -> Result<R::Answer> {
    if shared.settings.durability == Durability::ReadOnly {
        return match R::WRITES {
            true => Err(ErrorKind::Unusable.because("the store was opened for reading only")),
            false => {
                let mut desk = actor::peek(shared, root.numbers().0).await?;
                desk.check_id(root).and_then(|()| request.run(&mut desk))
            }
        };
    }
    for _ in 0..ATTEMPTS {
        let answer = match actor::send(shared, root, request.clone()).await {
            Err(Miss::Elsewhere(node)) => cluster::forward(shared, node, root, &request).await,
            local => local,
        };
        match answer {
            Ok(answer) => return Ok(answer),
            Err(Miss::Failed(error)) => return Err(error),
            Err(Miss::Conflict) if !request.may_repeat() => break,
            Err(Miss::Conflict | Miss::Again | Miss::Elsewhere(_)) => {}
        }
    }
    Err(ErrorKind::Unavailable.because(format!("instance {root} is changing owners; try again")))
}

pub(crate) fn found<T>(answer: Option<T>, what: &str, id: impl std::fmt::Display) -> Result<T> {
    answer.ok_or_else(|| Error::unknown(what, id))
}

macro_rules! dispatch {
    ($($request:ident),+) => {
        /// Takes a request from another node to its instance; `None` where the name is unknown.
        pub(crate) fn serve<'a>(
            shared: &'a Arc<Shared>,
            name: &str,
            root: InstanceId,
            request: &'a [u8],
        ) -> Option<BoxFuture<'a, Vec<u8>>> {
            $(if name == $request::NAME {
                return Some(cluster::answer::<$request>(shared, root, request).boxed());
            })+
            None
        }
    };
}

dispatch! {
    Apply, ApplyEach, Cede, LockJobs, ReadActivation, ReadActivations, ReadBands, ReadCounts,
    ReadEnd, ReadIncidents, ReadIterations, ReadJob, ReadJobs, ReadOccupancy,
    ReadRepeatedCalls, ReadRest,
    ReadSummary, ReadTokens, ReadVariables, ReadWaiting, ReadWaits, RetrySome
}
