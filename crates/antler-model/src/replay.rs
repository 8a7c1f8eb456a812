//! What a provider wants back with its own replies: signatures, and other fields that mean nothing to us.
//!
//! It is stored in a reply's `response_metadata.replay`, and goes only to the model that wrote it.

use antler_config::ModelConfig;
use antler_protocol::{JsonObject, Message, SharedMessage};
use serde_json::Value;

use crate::{ChatRequest, ModelError};

const KEY: &str = "replay";
/// Within the replay: extra fields of tool calls, by the call's id.
pub(crate) const CALLS: &str = "calls";

/// The model that a replay belongs to.
#[derive(Debug, Hash)]
pub(crate) struct ReplayOwner(String);

impl ReplayOwner {
    pub(crate) fn of(config: &ModelConfig) -> Self {
        Self(format!("{}/{}", config.name, config.model))
    }

    pub(crate) fn store(&self, mut replay: JsonObject, message: &mut Message) {
        if !replay.is_empty() {
            replay.insert("owner".into(), self.0.as_str().into());
            message.response_metadata.insert(KEY.into(), replay.into());
        }
    }

    /// What this model stored with `message`, else null.
    pub(crate) fn load<'a>(&self, message: &'a Message) -> &'a Value {
        message.response_metadata.get(KEY).filter(|replay| replay["owner"] == self.0).unwrap_or(&Value::Null)
    }
}

/// Whether the provider objects to replayed reasoning. Signatures can be tied to a key or to all that came before
/// them, so a new key or a summary of the history may void them.
pub(crate) fn is_refused(error: &ModelError) -> bool {
    let ModelError::Refused { status: 400 | 422, message } = error else { return false };
    ["signature", "`thinking`", "reasoning"].iter().any(|word| message.contains(word))
}

/// The request with nothing to replay, unless it has nothing already.
pub(crate) fn stripped(request: &ChatRequest) -> Option<ChatRequest> {
    let has_replay = |message: &SharedMessage| message.response_metadata.contains_key(KEY);
    let strip = |message: &SharedMessage| {
        if !has_replay(message) {
            return message.clone();
        }
        Message { response_metadata: JsonObject::new(), ..Message::clone(message) }.into()
    };
    let messages = request.messages.iter().any(has_replay).then(|| request.messages.iter().map(strip).collect())?;
    Some(ChatRequest { messages, ..request.clone() })
}
