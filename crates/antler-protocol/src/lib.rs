//! The types of the LangGraph API (messages, state, checkpoints, threads and runs), with their reducers and filters.
//! This crate does no I/O.

mod access;
mod assistant;
mod checkpoint;
mod cron;
pub mod finish_reason;
mod ids;
mod item_filter;
pub mod json;
mod json_path;
mod message;
mod owner;
mod page;
#[cfg(test)]
mod properties;
mod run;
mod run_request;
mod snapshot;
mod span;
mod state;
mod state_json;
mod store;
pub mod text;
mod thread;
mod time;
mod update;
mod usage;

pub use access::{AccessFilter, Requester};
pub use assistant::{Assistant, AssistantFilter, AssistantPatch, AssistantSort};
pub use checkpoint::{Checkpoint, CheckpointRef, History, Source};
pub use cron::{Cron, CronFilter, CronPatch, CronSort};
pub use ids::{AssistantId, CheckpointId, CronId, RunId, ThreadId};
pub use item_filter::ItemFilter;
pub use json::JsonObject;
pub use json_path::JsonPath;
pub use message::{
    Content, InvalidMessage, InvalidToolCall, Message, MessageDelta, Reply, Role, SharedMessage, ToolCall,
    ToolCallDelta, ToolResult, ToolStatus, UsageMetadata,
};
pub use owner::Owner;
pub use page::{Limit, Page, SortOrder};
pub use run::{
    CancelAction, Command, Config, Durability, MultitaskStrategy, NodeSet, Run, RunError, RunKwargs, RunStatus,
    StopReason, StreamMode,
};
pub use run_request::{CheckpointSelector, IfNotExists, OnCompletion, OnDisconnect, OneOrMany, RunRequest};
pub use snapshot::{Interrupt, Snapshot, Task};
pub use span::{Retry, Span, SpanKind, SpanOutcome};
pub use state::State;
pub use store::{Item, Namespace, NamespacePattern, ScoredItem};
pub use thread::{IfExists, Thread, ThreadFilter, ThreadSort, ThreadStatus, ThreadTtl, TtlRequest, TtlStrategy};
pub use time::Timestamp;
pub use update::{ChannelEdit, MessageEdit, Update};
pub use usage::{Usage, UsageEntry, UsageSummary};
