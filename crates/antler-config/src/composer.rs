//! The `suggestions` and `input_polish` sections: model calls that help a user to write the next message.

use crate::ModelConfig;
use crate::error::Result;
use crate::models::read_model_name;
use crate::section::Section;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SuggestionsConfig {
    pub enabled: bool,
    /// How many follow-up questions a client gets if it names no number.
    pub max_suggestions: usize,
}

impl SuggestionsConfig {
    /// The most questions that the configuration or a client may ask for.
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
    /// The length of the longest draft that is rewritten.
    pub max_chars: usize,
    /// One of the configured models; `None` means the first.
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
