//! Values and serde: their own wire form, and conversion to and from other types.

mod from_value;
mod peer;
mod to_value;
mod wire;

use std::fmt::Display;

pub use from_value::{from_context, from_value};
pub use to_value::to_value;

/// A value does not fit a Rust type, or the reverse. The message names the place in the value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", if path.is_empty() { String::new() } else { format!("`{}`: ", path.trim_start_matches('.')) })]
pub struct ConvertError {
    path: String,
    message: String,
}

impl ConvertError {
    fn new(message: impl Display) -> Self {
        Self { path: String::new(), message: message.to_string() }
    }

    fn under(mut self, step: impl Display) -> Self {
        self.path = format!("{step}{}", self.path);
        self
    }
}

impl serde::ser::Error for ConvertError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for ConvertError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}
