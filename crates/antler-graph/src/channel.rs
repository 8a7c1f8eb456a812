//! Typed access to one key of the state.

use std::marker::PhantomData;

use antler_protocol::{ChannelEdit, State, Update, json};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A key of the state, with the type of its value and its reducer. Declare each as a `const`.
///
/// A name that starts with `_` makes it private: no client can read or write it.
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
    /// A write replaces the value.
    pub const fn replacing(name: &'static str) -> Self {
        Self {
            name,
            reducer: Reducer::Replace,
            value: PhantomData,
        }
    }

    /// A list. A write appends those items that it does not hold yet.
    pub const fn appending(name: &'static str) -> Self {
        Self {
            name,
            reducer: Reducer::Append,
            value: PhantomData,
        }
    }

    /// A map. A write sets its keys, and only they are stored; writing an empty map clears it.
    pub const fn merging(name: &'static str) -> Self {
        Self {
            name,
            reducer: Reducer::Merge,
            value: PhantomData,
        }
    }

    /// The stored JSON, for reading one part of a large value without deserializing all of it.
    pub fn raw<'a>(&self, state: &'a State) -> Option<&'a Value> {
        state.channel(self.name)
    }
}

impl<T: Serialize + DeserializeOwned> Channel<T> {
    /// The value, unless it was never written or a client set it to null. Other writes are checked against `T`.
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
