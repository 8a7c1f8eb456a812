//! The definition of a custom agent: its name, settings and `SOUL.md`.

use antler_protocol::JsonObject;
use serde::{Deserialize, Serialize};

use crate::{AgentName, ModelChanges};

#[derive(Clone, Debug, PartialEq)]
pub struct CustomAgent {
    pub name: AgentName,
    pub settings: AgentSettings,
    /// The trimmed text of the agent's `SOUL.md`, which goes into its system prompt.
    pub soul: String,
}

/// An agent's `config.yaml`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentSettings {
    /// Keys that Antler does not read, such as `name`. They survive an update.
    #[serde(flatten)]
    other: JsonObject,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// `None` allows every group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_groups: Option<Vec<String>>,
    /// `None` allows every skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skills: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_settings: Option<JsonObject>,
}

/// A partial update of a custom agent. A field that is `None` keeps its current value.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct AgentChanges {
    pub description: Option<String>,
    pub model: Option<String>,
    pub tool_groups: Option<Vec<String>>,
    pub skills: Option<Vec<String>>,
    pub soul: Option<String>,
    /// These changes are applied after `model`. They are parsed separately, because in them null restores the default,
    /// whereas in the fields above null keeps the current value.
    #[serde(skip)]
    pub model_changes: ModelChanges,
}

impl CustomAgent {
    pub(super) fn blank(name: AgentName) -> Self {
        let other = JsonObject::from_iter([("name".to_owned(), name.as_str().into())]);
        Self {
            name,
            settings: AgentSettings {
                other,
                ..AgentSettings::default()
            },
            soul: String::new(),
        }
    }

    pub(super) fn with_changes(self, changes: AgentChanges) -> Self {
        let old = self.settings;
        let mut settings = AgentSettings {
            description: changes.description.or(old.description),
            model: changes.model.or(old.model).filter(|model| !model.is_empty()),
            tool_groups: changes.tool_groups.or(old.tool_groups),
            skills: changes.skills.or(old.skills),
            ..old
        };
        changes.model_changes.apply(&mut settings);
        Self {
            name: self.name,
            settings,
            soul: changes.soul.map_or(self.soul, |soul| soul.trim().to_owned()),
        }
    }
}

impl AgentSettings {
    /// The request settings (`temperature` and `max_tokens`) that override the model's configured ones.
    pub(crate) fn model_overrides(&self) -> JsonObject {
        let non_null = self
            .model_settings
            .iter()
            .flatten()
            .filter(|(_, value)| !value.is_null());
        let allowed = non_null.filter(|(key, _)| matches!(key.as_str(), "temperature" | "max_tokens"));
        allowed.map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}
