//! Data that a provider requires when its own replies are sent back to it, such as signatures and encrypted reasoning.
//!
//! It is stored in a reply's `response_metadata.replay`, and is sent only to the model that wrote the reply.

use antler_config::ModelConfig;
use antler_protocol::{JsonObject, Message, SharedMessage};
use serde_json::Value;

use crate::{ChatRequest, ModelError};

const KEY: &str = "replay";
/// The key that holds the extra fields of tool calls, by call id.
pub(crate) const CALLS: &str = "calls";
/// The key that holds the reply's items, in their original order.
pub(crate) const ITEMS: &str = "items";
/// This key is set on a reply if the provider rejected the replay data of earlier replies. Later requests omit that
/// data too.
pub(crate) const EARLIER_REPLAY_REFUSED: &str = "voids_earlier";

/// The model that replay data belongs to.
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

    /// Returns the replay data of `message` if this model wrote it, and otherwise null.
    pub(crate) fn load<'a>(&self, message: &'a Message) -> &'a Value {
        let replay = load_for_any_model(message);
        if replay["owner"] == self.0 {
            replay
        } else {
            &Value::Null
        }
    }

    /// Removes the replay data that this model refused in an earlier turn, so that later turns do not each begin with a
    /// refused request.
    pub(crate) fn strip_refused(&self, request: &mut ChatRequest) {
        if let Some(end) = request
            .messages
            .iter()
            .rposition(|message| self.load(message)[EARLIER_REPLAY_REFUSED] == true)
        {
            self.strip(&mut request.messages[..end]);
        }
    }

    /// Removes this model's replay data from `messages`, and returns whether there was any.
    pub(crate) fn strip(&self, messages: &mut [SharedMessage]) -> bool {
        let mut found = false;
        for message in messages.iter_mut().filter(|message| !self.load(message).is_null()) {
            let mut stripped = Message::clone(message);
            stripped.response_metadata.shift_remove(KEY);
            *message = stripped.into();
            found = true;
        }
        found
    }
}

/// The replay data of `message`, whichever model wrote it, or null.
pub(crate) fn load_for_any_model(message: &Message) -> &Value {
    message.response_metadata.get(KEY).unwrap_or(&Value::Null)
}

/// Whether `error` says that the provider rejected replayed reasoning. A signature can be tied to an API key, or to all
/// the messages before it, so a new key or a summary of the history may invalidate it.
pub(crate) fn is_refused(error: &ModelError) -> bool {
    const PHRASES: [&str; 6] = [
        "signature",
        "thinking`",
        "reasoning",
        "encrypted",
        "Item '",
        "Item with id",
    ];
    match error {
        ModelError::Refused {
            status: 400 | 422,
            message,
        } => PHRASES.iter().any(|phrase| message.contains(phrase)),
        ModelError::Refused { status: 404, message } => message.contains("Item with id"),
        _ => false,
    }
}
