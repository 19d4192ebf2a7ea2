//! What each kind of element does. These modules call the [machine](crate::machine), which calls
//! them back through its traits `Executor` and `Parent`.

pub(crate) mod call;
pub(crate) mod event;
pub(crate) mod flow;
pub(crate) mod iteration;
mod mend;
pub(crate) mod process;
pub(crate) mod repair;
pub(crate) mod scope;
pub(crate) mod sub_process;
pub(crate) mod task;
pub(crate) mod throw;
