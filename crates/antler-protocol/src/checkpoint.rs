//! A thread's history: an immutable tree of checkpoints, each of which is its parent plus one update.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{CheckpointId, JsonObject, RunId, State, ThreadId, Timestamp, Update};

#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub id: CheckpointId,
    pub parent: Option<CheckpointId>,
    /// The run that wrote this checkpoint, or `None` if a client's state update did.
    pub run_id: Option<RunId>,
    pub created_at: Timestamp,
    pub source: Source,
    /// The step number, which is -1 for the root and grows by one with each child.
    pub step: i64,
    /// The node that runs next, or `None` at the end of a turn.
    pub next: Option<String>,
    pub metadata: Arc<JsonObject>,
    pub update: Update,
}

/// The kind of operation that wrote a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Input,
    Loop,
    Update,
    Fork,
}

/// A reference to a checkpoint, in the API's format.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct CheckpointRef {
    pub thread_id: ThreadId,
    pub checkpoint_ns: &'static str,
    pub checkpoint_id: CheckpointId,
}

impl CheckpointRef {
    pub fn new(thread_id: ThreadId, checkpoint_id: CheckpointId) -> Self {
        Self {
            thread_id,
            checkpoint_ns: "",
            checkpoint_id,
        }
    }
}

/// All checkpoints of a thread, oldest first. The last one is the head, whichever branch it is on.
#[derive(Clone, Debug, Default)]
pub struct History {
    checkpoints: Arc<Vec<Arc<Checkpoint>>>,
    head_state: State,
}

impl History {
    pub fn new(checkpoints: Vec<Arc<Checkpoint>>) -> Self {
        let mut history = Self {
            checkpoints: checkpoints.into(),
            head_state: State::default(),
        };
        history.head_state = history.head().map(|head| history.replay(head.id)).unwrap_or_default();
        history
    }

    pub fn checkpoints(&self) -> &[Arc<Checkpoint>] {
        &self.checkpoints
    }

    pub fn head(&self) -> Option<&Arc<Checkpoint>> {
        self.checkpoints.last()
    }

    pub fn head_state(&self) -> &State {
        &self.head_state
    }

    pub fn get(&self, id: CheckpointId) -> Option<&Arc<Checkpoint>> {
        self.checkpoints.iter().rfind(|checkpoint| checkpoint.id == id)
    }

    /// The state at a checkpoint of this history.
    pub fn state_at(&self, id: CheckpointId) -> State {
        match self.head() {
            Some(head) if head.id == id => self.head_state.clone(),
            _ => self.replay(id),
        }
    }

    /// Appends `checkpoint` as the new head. Its parent must be in this history.
    pub fn push(&mut self, checkpoint: Arc<Checkpoint>) {
        let before = checkpoint
            .parent
            .map(|parent| self.state_at(parent))
            .unwrap_or_default();
        self.head_state = before.with(&checkpoint.update);
        Arc::make_mut(&mut self.checkpoints).push(checkpoint);
    }

    /// Returns the head as a root checkpoint that holds the whole state. Pruning replaces the history with it.
    pub fn head_as_root(&self) -> Option<Checkpoint> {
        let head = self.head()?;
        Some(Checkpoint {
            parent: None,
            update: self.head_state.to_update(),
            ..Checkpoint::clone(head)
        })
    }

    /// The checkpoint `id` and its ancestors, oldest first. A parent is older than its children, so one pass from newest
    /// to oldest finds them all.
    #[doc(hidden)]
    pub fn lineage(&self, id: CheckpointId) -> Vec<&Arc<Checkpoint>> {
        let mut wanted = Some(id);
        let mut lineage = Vec::new();
        for checkpoint in self.checkpoints.iter().rev() {
            if wanted == Some(checkpoint.id) {
                lineage.push(checkpoint);
                wanted = checkpoint.parent;
            }
        }
        lineage.reverse();
        lineage
    }

    /// Rebuilds the state at `id` by applying the updates of its lineage.
    fn replay(&self, id: CheckpointId) -> State {
        let updates = Vec::from_iter(self.lineage(id).into_iter().map(|checkpoint| &checkpoint.update));
        State::default().with_all(&updates)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Message;

    fn add_checkpoint(history: &mut History, parent: Option<CheckpointId>, text: &str) -> CheckpointId {
        let id = CheckpointId::generate();
        history.push(Arc::new(Checkpoint {
            id,
            parent,
            run_id: None,
            created_at: Timestamp::now(),
            source: Source::Update,
            step: 0,
            next: None,
            metadata: Arc::default(),
            update: Update::message(Message::human(text)),
        }));
        id
    }

    fn transcript(state: &State) -> String {
        state.messages().iter().map(|message| message.text()).collect()
    }

    #[test]
    fn a_fork_becomes_the_head_and_leaves_the_old_branch_intact() {
        let mut history = History::default();
        let root = add_checkpoint(&mut history, None, "a");
        let old = add_checkpoint(&mut history, Some(root), "b");
        let fork = add_checkpoint(&mut history, Some(root), "c");
        add_checkpoint(&mut history, Some(fork), "d");

        assert_eq!(transcript(history.head_state()), "acd");
        assert_eq!(transcript(&history.state_at(old)), "ab");
        assert_eq!(
            History::new(history.checkpoints().to_vec()).head_state(),
            history.head_state()
        );
        assert_eq!(
            History::new(vec![history.head_as_root().unwrap().into()]).head_state(),
            history.head_state()
        );
    }
}
