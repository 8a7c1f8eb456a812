//! One event of a `streamGenerateContent` stream.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::SIGNATURE;
use crate::reply::{CONTENT_FILTER, CallFragment, LENGTH, ReplyBuilder, TokenCounts};
use crate::wire::Decoder;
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
    finish_message: Text<'a>,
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
    block_reason_message: Option<String>,
}

#[derive(Default)]
pub(crate) struct GeminiDecoder;

impl Decoder for GeminiDecoder {
    fn decode(&mut self, event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        let chunk: Chunk = parse(event)?;
        if chunk.error.is_some() {
            return Err(http::error_event(event));
        }
        if let Some(Feedback {
            block_reason: Some(reason),
            block_reason_message,
        }) = chunk.prompt_feedback
        {
            let reason = with_explanation(&reason, &block_reason_message.unwrap_or_default());
            let message = format!("the provider blocked the prompt: {reason}");
            return Err(ModelError::Refused { status: 400, message });
        }
        builder.set_model_name(&chunk.model_version);
        if let Some(tokens) = chunk.usage_metadata.and_then(Usage::into_tokens) {
            builder.tokens = tokens;
        }
        match chunk.candidates.into_first() {
            Some(candidate) => candidate.add_to(builder),
            None => Ok(()),
        }
    }
}

impl Candidate<'_> {
    fn add_to(self, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        self.content
            .unwrap_or_default()
            .parts
            .into_iter()
            .for_each(|part| part.add_to(builder));
        let explained = || with_explanation(&self.finish_reason, &self.finish_message);
        let finish_reason = match &*self.finish_reason {
            // The reply has not finished yet. `finish` ignores an empty reason.
            "" | "FINISH_REASON_UNSPECIFIED" => "",
            "STOP" => "stop",
            "MAX_TOKENS" => LENGTH,
            "SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "IMAGE_SAFETY" => {
                builder.set_refusal_reason(&explained());
                CONTENT_FILTER
            }
            _ => {
                let message = format!("the provider gave up on its reply: {}", explained());
                return Err(ModelError::unavailable(Outage::Server, message));
            }
        };
        builder.finish(finish_reason);
        Ok(())
    }
}

fn with_explanation(reason: &str, explanation: &str) -> String {
    if explanation.is_empty() {
        reason.to_owned()
    } else {
        format!("{reason} ({explanation})")
    }
}

impl Usage {
    fn into_tokens(self) -> Option<TokenCounts> {
        let reasoning = self.thoughts_token_count;
        Some(TokenCounts {
            input: self.prompt_token_count?,
            output: self
                .candidates_token_count
                .unwrap_or(0)
                .saturating_add(reasoning.unwrap_or(0)),
            cache_read: self.cached_content_token_count,
            cache_creation: None,
            reasoning,
        })
    }
}

impl Part<'_> {
    fn add_to(self, builder: &mut ReplyBuilder<'_>) {
        let signature = self
            .thought_signature
            .map(|signature| (SIGNATURE.to_owned(), signature.into()));
        if let Some(call) = self.function_call {
            let args = call.args.map_or("{}", RawValue::get);
            let extra = signature.into_iter().collect();
            return builder.call(CallFragment {
                index: None,
                id: &call.id,
                name: &call.name,
                args,
                extra,
            });
        }
        builder.replay.extend(signature);
        if self.thought == Some(true) {
            builder.reasoning(&self.text)
        } else {
            builder.text(&self.text)
        }
    }
}
