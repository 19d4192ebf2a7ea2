//! Going on with a stored map: holding it against the input and the command as they are now.

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use thresher::data::List;
use thresher::{Engine, ErrorKind, IncidentChoice, InstanceState, RowState, Value};

use super::model::{Settings, StoredMap};
use crate::input::ItemFile;
use crate::output::{self, counted, shell_word};
use crate::rows::{PAGE, RowSource};

const ACCEPT: &str = "--accept-changes";

/// What differs between a stored map and its input.
pub(super) struct Changes {
    /// The positions whose items need a new iteration.
    positions: Vec<usize>,
    finished: usize,
}

/// Reads, and changes nothing. Work that is finished stays so, unless `is_accepted`.
pub(super) async fn compare(
    stored: &StoredMap,
    file: &ItemFile,
    settings: &Settings,
    is_accepted: bool,
) -> Result<Changes> {
    if stored.settings.command != settings.command && !is_accepted {
        let words = |it: &Settings| {
            it.command.iter().map(|it| shell_word(it)).collect::<Vec<_>>().join(" ")
        };
        bail!(
            "the store holds a map of another command.\n  stored: {}\n  now:    {}\n\
             Give another --store, or {ACCEPT} to keep what is done and do the rest with this one.",
            words(&stored.settings),
            words(settings)
        );
    }
    let mut changes = Changes { positions: Vec::new(), finished: 0 };
    let mut rows = RowSource::Map(stored).reader(PAGE);
    while let Some(row) = rows.next().await? {
        let position = row.ordinal as usize;
        let (part, ordinal) = stored.owner(position);
        let item = file.items.get(position);
        let is_same = item == part.items.get(ordinal as usize);
        if row.state == RowState::Completed && !is_same && !is_accepted {
            let change = match item {
                Some(_) => format!("{} has changed since it was done", file.place(position)),
                None => format!("{} lacks item {}, which was done", file.name, position + 1),
            };
            bail!(
                "{change}. Items are told by their order, so new ones go at the end. \
                 {ACCEPT} does each changed item again."
            );
        }
        changes.finished += usize::from(is_same && row.state == RowState::Completed);
        if item.is_some() && (!is_same || row.state == RowState::Cancelled) {
            changes.positions.push(position);
        }
    }
    changes.positions.extend(stored.settings.count..settings.count);
    Ok(changes)
}

/// Starts a part for what has changed. The iterations that it replaces are then given up, and
/// those that had failed are retried; all of that can be repeated after a crash.
pub(super) async fn apply(
    mut stored: StoredMap,
    engine: &Engine,
    file: &ItemFile,
    settings: &Settings,
    Changes { positions, finished }: Changes,
) -> Result<StoredMap> {
    output::note(format_args!("Going on: {finished} of {} done.", counted(settings.count, "item")));
    if !positions.is_empty() || stored.settings != *settings {
        let items: List = positions.iter().filter_map(|it| file.items.get(*it).cloned()).collect();
        let positions = positions.into_iter().map(Value::from).collect();
        stored = StoredMap::extend(Some(stored), engine, settings, items, Some(positions)).await?;
    }
    for (index, part) in stored.parts.iter().enumerate() {
        if part.instance.summary().await?.state != InstanceState::Active {
            continue;
        }
        let fan_out = engine.fan_out(part.fan_out.token);
        let is_owned = stored.owned_ordinals(index);
        let replaced: Vec<_> =
            (0..).zip(is_owned).filter(|(_, it)| !it).map(|(it, _)| it).collect();
        for ordinals in replaced.chunks(PAGE) {
            try_join_all(ordinals.iter().map(|it| unless_over(fan_out.skip(*it)))).await?;
        }
        unless_over(fan_out.proceed()).await?;
        unless_over(part.instance.retry(IncidentChoice::default())).await?;
    }
    Ok(stored)
}

/// It is no error that there is nothing left to act on.
async fn unless_over<T>(action: impl Future<Output = thresher::Result<T>>) -> Result<()> {
    match action.await {
        Err(error) if !matches!(error.kind(), ErrorKind::Closed | ErrorKind::Unknown) => {
            Err(error.into())
        }
        _ => Ok(()),
    }
}
