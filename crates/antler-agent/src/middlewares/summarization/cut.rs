//! Measuring a history, and choosing where to cut it.

use antler_model::ChatRequest;
use antler_protocol::{Content, SharedMessage};
use serde_json::Value;

use crate::prompts::BYTES_PER_TOKEN;

/// The estimate for an image or a file, whose encoded size says little about its tokens.
const TOKENS_PER_ATTACHMENT: usize = 1000;

/// How much of the most recent history is kept verbatim.
#[derive(Clone, Copy, Debug)]
pub(super) enum Keep {
    Messages(usize),
    Tokens(usize),
}

pub(super) fn tokens(message: &SharedMessage) -> usize {
    if message.calls_tools() {
        return message.json().len() / BYTES_PER_TOKEN;
    }
    match &message.content {
        Content::Text(text) => text.len().div_ceil(BYTES_PER_TOKEN),
        Content::Blocks(blocks) => blocks.iter().map(block_tokens).sum(),
    }
}

fn block_tokens(block: &Value) -> usize {
    match block.as_str().or(block["text"].as_str()) {
        Some(text) => text.len().div_ceil(BYTES_PER_TOKEN),
        None => TOKENS_PER_ATTACHMENT,
    }
}

/// Estimates a request's tokens, including its prompt and tools. For the part up to and including the last reply, the
/// provider's count is used instead if it is higher.
pub(crate) fn request_tokens(request: &ChatRequest) -> usize {
    let tools: usize = request
        .tools
        .iter()
        .map(|tool| tool.description.len() + tool.parameters.get().len())
        .sum();
    let mut total = (request.system_prompt.len() + tools) / BYTES_PER_TOKEN;
    let last_reply = request
        .messages
        .iter()
        .rposition(|message| message.as_reply().is_some());
    for (index, message) in request.messages.iter().enumerate() {
        let usage = message.as_reply().and_then(|reply| reply.usage_metadata.as_ref());
        let provider_count = match usage {
            Some(usage) if Some(index) == last_reply => usage.total_tokens as usize,
            _ => 0,
        };
        total = total.saturating_add(tokens(message)).max(provider_count);
    }
    total
}

/// The index of the first message to keep. The last message is always kept, and a tool result stays with its call.
pub(super) fn first_kept(messages: &[SharedMessage], keep: Keep) -> usize {
    let kept_count = match keep {
        Keep::Messages(count) => count,
        Keep::Tokens(budget) => {
            let mut total = 0;
            let fitting = messages.iter().rev().take_while(|message| {
                total += tokens(message);
                total <= budget
            });
            fitting.count()
        }
    };
    let latest_cut = messages.len().saturating_sub(kept_count.max(1));
    // A cut at a tool result moves back to the reply that made the call.
    let mut candidates = messages.iter().take(latest_cut + 1);
    candidates
        .rposition(|message| message.as_tool_result().is_none())
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use antler_protocol::{Message, ToolStatus, UsageMetadata};

    use super::*;

    /// A ten-token message for each letter of `shape`: `h` is a human message, `a` an AI message, `t` a tool result.
    fn history(shape: &str) -> Vec<SharedMessage> {
        let text = "x".repeat(10 * BYTES_PER_TOKEN);
        let message = |kind| match kind {
            'h' => Message::human(&*text),
            'a' => Message::ai(&*text),
            _ => Message::tool("c", "bash", ToolStatus::Success, &*text),
        };
        shape.chars().map(|kind| message(kind).into()).collect()
    }

    #[test]
    fn the_cut_falls_between_whole_exchanges() {
        for (shape, keep, expected) in [
            ("hahahah", Keep::Messages(3), 4),
            ("hahatttt", Keep::Messages(3), 3),
            ("hah", Keep::Messages(9), 0),
            ("hahah", Keep::Tokens(25), 3),
            ("hatat", Keep::Tokens(1), 3),
            ("", Keep::Tokens(1), 0),
        ] {
            assert_eq!(first_kept(&history(shape), keep), expected, "{shape} {keep:?}");
        }
    }

    #[test]
    fn the_providers_count_wins_when_it_is_higher() {
        for (provider_count, expected) in [(5, 30), (500, 510)] {
            let mut messages = history("hah");
            let mut reply = Message::clone(&messages[1]);
            reply.as_reply_mut().unwrap().usage_metadata = Some(UsageMetadata {
                total_tokens: provider_count,
                ..UsageMetadata::default()
            });
            messages[1] = reply.into();
            assert_eq!(
                request_tokens(&ChatRequest {
                    messages,
                    ..ChatRequest::default()
                }),
                expected
            );
        }
    }
}
