use std::fmt;
use std::ops::Bound;
use std::sync::Arc;

use crate::collection::Size;
use crate::{Map, Value};

/// The values between two ends, as FEEL's `[1..10)`, or on one side of one, as its `< 10`.
#[derive(Clone)]
pub struct Range(Arc<Ends>);

struct Ends {
    start: Bound<Value>,
    end: Bound<Value>,
    is_equal: Option<bool>,
    size: Size,
}

fn value_of(end: Bound<&Value>) -> Option<&Value> {
    match end {
        Bound::Included(value) | Bound::Excluded(value) => Some(value),
        Bound::Unbounded => None,
    }
}

impl Range {
    /// The range between two ends.
    pub fn new(start: Bound<Value>, end: Bound<Value>) -> Self {
        Self::of(start, end, None)
    }

    /// FEEL's `= value`, or where it is not to be equal, `!= value`. Both ends are that value.
    pub fn equality(value: Value, is_equal: bool) -> Self {
        let end = if is_equal { Bound::Included(value) } else { Bound::Excluded(value) };
        Self::of(end.clone(), end, Some(is_equal))
    }

    fn of(start: Bound<Value>, end: Bound<Value>, is_equal: Option<bool>) -> Self {
        let values = [start.as_ref(), end.as_ref()].into_iter().filter_map(value_of);
        let size = values.fold(Size::EMPTY, |size, value| size.plus("", value));
        Self(Arc::new(Ends { start, end, is_equal, size }))
    }

    /// Its lower end.
    pub fn start(&self) -> Bound<&Value> {
        self.0.start.as_ref()
    }

    /// Its upper end.
    pub fn end(&self) -> Bound<&Value> {
        self.0.end.as_ref()
    }

    /// The value of its lower end, if it has one.
    pub fn start_value(&self) -> Option<&Value> {
        value_of(self.start())
    }

    /// The value of its upper end, if it has one.
    pub fn end_value(&self) -> Option<&Value> {
        value_of(self.end())
    }

    /// For an [`equality`](Self::equality), which of the two it is.
    pub fn is_equal(&self) -> Option<bool> {
        self.0.is_equal
    }

    /// What expressions and JSON see of it: `start`, `end`, `start included` and `end included`.
    pub fn properties(&self) -> Map {
        let value = |end| Value::from(value_of(end).cloned());
        let is_included = |end| Value::from(matches!(end, Bound::Included(_)));
        Map::from_iter([
            ("start", value(self.start())),
            ("start included", is_included(self.start())),
            ("end", value(self.end())),
            ("end included", is_included(self.end())),
        ])
    }

    pub(crate) fn size(&self) -> Size {
        self.0.size
    }
}

impl PartialEq for Range {
    fn eq(&self, other: &Self) -> bool {
        (self.start(), self.end(), self.is_equal())
            == (other.start(), other.end(), other.is_equal())
    }
}

/// As FEEL writes it.
impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |end, included, excluded| match end {
            Bound::Included(_) => included,
            _ => excluded,
        };
        match (value_of(self.start()), value_of(self.end())) {
            (Some(value), _) if self.is_equal().is_some() => {
                f.write_str(sign(self.start(), "= ", "!= ")).and_then(|()| value.write_quoted(f))
            }
            (Some(start), Some(end)) => {
                f.write_str(sign(self.start(), "[", "("))?;
                start.write_quoted(f)?;
                f.write_str("..")?;
                end.write_quoted(f)?;
                f.write_str(sign(self.end(), "]", ")"))
            }
            (Some(start), None) => {
                f.write_str(sign(self.start(), ">= ", "> ")).and_then(|()| start.write_quoted(f))
            }
            (None, Some(end)) => {
                f.write_str(sign(self.end(), "<= ", "< ")).and_then(|()| end.write_quoted(f))
            }
            (None, None) => f.write_str("-"),
        }
    }
}

impl fmt::Debug for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
