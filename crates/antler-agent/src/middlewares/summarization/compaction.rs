//! The record of how a history has been shortened, and the request that results from it.

use antler_graph::Channel;
use antler_model::ChatRequest;
use antler_protocol::text::{head, tail};
use antler_protocol::{Message, SharedMessage, State, Update};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cut::{self, Keep};
use super::manual::REQUESTED_SUMMARY;
use crate::prompts::{self, fill};

const COMPACTION: Channel<Compaction> = Channel::replacing("_compaction");
/// How many characters are kept at each end of a clipped tool result.
const CLIPPED_END_CHARS: usize = 2000;
const MAX_UNCLIPPED_CHARS: usize = 3 * CLIPPED_END_CHARS;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Compaction {
    summary: Option<Summary>,
    /// The ids of tool results that were too long to send whole.
    clipped: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Summary {
    text: String,
    /// The id of the first message that the summary does not cover.
    first_kept: String,
    /// The id of the user's message that was being answered, if that lies before the cut. It is sent verbatim, and so
    /// are the steering messages that follow it.
    request: Option<String>,
}

impl Compaction {
    /// Reads the compaction that applies to `history` from the state. A summary is discarded once a client has removed
    /// the message where it ends.
    pub(super) fn of(history: &[SharedMessage], state: &State) -> Self {
        let mut compaction = COMPACTION.get(state).unwrap_or_default();
        compaction
            .summary
            .take_if(|summary| position(history, &summary.first_kept).is_none());
        // A summary from a manual compaction takes precedence if it covers more of the history.
        if let Some(requested) = REQUESTED_SUMMARY.get(state)
            && position(history, &requested.summary.first_kept) > Some(compaction.start(history))
        {
            compaction.summary = Some(requested.summary);
        }
        compaction
    }

    pub(super) fn into_summary(self) -> Option<Summary> {
        self.summary
    }

    pub(super) fn write(&self) -> Update {
        COMPACTION.write(self)
    }

    pub(super) fn summary(&self) -> Option<&str> {
        self.summary.as_ref().map(|summary| summary.text.as_str())
    }

    /// The shortened request that the model gets in place of `full`.
    pub(super) fn view(&self, full: &ChatRequest) -> ChatRequest {
        let history = &full.messages;
        let mut messages = Vec::new();
        if let Some(summary) = &self.summary {
            messages.push(Message::human(fill(prompts::SUMMARY, &[("summary", &summary.text)])).into());
            if let Some(request) = summary.request.as_ref().and_then(|id| position(history, id)) {
                let summarized = history.get(request..self.start(history)).unwrap_or_default();
                messages.extend(summarized.iter().filter(|message| message.is_human()).cloned());
            }
        }
        let shown = |message: &SharedMessage| match self.clipped.contains(&message.id) {
            true => clip(message).into(),
            false => message.clone(),
        };
        messages.extend(history[self.start(history)..].iter().map(shown));
        ChatRequest {
            system_prompt: full.system_prompt.clone(),
            messages,
            tools: full.tools.clone(),
        }
    }

    /// Returns the messages that a new summary would add to the current one, and the index of the first message to
    /// keep. Returns `None` if summarizing would not shorten the request.
    pub(super) fn messages_to_summarize<'a>(
        &self,
        history: &'a [SharedMessage],
        keep: Keep,
    ) -> Option<(&'a [SharedMessage], usize)> {
        let start = self.start(history);
        let cut = start + cut::first_kept(&history[start..], keep);
        let turn_start = current_turn_start(history).unwrap_or(history.len());
        // The user's messages of the current turn are sent verbatim even if the summary covers them.
        let is_replaced = |index: usize| index < turn_start || !history[index].is_human();
        if !(start..cut).any(is_replaced) {
            return None;
        }
        Some((&history[start..cut], cut))
    }

    /// Makes `text` the summary of all of `history` before `cut`.
    pub(super) fn summarize(&mut self, history: &[SharedMessage], cut: usize, text: String) {
        let request = current_turn_start(history)
            .filter(|&index| index < cut)
            .map(|index| history[index].id.clone());
        self.summary = Some(Summary {
            text,
            first_kept: history[cut].id.clone(),
            request,
        });
        self.clipped.retain(|id| position(&history[cut..], id).is_some());
    }

    pub(super) fn clip_long_results(&mut self, history: &[SharedMessage]) {
        let results = history[self.start(history)..]
            .iter()
            .filter(|message| message.as_tool_result().is_some());
        let long = results.filter(|result| result.text().chars().nth(MAX_UNCLIPPED_CHARS).is_some());
        self.clipped = long.map(|result| result.id.clone()).collect();
    }

    /// The index of the first message that the summary does not cover.
    pub(super) fn start(&self, history: &[SharedMessage]) -> usize {
        self.summary
            .as_ref()
            .and_then(|summary| position(history, &summary.first_kept))
            .unwrap_or(0)
    }
}

fn position(history: &[SharedMessage], id: &str) -> Option<usize> {
    history.iter().rposition(|message| message.id == id)
}

fn current_turn_start(history: &[SharedMessage]) -> Option<usize> {
    history.iter().rposition(|message| message.starts_turn())
}

fn clip(result: &Message) -> Message {
    let text = result.text();
    let ends = [
        ("start", head(&text, CLIPPED_END_CHARS)),
        ("end", tail(&text, CLIPPED_END_CHARS)),
    ];
    let clipped = Message::new(result.role.clone(), fill(prompts::CLIPPED, &ends));
    Message {
        id: result.id.clone(),
        name: result.name.clone(),
        ..clipped
    }
}
