//! The capabilities and limits of the vendors' models, by model name. `make model-table` updates the data.

use std::collections::HashMap;
use std::sync::LazyLock;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../data/models.json")).expect("a unit test parses the model table")
});

#[derive(Deserialize)]
struct Table {
    models: HashMap<String, ModelProfile>,
}

/// One row of the model table.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelProfile {
    pub vendor: Vendor,
    pub vision: bool,
    pub pdf: bool,
    /// Whether the model can reason before it answers.
    pub reasons: bool,
    /// Whether the model reasons when a request has no reasoning settings.
    pub thinks_by_default: bool,
    /// The values of `thinking.type` that the model accepts. The list is empty if its API has no `thinking` setting.
    pub thinking_types: Vec<ThinkingType>,
    /// The reasoning efforts that the model accepts, lowest first, or `None` if they are not known.
    pub efforts: Option<Vec<Effort>>,
    /// Whether the model ever accepts `temperature`, `top_p` and `top_k`.
    pub sampling: bool,
    /// Whether the model is available only through OpenAI's Responses API.
    pub responses_only: bool,
    /// The maximum number of input tokens.
    pub context_window: u64,
    pub max_output_tokens: Option<u64>,
    /// The date on which the vendor shuts the model down.
    pub shutdown_date: Option<Date>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    OpenAi,
    Anthropic,
    Gemini,
    DeepSeek,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThinkingType {
    Adaptive,
    Enabled,
    BetweenTools,
    Disabled,
}

/// How hard a model reasons, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

impl ModelProfile {
    /// Looks up `model` in the table. A dated snapshot that is not listed is looked up again without its date.
    pub fn of(model: &str) -> Option<&'static Self> {
        let name = model.strip_prefix("models/").unwrap_or(model);
        TABLE
            .models
            .get(name)
            .or_else(|| TABLE.models.get(without_snapshot_date(name)?))
    }

    /// The shutdown date, if it has passed.
    pub fn shut_down_on(&self) -> Option<Date> {
        let today = jiff::ZonedDateTime::now().date();
        self.shutdown_date.filter(|date| *date <= today)
    }

    /// The accepted effort that is closest to `wanted`, or `None` if the model accepts no effort at all.
    pub fn nearest_effort(&self, wanted: Effort) -> Option<Effort> {
        let Some(efforts) = &self.efforts else {
            return Some(wanted);
        };
        efforts
            .iter()
            .copied()
            .min_by_key(|effort| (*effort as u8).abs_diff(wanted as u8))
    }
}

/// Strips `-2026-03-17` or `-20260317`.
fn without_snapshot_date(name: &str) -> Option<&str> {
    let (alias, date) = name.rsplit_once("-20")?;
    format!("20{date}").parse::<Date>().is_ok().then_some(alias)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_found_by_its_alias_or_snapshot_but_not_by_a_lookalike() {
        for (name, window) in [
            ("gpt-5.4", Some(1_050_000)),
            ("gpt-5.4-2026-03-05", Some(1_050_000)),
            ("claude-sonnet-5-6-20261221", Some(1_000_000)),
            ("models/gemini-flash-latest", Some(1_048_576)),
            ("gpt-5.4-finetuned", None),
            ("gpt-5.4-2048", None),
            ("openai/gpt-5.4", None),
        ] {
            assert_eq!(
                ModelProfile::of(name).map(|profile| profile.context_window),
                window,
                "{name}"
            );
        }
    }

    #[test]
    fn an_effort_becomes_the_nearest_accepted_one() {
        for (name, wanted, expected) in [
            ("gpt-5.1", Effort::Minimal, Some(Effort::None)),
            ("gpt-5.1", Effort::Max, Some(Effort::High)),
            ("gpt-6.2-sol", Effort::None, Some(Effort::Low)),
            ("gemini-3.8-flash", Effort::Minimal, Some(Effort::Low)),
            ("claude-haiku-4-5", Effort::High, None),
            ("deepseek-flash", Effort::Max, Some(Effort::Max)),
        ] {
            assert_eq!(
                ModelProfile::of(name).unwrap().nearest_effort(wanted),
                expected,
                "{name}"
            );
        }
    }
}
