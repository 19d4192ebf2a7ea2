use std::fmt::Display;

use thresher_data_plane::{Name, Value, ValueTooLarge};

/// Why a text is no expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParseErrorKind {
    /// It breaks its language's grammar, or gives a function the wrong arguments.
    Syntax,
    /// It calls a function that its language does not have here.
    UnknownFunction,
    /// It is JUEL that calls a method of a Java bean.
    BeanCall,
    /// It is too long or nests too deeply.
    Limit,
}

/// A text is no expression.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    kind: ParseErrorKind,
    offset: usize,
    name: Option<Box<str>>,
    message: Box<str>,
}

impl ParseError {
    pub(crate) fn new(kind: ParseErrorKind, offset: usize, message: impl Into<Box<str>>) -> Self {
        Self { kind, offset, name: None, message: message.into() }
    }

    pub(crate) fn syntax(offset: usize, message: impl Into<Box<str>>) -> Self {
        Self::new(ParseErrorKind::Syntax, offset, message)
    }

    pub(crate) fn unknown_function(offset: usize, name: &str) -> Self {
        let message = format!("there is no function `{}`", excerpt(name));
        Self::new(ParseErrorKind::UnknownFunction, offset, message).naming(name)
    }

    pub(crate) fn naming(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Where the fault is, in bytes from the start of the text.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The kind of fault.
    pub fn kind(&self) -> ParseErrorKind {
        self.kind
    }

    /// The function or the bean at fault.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

pub(crate) type Outcome<T = Value> = Result<T, EvalError>;

/// An expression has no value in a context.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct EvalError(Box<Cause>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Cause {
    #[error("`{0}` is not set")]
    Unset(String),
    #[error("the map has no key `{0}`")]
    NoKey(String),
    /// An operation is not defined for its operands, which FEEL answers with null.
    #[error("{0}")]
    Misfit(String),
    /// An error in every language.
    #[error("{0}")]
    Fatal(String),
}

impl EvalError {
    pub(crate) fn unset(root: &str, keys: &[Name]) -> Self {
        let path = keys.iter().fold(root.to_owned(), |path, key| path + "." + key);
        Self(Box::new(Cause::Unset(path)))
    }

    pub(crate) fn no_key(key: &str) -> Self {
        Self(Box::new(Cause::NoKey(excerpt(key))))
    }

    pub(crate) fn misfit(message: impl Display) -> Self {
        Self(Box::new(Cause::Misfit(message.to_string())))
    }

    /// An error that ends the evaluation in every language.
    #[doc(hidden)]
    pub fn fatal(message: impl Display) -> Self {
        Self(Box::new(Cause::Fatal(message.to_string())))
    }

    pub(crate) fn is_misfit(&self) -> bool {
        matches!(*self.0, Cause::Misfit(_))
    }

    /// The error as it reads where the variable `from` is called `to`.
    pub(crate) fn renamed(mut self, from: &str, to: &str) -> Self {
        if let Cause::Unset(path) = &mut *self.0
            && path.strip_prefix(from).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        {
            path.replace_range(..from.len(), to);
        }
        self
    }

    /// Whether it read a name, or a key of a map, that is not set.
    pub fn is_unset(&self) -> bool {
        matches!(*self.0, Cause::Unset(_) | Cause::NoKey(_))
    }
}

impl From<thresher_data_plane::PageError> for EvalError {
    fn from(error: thresher_data_plane::PageError) -> Self {
        Self::fatal(error)
    }
}

pub(crate) fn too_large(error: ValueTooLarge) -> EvalError {
    EvalError::fatal(error)
}

/// The start of a user's text, short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
