//! How far an operation on many instances has come, and which it could not change.

use axum::extract::{Path, Query};
use maud::html;
use serde::Deserialize;

use crate::console::Console;
use crate::console::page::{Page, Result, Section};
use crate::console::parts::{Tone, address, badge, instance_address, paging, table, trail_pager};
use crate::console::words::{abridged, number, relative};

const ROWS: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::console) struct View {
    after: String,
}

pub(in crate::console) async fn show(
    Console { engine, .. }: Console,
    Path(id): Path<u64>,
    Query(View { after }): Query<View>,
) -> Result {
    let (batch, failures) =
        (engine.batch(id).await?, engine.batch_failures(id, paging(ROWS, &after)?).await?);
    let (title, changed) =
        (format!("Batch {id}"), batch.total.saturating_sub(batch.pending + batch.failed));
    let rows = html! {
        @for it in &failures.items {
            tr {
                td.lead { a href=(instance_address(it.instance)) { "#" (it.instance.short()) } }
                td.text { (abridged(&it.reason, 1000)) }
            }
        }
    };
    let content = html! {
        header.title {
            div {
                h1 { (title) }
                p.facts {
                    @if batch.pending > 0 { (badge(Tone::Active, "Running")) } @else { (badge(Tone::Good, "Over")) }
                    span { (number(changed)) " of " (number(batch.total)) " changed" }
                    span { (number(batch.failed)) " refused" }
                    span { "Started " (relative(batch.started, engine.now())) @if let Some(by) = &batch.by { " by " (by) } }
                }
            }
        }
        @if !failures.items.is_empty() {
            section.card {
                (table(&["Instance", "Why it was not changed"], rows))
                (trail_pager(&after, failures.next, |after| address(&format!("/console/batches/{id}"), [("after", after)])))
            }
        }
    };
    let page = Page::new(Section::Instances, &title, content);
    Ok(if batch.pending > 0 { page.live() } else { page })
}
