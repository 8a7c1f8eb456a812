//! One event of a Messages stream.

use serde::Deserialize;
use serde_json::{Value, json};

use super::THINKING;
use crate::reply::{CONTENT_FILTER, CallFragment, LENGTH, ReplyBuilder, TokenCounts};
use crate::wire::lenient::{Text, parse};
use crate::{ModelError, http};

/// The fields of all kinds of event: a tagged enum would be buffered before it is read.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    index: Option<u64>,
    message: Start<'a>,
    /// The start of a block, a stretch of one, or the end of the message.
    #[serde(alias = "content_block")]
    delta: Delta<'a>,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Start<'a> {
    model: Text<'a>,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    data: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    partial_json: Text<'a>,
    stop_reason: Text<'a>,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

pub(super) fn decode(json: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
    let event: Event = parse(json)?;
    match &*event.kind {
        "content_block_start" | "content_block_delta" => event.delta.add_to(event.index, builder),
        "message_start" => builder.served_by(&event.message.model),
        "message_delta" => builder.finish(match &*event.delta.stop_reason {
            "end_turn" | "stop_sequence" | "tool_use" => "stop",
            "max_tokens" | "model_context_window_exceeded" => LENGTH,
            "refusal" => CONTENT_FILTER,
            other => other,
        }),
        "message_stop" => builder.close(),
        "error" => return Err(http::error_event(json)),
        _ => {}
    }
    if let Some(usage) = event.usage.or(event.message.usage) {
        builder.tokens = usage.over(builder.tokens);
    }
    Ok(())
}

impl Delta<'_> {
    fn add_to(&self, index: Option<u64>, builder: &mut ReplyBuilder<'_>) {
        match &*self.kind {
            "text" | "text_delta" => builder.text(&self.text),
            "tool_use" | "input_json_delta" => {
                let (id, name, args) = (&*self.id, &*self.name, &*self.partial_json);
                builder.call(CallFragment { index, id, name, args, ..CallFragment::default() });
            }
            "thinking" | "thinking_delta" | "signature_delta" => {
                builder.reasoning(&self.thinking);
                if !self.signature.is_empty() {
                    note_thought(json!({"signature": *self.signature, "end": builder.reasoning_len()}), builder);
                }
            }
            "redacted_thinking" => note_thought(json!({"data": *self.data}), builder),
            _ => {}
        }
    }
}

fn note_thought(thought: Value, builder: &mut ReplyBuilder<'_>) {
    if let Value::Array(thoughts) = builder.replay.entry(THINKING).or_insert(json!([])) {
        thoughts.push(thought);
    }
}

impl Usage {
    /// Counts are totals so far, and an event may leave some out. Anthropic's `input_tokens` are the uncached ones.
    fn over(self, known: TokenCounts) -> TokenCounts {
        let cached =
            |tokens: &TokenCounts| tokens.cache_read.unwrap_or(0).saturating_add(tokens.cache_creation.unwrap_or(0));
        let uncached =
            self.input_tokens.filter(|&count| count > 0).unwrap_or(known.input.saturating_sub(cached(&known)));
        let tokens = TokenCounts {
            output: self.output_tokens.unwrap_or(known.output),
            cache_read: self.cache_read_input_tokens.or(known.cache_read),
            cache_creation: self.cache_creation_input_tokens.or(known.cache_creation),
            ..known
        };
        TokenCounts { input: uncached.saturating_add(cached(&tokens)), ..tokens }
    }
}
