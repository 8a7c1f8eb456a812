//! Assistants: graphs with saved options, in numbered versions.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AssistantId, Config, JsonObject, Timestamp, json};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Assistant {
    pub assistant_id: AssistantId,
    pub graph_id: String,
    pub name: String,
    pub description: Option<String>,
    pub config: Config,
    #[schema(value_type = Object)]
    pub context: JsonObject,
    #[schema(value_type = Object)]
    pub metadata: JsonObject,
    pub version: u32,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Assistant {
    /// Creates version 1 of an assistant, with default values.
    pub fn new(assistant_id: AssistantId, graph_id: String, created_at: Timestamp) -> Self {
        Self {
            assistant_id,
            graph_id,
            name: "Untitled".to_owned(),
            description: None,
            config: Config::default(),
            context: JsonObject::new(),
            metadata: JsonObject::new(),
            version: 1,
            created_at,
            updated_at: created_at,
        }
    }

    /// The default assistant of a graph. It must be identical in every process, so its dates are the Unix epoch.
    pub fn built_in(graph_id: &str) -> Self {
        Self {
            name: graph_id.to_owned(),
            metadata: JsonObject::from_iter([("created_by".to_owned(), "system".into())]),
            ..Self::new(
                AssistantId::for_graph(graph_id),
                graph_id.to_owned(),
                Timestamp::from_micros(0),
            )
        }
    }

    /// Applies `patch`. If it sets only one of `config.configurable` and `context`, the other gets the same value, so
    /// that the old options remain in neither field.
    pub fn apply(&mut self, patch: AssistantPatch) {
        let configurable = patch.config.as_ref().and_then(|config| config.configurable.clone());
        if let Some(config) = patch.config {
            self.config = config;
        }
        match (configurable, patch.context) {
            (Some(configurable), Some(context)) if !configurable.is_empty() && !context.is_empty() => {
                self.context = context;
            }
            (None, None) => {}
            (configurable, context) => {
                // At most one of the two has entries here, so the chain yields the entries of that one.
                self.context = configurable.into_iter().chain(context).flatten().collect();
                if self.config.configurable.is_some() || !self.context.is_empty() {
                    self.config.configurable = Some(self.context.clone());
                }
            }
        }
        if let Some(graph_id) = patch.graph_id {
            self.graph_id = graph_id;
        }
        if let Some(name) = patch.name {
            self.name = name;
        }
        self.description = patch.description.or(self.description.take());
        self.metadata.extend(patch.metadata);
    }
}

/// A change to an assistant. Fields that are omitted keep their values.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
pub struct AssistantPatch {
    pub graph_id: Option<String>,
    pub name: Option<String>,
    pub description: Option<String>,
    pub config: Option<Config>,
    #[schema(value_type = Option<Object>)]
    pub context: Option<JsonObject>,
    /// Top-level keys to merge into the assistant's metadata.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: JsonObject,
}

/// An assistant must match every field that is set.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
pub struct AssistantFilter {
    pub graph_id: Option<String>,
    /// A substring of the name, matched without regard to case.
    pub name: Option<String>,
    /// The assistant's metadata must contain these keys and values.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: JsonObject,
}

impl AssistantFilter {
    pub fn matches(&self, assistant: &Assistant) -> bool {
        if let Some(graph_id) = &self.graph_id
            && *graph_id != assistant.graph_id
        {
            return false;
        }
        if let Some(substring) = &self.name
            && !assistant.name.to_lowercase().contains(&substring.to_lowercase())
        {
            return false;
        }
        json::contains(&assistant.metadata, &self.metadata)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AssistantSort {
    AssistantId,
    GraphId,
    Name,
    #[default]
    CreatedAt,
    UpdatedAt,
}

impl AssistantSort {
    /// Compares in ascending order. Ids break ties, so that pages never overlap.
    pub fn compare(self, a: &Assistant, b: &Assistant) -> Ordering {
        let by_id = a.assistant_id.cmp(&b.assistant_id);
        match self {
            Self::AssistantId => by_id,
            Self::GraphId => a.graph_id.cmp(&b.graph_id),
            Self::Name => a.name.cmp(&b.name),
            Self::CreatedAt => a.created_at.cmp(&b.created_at),
            Self::UpdatedAt => a.updated_at.cmp(&b.updated_at),
        }
        .then(by_id)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_patch_replaces_the_old_options_in_both_config_and_context() {
        for (patch, expected) in [
            (json!({"name": "n"}), json!([{"a": 1}, {"a": 1}])),
            (json!({"context": {"b": 2}}), json!([{"b": 2}, {"b": 2}])),
            (json!({"context": {}}), json!([{}, {}])),
            (
                json!({"config": {"configurable": {"b": 2}}, "context": {}}),
                json!([{"b": 2}, {"b": 2}]),
            ),
            (
                json!({"config": {"configurable": {"b": 2}}, "context": {"c": 3}}),
                json!([{"b": 2}, {"c": 3}]),
            ),
            (json!({"config": {"recursion_limit": 5}}), json!([null, {"a": 1}])),
        ] {
            let mut assistant = Assistant::built_in("graph");
            assistant.apply(from_value(json!({"context": {"a": 1}})).unwrap());
            assistant.apply(from_value(patch.clone()).unwrap());
            assert_eq!(
                json!([assistant.config.configurable, assistant.context]),
                expected,
                "{patch}"
            );
        }
    }
}
