//! A request's settings: the model's, a custom agent's, and those that turn thinking on or off.

mod fit;

use antler_config::ModelConfig;
use antler_protocol::JsonObject;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{ModelError, ModelOptions};

pub(crate) const EFFORT: &str = "reasoning_effort";
const THINKING: &str = "thinking";
/// Keys whose contents belong at the top level of a request.
const WRAPPER_KEYS: [&str; 2] = ["model_kwargs", "extra_body"];
/// Keys of a request that Antler fills in itself, so settings cannot override them.
const RESERVED_KEYS: [&str; 6] = ["model", "messages", "contents", "system", "tools", "stream"];

/// A request's settings. A wire format removes the settings that it must translate, and sends the rest as they are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings(pub(crate) JsonObject);

impl Settings {
    pub(crate) fn resolve(config: &ModelConfig, options: &ModelOptions) -> Self {
        let mut settings = Self::default();
        settings.overlay(&config.settings);
        settings.overlay(&options.settings);
        let mut effort = options.reasoning_effort.as_deref();
        let enabled_settings = thinking_enabled_settings(config);
        if options.thinks(config) {
            settings.overlay(&enabled_settings);
        } else if let Some(disabled_settings) = &config.when_thinking_disabled {
            settings.overlay(disabled_settings);
        } else {
            effort = settings.disable_thinking(&Value::Object(enabled_settings)).or(effort);
        }
        if let Some(effort) = effort {
            settings.set(EFFORT, effort);
        }
        let sendable = |key: &str| !RESERVED_KEYS.contains(&key) && (key != EFFORT || config.supports_reasoning_effort);
        settings.0.retain(|key, value| sendable(key) && !value.is_null());
        if let Some(profile) = config.profile {
            settings.fit_to(profile, config, options.thinks(config));
        }
        settings
    }

    /// Turns thinking off by inverting `enabled_settings`, the settings that would turn it on. Returns the reasoning
    /// effort that this implies, if any.
    fn disable_thinking(&mut self, enabled_settings: &Value) -> Option<&'static str> {
        let template = &enabled_settings["extra_body"]["chat_template_kwargs"];
        let flags = ["thinking", "enable_thinking"]
            .into_iter()
            .filter(|flag| template.get(flag).is_some());
        let flags: JsonObject = flags.map(|flag| (flag.to_owned(), false.into())).collect();
        if enabled_settings["extra_body"]["thinking"]["type"].is_string() {
            self.set("thinking", json!({"type": "disabled"}));
            return Some("minimal");
        } else if !flags.is_empty() {
            merge(&mut self.0, "chat_template_kwargs", &flags.into());
        } else if enabled_settings["thinking"]["type"].is_string() {
            self.set("thinking", json!({"type": "disabled"}));
        }
        None
    }

    fn overlay(&mut self, layer: &JsonObject) {
        for (key, value) in layer.iter().filter(|(key, _)| !WRAPPER_KEYS.contains(&key.as_str())) {
            merge(&mut self.0, key, value);
        }
        for wrapped in WRAPPER_KEYS.iter().filter_map(|key| layer.get(*key)?.as_object()) {
            self.overlay(wrapped);
        }
    }

    pub(crate) fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.to_owned(), value.into());
    }

    pub(crate) fn set_default(&mut self, key: &str, value: impl Into<Value>) {
        self.0.entry(key).or_insert_with(|| value.into());
    }

    pub(crate) fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, ModelError> {
        let value = self.0.shift_remove(key).unwrap_or_default();
        serde_json::from_value(value).map_err(|error| ModelError::misconfigured(format!("`{key}`: {error}")))
    }

    pub(crate) fn discard(&mut self, keys: &[&str]) {
        self.0.retain(|key, _| !keys.contains(&key.as_str()));
    }

    pub(crate) fn rename(&mut self, from: &str, to: &str) {
        if let Some(value) = self.0.shift_remove(from) {
            self.set_default(to, value);
        }
    }

    /// For each pair `(from, to)` in `names`, moves the setting `from` to the key `to` of the object at `path`. A value
    /// that is already there wins.
    pub(crate) fn nest<'a>(&mut self, path: &[&str], names: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (from, to) in names {
            let Some(value) = self.0.shift_remove(from) else {
                continue;
            };
            let object = path.iter().try_fold(&mut self.0, |parent, key| {
                parent.entry(*key).or_insert(json!({})).as_object_mut()
            });
            if let Some(object) = object {
                object.entry(to).or_insert(value);
            }
        }
    }
}

/// Returns `when_thinking_enabled`, merged with the model's `thinking` key, which is short for
/// `when_thinking_enabled.thinking`.
fn thinking_enabled_settings(config: &ModelConfig) -> JsonObject {
    let mut enabled_settings = config.when_thinking_enabled.clone().unwrap_or_default();
    if let Some(shortcut) = &config.thinking {
        let mut thinking = enabled_settings
            .get("thinking")
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        thinking.extend(shortcut.clone());
        enabled_settings.insert("thinking".into(), thinking.into());
    }
    enabled_settings
}

/// Merges `value` into `target[key]`. Objects are merged key by key, except that an object with a `type` replaces the
/// old one, because the type determines which other keys are valid.
fn merge(target: &mut JsonObject, key: &str, value: &Value) {
    match (target.get_mut(key), value) {
        (Some(Value::Object(old)), Value::Object(new)) if !new.contains_key("type") => {
            new.iter().for_each(|(key, value)| merge(old, key, value));
        }
        _ => drop(target.insert(key.to_owned(), value.clone())),
    }
}

#[cfg(test)]
mod tests {
    use antler_config::Provider;

    use super::*;

    fn object(value: &Value) -> Option<JsonObject> {
        value.as_object().cloned()
    }

    #[test]
    fn thinking_settings_follow_their_order_of_precedence() {
        let in_body = json!({"extra_body": {"thinking": {"type": "enabled"}}});
        let in_template = json!({"extra_body": {"chat_template_kwargs": {"enable_thinking": true}}});
        let own = json!({"extra_body": {"chat_template_kwargs": {"keep": 1}}});
        for (model, thinking, expected) in [
            (
                json!({"on": in_body}),
                true,
                json!({"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
            ),
            (
                json!({"on": in_body}),
                false,
                json!({"thinking": {"type": "disabled"}, "reasoning_effort": "minimal"}),
            ),
            (
                json!({"on": in_body, "off": {"top_p": 1}}),
                false,
                json!({"top_p": 1, "reasoning_effort": "high"}),
            ),
            (
                json!({"on": in_template, "own": own}),
                false,
                json!({"chat_template_kwargs": {"keep": 1, "enable_thinking": false}, "reasoning_effort": "high"}),
            ),
            (
                json!({"on": {"thinking": {"type": "enabled"}}, "shortcut": {"budget_tokens": 2000}}),
                true,
                json!({"thinking": {"type": "enabled", "budget_tokens": 2000}, "reasoning_effort": "high"}),
            ),
            (
                json!({"shortcut": {"type": "enabled", "budget_tokens": 2000}}),
                false,
                json!({"thinking": {"type": "disabled"}, "reasoning_effort": "high"}),
            ),
        ] {
            let config = ModelConfig {
                supports_thinking: true,
                supports_reasoning_effort: true,
                when_thinking_enabled: object(&model["on"]),
                when_thinking_disabled: object(&model["off"]),
                thinking: object(&model["shortcut"]),
                settings: object(&model["own"]).unwrap_or_default(),
                ..ModelConfig::new("m", Provider::OpenAi, "m")
            };
            let options = ModelOptions {
                thinking,
                reasoning_effort: Some("high".into()),
                ..ModelOptions::default()
            };
            assert_eq!(
                Value::Object(Settings::resolve(&config, &options).0),
                expected,
                "{model}"
            );
        }
    }

    #[test]
    fn an_agent_overrides_the_model_and_unsupported_options_are_not_sent() {
        let config = ModelConfig {
            settings: object(&json!({"temperature": 1, "model_kwargs": {"seed": 7, "stream": false}})).unwrap(),
            when_thinking_enabled: object(&json!({"top_p": 1})),
            ..ModelConfig::new("m", Provider::OpenAi, "m")
        };
        let settings = object(&json!({"temperature": 0})).unwrap();
        let options = ModelOptions {
            thinking: true,
            reasoning_effort: Some("high".into()),
            settings,
        };
        assert_eq!(
            Value::Object(Settings::resolve(&config, &options).0),
            json!({"temperature": 0, "seed": 7})
        );
    }
}
