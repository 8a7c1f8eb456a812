//! The `title` section.

use crate::ModelConfig;
use crate::error::Result;
use crate::models::read_model_name;
use crate::section::Section;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TitleConfig {
    pub enabled: bool,
    pub max_words: usize,
    pub max_chars: usize,
    /// The name of the model to use. `None` means the default model.
    pub model_name: Option<String>,
    /// A template with the placeholders `{max_words}`, `{user_msg}` and `{assistant_msg}`.
    pub prompt_template: Option<String>,
}

impl TitleConfig {
    pub(crate) fn read(section: &mut Section, models: &[ModelConfig]) -> Result<Self> {
        Ok(Self {
            enabled: section.flag("enabled")?.unwrap_or(true),
            max_words: section.integer("max_words", 1..=20)?.unwrap_or(6),
            max_chars: section.integer("max_chars", 10..=200)?.unwrap_or(60),
            model_name: read_model_name(section, models)?,
            prompt_template: section.text("prompt_template")?,
        })
    }
}
