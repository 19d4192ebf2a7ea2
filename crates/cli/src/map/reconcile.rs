//! Going on with a stored map: holding it against the input and the command as they are now.

use anyhow::Context;
use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use thresher::{Engine, ErrorKind, IncidentChoice, InstanceState, RowState};

use super::model::{Settings, StoredMap};
use super::positions::Positions;
use crate::input::ItemFile;
use crate::output::{self, counted, shell_word};
use crate::paged::ListCursor;
use crate::rows::{PAGE, RowSource};
use crate::signals::Signals;

const ACCEPT: &str = "--accept-changes";

/// What differs between a stored map and its input.
pub(super) struct Changes {
    /// The positions whose items need a new iteration.
    positions: Positions,
    finished: u64,
    /// The unfinished items that the input no longer has.
    dropped: u64,
}

impl Changes {
    pub(super) fn replaces_items(&self) -> bool {
        !self.positions.is_empty() || self.dropped > 0
    }
}

/// Reads, and changes nothing. Work that is finished stays so, unless `is_accepted`.
pub(super) async fn compare(
    stored: &StoredMap,
    engine: &Engine,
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
    if settings.count == 0 && stored.settings.count > 0 && !is_accepted {
        let stored = counted(stored.settings.count, "item");
        bail!("{} is empty, and the store's map has {stored}. {ACCEPT} drops them.", file.name);
    }
    let mut have_ended = Vec::new();
    for part in &stored.parts {
        have_ended.push(part.instance.summary().await?.state != InstanceState::Active);
    }
    let mut changes = Changes { positions: Positions::default(), finished: 0, dropped: 0 };
    let (mut rows, mut items) = (RowSource::Map(stored).reader(PAGE), file.items());
    let mut originals: Vec<_> =
        stored.parts.iter().map(|part| ListCursor::new(engine, &part.items)).collect();
    while let Some(row) = rows.next().await? {
        let (position, item) = (row.ordinal, items.next().transpose()?);
        let (part, ordinal) = stored.owner(position).context("a row belongs to no part")?;
        // The row of an item that an operator has mended shows the mended one.
        let is_same = item == row.item || item.as_ref() == originals[part].get(ordinal).await?;
        if row.state == RowState::Completed && !is_same && !is_accepted {
            let change = match item {
                Some(_) => format!("{} has changed since it was done", file.place(position)),
                None => format!("{} lacks item {}, which was done", file.name, position + 1),
            };
            bail!(
                "{change}. Items are told by their order, so new ones go at the end, and one that \
                 is not wanted stays where it is, for `thresher skip`. {ACCEPT} does each changed item again."
            );
        }
        changes.finished += u64::from(is_same && row.state == RowState::Completed);
        let is_unfinished = !matches!(row.state, RowState::Completed | RowState::Skipped);
        changes.dropped += u64::from(item.is_none() && is_unfinished);
        let is_given_up = row.state == RowState::Cancelled || (is_unfinished && have_ended[part]);
        if item.is_some() && (!is_same || is_given_up) {
            changes.positions.add(position..position + 1);
        }
    }
    changes.positions.add(stored.settings.count..settings.count);
    Ok(changes)
}

/// Starts a part for what has changed. The iterations that it replaces are then given up, and
/// those that had failed are retried; all of that can be repeated after a crash.
pub(super) async fn apply(
    mut stored: StoredMap,
    engine: &Engine,
    signals: &mut Signals,
    file: &ItemFile,
    settings: &Settings,
    Changes { positions, finished, dropped }: Changes,
) -> Result<StoredMap> {
    output::note(format_args!("Going on: {finished} of {} done.", counted(settings.count, "item")));
    if dropped > 0 {
        let dropped = counted(dropped, "unfinished item");
        output::note(format_args!("Giving up {dropped} that the input no longer has."));
    }
    if !positions.is_empty() || stored.settings != *settings {
        stored =
            StoredMap::extend(Some(stored), engine, signals, (file, settings), &positions).await?;
    }
    for (index, part) in stored.parts.iter().enumerate() {
        if part.instance.summary().await?.state != InstanceState::Active {
            continue;
        }
        let fan_out = engine.fan_out(part.fan_out.token);
        let mut replaced = stored.replaced_ordinals(index).peekable();
        while replaced.peek().is_some() {
            try_join_all(replaced.by_ref().take(PAGE).map(|it| unless_over(fan_out.skip(it))))
                .await?;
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
