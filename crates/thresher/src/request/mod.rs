//! What a caller can ask of an instance.

mod audit;
mod lock_jobs;
mod read;
mod repeated_calls;
mod write;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use thresher_runtime::InstanceId;

pub use self::lock_jobs::LockedJob;
pub(crate) use self::lock_jobs::{JobFilter, LockJobs, Locked, OwnPriority};
pub(crate) use self::read::*;
pub(crate) use self::repeated_calls::FindRepeatedCalls;
pub(crate) use self::write::*;
use crate::error::{RequestError, Result};
use crate::loaded::LoadedInstance;
use crate::peers::{PeerReply, PeerRequest};
use crate::tables::encode;

/// It is plain data, so that it can go to another node, where it is [`Forwardable`].
pub(crate) trait Request: Clone + Send + Sync + 'static {
    type Answer: Serialize + DeserializeOwned + Send + 'static;

    /// Whether it changes the instance.
    const WRITES: bool = false;

    fn when(&self) -> When {
        if Self::WRITES { When::Idle } else { When::Now }
    }

    /// Whether a busy instance pauses for it, where it would otherwise wait until that is idle.
    fn fits_a_pause(&self) -> bool {
        false
    }

    /// False where it may itself have caused a conflict.
    fn may_repeat(&self) -> bool {
        true
    }

    /// The answer for a caller that must not wait for a busy instance.
    fn answer_if_busy(&self) -> Option<Self::Answer> {
        None
    }

    fn run(self, loaded: &mut LoadedInstance) -> Result<Self::Answer>;
}

/// The moment at which an instance attends to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    /// Between any two slices.
    Now,
    /// Once it has taken all the steps that it can, in the order of arrival.
    Idle,
    /// Once it has ended, or only incidents are left of it.
    AtTheEnd,
}

/// A request that is one of [`AnyRequest`]. Its methods are not generic, so that the crates which use
/// the engine do not compile every request's encoding again.
pub(crate) trait Forwardable: Request {
    fn encode_for(self, root: InstanceId) -> Result<Vec<u8>>;

    fn decode_reply(reply: &[u8]) -> Result<Self::Answer, RequestError>;
}

/// Does something with a request whose type is known only once it is decoded.
pub(crate) trait RequestVisitor<T> {
    fn visit<R: Request>(self, request: R) -> T;
}

macro_rules! any_request {
    ($($request:ident),+) => {
        #[derive(Serialize, Deserialize)]
        pub(crate) enum AnyRequest {
            $($request(Box<$request>)),+
        }

        impl AnyRequest {
            pub(crate) fn accept<T>(self, visitor: impl RequestVisitor<T>) -> T {
                match self {
                    $(Self::$request(request) => visitor.visit(*request)),+
                }
            }
        }

        $(impl Forwardable for $request {
            fn encode_for(self, root: InstanceId) -> Result<Vec<u8>> {
                encode(&PeerRequest::Instance(root, AnyRequest::$request(Box::new(self))))
            }

            fn decode_reply(reply: &[u8]) -> Result<Self::Answer, RequestError> {
                PeerReply::decode(reply)
            }
        })+
    };
}

any_request! {
    Apply, ApplyEach, ApplyFirstChunk, AwaitIdle, FindRepeatedCalls, HandOver, LockJobs,
    ReadActivation, ReadActivations, ReadBands, ReadCounts, ReadFanOutRecords, ReadIncidents,
    ReadInventory, ReadIterations, ReadJob, ReadJobs, ReadLocals, ReadOccupancy, ReadOutcome,
    ReadRepeatedCalls, ReadRows, ReadStep, ReadSummary, ReadTimers, ReadTokens,
    ReadUnreadVariables, ReadVariable, ReadVariables, ReadWaiting, ReadWaits
}
