//! Messages, in LangChain's shape.

mod content;
mod delta;
mod input;
mod shared;

use std::borrow::Cow;

pub use content::Content;
pub use delta::{MessageDelta, ToolCallDelta};
pub use input::InvalidMessage;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use shared::SharedMessage;

use crate::JsonObject;

const FINISH_REASON: &str = "finish_reason";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    #[serde(flatten)]
    pub role: Role,
    pub id: String,
    pub content: Content,
    pub name: Option<String>,
    pub additional_kwargs: JsonObject,
    pub response_metadata: JsonObject,
}

/// The author of a message, with the fields that are specific to that role.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Role {
    Human,
    System,
    Ai(Reply),
    Tool(ToolResult),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub tool_calls: Vec<ToolCall>,
    pub invalid_tool_calls: Vec<InvalidToolCall>,
    pub usage_metadata: Option<UsageMetadata>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "tool_call")]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub args: JsonObject,
}

/// A tool call whose arguments are not a JSON object, or were truncated. It gets an error result and is never run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "invalid_tool_call")]
pub struct InvalidToolCall {
    pub id: String,
    pub name: String,
    pub args: String,
    pub error: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UsageMetadata {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub total_tokens: u64,
    /// A breakdown of the input tokens by kind, such as `cache_read`.
    pub input_token_details: JsonObject,
    /// A breakdown of the output tokens by kind, such as `reasoning`.
    pub output_token_details: JsonObject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub tool_call_id: String,
    pub status: ToolStatus,
    pub artifact: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    #[default]
    Success,
    Error,
}

impl Message {
    /// The key of `additional_kwargs` that holds a reply's reasoning.
    pub const REASONING: &str = "reasoning_content";
    /// The key of `additional_kwargs` that marks a message which was sent to a run in progress.
    pub const STEERING: &str = "steering";

    pub fn new(role: Role, content: impl Into<Content>) -> Self {
        Self {
            role,
            id: Self::generate_id(),
            content: content.into(),
            name: None,
            additional_kwargs: JsonObject::new(),
            response_metadata: JsonObject::new(),
        }
    }

    pub fn human(content: impl Into<Content>) -> Self {
        Self::new(Role::Human, content)
    }

    pub fn system(content: impl Into<Content>) -> Self {
        Self::new(Role::System, content)
    }

    pub fn ai(content: impl Into<Content>) -> Self {
        Self::new(Role::Ai(Reply::default()), content)
    }

    /// The result of the call `call_id` to the tool `name`.
    pub fn tool(call_id: &str, name: &str, status: ToolStatus, content: impl Into<Content>) -> Self {
        let result = ToolResult {
            tool_call_id: call_id.to_owned(),
            status,
            artifact: Value::Null,
        };
        Self {
            name: Some(name.to_owned()),
            ..Self::new(Role::Tool(result), content)
        }
    }

    pub fn generate_id() -> String {
        uuid::Uuid::new_v4().to_string()
    }

    pub fn is_human(&self) -> bool {
        matches!(self.role, Role::Human)
    }

    /// Whether this is a user's message that starts a turn, as opposed to one that steers a turn in progress.
    pub fn starts_turn(&self) -> bool {
        self.is_human() && !self.additional_kwargs.contains_key(Self::STEERING)
    }

    pub fn as_reply(&self) -> Option<&Reply> {
        match &self.role {
            Role::Ai(reply) => Some(reply),
            _ => None,
        }
    }

    pub fn as_reply_mut(&mut self) -> Option<&mut Reply> {
        match &mut self.role {
            Role::Ai(reply) => Some(reply),
            _ => None,
        }
    }

    pub fn as_tool_result(&self) -> Option<&ToolResult> {
        match &self.role {
            Role::Tool(result) => Some(result),
            _ => None,
        }
    }

    /// The well-formed tool calls. Empty unless this is an AI message.
    pub fn tool_calls(&self) -> &[ToolCall] {
        self.as_reply().map_or(&[], |reply| &reply.tool_calls)
    }

    /// Whether this message needs tool results. Malformed calls count, because each of them gets an error result.
    pub fn calls_tools(&self) -> bool {
        self.as_reply()
            .is_some_and(|reply| !reply.tool_calls.is_empty() || !reply.invalid_tool_calls.is_empty())
    }

    pub fn text(&self) -> Cow<'_, str> {
        self.content.text()
    }

    pub fn reasoning(&self) -> Option<&str> {
        self.additional_kwargs.get(Self::REASONING)?.as_str()
    }

    /// Why the reply ended, such as `stop`, `tool_calls` or `length`.
    pub fn finish_reason(&self) -> Option<&str> {
        self.response_metadata.get(FINISH_REASON)?.as_str()
    }

    pub fn set_finish_reason(&mut self, reason: &str) {
        self.response_metadata.insert(FINISH_REASON.to_owned(), reason.into());
    }
}
