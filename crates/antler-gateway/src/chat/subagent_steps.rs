//! The steps that a run's subagents took, read back from the run's stored `custom` events.

use antler_protocol::text::head;
use antler_protocol::{Limit, Message, RunId, StreamMode};
use antler_runtime::{EventId, StreamEvent};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::Chat;
use crate::GatewayError;
use crate::error::Result;

const EVENT_TYPE: &str = "subagent.step";
const MAX_TEXT_CHARS: usize = 8000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StepQuery {
    /// The type of event to return. The only accepted value is `subagent.step`.
    event_types: Option<String>,
    /// Only the steps of this `task` call.
    task_id: Option<String>,
    /// 1000 by default.
    limit: Option<Limit>,
    after_seq: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct StepEvent {
    seq: i64,
    event_type: &'static str,
    #[schema(value_type = Object)]
    content: Value,
}

/// The data of a `task_running` event.
#[derive(Deserialize)]
struct TaskRunningEvent {
    r#type: String,
    task_id: String,
    message_index: u64,
    message: Message,
}

impl Chat<'_> {
    /// Lists the steps of a run's subagents. They are stored only if the run is resumable and has the stream mode
    /// `custom`. For an unfinished run the list is empty, because clients get its steps from its stream.
    pub async fn subagent_steps(&self, run_id: RunId, query: StepQuery) -> Result<Vec<StepEvent>> {
        if query.event_types.is_some_and(|types| types != EVENT_TYPE) {
            let detail = format!("event_types: only `{EVENT_TYPE}` is listed; the run's stream replays all events");
            return Err(GatewayError::Invalid(detail));
        }
        let limit = query.limit.unwrap_or(Limit::MAX).get();
        let after = EventId::from(query.after_seq.unwrap_or(0)).max(EventId::START);
        let runs = self.gateway.runtime.runs();
        let mut replay = runs.subscribe(self.thread_id, run_id, Some(after)).await?;
        let mut steps = Vec::new();
        while replay.run().status.is_finished()
            && steps.len() < limit
            && let Some(events) = replay.next_events().await?
        {
            steps.extend(events.iter().filter_map(|event| step(event, query.task_id.as_deref())));
        }
        steps.truncate(limit);
        Ok(steps)
    }
}

/// Converts a `task_running` event to a step. Returns `None` for any other event, or if `task_id` names another task.
fn step(event: &StreamEvent, task_id: Option<&str>) -> Option<StepEvent> {
    if event.mode() != Some(StreamMode::Custom) {
        return None;
    }
    let mut data = Vec::new();
    event.write_data(&mut data);
    let running: TaskRunningEvent = serde_json::from_slice(&data).ok()?;
    let is_wanted = running.r#type == "task_running" && task_id.is_none_or(|wanted| wanted == running.task_id);
    if !is_wanted {
        return None;
    }
    Some(StepEvent {
        seq: event.id.into(),
        event_type: EVENT_TYPE,
        content: running.to_step(),
    })
}

impl TaskRunningEvent {
    fn to_step(&self) -> Value {
        let text = self.message.text();
        let shown = head(&text, MAX_TEXT_CHARS);
        let mut step = json!({
            "task_id": self.task_id,
            "message_index": self.message_index,
            "text": shown,
            "truncated": shown.len() < text.len(),
        });
        if self.message.as_tool_result().is_some() {
            step["kind"] = "tool".into();
            step["tool_name"] = json!(self.message.name);
        } else {
            let calls = self.message.tool_calls().iter();
            step["kind"] = "ai".into();
            step["tool_calls"] = calls
                .map(|call| json!({"name": call.name, "args": call.args}))
                .collect();
        }
        step
    }
}
