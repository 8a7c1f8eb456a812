//! The checkpoints of hosted graphs, which a worker process runs. The migration `hosted_graphs` explains the tables.

mod maintenance;
pub mod parts;
mod reads;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;

use antler_protocol::{Interrupt, JsonObject, RunId, State};
pub(crate) use maintenance::delete_runs;
pub use reads::{CheckpointQuery, HostedProgress, WholeValue};
use serde::{Deserialize, Serialize};
pub(crate) use writes::statements;

use crate::IdleStatus;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostedCheckpoint {
    pub namespace: String,
    pub id: String,
    pub parent_id: Option<String>,
    pub metadata: JsonObject,
    /// The version of each channel's value, or `None` for a channel that is replayed from the ancestors' writes.
    pub channels: BTreeMap<String, Option<String>>,
    #[serde(skip)]
    pub body: Vec<u8>,
}

/// One version of a channel's value, stored as a delta. The Python worker serialises a value as a list of parts, such
/// as one for each message. This version is the first `kept` parts of the version `base`, followed by `parts`.
#[derive(Clone, Debug, Deserialize)]
pub struct HostedValue {
    pub channel: String,
    pub version: String,
    /// How the worker split the value into parts: `list`, `dict`, or `whole` for a single part.
    pub shape: String,
    pub base: Option<String>,
    pub kept: u32,
    /// The parts that this version adds, encoded by [`parts::join`].
    #[serde(skip)]
    pub parts: Vec<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostedWrite {
    pub namespace: String,
    pub checkpoint_id: String,
    pub task_id: String,
    pub task_path: String,
    pub index: i64,
    pub channel: String,
    #[serde(skip)]
    pub body: Vec<u8>,
}

/// A thread's latest state, after a run or a state update.
#[derive(Clone, Debug, Deserialize)]
pub struct HostedHead {
    #[serde(skip)]
    pub values: State,
    pub has_next: bool,
    /// The pending interrupts, by task id.
    pub interrupts: BTreeMap<String, Vec<Interrupt>>,
}

impl HostedHead {
    pub fn idle_status(&self) -> IdleStatus {
        if self.has_next || !self.interrupts.is_empty() {
            IdleStatus::TasksInterrupted(self.interrupts.clone())
        } else {
            IdleStatus::Idle
        }
    }
}

/// A change to a hosted graph's stored data. Applying it is idempotent.
#[derive(Clone, Debug)]
pub enum HostedChange {
    /// A checkpoint, with the values that are new in it.
    Checkpoint(Arc<(HostedCheckpoint, Vec<HostedValue>)>),
    Writes(Arc<[HostedWrite]>),
    Head(HostedHead),
}

/// Who stores a [`HostedChange`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Author {
    Run(RunId),
    /// A client's state update. No run is involved, so a new id fills the `run_id` column of the rows that it writes.
    Client(RunId),
}
