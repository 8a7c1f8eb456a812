//! A branch of a thread's checkpoint tree, to which a run or a state update appends checkpoints.

use std::sync::Arc;

use antler_graph::StateSchema;
use antler_protocol::{Checkpoint, CheckpointId, History, JsonObject, RunId, Source, State, Timestamp, Update};

use crate::{Result, RuntimeError};

pub(crate) struct Branch {
    history: History,
    tip: Arc<Checkpoint>,
    state: State,
    /// The thread-wide values, such as the title, that a fork inherits from the head. `state` includes them from the
    /// start, so that the graph sees them, and they are written to the first new checkpoint.
    inherited: Update,
    author: Author,
}

/// The run, if any, and the metadata that new checkpoints are attributed to.
#[derive(Clone)]
pub(crate) struct Author {
    pub(crate) run_id: Option<RunId>,
    pub(crate) metadata: Arc<JsonObject>,
}

impl Author {
    fn checkpoint(
        &self,
        parent: Option<&Checkpoint>,
        source: Source,
        update: Update,
        next: Option<String>,
    ) -> Arc<Checkpoint> {
        Arc::new(Checkpoint {
            id: CheckpointId::generate(),
            parent: parent.map(|parent| parent.id),
            run_id: self.run_id,
            created_at: Timestamp::now(),
            source,
            step: parent.map_or(-1, |parent| parent.step + 1),
            next,
            metadata: self.metadata.clone(),
            update,
        })
    }
}

impl Branch {
    /// Starts a branch at the checkpoint `from`, or at the head if that is `None`.
    ///
    /// An empty history first gets a root checkpoint without messages. Editing a message forks from its parent, so the
    /// first message needs a parent too.
    pub(crate) fn new(
        mut history: History,
        from: Option<CheckpointId>,
        schema: &StateSchema,
        author: Author,
    ) -> Result<Self> {
        let tip = match (from, history.head()) {
            (Some(id), _) => history
                .get(id)
                .ok_or_else(|| RuntimeError::not_found("Checkpoint", id))?
                .clone(),
            (None, Some(head)) => head.clone(),
            (None, None) => {
                let root = author.checkpoint(None, Source::Input, schema.initial(), None);
                history.push(root.clone());
                root
            }
        };
        let state = history.state_at(tip.id);
        let inherited = state.changes_in(schema.thread_wide_values(history.head_state()));
        Ok(Self {
            history,
            tip,
            state: state.with(&inherited),
            inherited,
            author,
        })
    }

    pub(crate) fn history(&self) -> &History {
        &self.history
    }

    pub(crate) fn tip(&self) -> &Arc<Checkpoint> {
        &self.tip
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }

    pub(crate) fn is_at_head(&self) -> bool {
        self.history.head().is_some_and(|head| head.id == self.tip.id)
    }

    /// Rejects a client's update that removes a message which the state does not have.
    pub(crate) fn check_removals(&self, update: &Update) -> Result<()> {
        match self.state.unknown_removed_id(update) {
            Some(id) => Err(RuntimeError::BadUpdate(format!(
                "messages: there is no message `{id}` to remove"
            ))),
            None => Ok(()),
        }
    }

    /// Appends a checkpoint to the branch. The new checkpoint becomes the thread's head.
    pub(crate) fn add_checkpoint(&mut self, source: Source, update: Update, next: Option<String>) {
        let update = std::mem::take(&mut self.inherited).and(self.state.changes_in(update));
        self.tip = self.author.checkpoint(Some(&self.tip), source, update, next);
        self.history.push(self.tip.clone());
        self.state = self.history.head_state().clone();
    }
}
