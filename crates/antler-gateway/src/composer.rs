//! Help with writing the next message: follow-up questions, and rewriting a draft.

use antler_agent::{polish_draft, suggest_questions};
use antler_config::SuggestionsConfig;
use antler_protocol::Content;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::{Gateway, GatewayError};

#[derive(Serialize, ToSchema)]
pub struct SuggestionSettings {
    pub enabled: bool,
    pub max_suggestions: usize,
}

#[derive(Deserialize, ToSchema)]
pub struct PolishRequest {
    pub text: String,
    /// The language of the user's interface, such as `zh-CN`.
    #[serde(default)]
    pub locale: String,
}

#[derive(Serialize, ToSchema)]
pub struct PolishedDraft {
    pub rewritten_text: String,
    pub changed: bool,
}

impl Gateway {
    pub fn suggestion_settings(&self) -> SuggestionSettings {
        SuggestionSettings {
            enabled: self.config.suggestions.enabled,
            max_suggestions: self.config.suggestions.max_suggestions,
        }
    }

    /// Suggests questions that the user might ask next. `conversation` is a list of (role, content) pairs.
    pub async fn suggest(
        &self,
        conversation: &[(String, Content)],
        count: Option<usize>,
        model_name: Option<&str>,
    ) -> Result<Vec<String>> {
        let count = count.unwrap_or(self.config.suggestions.max_suggestions);
        let max_count = SuggestionsConfig::MAX_COUNT;
        if !(1..=max_count).contains(&count) {
            return Err(GatewayError::Invalid(format!("n: must be from 1 to {max_count}")));
        }
        if !self.config.suggestions.enabled {
            return Ok(Vec::new());
        }
        let quotas = self.runtime.quotas();
        quotas.check_spending().await?;
        let (questions, usage) =
            suggest_questions(self.config.clone(), &self.services, model_name, conversation, count).await;
        if let Some(usage) = usage {
            quotas.add_spending(usage).await?;
        }
        Ok(questions)
    }

    pub async fn polish(&self, request: PolishRequest) -> Result<PolishedDraft> {
        let settings = &self.config.input_polish;
        if !settings.enabled {
            return Err(GatewayError::Disabled("input_polish"));
        }
        let draft = request.text.trim();
        if !(1..=settings.max_chars).contains(&draft.chars().count()) {
            return Err(GatewayError::DraftLength(settings.max_chars));
        }
        let quotas = self.runtime.quotas();
        quotas.check_spending().await?;
        let (rewritten_text, usage) = polish_draft(self.config.clone(), &self.services, draft, &request.locale)
            .await
            .map_err(|error| GatewayError::ModelFailed(error.to_string()))?;
        quotas.add_spending(usage).await?;
        if rewritten_text.is_empty() {
            return Err(GatewayError::ModelFailed("its reply was empty".to_owned()));
        }
        Ok(PolishedDraft {
            changed: rewritten_text != draft,
            rewritten_text,
        })
    }
}
