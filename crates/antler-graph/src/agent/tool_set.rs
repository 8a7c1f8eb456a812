//! The tools that an agent offers, and the rule that a call with side effects never runs twice.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use antler_model::ToolSpec;
use antler_protocol::{SpanOutcome, State, Timestamp, ToolCall, Update};
use futures::FutureExt;
use serde::{Deserialize, Serialize};

use crate::{Context, Recovery, Tool, ToolError, ToolOutput};

const OUTCOME_UNKNOWN: &str = "this call was interrupted while it was running, so its outcome is unknown. It may have \
    done all, part or none of its work. Check before you repeat it.";

/// A call's entry in the run's journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CallProgress {
    Started,
    Finished(CallResult),
}

/// The result of a finished tool call. `update` holds the tool message and the call's other state changes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CallResult {
    pub(super) update: Update,
    pub(super) ends_turn: bool,
}

#[derive(Default)]
pub(crate) struct ToolSet(Vec<Arc<dyn Tool>>);

impl ToolSet {
    pub(super) fn new(tools: Vec<Arc<dyn Tool>>) -> Self {
        Self(tools)
    }

    pub(super) fn specs(&self) -> Vec<Arc<ToolSpec>> {
        self.0.iter().map(|tool| tool.spec().clone()).collect()
    }

    pub(super) fn find(&self, name: &str) -> Option<&dyn Tool> {
        self.0.iter().find(|tool| tool.spec().name == name).map(Arc::as_ref)
    }

    pub(crate) async fn call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
    ) -> Result<ToolOutput, ToolError> {
        let tool = self.find(&call.name).ok_or_else(|| ToolError::Unknown {
            name: call.name.clone(),
            offered: self.0.iter().map(|tool| tool.spec().name.clone()).collect(),
        })?;
        let has_effects = tool.recovery() == Recovery::ReportUnknown;
        // A journal entry means that an earlier attempt started this call, and was interrupted.
        if has_effects && context.read_journal::<CallProgress>()?.is_some() {
            context.update_span(|span| span.end(Timestamp::now(), SpanOutcome::Unknown));
            return Ok(ToolOutput::error(OUTCOME_UNKNOWN));
        }
        let _reservation = tool.reserve(call, context).await;
        if has_effects {
            context.begin_effect(&CallProgress::Started).await?;
        }
        let outcome = AssertUnwindSafe(tool.call(call, state, context)).catch_unwind().await;
        outcome.unwrap_or_else(|_| {
            Err(ToolError::Crashed(
                "it panicked; the server's log has the cause".to_owned(),
            ))
        })
    }
}
