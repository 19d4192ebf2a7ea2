//! What a store holds, read with no knowledge of the engine's types.
//!
//! A *word* is the path to a field or a variant, as `x.of.phase.joining`, or to a text, as
//! `x.of.phase=binding`. It begins with a record's letter or a table's name.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use thresher::TableName;
use thresher::store::{Query, Store};

/// Every variant of format 1, and every field that may be left out, as the ends of words.
pub(super) const KINDS: &[(&str, &str)] = &[
    ("", "# b h l o v x #.due #.jobs #.signals h.delegated l.s l.k l.t x.slots x.carried"),
    ("x.slots", ".is .blob =own =pinned =copy"),
    ("x.of", ".effort .incident .held_at .snapshot .fate=clearing .fate=doomed"),
    ("x.of.turn.lane", "=deferred =normal =reaction =urgent"),
    ("x.of.role", ".process =listener =errand .member.unplaced .member.queued_at"),
    ("x.of.phase", ".joining =entering =binding =starting =working =finishing =leaving =left"),
    ("x.of.phase", "=kept .undoing .ended=completed .ended=terminated .ended=cancelled"),
    ("x.of.work", ".offer .answered .triggered .fired .catch.hit"),
    ("x.of.work.job", ".status.locked .status.paused .status=failed .history.failure.delay"),
    ("x.of.work.catch.on", ".message .signal .condition =nothing"),
    ("x.of.work.catch.on.timer.repeat", ".interval .cron"),
    ("x.of.work.scope", ".interrupted .outcome .ad_hoc .ledger.latest.ended.total"),
    ("x.of.work.errand", ".signal =delivered .undo"),
    ("x.of.work.activation", ".tolerance .is_closing .has_ended"),
    ("x.of.work.activation.window", ".limit .is_lazy .dormant .since"),
    ("x.of.work.activation.barrier.settling", "=result .behavior =condition"),
    ("", "Deployments BusinessKeys Ended Due Jobs Audiences Subscriptions Signals Buffer"),
    ("", "Instances.variables DataStores Incidents.iteration.counts"),
    ("Tasks.state", "=open =completed =withdrawn"),
    ("Incidents.state", "=open =resolved =cancelled"),
    ("Outbox", ".message .match .expire .broadcast .signal .start .start.timer.repeat"),
    ("History.kind.type", "=instance_started =instance_ended =incident =escalation_uncaught"),
    ("History.kind.type", "=element_started =element_completed =element_terminated"),
    ("History.kind.type", "=activated =iterations_started =iteration_completed"),
    ("History.kind.type", "=iteration_failed =iterations_terminated =activation_ended"),
    ("History.kind.kind", "=loop =mi_sequential =mi_parallel"),
    ("resources.form", "=bpmn =model"),
    ("activity.work", "=pass .script .job .send .receive .user .call"),
    ("sub_process.kind", "=embedded =event =transaction .ad_hoc"),
    ("gateway.kind", "=exclusive =parallel =inclusive .event_based .complex"),
    ("event.position", "=start =catch =throw =end .boundary"),
    ("triggers", ".message .signal .conditional .error .escalation .compensation .link"),
    ("triggers", "=cancel =terminate .timer.kind=date .timer.kind=duration .timer.kind=cycle"),
    ("multi_instance.behavior", "=all .none .one .complex"),
    ("results", ".array .map .reduce"),
    ("form.kind", "=any =text =number =boolean =date .choice"),
    ("source.language", "=native =juel =feel =xpath"),
    ("formula", ".constant .variable .list .map .or_null .offset .renamed"),
];

/// What format 2 has added to those.
pub(super) const ADDED_KINDS: &[(&str, &str)] = &[
    ("", "* n p #.has_pages #.locks #.audit #.indexing h.nonce h.later_nonces h.lists"),
    ("x.of", ".role=dormant .role=callout .work.dormant .code.is_waiting .work.job.code.callee"),
    ("", "Migrations Sessions Iterations Topics Locks FanOuts Pages AdoptedLists Audit Batches"),
    ("", "BatchItems CatalogChanges Terms Variables Elements OpenJobs HeldJobs Unindexed"),
    ("Deployments", ".decisions .options .resources.base .resources.is_compressed"),
    ("compressed_outline", ".message_starts .signal_starts"),
];

#[derive(Deserialize)]
#[serde(untagged)]
enum Tree<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
    List(Vec<Tree<'a>>),
    Named(BTreeMap<&'a str, Tree<'a>>),
    Numbered(BTreeMap<u64, Tree<'a>>),
    Other(IgnoredAny),
}

#[derive(Default)]
pub(super) struct Words(BTreeSet<String>);

impl Words {
    pub(super) async fn of(store: &dyn Store) -> Self {
        let mut words = Self::default();
        for list in TableName::ALL {
            for row in store.rows(&Query::all(*list)).await.unwrap() {
                words.add(&format!("{list:?}"), &row.body);
            }
        }
        for root in roots(store).await {
            let records = store.records(root).await.unwrap();
            records.iter().for_each(|(key, body)| words.add_record(key, body));
        }
        words
    }

    pub(super) fn add_record(&mut self, key: &[u8], body: &[u8]) {
        self.0.insert(char::from(key[0]).to_string());
        for (key, body) in thresher::unpack_records(0, vec![(key.into(), body.into())]).unwrap() {
            self.add(&char::from(key[0]).to_string(), &body);
        }
    }

    fn add(&mut self, path: &str, body: &[u8]) {
        self.0.insert(path.to_owned());
        rmp_serde::from_slice(body).iter().for_each(|tree| self.walk(path, tree));
    }

    fn walk(&mut self, path: &str, tree: &Tree<'_>) {
        match tree {
            Tree::Text(text) => drop(self.0.insert(format!("{path}={text}"))),
            Tree::Bytes(nested) => {
                // Bytes that are no block of a fixture's size claim a greater length.
                let is_block = nested.get(3) == Some(&0);
                let content =
                    is_block.then(|| lz4_flex::block::decompress_size_prepended(nested).ok());
                self.add(path, content.flatten().as_deref().unwrap_or(nested));
            }
            Tree::List(items) => items.iter().for_each(|item| self.walk(path, item)),
            Tree::Numbered(items) => items.values().for_each(|item| self.walk(path, item)),
            Tree::Named(fields) => fields.iter().for_each(|(name, field)| {
                let path = format!("{path}.{name}");
                self.walk(&path, field);
                self.0.insert(path);
            }),
            Tree::Other(_) => {}
        }
    }

    /// Whether a word ends in these whole names.
    pub(super) fn has(&self, kind: &str) -> bool {
        let mut starts = self.0.iter().filter_map(|word| word.strip_suffix(kind));
        starts.any(|start| start.is_empty() || (start.ends_with('.') && kind.contains(['.', '='])))
    }

    pub(super) fn missing(&self, kinds: &[(&str, &str)]) -> Vec<String> {
        let each = kinds.iter().flat_map(|(at, ends)| ends.split(' ').map(move |it| [*at, it]));
        each.map(|parts| parts.concat()).filter(|kind| !self.has(kind)).collect()
    }
}

pub(super) async fn roots(store: &dyn Store) -> BTreeSet<u64> {
    let instances = store.rows(&Query::all(TableName::Instances)).await.unwrap();
    instances.iter().map(|row| row.key.instance).collect()
}
