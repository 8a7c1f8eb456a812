//! Opens a span for each model call, following OpenTelemetry's conventions for generative AI. The span holds no message
//! content.

use antler_protocol::Message;
use async_trait::async_trait;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use crate::{ChatModel, ChatRequest, ModelError, ReplySink};

pub(crate) struct Traced<M> {
    pub(crate) inner: M,
    pub(crate) vendor: &'static str,
    pub(crate) model: String,
}

#[async_trait]
impl<M: ChatModel> ChatModel for Traced<M> {
    fn name(&self) -> &str {
        self.inner.name()
    }

    async fn reply(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        let span = tracing::trace_span!(
            target: "gen_ai",
            "chat",
            otel.name = format!("chat {}", self.model),
            otel.kind = "client",
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = self.vendor,
            gen_ai.request.model = self.model,
            gen_ai.response.model = Empty,
            gen_ai.response.finish_reasons = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            "error.type" = Empty,
        );
        let reply = self.inner.reply(request, sink).instrument(span.clone()).await;
        match &reply {
            Ok(message) => record_reply(message, &span),
            Err(error) => drop(span.record("error.type", error.kind())),
        }
        reply
    }
}

fn record_reply(message: &Message, span: &Span) {
    let metadata = |key| message.response_metadata.get(key).and_then(|value| value.as_str());
    span.record("gen_ai.response.model", metadata("model_name"));
    span.record("gen_ai.response.finish_reasons", metadata("finish_reason"));
    if let Some(usage) = message.as_reply().and_then(|reply| reply.usage_metadata.as_ref()) {
        let cached = usage
            .input_token_details
            .get("cache_read")
            .and_then(|count| count.as_u64());
        span.record("gen_ai.usage.input_tokens", usage.input_tokens);
        span.record("gen_ai.usage.cache_read.input_tokens", cached);
        span.record("gen_ai.usage.output_tokens", usage.output_tokens);
    }
}
