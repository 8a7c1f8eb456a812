//! Asks a model whether a conversation has met its goal.

use antler_graph::Context;
use antler_protocol::text::tail;
use antler_protocol::{SharedMessage, json};
use serde::Deserialize;

use super::{Blocker, Evaluation, Goal};
use crate::auxiliary_calls::AuxiliaryCalls;
use crate::prompts::fill;
use crate::reply_json;
use crate::transcript::to_plain_text;
use crate::usage::CallerKind;

const MAX_MESSAGES: usize = 60;
const MAX_CONVERSATION_CHARS: usize = 24_000;

pub(super) struct Evaluator {
    pub(super) auxiliary_calls: AuxiliaryCalls,
    pub(super) model_name: String,
}

#[derive(Deserialize)]
pub(super) struct Verdict {
    #[serde(flatten)]
    pub(super) evaluation: Evaluation,
    #[serde(default)]
    pub(super) made_progress: bool,
}

impl Evaluator {
    /// A failed call is reported as `Blocker::RunFailed`, so the agent stops and the goal shows why.
    pub(super) async fn evaluate(&self, goal: &Goal, messages: &[SharedMessage], context: &Context) -> Verdict {
        let conversation = to_plain_text(&messages[messages.len().saturating_sub(MAX_MESSAGES)..]);
        let values = [
            ("objective", goal.objective.as_str()),
            ("previous", &json::to_text(&goal.last_evaluation)),
            ("conversation", tail(&conversation, MAX_CONVERSATION_CHARS)),
        ];
        let prompt = fill(include_str!("../prompts/goal_evaluation.md"), &values);
        match self
            .auxiliary_calls
            .ask_in_run(CallerKind::Goal, Some(&self.model_name), prompt, context)
            .await
        {
            Ok(reply) => {
                let text = reply.text();
                let verdict = reply_json::candidates(&text).find_map(|found| Verdict::deserialize(found).ok());
                verdict.unwrap_or_else(|| Verdict::failed("the model's reply was not the JSON that was asked for"))
            }
            Err(error) => Verdict::failed(&error.to_string()),
        }
    }
}

impl Verdict {
    fn failed(cause: &str) -> Self {
        let reason = format!("The goal could not be evaluated: {cause}");
        tracing::warn!("{reason}");
        Self {
            evaluation: Evaluation {
                satisfied: false,
                blocker: Blocker::RunFailed,
                reason,
            },
            made_progress: false,
        }
    }
}
