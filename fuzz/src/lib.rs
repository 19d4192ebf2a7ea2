//! What the fuzz targets do with an input. Here a panic is how a fault is reported.

pub mod dmn;
mod drive;
pub mod expression;
pub mod import;
pub mod json;
pub mod markup;
pub mod records;
pub mod timer;
