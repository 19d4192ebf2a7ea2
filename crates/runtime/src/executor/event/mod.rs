//! Events: waiting for them, delivering them, and finding who catches what.

mod catch;
pub(crate) mod compensation;
mod index;
mod pending_throw;
pub(crate) mod propagate;

pub(crate) use self::catch::{
    ArmedTrigger, CatchEvent, EventGateway, NamedEvent, catch_on_boundary, deliver, is_awaited,
    is_unarmed, listen, on_timer, receive, scope_is_unarmed, set_resident,
};
pub(crate) use self::index::{ConditionIndex, SignalIndex, notify_conditions};
pub(crate) use self::pending_throw::{
    PendingThrow, PendingThrowExecutor, broadcast, publish, signal_from_outside,
};
pub(crate) use self::propagate::{raise, throw_from_task};
