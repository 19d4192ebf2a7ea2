use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// A function of FEEL. Only the expression that made it can call it, and no variable can hold it.
#[derive(Clone)]
pub struct Function {
    body: Arc<dyn Any + Send + Sync>,
    depth: u32,
}

impl Function {
    /// Wraps what an evaluator knows of a function. `depth` is above that of each value that it
    /// holds on to, so that the limit of nesting bounds a chain of functions too.
    #[doc(hidden)]
    pub fn new(body: Arc<dyn Any + Send + Sync>, depth: u32) -> Self {
        Self { body, depth }
    }

    /// What it was made of.
    #[doc(hidden)]
    pub fn body<T: Any>(&self) -> Option<&T> {
        self.body.downcast_ref()
    }

    pub(crate) fn depth(&self) -> u32 {
        self.depth
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.body, &other.body)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("function")
    }
}
