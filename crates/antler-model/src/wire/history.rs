//! Views of the history that several wire formats need.

use std::borrow::Cow;
use std::sync::LazyLock;

use antler_protocol::{Content, JsonObject, Message};
use serde_json::Value;
use uuid::Uuid;

use super::parts::{self, Part};
use crate::replay::{self, ReplayOwner};

/// The user message that is added where a format requires the user to speak first or last.
pub(super) const FILLER_USER_TEXT: &str = "Continue.";
/// Gemini's documented placeholder for the signature of a call that another model made.
pub(super) const UNSIGNED_GEMINI_CALL: &str = "skip_thought_signature_validator";
/// The longest call id that OpenAI accepts.
const MAX_CALL_ID_BYTES: usize = 40;

pub(super) struct Call<'a> {
    pub(super) id: &'a str,
    pub(super) name: &'a str,
    pub(super) args: &'a JsonObject,
}

/// One item of an earlier reply. `extra` is null unless the request goes to the same model that wrote the item.
pub(super) enum ReplyItem<'a> {
    Reasoning { text: &'a str, extra: &'a Value },
    Text { text: Cow<'a, str>, extra: &'a Value },
    Call { call: Call<'a>, extra: &'a Value },
}

impl<'a> ReplyItem<'a> {
    pub(super) fn into_call(self) -> Option<Call<'a>> {
        if let Self::Call { call, .. } = self {
            Some(call)
        } else {
            None
        }
    }
}

/// The items of a reply in the order in which they came, without blank text, and without other models' reasoning.
///
/// A reply that has been edited since it was written no longer matches its stored items, or their signatures. For such
/// a reply, and for one that has no stored items, this returns the text followed by the calls.
pub(super) fn reply_items<'a>(message: &'a Message, target_model: &ReplayOwner) -> Vec<ReplyItem<'a>> {
    stored_items(message, target_model).unwrap_or_else(|| {
        let extra = &Value::Null;
        let accepts_attachment = |_: &Part<'_>| false;
        let texts = parts::parts(&message.content, accepts_attachment).filter_map(|part| match part {
            Part::Text(text) => Some(ReplyItem::Text { text, extra }),
            _ => None,
        });
        texts
            .chain(calls(message).map(|call| ReplyItem::Call { call, extra }))
            .collect()
    })
}

fn stored_items<'a>(message: &'a Message, target_model: &ReplayOwner) -> Option<Vec<ReplyItem<'a>>> {
    let stored = replay::load_for_any_model(message)[replay::ITEMS].as_array()?;
    let Content::Text(whole_text) = &message.content else {
        return None;
    };
    let is_from_target_model = !target_model.load(message).is_null();
    let mut unmatched_calls: Vec<_> = calls(message).collect();
    let mut text_bytes = 0;
    let mut items = Vec::with_capacity(stored.len());
    for item in stored {
        let extra = if is_from_target_model {
            &item["extra"]
        } else {
            &Value::Null
        };
        let offset = |key: &str| usize::try_from(item[key].as_u64()?).ok();
        let range = offset("start")?..offset("end")?;
        match item["type"].as_str()? {
            "reasoning" if is_from_target_model => {
                items.push(ReplyItem::Reasoning {
                    text: message.reasoning().unwrap_or_default().get(range)?,
                    extra,
                });
            }
            "text" => {
                let text = whole_text.get(range)?;
                text_bytes += text.len();
                if !text.trim().is_empty() {
                    items.push(ReplyItem::Text {
                        text: text.into(),
                        extra,
                    });
                }
            }
            "call" => {
                let position = unmatched_calls.iter().position(|call| item["call_id"] == call.id)?;
                items.push(ReplyItem::Call {
                    call: unmatched_calls.swap_remove(position),
                    extra,
                });
            }
            _ => {}
        }
    }
    let covers_whole_reply = text_bytes == whole_text.len() && unmatched_calls.is_empty();
    covers_whole_reply.then_some(items)
}

/// Returns all tool calls of a message. A malformed call gets empty arguments, because providers would reject its real
/// ones.
pub(super) fn calls(message: &Message) -> impl Iterator<Item = Call<'_>> {
    static NO_ARGS: LazyLock<JsonObject> = LazyLock::new(JsonObject::new);
    let malformed = message
        .as_reply()
        .into_iter()
        .flat_map(|reply| &reply.invalid_tool_calls);
    let valid = message.tool_calls().iter().map(|call| Call {
        id: &call.id,
        name: &call.name,
        args: &call.args,
    });
    valid.chain(malformed.map(|call| Call {
        id: &call.id,
        name: &call.name,
        args: &NO_ARGS,
    }))
}

/// The id to send for a tool call: its [`portable_id`] if the provider needs one, and otherwise `id` itself.
pub(super) fn call_id(id: &str, needs_portable_id: bool) -> Cow<'_, str> {
    if needs_portable_id { portable_id(id) } else { id.into() }
}

/// Maps `id`, which another provider may have made, to one that the strictest providers accept. The same `id` always
/// gives the same result.
pub(super) fn portable_id(id: &str) -> Cow<'_, str> {
    if id.len() <= MAX_CALL_ID_BYTES
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    {
        return id.into();
    }
    format!("call_{}", Uuid::new_v5(&Uuid::NAMESPACE_OID, id.as_bytes()).simple()).into()
}
