//! The body of a `streamGenerateContent` request.

use std::borrow::Cow;

use antler_protocol::{JsonObject, Message, Role, ToolResult, ToolStatus};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{Gemini, SIGNATURE};
use crate::wire::history::{self, FILLER_USER_TEXT, ReplyItem, UNSIGNED_GEMINI_CALL};
use crate::wire::parts::{self, Source};
use crate::{ChatRequest, replay};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Body<'a> {
    #[serde(flatten)]
    settings: &'a JsonObject,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<[Tools<'a>; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Turn<'a>>,
    contents: Vec<Turn<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    /// Unlike the API's `parameters` field, this takes any JSON Schema.
    parameters_json_schema: &'a RawValue,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: TurnRole,
    parts: Vec<Part<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum TurnRole {
    User,
    Model,
    /// Tool results are sent with the role `user`, but in a separate turn.
    #[serde(rename = "user")]
    Tools,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    data: Data<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Data<'a> {
    Text(Cow<'a, str>),
    #[serde(rename = "inlineData")]
    Inline {
        mime_type: &'a str,
        data: &'a str,
    },
    #[serde(rename = "fileData")]
    File {
        file_uri: &'a str,
    },
    FunctionCall {
        id: &'a str,
        name: &'a str,
        args: &'a JsonObject,
    },
    FunctionResponse {
        id: &'a str,
        name: &'a str,
        response: FunctionResult<'a>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum FunctionResult<'a> {
    Output(Cow<'a, str>),
    Error(Cow<'a, str>),
}

impl<'a> Body<'a> {
    pub(super) fn new(wire: &'a Gemini, request: &'a ChatRequest) -> Self {
        let declarations = request.tools.iter().map(|tool| Declaration {
            name: &tool.name,
            description: &tool.description,
            parameters_json_schema: &tool.parameters,
        });
        Self {
            settings: &wire.settings,
            tools: (!request.tools.is_empty()).then(|| {
                [Tools {
                    function_declarations: declarations.collect(),
                }]
            }),
            system_instruction: (!request.system_prompt.is_empty()).then(|| Turn::user_text(&request.system_prompt)),
            contents: wire.turns(request),
        }
    }
}

impl Gemini {
    fn turns<'a>(&self, request: &'a ChatRequest) -> Vec<Turn<'a>> {
        let mut turns: Vec<Turn> = Vec::new();
        let mut last_reply = None;
        for message in &request.messages {
            let (role, parts) = match &message.role {
                Role::Human | Role::System => (TurnRole::User, self.user_parts(message)),
                Role::Ai(_) => {
                    last_reply = Some(&**message);
                    (TurnRole::Model, self.reply_parts(message))
                }
                Role::Tool(result) => (TurnRole::Tools, vec![function_response(message, result, last_reply)]),
            };
            match turns.last_mut().filter(|turn| turn.role == role) {
                Some(turn) => turn.parts.extend(parts),
                None if parts.is_empty() => {}
                None => turns.push(Turn { role, parts }),
            }
        }
        if turns.first().is_none_or(|turn| turn.role == TurnRole::Model) {
            turns.insert(0, Turn::user_text(FILLER_USER_TEXT));
        }
        if turns.last().is_none_or(|turn| turn.role == TurnRole::Model) {
            turns.push(Turn::user_text(FILLER_USER_TEXT));
        }
        turns
    }

    fn reply_parts<'a>(&self, message: &'a Message) -> Vec<Part<'a>> {
        let replay = self.replay_owner.load(message);
        let mut parts: Vec<Part> = Vec::new();
        // Only the first call in a batch has a signature, and Gemini refuses the batch without it. If none is stored, a
        // placeholder is sent.
        let mut placeholder_signature = Some(UNSIGNED_GEMINI_CALL);
        for item in history::reply_items(message, &self.replay_owner) {
            match item {
                ReplyItem::Text { text, .. } => parts.push(Data::Text(text).into()),
                ReplyItem::Call { call, .. } => {
                    let stored_signature = replay[replay::CALLS][call.id][SIGNATURE].as_str();
                    parts.push(Part {
                        data: Data::FunctionCall {
                            id: call.id,
                            name: call.name,
                            args: call.args,
                        },
                        thought_signature: stored_signature.or(placeholder_signature),
                    });
                    placeholder_signature = None;
                }
                ReplyItem::Reasoning { .. } => {}
            }
        }
        if let Some(last_text) = parts.iter_mut().rfind(|part| matches!(part.data, Data::Text(_))) {
            last_text.thought_signature = replay[SIGNATURE].as_str();
        }
        parts
    }

    fn user_parts<'a>(&self, message: &'a Message) -> Vec<Part<'a>> {
        let parts =
            parts::parts(&message.content, |part| self.attachment_support.accepts(part)).map(|part| match part {
                parts::Part::Text(text) => Data::Text(text).into(),
                parts::Part::Image { source, .. } | parts::Part::Pdf { source, .. } => match source {
                    Source::Base64 { mime, data } => Data::Inline { mime_type: mime, data }.into(),
                    Source::Url(url) => Data::File { file_uri: url }.into(),
                },
            });
        parts.collect()
    }
}

/// Builds a `functionResponse`. It must repeat the call's name, which a result sent by a client may lack, so the name
/// is taken from the call if possible.
fn function_response<'a>(message: &'a Message, result: &'a ToolResult, last_reply: Option<&'a Message>) -> Part<'a> {
    let call = last_reply
        .into_iter()
        .flat_map(history::calls)
        .find(|call| call.id == result.tool_call_id);
    let name = call
        .map(|call| call.name)
        .or(message.name.as_deref())
        .unwrap_or_default();
    let text = parts::to_plain_text(&message.content);
    let response = if result.status == ToolStatus::Error {
        FunctionResult::Error(text)
    } else {
        FunctionResult::Output(text)
    };
    Data::FunctionResponse {
        id: &result.tool_call_id,
        name,
        response,
    }
    .into()
}

impl<'a> Turn<'a> {
    fn user_text(text: &'a str) -> Self {
        Self {
            role: TurnRole::User,
            parts: vec![Data::Text(text.into()).into()],
        }
    }
}

impl<'a> From<Data<'a>> for Part<'a> {
    fn from(data: Data<'a>) -> Self {
        Self {
            data,
            thought_signature: None,
        }
    }
}
