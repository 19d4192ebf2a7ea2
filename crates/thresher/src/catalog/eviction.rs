//! Which compiled sources leave memory when there are too many.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::CatalogSnapshot;

/// The bytes that the compiled forms of old versions may take.
const MOST_OF_OLD_VERSIONS: u64 = 32 << 20;

/// The snapshot without the old versions, and then without those that were compiled first, until
/// half of `room` is free. The one that was compiled last stays, since something is about to use
/// it. `None` where nothing needs to leave.
pub(super) fn evict(snapshot: &CatalogSnapshot, room: u64) -> Option<CatalogSnapshot> {
    let compiled = snapshot.sources().filter_map(|(source, is_latest)| {
        let compiled = source.compiled()?;
        Some((is_latest(), compiled.since, compiled.weight, Arc::as_ptr(source)))
    });
    let mut compiled: Vec<_> = compiled.collect();
    let weight = |only_old: bool| -> u64 {
        compiled.iter().filter(|(is_latest, ..)| !(only_old && *is_latest)).map(|it| it.2).sum()
    };
    let (mut all, old) = (weight(false), weight(true));
    if all <= room && old <= MOST_OF_OLD_VERSIONS {
        return None;
    }
    let goal = if all > room { room / 2 } else { room };
    compiled.sort_by_key(|(_, since, ..)| *since);
    compiled.pop();
    compiled.sort_by_key(|(is_latest, ..)| *is_latest);
    let mut leaving = BTreeSet::new();
    for (is_latest, _, weight, source) in compiled {
        if !is_latest || all > goal {
            all -= weight;
            leaving.insert(source);
        }
    }
    (!leaving.is_empty())
        .then(|| snapshot.unloaded(|source| leaving.contains(&Arc::as_ptr(source))))
}
