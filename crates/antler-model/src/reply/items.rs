//! The order of a reply's text, reasoning and tool calls.
//!
//! A LangChain message has one text, one reasoning and a list of calls, so it cannot say in which order they came. A
//! reply therefore stores a list of items that point into those three fields, under `replay.items`.

use std::ops::Range;

use antler_protocol::JsonObject;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ItemKind {
    Reasoning,
    Text,
    Call,
}

#[derive(Debug, Serialize)]
pub(super) struct StoredItem {
    #[serde(rename = "type")]
    pub(super) kind: ItemKind,
    /// The item's bytes within the reply's text or reasoning. A call has an empty range.
    #[serde(flatten)]
    pub(super) range: Range<usize>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) call_id: String,
    /// Provider-specific fields that must be sent back with the item, such as a signature.
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub(super) extra: JsonObject,
}

/// The items of a reply that is being streamed.
#[derive(Default)]
pub(super) struct Items(Vec<StoredItem>);

impl Items {
    /// Starts an item at byte `start` of the text or the reasoning.
    pub(super) fn begin(&mut self, kind: ItemKind, start: usize) -> &mut StoredItem {
        let position = self.0.len();
        self.0.push(StoredItem {
            kind,
            range: start..start,
            call_id: String::new(),
            extra: JsonObject::new(),
        });
        &mut self.0[position]
    }

    /// Adds `range` to the last item if that is of the same kind, and otherwise starts a new item with it.
    pub(super) fn extend(&mut self, kind: ItemKind, range: Range<usize>) {
        match self.0.last_mut() {
            Some(last) if last.kind == kind => last.range.end = range.end,
            _ => self.begin(kind, range.start).range.end = range.end,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn last_mut(&mut self) -> Option<&mut StoredItem> {
        self.0.last_mut()
    }

    pub(super) fn get_mut(&mut self, position: usize) -> Option<&mut StoredItem> {
        self.0.get_mut(position)
    }

    /// The items to store. Returns `None` if the message's own fields imply the order: one text, and then the calls.
    pub(super) fn into_stored(self) -> Option<Vec<StoredItem>> {
        let mut stored: Vec<StoredItem> = Vec::new();
        let is_plain_text = |item: &StoredItem| item.kind == ItemKind::Text && item.extra.is_empty();
        for item in self.0 {
            // Reasoning is stored as an item only if it has a signature, and a call only if it has an id.
            let is_omitted = match item.kind {
                ItemKind::Reasoning => item.extra.is_empty(),
                ItemKind::Call => item.call_id.is_empty(),
                ItemKind::Text => item.extra.is_empty() && item.range.is_empty(),
            };
            if is_omitted {
                continue;
            }
            match stored.last_mut() {
                Some(last) if last.range.end == item.range.start && is_plain_text(last) && is_plain_text(&item) => {
                    last.range.end = item.range.end;
                }
                _ => stored.push(item),
            }
        }
        let is_implied = stored.iter().all(|item| item.extra.is_empty())
            && stored.iter().skip(1).all(|item| item.kind == ItemKind::Call);
        (!is_implied).then_some(stored)
    }
}
