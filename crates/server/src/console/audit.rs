//! What people and operators have changed in an instance.

use maud::{Markup, html};
use thresher::{AuditEntry, AuditedChange, DefinitionId, Engine, InstanceId, Operation, TokenId};

use super::page::Result;
use super::parts::{address, damage, instance_address, paging, table, trail_pager};
use super::words::{abridged, clock};

const ROWS: usize = 50;
const CHANGES_SHOWN: usize = 10;

pub(super) async fn list(engine: &Engine, id: InstanceId, trail: &str) -> Result<Markup> {
    let page = engine.audit(Some(id), paging(ROWS, trail)?).await?;
    let own = page.items.iter().filter(|it| id.is_root() || it.instance == Some(id));
    let rows = html! {
        @for entry in own {
            tr {
                td.time { (clock(entry.at, engine.zone())) }
                td {
                    (abridged(entry.by.as_deref().unwrap_or("An administrator"), 60))
                    @if let Some(holder) = &entry.on_behalf_of { " for " (abridged(holder, 60)) }
                }
                td { (deed(entry, id)) }
                td.wide { @for it in entry.changes.iter().take(CHANGES_SHOWN) { p { (change(engine, entry, it).await) } } }
            }
        }
    };
    Ok(html! {
        (damage(&page.damaged))
        @if !page.items.is_empty() {
            (table(&[&format!("Time ({})", engine.zone()), "Who", "Did", "Before and after"], rows))
            (trail_pager(trail, page.next, |after| address(&instance_address(id), [("changes", after)]) + "#history"))
        }
    })
}

fn deed(entry: &AuditEntry, shown: InstanceId) -> Markup {
    let verb = match entry.operation {
        Operation::Start => "Started it",
        Operation::Cancel => "Cancelled it",
        Operation::SetVariables => "Set variables",
        Operation::SetLocalVariables => "Mended",
        Operation::Migrate => "Migrated it",
        Operation::Move => "Moved a token",
        Operation::Suspend => "Suspended it",
        Operation::Activate => "Activated it",
        Operation::SetTimer => "Set the timer",
        Operation::Retry => "Retried",
        Operation::Skip => "Skipped in",
        Operation::Limit => "Limited",
        Operation::Proceed => "Let go on",
        Operation::Claim => "Claimed",
        Operation::Unclaim => "Released",
        Operation::Assign => "Assigned",
        Operation::Delegate => "Delegated",
        Operation::Resolve => "Handed back",
        Operation::Comment => "Commented on",
        Operation::Complete => "Completed",
        Operation::ThrowError | Operation::Fail => "Failed",
        Operation::Unlock => "Unlocked",
        Operation::Deliver => "Sent",
        _ => "Changed",
    };
    html! {
        (verb)
        @if let Some(subject) = &entry.subject {
            " " code { (abridged(subject.parse::<TokenId>().map_or(subject.to_string(), |id| id.short().to_string()), 100)) }
        }
        @if let Some(called) = entry.instance.filter(|it| *it != shown) {
            " in " a href=(instance_address(called)) { "#" (called.short()) }
        }
    }
}

async fn change(engine: &Engine, entry: &AuditEntry, change: &AuditedChange) -> Markup {
    let is_definition = entry.operation == Operation::Migrate && change.name == "definition";
    let mut sides = Vec::new();
    for value in [&change.old, &change.new] {
        let number = value.as_i64().filter(|_| is_definition).and_then(|it| it.try_into().ok());
        let definition = match number {
            Some(number) => engine.definition(DefinitionId::new(number)).await.ok(),
            None => None,
        };
        let version = definition.map(|it| format!("{} version {}", it.process_id(), it.version()));
        sides.push(version.unwrap_or_else(|| abridged(value, 160)));
    }
    html! { (abridged(&change.name, 60)) ": " code { (sides.join(" → ")) } }
}
