//! Steering: a request adds its input to the run in progress, instead of starting a run.

use antler_protocol::{Message, MessageEdit, MultitaskStrategy, RunRequest, ThreadId, Update};

use super::{RunInput, Runs};
use crate::Result;

impl Runs {
    /// Adds the request's input to the thread's run in progress. Returns false, and stores nothing, if there is none.
    pub async fn steer(&self, thread_id: ThreadId, request: RunRequest) -> Result<bool> {
        let request = RunRequest {
            multitask_strategy: MultitaskStrategy::Steer,
            ..request
        };
        let admission = self.prepare(Some(thread_id), request).await?;
        Ok(self.storage.steer(admission).await?.is_some())
    }
}

/// Returns the input with its messages marked as steering, or `None` if it has no message or is a command.
pub(super) fn steering_update(input: RunInput) -> Option<Update> {
    let RunInput::Begin(mut update) = input else {
        return None;
    };
    for edit in &mut update.messages {
        if let MessageEdit::Put(message) = edit {
            let mut marked = Message::clone(message);
            marked.additional_kwargs.insert(Message::STEERING.into(), true.into());
            *message = marked.into();
        }
    }
    let has_message = update.put_messages().next().is_some();
    has_message.then_some(update)
}
