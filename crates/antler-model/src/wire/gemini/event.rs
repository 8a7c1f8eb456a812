//! One event of a `streamGenerateContent` stream.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::SIGNATURE;
use crate::reply::{CONTENT_FILTER, CallFragment, LENGTH, ReplyBuilder, TokenCounts};
use crate::wire::lenient::{Present, SmallList, Text, parse};
use crate::{ModelError, Outage, http};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    candidates: SmallList<Candidate<'a>>,
    model_version: Text<'a>,
    usage_metadata: Option<Usage>,
    prompt_feedback: Option<Feedback>,
    error: Present,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Candidate<'a> {
    content: Option<Content<'a>>,
    finish_reason: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Content<'a> {
    parts: SmallList<Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    text: Text<'a>,
    thought: Option<bool>,
    thought_signature: Option<String>,
    function_call: Option<Call<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Call<'a> {
    id: Text<'a>,
    name: Text<'a>,
    args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    prompt_token_count: Option<u64>,
    candidates_token_count: Option<u64>,
    cached_content_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

pub(super) fn decode(event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
    let chunk: Chunk = parse(event)?;
    if chunk.error.is_some() {
        return Err(http::error_event(event));
    }
    if let Some(reason) = chunk.prompt_feedback.and_then(|feedback| feedback.block_reason) {
        return Err(ModelError::Refused { status: 400, message: format!("the provider blocked the prompt: {reason}") });
    }
    builder.served_by(&chunk.model_version);
    if let Some(usage) = chunk.usage_metadata
        && let Some(input) = usage.prompt_token_count
    {
        let reasoning = usage.thoughts_token_count;
        let output = usage.candidates_token_count.unwrap_or(0).saturating_add(reasoning.unwrap_or(0));
        builder.tokens = TokenCounts {
            input,
            output,
            cache_read: usage.cached_content_token_count,
            cache_creation: None,
            reasoning,
        };
    }
    let Some(candidate) = chunk.candidates.into_first() else { return Ok(()) };
    candidate.content.unwrap_or_default().parts.into_iter().for_each(|part| part.add_to(builder));
    builder.finish(match &*candidate.finish_reason {
        "" | "FINISH_REASON_UNSPECIFIED" => "",
        "STOP" => "stop",
        "MAX_TOKENS" => LENGTH,
        "SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" => CONTENT_FILTER,
        failure => {
            return Err(ModelError::unavailable(
                Outage::Server,
                format!("the provider gave up on its reply: {failure}"),
            ));
        }
    });
    Ok(())
}

impl Part<'_> {
    fn add_to(self, builder: &mut ReplyBuilder<'_>) {
        let signature = self.thought_signature.map(|signature| (SIGNATURE.to_owned(), signature.into()));
        if let Some(call) = self.function_call {
            let (args, extra) = (call.args.map_or("{}", RawValue::get), signature.into_iter().collect());
            return builder.call(CallFragment { index: None, id: &call.id, name: &call.name, args, extra });
        }
        builder.replay.extend(signature);
        if self.thought == Some(true) { builder.reasoning(&self.text) } else { builder.text(&self.text) }
    }
}
