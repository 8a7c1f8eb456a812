//! A model with fallbacks, which are tried when it fails.

use std::sync::Arc;

use antler_protocol::Message;
use async_trait::async_trait;

use crate::chat::TrackingSink;
use crate::{ChatModel, ChatRequest, ModelError, Notice, ReplySink};

/// Tries each model in turn, until one replies.
///
/// A context overflow is returned at once, since the caller must shorten the history.
pub(crate) struct Fallback {
    primary: Arc<dyn ChatModel>,
    fallbacks: Vec<Arc<dyn ChatModel>>,
}

impl Fallback {
    pub(crate) fn new(primary: Arc<dyn ChatModel>, fallbacks: Vec<Arc<dyn ChatModel>>) -> Self {
        Self { primary, fallbacks }
    }
}

#[async_trait]
impl ChatModel for Fallback {
    fn name(&self) -> &str {
        self.primary.name()
    }

    async fn reply(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        let mut sink = TrackingSink::new(sink);
        let mut model = &self.primary;
        let mut fallbacks = self.fallbacks.iter();
        let mut earlier_failures = String::new();
        let mut first_bad_request = None;
        loop {
            let error = match model.reply(request, &mut sink).await {
                Ok(message) => return Ok(message),
                Err(error) => error,
            };
            let next = match fallbacks.next() {
                Some(next) if !error.is_context_overflow() && sink.restart() => next,
                _ => {
                    // If an earlier model refused the request as invalid, that kind of error is returned instead of the
                    // last model's, because the caller can recover from it by changing the request.
                    let message = format!("{earlier_failures}{error}");
                    let error = if error.is_context_overflow() {
                        error
                    } else {
                        first_bad_request.unwrap_or(error)
                    };
                    return Err(error.map_message(|_| message));
                }
            };
            tracing::warn!("{error}; falling back to `{}`", next.name());
            sink.notice(Notice::Fallback {
                from: model.name(),
                to: next.name(),
                error: &error,
            });
            earlier_failures += &format!("{error}; then ");
            if let ModelError::Refused {
                status: 400 | 415 | 422,
                ..
            } = error
            {
                first_bad_request.get_or_insert(error);
            }
            model = next;
        }
    }
}
