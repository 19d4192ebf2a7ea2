//! Random models, and the hosts that run them and check what happens.
//!
//! A seed makes a [`Model`], and decides every choice of a run, so a seed replays a failure.
//!
//! ```
//! use thresher_conformance::{Model, Restarts, ModelKind, Session};
//!
//! let model = Model::generate(7, ModelKind::Confluent);
//! let host = Session::new(&model, 7, Restarts::EveryStep)?.run()?;
//! model.expected().check(&host.variables())?;
//! # Ok::<(), thresher_conformance::Violation>(())
//! ```
//!
//! A [`Session`] drives the runtime alone. The [`simulator`] runs the same models on the whole
//! engine, with a store that fails.
//!
//! This crate uses public interfaces only, and knows nothing of the scenario files beside it.

mod audit;
mod host;
mod model;
mod rng;
mod session;
pub mod simulator;
mod violation;

pub use host::{Host, Records, Restarts, environment};
pub use model::{Answer, Expected, Model, ModelKind};
pub use rng::Rng;
pub use session::Session;
pub use violation::{Checked, Violation};

/// The manual's Rust blocks, as tests. The pages are outside every published package.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../docs/diagrams.md")]
    struct Diagrams;
    #[doc = include_str!("../../docs/embedding.md")]
    struct Embedding;
    #[doc = include_str!("../../docs/import.md")]
    struct Import;
    #[doc = include_str!("../../docs/searching.md")]
    struct Searching;
}
