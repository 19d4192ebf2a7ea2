//! A loop or a fan-out that has ended: the rows that its iterations left.

use maud::{Markup, html};
use thresher::{Engine, IterationRow, TokenId};

use super::address_of;
use crate::console::page::Result;
use crate::console::parts::table;
use crate::console::parts::{address, pager};
use crate::console::words::{abridged, sentence};

const ROWS: usize = 50;
const BRIEF: usize = 120;

/// A page of them from an ordinal on, if the history has kept any.
pub(super) async fn rows(engine: &Engine, id: TokenId, from: u64) -> Result<Option<Markup>> {
    let records = engine.instance(id.root()).fan_out_records().await?;
    let Some(record) = records.iter().rfind(|it| id.refers_to(it.token)) else { return Ok(None) };
    let rows = engine.iteration_rows(record, from, ROWS).await?;
    // Large items make for a shorter page, so its length does not tell whether it is the last.
    let next = rows.last().map(|row| row.ordinal + 1).filter(|next| Some(*next) < record.total);
    let headings = ["#", "State", "Item", "Result or cause", "Attempts"];
    Ok(Some(html! {
        section.card {
            (table(&headings, html! { @for it in &rows { (row(it)) } }))
            (pager(from == 0, next, |from| address(&address_of(id), [("from", from)])))
        }
    }))
}

fn row(row: &IterationRow) -> Markup {
    html! {
        tr {
            td.lead { (row.ordinal) }
            td { (sentence(row.state.as_str()).trim_end_matches('.')) }
            td data-label="Item" { @if let Some(item) = &row.item { code { (abridged(item, BRIEF)) } } }
            td data-label=[row.result.as_ref().map(|_| "Result")] {
                @if let Some(result) = &row.result { code { (abridged(result, BRIEF)) } }
                @if let Some(error) = &row.error { (abridged(error, BRIEF)) }
            }
            td data-label="Attempts" { (row.attempts) }
        }
    }
}
