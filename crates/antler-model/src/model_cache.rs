//! Caches the most recently built clients for remote models, because most runs ask for the same few models.

use std::collections::VecDeque;
use std::sync::Arc;

use antler_config::ModelConfig;
use parking_lot::Mutex;

use crate::{ChatModel, ModelError, ModelOptions};

/// Each combination of options makes a different model, and a run can choose its options, so the cache needs a limit.
const MAX_MODELS: usize = 32;
/// A client can send any text as the reasoning effort. A model whose effort is longer than this is not cached, which
/// bounds the cache's memory.
const MAX_EFFORT_BYTES: usize = 64;

/// Entries are compared by value, so a model whose configuration has changed is built again.
#[derive(Default)]
pub(crate) struct ModelCache(Mutex<VecDeque<Entry>>);

struct Entry {
    config: ModelConfig,
    options: ModelOptions,
    model: Arc<dyn ChatModel>,
}

impl ModelCache {
    /// Concurrent runs share the result of `build`, so it must not hold the state of any one run.
    pub(crate) fn get_or_build(
        &self,
        config: &ModelConfig,
        options: &ModelOptions,
        build: impl FnOnce() -> Result<Arc<dyn ChatModel>, ModelError>,
    ) -> Result<Arc<dyn ChatModel>, ModelError> {
        if options
            .reasoning_effort
            .as_ref()
            .is_some_and(|effort| effort.len() > MAX_EFFORT_BYTES)
        {
            return build();
        }
        let is_wanted = |entry: &&Entry| entry.options == *options && entry.config == *config;
        if let Some(entry) = self.0.lock().iter().find(is_wanted) {
            return Ok(entry.model.clone());
        }
        let model = build()?;
        let mut entries = self.0.lock();
        entries.push_front(Entry {
            config: config.clone(),
            options: options.clone(),
            model: model.clone(),
        });
        entries.truncate(MAX_MODELS);
        Ok(model)
    }
}

#[cfg(test)]
mod tests {
    use antler_config::{Provider, Secret};

    use super::*;
    use crate::Models;

    fn config(api_key: &str) -> ModelConfig {
        ModelConfig {
            api_key: Some(Secret::new(api_key)),
            ..ModelConfig::new("m", Provider::OpenAi, "m")
        }
    }

    fn with_effort(effort: impl ToString) -> ModelOptions {
        ModelOptions {
            reasoning_effort: Some(effort.to_string()),
            ..ModelOptions::default()
        }
    }

    #[test]
    fn a_model_is_reused_only_for_the_same_configuration_and_options() {
        let models = Models::new();
        let chat = |api_key, effort| models.chat(&config(api_key), &with_effort(effort)).unwrap();
        let first = chat("old-key", "low");

        assert!(!Arc::ptr_eq(&first, &chat("new-key", "low")));
        assert!(!Arc::ptr_eq(&first, &chat("old-key", "high")));
        assert!(Arc::ptr_eq(&first, &chat("old-key", "low")));
    }

    #[test]
    fn a_model_with_a_huge_option_is_not_kept() {
        let models = Models::new();

        let model = models.chat(&config("key"), &with_effort("x".repeat(1 << 20))).unwrap();

        assert_eq!(Arc::strong_count(&model), 1);
    }

    #[test]
    fn the_oldest_model_is_dropped_when_the_cache_is_full() {
        let models = Models::new();
        let chat = |number| models.chat(&config("key"), &with_effort(number)).unwrap();
        let oldest = Arc::downgrade(&chat(0));

        for number in 1..=MAX_MODELS {
            assert!(oldest.upgrade().is_some());
            chat(number);
        }

        assert!(oldest.upgrade().is_none());
    }
}
