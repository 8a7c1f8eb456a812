//! Typed access to one key of the state.

use std::marker::PhantomData;

use antler_protocol::{ChannelEdit, State, Update, json};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A key of the state, with the type of its value and its reducer. Declare each channel as a `const`.
///
/// A name that starts with `_` makes the channel private: no client can read or write it.
pub struct Channel<T> {
    pub(crate) name: &'static str,
    pub(crate) reducer: Reducer,
    value: PhantomData<fn() -> T>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reducer {
    Replace,
    Append,
    Merge,
}

impl Reducer {
    pub(crate) fn edit(self, value: Value) -> ChannelEdit {
        match (self, value) {
            (Self::Append, Value::Array(items)) => ChannelEdit::Append(items),
            (Self::Merge, Value::Object(entries)) if !entries.is_empty() => ChannelEdit::Merge(entries),
            (_, value) => ChannelEdit::Replace(value),
        }
    }
}

impl<T> Channel<T> {
    /// Creates a channel in which each write replaces the value.
    pub const fn replacing(name: &'static str) -> Self {
        Self {
            name,
            reducer: Reducer::Replace,
            value: PhantomData,
        }
    }

    /// Creates a list channel. A write appends the items that are not in the list yet.
    pub const fn appending(name: &'static str) -> Self {
        Self {
            name,
            reducer: Reducer::Append,
            value: PhantomData,
        }
    }

    /// Creates a map channel. A write sets the keys that it contains, and its checkpoint stores only those keys.
    /// Writing an empty map clears the channel.
    pub const fn merging(name: &'static str) -> Self {
        Self {
            name,
            reducer: Reducer::Merge,
            value: PhantomData,
        }
    }

    /// Returns the stored JSON, for reading one part of a large value without deserializing all of it.
    pub fn raw<'a>(&self, state: &'a State) -> Option<&'a Value> {
        state.channel(self.name)
    }
}

impl<T: Serialize + DeserializeOwned> Channel<T> {
    /// Returns the value, or `None` if it was never written or a client set it to null. Any other value was validated
    /// against `T` when it was written.
    pub fn get(&self, state: &State) -> Option<T> {
        T::deserialize(self.raw(state)?).ok()
    }

    pub fn write(&self, value: &T) -> Update {
        Update {
            channels: vec![(self.name.to_owned(), self.reducer.edit(json::to_value(value)))],
            ..Update::default()
        }
    }
}
