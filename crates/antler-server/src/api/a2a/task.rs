//! Presents a run as an A2A task. A task is not stored: it is built from the run and the run's checkpoints.

use std::fmt;
use std::str::FromStr;

use antler_protocol::{JsonObject, Limit, Message, Run, RunId, RunStatus, SharedMessage, ThreadId};
use antler_runtime::{HistoryQuery, Runtime, RuntimeError, ThreadAction};
use serde::Serialize;
use serde_json::{Value, json};

use super::TASK_NOT_FOUND;
use super::message::{parts_of, to_a2a_message};
use crate::jsonrpc::{RpcError, RpcResult};

/// A task's id has the form `THREAD:RUN`, because a `tasks/get` request does not name the thread.
#[derive(Clone, Copy)]
pub(super) struct TaskId {
    pub(super) thread_id: ThreadId,
    pub(super) run_id: RunId,
}

impl TaskId {
    pub(super) fn of(run: &Run) -> Self {
        Self {
            thread_id: run.thread_id,
            run_id: run.run_id,
        }
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.thread_id, self.run_id)
    }
}

impl FromStr for TaskId {
    type Err = RpcError;

    fn from_str(text: &str) -> RpcResult<Self> {
        let parse = |(thread, run): (&str, &str)| {
            Some(Self {
                thread_id: thread.parse().ok()?,
                run_id: run.parse().ok()?,
            })
        };
        text.split_once(':').and_then(parse).ok_or_else(|| task_not_found(text))
    }
}

fn task_not_found(id: impl fmt::Display) -> RpcError {
    RpcError::new(TASK_NOT_FOUND, format!("There is no task `{id}`"))
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum TaskState {
    Submitted,
    Working,
    InputRequired,
    Completed,
    Failed,
    Canceled,
}

impl From<RunStatus> for TaskState {
    fn from(status: RunStatus) -> Self {
        match status {
            RunStatus::Pending => Self::Submitted,
            RunStatus::Running => Self::Working,
            RunStatus::Success => Self::Completed,
            RunStatus::Error | RunStatus::Timeout => Self::Failed,
            RunStatus::Interrupted => Self::Canceled,
        }
    }
}

pub(super) struct Task {
    pub(super) id: TaskId,
    state: TaskState,
    /// The run's error, or the interrupt that it waits on.
    status_message: Option<String>,
    /// The user's message and the agent's messages after it.
    history: Vec<SharedMessage>,
    reply: Option<SharedMessage>,
}

impl Task {
    pub(super) fn without_messages(id: TaskId, state: TaskState) -> Self {
        Self {
            id,
            state,
            status_message: None,
            history: Vec::new(),
            reply: None,
        }
    }

    pub(super) async fn load(runtime: &Runtime, id: TaskId) -> RpcResult<Self> {
        let run = async {
            runtime.threads().authorize(id.thread_id, ThreadAction::Read).await?;
            runtime.runs().get(id.thread_id, id.run_id).await
        };
        let run = run.await.map_err(|error| match error {
            RuntimeError::NotFound(_) => task_not_found(id),
            other => other.into(),
        })?;
        let metadata = JsonObject::from_iter([("run_id".to_owned(), json!(id.run_id))]);
        let query = HistoryQuery {
            limit: Limit::ONE,
            metadata,
            ..HistoryQuery::default()
        };
        let last_state = runtime
            .threads()
            .history(id.thread_id, query)
            .await?
            .next()
            .unwrap_or_default();
        let state = match run.status.into() {
            TaskState::Completed if !last_state.next.is_empty() => TaskState::InputRequired,
            state => state,
        };
        let interrupt = last_state
            .interrupts
            .first()
            .map(|interrupt| format!("A person must answer: {}", interrupt.value));
        let status_message = run.error.map(|error| error.to_string()).or(interrupt);
        let messages = last_state.values.messages();
        let turn_start = messages.iter().rposition(|message| message.is_human()).unwrap_or(0);
        let turn = &messages[turn_start..];
        // The reply may be a tool result, because that is how the agent asks the user a question.
        let reply = match turn.last() {
            Some(last) if state == TaskState::Completed && !last.is_human() => Some(last.clone()),
            _ => None,
        };
        let belongs_in_history = |message: &&SharedMessage| {
            !message.content.is_empty() && (message.as_tool_result().is_none() || reply.as_ref() == Some(*message))
        };
        let history = turn.iter().filter(belongs_in_history).cloned().collect();
        Ok(Self {
            id,
            state,
            status_message,
            history,
            reply,
        })
    }

    /// Keeps only the newest `length` messages, or all of them for `None`.
    pub(super) fn truncate_history(mut self, length: Option<usize>) -> Self {
        if let Some(length) = length {
            let excess = self.history.len().saturating_sub(length);
            self.history.drain(..excess);
        }
        self
    }

    pub(super) fn to_json(&self) -> Value {
        json!({
            "kind": "task",
            "id": self.id.to_string(),
            "contextId": self.id.thread_id,
            "status": self.status(),
            "history": self.history.iter().map(|message| to_a2a_message(message, self.id)).collect::<Value>(),
            "artifacts": self.artifact().as_slice(),
        })
    }

    pub(super) fn status_update(&self) -> Value {
        json!({
            "kind": "status-update",
            "taskId": self.id.to_string(),
            "contextId": self.id.thread_id,
            "status": self.status(),
            "final": !matches!(self.state, TaskState::Submitted | TaskState::Working),
        })
    }

    pub(super) fn artifact_update(&self) -> Option<Value> {
        Some(json!({
            "kind": "artifact-update",
            "taskId": self.id.to_string(),
            "contextId": self.id.thread_id,
            "artifact": self.artifact()?,
            "lastChunk": true,
        }))
    }

    fn status(&self) -> Value {
        let mut status = json!({"state": self.state});
        if let Some(status_message) = &self.status_message {
            let status_message = Message {
                id: self.id.run_id.to_string(),
                ..Message::ai(status_message.as_str())
            };
            status["message"] = to_a2a_message(&status_message, self.id);
        }
        status
    }

    fn artifact(&self) -> Option<Value> {
        self.reply
            .as_ref()
            .map(|reply| json!({"artifactId": reply.id, "name": "reply", "parts": parts_of(reply)}))
    }
}
