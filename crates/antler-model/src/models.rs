//! Makes a [`ChatModel`] from its configuration.

use std::collections::HashMap;
use std::num::NonZeroU16;
use std::sync::Arc;

use antler_config::{ModelConfig, Provider};
use antler_net::Clients;
use antler_protocol::JsonObject;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::api_choice::{ResponsesOrChat, prefers_responses};
use crate::demo::Demo;
use crate::fallback::Fallback;
use crate::http::Secrets;
use crate::model_cache::ModelCache;
use crate::remote::{Remote, SharedState};
use crate::server_limits::ServerLimits;
use crate::settings::Settings;
use crate::tool_schema::SchemaCache;
use crate::traced::Traced;
use crate::wire::anthropic::Anthropic;
use crate::wire::chat_completions::ChatCompletions;
use crate::wire::gemini::Gemini;
use crate::wire::ollama::Ollama;
use crate::wire::responses::Responses;
use crate::{ChatModel, Embeddings, ModelError, catalog};

/// A factory for models that share one connection pool. It is cheap to create and to clone.
#[derive(Clone, Default)]
pub struct Models {
    clients: Arc<Clients>,
    cache: Arc<ModelCache>,
    schemas: Arc<SchemaCache>,
    concurrency_limits: Arc<Mutex<ConcurrencyLimits>>,
    server_limits: Arc<Mutex<LimitsByServer>>,
    python: Option<Arc<MakePythonModel>>,
}

/// A function that builds a model backed by a Python class.
type MakePythonModel = dyn Fn(&str, &ModelConfig, &ModelOptions) -> Arc<dyn ChatModel> + Send + Sync;

/// The semaphores that enforce `max_concurrent_requests`, by a model's name and limit.
type ConcurrencyLimits = HashMap<(String, NonZeroU16), Arc<Semaphore>>;
/// The limits learned from each server's errors, keyed by the provider's model id and the base URL.
type LimitsByServer = HashMap<(String, Option<String>), Arc<Mutex<ServerLimits>>>;

/// The model options that a run can set. A model ignores the options that it does not support.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelOptions {
    pub thinking: bool,
    pub reasoning_effort: Option<String>,
    /// Overrides of the configured settings: a custom agent's `temperature` and `max_tokens`.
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

    /// Sets the function that builds a model whose class has no built-in provider.
    #[must_use]
    pub fn with_python(self, make: Arc<MakePythonModel>) -> Self {
        let python = Some(make);
        Self { python, ..self }
    }

    /// Builds the chat model, together with its `fallbacks`. This does no I/O.
    pub fn chat(&self, config: &ModelConfig, options: &ModelOptions) -> Result<Arc<dyn ChatModel>, ModelError> {
        let build = |config: &ModelConfig| {
            let build_one = || self.without_fallbacks(config, options);
            let model = match config.provider {
                // A Python model is built anew, because its class may keep state.
                Provider::Python(_) => build_one(),
                _ => self.cache.get_or_build(config, options, build_one),
            };
            model.map_err(|error| error.map_message(|cause| format!("model `{}`: {cause}", config.name)))
        };
        let primary = build(config)?;
        if config.fallbacks.is_empty() {
            return Ok(primary);
        }
        let fallbacks = config.fallbacks.iter().map(build).collect::<Result<_, _>>()?;
        Ok(Arc::new(Fallback::new(primary, fallbacks)))
    }

    /// Builds an embedding model whose vectors have `dims` dimensions. This does no I/O.
    pub fn embeddings(&self, config: &ModelConfig, dims: usize) -> Result<Embeddings, ModelError> {
        Embeddings::new(config, dims, self.clients.clone())
    }

    /// Returns the names of the models that `config`'s provider serves, or an empty list if the provider cannot list
    /// them.
    pub async fn list(&self, config: &ModelConfig) -> Result<Vec<String>, ModelError> {
        let names = catalog::list_models(config, &self.clients).await;
        names.map_err(|error| error.map_message(|cause| Secrets::of(config).redact(cause)))
    }

    fn without_fallbacks(
        &self,
        config: &ModelConfig,
        options: &ModelOptions,
    ) -> Result<Arc<dyn ChatModel>, ModelError> {
        let thinking = options.thinks(config);
        let mut settings = Settings::resolve(config, options);
        let shared = self.shared_state(config, settings.take("max_concurrent_requests")?);
        Ok(match (&config.provider, config.use_responses_api) {
            (Provider::Demo, _) => Arc::new(Demo),
            (Provider::Python(class), _) => match &self.python {
                Some(make) => make(class, config, options),
                None => return Err(ModelError::misconfigured(format!("`{class}` needs Python"))),
            },
            (Provider::Anthropic, _) => traced(config, Remote::<Anthropic>::new(config, thinking, settings, shared)?),
            (Provider::Gemini, _) => traced(config, Remote::<Gemini>::new(config, thinking, settings, shared)?),
            (Provider::Ollama, _) => traced(config, Remote::<Ollama>::new(config, thinking, settings, shared)?),
            (_, Some(true)) => traced(config, Remote::<Responses>::new(config, thinking, settings, shared)?),
            (_, None) if prefers_responses(config) => {
                let server_limits = shared.server_limits.clone();
                let responses = Remote::<Responses>::new(config, thinking, settings.clone(), shared.clone())?;
                let chat = Remote::<ChatCompletions>::new(config, thinking, settings, shared)?;
                traced(
                    config,
                    ResponsesOrChat {
                        responses,
                        chat,
                        server_limits,
                    },
                )
            }
            _ => traced(
                config,
                Remote::<ChatCompletions>::new(config, thinking, settings, shared)?,
            ),
        })
    }

    fn shared_state(&self, config: &ModelConfig, max_concurrent_requests: Option<NonZeroU16>) -> SharedState {
        let semaphore = |limit: NonZeroU16| {
            let new = || Arc::new(Semaphore::new(limit.get().into()));
            self.concurrency_limits
                .lock()
                .entry((config.name.clone(), limit))
                .or_insert_with(new)
                .clone()
        };
        let server = (config.model.clone(), config.base_url.clone());
        SharedState {
            clients: self.clients.clone(),
            schemas: self.schemas.clone(),
            server_limits: self.server_limits.lock().entry(server).or_default().clone(),
            concurrency_limit: max_concurrent_requests.map(semaphore),
        }
    }
}

fn traced(config: &ModelConfig, model: impl ChatModel + 'static) -> Arc<dyn ChatModel> {
    // These are OpenTelemetry's names for the providers.
    let vendor = match config.provider {
        Provider::Anthropic => "anthropic",
        Provider::Gemini => "gcp.gemini",
        Provider::Ollama => "ollama",
        Provider::AzureOpenAi => "azure.ai.openai",
        Provider::DeepSeek | Provider::PatchedDeepSeek => "deepseek",
        _ => "openai",
    };
    Arc::new(Traced {
        inner: model,
        vendor,
        model: config.model.clone(),
    })
}
