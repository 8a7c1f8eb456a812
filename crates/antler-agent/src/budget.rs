//! The limits on the tokens and the cost of a run, including its subagents and its auxiliary calls (for titles and
//! summaries).

use antler_config::{BudgetConfig, ModelConfig};
use antler_graph::{Context, GraphError};
use antler_protocol::Usage;
use schemars::JsonSchema;
use serde::Deserialize;

/// The limits that a run requests. Unknown keys are refused, so that a misspelt limit is not silently ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BudgetLimits {
    /// The limit on input and output tokens combined.
    max_tokens: Option<u64>,
    max_input_tokens: Option<u64>,
    max_output_tokens: Option<u64>,
    /// The cost limit, in the currency of the models' `pricing`.
    max_cost: Option<f64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    limits: BudgetLimits,
    warn_at: f64,
    stop_at: f64,
}

/// How close a run is to its budget. The text names the limit that was reached, such as "5000 tokens".
pub(crate) enum BudgetStatus {
    Within,
    Low(String),
    Exhausted(String),
}

impl Budget {
    /// Takes the lower of each configured and requested limit: a run can tighten the configured budget, but not loosen
    /// it.
    pub(crate) fn new(config: &BudgetConfig, requested: BudgetLimits, model: &ModelConfig) -> Result<Self, GraphError> {
        let limits = BudgetLimits {
            max_tokens: lower(config.max_tokens, requested.max_tokens),
            max_input_tokens: lower(config.max_input_tokens, requested.max_input_tokens),
            max_output_tokens: lower(config.max_output_tokens, requested.max_output_tokens),
            max_cost: lower(config.max_cost, requested.max_cost),
        };
        let mut model_and_fallbacks = std::iter::once(model).chain(&model.fallbacks);
        if limits.max_cost.is_some()
            && let Some(unpriced) = model_and_fallbacks.find(|model| model.pricing.is_none())
        {
            let reason = format!(
                "token_budget.max_cost cannot be enforced: the model `{}` has no `pricing`",
                unpriced.name
            );
            return Err(GraphError::new("ValueError", reason));
        }
        Ok(Self {
            limits,
            warn_at: config.warn_threshold,
            stop_at: config.hard_stop_threshold,
        })
    }

    pub(crate) fn has_limits(&self) -> bool {
        self.limits != BudgetLimits::default()
    }

    pub(crate) fn is_exhausted(&self, context: &Context) -> bool {
        matches!(self.status(&context.usage()), BudgetStatus::Exhausted(_))
    }

    pub(crate) fn status(&self, usage: &Usage) -> BudgetStatus {
        let BudgetLimits {
            max_tokens,
            max_input_tokens,
            max_output_tokens,
            max_cost,
        } = self.limits;
        let tokens = [
            (usage.total_tokens, max_tokens, "tokens"),
            (usage.input_tokens, max_input_tokens, "input tokens"),
            (usage.output_tokens, max_output_tokens, "output tokens"),
        ];
        let tokens = tokens
            .into_iter()
            .filter_map(|(used, limit, unit)| Some((used as f64, limit? as f64, unit)));
        let money = usage
            .cost
            .iter()
            .filter_map(|(currency, &used)| Some((used, max_cost?, currency.as_str())));
        let amounts = tokens.chain(money);
        // This names the first limit of which the run has used at least `share`.
        let reached = |share: f64| {
            let mut reached_limits = amounts.clone().filter(|&(used, limit, _)| used >= limit * share);
            reached_limits.next().map(|(_, limit, unit)| format!("{limit} {unit}"))
        };
        if let Some(limit) = reached(self.stop_at) {
            BudgetStatus::Exhausted(limit)
        } else if let Some(limit) = reached(self.warn_at) {
            BudgetStatus::Low(limit)
        } else {
            BudgetStatus::Within
        }
    }
}

fn lower<T: PartialOrd>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).reduce(|a, b| if b < a { b } else { a })
}
