//! Makes a [`ChatModel`] from its configuration.

use std::collections::HashMap;
use std::num::NonZeroU16;
use std::sync::Arc;

use antler_config::{ModelConfig, Provider};
use antler_net::Clients;
use antler_protocol::JsonObject;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::demo::Demo;
use crate::fallback::Fallback;
use crate::remote::Remote;
use crate::settings::Settings;
use crate::traced::Traced;
use crate::wire::{self, Wire};
use crate::{ChatModel, Embeddings, ModelError};

/// Makes models that share one pool of connections. Cheap to make and to clone.
#[derive(Clone, Default)]
pub struct Models {
    clients: Arc<Clients>,
    concurrency_limits: Arc<Mutex<ConcurrencyLimits>>,
}

/// What enforces `max_concurrent_requests`, by a model's name and limit.
type ConcurrencyLimits = HashMap<(String, NonZeroU16), Arc<Semaphore>>;

/// What a run chooses about its model. A model ignores the choices that it does not support.
#[derive(Clone, Debug, Default)]
pub struct ModelOptions {
    pub thinking: bool,
    pub reasoning_effort: Option<String>,
    /// Laid over the configured settings: a custom agent's `temperature` and `max_tokens`.
    pub settings: JsonObject,
}

impl ModelOptions {
    pub(crate) fn thinks(&self, config: &ModelConfig) -> bool {
        self.thinking && config.supports_thinking
    }
}

impl Models {
    pub fn new() -> Self {
        Self::default()
    }

    /// The model, backed by its `fallbacks`. Does no I/O.
    pub fn chat(&self, config: &ModelConfig, options: &ModelOptions) -> Result<Arc<dyn ChatModel>, ModelError> {
        let first = self.single(config, options)?;
        if config.fallbacks.is_empty() {
            return Ok(first);
        }
        let others = config.fallbacks.iter().map(|other| self.single(other, options)).collect::<Result<_, _>>()?;
        Ok(Arc::new(Fallback::new(first, others)))
    }

    /// A model that embeds texts as vectors of `dims` numbers. Does no I/O.
    pub fn embeddings(&self, config: &ModelConfig, dims: usize) -> Result<Embeddings, ModelError> {
        Embeddings::new(config, dims, self.clients.clone())
    }

    fn single(&self, config: &ModelConfig, options: &ModelOptions) -> Result<Arc<dyn ChatModel>, ModelError> {
        let model = match &config.provider {
            Provider::Anthropic => self.remote::<wire::anthropic::Anthropic>("anthropic", config, options),
            Provider::Gemini => self.remote::<wire::gemini::Gemini>("gcp.gemini", config, options),
            Provider::Ollama => self.remote::<wire::ollama::Ollama>("ollama", config, options),
            Provider::AzureOpenAi => {
                self.remote::<wire::chat_completions::ChatCompletions>("azure.ai.openai", config, options)
            }
            Provider::DeepSeek | Provider::PatchedDeepSeek => {
                self.remote::<wire::chat_completions::ChatCompletions>("deepseek", config, options)
            }
            Provider::Demo => return Ok(Arc::new(Demo)),
            Provider::Unsupported(class) => {
                Err(ModelError::misconfigured(format!("`{class}` is Python code that Antler cannot run")))
            }
            _ => self.remote::<wire::chat_completions::ChatCompletions>("openai", config, options),
        };
        model.map_err(|error| error.map_message(|cause| format!("model `{}`: {cause}", config.name)))
    }

    /// `vendor` is what traces call the provider.
    fn remote<W: Wire>(
        &self,
        vendor: &'static str,
        config: &ModelConfig,
        options: &ModelOptions,
    ) -> Result<Arc<dyn ChatModel>, ModelError> {
        let mut settings = Settings::resolve(config, options);
        let concurrency_limit =
            settings.take("max_concurrent_requests")?.map(|limit| self.concurrency_limit(&config.name, limit));
        let remote =
            Remote::<W>::new(config, options.thinks(config), settings, self.clients.clone(), concurrency_limit)?;
        Ok(Arc::new(Traced { inner: remote, vendor, model: config.model.clone() }))
    }

    fn concurrency_limit(&self, name: &str, limit: NonZeroU16) -> Arc<Semaphore> {
        let new = || Arc::new(Semaphore::new(limit.get().into()));
        self.concurrency_limits.lock().entry((name.to_owned(), limit)).or_insert_with(new).clone()
    }
}
