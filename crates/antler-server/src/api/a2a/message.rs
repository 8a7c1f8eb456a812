//! Converts between A2A messages and a thread's messages.

use antler_protocol::{JsonObject, Message, ThreadId};
use serde::Deserialize;
use serde_json::{Value, json};

use super::CONTENT_TYPE_NOT_SUPPORTED;
use super::task::TaskId;
use crate::jsonrpc::{RpcError, RpcResult};

/// The key of `additional_kwargs` that holds the id the client gave to its message. It is not used as the message's id,
/// because a client that repeated an id would then replace its earlier message.
const CLIENT_MESSAGE_ID: &str = "a2a_message_id";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct IncomingMessage {
    message_id: Option<String>,
    context_id: Option<ThreadId>,
    task_id: Option<String>,
    parts: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Part {
    Text { text: String },
    Data { data: Value },
    File,
}

impl IncomingMessage {
    /// The thread to run on. A task is a single turn, so a message that names a task starts the next turn of that
    /// task's thread.
    pub(super) fn thread_id(&self) -> RpcResult<Option<ThreadId>> {
        let task = self.task_id.as_deref().map(str::parse::<TaskId>).transpose()?;
        Ok(self.context_id.or(task.map(|task| task.thread_id)))
    }

    pub(super) fn to_input(&self) -> RpcResult<JsonObject> {
        if self.parts.is_empty() {
            return Err(RpcError::invalid("message.parts: must not be empty"));
        }
        let texts = self.parts.iter().map(|part| match part {
            Part::Text { text } => Ok(text.clone()),
            Part::Data { data } => Ok(data.to_string()),
            Part::File => Err(RpcError::new(
                CONTENT_TYPE_NOT_SUPPORTED,
                "message.parts: only text and data are read",
            )),
        });
        let content = texts.collect::<RpcResult<Vec<_>>>()?.join("\n\n");
        let message = json!({"role": "user", "content": content, CLIENT_MESSAGE_ID: self.message_id});
        Ok(JsonObject::from_iter([("messages".to_owned(), message)]))
    }
}

pub(super) fn to_a2a_message(message: &Message, task: TaskId) -> Value {
    let id = message
        .additional_kwargs
        .get(CLIENT_MESSAGE_ID)
        .and_then(Value::as_str)
        .unwrap_or(&message.id);
    json!({
        "kind": "message",
        "messageId": id,
        "role": if message.is_human() { "user" } else { "agent" },
        "parts": parts_of(message),
        "taskId": task.to_string(),
        "contextId": task.thread_id,
    })
}

pub(super) fn parts_of(message: &Message) -> Value {
    json!([{"kind": "text", "text": message.text()}])
}
