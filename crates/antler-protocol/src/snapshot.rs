//! A checkpoint as the API shows it: the whole state, and what runs next.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Checkpoint, CheckpointId, CheckpointRef, JsonObject, State, ThreadId, Timestamp, json};

/// The default is the snapshot of a thread that has no state yet.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Snapshot {
    #[schema(value_type = Object)]
    pub values: State,
    pub next: Vec<String>,
    pub tasks: Vec<Task>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<JsonObject>,
    pub created_at: Option<Timestamp>,
    pub checkpoint: Option<CheckpointRef>,
    pub parent_checkpoint: Option<CheckpointRef>,
    pub interrupts: Vec<Interrupt>,
    pub checkpoint_id: Option<CheckpointId>,
    pub parent_checkpoint_id: Option<CheckpointId>,
}

/// The step that follows a checkpoint.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Task {
    pub id: Uuid,
    pub name: String,
    pub path: Vec<String>,
    pub error: Option<String>,
    pub interrupts: Vec<Interrupt>,
    /// Always null: subagents' checkpoints are not part of a thread's history.
    pub checkpoint: Option<CheckpointRef>,
    /// Always null, like `checkpoint`.
    #[schema(value_type = Option<Object>)]
    pub state: Option<State>,
    /// The node's update, once it has run.
    #[schema(value_type = Option<Object>)]
    pub result: Option<Box<RawValue>>,
}

/// A request for input with which a step paused its run. `command.resume` answers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Interrupt {
    pub id: String,
    pub value: Value,
}

impl Snapshot {
    pub fn new(thread_id: ThreadId, checkpoint: &Checkpoint, values: State) -> Self {
        Self {
            values,
            next: checkpoint.next.iter().cloned().collect(),
            tasks: checkpoint
                .next
                .iter()
                .map(|node| Task::new(checkpoint.id, node))
                .collect(),
            metadata: Some(Self::checkpoint_metadata(checkpoint)),
            created_at: Some(checkpoint.created_at),
            checkpoint: Some(CheckpointRef::new(thread_id, checkpoint.id)),
            parent_checkpoint: checkpoint.parent.map(|parent| CheckpointRef::new(thread_id, parent)),
            interrupts: Vec::new(),
            checkpoint_id: Some(checkpoint.id),
            parent_checkpoint_id: checkpoint.parent,
        }
    }

    /// Returns the `metadata` that a snapshot of `checkpoint` has. History filters are matched against it.
    pub fn checkpoint_metadata(checkpoint: &Checkpoint) -> JsonObject {
        let mut metadata = JsonObject::clone(&checkpoint.metadata);
        metadata.insert("source".into(), json::to_value(&checkpoint.source));
        metadata.insert("step".into(), checkpoint.step.into());
        metadata.insert("parents".into(), JsonObject::new().into());
        metadata
    }
}

impl Task {
    fn new(after: CheckpointId, node: &str) -> Self {
        Self {
            id: Self::id_after(after),
            name: node.to_owned(),
            path: vec!["__pregel_pull".to_owned(), node.to_owned()],
            error: None,
            interrupts: Vec::new(),
            checkpoint: None,
            state: None,
            result: None,
        }
    }

    /// Returns the id of the task that follows a checkpoint. It is derived from the checkpoint's id, so streams and
    /// snapshots agree on it.
    pub fn id_after(checkpoint: CheckpointId) -> Uuid {
        Uuid::new_v5(&checkpoint.0, b"task")
    }
}
