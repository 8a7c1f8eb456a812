//! Finds JSON in a model's reply, where it may be in a code block or surrounded by prose.

use serde_json::{Deserializer, Value};

/// Every complete object or array in `reply`, in the order in which they start.
pub(crate) fn candidates(reply: &str) -> impl Iterator<Item = Value> {
    let starts = reply.match_indices(['{', '[']);
    starts.filter_map(|(start, _)| Deserializer::from_str(&reply[start..]).into_iter().next()?.ok())
}
