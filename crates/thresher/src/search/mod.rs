//! Finds things by the rows of indexes, without loading instances.

mod postings;
mod trees;

pub use self::postings::Direction;
pub(crate) use self::postings::{Conditions, Intersection, Position, Sequence};
pub(crate) use self::trees::{TreeSelector, inventory, read, variable};
