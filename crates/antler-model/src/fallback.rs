//! A model that others stand in for when it fails.

use std::sync::Arc;

use antler_protocol::Message;
use async_trait::async_trait;

use crate::chat::TrackingSink;
use crate::{ChatModel, ChatRequest, ModelError, Notice, ReplySink};

/// Asks each model in turn, until one replies or has shown part of a reply.
///
/// A context overflow is returned at once, since its remedy is a shorter history.
pub(crate) struct Fallback {
    first: Arc<dyn ChatModel>,
    others: Vec<Arc<dyn ChatModel>>,
}

impl Fallback {
    pub(crate) fn new(first: Arc<dyn ChatModel>, others: Vec<Arc<dyn ChatModel>>) -> Self {
        Self { first, others }
    }
}

#[async_trait]
impl ChatModel for Fallback {
    fn name(&self) -> &str {
        self.first.name()
    }

    async fn reply(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        let mut sink = TrackingSink::new(sink);
        let (mut model, mut others) = (&self.first, self.others.iter());
        let mut earlier_failures = String::new();
        loop {
            let error = match model.reply(request, &mut sink).await {
                Ok(message) => return Ok(message),
                Err(error) => error,
            };
            let Some(next) = others.next().filter(|_| !sink.has_output() && !error.is_context_overflow()) else {
                return Err(error.map_message(|last| format!("{earlier_failures}{last}")));
            };
            tracing::warn!("{error}; falling back to `{}`", next.name());
            sink.notice(Notice::Fallback { from: model.name(), to: next.name(), error: &error });
            earlier_failures += &format!("{error}; then ");
            model = next;
        }
    }
}
