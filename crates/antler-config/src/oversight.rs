//! The sections that limit what an agent does: `approval`, `token_budget` and `tool_output`.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::section::Section;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApprovalConfig {
    /// The tools that need the user's approval. A name that ends in `*` matches every tool with that prefix.
    pub tools: Vec<String>,
}

impl ApprovalConfig {
    pub(crate) fn read(section: &mut Section) -> Result<Self> {
        Ok(Self {
            tools: section.texts("tools")?.unwrap_or_default(),
        })
    }
}

/// The limits on the tokens and the cost of one run. If the section is disabled, there are none.
#[derive(Debug, Clone, PartialEq)]
pub struct BudgetConfig {
    pub max_tokens: Option<u64>,
    pub max_input_tokens: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    /// The fraction of a limit at which the model is told to finish its work.
    pub warn_threshold: f64,
    /// The fraction of a limit at which the run is stopped.
    pub hard_stop_threshold: f64,
}

impl BudgetConfig {
    pub(crate) fn read(section: &mut Section) -> Result<Self> {
        let enabled = section.flag("enabled")?;
        let mut config = Self {
            max_tokens: section.integer("max_tokens", 1..)?.or(Some(200_000)),
            max_input_tokens: section.integer("max_input_tokens", 1..)?,
            max_output_tokens: section.integer("max_output_tokens", 1..)?,
            max_cost: section.number("max_cost", 0.0..)?,
            warn_threshold: section.number("warn_threshold", 0.0..=1.0)?.unwrap_or(0.8),
            hard_stop_threshold: section.number("hard_stop_threshold", 0.0..=1.0)?.unwrap_or(1.0),
        };
        if enabled != Some(true) {
            config.max_tokens = None;
            config.max_input_tokens = None;
            config.max_output_tokens = None;
            config.max_cost = None;
        }
        let limits = ["max_tokens", "max_input_tokens", "max_output_tokens", "max_cost"];
        if enabled.is_none()
            && let Some(limit) = limits.into_iter().find(|name| section.has(name))
        {
            section.warn(limit, "has no effect without `enabled: true`");
        }
        Ok(config)
    }
}

/// The rules for saving a long tool result to a file. Sizes are in characters, and 0 means no limit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolOutputConfig {
    pub enabled: bool,
    pub externalize_min_chars: usize,
    pub preview_head_chars: usize,
    pub preview_tail_chars: usize,
    /// The length that a result is cut to if it cannot be saved to a file.
    pub fallback_max_chars: usize,
    pub exempt_tools: Vec<String>,
    /// Overrides of `externalize_min_chars`, by tool name.
    pub tool_overrides: BTreeMap<String, usize>,
}

impl ToolOutputConfig {
    pub(crate) fn read(section: &mut Section) -> Result<Self> {
        section.ignore(&["fallback_head_chars", "fallback_tail_chars", "storage_subdir"]);
        Ok(Self {
            enabled: section.flag("enabled")?.unwrap_or(true),
            externalize_min_chars: section.integer("externalize_min_chars", 0..)?.unwrap_or(12_000),
            preview_head_chars: section.integer("preview_head_chars", 0..)?.unwrap_or(2_000),
            preview_tail_chars: section.integer("preview_tail_chars", 0..)?.unwrap_or(1_000),
            fallback_max_chars: section.integer("fallback_max_chars", 0..)?.unwrap_or(30_000),
            exempt_tools: section.texts("exempt_tools")?.unwrap_or_default(),
            tool_overrides: section.map("tool_overrides", |overrides, name| overrides.integer(name, 0..))?,
        })
    }
}
