//! The `summarization` section.

use serde_json::Value;

use crate::ModelConfig;
use crate::error::Result;
use crate::models::read_model_name;
use crate::section::Section;

#[derive(Debug, Clone, PartialEq)]
pub struct SummarizationConfig {
    pub mode: SummaryMode,
    /// The name of the model to use. `None` means the default model.
    pub model_name: Option<String>,
    /// Reaching any of these starts a summary. `None` means a default fraction of the model's context window.
    pub trigger: Option<Vec<ContextSize>>,
    /// How much of the most recent history is kept unsummarized.
    pub keep: ContextSize,
    /// How much of the older history the summary model reads; `None` means all that fits in its window.
    pub trim_tokens_to_summarize: Option<usize>,
    /// A template with the placeholder `{messages}`.
    pub summary_prompt: Option<String>,
}

/// When a history is summarized.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SummaryMode {
    Never,
    /// Only after the provider has refused a request as too long.
    OnOverflow,
    /// When a trigger is reached, and after an overflow.
    OnTrigger,
}

/// An amount of history.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ContextSize {
    Messages(usize),
    Tokens(usize),
    /// A fraction of the model's `context_window`.
    Fraction(f64),
}

impl SummarizationConfig {
    /// Returns the settings that apply when there is no `config.yaml`.
    pub(crate) fn without_config_file() -> Self {
        Self {
            mode: SummaryMode::OnTrigger,
            model_name: None,
            trigger: None,
            keep: ContextSize::Tokens(20_000),
            trim_tokens_to_summarize: None,
            summary_prompt: None,
        }
    }

    pub(crate) fn read(section: &mut Section, models: &[ModelConfig]) -> Result<Self> {
        let size = |section: &mut Section| ContextSize::read(section, models);
        let mode = match section.flag("enabled")? {
            Some(true) => SummaryMode::OnTrigger,
            Some(false) => SummaryMode::Never,
            None => SummaryMode::OnOverflow,
        };
        let trigger = match section.value("trigger") {
            None => None,
            Some(Value::Object(_)) => Some(vec![section.section("trigger", size)?]),
            Some(_) => Some(section.list("trigger", size)?),
        };
        // If `trigger` is set, the section is assumed to be written for DeerFlow, so `keep` and
        // `trim_tokens_to_summarize` get DeerFlow's defaults.
        let (default_keep, default_trim) = match trigger {
            Some(_) => (ContextSize::Messages(20), Some(4000)),
            None => (Self::without_config_file().keep, None),
        };
        let trim = section.integer("trim_tokens_to_summarize", 1..)?;
        Ok(Self {
            mode,
            model_name: read_model_name(section, models)?,
            trigger,
            keep: section.optional("keep", size)?.unwrap_or(default_keep),
            // A key that is present but empty means no limit, so only an absent key gets the default.
            trim_tokens_to_summarize: if section.has("trim_tokens_to_summarize") {
                trim
            } else {
                default_trim
            },
            summary_prompt: section.text("summary_prompt")?,
        })
    }
}

impl ContextSize {
    fn read(section: &mut Section, models: &[ModelConfig]) -> Result<Self> {
        let size = match section.required_text("type")?.as_str() {
            "messages" => section.integer("value", 1..)?.map(Self::Messages),
            "tokens" => section.integer("value", 1..)?.map(Self::Tokens),
            "fraction" => section.number("value", 0.01..=1.0)?.map(Self::Fraction),
            _ => return Err(section.error("type", "expected messages, tokens or fraction")),
        };
        if let Some(Self::Fraction(_)) = size
            && let Some(model) = models.iter().find(|model| model.context_window.is_none())
        {
            section.warn(
                "type",
                format!(
                    "a fraction needs a `context_window`, which the model `{}` lacks",
                    model.name
                ),
            );
        }
        size.ok_or_else(|| section.missing("value"))
    }
}
