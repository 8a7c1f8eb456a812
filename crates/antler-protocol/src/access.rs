//! Types for a project's custom authentication (`auth.path` in `langgraph.json`): the authenticated user, and the
//! filters that the auth handlers return.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{JsonObject, Owner};

/// The details of a request's client that are passed to a project's own code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Requester {
    /// The user that the project's `authenticate` handler returned, which has an `identity` key.
    pub user: Option<JsonObject>,
    /// The entries that the request adds to a run's `configurable`, such as the headers that
    /// `http.configurable_headers` selects.
    pub configurable: JsonObject,
}

impl Requester {
    /// The single owner of the objects of all users that `auth.path` authenticates. The project's auth handlers, rather
    /// than ownership, decide who sees what. This owner is not an admin.
    pub fn shared_owner() -> Owner {
        Owner::named("langgraph.json auth")
    }

    /// The owner of the user's personal data, such as custom agents, which other users do not share.
    pub fn personal_owner(&self) -> Option<Owner> {
        let identity = self.user.as_ref()?.get("identity")?.as_str()?;
        Some(Owner::named(&format!("langgraph.json auth: {identity}")))
    }
}

/// Conditions on metadata, all of which an object must meet to be visible. The default has none.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct AccessFilter(Option<Arc<JsonObject>>);

impl AccessFilter {
    pub fn allows_all(&self) -> bool {
        self.0.as_ref().is_none_or(|conditions| conditions.is_empty())
    }

    pub fn allows(&self, metadata: &JsonObject) -> bool {
        self.0.as_ref().is_none_or(|conditions| meets_all(metadata, conditions))
    }

    /// Returns the conditions that require a key to equal a string. A search uses them to narrow its candidates.
    pub fn required_strings(&self) -> JsonObject {
        let conditions = self.0.iter().flat_map(|conditions| conditions.iter());
        let strings = conditions.filter(|(_, wanted)| wanted.is_string());
        strings.map(|(key, wanted)| (key.clone(), wanted.clone())).collect()
    }
}

/// Whether `metadata` satisfies all `conditions`. A condition with an unknown operator never matches.
fn meets_all(metadata: &JsonObject, conditions: &JsonObject) -> bool {
    let meets_nested = |nested: &Value| nested.as_object().is_some_and(|nested| meets_all(metadata, nested));
    conditions.iter().all(|(key, wanted)| match (key.as_str(), wanted) {
        ("$or", Value::Array(alternatives)) => alternatives.iter().any(meets_nested),
        ("$and", Value::Array(parts)) => parts.iter().all(meets_nested),
        _ => metadata.get(key).is_some_and(|found| meets(found, wanted)),
    })
}

fn meets(found: &Value, wanted: &Value) -> bool {
    let operators = match wanted {
        Value::Object(entries) if entries.keys().any(|key| key.starts_with('$')) => entries,
        _ => return found == wanted,
    };
    operators
        .iter()
        .all(|(operator, operand)| match (operator.as_str(), found, operand) {
            ("$eq", _, _) => found == operand,
            ("$contains", Value::Array(items), Value::Array(subset)) => subset.iter().all(|item| items.contains(item)),
            ("$contains", Value::Array(items), item) => items.contains(item),
            _ => false,
        })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn filters_allow_only_what_meets_every_condition() {
        let metadata = from_value(json!({"owner": "ann", "team": ["ann", "bob"]})).unwrap();
        for (filter, expected) in [
            (json!({}), true),
            (json!({"owner": "ann"}), true),
            (json!({"owner": "an"}), false),
            (json!({"absent": null}), false),
            (json!({"owner": {}}), false),
            (json!({"owner": {"$eq": "ann"}, "team": {"$contains": "bob"}}), true),
            (json!({"owner": {"$contains": "a"}}), false),
            (json!({"team": {"$contains": ["bob", "ann"]}}), true),
            (json!({"team": {"$contains": ["bob", "eve"]}}), false),
            (json!({"owner": {"$ne": "bob"}}), false),
            (json!({"$or": [{"owner": "bob"}, {"team": {"$contains": "bob"}}]}), true),
            (
                json!({"$and": [{"owner": "bob"}, {"team": {"$contains": "bob"}}]}),
                false,
            ),
        ] {
            let parsed: AccessFilter = from_value(filter.clone()).unwrap();
            assert_eq!(parsed.allows(&metadata), expected, "{filter}");
        }
    }
}
