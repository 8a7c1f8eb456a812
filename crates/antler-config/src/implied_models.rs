//! The models that are used when there is no `models` section.

use crate::error::Result;
use crate::{Environment, ModelConfig, Provider};

/// The providers that can be configured by environment variables alone. Each entry is the provider, the variable that
/// selects its model, and the default model.
const ENV_PROVIDERS: [(Provider, &str, &str); 5] = [
    (Provider::OpenAi, "OPENAI_MODEL", "gpt-6.2-sol"),
    (Provider::Anthropic, "ANTHROPIC_MODEL", "claude-sonnet-5-6"),
    (Provider::Gemini, "GOOGLE_MODEL", "gemini-flash-latest"),
    (Provider::DeepSeek, "DEEPSEEK_MODEL", "deepseek-flash"),
    (Provider::AzureOpenAi, "AZURE_OPENAI_MODEL", "gpt-6.2-sol"),
];

impl Provider {
    /// The model that is used when only this provider's key is set.
    pub fn default_model(&self) -> Option<&'static str> {
        ENV_PROVIDERS
            .into_iter()
            .find(|(provider, ..)| provider == self)
            .map(|(.., model)| model)
    }
}

/// Returns the models that environment variables configure, or the demo model if there are none.
pub(crate) fn implied_models(env: &Environment) -> Result<Vec<ModelConfig>> {
    let mut models: Vec<ModelConfig> = Vec::new();
    for (provider, model_variable, default_model) in ENV_PROVIDERS {
        let name = env.get(model_variable).unwrap_or(default_model);
        let Some(mut model) = from_variables(provider, name, env)? else {
            continue;
        };
        if models.iter().any(|earlier| earlier.name == model.name) {
            model.name = format!("{name}-{}", models.len() + 1);
        }
        models.push(model);
    }
    if models.is_empty() {
        models.push(demo());
    }
    Ok(models)
}

fn from_variables(provider: Provider, name: &str, env: &Environment) -> Result<Option<ModelConfig>> {
    let api_key = provider.key_from(env);
    // Only the OpenAI provider may lack a key, because a local OpenAI-compatible server needs none.
    if api_key.is_none() && provider != Provider::OpenAi {
        return Ok(None);
    }
    let base_url = provider.base_url_from(env)?;
    let can_use_default_url = api_key.is_some() && provider.default_base_url().is_some();
    if base_url.is_none() && !can_use_default_url {
        return Ok(None);
    }
    let is_vendor_with_vision = base_url.is_none() && matches!(provider, Provider::Anthropic | Provider::Gemini);
    let mut model = ModelConfig {
        api_key,
        base_url,
        display_name: Some(name.to_owned()),
        ..ModelConfig::new(name, provider, name)
    };
    // A Claude or Gemini model that is newer than the model table is assumed to accept images, as all earlier ones do.
    model.supports_vision |= is_vendor_with_vision && model.profile.is_none();
    Ok(Some(model))
}

fn demo() -> ModelConfig {
    ModelConfig {
        display_name: Some("Demo".to_owned()),
        description: Some("Not a language model: it shows Antler working until you configure one".to_owned()),
        ..ModelConfig::new("demo", Provider::Demo, "demo")
    }
}
