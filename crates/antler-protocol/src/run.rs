//! Runs: one execution of a graph on a thread.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{AssistantId, CheckpointId, Interrupt, JsonObject, OneOrMany, RunId, ThreadId, Timestamp, UsageSummary};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Run {
    pub run_id: RunId,
    pub thread_id: ThreadId,
    pub assistant_id: AssistantId,
    pub status: RunStatus,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub multitask_strategy: MultitaskStrategy,
    #[schema(value_type = Object)]
    pub metadata: JsonObject,
    pub kwargs: RunKwargs,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RunError>,
    /// What its calls to models have used, once there was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<UsageSummary>,
}

/// What a run was asked to do, with its assistant's options laid under its own. Enough to execute it after a restart.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RunKwargs {
    pub graph_id: String,
    #[schema(value_type = Option<Object>)]
    pub input: Option<JsonObject>,
    pub command: Option<Command>,
    /// The question that the thread waited on when this run was asked to continue it. No other takes `command.resume`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupt: Option<Interrupt>,
    pub checkpoint_id: Option<CheckpointId>,
    pub config: Config,
    #[schema(value_type = Object)]
    pub context: JsonObject,
    pub stream_mode: Vec<StreamMode>,
    pub interrupt_before: Option<NodeSet>,
    pub interrupt_after: Option<NodeSet>,
    pub webhook: Option<String>,
    pub subgraphs: bool,
    pub resumable: bool,
    /// Whether a thread command started it, so that it speaks on every channel of the event protocol.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_command: bool,
    pub durability: Durability,
    /// Whether the thread is deleted when the run ends.
    pub temporary: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Config {
    /// The agent's options.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub configurable: Option<JsonObject>,
    /// How many steps a run may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u64>, minimum = 1)]
    pub recursion_limit: Option<std::num::NonZeroU64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    /// Kept, and otherwise ignored.
    #[serde(flatten)]
    #[schema(ignore)]
    #[schema(value_type = Object)]
    pub other: JsonObject,
}

/// Steers a run that continues where the thread stands.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Command {
    /// A state update to apply first: an object, or a list of `[key, value]` pairs.
    pub update: Option<Value>,
    /// The answer to the interrupt that the thread waits on.
    pub resume: Option<Value>,
    /// The node to go on with: its name, or `{"node": name}`, or a list of one of these.
    pub goto: Option<Value>,
}

/// Node names, or `"*"` for all.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeSet(OneOrMany<String>);

impl NodeSet {
    pub fn contains(&self, node: &str) -> bool {
        self.0.as_slice().iter().any(|name| name == node || name == "*")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Pending,
    Running,
    Success,
    Error,
    /// Clients may filter by it, but no run ends so: a deadline that passes is an error.
    Timeout,
    Interrupted,
}

impl RunStatus {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

/// Why a run failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{error}: {message}")]
pub struct RunError {
    /// The kind, named like a Python exception, since the SDKs raise it as one.
    pub error: String,
    pub message: String,
}

impl RunError {
    pub fn new(kind: &str, message: impl ToString) -> Self {
        Self { error: kind.to_owned(), message: message.to_string() }
    }
}

/// What a new run does to the unfinished runs of its thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MultitaskStrategy {
    Reject,
    #[default]
    Enqueue,
    Interrupt,
    Rollback,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CancelAction {
    /// Stops the run and keeps what it did.
    #[default]
    Interrupt,
    /// Stops the run and erases it, with its checkpoints.
    Rollback,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Durability {
    /// A step starts when the one before it is on disk.
    Sync,
    /// A step is committed while the next one runs.
    #[default]
    Async,
    /// Asks only for the last checkpoint; served as `async`.
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StreamMode {
    Values,
    Updates,
    MessagesTuple,
    Messages,
    Custom,
    Tasks,
    Checkpoints,
    Debug,
    Events,
    Tools,
    /// Accepted, and silent.
    Lifecycle,
}
