//! The chunks in which a reply is streamed.

use serde::Serialize;

/// One chunk of a streamed reply. It borrows its text to avoid an allocation for each of a reply's thousands of chunks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageDelta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    ToolCall(ToolCallDelta<'a>),
}

/// One chunk of a tool call. Clients concatenate the chunks that share an `index`, so only the first has `id` and
/// `name`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename = "tool_call_chunk")]
pub struct ToolCallDelta<'a> {
    pub index: usize,
    pub id: Option<&'a str>,
    pub name: Option<&'a str>,
    /// The next fragment of the arguments' JSON text.
    pub args: &'a str,
}
