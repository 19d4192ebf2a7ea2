//! Expectations of incidents.

use std::collections::VecDeque;

use thresher::{Incident, IncidentChoice, InstanceHandle};

use super::Differences;
use crate::error::{StepResult, failed};
use crate::format::{ExpectedIncident, Ordinals, Target};

const SHOWN: usize = 10;

pub(super) async fn open(instance: &InstanceHandle) -> StepResult<Vec<Incident>> {
    Ok(instance.incidents(IncidentChoice::default(), usize::MAX).await?)
}

pub(super) fn compare(
    listed: &[ExpectedIncident],
    open: &[Incident],
    differences: &mut Differences,
) {
    if listed.len() != open.len() || !are_listed(open, listed) {
        let entries = listed.iter().map(|ExpectedIncident { element, ordinal, mentions }| {
            let mention = mentions.as_ref().map(|text| format!(" with {text:?}"));
            format!("{}{}", Target(element, ordinal), mention.unwrap_or_default())
        });
        differences.note("incidents", list(entries), describe(open));
    }
}

/// Fails where an instance has an incident that is not listed.
pub(crate) async fn check_all_listed(
    instance: &InstanceHandle,
    listed: &[ExpectedIncident],
) -> StepResult {
    let open = open(instance).await?;
    match are_listed(&open, listed) {
        true => Ok(()),
        false => failed(format!(
            "the scenario ends with an incident that its last `expect` does not list: {}",
            describe(&open)
        )),
    }
}

pub(super) fn describe(open: &[Incident]) -> String {
    list(open.iter().map(|Incident { place, message, .. }| {
        format!("{} ({message})", Target(&place.element, &Ordinals::of(place)))
    }))
}

fn list(entries: impl ExactSizeIterator<Item = String>) -> String {
    let more = entries.len().saturating_sub(SHOWN);
    let more = (more > 0).then(|| format!("and {more} more"));
    format!("[{}]", entries.take(SHOWN).chain(more).collect::<Vec<_>>().join(", "))
}

fn fits(entry: &ExpectedIncident, incident: &Incident) -> bool {
    let is_mentioned =
        |text: &String| incident.message.to_lowercase().contains(&text.to_lowercase());
    entry.element == incident.place.element
        && entry.ordinal.fit(&incident.place)
        && entry.mentions.as_ref().is_none_or(is_mentioned)
}

/// Whether each incident can have an entry to itself. A vague entry fits many, so this is a
/// bipartite matching, found by augmenting paths.
fn are_listed(open: &[Incident], listed: &[ExpectedIncident]) -> bool {
    let mut holders: Vec<Option<usize>> = vec![None; listed.len()];
    (0..open.len()).all(|incident| {
        // For each entry that was reached: the incident that wants it, and the entry it gives up.
        let mut wanted: Vec<Option<(usize, Option<usize>)>> = vec![None; listed.len()];
        let mut queue = VecDeque::from([(incident, None)]);
        while let Some(candidate) = queue.pop_front() {
            for (entry, text) in listed.iter().enumerate() {
                if wanted[entry].is_some() || !fits(text, &open[candidate.0]) {
                    continue;
                }
                wanted[entry] = Some(candidate);
                let Some(holder) = holders[entry] else {
                    let mut vacant = Some(entry);
                    while let Some((entry, (taker, left))) =
                        vacant.and_then(|it| Some(it).zip(wanted[it]))
                    {
                        (holders[entry], vacant) = (Some(taker), left);
                    }
                    return true;
                };
                queue.push_back((holder, Some(entry)));
            }
        }
        false
    })
}
