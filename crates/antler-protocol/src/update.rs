//! A change to a state.
//!
//! Each edit in an update names its own reducer. An update can therefore be stored as it is, and a thread's history can
//! be replayed without the graph that wrote it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::state::{is_private, reduce_channel};
use crate::{JsonObject, SharedMessage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Update {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<MessageEdit>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<(String, ChannelEdit)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageEdit {
    /// Replaces the message that has the same id, or appends the message if there is none.
    Put(SharedMessage),
    Remove(String),
    Clear,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChannelEdit {
    Replace(Value),
    /// Appends the items that are not in the list yet.
    Append(Vec<Value>),
    /// Sets these keys of an object.
    Merge(JsonObject),
}

impl Update {
    /// An update that adds or replaces one message.
    pub fn message(message: impl Into<SharedMessage>) -> Self {
        Self {
            messages: vec![MessageEdit::Put(message.into())],
            channels: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.channels.is_empty()
    }

    /// Whether the update changes any message or public channel.
    pub fn is_visible(&self) -> bool {
        !self.messages.is_empty() || self.channels.iter().any(|(name, _)| !is_private(name))
    }

    /// This update, followed by `later`.
    #[must_use]
    pub fn and(mut self, later: Self) -> Self {
        self.messages.extend(later.messages);
        self.channels.extend(later.channels);
        self
    }

    /// The messages that this update adds or replaces.
    pub fn put_messages(&self) -> impl Iterator<Item = &SharedMessage> {
        self.messages.iter().filter_map(|edit| match edit {
            MessageEdit::Put(message) => Some(message),
            MessageEdit::Remove(_) | MessageEdit::Clear => None,
        })
    }

    /// Returns the update in the form that clients see: `{"messages": […], "title": …}`, without private channels.
    pub fn for_clients(&self) -> impl Serialize {
        ForClients(self)
    }
}

impl FromIterator<Update> for Update {
    fn from_iter<I: IntoIterator<Item = Update>>(updates: I) -> Self {
        updates.into_iter().fold(Self::default(), Self::and)
    }
}

struct ForClients<'a, T>(&'a T);

impl Serialize for ForClients<'_, Update> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        if !self.0.messages.is_empty() {
            map.serialize_entry("messages", &self.0.messages.iter().map(ForClients).collect::<Vec<_>>())?;
        }
        // Several tool calls in one step may edit the same channel. Combine their edits, because a client keeps only
        // the last value of a repeated JSON key.
        let mut edits_by_channel = BTreeMap::<_, Vec<_>>::new();
        for (name, edit) in self.0.channels.iter().filter(|(name, _)| !is_private(name)) {
            edits_by_channel.entry(name).or_default().push(edit);
        }
        for (name, edits) in edits_by_channel {
            match edits[..] {
                [ChannelEdit::Replace(value)] => map.serialize_entry(name, value)?,
                [ChannelEdit::Append(items)] => map.serialize_entry(name, items)?,
                [ChannelEdit::Merge(entries)] => map.serialize_entry(name, entries)?,
                _ => {
                    let mut combined = Arc::default();
                    reduce_channel(&mut combined, &edits);
                    map.serialize_entry(name, &combined)?;
                }
            }
        }
        map.end()
    }
}

impl Serialize for ForClients<'_, MessageEdit> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let removed = match self.0 {
            MessageEdit::Put(message) => return message.serialize(serializer),
            MessageEdit::Remove(id) => id,
            MessageEdit::Clear => MessageEdit::REMOVE_ALL,
        };
        json!({"type": "remove", "id": removed, "content": ""}).serialize(serializer)
    }
}

impl MessageEdit {
    /// A `remove` message with this id removes all earlier messages.
    pub(crate) const REMOVE_ALL: &str = "__remove_all__";
}
