//! One event of a chat completions stream. This runs once for every token, so what few events have is boxed.

use antler_protocol::JsonObject;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{EXTRA_CONTENT, REASONING_DETAILS, REASONING_FIELD};
use crate::reply::{CallFragment, ReplyBuilder, TokenCounts};
use crate::wire::lenient::{Present, SmallList, Text, parse};
use crate::{ModelError, Outage, http};

/// Finish reasons with which a server admits that it failed.
const FAILURES: [&str; 4] = ["error", "abort", "network_error", "insufficient_system_resource"];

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
    /// From a server that ignores `stream`.
    message: Option<&'a RawValue>,
    finish_reason: Text<'a>,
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
    /// A stretch of JSON in a string, or the whole object.
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    /// DeepSeek's spelling, and Moonshot's.
    prompt_cache_hit_tokens: Option<u64>,
    cached_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

pub(super) fn decode(event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
    if event == "[DONE]" {
        builder.close();
        return Ok(());
    }
    let chunk: Chunk = parse(event)?;
    if chunk.error.is_some() || &*chunk.object == "error" {
        return Err(http::error_event(event));
    }
    builder.served_by(&chunk.model);
    if let Some(tokens) = chunk.usage.and_then(|usage| usage.into_tokens()) {
        builder.tokens = tokens;
    }
    let Some(choice) = chunk.choices.into_first() else { return Ok(()) };
    if FAILURES.contains(&&*choice.finish_reason) {
        let message = format!("the provider gave up on its reply: {}", &*choice.finish_reason);
        return Err(ModelError::unavailable(Outage::Server, message));
    }
    match (choice.delta, choice.message) {
        (Some(delta), _) => delta.add_to(builder)?,
        (None, Some(message)) => parse::<Delta>(message.get())?.add_to(builder)?,
        (None, None) => {}
    }
    builder.finish(&choice.finish_reason);
    Ok(())
}

impl Delta<'_> {
    fn add_to(mut self, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        self.add_reasoning(builder);
        match self.content.map(RawValue::get) {
            Some(blocks) if blocks.starts_with('[') => {
                for block in parse::<Vec<Block>>(blocks)? {
                    block.thinking.iter().flatten().for_each(|thought| builder.reasoning(&thought.text));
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
        self.tool_calls.into_iter().flatten().try_for_each(|call| call.add_to(builder))
    }

    /// Servers that spell reasoning in several ways at once say the same in each.
    fn add_reasoning(&mut self, builder: &mut ReplyBuilder<'_>) {
        let spellings = [("reasoning_content", &self.reasoning_content), ("reasoning", &self.reasoning)];
        let plain = spellings.into_iter().find(|(_, text)| !text.is_empty());
        if let Some((field, text)) = plain {
            if builder.reasoning_len() == 0 {
                builder.replay.insert(REASONING_FIELD.into(), field.into());
            }
            builder.reasoning(text);
        }
        for detail in self.reasoning_details.take().into_iter().flatten() {
            if plain.is_none() {
                builder.reasoning(detail.get("text").and_then(Value::as_str).unwrap_or_default());
            }
            if let Value::Array(details) = builder.replay.entry(REASONING_DETAILS).or_insert(Value::Array(Vec::new())) {
                join_detail(details, detail);
            }
        }
    }
}

/// Structured reasoning arrives in pieces, and has to go back whole.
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
        let unquoted = arguments.starts_with('"').then(|| parse::<Text>(arguments)).transpose()?;
        let index = self.index.and_then(|index| index.try_into().ok());
        let args = unquoted.as_deref().unwrap_or(arguments);
        builder.call(CallFragment { index, id: &self.id, name: &name, args, extra: self.extra });
        Ok(())
    }
}

impl Usage {
    fn into_tokens(self) -> Option<TokenCounts> {
        let cached = self.prompt_tokens_details.and_then(|details| details.cached_tokens);
        let tokens = TokenCounts {
            input: self.prompt_tokens.unwrap_or(0),
            output: self.completion_tokens.unwrap_or(0),
            cache_read: cached.or(self.prompt_cache_hit_tokens).or(self.cached_tokens),
            cache_creation: None,
            reasoning: self.completion_tokens_details.and_then(|details| details.reasoning_tokens),
        };
        (tokens.input > 0 || tokens.output > 0).then_some(tokens)
    }
}
