//! Turns a model's reply into an entry of the run's usage.

use antler_config::{AppConfig, Pricing};
use antler_model::configured_model;
use antler_protocol::{Message, Usage, UsageEntry, json};

use crate::prompts::BYTES_PER_TOKEN;

/// The part of the agent that called a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallerKind {
    LeadAgent,
    Subagent,
    Title,
    Summary,
    Memory,
    Suggestions,
    Goal,
    /// Rewrites a user's draft message.
    InputPolish,
}

impl CallerKind {
    /// The `caller` of a [`UsageEntry`], which is stored and reported to clients.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::LeadAgent => "lead_agent",
            Self::Subagent => "subagent",
            Self::Title => "title",
            Self::Summary => "summary",
            Self::Memory => "memory",
            Self::Suggestions => "suggestions",
            Self::Goal => "goal",
            Self::InputPolish => "input_polish",
        }
    }
}

/// The tokens and the cost of `reply`. `estimate_input` is called only if the provider gave no token counts.
pub(crate) fn usage_entry_for(
    reply: &Message,
    requested_model: &str,
    caller: CallerKind,
    config: &AppConfig,
    estimate_input: impl FnOnce() -> usize,
) -> UsageEntry {
    // After a fallback, the model that replied differs from the requested one.
    let model = configured_model(reply).unwrap_or(requested_model);
    let counts = reply.as_reply().and_then(|reply| reply.usage_metadata.as_ref());
    let input_detail = |kind: &str| {
        counts
            .and_then(|usage| usage.input_token_details.get(kind)?.as_u64())
            .unwrap_or(0)
    };
    let mut usage = match counts {
        Some(usage) => {
            let cached_tokens = input_detail("cache_read").min(usage.input_tokens);
            Usage {
                cached_tokens,
                ..single_call_usage(usage.input_tokens, usage.output_tokens)
            }
        }
        None => Usage {
            estimated_calls: 1,
            ..single_call_usage(estimate_input() as u64, estimate_output(reply) as u64)
        },
    };
    if let Some(pricing) = config.model(model).and_then(|model| model.pricing.as_ref()) {
        usage.cost.insert(
            pricing.currency.clone(),
            price(&usage, input_detail("cache_creation"), pricing),
        );
    }
    UsageEntry {
        caller: caller.as_str().to_owned(),
        model: model.to_owned(),
        usage,
    }
}

fn single_call_usage(input_tokens: u64, output_tokens: u64) -> Usage {
    let total_tokens = input_tokens.saturating_add(output_tokens);
    Usage {
        calls: 1,
        input_tokens,
        output_tokens,
        total_tokens,
        ..Usage::default()
    }
}

fn estimate_output(reply: &Message) -> usize {
    let call_bytes: usize = reply
        .tool_calls()
        .iter()
        .map(|call| call.name.len() + json::to_text(&call.args).len())
        .sum();
    (reply.text().len() + reply.reasoning().map_or(0, str::len) + call_bytes).div_ceil(BYTES_PER_TOKEN)
}

fn price(usage: &Usage, cache_write_tokens: u64, pricing: &Pricing) -> f64 {
    let uncached = usage.input_tokens - usage.cached_tokens;
    let cache_written = cache_write_tokens.min(uncached);
    let items = [
        (uncached - cache_written, pricing.input_per_million),
        (cache_written, pricing.input_cache_write_per_million),
        (usage.cached_tokens, pricing.input_cache_hit_per_million),
        (usage.output_tokens, pricing.output_per_million),
    ];
    items
        .iter()
        .map(|&(tokens, per_million)| tokens as f64 * per_million)
        .sum::<f64>()
        / 1e6
}
