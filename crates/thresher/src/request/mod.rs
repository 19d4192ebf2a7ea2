//! What a caller can ask of an instance.

mod audit;
mod lock_jobs;
mod read;
mod repeated_calls;
mod write;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::lock_jobs::LockedJob;
pub(crate) use self::lock_jobs::{JobFilter, LockJobs, Locked, OwnPriority};
pub(crate) use self::read::*;
pub(crate) use self::repeated_calls::FindRepeatedCalls;
pub(crate) use self::write::*;
use crate::error::Result;
use crate::loaded::LoadedInstance;

/// It is plain data, so that it can go to another node, as one of [`AnyRequest`].
pub(crate) trait Request: Clone + Into<AnyRequest> + Send + Sync + 'static {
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

        $(impl From<$request> for AnyRequest {
            fn from(request: $request) -> Self {
                Self::$request(Box::new(request))
            }
        })+
    };
}

any_request! {
    Apply, ApplyEach, AwaitIdle, HandOver, LockJobs, ReadActivation, ReadActivations, ReadBands,
    ReadCounts, ReadIncidents, ReadIterations, ReadJob, ReadJobs, ReadOccupancy, ReadOutcome,
    ReadRepeatedCalls, ReadSummary, ReadTokens, ReadVariables, ReadWaiting, ReadWaits, ApplyFirstLot, FindRepeatedCalls,
    ReadFanOutRecords, ReadRows, ReadTimers, ReadUnreadVariables, ReadLocals, ReadStep,
    ReadInventory, ReadVariable
}
