//! Builds a reply from a provider's events. Each delta is passed on at once, and also joined into the final message.

mod calls;
mod items;
mod think_tags;

use antler_config::ModelConfig;
pub(crate) use antler_protocol::finish_reason::{CONTENT_FILTER, LENGTH};
use antler_protocol::{JsonObject, Message, MessageDelta, Role, UsageMetadata, json};
pub(crate) use calls::{CallFragment, new_call_id};
pub(crate) use items::ItemKind;

use self::calls::Calls;
use self::items::Items;
use self::think_tags::ThinkTags;
use crate::replay::{self, ReplayOwner};
use crate::{ChatRequest, ReplySink};

const CONFIGURED_MODEL: &str = "configured_model";

/// The name in `config.yaml` of the model that wrote `reply`.
pub fn configured_model(reply: &Message) -> Option<&str> {
    reply.response_metadata.get(CONFIGURED_MODEL)?.as_str()
}

/// The model that writes the reply.
pub(crate) struct ModelIdentity {
    pub(crate) name: String,
    model: String,
    pub(crate) replay_owner: ReplayOwner,
    starts_in_reasoning: bool,
}

impl ModelIdentity {
    pub(crate) fn new(config: &ModelConfig, starts_in_reasoning: bool) -> Self {
        Self {
            name: config.name.clone(),
            model: config.model.clone(),
            replay_owner: ReplayOwner::of(config),
            starts_in_reasoning,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StreamState {
    Streaming,
    /// The reply is complete, but its token counts may follow.
    Finished,
    /// The provider has said that nothing follows.
    Closed,
}

/// A reply's token usage. `input` includes the cached tokens, and `output` includes the reasoning tokens.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TokenCounts {
    pub(crate) input: u64,
    pub(crate) output: u64,
    pub(crate) cache_read: Option<u64>,
    pub(crate) cache_creation: Option<u64>,
    pub(crate) reasoning: Option<u64>,
}

/// Refers to an item that [`ReplyBuilder::begin_item`] started.
#[derive(Clone, Copy)]
pub(crate) struct ItemHandle(usize);

pub(crate) struct ReplyBuilder<'a> {
    identity: &'a ModelIdentity,
    content: StreamedContent<'a>,
    tags: ThinkTags,
    calls: Calls<'a>,
    model: Option<String>,
    finish_reason: Option<String>,
    refusal_reason: Option<String>,
    closed: bool,
    pub(crate) tokens: TokenCounts,
    /// Data for the reply as a whole that must be sent back to the provider in later requests; see [`replay`].
    pub(crate) replay: JsonObject,
}

/// The sink, and the content that has been passed to it so far.
struct StreamedContent<'a> {
    sink: &'a mut dyn ReplySink,
    text: String,
    reasoning: String,
    items: Items,
}

impl StreamedContent<'_> {
    fn push(&mut self, delta: MessageDelta<'_>) {
        match delta {
            MessageDelta::Text("") | MessageDelta::Reasoning("") => return,
            MessageDelta::Text(text) => {
                self.items
                    .extend(ItemKind::Text, self.text.len()..self.text.len() + text.len());
                self.text.push_str(text);
            }
            MessageDelta::Reasoning(text) => {
                self.items.extend(
                    ItemKind::Reasoning,
                    self.reasoning.len()..self.reasoning.len() + text.len(),
                );
                self.reasoning.push_str(text);
            }
            MessageDelta::ToolCall(ref call) => {
                if let Some(id) = call.id {
                    self.add_call_item(id);
                }
            }
        }
        self.sink.delta(delta);
    }

    /// Assigns `id` to the last item if that is a call without an id, and otherwise starts a new call item.
    fn add_call_item(&mut self, id: &str) {
        match self.items.last_mut() {
            Some(item) if item.kind == ItemKind::Call && item.call_id.is_empty() => item.call_id = id.to_owned(),
            _ => self.items.begin(ItemKind::Call, 0).call_id = id.to_owned(),
        }
    }
}

impl<'a> ReplyBuilder<'a> {
    pub(crate) fn new(identity: &'a ModelIdentity, request: &'a ChatRequest, sink: &'a mut dyn ReplySink) -> Self {
        Self {
            identity,
            content: StreamedContent {
                sink,
                text: String::new(),
                reasoning: String::new(),
                items: Items::default(),
            },
            tags: ThinkTags::new(identity.starts_in_reasoning),
            calls: Calls::new(request),
            model: None,
            finish_reason: None,
            refusal_reason: None,
            closed: false,
            tokens: TokenCounts::default(),
            replay: JsonObject::new(),
        }
    }

    /// Starts a new item, even if the last one is of the same kind. Formats without explicit item boundaries do not
    /// need to call this.
    pub(crate) fn begin_item(&mut self, kind: ItemKind) -> ItemHandle {
        let start = match kind {
            ItemKind::Text => self.content.text.len(),
            ItemKind::Reasoning => self.content.reasoning.len(),
            ItemKind::Call => 0,
        };
        self.content.items.begin(kind, start);
        ItemHandle(self.content.items.len() - 1)
    }

    /// Stores a field that must be sent back to the provider with the item.
    pub(crate) fn set_item_field(&mut self, item: ItemHandle, key: &str, value: &str) {
        if let Some(item) = self.content.items.get_mut(item.0) {
            item.extra.insert(key.to_owned(), value.into());
        }
    }

    pub(crate) fn text(&mut self, text: &str) {
        self.tags.split(text, &mut |delta| self.content.push(delta));
    }

    pub(crate) fn reasoning(&mut self, text: &str) {
        self.content.push(MessageDelta::Reasoning(text));
    }

    pub(crate) fn call(&mut self, fragment: CallFragment<'_>) {
        if let Some(delta) = self.calls.push(fragment) {
            self.content.push(MessageDelta::ToolCall(delta));
        }
    }

    /// Replaces a call's arguments in the final message. Clients have already been sent its fragments.
    pub(crate) fn replace_call_args(&mut self, index: u64, args: &str) {
        self.calls.replace_args(index, args);
    }

    pub(crate) fn has_reasoning(&self) -> bool {
        !self.content.reasoning.is_empty()
    }

    /// Whether the reply has any text or call, as opposed to nothing or only reasoning.
    pub(crate) fn has_answer(&self) -> bool {
        !self.content.text.is_empty() || !self.calls.is_empty()
    }

    /// The total size of the text, reasoning and tool calls so far, in bytes.
    pub(crate) fn size(&self) -> usize {
        self.content.text.len() + self.content.reasoning.len() + self.calls.size()
    }

    /// Records the provider's exact name for the model.
    pub(crate) fn set_model_name(&mut self, model: &str) {
        if self.model.is_none() && !model.is_empty() {
            self.model = Some(model.to_owned());
        }
    }

    /// Records why the provider's content filter stopped the reply. The reason is appended to the reply's text.
    pub(crate) fn set_refusal_reason(&mut self, reason: &str) {
        if !reason.is_empty() {
            self.refusal_reason = Some(reason.to_owned());
        }
    }

    /// Records the finish reason. An empty `reason` is ignored, and an earlier `length` or `content_filter` is never
    /// replaced.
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
        self.tags.flush(&mut |delta| self.content.push(delta));
        self.calls
            .resolve_repeats(&mut |delta| self.content.push(MessageDelta::ToolCall(delta)));
        let finish_reason = match self.finish_reason.as_deref().unwrap_or("stop") {
            "stop" if !self.calls.is_empty() => "tool_calls",
            reason => reason,
        };
        if finish_reason == CONTENT_FILTER
            && let Some(notice) = refusal_notice(self.refusal_reason.as_deref(), &self.content.text)
        {
            self.content.push(MessageDelta::Text(&notice));
        }

        let (mut reply, call_extras) = self.calls.finish(finish_reason);
        reply.usage_metadata = self.tokens.usage();
        let mut message = Message::new(Role::Ai(reply), self.content.text);
        if !self.content.reasoning.is_empty() {
            message
                .additional_kwargs
                .insert(Message::REASONING.into(), self.content.reasoning.into());
        }
        let model_name = self.model.as_deref().unwrap_or(&self.identity.model);
        let metadata = [
            ("finish_reason", finish_reason),
            ("model_name", model_name),
            (CONFIGURED_MODEL, &self.identity.name),
        ];
        message
            .response_metadata
            .extend(metadata.map(|(key, value)| (key.to_owned(), value.into())));

        if !call_extras.is_empty() {
            self.replay.insert(replay::CALLS.into(), call_extras.into());
        }
        if let Some(items) = self.content.items.into_stored() {
            self.replay.insert(replay::ITEMS.into(), json::to_value(&items));
        }
        self.identity.replay_owner.store(self.replay, &mut message);
        message
    }
}

/// Returns the text to append to a filtered reply, so that the user sees why it stopped and never gets an empty answer.
fn refusal_notice(reason: Option<&str>, text: &str) -> Option<String> {
    let separator = if text.is_empty() { "" } else { "\n\n" };
    match reason {
        Some(reason) => Some(format!(
            "{separator}[The provider's content filter stopped this reply: {reason}]"
        )),
        None if text.is_empty() => Some("[The provider's content filter stopped this reply.]".to_owned()),
        None => None,
    }
}

impl TokenCounts {
    fn usage(self) -> Option<UsageMetadata> {
        if self == Self::default() {
            return None;
        }
        let details = |counts: &[(&str, Option<u64>)]| {
            counts
                .iter()
                .filter_map(|&(kind, count)| Some((kind.to_owned(), count?.into())))
                .collect()
        };
        Some(UsageMetadata {
            input_tokens: self.input,
            output_tokens: self.output,
            total_tokens: self.input.saturating_add(self.output),
            input_token_details: details(&[("cache_read", self.cache_read), ("cache_creation", self.cache_creation)]),
            output_token_details: details(&[("reasoning", self.reasoning)]),
        })
    }
}
