//! The part of a graph's state that clients may write, and how their JSON becomes an update.

use antler_protocol::{ChannelEdit, InvalidMessage, JsonObject, MessageEdit, State, Update};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Channel;
use crate::channel::Reducer;
use crate::tool::json_schema;

/// The channels of a thread's state that clients may read and write, in addition to `messages`.
#[derive(Clone, Default)]
pub struct StateSchema {
    channels: Vec<DeclaredChannel>,
}

#[derive(Clone, Copy)]
struct DeclaredChannel {
    name: &'static str,
    reducer: Reducer,
    is_thread_wide: bool,
    validate: fn(&Value) -> serde_json::Result<()>,
    schema: fn() -> Value,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidUpdate {
    #[error(transparent)]
    Message(#[from] InvalidMessage),
    #[error("{name}: {source}")]
    Channel {
        name: &'static str,
        source: serde_json::Error,
    },
}

impl StateSchema {
    /// Adds a channel. Values that clients write to it are validated against `T`.
    #[must_use]
    pub fn with<T: DeserializeOwned + JsonSchema>(self, channel: &Channel<T>) -> Self {
        self.declare(channel, false)
    }

    /// Adds a channel that describes the thread rather than a branch, such as its title: a run that forks from an older
    /// checkpoint keeps the newest value.
    #[must_use]
    pub fn with_thread_wide<T: DeserializeOwned + JsonSchema>(self, channel: &Channel<T>) -> Self {
        self.declare(channel, true)
    }

    /// Adds the channels of `other` whose names are not taken.
    #[doc(hidden)]
    #[must_use]
    pub fn merged_with(mut self, other: &Self) -> Self {
        for channel in &other.channels {
            if self.channels.iter().all(|existing| existing.name != channel.name) {
                self.channels.push(*channel);
            }
        }
        self
    }

    fn declare<T: DeserializeOwned + JsonSchema>(mut self, channel: &Channel<T>, is_thread_wide: bool) -> Self {
        let Channel { name, reducer, .. } = *channel;
        let validate = |value: &Value| T::deserialize(value).map(drop);
        self.channels.push(DeclaredChannel {
            name,
            reducer,
            is_thread_wide,
            validate,
            schema: json_schema::<T>,
        });
        self
    }

    /// Returns the update of a thread's root checkpoint: lists and maps start empty.
    #[doc(hidden)]
    pub fn initial(&self) -> Update {
        self.replace_each(|channel| match channel.reducer {
            Reducer::Replace => None,
            Reducer::Append => Some(json!([])),
            Reducer::Merge => Some(json!({})),
        })
    }

    /// The values of the thread-wide channels, which a fork copies from the newest state.
    #[doc(hidden)]
    pub fn thread_wide_values(&self, newest: &State) -> Update {
        self.replace_each(|channel| {
            if channel.is_thread_wide {
                newest.channel(channel.name).cloned()
            } else {
                None
            }
        })
    }

    fn replace_each(&self, value_of: impl Fn(&DeclaredChannel) -> Option<Value>) -> Update {
        let mut channels = Vec::new();
        for channel in &self.channels {
            if let Some(value) = value_of(channel) {
                channels.push((channel.name.to_owned(), ChannelEdit::Replace(value)));
            }
        }
        Update {
            channels,
            ..Update::default()
        }
    }

    /// Returns the channels that clients can read and write. Private channels (`_name`) are excluded. The only reason
    /// to add a private channel to the schema is to make it thread-wide.
    fn public_channels(&self) -> impl Iterator<Item = &DeclaredChannel> {
        self.channels.iter().filter(|channel| !channel.name.starts_with('_'))
    }

    /// Parses a client's `input` or `values`. Unknown keys are dropped.
    #[doc(hidden)]
    pub fn parse(&self, mut values: JsonObject) -> Result<Update, InvalidUpdate> {
        let messages = MessageEdit::parse_all(values.remove("messages").unwrap_or_default())?;
        let mut channels = Vec::new();
        for &DeclaredChannel {
            name,
            reducer,
            validate,
            ..
        } in self.public_channels()
        {
            match values.remove(name) {
                None => continue,
                Some(Value::Null) if reducer != Reducer::Replace => continue,
                Some(value) => {
                    if !value.is_null() {
                        validate(&value).map_err(|source| InvalidUpdate::Channel { name, source })?;
                    }
                    channels.push((name.to_owned(), reducer.edit(value)));
                }
            }
        }
        Ok(Update { messages, channels })
    }

    #[doc(hidden)]
    pub fn json_schema(&self) -> Value {
        let messages = (
            "messages".to_owned(),
            json!({"type": "array", "items": {"type": "object"}}),
        );
        let channels = self
            .public_channels()
            .map(|channel| (channel.name.to_owned(), (channel.schema)()));
        let properties: JsonObject = std::iter::once(messages).chain(channels).collect();
        json!({"type": "object", "properties": properties, "required": ["messages"]})
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use antler_protocol::json;

    use super::*;

    const TITLE: Channel<String> = Channel::replacing("title");
    const FILES: Channel<Vec<String>> = Channel::appending("files");
    const SIZES: Channel<BTreeMap<String, u32>> = Channel::merging("sizes");

    fn schema() -> StateSchema {
        StateSchema::default()
            .with_thread_wide(&TITLE)
            .with(&FILES)
            .with(&SIZES)
    }

    fn state_after(writes: Value) -> Result<State, InvalidUpdate> {
        let writes: Vec<JsonObject> = serde_json::from_value(writes).unwrap();
        let start = State::default().with(&schema().initial());
        writes
            .into_iter()
            .try_fold(start, |state, values| Ok(state.with(&schema().parse(values)?)))
    }

    #[test]
    fn each_channel_has_its_reducer() {
        let state = state_after(json!([
            {"title": "a", "files": ["x"], "sizes": {"x": 1}, "colour": "red", "_summary": "forged"},
            {"title": "b", "files": ["y", "x"], "sizes": {"y": 2}},
            {"files": null},
        ]));
        let expected = json!({"messages": [], "title": "b", "files": ["x", "y"], "sizes": {"x": 1, "y": 2}});
        assert_eq!(json::to_value(state.as_ref().unwrap()), expected);
        assert_eq!(state.unwrap().channel("_summary"), None);
    }

    #[test]
    fn writing_an_empty_map_clears_the_channel() {
        assert_eq!(
            SIZES.get(&state_after(json!([{"sizes": {"x": 1}}, {"sizes": {}}])).unwrap()),
            Some(BTreeMap::new())
        );
    }

    #[test]
    fn a_type_error_names_the_channel() {
        assert!(
            state_after(json!([{"files": "x"}]))
                .unwrap_err()
                .to_string()
                .starts_with("files: ")
        );
    }

    #[test]
    fn a_fork_inherits_only_thread_wide_channels() {
        let newest = state_after(json!([{"title": "kept", "files": ["x"]}])).unwrap();
        assert_eq!(schema().thread_wide_values(&newest), TITLE.write(&"kept".to_owned()));
    }
}
