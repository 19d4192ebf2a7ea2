//! The expression languages of a process: a native one, JUEL, FEEL and a subset of XPath.
//!
//! An [`Expression`] is parsed once, into a tree that all four languages share, and its functions
//! are resolved then. It can be evaluated any number of times, from any thread, against a
//! [`Context`](thresher_data_plane::Context).
//!
//! ```
//! use thresher_expression::Expression;
//! use thresher_expression::data::{Map, Value};
//!
//! let variables = Map::from_iter([("net", 200), ("limit", 250)]);
//! for source in ["net * 1.19 < limit", "${net * 1.19 lt limit}"] {
//!     assert!(Expression::parse(source)?.test(&variables)?);
//! }
//!
//! let gross = Expression::parse("net * 1.19")?;
//! assert_eq!(gross.evaluate(&variables)?, Value::from(238));
//!
//! let error = Expression::parse("net + tax")?.evaluate(&variables).unwrap_err();
//! assert_eq!(error.to_string(), "`tax` is not set");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate knows nothing of BPMN or of scopes. It has no clock, no random numbers and no side
//! effects, so an expression gives the same result whenever its context gives the same answers.
//! The exception is JavaScript, behind the feature `javascript`, which has `Math.random`.

mod analysis;
mod error;
mod eval;
mod expression;
mod host;
mod javascript;
mod language;
mod library;
mod limits;
mod origin;
mod syntax;
#[doc(hidden)]
pub mod term;
mod tree;

pub use analysis::Type;
pub use error::{EvalError, ParseError, ParseErrorKind};
pub use expression::Expression;
#[doc(hidden)]
pub use host::{ARGUMENTS, Callee, Change, Host, RESULT, Site, Subject, TaskChange};
pub use javascript::{MAX_SCRIPT_MEMORY, MAX_SCRIPT_STEPS, MAX_SCRIPT_TIME};
pub use language::Language;
pub use limits::{
    MAX_CALL_DEPTH, MAX_ITEMS, MAX_LOADED_WEIGHT, MAX_NESTING, MAX_SOURCE_BYTES, MAX_TEXT_BYTES,
    MAX_WORK,
};
pub use thresher_data_plane as data;
