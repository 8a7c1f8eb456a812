//! The body of a Responses request.

use std::borrow::Cow;

use antler_protocol::{JsonObject, Message, Role, json};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{ENCRYPTED_CONTENT, ID, PHASE, Responses};
use crate::ChatRequest;
use crate::server_limits::ServerLimits;
use crate::wire::history::{self, FILLER_USER_TEXT, ReplyItem};
use crate::wire::openai::TOOL_SETTINGS;
use crate::wire::parts::{self, Part, Source};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    settings: Cow<'a, JsonObject>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
    /// If this is omitted, the API assumes true, which makes every optional argument required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    #[serde(rename = "message")]
    User {
        role: &'static str,
        content: Input<'a>,
    },
    #[serde(rename = "message")]
    Assistant {
        role: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
        content: [Content<'a>; 1],
    },
    Reasoning {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        summary: Vec<Content<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        content: Vec<Content<'a>>,
        encrypted_content: &'a str,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Input<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Input<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Content<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    InputText {
        text: Cow<'a, str>,
    },
    InputImage {
        image_url: Source<'a>,
        detail: &'a str,
    },
    InputFile {
        filename: &'a str,
        file_data: Source<'a>,
    },
    #[serde(rename = "input_file")]
    InputFileUrl {
        file_url: &'a str,
    },
    OutputText {
        text: Cow<'a, str>,
        annotations: [Value; 0],
    },
    SummaryText {
        text: &'a str,
    },
    ReasoningText {
        text: &'a str,
    },
}

impl<'a> Body<'a> {
    pub(super) fn new(wire: &'a Responses, request: &'a ChatRequest, limits: &ServerLimits) -> Self {
        let mut settings = Cow::Borrowed(&wire.settings);
        if request.tools.is_empty() {
            settings
                .to_mut()
                .retain(|key, _| !TOOL_SETTINGS.contains(&key.as_str()));
        }
        if limits.no_reasoning_summary
            && let Some(Value::Object(reasoning)) = settings.to_mut().get_mut("reasoning")
        {
            reasoning.shift_remove("summary");
        }
        let tools = request.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.parameters,
            strict: false,
        });
        let mut input = Vec::with_capacity(request.messages.len());
        request
            .messages
            .iter()
            .for_each(|message| wire.push_items(message, &mut input));
        if input.is_empty() {
            input.push(Item::User {
                role: "user",
                content: Input::Text(FILLER_USER_TEXT.into()),
            });
        }
        Self {
            model: &wire.model,
            stream: true,
            settings,
            tools: tools.collect(),
            instructions: &request.system_prompt,
            input,
        }
    }
}

impl Responses {
    fn push_items<'a>(&self, message: &'a Message, input: &mut Vec<Item<'a>>) {
        match &message.role {
            Role::Human | Role::System => input.push(Item::User {
                role: "user",
                content: self.input(message),
            }),
            Role::Tool(result) => {
                let call_id = history::call_id(&result.tool_call_id, self.portable_ids);
                input.push(Item::FunctionCallOutput {
                    call_id,
                    output: self.input(message),
                });
            }
            Role::Ai(_) => {
                let items = history::reply_items(message, &self.replay_owner);
                input.extend(items.into_iter().filter_map(|item| self.reply_item(item)));
                // Reasoning is refused unless a message or a call follows it.
                while input.pop_if(|item| matches!(item, Item::Reasoning { .. })).is_some() {}
            }
        }
    }

    /// Uses a list of parts only if the message has an attachment, since text-only servers may refuse a list.
    fn input<'a>(&self, message: &'a Message) -> Input<'a> {
        let parts: Vec<_> = parts::parts(&message.content, |part| self.attachment_support.accepts(part)).collect();
        if parts.iter().all(|part| matches!(part, Part::Text(_))) {
            return Input::Text(parts::to_plain_text(&message.content));
        }
        let contents = parts.into_iter().map(|part| match part {
            Part::Text(text) => Content::InputText { text },
            Part::Image { source, detail } => Content::InputImage {
                image_url: source,
                detail: detail.unwrap_or("auto"),
            },
            Part::Pdf {
                source: Source::Url(url),
                ..
            } => Content::InputFileUrl { file_url: url },
            Part::Pdf { source, name } => Content::InputFile {
                filename: name,
                file_data: source,
            },
        });
        Input::Parts(contents.collect())
    }

    fn reply_item<'a>(&self, item: ReplyItem<'a>) -> Option<Item<'a>> {
        Some(match item {
            ReplyItem::Text { text, extra } => Item::Assistant {
                role: "assistant",
                id: extra[ID].as_str(),
                status: if extra.get(ID).is_some() {
                    Some("completed")
                } else {
                    None
                },
                phase: extra[PHASE].as_str(),
                content: [Content::OutputText { text, annotations: [] }],
            },
            ReplyItem::Call { call, extra } => Item::FunctionCall {
                id: extra[ID].as_str(),
                call_id: history::call_id(call.id, self.portable_ids),
                name: call.name,
                arguments: json::to_text(call.args),
            },
            ReplyItem::Reasoning { text, extra } => {
                let encrypted_content = extra[ENCRYPTED_CONTENT].as_str()?;
                // llama.cpp encrypts nothing. It sends an empty string, and expects the reasoning to be sent back as
                // plain text.
                let (summary, content) = match (encrypted_content, text) {
                    ("", _) => (Vec::new(), vec![Content::ReasoningText { text }]),
                    (_, "") => (Vec::new(), Vec::new()),
                    _ => (vec![Content::SummaryText { text }], Vec::new()),
                };
                Item::Reasoning {
                    id: extra[ID].as_str(),
                    summary,
                    content,
                    encrypted_content,
                }
            }
        })
    }
}
