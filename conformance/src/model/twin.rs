//! A copy of a process that does the same, with its elements reordered and renamed.

use std::collections::BTreeMap;

use thresher::Name;
use thresher::model::{Body, Element, Position, ProcessBuilder, SubProcessKind, Trigger, Work};

/// What an id of the copy ends in.
pub(crate) const SUFFIX: &str = "_twin";

/// Returns the copy, and the new id of each element.
pub(crate) fn of(process: &ProcessBuilder) -> (ProcessBuilder, BTreeMap<Name, Name>) {
    let (mut twin, mut renamed) = (process.clone(), BTreeMap::new());
    rearrange(&mut twin.body, &mut renamed);
    follow(&mut twin.body, &renamed);
    (twin, renamed)
}

fn rearrange(body: &mut Body, renamed: &mut BTreeMap<Name, Name>) {
    body.elements.reverse();
    // A gateway tries its flows in order, so those of one source keep theirs.
    body.flows.sort_by(|a, b| b.source.cmp(&a.source));
    for element in &mut body.elements {
        renamed.insert(element.id().clone(), format!("{}{SUFFIX}", element.id()).into());
        // An ad-hoc sub-process names its activities in expressions, and starts them in order.
        if let Element::Activity(activity) = element
            && let Work::SubProcess(inner) = &mut activity.work
            && !matches!(inner.kind, SubProcessKind::AdHoc(_))
        {
            rearrange(&mut inner.body, renamed);
        }
    }
}

fn follow(body: &mut Body, renamed: &BTreeMap<Name, Name>) {
    let rename = |id: &mut Name| *id = renamed.get(id).unwrap_or(id).clone();
    for flow in &mut body.flows {
        [&mut flow.source, &mut flow.target].into_iter().for_each(rename);
    }
    for element in &mut body.elements {
        match element {
            Element::Gateway(gateway) => rename(&mut gateway.id),
            Element::Activity(activity) => {
                rename(&mut activity.id);
                activity.compensated_by.iter_mut().for_each(rename);
                if let Work::SubProcess(inner) = &mut activity.work {
                    follow(&mut inner.body, renamed);
                }
            }
            Element::Event(event) => {
                rename(&mut event.id);
                if let Position::Boundary(activity) = &mut event.position {
                    rename(activity);
                }
                for trigger in &mut event.triggers {
                    if let Trigger::Compensation { activity: Some(activity), .. } = trigger {
                        rename(activity);
                    }
                }
            }
        }
    }
}
