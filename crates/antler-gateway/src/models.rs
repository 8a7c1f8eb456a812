//! The configured models, without their API keys and URLs.

use antler_config::ModelConfig;
use serde::Serialize;
use utoipa::ToSchema;

use crate::Gateway;

#[derive(Serialize, ToSchema)]
pub struct ModelList {
    pub models: Vec<ModelInfo>,
    token_usage: TokenCounter,
}

/// Tells DeerFlow's web app to show its token counter. Antler always counts tokens.
#[derive(Serialize, ToSchema)]
struct TokenCounter {
    enabled: bool,
}

#[derive(Serialize, ToSchema)]
pub struct ModelInfo {
    pub name: String,
    /// The provider's name for the model.
    pub model: String,
    pub display_name: Option<String>,
    pub description: Option<String>,
    pub supports_thinking: bool,
    pub supports_reasoning_effort: bool,
}

impl Gateway {
    pub fn models(&self) -> ModelList {
        ModelList {
            models: self.config.models.iter().map(ModelInfo::new).collect(),
            token_usage: TokenCounter { enabled: true },
        }
    }

    pub fn model(&self, name: &str) -> Option<ModelInfo> {
        self.config.model(name).map(ModelInfo::new)
    }
}

impl ModelInfo {
    fn new(model: &ModelConfig) -> Self {
        Self {
            name: model.name.clone(),
            model: model.model.clone(),
            display_name: model.display_name.clone(),
            description: model.description.clone(),
            supports_thinking: model.supports_thinking,
            supports_reasoning_effort: model.supports_reasoning_effort,
        }
    }
}
