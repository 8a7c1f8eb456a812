//! The tokens and money that model calls have used.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Spent)]
pub struct Usage {
    pub calls: u64,
    /// How many of the calls have estimated token counts, because the provider reported none.
    pub estimated_calls: u64,
    pub input_tokens: u64,
    /// The part of the input that the provider read from its cache.
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub total_tokens: u64,
    /// The cost by currency. Calls to a model without `pricing` add nothing.
    pub cost: BTreeMap<String, f64>,
}

impl AddAssign<&Self> for Usage {
    fn add_assign(&mut self, more: &Self) {
        for (count, added) in [
            (&mut self.calls, more.calls),
            (&mut self.estimated_calls, more.estimated_calls),
            (&mut self.input_tokens, more.input_tokens),
            (&mut self.cached_tokens, more.cached_tokens),
            (&mut self.output_tokens, more.output_tokens),
            (&mut self.total_tokens, more.total_tokens),
        ] {
            *count = count.saturating_add(added);
        }
        for (currency, amount) in &more.cost {
            *self.cost.entry(currency.clone()).or_default() += amount;
        }
    }
}

/// The usage of one caller on one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Charge)]
pub struct UsageEntry {
    /// The part of the graph that called the model, such as `lead_agent`, `subagent` or `title`.
    pub caller: String,
    /// The model's name in the configuration.
    pub model: String,
    #[serde(flatten)]
    pub usage: Usage,
}

/// A breakdown of usage, and its total.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
#[schema(as = Spending)]
pub struct UsageSummary {
    #[serde(flatten)]
    total: Usage,
    /// One entry for each pair of caller and model.
    breakdown: Vec<UsageEntry>,
}

impl UsageSummary {
    pub fn total(&self) -> &Usage {
        &self.total
    }

    pub fn breakdown(&self) -> &[UsageEntry] {
        &self.breakdown
    }

    pub fn add(&mut self, entry: UsageEntry) {
        self.total += &entry.usage;
        match self
            .breakdown
            .iter_mut()
            .find(|existing| existing.caller == entry.caller && existing.model == entry.model)
        {
            Some(existing) => existing.usage += &entry.usage,
            None => self.breakdown.push(entry),
        }
    }
}

impl FromIterator<UsageEntry> for UsageSummary {
    fn from_iter<I: IntoIterator<Item = UsageEntry>>(entries: I) -> Self {
        let mut summary = Self::default();
        entries.into_iter().for_each(|entry| summary.add(entry));
        summary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_add_up_by_caller_and_model_and_never_across_currencies() {
        let entry = |caller, model: &str, currency: &str| UsageEntry {
            caller,
            model: model.to_owned(),
            usage: Usage {
                calls: 1,
                cost: [(currency.to_owned(), 0.5)].into(),
                ..Usage::default()
            },
        };
        let lead = entry("lead_agent".to_owned(), "a", "USD");
        let summary = UsageSummary::from_iter([lead.clone(), entry("title".to_owned(), "b", "CNY"), lead]);
        assert_eq!(
            summary
                .breakdown()
                .iter()
                .map(|entry| entry.usage.calls)
                .collect::<Vec<_>>(),
            [2, 1]
        );
        assert_eq!(
            summary.total().cost,
            [("CNY".to_owned(), 0.5), ("USD".to_owned(), 1.0)].into()
        );
    }
}
