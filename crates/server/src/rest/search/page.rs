//! Takes one page out of any number of matches, and holds little more than that page.

use std::cmp::Ordering;

use futures_util::TryStreamExt;

use super::{Items, Listed, Search};
use crate::rest::limits;
use crate::rest::problem::{Problem, Result, at_most};

fn too_many(limit: String) -> Problem {
    Problem::invalid(format!(
        "more than the limit of {limit} match; page them with `firstResult` and `maxResults`"
    ))
}

fn check_weight<T>(page: &[T], weight: u64) -> Result<()> {
    match weight > limits::ANSWER && page.len() > 1 {
        true => Err(too_many(format!("{} MiB", limits::ANSWER >> 20))),
        false => Ok(()),
    }
}

/// A list is never cut short unasked.
fn whole<T>(page: Vec<T>) -> Result<Vec<T>> {
    if page.len() > limits::PAGE { Err(too_many(limits::PAGE.to_string())) } else { Ok(page) }
}

fn length<T>(search: &Search<T>) -> usize {
    search.most.unwrap_or(usize::MAX).min(limits::PAGE + 1)
}

pub(super) async fn in_order<T: Listed>(
    search: &Search<T>,
    mut matches: Items<'_, T>,
) -> Result<Vec<T>> {
    let (mut page, mut weight, mut to_skip) = (Vec::new(), 0, search.skipped);
    while page.len() < length(search)
        && let Some(item) = matches.try_next().await?
    {
        if to_skip > 0 {
            to_skip -= 1;
            continue;
        }
        weight += item.weight();
        page.push(item);
        check_weight(&page, weight)?;
    }
    whole(page)
}

pub(super) async fn sorted<T: Listed>(
    search: &Search<T>,
    mut matches: Items<'_, T>,
) -> Result<Vec<T>> {
    let kept = search.skipped.saturating_add(length(search));
    let keep_first = |found: &mut Vec<T>| {
        found.sort_by(|a, b| {
            let orders = search.orders.iter().map(|(name, order, descends)| {
                let own = if *descends { order(b, a) } else { order(a, b) };
                a.lacks(name).cmp(&b.lacks(name)).then(own)
            });
            orders.fold(Ordering::Equal, Ordering::then)
        });
        found.truncate(kept);
    };
    let (mut found, mut weight) = (Vec::new(), 0);
    while let Some(item) = matches.try_next().await? {
        weight += item.weight();
        found.push(item);
        if found.len() > kept.saturating_add(limits::PAGE) || weight > limits::ANSWER {
            keep_first(&mut found);
            weight = found.iter().map(T::weight).sum();
            check_weight(&found, weight)?;
        }
        if found.len() > limits::SKIPPED_IN_A_SORT {
            at_most(
                limits::SKIPPED_IN_A_SORT,
                "`firstResult` in an order that has no index",
                search.skipped,
            )?;
        }
    }
    keep_first(&mut found);
    whole(found.split_off(search.skipped.min(found.len())))
}
