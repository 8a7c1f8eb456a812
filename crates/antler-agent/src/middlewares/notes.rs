//! Notes: text that is added to the model's request, and is not among the thread's messages.
//!
//! A note is tied to the id of a message, so every later request has it in the same place and prompt caches still hit.

use std::collections::{BTreeMap, HashMap};

use antler_graph::Channel;
use antler_protocol::{Content, Message, SharedMessage, State, Update};
use parking_lot::Mutex;
use serde_json::json;

/// A private state channel that maps message ids to notes.
pub(super) struct Notes(Channel<BTreeMap<String, String>>);

impl Notes {
    pub(super) const fn named(name: &'static str) -> Self {
        Self(Channel::merging(name))
    }

    pub(super) fn write(&self, message: &Message, text: String) -> Update {
        self.0.write(&BTreeMap::from([(message.id.clone(), text)]))
    }

    pub(super) fn is_empty(&self, state: &State) -> bool {
        self.0.raw(state).is_none()
    }

    pub(super) fn get<'a>(&self, message: &Message, state: &'a State) -> Option<&'a str> {
        self.0.raw(state)?.get(&message.id)?.as_str()
    }

    /// Inserts each note as a separate user message, after the message that it is attached to.
    pub(super) fn insert_into(&self, messages: &mut Vec<SharedMessage>, state: &State) {
        if !self.is_empty(state) {
            insert_after(messages, |message| {
                Some(Message::human(self.get(message, state)?).into())
            });
        }
    }
}

/// Inserts each message's note after that message and its tool results, which providers require to stay together.
pub(super) fn insert_after(messages: &mut Vec<SharedMessage>, note_for: impl Fn(&Message) -> Option<SharedMessage>) {
    let mut pending_note = None;
    for message in std::mem::take(messages) {
        if message.as_tool_result().is_none() {
            messages.extend(pending_note);
            pending_note = note_for(&message);
        }
        messages.push(message);
    }
    messages.extend(pending_note);
}

/// Returns a copy of the message with `block` prepended to its content.
pub(super) fn prefixed(message: &Message, block: &str) -> Message {
    let mut message = message.clone();
    let prefix = format!("{block}\n\n");
    match &mut message.content {
        Content::Text(text) => text.insert_str(0, &prefix),
        Content::Blocks(blocks) => blocks.insert(0, json!({"type": "text", "text": prefix})),
    }
    message
}

/// Caches messages that are expensive to build, for the rest of the run.
#[derive(Default)]
pub(super) struct MessageCache(Mutex<HashMap<String, SharedMessage>>);

impl MessageCache {
    pub(super) fn get_or_make(&self, key: &str, make: impl FnOnce() -> Message) -> SharedMessage {
        self.0
            .lock()
            .entry(key.to_owned())
            .or_insert_with(|| make().into())
            .clone()
    }
}
