//! The `suggestions` and `input_polish` sections: model calls that help a user to write the next message.

use crate::ModelConfig;
use crate::error::Result;
use crate::models::read_model_name;
use crate::section::Section;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SuggestionsConfig {
    pub enabled: bool,
    /// How many follow-up questions a client gets if it does not ask for a specific number.
    pub max_suggestions: usize,
}

impl SuggestionsConfig {
    /// The maximum number of questions that the configuration or a client may ask for.
    pub const MAX_COUNT: usize = 5;

    pub(crate) fn read(section: &mut Section) -> Result<Self> {
        Ok(Self {
            enabled: section.flag("enabled")?.unwrap_or(true),
            max_suggestions: section.integer("max_suggestions", 1..=Self::MAX_COUNT)?.unwrap_or(3),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputPolishConfig {
    pub enabled: bool,
    /// The maximum length of a draft that can be rewritten.
    pub max_chars: usize,
    /// The name of the model to use. `None` means the default model.
    pub model_name: Option<String>,
}

impl InputPolishConfig {
    pub(crate) fn read(section: &mut Section, models: &[ModelConfig]) -> Result<Self> {
        Ok(Self {
            enabled: section.flag("enabled")?.unwrap_or(true),
            max_chars: section.integer("max_chars", 1..)?.unwrap_or(4000),
            model_name: read_model_name(section, models)?,
        })
    }
}
