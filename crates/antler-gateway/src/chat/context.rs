//! Reports how full the model's context window is, and compacts the context on request.

use antler_agent::{AgentName, ContextUse};
use antler_config::SummaryMode;
use antler_protocol::{CheckpointId, JsonObject, MultitaskStrategy, RunRequest, ThreadId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Chat, conflict};
use crate::error::Result;
use crate::{GatewayError, LEAD_AGENT};

const COMPACT_OPTION: &str = "compact";

#[derive(Serialize, ToSchema)]
pub struct ContextUsage {
    /// About how many tokens the next request to the model will have.
    token_count: usize,
    /// The context window of the model that last replied, if it is known.
    max_context_tokens: Option<u64>,
    percentage: Option<f64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CompactRequest {
    /// Must be true or absent. False would mean "only if a summary is needed", and that happens automatically.
    pub force: Option<bool>,
    /// The model to ask if the summary model fails.
    pub model_name: Option<String>,
    /// The custom agent whose model is the default for `model_name`.
    #[schema(value_type = Option<String>)]
    pub agent_name: Option<AgentName>,
}

#[derive(Serialize, ToSchema)]
pub struct CompactionReport {
    thread_id: ThreadId,
    compacted: bool,
    /// Why nothing was compacted.
    reason: Option<&'static str>,
    /// How many more messages the summary now replaces in the model's context. They stay in the thread.
    removed_message_count: usize,
    preserved_message_count: usize,
    summary_updated: bool,
    checkpoint_id: Option<CheckpointId>,
    /// The size of the context afterwards.
    total_tokens: usize,
}

impl Chat<'_> {
    pub async fn context_usage(&self) -> Result<ContextUsage> {
        let history = self.gateway.runtime.threads().checkpoints(self.thread_id).await?;
        let mut newest_first = history.checkpoints().iter().rev();
        let model_name = newest_first.find_map(|checkpoint| checkpoint.metadata.get("model_name")?.as_str());
        let model = self.gateway.config.model_or_default(model_name);
        let max_context_tokens = model.and_then(|model| model.context_window);
        let token_count = ContextUse::of(history.head_state()).tokens;
        let per_mille = max_context_tokens.map(|window| token_count as f64 * 1000.0 / window as f64);
        Ok(ContextUsage {
            token_count,
            max_context_tokens,
            percentage: per_mille.map(|per_mille| per_mille.round() / 10.0),
        })
    }

    /// Summarizes the history now, in a run with the option `compact`.
    pub async fn compact(&self, request: CompactRequest) -> Result<CompactionReport> {
        if request.force == Some(false) {
            let detail = "force: must be true; summaries that are due are already made automatically";
            return Err(GatewayError::Invalid(detail.to_owned()));
        }
        let thread = self.require_thread_not_busy().await?;
        if self.gateway.config.summarization.mode == SummaryMode::Never {
            return Err(conflict("Summaries are turned off in config.yaml"));
        }
        if !thread.interrupts.is_empty() {
            return Err(conflict("The thread is waiting for an approval. Answer that first"));
        }
        let before = ContextUse::of(&thread.values.clone().unwrap_or_default());
        if before.can_compact {
            let graph_id = thread
                .metadata
                .get("graph_id")
                .and_then(|id| id.as_str())
                .unwrap_or(LEAD_AGENT);
            // A graph that does not declare the option would ignore it, and run an ordinary turn.
            let options = &self.gateway.runtime.graph_schema(graph_id)?.options_schema;
            if options["properties"].get(COMPACT_OPTION).is_none() {
                return Err(conflict("This thread's graph cannot be compacted"));
            }
            let runs = self.gateway.runtime.runs();
            let run = runs
                .start(Some(self.thread_id), request.into_run(graph_id), None)
                .await?;
            let outcome = run.result().await?;
            outcome.map_err(|error| GatewayError::Conflict(error.message))?;
        }

        let timeline = self.timeline().await?;
        let after = ContextUse::of(timeline.state());
        let removed_message_count = after.summarized_messages.saturating_sub(before.summarized_messages);
        let compacted = removed_message_count > 0;
        if before.can_compact && !compacted {
            return Err(GatewayError::ModelFailed(
                "it gave no summary; the server's log says why".to_owned(),
            ));
        }
        Ok(CompactionReport {
            thread_id: self.thread_id,
            compacted,
            reason: (!compacted).then_some("not_enough_messages"),
            removed_message_count,
            preserved_message_count: timeline.messages().len() - after.summarized_messages,
            summary_updated: compacted,
            checkpoint_id: timeline.history.head().map(|head| head.id),
            total_tokens: after.tokens,
        })
    }
}

impl CompactRequest {
    fn into_run(self, graph_id: &str) -> RunRequest {
        let context = [
            (COMPACT_OPTION, true.into()),
            ("model_name", self.model_name.into()),
            ("agent_name", self.agent_name.as_ref().map(AgentName::as_str).into()),
        ];
        RunRequest {
            assistant_id: graph_id.to_owned(),
            input: Some(JsonObject::new()),
            context: context
                .into_iter()
                .map(|(key, value)| (key.to_owned(), value))
                .collect(),
            multitask_strategy: MultitaskStrategy::Reject,
            ..RunRequest::default()
        }
    }
}
