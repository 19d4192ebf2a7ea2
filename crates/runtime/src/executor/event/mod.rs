//! Events: waiting for them, delivering them, and finding who catches what.

mod catch;
pub(crate) mod compensation;
mod condition;
mod index;
mod pending_throw;
pub(crate) mod propagate;
mod trigger;

pub(crate) use self::catch::{
    CatchEvent, EventGateway, catch_on_boundary, deliver, is_awaited, is_unarmed, listen,
    move_timer, next_timer, on_timer, receive, release_guarded, scope_is_unarmed, set_resident,
    set_waiting,
};
pub(crate) use self::index::{ConditionIndex, SignalIndex, notify_conditions};
pub(crate) use self::pending_throw::{
    PendingThrow, PendingThrowExecutor, broadcast, publish, signal_from_outside,
};
pub(crate) use self::propagate::{raise, throw_from_task};
pub(crate) use self::trigger::{ArmedTrigger, NamedEvent};
