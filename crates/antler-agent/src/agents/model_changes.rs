//! A client's changes to how a custom agent calls its model. An absent field stays as it is, and null restores the
//! default.

use antler_protocol::JsonObject;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::AgentSettings;

const MAX_TEMPERATURE: f64 = 2.0;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ModelChanges {
    #[serde(deserialize_with = "present")]
    model: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    thinking_enabled: Option<Option<bool>>,
    #[serde(deserialize_with = "present")]
    reasoning_effort: Option<Option<String>>,
    /// Each key of the settings is changed separately: an absent key stays, and null removes the key.
    #[serde(deserialize_with = "model_settings")]
    model_settings: Option<Option<JsonObject>>,
}

impl ModelChanges {
    pub(super) fn apply(self, settings: &mut AgentSettings) {
        if let Some(model) = self.model {
            settings.model = model.filter(|name| !name.is_empty());
        }
        if let Some(thinking_enabled) = self.thinking_enabled {
            settings.thinking_enabled = thinking_enabled;
        }
        if let Some(reasoning_effort) = self.reasoning_effort {
            settings.reasoning_effort = reasoning_effort;
        }
        if let Some(changes) = self.model_settings {
            let merged = changes.map(|changes| {
                let mut merged = settings.model_settings.take().unwrap_or_default();
                merged.extend(changes);
                merged.retain(|_, value| !value.is_null());
                merged
            });
            settings.model_settings = merged.filter(|merged| !merged.is_empty());
        }
    }
}

/// Distinguishes a null field from an absent one. Serde calls this only for a field that is present.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

fn model_settings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<JsonObject>>, D::Error> {
    let settings = Option::<JsonObject>::deserialize(deserializer)?;
    for (key, value) in settings.iter().flatten() {
        check_setting(key, value).map_err(D::Error::custom)?;
    }
    Ok(Some(settings))
}

fn check_setting(key: &str, value: &Value) -> Result<(), String> {
    let is_temperature = |number: f64| (0.0..=MAX_TEMPERATURE).contains(&number);
    match key {
        "temperature" | "max_tokens" if value.is_null() => Ok(()),
        "temperature" if value.as_f64().is_some_and(is_temperature) => Ok(()),
        "temperature" => Err(format!("temperature must be from 0 to {MAX_TEMPERATURE}")),
        "max_tokens" if value.as_u64().is_some_and(|count| count > 0) => Ok(()),
        "max_tokens" => Err("max_tokens must be a whole number above 0".to_owned()),
        _ => Err(format!("an agent can set only temperature and max_tokens, not `{key}`")),
    }
}
