//! Tests of BPMN models, written as data and run in virtual time.
//!
//! A scenario is a YAML file that names models, stands in for their work, acts on them and says
//! what must then hold:
//!
//! ```yaml
//! models: [orders.bpmn]
//! tasks:
//!   price: { set: { total: "order.price * order.quantity" } }
//! steps:
//!   - start: { variables: { orders: [{ price: 3, quantity: 2 }] } }
//!   - expect: { state: completed, variables: { totals: [6] } }
//! ```
//!
//! ```no_run
//! # async fn test() -> Result<(), thresher_scenario::Error> {
//! let runner = thresher_scenario::Runner::new().restart_each_step(true);
//! for file in thresher_scenario::find(&["models".into()])? {
//!     let report = runner.run(&file).await;
//!     assert!(report.passed(), "{}: {:?}", file.display(), report.message());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! The feature `postgres` lets [`Runner::store`] name a PostgreSQL database.

mod actions;
mod decision_tests;
mod error;
mod expect;
mod find;
mod format;
mod harness;
mod models;
mod repairs;
mod runner;
mod stand_in;
mod storage;

pub use find::{Error, find, find_with_decision_tests};
pub use runner::{Report, Runner};
