//! What has really been committed, whatever the engine was told.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use thresher::store::{Batch, Row, RowChange};
use thresher::{DefinitionId, Fact, FactKind, Incident, Name, TableName, TokenId, Value};

/// How often each note was sent, or was received.
pub(super) type Notes = BTreeMap<String, u64>;

#[derive(Default)]
pub(super) struct CommitLog {
    /// The tokens that have completed, and the iterations of each.
    completed: BTreeSet<(TokenId, Option<u64>)>,
    pub(super) repeated: Option<Fact>,
    /// The first incident that reports a broken invariant.
    pub(super) broken_invariant: Option<String>,
    /// The elements that have completed.
    pub(super) elements: BTreeSet<(DefinitionId, Name)>,
    /// By root instance.
    pub(super) facts: BTreeMap<u64, usize>,
    /// The notes in the messages and signals that instances have sent, by the name of those.
    pub(super) posted: BTreeMap<Name, Notes>,
    trace: DefaultHasher,
}

/// A row's body, or a part of it.
pub(super) fn field(row: &Row, path: &str) -> Option<Value> {
    let path: Vec<_> = path.split_terminator('.').map(Name::from).collect();
    rmp_serde::from_slice::<Value>(&row.body).ok()?.at(&path).cloned()
}

impl CommitLog {
    pub(super) fn see(&mut self, batch: &Batch) {
        (batch.records.len(), batch.rows.len()).hash(&mut self.trace);
        for change in &batch.rows {
            let RowChange::Put(row) = change else { continue };
            (&row.key, row.at, &row.body).hash(&mut self.trace);
            match TableName::of(&row.key) {
                Some(TableName::History) => self.see_facts(row),
                Some(TableName::Outbox) if batch.lease.is_some() => self.see_outbox_entry(row),
                _ => {}
            }
        }
    }

    fn see_facts(&mut self, row: &Row) {
        let block = rmp_serde::from_slice::<&[u8]>(&row.body).unwrap_or_default();
        let facts = lz4_flex::block::decompress_size_prepended(block).unwrap_or_default();
        for fact in rmp_serde::from_slice::<Vec<Fact>>(&facts).unwrap_or_default() {
            *self.facts.entry(row.key.instance).or_default() += 1;
            let ordinal = match fact.kind {
                FactKind::Incident { message, .. }
                    if message.starts_with(Incident::BROKEN_INVARIANT) =>
                {
                    self.broken_invariant.get_or_insert(message);
                    continue;
                }
                FactKind::ElementCompleted { .. } => None,
                FactKind::IterationCompleted { ordinal, .. } => Some(ordinal),
                _ => continue,
            };
            self.elements.insert((fact.definition, fact.element.clone()));
            if !self.completed.insert((fact.token, ordinal)) {
                self.repeated.get_or_insert(fact);
            }
        }
    }

    fn see_outbox_entry(&mut self, row: &Row) {
        for kind in ["message", "broadcast"] {
            let part = |path| field(row, &format!("{kind}.{path}")).map(|it| it.to_string());
            if let Some((name, note)) = part("name").zip(part("payload.note")) {
                *self.posted.entry(name.into()).or_default().entry(note).or_default() += 1;
            }
        }
    }

    /// A digest of all commits, in order.
    pub(super) fn trace(&self) -> u64 {
        self.trace.finish()
    }
}
