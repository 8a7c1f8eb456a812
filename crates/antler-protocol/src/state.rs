//! A graph's state, and the reducers that apply updates to it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use foldhash::HashMap;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::state_json::StateJson;
use crate::{ChannelEdit, Interrupt, JsonObject, MessageEdit, SharedMessage, Update, json};

/// A graph's messages and its other named channels. It is immutable and cheap to clone: an update makes a new state
/// that shares everything that did not change.
///
/// A channel whose name starts with `_` is private: it is saved in checkpoints like any other, but no client sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    messages: Arc<[SharedMessage]>,
    channels: Arc<BTreeMap<String, Arc<Value>>>,
    /// The whole state of a hosted graph (one that a Python worker runs). When this is set, the other fields are empty
    /// and no update is ever applied.
    hosted: Option<Arc<StateJson>>,
}

const INTERRUPT: &str = "__interrupt__";

pub(crate) fn is_private(channel: &str) -> bool {
    channel.starts_with('_') && channel != INTERRUPT
}

impl State {
    /// Wraps the JSON state of a hosted graph. Clients receive `text` unchanged.
    #[doc(hidden)]
    pub fn from_json(text: Box<RawValue>) -> Self {
        Self {
            hosted: Some(Arc::new(StateJson::new(text))),
            ..Self::default()
        }
    }

    pub fn messages(&self) -> &[SharedMessage] {
        self.hosted.as_ref().map_or(&self.messages, |hosted| hosted.messages())
    }

    /// Adds `interrupt` under `__interrupt__`, which is how clients see the state of a paused run. The result is never
    /// stored.
    #[must_use]
    pub fn with_interrupt(&self, interrupt: &Interrupt) -> Self {
        if let Some(hosted) = &self.hosted {
            return Self::from_json(hosted.with_appended(INTERRUPT, json::to_value(interrupt)));
        }
        let edit = (INTERRUPT.to_owned(), ChannelEdit::Replace(json::to_value(&[interrupt])));
        self.with(&Update {
            channels: vec![edit],
            ..Update::default()
        })
    }

    pub fn channel(&self, name: &str) -> Option<&Value> {
        match &self.hosted {
            Some(hosted) => hosted.value().get(name),
            None => self.channels.get(name).map(Arc::as_ref),
        }
    }

    /// The state after `update`.
    #[must_use]
    pub fn with(&self, update: &Update) -> Self {
        self.with_all(&[update])
    }

    /// The state after all of `updates`, in time proportional to their size.
    #[must_use]
    pub(crate) fn with_all(&self, updates: &[&Update]) -> Self {
        let mut next = self.clone();
        let message_edits = Vec::from_iter(updates.iter().flat_map(|update| &update.messages));
        match message_edits[..] {
            [] => {}
            // The fast path: nearly every step appends one new message, which does not need an index of the ids.
            [MessageEdit::Put(new)] if self.messages.iter().all(|known| known.id != new.id) => {
                next.messages = self.messages.iter().chain([new]).cloned().collect();
            }
            ref edits => next.messages = reduce_messages(&self.messages, edits),
        }
        let mut edits_by_channel = BTreeMap::<_, Vec<_>>::new();
        for (name, edit) in updates.iter().flat_map(|update| &update.channels) {
            edits_by_channel.entry(name).or_default().push(edit);
        }
        for (name, edits) in edits_by_channel {
            reduce_channel(
                Arc::make_mut(&mut next.channels).entry(name.clone()).or_default(),
                &edits,
            );
        }
        next
    }

    /// Another name for [`Self::with_interrupt`].
    #[must_use]
    pub fn asking(&self, interrupt: &Interrupt) -> Self {
        self.with_interrupt(interrupt)
    }

    /// Another name for [`Self::unknown_removed_id`].
    pub fn absent_removal<'a>(&self, update: &'a Update) -> Option<&'a str> {
        self.unknown_removed_id(update)
    }

    /// Returns `update` without the channel edits that would not change this state.
    pub fn changes_in(&self, mut update: Update) -> Update {
        // Once an edit changes a channel, all its later edits are kept, because `self` has only the old value.
        let mut edited = HashSet::new();
        update.channels.retain(|(name, edit)| {
            let is_noop =
                !edited.contains(name) && self.channel(name).is_some_and(|value| changes_nothing(value, edit));
            if !is_noop {
                edited.insert(name.clone());
            }
            !is_noop
        });
        update
    }

    /// Returns the id of the first message that `update` removes but that does not exist.
    pub fn unknown_removed_id<'a>(&self, update: &'a Update) -> Option<&'a str> {
        let mut removed_ids = update.messages.iter().filter_map(|edit| match edit {
            MessageEdit::Remove(id) => Some(id.as_str()),
            MessageEdit::Put(_) | MessageEdit::Clear => None,
        });
        // Most updates remove nothing, and return here before the set of ids is built.
        let first = removed_ids.next()?;
        let known_ids: HashSet<_> = self
            .messages
            .iter()
            .chain(update.put_messages())
            .map(|message| &*message.id)
            .collect();
        std::iter::once(first)
            .chain(removed_ids)
            .find(|id| !known_ids.contains(id))
    }

    /// Returns a single update that turns an empty state into this one.
    #[doc(hidden)]
    pub fn to_update(&self) -> Update {
        let replace = |(name, value): (&String, &Arc<Value>)| (name.clone(), ChannelEdit::Replace(Value::clone(value)));
        Update {
            messages: self.messages.iter().cloned().map(MessageEdit::Put).collect(),
            channels: self.channels.iter().map(replace).collect(),
        }
    }

    /// Whether the public part of this state [contains](json::contains) `filter`.
    pub fn matches(&self, filter: &JsonObject) -> bool {
        if let Some(hosted) = &self.hosted {
            return hosted
                .value()
                .as_object()
                .is_some_and(|state| json::contains(state, filter));
        }
        filter.iter().all(|(key, wanted)| match key.as_str() {
            "messages" => json::matches(&json::to_value(self.messages()), wanted),
            _ => !is_private(key) && self.channel(key).is_some_and(|found| json::matches(found, wanted)),
        })
    }
}

fn reduce_messages(old: &[SharedMessage], edits: &[&MessageEdit]) -> Arc<[SharedMessage]> {
    let mut slots: Vec<_> = old.iter().map(Some).collect();
    let mut slot_of: HashMap<&str, usize> = old.iter().enumerate().map(|(slot, known)| (&*known.id, slot)).collect();
    for edit in edits {
        match edit {
            MessageEdit::Put(message) => {
                let slot = *slot_of.entry(&message.id).or_insert_with(|| {
                    slots.push(None);
                    slots.len() - 1
                });
                slots[slot] = Some(message);
            }
            MessageEdit::Remove(id) => {
                if let Some(slot) = slot_of.remove(id.as_str()) {
                    slots[slot] = None;
                }
            }
            MessageEdit::Clear => {
                slots.clear();
                slot_of.clear();
            }
        }
    }
    slots.into_iter().flatten().cloned().collect()
}

pub(crate) fn reduce_channel(value: &mut Arc<Value>, edits: &[&ChannelEdit]) {
    for (index, edit) in edits.iter().enumerate() {
        match (edit, edits.get(index + 1)) {
            (ChannelEdit::Replace(new), _) => *value = Arc::new(new.clone()),
            // In a series of appends only the last removes duplicates. Otherwise each append would scan the whole list.
            (ChannelEdit::Append(items), Some(ChannelEdit::Append(_))) => match Arc::make_mut(value) {
                Value::Array(list) => list.extend_from_slice(items),
                other => *other = Value::Array(items.clone()),
            },
            (ChannelEdit::Append(items), _) => {
                let old = value.as_array().into_iter().flatten();
                let mut seen = HashSet::new();
                *value = Arc::new(old.chain(items).filter(|item| seen.insert(*item)).cloned().collect());
            }
            (ChannelEdit::Merge(entries), _) => match Arc::make_mut(value) {
                Value::Object(object) => object.extend(entries.clone()),
                other => *other = Value::Object(entries.clone()),
            },
        }
    }
}

fn changes_nothing(value: &Value, edit: &ChannelEdit) -> bool {
    match edit {
        ChannelEdit::Replace(new) => value == new,
        ChannelEdit::Append(items) => {
            let old = value.as_array().map(HashSet::<&Value>::from_iter);
            old.is_some_and(|old| items.iter().all(|item| old.contains(item)))
        }
        ChannelEdit::Merge(entries) => value
            .as_object()
            .is_some_and(|old| entries.iter().all(|(key, entry)| old.get(key) == Some(entry))),
    }
}

/// Serialises the state for clients, without its private channels. An empty state is `{}`.
impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(hosted) = &self.hosted {
            return hosted.text.serialize(serializer);
        }
        let mut map = serializer.serialize_map(None)?;
        if !(self.messages.is_empty() && self.channels.is_empty()) {
            map.serialize_entry("messages", self.messages())?;
        }
        for (name, value) in self.channels.iter().filter(|(name, _)| !is_private(name)) {
            map.serialize_entry(name, value)?;
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn message_update(messages: Value) -> Update {
        Update {
            messages: MessageEdit::parse_all(messages).unwrap(),
            ..Update::default()
        }
    }

    fn put(id: &str, text: &str) -> Value {
        json!({"role": "user", "id": id, "content": text})
    }

    fn remove(id: &str) -> Value {
        json!({"type": "remove", "id": id})
    }

    fn edits(edits: Value) -> Update {
        serde_json::from_value(json!({"channels": edits})).unwrap()
    }

    #[test]
    fn messages_merge_by_id() {
        let start = State::default().with(&message_update(json!([put("a", "1"), put("b", "2")])));
        for (update, expected) in [
            (json!([put("c", "3"), put("a", "4")]), "423"),
            (json!([remove("a")]), "2"),
            (json!([remove("a"), put("a", "5")]), "25"),
            (json!([put("c", "3"), remove("__remove_all__"), put("b", "6")]), "6"),
        ] {
            let state = start.with(&message_update(update));
            assert_eq!(
                state
                    .messages()
                    .iter()
                    .map(|message| message.text())
                    .collect::<String>(),
                expected
            );
        }
    }

    #[test]
    fn channels_replace_append_and_merge() {
        let first = edits(json!([["t", {"replace": 1}], ["l", {"append": ["b", "a"]}], ["m", {"merge": {"x": 1}}]]));
        let second =
            edits(json!([["t", {"replace": 2}], ["l", {"append": ["a", "c", "c"]}], ["m", {"merge": {"y": 2}}]]));
        let state = State::default().with_all(&[&first, &second]);
        assert_eq!(
            json::to_value(&state),
            json!({"messages": [], "t": 2, "l": ["b", "a", "c"], "m": {"x": 1, "y": 2}})
        );
        assert_eq!(State::default().with(&state.to_update()), state);
        assert!(state.changes_in(second).is_empty());
    }

    #[test]
    fn clients_see_all_edits_of_a_channel_under_one_key() {
        let update = edits(json!([
            ["l", {"append": ["a"]}], ["m", {"merge": {"x": 1}}], ["t", {"replace": 1}],
            ["l", {"append": ["b"]}], ["m", {"merge": {"y": 2}}], ["t", {"replace": 2}],
        ]));
        assert_eq!(
            json::to_text(&update.for_clients()),
            r#"{"l":["a","b"],"m":{"x":1,"y":2},"t":2}"#
        );
    }

    #[test]
    fn changing_a_channel_and_changing_it_back_are_both_kept() {
        let state = State::default().with(&edits(json!([["t", {"replace": 1}]])));
        let there_and_back = edits(json!([["t", {"replace": 2}], ["t", {"replace": 1}]]));
        assert_eq!(state.changes_in(there_and_back.clone()), there_and_back);
    }

    #[test]
    fn private_channels_are_hidden_from_clients() {
        let update = edits(json!([["_summary", {"replace": "secret"}]]));
        let state = State::default().with(&update);
        assert!(!update.is_visible());
        assert!(!json::to_text(&(&state, update.for_clients())).contains("secret"));
        assert!(!state.matches(json!({"_summary": "secret"}).as_object().unwrap()));
    }

    #[test]
    fn removing_an_unknown_message_is_detected() {
        let state = State::default().with(&message_update(json!([put("a", "1")])));
        assert_eq!(
            state.unknown_removed_id(&message_update(json!([remove("a"), remove("z")]))),
            Some("z")
        );
        assert_eq!(
            state.unknown_removed_id(&message_update(json!([put("z", "2"), remove("z")]))),
            None
        );
    }
}
