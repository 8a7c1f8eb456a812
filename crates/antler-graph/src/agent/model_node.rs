//! The `model` step: calls the model once, and streams its reply as it is generated.

use antler_model::{ChatModel, ChatRequest, ModelError, Notice, ReplySink};
use antler_protocol::finish_reason::CANCELLED;
use antler_protocol::{Message, MessageDelta, Span, SpanKind, State, Update};
use parking_lot::Mutex;
use serde_json::json;

use super::{Agent, MODEL, PendingWrites, route};
use crate::model_span::reply_in_span;
use crate::{Context, Event, GraphError, ModelResponse, Next, NextModel, Step};

impl Agent {
    pub(super) async fn model_node(&self, state: &State, context: &Context) -> Result<Step, GraphError> {
        let mut pending = PendingWrites::new(state);
        let call = ModelCall {
            model: &*self.model,
            partial_reply: Mutex::default(),
            last_answer: Mutex::default(),
        };
        let next = match context.unless_cancelled(self.reply(&call, &mut pending, context)).await {
            Some(Ok(())) => route(MODEL, pending.state()),
            Some(Err(error)) => return Err(error),
            None => {
                let last_answer = call.last_answer.into_inner();
                let partial_reply = call.partial_reply.into_inner().into_update();
                // Both updates are saved, in this order. Either may be empty.
                pending.write(MODEL, last_answer.and(partial_reply));
                Next::Cancelled
            }
        };
        Ok(pending.into_step(next))
    }

    async fn reply(
        &self,
        call: &ModelCall<'_>,
        pending: &mut PendingWrites,
        context: &Context,
    ) -> Result<(), GraphError> {
        for middleware in &self.middleware {
            let update = middleware.before_model(pending.state(), context).await?;
            pending.write_for_hook(middleware.name(), "before_model", update);
        }
        let request = ChatRequest {
            system_prompt: self.system_prompt.clone(),
            messages: pending.state().messages().to_vec(),
            tools: self.tools.specs(),
        };
        let chain = NextModel {
            wrappers: &self.middleware,
            model: call,
        };
        let ModelResponse { mut message, update } = chain.run(request, pending.state(), context).await?;
        pending.write(MODEL, update);
        for middleware in self.middleware.iter().rev() {
            let update = middleware.after_model(&mut message, pending.state(), context).await?;
            pending.write_for_hook(middleware.name(), "after_model", update);
        }
        pending.write(MODEL, Update::message(message));
        Ok(())
    }
}

/// The call to the model itself, which runs inside all `wrap_model_call` hooks.
pub(crate) struct ModelCall<'a> {
    model: &'a dyn ChatModel,
    partial_reply: Mutex<PartialReply>,
    /// The last complete reply that has text and calls no tool. It is saved if a middleware calls the model again and
    /// that call is cancelled.
    last_answer: Mutex<Update>,
}

impl ModelCall<'_> {
    pub(crate) async fn invoke(&self, request: &ChatRequest, context: &Context) -> Result<Message, ModelError> {
        self.start_reply(context);
        let span = context.start_span(Span::new(SpanKind::Model, self.model.name()));
        let mut sink = EventSink {
            call: self,
            context,
            discarded_text: None,
        };
        let reply = reply_in_span(&span, self.model, request, &mut sink).await;
        let reply = reply.inspect_err(|error| {
            let partial_text = sink.last_text();
            span.update(|span| span.partial_text = partial_text);
            span.fail(error);
        })?;
        let reply = Message {
            id: self.partial_reply.lock().id.clone(),
            ..reply
        };
        context.emit(Event::ReplyFinished(&reply));
        if !reply.calls_tools() && !reply.text().trim().is_empty() {
            *self.last_answer.lock() = Update::message(reply.clone());
        }
        Ok(reply)
    }

    /// Every attempt streams under a new id, so that no client appends one attempt's text to another's.
    fn start_reply(&self, context: &Context) {
        // The provider's id is not used: it may change from chunk to chunk, or repeat from reply to reply.
        let id = Message::generate_id();
        context.emit(Event::ReplyStarted {
            message_id: &id,
            model: self.model.name(),
        });
        *self.partial_reply.lock() = PartialReply {
            id,
            ..PartialReply::default()
        };
    }
}

/// The part of a reply that has been streamed so far, which is saved if the run is cancelled. Incomplete tool calls are
/// dropped.
#[derive(Default)]
struct PartialReply {
    id: String,
    text: String,
    reasoning: String,
}

impl PartialReply {
    fn into_update(self) -> Update {
        if self.text.is_empty() && self.reasoning.is_empty() {
            return Update::default();
        }
        let mut message = Message {
            id: self.id,
            ..Message::ai(self.text)
        };
        message.set_finish_reason(CANCELLED);
        if !self.reasoning.is_empty() {
            message
                .additional_kwargs
                .insert(Message::REASONING.into(), self.reasoning.into());
        }
        Update::message(message)
    }
}

/// Turns a model's deltas and notices into the run's events.
struct EventSink<'a> {
    call: &'a ModelCall<'a>,
    context: &'a Context,
    /// The text of the last attempt that failed after it had streamed some text.
    discarded_text: Option<String>,
}

impl EventSink<'_> {
    /// Returns the text that the user saw last. If a retry failed before its first token, this is the text of an
    /// earlier attempt.
    fn last_text(&mut self) -> Option<String> {
        let text = self.call.partial_reply.lock().text.clone();
        if text.is_empty() {
            self.discarded_text.take()
        } else {
            Some(text)
        }
    }
}

impl ReplySink for EventSink<'_> {
    fn delta(&mut self, delta: MessageDelta<'_>) {
        match delta {
            MessageDelta::Text(text) => self.call.partial_reply.lock().text.push_str(text),
            MessageDelta::Reasoning(text) => self.call.partial_reply.lock().reasoning.push_str(text),
            MessageDelta::ToolCall(_) => {}
        }
        self.context.emit(Event::ReplyDelta(delta));
    }

    fn restart(&mut self) -> bool {
        self.discarded_text = self.last_text();
        self.call.start_reply(self.context);
        true
    }

    fn notice(&mut self, notice: Notice<'_>) {
        self.context.report(&match notice {
            Notice::Retry {
                model,
                attempt,
                max_attempts,
                wait,
                error,
            } => json!({
                "type": "llm_retry",
                "model": model,
                "attempt": attempt,
                "max_attempts": max_attempts,
                "wait_ms": wait.as_millis(),
                "reason": error.kind(),
                "message": format!("{error}; trying again in {:.1} s", wait.as_secs_f64()),
            }),
            Notice::Fallback { from, to, error } => json!({
                "type": "llm_fallback",
                "from": from,
                "to": to,
                "reason": error.kind(),
                "message": format!("{error}; falling back to `{to}`"),
            }),
        });
    }
}
