//! Several `thresher serve` on one PostgreSQL. Leases and timers run in real time here.

mod accounts;
mod faults;
mod ledger;
mod load;
pub(crate) mod nodes;
mod replication;
mod sharing;
mod topics;
