//! The body of a Messages request.

use std::borrow::Cow;

use antler_protocol::{Content, JsonObject, Message, Role, ToolStatus};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Anthropic, THINKING};
use crate::ChatRequest;
use crate::wire::history::{self, FILLER_USER_TEXT, portable_id};
use crate::wire::parts::{self, Part, Source};

/// Of a request's four cache marks, the system prompt has one. The last message alone would not do for the rest: it
/// may be a reminder that the next request no longer holds.
const CACHED_MESSAGES: usize = 3;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<&'a Value>,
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
    pub(super) fn new(wire: &'a Anthropic, request: &'a ChatRequest) -> Self {
        // Only a conversation is sent again, and writing to the cache costs extra.
        let caching = wire.caching && !request.system_prompt.is_empty();
        let thinking =
            wire.thinking.as_ref().filter(|thinking| thinking["type"] != "enabled" || wire.may_think(request));
        let prompt = Some(&*request.system_prompt).filter(|prompt| !prompt.is_empty());
        let tools = request.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            input_schema: &tool.parameters,
        });
        // Models that think unasked have no `thinking` setting, and want their blocks back all the same.
        let thinks = wire.thinking.is_none() || thinking.is_some_and(|thinking| thinking["type"] != "disabled");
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
    /// Thinking with a budget cannot begin in the middle of a tool loop, as it would when taking over from another model.
    fn may_think(&self, request: &ChatRequest) -> bool {
        let replies = request.messages.iter().rev().filter(|message| message.as_reply().is_some());
        let mut tool_loop = replies.take_while(|reply| reply.calls_tools()).peekable();
        tool_loop.peek().is_none() || tool_loop.any(|reply| self.owner.load(reply)[THINKING].is_array())
    }

    /// The two sides take turns, and the user has the first and the last.
    fn turns<'a>(&self, request: &'a ChatRequest, thinks: bool, caching: bool) -> Vec<Turn<'a>> {
        let mut turns: Vec<Turn> = Vec::new();
        let first_cached = request.messages.len().saturating_sub(CACHED_MESSAGES);
        for (position, message) in request.messages.iter().enumerate() {
            let (role, mut blocks) = self.blocks(message);
            let Some(last) = blocks.pop() else { continue };
            let thoughts = if thinks { self.thoughts(message) } else { Vec::new() };
            let blocks = thoughts.into_iter().chain(blocks).map(|block| block.with_cache_control(false));
            let blocks = blocks.chain([last.with_cache_control(caching && position >= first_cached)]);
            match turns.last_mut().filter(|turn| turn.role == role) {
                Some(turn) => turn.content.extend(blocks),
                None => turns.push(Turn { role, content: blocks.collect() }),
            }
        }
        let nudge = || Turn {
            role: TurnRole::User,
            content: vec![Block::Text { text: FILLER_USER_TEXT.into() }.with_cache_control(false)],
        };
        if turns.first().is_none_or(|turn| turn.role != TurnRole::User) {
            turns.insert(0, nudge());
        }
        if turns.last().is_none_or(|turn| turn.role != TurnRole::User) {
            turns.push(nudge());
        }
        turns
    }

    fn blocks<'a>(&self, message: &'a Message) -> (TurnRole, Vec<Block<'a>>) {
        match &message.role {
            Role::Human | Role::System => (TurnRole::User, content(&message.content, self.vision).collect()),
            Role::Ai(_) => {
                let calls = history::calls(message);
                let calls =
                    calls.map(|call| Block::ToolUse { id: portable_id(call.id), name: call.name, input: call.args });
                (TurnRole::Assistant, content(&message.content, false).chain(calls).collect())
            }
            Role::Tool(result) => {
                let content: Vec<_> = content(&message.content, self.vision).collect();
                // An error without content is refused.
                let is_error = result.status == ToolStatus::Error && !content.is_empty();
                (
                    TurnRole::User,
                    vec![Block::ToolResult { tool_use_id: portable_id(&result.tool_call_id), content, is_error }],
                )
            }
        }
    }

    /// The thinking blocks with which this model wrote `message`, as they came.
    fn thoughts<'a>(&self, message: &'a Message) -> Vec<Block<'a>> {
        let reasoning = message.reasoning().unwrap_or_default();
        let mut start = 0;
        let thought = |noted: &'a Value| {
            if let Some(data) = noted["data"].as_str() {
                return Some(Block::RedactedThinking { data });
            }
            let end = usize::try_from(noted["end"].as_u64()?).ok()?;
            let thinking = reasoning.get(std::mem::replace(&mut start, end)..end)?;
            Some(Block::Thinking { thinking, signature: noted["signature"].as_str()? })
        };
        self.owner.load(message)[THINKING].as_array().into_iter().flatten().filter_map(thought).collect()
    }
}

fn content(content: &Content, vision: bool) -> impl Iterator<Item = Block<'_>> {
    parts::parts(content, move |_| vision).map(|part| match part {
        Part::Text(text) => Block::Text { text },
        Part::Image { source, .. } => Block::Image { source: source.into() },
        Part::Pdf { source, .. } => Block::Document { source: source.into() },
    })
}

impl<'a> Block<'a> {
    fn with_cache_control(self, cached: bool) -> CacheableBlock<'a> {
        CacheableBlock { block: self, cache_control: cached.then_some(Ephemeral {}) }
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
