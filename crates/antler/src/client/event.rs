//! The events of a turn, and how they are decoded from its run's stream.

use std::collections::HashSet;

use antler_protocol::{Message, ToolCall, json};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

const INTERRUPT: &str = "__interrupt__";

/// Something that happened in a turn. Messages of earlier turns are not repeated.
///
/// It serialises as `{"type": …, "data": …}`, the form that the Python client and `antler chat --json` give.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// A piece of the text that the model is writing.
    Token(String),
    /// The whole text of one reply.
    #[non_exhaustive]
    Reply {
        /// The message's id.
        id: String,
        /// The reply's text, which is never empty.
        text: String,
    },
    /// The tools that one reply calls.
    #[non_exhaustive]
    ToolCalls {
        /// The message's id.
        id: String,
        /// The tool calls, of which there is at least one.
        calls: Vec<ToolCall>,
    },
    /// The result of one tool call, sent as soon as the call ends.
    #[non_exhaustive]
    ToolResult {
        /// The message's id.
        id: String,
        /// The id of the call that it answers.
        call_id: String,
        /// The tool's name.
        name: String,
        /// The result's text. If the call failed, it starts with `Error`.
        text: String,
    },
    /// The thread's `title`, `messages` and `artifacts`, at the start and after each step.
    Values(Value),
    /// An event of the `custom` stream mode, such as a subagent's progress or a model's retry.
    Custom(Value),
    /// The turn is interrupted with this value. Continue it with [`Request::resume`](crate::Request::resume).
    Interrupt(Value),
    /// The turn has ended, and is committed to the database.
    End,
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Tagged<'a> {
            r#type: &'a str,
            data: &'a Value,
        }

        let (kind, data) = match self {
            Self::Token(text) => ("token", &json!({"content": text})),
            Self::Reply { id, text } => ("messages-tuple", &json!({"type": "ai", "content": text, "id": id})),
            Self::ToolCalls { id, calls } => {
                let calls = calls
                    .iter()
                    .map(|call| json!({"name": call.name, "args": call.args, "id": call.id}));
                let calls = Value::from_iter(calls);
                (
                    "messages-tuple",
                    &json!({"type": "ai", "content": "", "id": id, "tool_calls": calls}),
                )
            }
            Self::ToolResult {
                id,
                call_id,
                name,
                text,
            } => (
                "messages-tuple",
                &json!({"type": "tool", "content": text, "name": name, "tool_call_id": call_id, "id": id}),
            ),
            Self::Values(values) => ("values", values),
            Self::Custom(data) => ("custom", data),
            Self::Interrupt(interrupt) => ("interrupt", interrupt),
            Self::End => ("end", &json!({})),
        };
        Tagged { r#type: kind, data }.serialize(serializer)
    }
}

/// Turns the stream modes of one run into events.
#[derive(Default)]
pub(super) struct EventDecoder {
    /// Used to drop duplicates: a tool's result is streamed when the call ends, and again with its step's update.
    seen_message_ids: HashSet<String>,
}

impl EventDecoder {
    pub(super) fn decode(&mut self, name: &str, mut data: Value) -> serde_json::Result<Vec<Event>> {
        Ok(match name {
            "messages" if data[0]["type"] == "tool" => self.message_events(data[0].take())?,
            "messages" => {
                let text = data[0]["content"].as_str().filter(|text| !text.is_empty());
                Vec::from_iter(text.map(|text| Event::Token(text.to_owned())))
            }
            "updates" => self.decode_updates(data)?,
            "values" if data.get(INTERRUPT).is_none() => {
                let [title, messages, artifacts] = ["title", "messages", "artifacts"].map(|key| data[key].take());
                vec![Event::Values(
                    json!({"title": title, "messages": messages, "artifacts": artifacts}),
                )]
            }
            "custom" => vec![Event::Custom(data)],
            _ => Vec::new(),
        })
    }

    fn decode_updates(&mut self, data: Value) -> serde_json::Result<Vec<Event>> {
        let mut events = Vec::new();
        for (source, mut update) in serde_json::from_value::<json::JsonObject>(data)? {
            if source == INTERRUPT {
                if let Some(interrupt) = update.get_mut(0) {
                    events.push(Event::Interrupt(interrupt["value"].take()));
                }
            } else if let Value::Array(messages) = update["messages"].take() {
                for message in messages
                    .into_iter()
                    .filter(|message| matches!(message["type"].as_str(), Some("ai" | "tool")))
                {
                    events.extend(self.message_events(message)?);
                }
            }
        }
        Ok(events)
    }

    fn message_events(&mut self, message: Value) -> serde_json::Result<Vec<Event>> {
        let message: Message = serde_json::from_value(message)?;
        let id = message.id.clone();
        let text = message.text().into_owned();
        if !self.seen_message_ids.insert(id.clone()) {
            return Ok(Vec::new());
        }
        if let Some(result) = message.as_tool_result() {
            let call_id = result.tool_call_id.clone();
            let name = message.name.clone().unwrap_or_default();
            return Ok(vec![Event::ToolResult {
                id,
                call_id,
                name,
                text,
            }]);
        }
        let mut events = Vec::new();
        if !text.is_empty() {
            events.push(Event::Reply { id: id.clone(), text });
        }
        if !message.tool_calls().is_empty() {
            events.push(Event::ToolCalls {
                id,
                calls: message.tool_calls().to_vec(),
            });
        }
        Ok(events)
    }
}
