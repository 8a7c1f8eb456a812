//! A step's access to its run: events, usage, spans, cancellation and the journal.

use std::sync::Arc;

use antler_protocol::{Message, MessageDelta, RunError, RunId, Span, ThreadId, ToolCall, Usage, UsageEntry, json};
use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{Event, GraphError, Job, OpenSpan, SpanLog};

/// The operations that the runtime provides to a running graph.
#[async_trait]
pub trait RunHandle: Send + Sync {
    fn thread_id(&self) -> ThreadId;

    fn run_id(&self) -> RunId;

    fn cancellation(&self) -> &CancellationToken;

    fn emit(&self, task: &TaskInfo, event: Event<'_>);

    /// Queues a background job. The job is saved by the time the run ends.
    fn schedule(&self, job: Job);

    /// Counts a model call toward the run's usage, which is saved with its next commit.
    fn record_usage(&self, entry: UsageEntry);

    /// The run's total usage, over all its attempts.
    fn usage(&self) -> Usage;

    fn spans(&self) -> &Arc<SpanLog>;

    /// Adds an entry to the journal of the current step, or replaces the one with this key. The journal is kept until
    /// the step completes, so it survives a crash, a cancellation or a failure.
    fn write_journal(&self, key: Uuid, entry: String);

    /// Returns the entry that an earlier attempt at the current step wrote under `key`, in this run or in an earlier
    /// one.
    fn read_journal(&self, key: Uuid) -> Option<String>;

    /// Writes a journal entry for a side effect that is about to start, and returns once it is on disk. The next entry
    /// with this key marks the effect's end. If the server is stopping, this never returns, and the run resumes from
    /// here later.
    async fn begin_effect(&self, key: Uuid, entry: String) -> Result<(), RunError>;
}

/// Identifies the step or tool call that is running.
#[derive(Clone, Debug)]
pub struct TaskInfo {
    /// Empty in the run's own graph; `tools:CALL_ID` in a subagent.
    pub namespace: String,
    pub node: String,
    pub step: i64,
    /// The id of this step or tool call. It is the same for every attempt that starts from the same checkpoint.
    pub task_id: Uuid,
}

/// The [interrupt](crate::Next::Interrupt) that a step raised when it last ran, and the client's answer to that
/// interrupt.
#[derive(Clone, Debug)]
pub struct Resume {
    pub question: Value,
    pub answer: Option<Value>,
}

#[derive(Clone)]
pub struct Context {
    run: Arc<dyn RunHandle>,
    task: TaskInfo,
    /// Identifies this task within its step. Unlike the task id it does not depend on the checkpoint, so it still
    /// matches after a cancellation has saved part of the step, or a client has updated the state.
    journal_key: Uuid,
    resume: Option<Resume>,
    /// The id of the enclosing tool call's span, if this task is a tool call or runs inside one.
    span_id: Option<u32>,
}

impl Context {
    #[doc(hidden)]
    pub fn new(run: Arc<dyn RunHandle>, task: TaskInfo, resume: Option<Resume>) -> Self {
        Self {
            run,
            task,
            journal_key: Uuid::nil(),
            resume,
            span_id: None,
        }
    }

    pub fn thread_id(&self) -> ThreadId {
        self.run.thread_id()
    }

    pub fn run_id(&self) -> RunId {
        self.run.run_id()
    }

    #[doc(hidden)]
    pub fn task(&self) -> &TaskInfo {
        &self.task
    }

    /// Returns the interrupt that this step resumes from, if there is one. The state may have been edited since the
    /// interrupt.
    pub fn resume(&self) -> Option<&Resume> {
        self.resume.as_ref()
    }

    /// Sends `data` to the `custom` stream.
    pub fn report(&self, data: &Value) {
        self.emit(Event::Custom(data));
    }

    /// Streams `reply` to clients as though a model had generated it.
    pub fn show_reply(&self, reply: &Message) {
        self.emit(Event::ReplyStarted {
            message_id: &reply.id,
            model: "",
        });
        self.emit(Event::ReplyDelta(MessageDelta::Text(&reply.text())));
        self.emit(Event::ReplyFinished(reply));
    }

    #[doc(hidden)]
    pub fn record_usage(&self, entry: UsageEntry) {
        self.run.record_usage(entry);
    }

    /// Returns the model usage of the whole run, including its subagents.
    pub fn usage(&self) -> Usage {
        self.run.usage()
    }

    /// Another name for [`Self::usage`].
    pub fn spent(&self) -> Usage {
        self.usage()
    }

    #[doc(hidden)]
    pub fn schedule(&self, job: Job) {
        self.run.schedule(job);
    }

    /// Awaits `work`. If the run is cancelled first, drops `work` and returns `None`.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.run.cancellation().run_until_cancelled(work).await
    }

    /// Changes the span of the tool call that is running.
    #[doc(hidden)]
    pub fn update_span(&self, change: impl FnOnce(&mut Span)) {
        if let Some(id) = self.span_id {
            self.run.spans().update(id, change);
        }
    }

    pub(crate) fn start_span(&self, span: Span) -> OpenSpan {
        self.run.spans().start(Span {
            parent_id: self.span_id,
            ..span
        })
    }

    /// Returns a context in which new spans are children of `span`.
    pub(crate) fn with_parent_span(&self, span: &OpenSpan) -> Self {
        Self {
            span_id: Some(span.id()),
            ..self.clone()
        }
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        self.run.emit(&self.task, event);
    }

    /// Returns the context for this task's subtask at `index`, which has a separate task id and journal key.
    pub(crate) fn for_subtask(&self, index: usize) -> Self {
        let index = (index as u64).to_be_bytes();
        let task = TaskInfo {
            task_id: Uuid::new_v5(&self.task.task_id, &index),
            ..self.task.clone()
        };
        Self {
            run: self.run.clone(),
            task,
            journal_key: Uuid::new_v5(&self.journal_key, &index),
            resume: None,
            span_id: self.span_id,
        }
    }

    /// Returns the context for the tool call at `index` among the unanswered calls. The index shifts as calls are
    /// answered, so the journal key is derived from the call's id, name and arguments instead. A call that a client has
    /// edited therefore gets a new key, and runs as a new call.
    pub(crate) fn for_call(&self, index: usize, call: &ToolCall) -> Self {
        let identity = json::to_text(&(&call.id, &call.name, &call.args));
        Self {
            journal_key: Uuid::new_v5(&self.journal_key, identity.as_bytes()),
            ..self.for_subtask(index)
        }
    }

    /// Returns the context for step number `step` of a graph that runs inside this task.
    pub(crate) fn for_nested_step(&self, namespace: String, node: String, step: usize) -> Self {
        let subtask = self.for_subtask(step);
        Self {
            task: TaskInfo {
                namespace,
                node,
                step: step as i64,
                ..subtask.task
            },
            ..subtask
        }
    }

    pub(crate) fn write_journal(&self, entry: &impl Serialize) {
        self.run.write_journal(self.journal_key, json::to_text(entry));
    }

    pub(crate) fn read_journal<T: DeserializeOwned>(&self) -> Result<Option<T>, GraphError> {
        // A run that began under data format version 5 has its journal entries keyed by task id.
        let entry = self
            .run
            .read_journal(self.journal_key)
            .or_else(|| self.run.read_journal(self.task.task_id));
        let entry = entry.as_deref().map(json::from_stored).transpose();
        entry.map_err(|error| GraphError::new("StorageError", format!("the run's journal is unreadable: {error}")))
    }

    pub(crate) async fn begin_effect(&self, entry: &impl Serialize) -> Result<(), GraphError> {
        Ok(self.run.begin_effect(self.journal_key, json::to_text(entry)).await?)
    }
}
