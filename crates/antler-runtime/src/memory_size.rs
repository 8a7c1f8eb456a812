//! Estimates how much memory a state update takes, for the caches and buffers that have a size limit.

use antler_protocol::{ChannelEdit, Update};
use serde_json::Value;

/// The approximate bytes that a checkpoint or a message takes in addition to its text.
pub(crate) const ENTRY_OVERHEAD: usize = 768;

pub(crate) fn update_size(update: &Update) -> usize {
    // A message is held three times: parsed, as JSON, and as the text that models are sent.
    let messages = update
        .put_messages()
        .map(|message| ENTRY_OVERHEAD + 3 * message.json().len());
    let channels = update.channels.iter().map(|(_, edit)| match edit {
        ChannelEdit::Replace(value) => value_size(value),
        ChannelEdit::Append(items) => items.iter().map(value_size).sum(),
        ChannelEdit::Merge(entries) => entries.values().map(value_size).sum(),
    });
    messages.chain(channels).sum()
}

fn value_size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(value_size).sum(),
            Value::Object(entries) => entries.iter().map(|(key, entry)| key.len() + value_size(entry)).sum(),
            Value::Null | Value::Bool(_) | Value::Number(_) => 0,
        }
}
