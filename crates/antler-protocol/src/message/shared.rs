//! A finished message, serialised once and shared by every state and event that holds it.

use std::any::Any;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::Message;
use crate::json;

#[derive(Clone, Debug)]
pub struct SharedMessage(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    message: Message,
    json: Box<RawValue>,
    derived: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl SharedMessage {
    pub fn json(&self) -> &str {
        self.0.json.get()
    }

    /// Caches one value that is computed from this message, for as long as the message lives. Returns `None` if a value
    /// of another type is already cached.
    #[doc(hidden)]
    pub fn derived<T: Any + Send + Sync>(&self, compute: impl FnOnce() -> T) -> Option<&T> {
        self.0.derived.get_or_init(|| Box::new(compute())).downcast_ref()
    }

    fn new(message: Message, json: Box<RawValue>) -> Self {
        Self(Arc::new(Inner {
            message,
            json,
            derived: OnceLock::new(),
        }))
    }
}

impl From<Message> for SharedMessage {
    fn from(message: Message) -> Self {
        let json = json::to_raw(&message);
        Self::new(message, json)
    }
}

impl Deref for SharedMessage {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.0.message
    }
}

impl PartialEq for SharedMessage {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.message == other.0.message
    }
}

impl Serialize for SharedMessage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SharedMessage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let message = json::from_stored(json.get()).map_err(serde::de::Error::custom)?;
        Ok(Self::new(message, json))
    }
}
