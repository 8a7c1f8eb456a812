//! One event of a Messages stream.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{REDACTED_DATA, SIGNATURE};
use crate::reply::{CONTENT_FILTER, CallFragment, ItemHandle, ItemKind, LENGTH, ReplyBuilder, TokenCounts};
use crate::wire::Decoder;
use crate::wire::lenient::{Text, parse};
use crate::{ModelError, http};

/// The fields of all event types. A tagged enum would be slower, because serde would buffer each event before parsing
/// it.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    index: Option<u64>,
    message: Start<'a>,
    /// The start of a block, a delta of one, or the end of the message.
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
    stop_details: Option<Box<Value>>,
    /// The arguments of a call, from a proxy that sends them whole at the start of the block.
    input: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

#[derive(Default)]
pub(crate) struct MessagesDecoder {
    thinking: Option<ThinkingBlock>,
}

/// The latest thinking block of the reply.
struct ThinkingBlock {
    index: Option<u64>,
    item: ItemHandle,
    signature: String,
}

impl Decoder for MessagesDecoder {
    fn decode(&mut self, json: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        let event: Event = parse(json)?;
        match &*event.kind {
            "content_block_start" | "content_block_delta" => self.decode_block(&event.delta, event.index, builder),
            "message_start" => builder.set_model_name(&event.message.model),
            "message_delta" => finish(&event.delta, builder)?,
            "message_stop" => builder.close(),
            "error" => return Err(http::error_event(json)),
            _ => {}
        }
        if let Some(usage) = event.usage.or(event.message.usage) {
            builder.tokens = usage.merged_into(builder.tokens);
        }
        Ok(())
    }
}

impl MessagesDecoder {
    fn decode_block(&mut self, delta: &Delta<'_>, index: Option<u64>, builder: &mut ReplyBuilder<'_>) {
        match &*delta.kind {
            "text" => {
                builder.begin_item(ItemKind::Text);
                builder.text(&delta.text);
            }
            "text_delta" => builder.text(&delta.text),
            "tool_use" | "input_json_delta" => {
                let args = delta
                    .input
                    .map(RawValue::get)
                    .filter(|input| *input != "{}")
                    .unwrap_or(&delta.partial_json);
                builder.call(CallFragment {
                    index,
                    id: &delta.id,
                    name: &delta.name,
                    args,
                    ..CallFragment::default()
                });
            }
            kind @ ("thinking" | "thinking_delta" | "signature_delta") => {
                let starts_block =
                    kind == "thinking" || self.thinking.as_ref().is_some_and(|block| block.index != index);
                if starts_block {
                    self.thinking = None;
                }
                let block = self.thinking.get_or_insert_with(|| ThinkingBlock {
                    index,
                    item: builder.begin_item(ItemKind::Reasoning),
                    signature: String::new(),
                });
                builder.reasoning(&delta.thinking);
                if !delta.signature.is_empty() {
                    block.signature.push_str(&delta.signature);
                    builder.set_item_field(block.item, SIGNATURE, &block.signature);
                }
            }
            "redacted_thinking" => {
                let item = builder.begin_item(ItemKind::Reasoning);
                builder.set_item_field(item, REDACTED_DATA, &delta.data);
            }
            _ => {}
        }
    }
}

fn finish(delta: &Delta<'_>, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
    if let Some(details) = &delta.stop_details {
        builder.set_refusal_reason(
            details["explanation"]
                .as_str()
                .or(details["category"].as_str())
                .unwrap_or_default(),
        );
    }
    let reason = match &*delta.stop_reason {
        reason @ "model_context_window_exceeded" if !builder.has_answer() => {
            let message = format!("the request leaves no room for a reply in the model's context window: {reason}");
            return Err(ModelError::ContextOverflow { message });
        }
        "end_turn" | "stop_sequence" | "tool_use" => "stop",
        "max_tokens" | "model_context_window_exceeded" => LENGTH,
        "refusal" => CONTENT_FILTER,
        other => other,
    };
    builder.finish(reason);
    Ok(())
}

impl Usage {
    /// Updates the `known` counts. Each count is a running total, and an event may leave some out. Anthropic's
    /// `input_tokens` excludes the cached tokens, so they are added to it.
    fn merged_into(self, known: TokenCounts) -> TokenCounts {
        let cached = |tokens: &TokenCounts| {
            tokens
                .cache_read
                .unwrap_or(0)
                .saturating_add(tokens.cache_creation.unwrap_or(0))
        };
        let uncached = self
            .input_tokens
            .filter(|&count| count > 0)
            .unwrap_or(known.input.saturating_sub(cached(&known)));
        let tokens = TokenCounts {
            output: self.output_tokens.unwrap_or(known.output),
            cache_read: self.cache_read_input_tokens.or(known.cache_read),
            cache_creation: self.cache_creation_input_tokens.or(known.cache_creation),
            ..known
        };
        TokenCounts {
            input: uncached.saturating_add(cached(&tokens)),
            ..tokens
        }
    }
}
