//! Runs: one execution of a graph on a thread.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    AssistantId, CheckpointId, Interrupt, JsonObject, OneOrMany, Requester, RunId, ThreadId, Timestamp, UsageSummary,
};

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
    /// Why the run failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RunError>,
    /// Why a run with the status `success` ended before its work was done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<StopReason>,
    /// The tokens and cost of the run's model calls. Absent until the first call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<UsageSummary>,
    /// The client that created the run, recorded only if the project has Python code to pass it to. It may hold
    /// secrets.
    #[serde(skip)]
    pub requester: Option<Arc<Requester>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// Tool calls wait for the user's decision.
    Approval,
    /// The graph raised any other interrupt.
    Interrupt,
    /// The run reached `interrupt_before` or `interrupt_after`.
    Breakpoint,
    BudgetExhausted,
    LoopDetected,
}

/// The arguments of a run, with its own options merged over its assistant's. They are enough to execute it after a
/// restart.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RunKwargs {
    pub graph_id: String,
    #[schema(value_type = Option<Object>)]
    pub input: Option<JsonObject>,
    pub command: Option<Command>,
    /// The interrupt that the thread was waiting on when this run was created. `command.resume` answers only this
    /// interrupt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupt: Option<Interrupt>,
    pub checkpoint_id: Option<CheckpointId>,
    /// When the checkpoint belongs to a subgraph, the checkpoint ids of that subgraph and of its parent graphs, by
    /// namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub checkpoint_map: Option<JsonObject>,
    pub config: Config,
    #[schema(value_type = Object)]
    pub context: JsonObject,
    pub stream_mode: Vec<StreamMode>,
    pub interrupt_before: Option<NodeSet>,
    pub interrupt_after: Option<NodeSet>,
    pub webhook: Option<String>,
    pub subgraphs: bool,
    pub resumable: bool,
    // A thread command is a request to `POST /threads/{thread_id}/commands`. It is unrelated to `command` above.
    /// Whether a thread command started the run. Such a run publishes on every channel of the event protocol.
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
    /// Other keys, which are stored but ignored.
    #[serde(flatten)]
    #[schema(ignore)]
    #[schema(value_type = Object)]
    pub other: JsonObject,
}

/// Controls a run that continues from the thread's current checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Command {
    /// A state update to apply first: an object, or a list of `[key, value]` pairs.
    pub update: Option<Value>,
    /// The answer to the interrupt that the thread waits on.
    pub resume: Option<Value>,
    /// The node to run next: its name, or `{"node": name}`, or a list that holds one of these.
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
    /// Clients may filter by this status, but no run has it: a run that times out ends with `error`.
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
    /// The kind of error, named like a Python exception because the SDKs raise it as one.
    pub error: String,
    pub message: String,
    /// The traceback of an error in the project's Python code. It is reported on the run, but not in its stream or on
    /// its thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceback: Option<String>,
}

impl RunError {
    pub fn new(kind: &str, message: impl ToString) -> Self {
        Self {
            error: kind.to_owned(),
            message: message.to_string(),
            traceback: None,
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn without_traceback(&self) -> Self {
        Self::new(&self.error, &self.message)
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
    /// Adds the input to the run in progress, before its next model call. Without such a run, this is `enqueue`.
    Steer,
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
    /// A step starts only after the previous step is on disk.
    Sync,
    /// A step is committed while the next one runs.
    #[default]
    Async,
    /// Asks for only the last checkpoint to be saved. The built-in agent treats it as `async`.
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
    /// This mode is accepted, but produces no events.
    Lifecycle,
}
