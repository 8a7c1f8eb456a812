//! The events that a run emits while it executes. The runtime turns them into the stream modes that were asked for.

use antler_protocol::{Message, MessageDelta, SharedMessage, State, ToolCall};
use serde_json::Value;

use crate::Write;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A model call has started. Its reply will have this id.
    ReplyStarted {
        message_id: &'a str,
        model: &'a str,
    },
    ReplyDelta(MessageDelta<'a>),
    ReplyFinished(&'a Message),
    ToolStarted {
        call: &'a ToolCall,
        /// False if the agent has no tool of that name, in which case the name is text that the model made up.
        is_known: bool,
    },
    /// A tool call has a result. This is also emitted for a call that was refused and never started.
    ToolFinished(&'a SharedMessage),
    /// A subagent took a step. Steps of the run's own graph have no event here, because the runtime streams them
    /// itself.
    NestedStep {
        writes: &'a [Write],
        state: &'a State,
    },
    /// A tool or a middleware sent this data to the `custom` stream.
    Custom(&'a Value),
}
