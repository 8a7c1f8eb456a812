//! The interface through which the rest of Antler calls a model of any provider.

use std::sync::Arc;
use std::time::Duration;

use antler_protocol::{Message, MessageDelta, SharedMessage};
use async_trait::async_trait;
use serde_json::value::RawValue;

use crate::ModelError;

/// A configured chat model. Dropping a call's future cancels its request to the provider.
#[async_trait]
pub trait ChatModel: Send + Sync {
    /// The model's name in the configuration.
    fn name(&self) -> &str;

    /// Asks for the next AI message, and passes its deltas to `sink` as they arrive.
    async fn reply(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError>;

    /// Sends one prompt outside the conversation, such as for a title, with no tools and no streaming.
    async fn ask(&self, prompt: String) -> Result<Message, ModelError> {
        let request = ChatRequest {
            messages: vec![Message::human(prompt).into()],
            ..ChatRequest::default()
        };
        self.reply(&request, &mut NullSink).await
    }
}

/// The prompt, messages and tools that are sent to a model. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct ChatRequest {
    pub system_prompt: Arc<str>,
    pub messages: Vec<SharedMessage>,
    pub tools: Vec<Arc<ToolSpec>>,
}

impl ChatRequest {
    /// Estimates the size of the request's JSON, so that its buffer seldom has to grow.
    pub(crate) fn estimated_json_bytes(&self) -> usize {
        let tools: usize = self
            .tools
            .iter()
            .map(|tool| tool.description.len() + tool.parameters.get().len())
            .sum();
        let messages: usize = self.messages.iter().map(|message| message.json().len()).sum();
        let content = self.system_prompt.len() + tools + messages;
        // Escapes, keys and settings add to the content.
        content + content / 8 + 512
    }
}

/// A tool as it is described to the model.
#[derive(Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    pub parameters: Box<RawValue>,
}

/// Receives a reply while it is being streamed.
pub trait ReplySink: Send {
    fn delta(&mut self, delta: MessageDelta<'_>);

    /// Reports a retry or a fallback that is delaying the reply. A notice never follows a delta, unless
    /// [`Self::restart`] was called in between.
    fn notice(&mut self, _notice: Notice<'_>) {}

    /// Discards the deltas so far, because the stream failed and the reply will be requested again from its start.
    ///
    /// Returns whether the sink can do that. If it cannot, the call fails rather than send the same text twice.
    fn restart(&mut self) -> bool {
        false
    }
}

/// Describes a failure that the call is about to recover from, by retrying or by using a fallback model.
#[derive(Clone, Copy, Debug)]
pub enum Notice<'a> {
    /// An attempt failed, and the next begins after `wait`. `attempt` counts from 1.
    Retry {
        model: &'a str,
        attempt: u32,
        max_attempts: u32,
        wait: Duration,
        error: &'a ModelError,
    },
    Fallback {
        from: &'a str,
        to: &'a str,
        error: &'a ModelError,
    },
}

/// A sink that discards all deltas.
pub struct NullSink;

impl ReplySink for NullSink {
    fn delta(&mut self, _: MessageDelta<'_>) {}

    fn restart(&mut self) -> bool {
        true
    }
}

/// Wraps a sink so that it is asked to restart only if it has received a delta.
pub(crate) struct TrackingSink<'a> {
    sink: &'a mut dyn ReplySink,
    has_output: bool,
}

impl<'a> TrackingSink<'a> {
    pub(crate) fn new(sink: &'a mut dyn ReplySink) -> Self {
        Self {
            sink,
            has_output: false,
        }
    }
}

impl ReplySink for TrackingSink<'_> {
    fn delta(&mut self, delta: MessageDelta<'_>) {
        self.has_output = true;
        self.sink.delta(delta);
    }

    fn notice(&mut self, notice: Notice<'_>) {
        self.sink.notice(notice);
    }

    fn restart(&mut self) -> bool {
        if self.has_output && self.sink.restart() {
            self.has_output = false;
        }
        !self.has_output
    }
}
