//! The body of a chat completions request.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use antler_protocol::{JsonObject, Message, Role, SharedMessage, json};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{ChatCompletions, Dialect, EXTRA_CONTENT, REASONING_DETAILS, REASONING_FIELD, SendReasoning};
use crate::wire::history::{self, ReplyItem, UNSIGNED_GEMINI_CALL};
use crate::wire::parts::{self, Part, Source};
use crate::{ChatRequest, replay};

/// The placeholder for a message that has no reasoning, where the server requires some. Some servers refuse an empty
/// string.
const NO_REASONING: &str = " ";

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    settings: &'a JsonObject,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Cow<'a, RawValue>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub(in crate::wire) struct Tool<'a> {
    function: Declaration<'a>,
}

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Entry<'a> {
    System {
        content: &'a str,
    },
    User {
        content: EntryContent<'a>,
    },
    Assistant(Assistant<'a>),
    Tool {
        tool_call_id: Cow<'a, str>,
        content: EntryContent<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum EntryContent<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: Image<'a> },
    File { file: File<'a> },
}

#[derive(Serialize)]
struct Image<'a> {
    url: Source<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a str>,
}

#[derive(Serialize)]
struct File<'a> {
    filename: &'a str,
    file_data: Source<'a>,
}

#[derive(Serialize)]
struct Assistant<'a> {
    content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Value::is_null")]
    reasoning_details: &'a Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(flatten)]
    extra: Option<Cow<'a, JsonObject>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: String,
}

impl<'a> Body<'a> {
    pub(super) fn new(wire: &'a ChatCompletions, request: &'a ChatRequest) -> Self {
        let settings = if request.tools.is_empty() {
            &wire.settings_without_tools
        } else {
            &wire.settings_with_tools
        };
        let system = (!request.system_prompt.is_empty()).then(|| Entry::System {
            content: &request.system_prompt,
        });
        let dialect_hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&wire.dialect);
        let history = request
            .messages
            .iter()
            .map(|message| cached_json(message, dialect_hash, || wire.dialect.entry(message)));
        let messages = system
            .map(|entry| Cow::Owned(json::to_raw(&entry)))
            .into_iter()
            .chain(history)
            .collect();
        Self {
            model: &wire.model,
            stream: true,
            settings,
            tools: tools(request),
            messages,
        }
    }
}

/// A message's JSON in the first dialect that it was sent in. It is cached, because every later request repeats it.
struct EncodedMessage {
    dialect_hash: u64,
    json: Box<RawValue>,
}

fn cached_json<'a>(message: &'a SharedMessage, dialect_hash: u64, encode: impl Fn() -> Entry<'a>) -> Cow<'a, RawValue> {
    let cached = message.derived(|| EncodedMessage {
        dialect_hash,
        json: json::to_raw(&encode()),
    });
    match cached {
        Some(cached) if cached.dialect_hash == dialect_hash => Cow::Borrowed(&cached.json),
        _ => Cow::Owned(json::to_raw(&encode())),
    }
}

pub(in crate::wire) fn tools(request: &ChatRequest) -> Vec<Tool<'_>> {
    let declarations = request.tools.iter().map(|tool| Declaration {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
    });
    declarations.map(|function| Tool { function }).collect()
}

fn text_of(message: &Message) -> EntryContent<'_> {
    EntryContent::Text(parts::to_plain_text(&message.content))
}

impl Dialect {
    /// A message's `name` is left out: it labels messages for clients, and providers have conflicting rules for it.
    fn entry<'a>(&self, message: &'a Message) -> Entry<'a> {
        match &message.role {
            Role::Human | Role::System => Entry::User {
                content: self.user_content(message),
            },
            Role::Ai(_) => Entry::Assistant(self.assistant(message)),
            Role::Tool(result) => Entry::Tool {
                tool_call_id: history::call_id(&result.tool_call_id, self.portable_ids),
                content: text_of(message),
            },
        }
    }

    /// Uses content blocks only if the message has an attachment, since text-only servers may refuse blocks.
    fn user_content<'a>(&self, message: &'a Message) -> EntryContent<'a> {
        let content = &message.content;
        let accepts = |part: &Part<'_>| {
            let is_pdf_url = matches!(
                part,
                Part::Pdf {
                    source: Source::Url(_),
                    ..
                }
            );
            self.attachment_support.accepts(part) && !is_pdf_url
        };
        if parts::parts(content, accepts).all(|part| matches!(part, Part::Text(_))) {
            return text_of(message);
        }
        let blocks = parts::parts(content, accepts).map(|part| match part {
            Part::Text(text) => Block::Text { text },
            Part::Image { source, detail } => Block::ImageUrl {
                image_url: Image { url: source, detail },
            },
            Part::Pdf { source, name } => Block::File {
                file: File {
                    filename: name,
                    file_data: source,
                },
            },
        });
        EntryContent::Blocks(blocks.collect())
    }

    fn assistant<'a>(&self, message: &'a Message) -> Assistant<'a> {
        let replay = self.replay_owner.load(message);
        let reasoning_replay = if self.reasoning == SendReasoning::Own {
            replay
        } else {
            &Value::Null
        };
        let own_reasoning_in = |field: &str| {
            if reasoning_replay[REASONING_FIELD] == field {
                message.reasoning()
            } else {
                None
            }
        };
        let reasoning_content = if self.reasoning == SendReasoning::Always {
            Some(message.reasoning().unwrap_or(NO_REASONING))
        } else {
            own_reasoning_in("reasoning_content")
        };
        let text = message.text();
        let has_only_calls = text.is_empty() && message.calls_tools();
        Assistant {
            content: if has_only_calls { None } else { Some(text) },
            reasoning_content,
            reasoning: own_reasoning_in("reasoning"),
            reasoning_details: &reasoning_replay[REASONING_DETAILS],
            tool_calls: self.calls(message, replay),
        }
    }

    fn calls<'a>(&self, message: &'a Message, replay: &'a Value) -> Vec<Call<'a>> {
        let calls = history::reply_items(message, &self.replay_owner)
            .into_iter()
            .filter_map(ReplyItem::into_call);
        let calls = calls.map(|call| Call {
            id: history::call_id(call.id, self.portable_ids),
            function: Function {
                name: call.name,
                arguments: json::to_text(call.args),
            },
            extra: replay[replay::CALLS][call.id].as_object().map(Cow::Borrowed),
        });
        let mut calls: Vec<_> = calls.collect();
        if let Some(first) = calls.first_mut().filter(|first| first.extra.is_none()) {
            let signature = match replay.get(EXTRA_CONTENT) {
                Some(stored) => Some(stored.clone()),
                None if self.needs_call_signature => {
                    Some(json!({"google": {"thought_signature": UNSIGNED_GEMINI_CALL}}))
                }
                None => None,
            };
            first.extra = signature.map(|content| Cow::Owned(JsonObject::from_iter([(EXTRA_CONTENT.into(), content)])));
        }
        calls
    }
}
