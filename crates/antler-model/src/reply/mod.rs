//! A reply while it is being written. Wire formats put its pieces in; they are passed on at once, and joined.

mod calls;
mod think_tags;

use antler_config::ModelConfig;
use antler_protocol::{JsonObject, Message, MessageDelta, Role, SharedMessage, UsageMetadata};
pub(crate) use calls::{CallFragment, new_call_id};

use self::calls::Calls;
use self::think_tags::ThinkTags;
use crate::ReplySink;
use crate::replay::{self, ReplayOwner};

/// The finish reasons that mean a reply was cut off, in OpenAI's words, into which the other formats translate.
pub(crate) const LENGTH: &str = "length";
pub(crate) const CONTENT_FILTER: &str = "content_filter";

/// The model that writes.
pub(crate) struct ModelIdentity {
    pub(crate) name: String,
    model: String,
    owner: ReplayOwner,
    starts_in_reasoning: bool,
}

impl ModelIdentity {
    pub(crate) fn new(config: &ModelConfig, starts_in_reasoning: bool) -> Self {
        Self {
            name: config.name.clone(),
            model: config.model.clone(),
            owner: ReplayOwner::of(config),
            starts_in_reasoning,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StreamState {
    Streaming,
    /// The reply is whole, but its token counts may follow.
    Finished,
    /// The provider has said that nothing follows.
    Closed,
}

/// `input` includes the cached tokens, and `output` those of reasoning.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TokenCounts {
    pub(crate) input: u64,
    pub(crate) output: u64,
    pub(crate) cache_read: Option<u64>,
    pub(crate) cache_creation: Option<u64>,
    pub(crate) reasoning: Option<u64>,
}

pub(crate) struct ReplyBuilder<'a> {
    identity: &'a ModelIdentity,
    prose: Prose<'a>,
    tags: ThinkTags,
    calls: Calls<'a>,
    model: Option<String>,
    finish_reason: Option<String>,
    closed: bool,
    pub(crate) tokens: TokenCounts,
    /// What the provider will want back; see [`replay`].
    pub(crate) replay: JsonObject,
}

struct Prose<'a> {
    sink: &'a mut dyn ReplySink,
    text: String,
    reasoning: String,
}

impl Prose<'_> {
    fn push(&mut self, delta: MessageDelta<'_>) {
        match delta {
            MessageDelta::Text("") | MessageDelta::Reasoning("") => return,
            MessageDelta::Text(text) => self.text.push_str(text),
            MessageDelta::Reasoning(text) => self.reasoning.push_str(text),
            MessageDelta::ToolCall(_) => {}
        }
        self.sink.delta(delta);
    }
}

impl<'a> ReplyBuilder<'a> {
    pub(crate) fn new(identity: &'a ModelIdentity, history: &'a [SharedMessage], sink: &'a mut dyn ReplySink) -> Self {
        Self {
            identity,
            prose: Prose { sink, text: String::new(), reasoning: String::new() },
            tags: ThinkTags::new(identity.starts_in_reasoning),
            calls: Calls::after(history),
            model: None,
            finish_reason: None,
            closed: false,
            tokens: TokenCounts::default(),
            replay: JsonObject::new(),
        }
    }

    pub(crate) fn text(&mut self, text: &str) {
        self.tags.split(text, &mut |delta| self.prose.push(delta));
    }

    pub(crate) fn reasoning(&mut self, text: &str) {
        self.prose.push(MessageDelta::Reasoning(text));
    }

    /// The bytes of reasoning so far.
    pub(crate) fn reasoning_len(&self) -> usize {
        self.prose.reasoning.len()
    }

    pub(crate) fn call(&mut self, piece: CallFragment<'_>) {
        if let Some(delta) = self.calls.push(piece) {
            self.prose.push(MessageDelta::ToolCall(delta));
        }
    }

    /// Notes the provider's exact name for the model.
    pub(crate) fn served_by(&mut self, model: &str) {
        if self.model.is_none() && !model.is_empty() {
            self.model = Some(model.to_owned());
        }
    }

    /// An empty `reason` is none, and nothing overrules the news that the reply was cut off.
    pub(crate) fn finish(&mut self, reason: &str) {
        if !reason.is_empty() && !matches!(self.finish_reason.as_deref(), Some(LENGTH | CONTENT_FILTER)) {
            self.finish_reason = Some(reason.to_owned());
        }
    }

    pub(crate) fn close(&mut self) {
        self.closed = true;
    }

    pub(crate) fn stream_state(&self) -> StreamState {
        match (self.closed, &self.finish_reason) {
            (true, _) => StreamState::Closed,
            (false, Some(_)) => StreamState::Finished,
            (false, None) => StreamState::Streaming,
        }
    }

    pub(crate) fn into_message(mut self) -> Message {
        self.tags.flush(&mut |delta| self.prose.push(delta));
        let finish_reason = match self.finish_reason.as_deref().unwrap_or("stop") {
            "stop" if !self.calls.is_empty() => "tool_calls",
            reason => reason,
        };
        let (mut reply, extras) = self.calls.finish(finish_reason);
        reply.usage_metadata = self.tokens.usage();
        let mut message = Message::new(Role::Ai(reply), self.prose.text);
        if !self.prose.reasoning.is_empty() {
            message.additional_kwargs.insert(Message::REASONING.into(), self.prose.reasoning.into());
        }
        let model_name = self.model.as_deref().unwrap_or(&self.identity.model);
        let metadata =
            [("finish_reason", finish_reason), ("model_name", model_name), ("configured_model", &self.identity.name)];
        message.response_metadata.extend(metadata.map(|(key, value)| (key.to_owned(), value.into())));
        if !extras.is_empty() {
            self.replay.insert(replay::CALLS.into(), extras.into());
        }
        self.identity.owner.store(self.replay, &mut message);
        message
    }
}

impl TokenCounts {
    fn usage(self) -> Option<UsageMetadata> {
        let details = |counts: &[(&str, Option<u64>)]| {
            counts.iter().filter_map(|&(kind, count)| Some((kind.to_owned(), count?.into()))).collect()
        };
        (self != Self::default()).then(|| UsageMetadata {
            input_tokens: self.input,
            output_tokens: self.output,
            total_tokens: self.input.saturating_add(self.output),
            input_token_details: details(&[("cache_read", self.cache_read), ("cache_creation", self.cache_creation)]),
            output_token_details: details(&[("reasoning", self.reasoning)]),
        })
    }
}
