//! The messages of a thread's current branch, each with the checkpoint that added it.

use std::collections::HashMap;
use std::sync::Arc;

use antler_protocol::{Checkpoint, History, Message, SharedMessage, State};

pub(super) struct Timeline {
    pub(super) history: History,
    /// The checkpoint that added each message, by message id. Only the current branch is included, because a
    /// regenerated turn reuses the id of the user's message on another branch.
    origins: HashMap<String, Arc<Checkpoint>>,
}

impl Timeline {
    pub(super) fn new(history: History) -> Self {
        let mut origins = HashMap::new();
        for checkpoint in history.head().map(|head| history.lineage(head.id)).unwrap_or_default() {
            for message in checkpoint.update.put_messages() {
                origins.entry(message.id.clone()).or_insert_with(|| checkpoint.clone());
            }
        }
        Self { history, origins }
    }

    pub(super) fn state(&self) -> &State {
        self.history.head_state()
    }

    pub(super) fn messages(&self) -> &[SharedMessage] {
        self.state().messages()
    }

    pub(super) fn position(&self, message_id: &str) -> Option<usize> {
        self.messages().iter().rposition(|message| message.id == message_id)
    }

    /// The checkpoint that added the message at `index`.
    pub(super) fn origin(&self, index: usize) -> &Checkpoint {
        self.origins
            .get(&self.messages()[index].id)
            .expect("a state is made of its checkpoints' messages")
    }

    /// The index of the user's latest message.
    pub(super) fn last_user_message(&self) -> Option<usize> {
        self.messages().iter().rposition(|message| message.is_human())
    }

    /// The index of the user's first message after the one at `index`.
    pub(super) fn next_user_message(&self, index: usize) -> Option<usize> {
        (index + 1..self.messages().len()).find(|&later| self.messages()[later].is_human())
    }

    /// Whether the last turn still has a step to take, because it is running, or was stopped, or failed.
    pub(super) fn is_unfinished(&self) -> bool {
        self.history.head().is_some_and(|head| head.next.is_some())
    }
}

/// Whether the app sent this message on the user's behalf, such as quoted context or the answer from a form.
pub(crate) fn is_hidden(message: &Message) -> bool {
    message
        .additional_kwargs
        .get("hide_from_ui")
        .is_some_and(|flag| flag == true)
}
