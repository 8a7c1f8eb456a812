//! Records a model call as a span, with its retries and its token counts.

use antler_model::{ChatModel, ChatRequest, ModelError, Notice, NullSink, ReplySink};
use antler_protocol::text::head;
use antler_protocol::{Message, MessageDelta, Retry, Span, SpanKind, SpanOutcome, Timestamp};

use crate::span_log::MAX_ERROR_CHARS;
use crate::{Context, OpenSpan};

impl Context {
    /// Like [`ChatModel::ask`], but the call gets a span with this `purpose`.
    #[doc(hidden)]
    pub async fn ask_model(&self, model: &dyn ChatModel, purpose: &str, prompt: String) -> Result<Message, ModelError> {
        let span = self.start_span(Span {
            purpose: Some(purpose.to_owned()),
            ..Span::new(SpanKind::Model, model.name())
        });
        let request = ChatRequest {
            messages: vec![Message::human(prompt).into()],
            ..ChatRequest::default()
        };
        reply_in_span(&span, model, &request, &mut NullSink)
            .await
            .inspect_err(|error| span.fail(error))
    }
}

/// Calls `model`, and ends `span` if the call succeeds. On failure the span stays open, so that the caller can add
/// details before ending it.
pub(crate) async fn reply_in_span(
    span: &OpenSpan,
    model: &dyn ChatModel,
    request: &ChatRequest,
    sink: &mut dyn ReplySink,
) -> Result<Message, ModelError> {
    let message = model.reply(request, &mut RetryRecorder { span, sink }).await?;
    if let Some(usage) = message.as_reply().and_then(|reply| reply.usage_metadata.as_ref()) {
        span.update(|span| {
            span.input_tokens = Some(usage.input_tokens);
            span.output_tokens = Some(usage.output_tokens);
        });
    }
    span.end(SpanOutcome::Success);
    Ok(message)
}

/// Forwards every call to `sink`, and adds each retry and fallback to `span`.
struct RetryRecorder<'a> {
    span: &'a OpenSpan,
    sink: &'a mut dyn ReplySink,
}

impl ReplySink for RetryRecorder<'_> {
    fn delta(&mut self, delta: MessageDelta<'_>) {
        self.sink.delta(delta);
    }

    fn restart(&mut self) -> bool {
        self.sink.restart()
    }

    fn notice(&mut self, notice: Notice<'_>) {
        let (error, wait_ms, fallback) = match notice {
            Notice::Retry { error, wait, .. } => (error, wait.as_millis() as u64, None),
            Notice::Fallback { error, to, .. } => (error, 0, Some(to.to_owned())),
        };
        let retry = Retry {
            failed_at: Timestamp::now(),
            error: head(&error.to_string(), MAX_ERROR_CHARS).to_owned(),
            wait_ms,
            fallback,
        };
        self.span.update(|span| span.retries.push(retry));
        self.sink.notice(notice);
    }
}
