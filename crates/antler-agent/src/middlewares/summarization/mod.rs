//! Replaces the older part of a long history with a summary, in the model's request only.
//!
//! That happens when a trigger is reached, and again if the provider still finds the request too long. A summary
//! that fails changes nothing.

mod compaction;
mod cut;
mod manual;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use antler_config::{AppConfig, ContextSize, ModelConfig, SummaryMode};
use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::{SharedMessage, State};
use async_trait::async_trait;
use compaction::Compaction;
use cut::Keep;
pub(super) use cut::request_tokens;
pub use manual::ContextUse;
pub(crate) use manual::{CompactOnly, REQUESTED_SUMMARY};
use parking_lot::Mutex;

use crate::auxiliary_calls::AuxiliaryCalls;
use crate::budget::Budget;
use crate::prompts::{self, BYTES_PER_TOKEN, fill};
use crate::transcript::to_plain_text;
use crate::usage::CallerKind;

/// Used when `keep` is a fraction, but the model's window is unknown.
const FALLBACK_KEEP: Keep = Keep::Messages(20);
/// Without a configured trigger, a summary starts at this share of the model's window, or at this many tokens if the
/// window is unknown. The token default leaves headroom in a window of 128,000 tokens.
const DEFAULT_TRIGGER_FRACTION: f64 = 0.8;
const DEFAULT_TRIGGER_TOKENS: usize = 80_000;
/// How much history a summary model reads when its window is unknown and no trigger is configured.
const DEFAULT_SUMMARY_INPUT_TOKENS: usize = 60_000;
/// Each round shrinks the history to about a quarter, so this many rounds make any history fit any window.
const MAX_OVERFLOW_ROUNDS: usize = 5;
/// After an overflow, the summary call is not retried with less history than this.
const MIN_SUMMARY_INPUT_TOKENS: usize = 1000;

pub(crate) struct Summarization {
    config: Arc<AppConfig>,
    model_name: String,
    /// The model's context window, minus the `max_tokens` reserved for its reply.
    max_input_tokens: Option<u64>,
    budget: Budget,
    auxiliary_calls: AuxiliaryCalls,
    /// Set when a summary call fails, so that the run's later steps do not wait for the same failure.
    has_failed: AtomicBool,
    /// The compaction made for a model call that then failed. It is reused if an outer middleware retries the call.
    unsaved: Mutex<Option<Compaction>>,
}

#[async_trait]
impl Middleware for Summarization {
    fn name(&self) -> &'static str {
        "SummarizationMiddleware"
    }

    async fn wrap_model_call(
        &self,
        full: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        let history = &full.messages;
        let stored = Compaction::of(history, state);
        let mut compaction = self.unsaved.lock().take().unwrap_or_else(|| stored.clone());
        let mut view = compaction.view(&full);
        if self.should_summarize(&view)
            && !self.has_failed.load(Ordering::Relaxed)
            && !self.budget.is_exhausted(context)
        {
            self.summarize(&mut compaction, history, self.keep(), usize::MAX, context)
                .await;
            view = compaction.view(&full);
        }
        let mut outcome = next.run(view, state, context).await;
        for _ in 0..MAX_OVERFLOW_ROUNDS {
            if !outcome.as_ref().is_err_and(is_overflow) {
                break;
            }
            let overflowed = compaction.clone();
            self.shrink_after_overflow(&mut compaction, &full, context).await;
            if compaction == overflowed {
                break;
            }
            outcome = next.run(compaction.view(&full), state, context).await;
        }
        if compaction == stored {
            return outcome;
        }
        match &mut outcome {
            Ok(response) => response.update = std::mem::take(&mut response.update).and(compaction.write()),
            Err(_) => *self.unsaved.lock() = Some(compaction),
        }
        outcome
    }
}

fn is_overflow(error: &GraphError) -> bool {
    matches!(error, GraphError::Model(error) if error.is_context_overflow())
}

impl Summarization {
    pub(crate) fn new(
        config: Arc<AppConfig>,
        model: &ModelConfig,
        budget: Budget,
        auxiliary_calls: AuxiliaryCalls,
    ) -> Self {
        let max_tokens = model.settings.get("max_tokens").and_then(|limit| limit.as_u64());
        let minus_reply = |window: u64| match max_tokens {
            Some(reserved) if reserved < window => window - reserved,
            _ => window,
        };
        Self {
            config,
            model_name: model.name.clone(),
            max_input_tokens: model.context_window.map(minus_reply),
            budget,
            auxiliary_calls,
            has_failed: AtomicBool::new(false),
            unsaved: Mutex::default(),
        }
    }

    fn should_summarize(&self, view: &ChatRequest) -> bool {
        let config = &self.config.summarization;
        if config.mode != SummaryMode::OnTrigger {
            return false;
        }
        let tokens = request_tokens(view);
        let Some(triggers) = &config.trigger else {
            return tokens >= self.default_trigger();
        };
        triggers.iter().any(|trigger| match *trigger {
            ContextSize::Messages(limit) => view.messages.len() >= limit,
            ContextSize::Tokens(limit) => tokens >= limit,
            ContextSize::Fraction(fraction) => self.fraction_of_input(fraction).is_some_and(|limit| tokens >= limit),
        })
    }

    fn default_trigger(&self) -> usize {
        self.fraction_of_input(DEFAULT_TRIGGER_FRACTION)
            .unwrap_or(DEFAULT_TRIGGER_TOKENS)
    }

    fn keep(&self) -> Keep {
        let config = &self.config.summarization;
        match config.keep {
            ContextSize::Messages(count) => Keep::Messages(count),
            // In a small context window, `count` could cover the whole history and leave nothing to summarize.
            ContextSize::Tokens(count) if config.trigger.is_none() => {
                Keep::Tokens(count.min(self.default_trigger() / 4))
            }
            ContextSize::Tokens(count) => Keep::Tokens(count),
            ContextSize::Fraction(fraction) => self.fraction_of_input(fraction).map_or(FALLBACK_KEEP, Keep::Tokens),
        }
    }

    /// The most tokens of history that the summary model is given.
    fn max_summary_input(&self) -> usize {
        let config = &self.config;
        let summary_model = config.model_or_default(config.summarization.model_name.as_deref());
        let default_limit = match summary_model.and_then(|model| model.context_window) {
            Some(window) => (window as f64 * DEFAULT_TRIGGER_FRACTION) as usize,
            None if config.summarization.trigger.is_none() => DEFAULT_SUMMARY_INPUT_TOKENS,
            None => usize::MAX,
        };
        config.summarization.trim_tokens_to_summarize.unwrap_or(default_limit)
    }

    fn fraction_of_input(&self, fraction: f64) -> Option<usize> {
        Some((self.max_input_tokens? as f64 * fraction) as usize)
    }

    /// Shrinks a request that overflowed the context window. It cuts a lot, because providers do not always say how far
    /// over the limit the request was.
    async fn shrink_after_overflow(&self, compaction: &mut Compaction, full: &ChatRequest, context: &Context) {
        compaction.clip_long_results(&full.messages);
        let size: usize = compaction.view(full).messages.iter().map(cut::tokens).sum();
        self.summarize(compaction, &full.messages, Keep::Tokens(size / 4), size / 2, context)
            .await;
    }

    /// Extends the summary to cover all of the history except `keep`. The summary model reads at most `max_tokens` of
    /// that history. If the summary model fails, the run's own model is tried.
    async fn summarize(
        &self,
        compaction: &mut Compaction,
        history: &[SharedMessage],
        keep: Keep,
        max_tokens: usize,
        context: &Context,
    ) {
        let Some((older, cut)) = compaction.messages_to_summarize(history, keep) else {
            return;
        };
        let older = to_plain_text(older);
        let summary_model = self
            .config
            .model_or_default(self.config.summarization.model_name.as_deref());
        let mut model_names = Vec::from_iter(summary_model.map(|model| &model.name));
        model_names.push(&self.model_name);
        model_names.dedup();
        let max_tokens = max_tokens
            .min(self.max_summary_input())
            .min(older.len().div_ceil(BYTES_PER_TOKEN));
        for name in model_names {
            match self.ask(name, compaction.summary(), &older, max_tokens, context).await {
                Ok(summary) if !summary.is_empty() => return compaction.summarize(history, cut, summary),
                Ok(_) => tracing::warn!(model = name, "the summary came back empty"),
                Err(error) => tracing::warn!(model = name, "the summary call failed: {error}"),
            }
        }
        self.has_failed.store(true, Ordering::Relaxed);
    }

    /// Asks a model to summarize the last `max_tokens` of `older`, or less if that does not fit in its window.
    async fn ask(
        &self,
        model_name: &str,
        previous_summary: Option<&str>,
        older: &str,
        mut max_tokens: usize,
        context: &Context,
    ) -> Result<String, GraphError> {
        let template = self
            .config
            .summarization
            .summary_prompt
            .as_deref()
            .unwrap_or(prompts::SUMMARIZE);
        // The previous summary is never trimmed, because it is all that remains of the start of the conversation.
        let opening = previous_summary.map(|summary| format!("Summary of what came before: {summary}\n"));
        loop {
            let start = older.ceil_char_boundary(older.len().saturating_sub(max_tokens * BYTES_PER_TOKEN));
            let messages = opening.clone().unwrap_or_default() + &older[start..];
            let prompt = fill(template, &[("messages", &messages)]);
            match self
                .auxiliary_calls
                .ask_in_run(CallerKind::Summary, Some(model_name), prompt, context)
                .await
            {
                Ok(reply) => return Ok(reply.text().trim().to_owned()),
                Err(error) if is_overflow(&error) && max_tokens / 2 >= MIN_SUMMARY_INPUT_TOKENS => max_tokens /= 2,
                Err(error) => return Err(error),
            }
        }
    }
}
