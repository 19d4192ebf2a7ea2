//! Events: waiting for them, throwing them, and finding who catches what.

mod catch;
mod compensation;
mod errand;
mod index;
mod propagate;
mod throw;

pub(crate) use self::catch::{
    Catch, EventGateway, Hook, Named, catch_on_boundary, deliver, is_unarmed, listen, receive,
    reindex, ring, scope_is_unarmed, waits,
};
pub(crate) use self::compensation::Undoing;
pub(crate) use self::errand::{Errand, Errands, broadcast, signal_from_outside};
pub(crate) use self::index::{Signals, Watchers, wake_watchers};
pub(crate) use self::propagate::{raise, throw_from_task};
pub(crate) use self::throw::{Throw, publish};
