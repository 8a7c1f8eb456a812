//! Adjusts a request's settings to the model's entry in the model table, so that the model is never sent a setting that
//! it rejects.

use antler_config::{Effort, ModelConfig, ModelProfile, Provider, ThinkingType, Vendor};
use antler_protocol::{JsonObject, json};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{EFFORT, Settings, THINKING};

/// The paths at which the settings can specify the reasoning effort, in order of precedence.
const EFFORT_PATHS: [&[&str]; 7] = [
    &[EFFORT],
    &["reasoning", "effort"],
    &["output_config", "effort"],
    &["effort"],
    &["thinking_level"],
    &["generation_config", "thinkingConfig", "thinkingLevel"],
    &["generationConfig", "thinkingConfig", "thinkingLevel"],
];
const SAMPLING: [&str; 3] = ["temperature", "top_p", "top_k"];
/// The settings that OpenAI's models reject when reasoning is on.
const REFUSED_WHILE_REASONING: [&str; 6] = [
    "temperature",
    "top_p",
    "logprobs",
    "top_logprobs",
    "presence_penalty",
    "frequency_penalty",
];
const OUTPUT_LIMITS: [&str; 4] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens_to_sample",
];

impl Settings {
    pub(super) fn fit_to(&mut self, profile: &ModelProfile, config: &ModelConfig, thinking: bool) {
        let effort = if is_vendors_own_api(profile, config) {
            let toggle = thinking_toggle(config, thinking);
            let thinking_type = self.fit_thinking_type(profile, toggle);
            let effort_toggle = if config.supports_reasoning_effort { toggle } else { None };
            self.fit_effort(profile, effort_toggle, thinking_type)
        } else {
            self.fit_for_gateway(profile)
        };
        self.fit_sampling(profile, effort);
        for key in OUTPUT_LIMITS {
            if let Some(wanted) = self.0.get(key).and_then(Value::as_u64) {
                self.set(key, wanted.min(profile.max_output_tokens.unwrap_or(wanted)));
            }
        }
    }

    /// Corrects the values of the thinking type and the effort, but leaves them under the keys that the user wrote,
    /// because each model gateway, such as OpenRouter, has its own way of translating keys to the vendor's API.
    fn fit_for_gateway(&mut self, profile: &ModelProfile) -> Option<Effort> {
        if !profile.thinking_types.is_empty() {
            self.fit_thinking_type(profile, None);
        }
        let wanted: Effort = parse(self.0.get(EFFORT)?)?;
        let effort = profile.nearest_effort(wanted)?;
        self.set(EFFORT, json::to_value(&effort));
        Some(effort)
    }

    /// Sets `thinking.type` to a type that the model accepts, or removes `thinking` if none fits. `toggle`, from
    /// [`thinking_toggle`], applies only if the settings name no type.
    fn fit_thinking_type(&mut self, profile: &ModelProfile, toggle: Option<bool>) -> Option<ThinkingType> {
        let mut thinking = self
            .0
            .shift_remove(THINKING)
            .filter(Value::is_object)
            .unwrap_or_else(|| json!({}));
        let default_type = match toggle {
            Some(true) => Some(ThinkingType::Adaptive),
            Some(false) if profile.thinks_by_default => Some(ThinkingType::Disabled),
            _ => None,
        };
        let wanted = parse(&thinking["type"]).or(default_type)?;
        let preferences: &[ThinkingType] = match wanted {
            ThinkingType::Disabled => &[wanted],
            _ => &[wanted, ThinkingType::Adaptive, ThinkingType::Enabled],
        };
        let accepted = preferences
            .iter()
            .copied()
            .find(|kind| profile.thinking_types.contains(kind))?;
        if let Some(fields) = thinking.as_object_mut() {
            fields.retain(|key, _| match accepted {
                ThinkingType::Enabled => true,
                ThinkingType::Adaptive | ThinkingType::BetweenTools => key != "budget_tokens",
                ThinkingType::Disabled => false,
            });
        }
        thinking["type"] = json::to_value(&accepted);
        self.set(THINKING, thinking);
        Some(accepted)
    }

    /// Moves the effort from any of [`EFFORT_PATHS`] to `reasoning_effort`, which each wire format then translates.
    fn fit_effort(
        &mut self,
        profile: &ModelProfile,
        toggle: Option<bool>,
        thinking_type: Option<ThinkingType>,
    ) -> Option<Effort> {
        let efforts = profile.efforts.as_ref()?;
        let configured_efforts: Vec<Value> = EFFORT_PATHS
            .iter()
            .filter_map(|path| remove_at(&mut self.0, path))
            .collect();
        let is_disabled = thinking_type == Some(ThinkingType::Disabled);
        let default_effort = match toggle {
            // A model whose thinking cannot be turned off gets its lowest effort.
            Some(false) if profile.thinks_by_default && !is_disabled => efforts.first().copied(),
            Some(true) if !profile.thinks_by_default && profile.vendor == Vendor::OpenAi => Some(Effort::Medium),
            _ => None,
        };
        let mut wanted = configured_efforts.iter().find_map(parse).or(default_effort)?;
        if is_disabled {
            // Claude refuses the efforts above this one when thinking is disabled.
            wanted = wanted.min(Effort::High);
        }
        let effort = profile.nearest_effort(wanted)?;
        self.set(EFFORT, json::to_value(&effort));
        Some(effort)
    }

    fn fit_sampling(&mut self, profile: &ModelProfile, effort: Option<Effort>) {
        if !profile.sampling {
            self.discard(&SAMPLING);
        }
        let will_reason = effort.map_or(profile.thinks_by_default, |effort| effort != Effort::None);
        match profile.vendor {
            Vendor::OpenAi if will_reason => self.discard(&REFUSED_WHILE_REASONING),
            // Claude accepts `temperature` or `top_p`, but not both.
            Vendor::Anthropic if self.0.contains_key("temperature") => self.discard(&["top_p"]),
            _ => {}
        }
    }
}

/// Removes a nested setting, and with it the parents that are left empty.
fn remove_at(settings: &mut JsonObject, path: &[&str]) -> Option<Value> {
    let (key, rest) = path.split_first()?;
    if rest.is_empty() {
        return settings.shift_remove(*key);
    }
    let nested = settings.get_mut(*key)?.as_object_mut()?;
    let value = remove_at(nested, rest);
    if nested.is_empty() {
        settings.shift_remove(*key);
    }
    value
}

fn is_vendors_own_api(profile: &ModelProfile, config: &ModelConfig) -> bool {
    match config.provider {
        Provider::Anthropic => profile.vendor == Vendor::Anthropic,
        Provider::Gemini => profile.vendor == Vendor::Gemini,
        _ => matches!(profile.vendor, Vendor::OpenAi | Vendor::DeepSeek),
    }
}

/// Returns whether to turn thinking on or off. Returns `None` if the model does not support thinking, or if its
/// configuration already says how to do that, in `when_thinking_enabled` or `when_thinking_disabled`.
fn thinking_toggle(config: &ModelConfig, thinking: bool) -> Option<bool> {
    let configured_settings = if thinking {
        &config.when_thinking_enabled
    } else {
        &config.when_thinking_disabled
    };
    if !config.supports_thinking || configured_settings.is_some() {
        return None;
    }
    Some(thinking)
}

fn parse<T: DeserializeOwned>(name: &Value) -> Option<T> {
    serde_json::from_value(name.as_str()?.to_lowercase().into()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ModelOptions;

    #[test]
    fn settings_that_a_gateway_translates_are_sent_unchanged() {
        for (model, written) in [
            ("claude-haiku-4-5", json!({"reasoning_effort": "high"})),
            ("claude-sonnet-5-6", json!({"output_config": {"effort": "max"}})),
            (
                "gemini-3.8-flash",
                json!({"thinking": {"type": "enabled", "budget_tokens": 2000}}),
            ),
        ] {
            let settings = written.as_object().unwrap().clone();
            let defaults = ModelConfig::new("m", Provider::OpenAi, model);
            let config = ModelConfig {
                settings,
                supports_reasoning_effort: true,
                ..defaults
            };
            assert_eq!(
                Value::Object(Settings::resolve(&config, &ModelOptions::default()).0),
                written
            );
        }
    }

    #[test]
    fn a_listed_model_gets_only_what_it_accepts() {
        let budget = json!({"thinking": {"type": "enabled", "budget_tokens": 2000}});
        let (on, off) = (true, false);
        for (model, thinking, written, expected) in [
            (
                "claude-sonnet-5-6",
                on,
                budget.clone(),
                json!({"thinking": {"type": "adaptive"}}),
            ),
            (
                "claude-sonnet-5-6",
                on,
                json!({"top_k": 5}),
                json!({"thinking": {"type": "adaptive"}}),
            ),
            (
                "claude-sonnet-5-6",
                off,
                json!({"thinking": {"type": "disabled"}}),
                json!({"reasoning_effort": "low"}),
            ),
            ("claude-haiku-4-5", on, budget.clone(), budget),
            (
                "claude-haiku-4-5",
                on,
                json!({"effort": "high"}),
                json!({"thinking": {"type": "enabled"}}),
            ),
            (
                "claude-haiku-4-5",
                off,
                json!({"temperature": 0, "top_p": 1}),
                json!({"temperature": 0}),
            ),
            (
                "claude-haiku-4-5",
                off,
                json!({"max_tokens": 100_000}),
                json!({"max_tokens": 64_000}),
            ),
            (
                "claude-opus-5",
                off,
                json!({"output_config": {"effort": "max"}}),
                json!({"thinking": {"type": "disabled"}, "reasoning_effort": "high"}),
            ),
            (
                "gpt-6.2-sol",
                on,
                json!({"temperature": 0, "thinking": {"type": "enabled"}}),
                json!({}),
            ),
            (
                "gpt-6.2-sol",
                off,
                json!({"top_p": 1}),
                json!({"reasoning_effort": "low"}),
            ),
            (
                "gpt-5.5",
                off,
                json!({"temperature": 0}),
                json!({"temperature": 0, "reasoning_effort": "none"}),
            ),
            ("gpt-5.4", off, json!({"temperature": 0}), json!({"temperature": 0})),
            (
                "gpt-5.4",
                on,
                json!({"temperature": 0}),
                json!({"reasoning_effort": "medium"}),
            ),
            (
                "gpt-5.1",
                on,
                json!({"reasoning": {"effort": "max", "summary": "auto"}}),
                json!({"reasoning": {"summary": "auto"}, "reasoning_effort": "high"}),
            ),
            ("gpt-4.1", on, json!({"reasoning": {"effort": "high"}}), json!({})),
            (
                "gemini-3.8-flash",
                on,
                json!({"thinking_level": "MINIMAL"}),
                json!({"reasoning_effort": "low"}),
            ),
            (
                "deepseek-flash",
                off,
                json!({}),
                json!({"thinking": {"type": "disabled"}}),
            ),
            ("house-model", on, json!({"effort": "any"}), json!({"effort": "any"})),
        ] {
            let provider = match model.split('-').next() {
                Some("claude") => Provider::Anthropic,
                Some("gemini") => Provider::Gemini,
                _ => Provider::OpenAi,
            };
            let settings = written.as_object().unwrap().clone();
            let config = ModelConfig {
                settings,
                ..ModelConfig::new("m", provider, model)
            };
            let sent = Settings::resolve(
                &config,
                &ModelOptions {
                    thinking,
                    ..ModelOptions::default()
                },
            );
            assert_eq!(
                Value::Object(sent.0),
                expected,
                "{model}, thinking: {thinking}, {written}"
            );
        }
    }
}
