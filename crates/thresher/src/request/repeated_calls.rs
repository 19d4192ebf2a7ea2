//! The request that searches the instances which iterations have called.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name, Value};
use thresher_runtime::{DefinitionId, Summary, View};

use super::Request;
use crate::error::Result;
use crate::loaded::LoadedInstance;

/// So many are in memory at a time.
const PAGE: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FindRepeatedCalls {
    pub(crate) process: Option<Name>,
    pub(crate) definition: Option<DefinitionId>,
    pub(crate) business_key: Option<Name>,
    pub(crate) only_without_key: bool,
    pub(crate) equal: Vec<(Name, Value)>,
    pub(crate) elements: Option<Vec<Name>>,
    /// The variables to return with each.
    pub(crate) read: Vec<Name>,
    pub(crate) limit: usize,
}

impl FindRepeatedCalls {
    fn if_wanted(&self, view: View<'_>, summary: Summary) -> Option<(Summary, Map)> {
        let own = view.locals(summary.id)?;
        let is_at = |elements: &Vec<Name>| {
            view.occupancy(summary.id).keys().any(|it| elements.contains(it))
        };
        let is_wanted = self.process.as_ref().is_none_or(|it| *it == summary.process)
            && self.definition.is_none_or(|it| it == summary.definition)
            && (self.business_key.is_none() || self.business_key == summary.business_key)
            && !(self.only_without_key && summary.business_key.is_some())
            && self.equal.iter().all(|(name, value)| own.get(name) == Some(value))
            && self.elements.as_ref().is_none_or(is_at);
        let read = self.read.iter().filter_map(|name| Some((name.clone(), own.get(name)?.clone())));
        is_wanted.then(|| (summary, read.collect()))
    }
}

impl Request for FindRepeatedCalls {
    type Answer = Vec<(Summary, Map)>;

    fn run(self, loaded: &mut LoadedInstance) -> Result<Self::Answer> {
        let mut found = Vec::new();
        for skip in (0..).step_by(PAGE) {
            let page = loaded.inspect(|view| {
                let calls = view.page_of_repeated_calls(skip, PAGE);
                Vec::from_iter(calls.into_iter().map(|summary| self.if_wanted(view, summary)))
            })?;
            let is_last = page.len() < PAGE;
            found.extend(page.into_iter().flatten());
            if is_last || found.len() >= self.limit {
                break;
            }
        }
        found.truncate(self.limit);
        Ok(found)
    }
}
