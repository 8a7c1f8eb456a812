//! One event of a chat completions stream. It is parsed once for every token, so the rare fields are boxed.

use antler_protocol::JsonObject;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{EXTRA_CONTENT, REASONING_DETAILS, REASONING_FIELD};
use crate::reply::{CONTENT_FILTER, CallFragment, ReplyBuilder, TokenCounts};
use crate::wire::Decoder;
use crate::wire::lenient::{Present, SmallList, Text, parse};
use crate::{ModelError, Outage, http};

/// Finish reasons with which a server reports that it failed.
const FAILURE_REASONS: [&str; 4] = ["error", "abort", "network_error", "insufficient_system_resource"];
/// GLM's finish reason for a request that is too long.
const OVERFLOW_REASON: &str = "model_context_window_exceeded";

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    model: Text<'a>,
    object: Text<'a>,
    choices: SmallList<Choice<'a>>,
    usage: Option<Box<Usage>>,
    error: Present,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Choice<'a> {
    delta: Option<Delta<'a>>,
    /// The whole message, which a server sends if it ignores `stream`.
    message: Option<&'a RawValue>,
    finish_reason: Text<'a>,
    /// Azure's verdict in each category of its content filter.
    content_filter_results: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    /// A string, or a list of blocks.
    content: Option<&'a RawValue>,
    refusal: Text<'a>,
    reasoning_content: Text<'a>,
    reasoning: Text<'a>,
    reasoning_details: Option<Vec<JsonObject>>,
    tool_calls: Option<Vec<Call<'a>>>,
    extra_content: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    text: Text<'a>,
    thinking: Option<Vec<Block<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Call<'a> {
    index: Option<i64>,
    id: Text<'a>,
    /// This field is declared only to keep `type` out of `extra`.
    #[serde(rename = "type")]
    _kind: Present,
    function: Option<Function<'a>>,
    #[serde(flatten)]
    extra: JsonObject,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Function<'a> {
    name: Text<'a>,
    /// A fragment of JSON in a string, or the whole object.
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    /// DeepSeek's name for the cached tokens.
    prompt_cache_hit_tokens: Option<u64>,
    /// Moonshot's name for the cached tokens.
    cached_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

#[derive(Default)]
pub(crate) struct ChatDecoder;

impl Decoder for ChatDecoder {
    fn decode(&mut self, event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        if event == "[DONE]" {
            builder.close();
            return Ok(());
        }
        let chunk: Chunk = parse(event)?;
        if chunk.error.is_some() || &*chunk.object == "error" {
            return Err(http::error_event(event));
        }
        builder.set_model_name(&chunk.model);
        if let Some(tokens) = chunk.usage.and_then(|usage| usage.into_tokens()) {
            builder.tokens = tokens;
        }
        match chunk.choices.into_first() {
            Some(choice) => choice.add_to(builder),
            None => Ok(()),
        }
    }
}

impl Choice<'_> {
    fn add_to(self, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        match &*self.finish_reason {
            OVERFLOW_REASON => {
                let message = format!("the request does not fit in the model's context window: {OVERFLOW_REASON}");
                return Err(ModelError::ContextOverflow { message });
            }
            CONTENT_FILTER => builder.set_refusal_reason(&self.filtered_categories()?),
            reason if FAILURE_REASONS.contains(&reason) => {
                let message = format!("the provider gave up on its reply: {reason}");
                return Err(ModelError::unavailable(Outage::Server, message));
            }
            _ => {}
        }
        match (self.delta, self.message) {
            (Some(delta), _) => delta.add_to(builder)?,
            // A whole message that follows deltas is ignored, because it only repeats them.
            (None, Some(message)) if !builder.has_answer() => parse::<Delta>(message.get())?.add_to(builder)?,
            (None, _) => {}
        }
        builder.finish(&self.finish_reason);
        Ok(())
    }

    fn filtered_categories(&self) -> Result<String, ModelError> {
        let results: Value = parse(self.content_filter_results.map_or("null", RawValue::get))?;
        let filtered = results
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, result)| result["filtered"] == true);
        Ok(Vec::from_iter(filtered.map(|(category, _)| category.as_str())).join(", "))
    }
}

impl Delta<'_> {
    fn add_to(mut self, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        self.add_reasoning(builder);
        match self.content.map(RawValue::get) {
            Some(blocks) if blocks.starts_with('[') => {
                for block in parse::<Vec<Block>>(blocks)? {
                    block
                        .thinking
                        .iter()
                        .flatten()
                        .for_each(|thought| builder.reasoning(&thought.text));
                    builder.text(&block.text);
                }
            }
            Some(text) => builder.text(&parse::<Text>(text)?),
            None => {}
        }
        builder.text(&self.refusal);
        if let Some(content) = self.extra_content {
            builder.replay.insert(EXTRA_CONTENT.into(), *content);
        }
        self.tool_calls
            .into_iter()
            .flatten()
            .try_for_each(|call| call.add_to(builder))
    }

    /// Takes the reasoning text from only one field, because a server that fills several puts the same text in each.
    fn add_reasoning(&mut self, builder: &mut ReplyBuilder<'_>) {
        let fields = [
            ("reasoning_content", &self.reasoning_content),
            ("reasoning", &self.reasoning),
        ];
        let plain = fields.into_iter().find(|(_, text)| !text.is_empty());
        if let Some((field, text)) = plain {
            if !builder.has_reasoning() {
                builder.replay.insert(REASONING_FIELD.into(), field.into());
            }
            builder.reasoning(text);
        }
        for detail in self.reasoning_details.take().into_iter().flatten() {
            if plain.is_none() {
                builder.reasoning(detail.get("text").and_then(Value::as_str).unwrap_or_default());
            }
            if let Value::Array(details) = builder
                .replay
                .entry(REASONING_DETAILS)
                .or_insert(Value::Array(Vec::new()))
            {
                join_detail(details, detail);
            }
        }
    }
}

/// Structured reasoning arrives in pieces, and must be joined before it is sent back. A piece continues the last
/// detail if their `type` and `index` match, unless the piece has `data`, which is a whole encrypted block.
fn join_detail(details: &mut Vec<Value>, piece: JsonObject) {
    let continues = |last: &&mut JsonObject| {
        !piece.contains_key("data") && ["type", "index"].iter().all(|key| last.get(*key) == piece.get(*key))
    };
    let Some(last) = details.last_mut().and_then(Value::as_object_mut).filter(continues) else {
        return details.push(piece.into());
    };
    for (key, value) in piece {
        match (last.get_mut(&key), value) {
            (Some(Value::String(text)), Value::String(more)) if key == "text" || key == "summary" => *text += &more,
            (_, value) if value.is_null() || value == "" => {}
            (_, value) => drop(last.insert(key, value)),
        }
    }
}

impl Call<'_> {
    fn add_to(self, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        let Function { name, arguments } = self.function.unwrap_or_default();
        let arguments = arguments.map_or("", RawValue::get);
        let unquoted = if arguments.starts_with('"') {
            Some(parse::<Text>(arguments)?)
        } else {
            None
        };
        let index = self.index.and_then(|index| index.try_into().ok());
        let args = unquoted.as_deref().unwrap_or(arguments);
        builder.call(CallFragment {
            index,
            id: &self.id,
            name: &name,
            args,
            extra: self.extra,
        });
        Ok(())
    }
}

impl Usage {
    fn into_tokens(self) -> Option<TokenCounts> {
        let details = self.prompt_tokens_details.unwrap_or_default();
        let tokens = TokenCounts {
            input: self.prompt_tokens.unwrap_or(0),
            output: self.completion_tokens.unwrap_or(0),
            cache_read: details
                .cached_tokens
                .or(self.prompt_cache_hit_tokens)
                .or(self.cached_tokens),
            cache_creation: details.cache_write_tokens,
            reasoning: self
                .completion_tokens_details
                .and_then(|details| details.reasoning_tokens),
        };
        (tokens.input > 0 || tokens.output > 0).then_some(tokens)
    }
}
