//! How a `task` call ended, and the events that report a subagent's progress to frontends.

use antler_graph::{Context, ToolOutput};
use antler_protocol::{ToolCall, ToolStatus};
use serde_json::{Value, json};

pub(crate) enum TaskOutcome {
    Completed(String),
    Failed(String),
    TimedOut(String),
}

impl TaskOutcome {
    /// Sends the outcome to the `custom` stream, and returns the tool result for `call`. Frontends parse the opening
    /// words of that result, so they must not change.
    pub(crate) fn report(self, call: &ToolCall, context: &Context) -> ToolOutput {
        let status = match self {
            Self::Completed(_) => ToolStatus::Success,
            Self::Failed(_) | Self::TimedOut(_) => ToolStatus::Error,
        };
        let (event, key, opening, text) = match self {
            Self::Completed(result) => ("task_completed", "result", "Task Succeeded. Result:", result),
            Self::Failed(reason) => ("task_failed", "error", "Task failed. Error:", reason),
            Self::TimedOut(reason) => ("task_timed_out", "error", "Task timed out. Error:", reason),
        };
        report_task_event(call, context, event, json!({key: text}));
        ToolOutput {
            status,
            ..ToolOutput::text(format!("{opening} {text}"))
        }
    }
}

pub(crate) fn report_task_event(call: &ToolCall, context: &Context, event: &str, mut fields: Value) {
    fields["type"] = event.into();
    fields["task_id"] = call.id.as_str().into();
    context.report(&fields);
}
