//! What happens inside a run, as it happens. The runtime turns these into the stream modes that were asked for.

use antler_protocol::{Message, MessageDelta, SharedMessage, State, ToolCall};
use serde_json::Value;

use crate::Write;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The model is asked for the message of this id.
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
    /// A call's result, also for one that was refused and never started.
    ToolFinished(&'a SharedMessage),
    /// A subagent took a step. The runtime announces the steps of the graph that it drives itself.
    NestedStep {
        writes: &'a [Write],
        state: &'a State,
    },
    /// What a tool or a middleware reports to the `custom` stream.
    Custom(&'a Value),
}
