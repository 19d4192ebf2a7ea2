//! A process that is compiled when it is first needed.

use std::fmt;
use std::sync::{Arc, OnceLock};

use thresher_data_plane::Name;
use thresher_model::Process;

type Compile = dyn Fn() -> Option<Arc<Process>> + Send + Sync;

/// A process that may not have been compiled yet.
#[doc(hidden)]
pub struct LazyProcess {
    id: Name,
    compiled: OnceLock<Option<Arc<Process>>>,
    compile: Box<Compile>,
    stand_in: OnceLock<Arc<Process>>,
}

impl LazyProcess {
    /// `compile` is called at most once.
    pub fn new(
        id: Name,
        compile: impl Fn() -> Option<Arc<Process>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            id,
            compiled: OnceLock::new(),
            compile: Box::new(compile),
            stand_in: OnceLock::new(),
        }
    }

    pub fn id(&self) -> &Name {
        &self.id
    }

    /// `None` where its source no longer yields it.
    #[inline]
    pub fn get(&self) -> Option<&Arc<Process>> {
        self.compiled.get_or_init(&self.compile).as_ref()
    }

    /// For those who only show it: an empty process stands for one that cannot be compiled.
    pub fn get_or_empty(&self) -> &Arc<Process> {
        self.get().unwrap_or_else(|| {
            self.stand_in.get_or_init(|| Arc::new(Process::empty(self.id.clone())))
        })
    }
}

impl From<Arc<Process>> for LazyProcess {
    fn from(process: Arc<Process>) -> Self {
        let id = process.id().clone();
        Self { compiled: Some(process).into(), ..Self::new(id, || None) }
    }
}

impl fmt::Debug for LazyProcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LazyProcess").field(&self.id).finish()
    }
}
