//! The state of a hosted graph, which is JSON that its worker wrote.

use std::sync::OnceLock;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::{MessageEdit, SharedMessage, json};

/// A state as JSON text. The text is sent to clients unchanged, and is parsed only if the server needs its contents.
#[derive(Debug)]
pub(crate) struct StateJson {
    pub(crate) text: Box<RawValue>,
    value: OnceLock<Value>,
    messages: OnceLock<Vec<SharedMessage>>,
}

impl StateJson {
    pub(crate) fn new(text: Box<RawValue>) -> Self {
        Self {
            text,
            value: OnceLock::new(),
            messages: OnceLock::new(),
        }
    }

    /// Returns the parsed state, or null if the text is nested too deeply to parse safely.
    pub(crate) fn value(&self) -> &Value {
        self.value
            .get_or_init(|| serde_json::from_str(self.text.get()).unwrap_or_default())
    }

    /// Returns the valid messages in the state's `messages` list. Other entries are skipped, because a graph may store
    /// any value there.
    pub(crate) fn messages(&self) -> &[SharedMessage] {
        let parse = |entry: &Value| {
            // The entry is wrapped in a list, or a `[role, content]` pair would be read as two messages.
            let mut edits = MessageEdit::parse_all(vec![entry.clone()].into()).ok()?;
            match edits.pop()? {
                MessageEdit::Put(message) => Some(message),
                MessageEdit::Remove(_) | MessageEdit::Clear => None,
            }
        };
        self.messages.get_or_init(|| {
            let entries = self.value()["messages"].as_array();
            entries.into_iter().flatten().filter_map(parse).collect()
        })
    }

    /// Returns the text with one more entry in the list at `key`.
    pub(crate) fn with_appended(&self, key: &str, entry: Value) -> Box<RawValue> {
        let mut object = self.value().as_object().cloned().unwrap_or_default();
        match object.get_mut(key) {
            Some(Value::Array(entries)) => entries.push(entry),
            _ => {
                object.insert(key.to_owned(), vec![entry].into());
            }
        }
        json::to_raw(&object)
    }
}

impl PartialEq for StateJson {
    fn eq(&self, other: &Self) -> bool {
        self.text.get() == other.text.get()
    }
}
