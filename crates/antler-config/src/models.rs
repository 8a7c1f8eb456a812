//! The `models` section.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde_json::{Map, Value};

use crate::address::base_url;
use crate::error::Result;
use crate::implied_models::implied_models;
use crate::section::Section;
use crate::{Environment, ModelProfile, Provider, Secret};

const API_KEY_ALIASES: &[&str] = &[
    "api_key",
    "openai_api_key",
    "anthropic_api_key",
    "google_api_key",
    "gemini_api_key",
];
const BASE_URL_ALIASES: &[&str] = &[
    "base_url",
    "api_base",
    "openai_api_base",
    "anthropic_api_url",
    "azure_endpoint",
];
const TIMEOUT_ALIASES: &[&str] = &["timeout", "request_timeout", "default_request_timeout"];
/// Options of LangChain's Python clients, which a provider would refuse.
const CLIENT_OPTIONS: &[&str] = &[
    "output_version",
    "streaming",
    "disable_streaming",
    "stream_chunk_timeout",
];
/// The keys that describe a model to Antler, and so are not passed to a Python class.
const DESCRIPTIVE_KEYS: &[&str] = &[
    "display_name",
    "description",
    "supports_thinking",
    "supports_reasoning_effort",
    "supports_vision",
    "when_thinking_enabled",
    "when_thinking_disabled",
    "thinking",
    "context_window",
    "pricing",
];
/// Well-known request settings. This list is used only to detect misspellings, and other settings are passed on too.
const COMMON_SETTINGS: &[&str] = &["top_k", "reasoning_effort", "extra_body", "model_kwargs"];
/// What Anthropic and OpenAI charge for writing to the prompt cache, as a multiple of the input price.
const CACHE_WRITE_PRICE_FACTOR: f64 = 1.25;

#[derive(Debug, Clone, PartialEq)]
pub struct ModelConfig {
    /// The name by which runs and agents select this model.
    pub name: String,
    pub provider: Provider,
    /// The model's id in the provider's API.
    pub model: String,
    pub display_name: Option<String>,
    pub description: Option<String>,
    /// The model table's row for [`Self::model`], which supplies the defaults of the capabilities below.
    pub profile: Option<&'static ModelProfile>,

    /// The value of `api_key` or one of its aliases, or else of [`Provider::key_variable`].
    pub api_key: Option<Secret>,
    /// A Microsoft Entra token, which Azure takes instead of a key.
    pub azure_ad_token: Option<Secret>,
    /// The value of `base_url` or one of its aliases, without a trailing slash. If this is `None`,
    /// [`Provider::default_base_url`] applies.
    pub base_url: Option<String>,
    /// How long the provider may send nothing before a request times out.
    pub timeout: Option<Duration>,
    pub max_retries: Option<u32>,
    pub default_headers: BTreeMap<String, Secret>,
    /// Whether to ask for token usage in a stream.
    pub stream_usage: Option<bool>,
    /// `true` forces OpenAI's Responses API, and `false` its chat completions API. If this is absent, the model's name
    /// decides.
    pub use_responses_api: Option<bool>,

    pub supports_thinking: bool,
    /// Whether thinking is on for a run that does not set `thinking_enabled`.
    pub thinks_by_default: bool,
    pub supports_reasoning_effort: bool,
    pub supports_vision: bool,
    /// Request settings that override [`Self::settings`] when thinking is on, as written.
    pub when_thinking_enabled: Option<Map<String, Value>>,
    pub when_thinking_disabled: Option<Map<String, Value>>,
    /// A shortcut for `when_thinking_enabled.thinking`, not yet merged into it.
    pub thinking: Option<Map<String, Value>>,
    /// The maximum number of input tokens.
    pub context_window: Option<u64>,
    pub pricing: Option<Pricing>,
    /// The models to try, in order, when this one fails. They have no fallbacks of their own.
    pub fallbacks: Vec<ModelConfig>,

    /// Every other key, as written: `temperature`, `max_tokens`, `reasoning_effort`, `extra_body`, `model_kwargs`…
    pub settings: Map<String, Value>,
    /// The constructor arguments of a [`Provider::Python`] class, as JSON.
    pub python_arguments: Option<Secret>,
}

/// Prices per million tokens.
#[derive(Debug, Clone, PartialEq)]
pub struct Pricing {
    pub currency: String,
    pub input_per_million: f64,
    pub output_per_million: f64,
    pub input_cache_hit_per_million: f64,
    pub input_cache_write_per_million: f64,
}

impl ModelConfig {
    /// A model with no settings, and with the capabilities that the model table lists for it.
    pub fn new(name: impl Into<String>, provider: Provider, model: impl Into<String>) -> Self {
        let model = model.into();
        let profile = ModelProfile::of(&model);
        let efforts = profile.and_then(|profile| profile.efforts.as_ref());
        Self {
            name: name.into(),
            provider,
            model,
            display_name: None,
            description: None,
            profile,
            api_key: None,
            azure_ad_token: None,
            base_url: None,
            timeout: None,
            max_retries: None,
            default_headers: BTreeMap::new(),
            stream_usage: None,
            use_responses_api: None,
            supports_thinking: profile.is_some_and(|profile| profile.reasons),
            thinks_by_default: profile.is_some_and(|profile| profile.thinks_by_default),
            supports_reasoning_effort: efforts.is_some_and(|efforts| !efforts.is_empty()),
            supports_vision: profile.is_some_and(|profile| profile.vision),
            when_thinking_enabled: None,
            when_thinking_disabled: None,
            thinking: None,
            context_window: profile.map(|profile| profile.context_window),
            pricing: None,
            fallbacks: Vec::new(),
            settings: Map::new(),
            python_arguments: None,
        }
    }

    /// Returns a warning if the vendor has shut the model down. It is not an error, because a gateway may still serve a
    /// model under that name.
    pub fn shutdown_warning(&self) -> Option<String> {
        let date = self.profile?.shut_down_on()?;
        Some(format!(
            "the model `{}` was shut down by its vendor on {date}; choose a newer one",
            self.model
        ))
    }

    fn read(section: &mut Section, env: &Environment) -> Result<Self> {
        let name = section.required_text("name")?;
        let provider = Provider::from_class(&section.required_text("use")?);
        let python_arguments = if matches!(provider, Provider::Python(_)) {
            let mut arguments = section.unread_json();
            arguments.retain(|key, _| !DESCRIPTIVE_KEYS.contains(&key.as_str()));
            Some(Secret::new(Value::Object(arguments).to_string()))
        } else {
            None
        };
        section.ignore(CLIENT_OPTIONS);
        let defaults = Self::new(name, provider, section.required_text("model")?);
        let timeout_name = section.alias(TIMEOUT_ALIASES);
        let supports_thinking = section.flag("supports_thinking")?;
        Ok(Self {
            display_name: section.text("display_name")?,
            description: section.text("description")?,
            api_key: read_api_key(section, &defaults.provider, env)?,
            azure_ad_token: read_azure_ad_token(section, &defaults.provider, env)?,
            base_url: read_base_url(section, &defaults.provider, env)?,
            timeout: section.seconds(timeout_name)?,
            max_retries: section.integer("max_retries", 0..=100)?,
            default_headers: section.secrets("default_headers")?,
            stream_usage: section.flag("stream_usage")?,
            use_responses_api: section.flag("use_responses_api")?,
            supports_thinking: supports_thinking.unwrap_or(defaults.supports_thinking),
            // An explicit `supports_thinking` also decides whether thinking is on by default.
            thinks_by_default: supports_thinking.unwrap_or(defaults.thinks_by_default),
            supports_reasoning_effort: (section.flag("supports_reasoning_effort")?)
                .unwrap_or(defaults.supports_reasoning_effort),
            supports_vision: section.flag("supports_vision")?.unwrap_or(defaults.supports_vision),
            when_thinking_enabled: section.json("when_thinking_enabled")?,
            when_thinking_disabled: section.json("when_thinking_disabled")?,
            thinking: section.json("thinking")?,
            context_window: section.integer("context_window", 1..)?.or(defaults.context_window),
            pricing: section.optional("pricing", Pricing::read)?,
            settings: read_settings(section)?,
            python_arguments,
            ..defaults
        })
    }
}

impl Pricing {
    fn read(section: &mut Section) -> Result<Self> {
        let input = section.number("input_per_million", 0.0..)?.unwrap_or(0.0);
        let cache_hit = section.number("input_cache_hit_per_million", 0.0..)?;
        let cache_write = section.number("input_cache_write_per_million", 0.0..)?;
        Ok(Self {
            currency: section.text("currency")?.unwrap_or_else(|| "USD".to_owned()),
            input_per_million: input,
            output_per_million: section.number("output_per_million", 0.0..)?.unwrap_or(0.0),
            input_cache_hit_per_million: cache_hit.unwrap_or(input),
            input_cache_write_per_million: cache_write.unwrap_or(input * CACHE_WRITE_PRICE_FACTOR),
        })
    }
}

/// Reads the `models` section. If it is empty, the models come from environment variables, or else the demo model is
/// used.
pub(crate) fn read_models(root: &mut Section, env: &Environment) -> Result<Vec<ModelConfig>> {
    let mut names = HashSet::new();
    let listed = root.list("models", |section| {
        let fallbacks = section.texts("fallbacks")?.unwrap_or_default();
        let model = ModelConfig::read(section, env)?;
        if !names.insert(model.name.clone()) {
            return Err(section.error("name", format!("an earlier model is also named `{}`", model.name)));
        }
        Ok((model, fallbacks))
    })?;
    if listed.is_empty() {
        return implied_models(env);
    }
    let with_fallbacks = listed.iter().enumerate().map(|(index, (model, fallbacks))| {
        let find_model = |name: &String| match listed.iter().find(|(other, _)| other.name == *name) {
            Some((other, _)) => Ok(other.clone()),
            None => Err(root.error(
                &format!("models[{index}].fallbacks"),
                format!("no model is named `{name}`"),
            )),
        };
        let fallbacks = fallbacks
            .iter()
            .filter(|name| **name != model.name)
            .map(find_model)
            .collect::<Result<_>>()?;
        Ok(ModelConfig {
            fallbacks,
            ..model.clone()
        })
    });
    with_fallbacks.collect()
}

/// Reads a section's `model_name`. A name that matches no configured model is ignored, with a warning.
pub(crate) fn read_model_name(section: &mut Section, models: &[ModelConfig]) -> Result<Option<String>> {
    let Some(name) = section.text("model_name")? else {
        return Ok(None);
    };
    if models.iter().any(|model| model.name == name) {
        return Ok(Some(name));
    }
    section.warn(
        "model_name",
        format!("no model is named `{name}`; the first one is used"),
    );
    Ok(None)
}

/// Collects all unread keys as request settings. `temperature`, `top_p` and `max_tokens` are validated, and may be
/// written as strings, such as `"0.7"`.
fn read_settings(section: &mut Section) -> Result<Map<String, Value>> {
    let numbers = [
        ("temperature", section.number("temperature", 0.0..)?.into()),
        ("top_p", section.number("top_p", 0.0..=1.0)?.into()),
        ("max_tokens", section.integer::<i64>("max_tokens", ..)?.into()),
    ];
    section.suggest(COMMON_SETTINGS);
    let settings = numbers
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .chain(section.unread_json());
    Ok(settings.filter(|(_, value)| !value.is_null()).collect())
}

fn read_api_key(section: &mut Section, provider: &Provider, env: &Environment) -> Result<Option<Secret>> {
    let name = section.alias(API_KEY_ALIASES);
    Ok(match section.text(name)? {
        Some(key) if key.trim().is_empty() => None,
        Some(key) => Some(Secret::new(key.trim())),
        None => provider.key_from(env),
    })
}

fn read_azure_ad_token(section: &mut Section, provider: &Provider, env: &Environment) -> Result<Option<Secret>> {
    if *provider != Provider::AzureOpenAi {
        return Ok(None);
    }
    // An API key, whether from the entry or the environment, takes precedence over a token from the environment.
    let has_key = API_KEY_ALIASES.iter().any(|name| section.has(name)) || provider.key_from(env).is_some();
    let from_env = if has_key {
        None
    } else {
        env.get("AZURE_OPENAI_AD_TOKEN")
    };
    Ok(section
        .text("azure_ad_token")?
        .as_deref()
        .map(str::trim)
        .or(from_env)
        .map(Secret::new))
}

fn read_base_url(section: &mut Section, provider: &Provider, env: &Environment) -> Result<Option<String>> {
    let name = section.alias(BASE_URL_ALIASES);
    if let Some(url) = section.text(name)? {
        return base_url(&url).map(Some).map_err(|message| section.error(name, message));
    }
    let url = provider.base_url_from(env)?;
    if url.is_none() && provider.default_base_url().is_none() && !matches!(provider, Provider::Python(_)) {
        return Err(section.missing(name));
    }
    Ok(url)
}
