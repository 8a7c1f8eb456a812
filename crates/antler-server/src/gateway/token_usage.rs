//! A thread's token usage: the totals in DeerFlow's format, plus Antler's full breakdown under `usage`.

use std::collections::{BTreeMap, BTreeSet};

use antler_agent::CallerKind;
use antler_gateway::{ContextUsage, Gateway};
use antler_protocol::{ThreadId, UsageSummary};
use antler_runtime::Runtime;
use axum::Json;
use serde::Serialize;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::Path;

pub(super) fn routes() -> Routes {
    routes![token_usage]
}

#[derive(Serialize)]
struct TokenUsage {
    thread_id: ThreadId,
    total_tokens: u64,
    total_input_tokens: u64,
    total_output_tokens: u64,
    total_runs: usize,
    by_model: BTreeMap<String, ModelTotals>,
    by_caller: CallerTotals,
    context_usage: ContextUsage,
    usage: UsageSummary,
}

#[derive(Default, Serialize)]
struct ModelTotals {
    tokens: u64,
    runs: usize,
}

#[derive(Default, Serialize)]
struct CallerTotals {
    lead_agent: u64,
    subagent: u64,
    middleware: u64,
}

/// Get a thread's token usage, and how full its context is
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/token-usage", tag = "Chats",
    responses((status = OK, body = Object)),
)]
async fn token_usage(
    Scoped(runtime): Scoped<Runtime>,
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
) -> Result<Json<TokenUsage>> {
    let usage_records = runtime.threads().usage_records(thread_id).await?;
    let usage: UsageSummary = usage_records
        .iter()
        .flat_map(|record| record.usage.breakdown())
        .cloned()
        .collect();
    let runs = usage_records.iter().filter(|record| record.run_id.is_some());

    let mut by_model = BTreeMap::<String, ModelTotals>::new();
    let mut by_caller = CallerTotals::default();
    for entry in usage.breakdown() {
        let caller_total = match entry.caller.as_str() {
            caller if caller == CallerKind::LeadAgent.as_str() => &mut by_caller.lead_agent,
            caller if caller == CallerKind::Subagent.as_str() => &mut by_caller.subagent,
            _ => &mut by_caller.middleware,
        };
        *caller_total = caller_total.saturating_add(entry.usage.total_tokens);
        let model_totals = by_model.entry(entry.model.clone()).or_default();
        model_totals.tokens = model_totals.tokens.saturating_add(entry.usage.total_tokens);
    }
    for run in runs.clone() {
        let models: BTreeSet<_> = run.usage.breakdown().iter().map(|entry| &entry.model).collect();
        for model in models {
            by_model.entry(model.clone()).or_default().runs += 1;
        }
    }
    Ok(Json(TokenUsage {
        thread_id,
        total_tokens: usage.total().total_tokens,
        total_input_tokens: usage.total().input_tokens,
        total_output_tokens: usage.total().output_tokens,
        total_runs: runs.count(),
        by_model,
        by_caller,
        context_usage: gateway.chat(thread_id).context_usage().await?,
        usage,
    }))
}
