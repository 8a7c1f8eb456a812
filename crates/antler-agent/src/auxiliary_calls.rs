//! Auxiliary calls: single questions to a model, with no tools and thinking off, for titles, summaries and memory.

use std::sync::Arc;

use antler_config::AppConfig;
use antler_graph::{Context, GraphError, RunEnv};
use antler_model::{ChatModel, ModelOptions, Models};
use antler_protocol::{Message, UsageEntry};

use crate::prompts::BYTES_PER_TOKEN;
use crate::usage::{CallerKind, usage_entry_for};

#[derive(Clone)]
pub(crate) struct AuxiliaryCalls {
    config: Arc<AppConfig>,
    models: Models,
}

impl AuxiliaryCalls {
    pub(crate) fn new(env: &RunEnv) -> Self {
        Self {
            config: env.config.clone(),
            models: env.models.clone(),
        }
    }

    /// For model calls that an API request makes directly, outside any run or job.
    pub(crate) fn outside_run(config: Arc<AppConfig>, models: Models) -> Self {
        Self { config, models }
    }

    /// Calls the named model, or the first configured one. Returns the reply, and the usage for the caller to record.
    pub(crate) async fn ask(
        &self,
        caller: CallerKind,
        model_name: Option<&str>,
        prompt: String,
    ) -> Result<(Message, UsageEntry), GraphError> {
        let estimated_input = prompt.len().div_ceil(BYTES_PER_TOKEN);
        let model = auxiliary_model(&self.config, &self.models, model_name)?;
        let reply = model.ask(prompt).await?;
        let usage_entry = usage_entry_for(&reply, model.name(), caller, &self.config, || estimated_input);
        Ok((reply, usage_entry))
    }

    /// Like [`Self::ask`], for a call that is part of a run. It is recorded in the run's usage and spans.
    pub(crate) async fn ask_in_run(
        &self,
        caller: CallerKind,
        model_name: Option<&str>,
        prompt: String,
        context: &Context,
    ) -> Result<Message, GraphError> {
        let estimated_input = prompt.len().div_ceil(BYTES_PER_TOKEN);
        let model = auxiliary_model(&self.config, &self.models, model_name)?;
        let reply = context.ask_model(&*model, caller.as_str(), prompt).await?;
        context.record_usage(usage_entry_for(&reply, model.name(), caller, &self.config, || {
            estimated_input
        }));
        Ok(reply)
    }
}

/// Returns the named model, or the first configured one, with thinking disabled.
pub(crate) fn auxiliary_model(
    config: &AppConfig,
    models: &Models,
    name: Option<&str>,
) -> Result<Arc<dyn ChatModel>, GraphError> {
    let model = config.model_or_default(name).ok_or_else(no_model)?;
    Ok(models.chat(model, &ModelOptions::default())?)
}

pub(crate) fn no_model() -> GraphError {
    GraphError::new("ConfigError", "no model is configured")
}
