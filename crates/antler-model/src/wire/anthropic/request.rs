//! The body of a Messages request.

use std::borrow::Cow;

use antler_protocol::{Content, JsonObject, Message, Role, ToolStatus};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Anthropic, REDACTED_DATA, SIGNATURE};
use crate::ChatRequest;
use crate::server_limits::ServerLimits;
use crate::wire::history::{self, FILLER_USER_TEXT, ReplyItem, portable_id};
use crate::wire::parts::{self, Part, Source};

/// How many of the last messages get a cache breakpoint. A request may have four, and the system prompt has one.
/// Caching only the last message is not enough, because it may be a temporary reminder. The next request would not
/// include that message, and so would miss the cache.
const CACHED_MESSAGES: usize = 3;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Value>,
    #[serde(flatten)]
    settings: &'a JsonObject,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[CacheableBlock<'a>; 1]>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: TurnRole,
    content: Vec<CacheableBlock<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum TurnRole {
    User,
    Assistant,
}

#[derive(Serialize)]
struct CacheableBlock<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Ephemeral {}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: Cow<'a, str>,
    },
    Image {
        source: Media<'a>,
    },
    Document {
        source: Media<'a>,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    RedactedThinking {
        data: &'a str,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: &'a JsonObject,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        content: Vec<Block<'a>>,
        is_error: bool,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Media<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Url { url: &'a str },
}

impl<'a> Body<'a> {
    pub(super) fn new(wire: &'a Anthropic, request: &'a ChatRequest, limits: &ServerLimits) -> Self {
        // A request without a system prompt, such as for a title, is never repeated, and writing to the cache costs
        // extra.
        let caching = wire.caching && !request.system_prompt.is_empty();
        let mut thinking = wire.thinking.clone();
        let has_budget = thinking.as_ref().is_some_and(|thinking| thinking["type"] == "enabled");
        if has_budget && !wire.may_think(request) {
            thinking = None;
        }
        // Some models accept a thinking block only if the history before it is unchanged. This asks the API to drop
        // such a block after a change, and not to refuse the request.
        if let Some(Value::Object(thinking)) = &mut thinking
            && wire.drops_invalid_thinking(limits)
        {
            thinking
                .entry("block_binding")
                .or_insert(json!({"prefix_mismatch_behavior": "drop_block"}));
        }
        let prompt = Some(&*request.system_prompt).filter(|prompt| !prompt.is_empty());
        let tools = request.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            input_schema: &tool.parameters,
        });
        // A model that thinks by default may have no `thinking` setting, but still requires its thinking blocks to be
        // sent back.
        let thinks =
            wire.thinking.is_none() || thinking.as_ref().is_some_and(|thinking| thinking["type"] != "disabled");
        Self {
            model: &wire.model,
            stream: true,
            thinking,
            settings: &wire.settings,
            tools: tools.collect(),
            system: prompt.map(|prompt| [Block::Text { text: prompt.into() }.with_cache_control(caching)]),
            messages: wire.turns(request, thinks, caching),
        }
    }
}

impl Anthropic {
    /// Whether this request may enable thinking with a budget. The API does not allow that in the middle of a tool loop
    /// whose replies have no thinking blocks, such as a loop that another model started.
    fn may_think(&self, request: &ChatRequest) -> bool {
        let replies = request
            .messages
            .iter()
            .rev()
            .filter(|message| message.as_reply().is_some());
        let mut tool_loop = replies.take_while(|reply| reply.calls_tools()).peekable();
        let is_in_tool_loop = tool_loop.peek().is_some();
        !is_in_tool_loop || tool_loop.any(|reply| self.reply_blocks(reply).iter().any(Block::is_thinking))
    }

    /// Builds the history as the API requires: user and assistant turns alternate, and the first and last are the
    /// user's.
    fn turns<'a>(&self, request: &'a ChatRequest, thinks: bool, caching: bool) -> Vec<Turn<'a>> {
        let mut turns: Vec<Turn> = Vec::new();
        let first_cached = request.messages.len().saturating_sub(CACHED_MESSAGES);
        for (position, message) in request.messages.iter().enumerate() {
            let (role, mut blocks) = self.blocks(message);
            blocks.retain(|block| thinks || !block.is_thinking());
            // A thinking block can neither end a reply nor carry a cache breakpoint.
            while blocks.pop_if(|block| block.is_thinking()).is_some() {}
            let Some(last) = blocks.pop() else { continue };
            let blocks = blocks.into_iter().map(|block| block.with_cache_control(false));
            let blocks = blocks.chain([last.with_cache_control(caching && position >= first_cached)]);
            match turns.last_mut().filter(|turn| turn.role == role) {
                Some(turn) => turn.content.extend(blocks),
                None => turns.push(Turn {
                    role,
                    content: blocks.collect(),
                }),
            }
        }
        let filler = || Turn {
            role: TurnRole::User,
            content: vec![
                Block::Text {
                    text: FILLER_USER_TEXT.into(),
                }
                .with_cache_control(false),
            ],
        };
        if turns.first().is_none_or(|turn| turn.role != TurnRole::User) {
            turns.insert(0, filler());
        }
        if turns.last().is_none_or(|turn| turn.role != TurnRole::User) {
            turns.push(filler());
        }
        turns
    }

    fn blocks<'a>(&self, message: &'a Message) -> (TurnRole, Vec<Block<'a>>) {
        match &message.role {
            Role::Human | Role::System => (TurnRole::User, self.content(&message.content)),
            Role::Ai(_) => (TurnRole::Assistant, self.reply_blocks(message)),
            Role::Tool(result) => {
                let content = self.content(&message.content);
                // The API refuses an error result that has no content.
                let is_error = result.status == ToolStatus::Error && !content.is_empty();
                (
                    TurnRole::User,
                    vec![Block::ToolResult {
                        tool_use_id: portable_id(&result.tool_call_id),
                        content,
                        is_error,
                    }],
                )
            }
        }
    }

    /// Returns the blocks of an earlier reply, in their original order.
    fn reply_blocks<'a>(&self, message: &'a Message) -> Vec<Block<'a>> {
        let blocks = history::reply_items(message, &self.replay_owner)
            .into_iter()
            .filter_map(|item| match item {
                ReplyItem::Text { text, .. } => Some(Block::Text { text }),
                ReplyItem::Call { call, .. } => Some(Block::ToolUse {
                    id: portable_id(call.id),
                    name: call.name,
                    input: call.args,
                }),
                ReplyItem::Reasoning { text, extra } => thinking_block(text, extra),
            });
        self.legacy_thinking_blocks(message).chain(blocks).collect()
    }

    /// Reads the thinking blocks of a reply that was stored in data format version 5. That version has no items, only a
    /// list under `replay.thinking`. Each entry has either a `signature` and the byte offset at which its text ends in
    /// the reply's reasoning, or the `data` of a redacted block.
    fn legacy_thinking_blocks<'a>(&self, message: &'a Message) -> impl Iterator<Item = Block<'a>> + use<'a> {
        let reasoning = message.reasoning().unwrap_or_default();
        let mut start = 0;
        self.replay_owner.load(message)["thinking"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(move |stored| {
                let end = match stored["end"].as_u64() {
                    Some(end) => usize::try_from(end).ok()?,
                    None => start,
                };
                let range = start..end;
                start = end;
                thinking_block(reasoning.get(range)?, stored)
            })
    }

    fn content<'a>(&self, content: &'a Content) -> Vec<Block<'a>> {
        let blocks = parts::parts(content, |part| self.attachment_support.accepts(part)).map(|part| match part {
            Part::Text(text) => Block::Text { text },
            Part::Image { source, .. } => Block::Image { source: source.into() },
            Part::Pdf { source, .. } => Block::Document { source: source.into() },
        });
        blocks.collect()
    }
}

fn thinking_block<'a>(text: &'a str, stored: &'a Value) -> Option<Block<'a>> {
    match stored[REDACTED_DATA].as_str() {
        Some(data) => Some(Block::RedactedThinking { data }),
        None => Some(Block::Thinking {
            thinking: text,
            signature: stored[SIGNATURE].as_str()?,
        }),
    }
}

impl<'a> Block<'a> {
    fn is_thinking(&self) -> bool {
        matches!(self, Self::Thinking { .. } | Self::RedactedThinking { .. })
    }

    fn with_cache_control(self, cached: bool) -> CacheableBlock<'a> {
        CacheableBlock {
            block: self,
            cache_control: cached.then_some(Ephemeral {}),
        }
    }
}

impl<'a> From<Source<'a>> for Media<'a> {
    fn from(source: Source<'a>) -> Self {
        match source {
            Source::Base64 { mime, data } => Self::Base64 { media_type: mime, data },
            Source::Url(url) => Self::Url { url },
        }
    }
}
