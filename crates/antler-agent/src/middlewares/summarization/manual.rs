//! Manual compaction: a run with the option `compact` summarizes the history, and does nothing else.

use antler_graph::{Channel, Context, Graph, GraphError, Next, Step, Write};
use antler_model::ChatRequest;
use antler_protocol::State;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Summarization;
use super::compaction::{Compaction, Summary};
use super::cut::{self, Keep, request_tokens};

/// The latest summary that a client asked for. It is thread-wide, because a chat client starts its next run from the
/// checkpoint that it last read, which is older than the summary.
pub(crate) const REQUESTED_SUMMARY: Channel<RequestedSummary> = Channel::replacing("_requested_summary");
/// The last reply is kept verbatim, along with the message before it and the user's latest message.
const KEEP: Keep = Keep::Messages(2);

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct RequestedSummary {
    pub(super) summary: Summary,
    /// The id of the newest message when the summary was made. While it is still the newest, the provider's last token
    /// count predates the summary, so [`ContextUse::of`] subtracts `saved_tokens` from that count.
    newest_message: String,
    /// An estimate of how many tokens the summary saved.
    saved_tokens: usize,
}

/// How much of the model's context a thread uses.
#[derive(Clone, Copy, Debug)]
pub struct ContextUse {
    /// The provider's last count, adjusted by an estimate for what has changed since.
    pub tokens: usize,
    /// How many of the thread's oldest messages the summary replaces.
    pub summarized_messages: usize,
    /// Whether compacting would summarize more.
    pub can_compact: bool,
}

impl ContextUse {
    pub fn of(state: &State) -> Self {
        let history = state.messages();
        let compaction = Compaction::of(history, state);
        let saved_tokens = REQUESTED_SUMMARY
            .get(state)
            .filter(|requested| history.last().is_some_and(|last| last.id == requested.newest_message))
            .map_or(0, |requested| requested.saved_tokens);
        let counted = request_tokens(&compacted_request(&compaction, state)).saturating_sub(saved_tokens);
        Self {
            tokens: counted.max(estimated_tokens(&compaction, state)),
            summarized_messages: compaction.start(history),
            can_compact: compaction.messages_to_summarize(history, KEEP).is_some(),
        }
    }
}

/// The graph of a run that only compacts. Compacting is done in a run so that nothing else writes to the thread
/// meanwhile, and so that the summary call's token usage is recorded.
pub(crate) struct CompactOnly(pub(crate) Summarization);

impl CompactOnly {
    async fn summarize(&self, state: &State, context: &Context) -> Option<RequestedSummary> {
        let history = state.messages();
        let before = Compaction::of(history, state);
        let mut after = before.clone();
        let summarizing = self.0.summarize(&mut after, history, KEEP, usize::MAX, context);
        context.unless_cancelled(summarizing).await?;
        if after == before {
            return None;
        }
        Some(RequestedSummary {
            saved_tokens: estimated_tokens(&before, state).saturating_sub(estimated_tokens(&after, state)),
            newest_message: history.last()?.id.clone(),
            summary: after.into_summary()?,
        })
    }
}

#[async_trait]
impl Graph for CompactOnly {
    async fn begin(&self, state: &State, context: &Context) -> Result<Step, GraphError> {
        let write = self.summarize(state, context).await.map(|summary| Write {
            source: "SummarizationMiddleware.before_agent".to_owned(),
            update: REQUESTED_SUMMARY.write(&summary),
        });
        Ok(Step {
            writes: write.into_iter().collect(),
            next: Next::End,
        })
    }

    /// Only a run without an `input` gets here, because it resumes a pending node instead of calling `begin`.
    async fn step(&self, _: &str, _: &State, _: &Context) -> Result<Step, GraphError> {
        Err(GraphError::new(
            "ValueError",
            "a run with `compact` needs an `input`, which may be {}",
        ))
    }
}

fn compacted_request(compaction: &Compaction, state: &State) -> ChatRequest {
    compaction.view(&ChatRequest {
        messages: state.messages().to_vec(),
        ..ChatRequest::default()
    })
}

fn estimated_tokens(compaction: &Compaction, state: &State) -> usize {
    compacted_request(compaction, state)
        .messages
        .iter()
        .map(cut::tokens)
        .sum()
}
