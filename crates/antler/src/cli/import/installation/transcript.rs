//! Rebuilds a whole conversation from a thread's checkpoints.
//!
//! DeerFlow deletes the messages that it has summarised, so its newest checkpoint holds only the end of a long
//! conversation. Antler keeps every message, so the summarised messages are recovered from earlier checkpoints.
//! Messages that a rollback or an edit removed must not come back. Those are removed from the end of the list, whereas
//! summarisation always keeps the newest message. So messages removed from the end stay deleted, and all others are
//! restored.

use std::collections::HashSet;

use antler_protocol::JsonObject;
use serde_json::Value;

/// The id of a `remove` message that deletes all others.
const REMOVE_ALL: &str = "__remove_all__";

#[derive(Default)]
pub(super) struct Transcript {
    /// The messages by id, in conversation order.
    messages: JsonObject,
    /// The ids that are in DeerFlow's state at the last checkpoint.
    current_ids: HashSet<String>,
}

impl Transcript {
    /// Advances to a checkpoint that has the whole list of messages.
    pub(super) fn replace(&mut self, messages: Vec<Value>, checkpoint_id: &str) {
        self.advance(HashSet::new(), messages, checkpoint_id);
    }

    /// Advances to a checkpoint that has only the writes since its parent.
    pub(super) fn apply(&mut self, writes: Vec<Value>, checkpoint_id: &str) {
        for (index, mut write) in writes.into_iter().enumerate() {
            // LangGraph's `Overwrite` is either `{"type": "__overwrite__", "value": …}` or `{"__overwrite__": …}`.
            let key = if write["type"] == "__overwrite__" {
                "value"
            } else {
                "__overwrite__"
            };
            let (initial_ids, update) = match write.get_mut(key) {
                Some(replacement) => (HashSet::new(), replacement.take()),
                None => (self.current_ids.clone(), write),
            };
            let messages = match update {
                Value::Array(messages) => messages,
                message => vec![message],
            };
            self.advance(initial_ids, messages, &format!("{checkpoint_id}-{index}"));
        }
    }

    pub(super) fn into_messages(self) -> Vec<Value> {
        self.messages.into_values().collect()
    }

    /// Applies `update` to DeerFlow's message list. `initial_ids` holds the ids that the list starts with, and is empty
    /// if `update` replaces the whole list. A message without an id gets one that starts with `id_prefix`.
    fn advance(&mut self, initial_ids: HashSet<String>, update: Vec<Value>, id_prefix: &str) {
        let mut next_ids = initial_ids;
        let mut written = Vec::new();
        for (index, mut message) in update.into_iter().enumerate() {
            if !message.is_object() {
                message = serde_json::json!({"type": "human", "content": message});
            }
            let id = message["id"]
                .as_str()
                .map_or_else(|| format!("{id_prefix}-{index}"), str::to_owned);
            if id == REMOVE_ALL {
                next_ids.clear();
            } else if message["type"] == "remove" || is_injected_context(&message) {
                next_ids.remove(&id);
            } else {
                message["id"] = id.as_str().into();
                next_ids.insert(id.clone());
                written.push((id, message));
            }
        }
        // Messages that this update removed from the end of the list were rolled back or edited, so they are deleted.
        let is_removed = |id: &&String| self.current_ids.contains(*id) && !next_ids.contains(*id);
        while let Some(last) = self.messages.keys().next_back().filter(is_removed).cloned() {
            self.messages.remove(&last);
        }
        self.messages
            .extend(written.into_iter().filter(|(id, _)| next_ids.contains(id)));
        self.current_ids = next_ids;
    }
}

/// Whether DeerFlow injected `message` as context for the model: the date, the memory, an image or, in older threads, a
/// summary. These are not imported, because Antler adds its own context to each model request.
fn is_injected_context(message: &Value) -> bool {
    message["additional_kwargs"]["dynamic_context_reminder"] == true
        || message["additional_kwargs"]["deerflow_view_image_context"] == true
        || (message["type"] == "human" && message["name"] == "summary")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn messages(ids: &str) -> Vec<Value> {
        ids.chars()
            .map(|id| json!({"type": "human", "id": id.to_string()}))
            .collect()
    }

    fn ids(transcript: Transcript) -> String {
        transcript.messages.keys().map(String::as_str).collect()
    }

    #[test]
    fn summarised_messages_are_restored_but_rolled_back_messages_are_not() {
        for (states, expected) in [
            (&["abc", "c", "cde", "ef"][..], "abcdef"),
            (&["abcd", "ad", "ade"], "abcde"),
            (&["abc", "a", "ad"], "ad"),
            (&["abc", "bc", "bd"], "abd"),
            (&["a", "b"], "b"),
        ] {
            let mut transcript = Transcript::default();
            states
                .iter()
                .for_each(|state| transcript.replace(messages(state), "checkpoint"));
            assert_eq!(ids(transcript), expected, "{states:?}");
        }
    }

    #[test]
    fn writes_add_remove_and_overwrite() {
        let remove = |id| json!({"type": "remove", "id": id});
        let mut transcript = Transcript::default();
        let writes = vec![
            messages("abc").into(),
            json!([remove(REMOVE_ALL), messages("c")[0]]),
            messages("def").into(),
            remove("f"),
            json!({"type": "__overwrite__", "value": messages("cdg")}),
        ];
        transcript.apply(writes, "checkpoint");
        assert_eq!(ids(transcript), "abcdg");
    }
}
