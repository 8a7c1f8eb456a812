//! Spans: what a run spent its time on.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Timestamp;

/// One call or wait of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Span {
    /// Unique within the run. A span that began later has a higher id.
    pub id: u32,
    /// The span that this one is part of, such as the `task` call of a subagent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<u32>,
    pub kind: SpanKind,
    /// The name of the model, tool or node. For a restart it is `shutdown` or `crash`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub started_at: Timestamp,
    /// Absent while the span is open, as is `outcome`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<SpanOutcome>,
    /// Why a model call or a node failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What a model call outside the conversation was for, such as `title` or `summary`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// The attempts of a model call that failed and were followed by another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retries: Vec<Retry>,
    /// The text that a model had written when its call failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// The start of a tool call's `description`, or else of its first text argument.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// A command's exit code, unless it is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    /// The wait that `after_seconds` asked for.
    Delay,
    /// The wait for the thread's earlier runs, or for a worker.
    Queue,
    /// The time between two attempts at the run.
    Restart,
    /// Building the graph and preparing its input. It is recorded only if it is slow.
    Setup,
    /// A node of a hosted graph.
    Node,
    Model,
    Tool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SpanOutcome {
    Success,
    Error,
    /// The user rejected the tool call, so it did not run.
    Rejected,
    /// The node raised an interrupt.
    Interrupted,
    /// A cancel, a timeout or a shutdown stopped the work.
    Cancelled,
    /// The server crashed. The span's end is set to the run's last recorded activity before the crash.
    CutOff,
    /// An earlier attempt started this tool call and never finished it, so it was not run again.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Retry {
    pub failed_at: Timestamp,
    pub error: String,
    /// The wait before the next attempt.
    pub wait_ms: u64,
    /// The model of the next attempt, if it is another one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
}

impl Span {
    /// An open span that starts now. Its id is assigned when it is recorded.
    pub fn new(kind: SpanKind, name: impl Into<String>) -> Self {
        Self {
            id: 0,
            parent_id: None,
            kind,
            name: name.into(),
            started_at: Timestamp::now(),
            ended_at: None,
            outcome: None,
            error: None,
            purpose: None,
            input_tokens: None,
            output_tokens: None,
            retries: Vec::new(),
            partial_text: None,
            tool_call_id: None,
            description: None,
            exit_code: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.ended_at.is_none()
    }

    /// Ends the span, unless it has ended already.
    pub fn end(&mut self, at: Timestamp, outcome: SpanOutcome) {
        if self.is_open() {
            self.ended_at = Some(at.max(self.started_at));
            self.outcome = Some(outcome);
        }
    }

    /// The latest time recorded in the span: its end, or else its last retry, or else its start.
    pub fn last_activity(&self) -> Timestamp {
        let last_retry = self.retries.last().map(|retry| retry.failed_at);
        self.ended_at.or(last_retry).unwrap_or(self.started_at)
    }
}
