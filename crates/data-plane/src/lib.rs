//! The data of a process: its values, and the [`Context`] in which a name is read.
//!
//! A [`Value`] is immutable and cheap to clone, so a list of a million items is shared and never
//! copied. Values convert to and from any serde type.
//!
//! ```
//! use thresher_data_plane::{Number, Value, from_value, to_value};
//!
//! let prices = to_value(&[0.1, 0.2])?;
//! let mut total = Number::from(0);
//! for price in prices.as_list().into_iter().flatten().filter_map(Value::as_number) {
//!     total = total.checked_add(price).ok_or("overflow")?;
//! }
//! assert_eq!(from_value::<f64>(&total.into())?, 0.3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate knows nothing of BPMN. Types of [`jiff`], [`rust_decimal`] and [`smol_str`] are in
//! its signatures, so they are re-exported, and a breaking release of one is a breaking release here.

mod binary;
mod collection;
mod context;
mod convert;
mod frame;
mod function;
pub mod json;
mod kinds;
mod number;
mod paged;
mod range;
#[doc(hidden)]
pub mod scope;
mod time;
mod typed;
mod value;

pub use binary::{Bytes, File};
#[doc(hidden)]
pub use collection::Size;
pub use collection::{List, Map};
pub use context::{Context, Source};
#[doc(hidden)]
pub use convert::from_context;
pub use convert::{ConvertError, from_value, to_value};
#[doc(hidden)]
pub use frame::{Frame, Hold, Mark, Slot};
pub use function::Function;
pub use jiff::Timestamp;
pub use number::{Number, NumberError, Rounding};
pub use paged::PagedList;
#[doc(hidden)]
pub use paged::{ListBuffer, ListId, ListWriter, PageError, PageSizes, PageStore, Run};
pub use range::Range;
pub use time::{Duration, Time, TimeError, TimeForm, Zone};
pub use typed::Typed;
pub use value::{MAX_DEPTH, MAX_WEIGHT, Value, ValueTooLarge};
pub use {jiff, rust_decimal, smol_str};

/// A name or a text: inline when short, shared when long, so a clone never copies much.
pub type Name = smol_str::SmolStr;
