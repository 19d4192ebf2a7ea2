//! Counts requests and answers against the engine's budget of memory.

mod answer;
mod request;

pub(crate) use self::answer::{Json, binary, finish_answers, json_array, json_lines, written};
pub(crate) use self::request::{BodyError, receive, reserve_for_parsing};

/// What is no larger is neither counted nor moved to another thread. The limit of connections
/// bounds it, and work can be finished and cancelled however short memory is.
const SMALL: usize = 64 << 10;
