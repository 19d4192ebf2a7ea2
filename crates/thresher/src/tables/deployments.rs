//! Deployments, data stores and migrations, which belong to no instance.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use thresher_data_plane::{Name, Timestamp, Value};
use thresher_import::Options;
use thresher_model::{Formula, NodeId};
use thresher_runtime::DefinitionId;
use thresher_store::RowChange;

use super::{
    CatalogChanges, DataStores, Deployments, Migrations, Select, Table, key, put_key, row,
};
use crate::error::Result;

/// The sources, and the numbers that their processes were given.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StoredDeployment {
    pub(crate) name: Option<Name>,
    pub(crate) origin: Option<Name>,
    /// See [`Bundle::at_startup`](crate::Bundle::at_startup).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_at_startup: bool,
    /// How its files are read. Format 1 stored none.
    #[serde(default = "of_format_1")]
    pub(crate) options: Options,
    pub(crate) resources: Vec<StoredResource>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) decisions: Vec<StoredDecisionFile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tenant: Option<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) attachments: Vec<(Name, ByteBuf)>,
}

fn of_format_1() -> Options {
    Options::FORMAT_1
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StoredDecisionFile {
    pub(crate) name: Name,
    #[serde(with = "serde_bytes")]
    pub(crate) content: Vec<u8>,
    /// The id and the version of each decision that it made, in the order of the file.
    pub(crate) versions: Vec<(Name, u32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredResource {
    pub(crate) name: Name,
    #[serde(rename = "form")]
    pub(crate) kind: ResourceKind,
    #[serde(with = "serde_bytes")]
    pub(crate) content: Vec<u8>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_compressed: bool,
    /// The definition against whose source the content is compressed. That has no base itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) base: Option<DefinitionId>,
    pub(crate) versions: Vec<StoredVersion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ResourceKind {
    Bpmn,
    /// An encoded [`ProcessBuilder`](thresher_model::ProcessBuilder).
    Model,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredVersion {
    pub(crate) definition: DefinitionId,
    pub(crate) process: Name,
    pub(crate) version: u32,
    /// A checksum of the indexes by which stored instances know the elements and flows.
    pub(crate) numbering: u32,
    /// A compressed [`Outline`]. Without it, the version is compiled when it is loaded.
    #[serde(rename = "compressed_outline", default, skip_serializing_if = "Option::is_none")]
    pub(crate) outline: Option<ByteBuf>,
}

/// What the catalog must know of a version, so that it need not compile it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Outline {
    pub(crate) name: Option<Name>,
    pub(crate) version_tag: Option<Name>,
    pub(crate) documentation: Option<Name>,
    pub(crate) history_time_to_live: Option<u32>,
    pub(crate) is_hidden_from_task_lists: bool,
    /// Its fixed topics, each with whether a decision of that id would take the job's place.
    pub(crate) topics: BTreeSet<(Name, bool)>,
    /// The priorities that its tasks declare, each with its topic unless that is computed.
    pub(crate) priorities: BTreeSet<(Option<Name>, i64)>,
    /// The messages that it waits for or starts on.
    pub(crate) messages: BTreeSet<Name>,
    pub(crate) shares_messages: bool,
    /// Its start events, each with the name of the message or the signal that it awaits.
    pub(crate) message_starts: Vec<(Name, NodeId)>,
    pub(crate) signal_starts: Vec<(Name, NodeId)>,
    /// How the keys of messages are found in their payloads.
    pub(crate) keys_in_payloads: Vec<(Name, Formula)>,
}

impl Deployments {
    /// It conflicts where the number is taken.
    pub(crate) fn insert(number: u64, at: Timestamp, body: &StoredDeployment) -> Result<RowChange> {
        row::<Self>(key::<Self>((0, number)), "", at, body).map(RowChange::Insert)
    }

    pub(crate) fn after(number: u64) -> Select<Self> {
        Self::all().with(|query| query.after = Some((0, key::<Self>((0, number)))))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CatalogChange {
    Suspend(DefinitionId),
    Activate(DefinitionId),
    /// The deployment with this number is no longer listed or started.
    Delete(u64),
}

impl CatalogChanges {
    /// It conflicts where the number is taken.
    pub(crate) fn insert(number: u64, at: Timestamp, change: &CatalogChange) -> Result<RowChange> {
        row::<Self>(key::<Self>((0, number)), "", at, change).map(RowChange::Insert)
    }

    pub(crate) fn after(number: u64) -> Select<Self> {
        Self::all().with(|query| query.after = Some((0, key::<Self>((0, number)))))
    }
}

impl Migrations {
    pub(crate) fn put(format: u32) -> RowChange {
        put_key(key::<Self>((0, format.into())), Timestamp::UNIX_EPOCH)
    }

    pub(crate) fn of(format: u32) -> Select<Self> {
        Self::all().of_root(Some(0)).with(|query| query.id = Some(format.into()))
    }
}

impl DataStores {
    pub(crate) fn put(name: &Name, value: &Value, at: Timestamp) -> Result<RowChange> {
        row::<Self>(key::<Self>((0, 0)).named(name.clone()), "", at, value).map(RowChange::Put)
    }
}
