//! A thread's state: reading it at any checkpoint, and writing it from outside a run.

use std::sync::Arc;

use antler_graph::{END, GraphSchema, START};
use antler_protocol::{
    Checkpoint, CheckpointId, CheckpointRef, History, JsonObject, Limit, Snapshot, Source, Thread, ThreadId, json,
};
use antler_storage::{IdleStatus, Tip};

use super::Threads;
use crate::branch::{Author, Branch};
use crate::{Result, RuntimeError};

/// LangGraph's name for the writer of a run's input. An update whose `as_node` is this name or [`START`] starts a turn.
const INPUT: &str = "__input__";

#[derive(Debug, Default)]
pub struct StateUpdate {
    /// The updates to the state, which are applied in order.
    pub values: Vec<JsonObject>,
    /// Sets what runs next as though this node had just run. If this is `None`, the next node stays the same.
    pub as_node: Option<String>,
    /// The checkpoint to fork from. If this is `None`, the update is added to the head.
    pub checkpoint_id: Option<CheckpointId>,
}

#[derive(Debug, Default)]
pub struct HistoryQuery {
    pub limit: Limit,
    /// Selects only the checkpoints that are older than this one.
    pub before: Option<CheckpointId>,
    /// Selects only this checkpoint.
    pub checkpoint_id: Option<CheckpointId>,
    pub metadata: JsonObject,
}

impl Threads {
    /// Returns the state at `checkpoint_id`, or the current state if that is `None`.
    pub async fn state(&self, thread_id: ThreadId, checkpoint_id: Option<CheckpointId>) -> Result<Snapshot> {
        let query = HistoryQuery {
            limit: Limit::ONE,
            checkpoint_id,
            ..HistoryQuery::default()
        };
        Ok(self.history(thread_id, query).await?.next().unwrap_or_default())
    }

    /// Returns the checkpoints of all branches. Each holds only its own update, not the whole state.
    pub async fn checkpoints(&self, thread_id: ThreadId) -> Result<History> {
        self.history_of(&self.storage.thread(thread_id).await?).await
    }

    /// Returns snapshots of all branches, newest first. Each is a whole state, so the iterator builds them one at a
    /// time.
    pub async fn history(
        &self,
        thread_id: ThreadId,
        query: HistoryQuery,
    ) -> Result<Box<dyn Iterator<Item = Snapshot> + Send + Sync>> {
        if let Some(hosted) = self.hosted(thread_id).await? {
            let snapshots = Box::pin(hosted.snapshots(query)).await?;
            return Ok(Box::new(snapshots.into_iter()));
        }
        let record = self.storage.thread(thread_id).await?;
        let history = self.history_of(&record).await?;
        let position = |id| {
            let found = history.checkpoints().iter().rposition(|checkpoint| checkpoint.id == id);
            found.ok_or_else(|| RuntimeError::not_found("Checkpoint", id))
        };
        let end = query.before.map_or(Ok(history.checkpoints().len()), position)?;
        let only_index = query.checkpoint_id.map(position).transpose()?;
        let matches_metadata = |checkpoint: &Checkpoint| {
            query.metadata.is_empty() || json::contains(&Snapshot::checkpoint_metadata(checkpoint), &query.metadata)
        };
        let chosen: Vec<_> = (0..end)
            .rev()
            .filter(|&index| only_index.is_none_or(|only| only == index))
            .filter(|&index| matches_metadata(&history.checkpoints()[index]))
            .take(query.limit.get())
            .collect();
        let snapshots = chosen
            .into_iter()
            .map(move |index| snapshot(&record.thread, &history, index));
        Ok(Box::new(snapshots))
    }

    /// Applies `update` as a new checkpoint. Fails if the thread is busy.
    pub async fn update_state(&self, thread_id: ThreadId, update: StateUpdate) -> Result<CheckpointRef> {
        let record = self.storage.thread(thread_id).await?;
        let before = self.histories.stored(&self.storage, thread_id, record.tip).await?;
        let base = Tip::from_history(&before);
        let keeps_next_step = update.as_node.is_none() && update.checkpoint_id.is_none();
        let history = self.apply_update(before, thread_id, &record.thread.metadata, update)?;
        let keeps_messages = history.head().is_some_and(|head| head.update.messages.is_empty());
        let interrupt = record.thread.interrupts.into_values().flatten().next();
        let idle_status = match (interrupt, record.thread.error) {
            // A pending interrupt survives an update that does not change the next step, such as a new title.
            (Some(interrupt), _) if keeps_next_step => IdleStatus::Interrupted(Some(interrupt)),
            // A failure survives such an update too, unless the update edits the messages, which may have caused it.
            (_, Some(error)) if keeps_next_step && keeps_messages => IdleStatus::Failed(error),
            _ => IdleStatus::at_head_of(&history),
        };
        self.storage
            .extend_history(thread_id, base, &history, idle_status)
            .await?;
        let head = history.head().expect("an update adds a checkpoint").id;
        self.histories.insert(thread_id, history);
        self.hub.notify_state_updated(self.storage.owner(), thread_id);
        Ok(CheckpointRef::new(thread_id, head))
    }

    /// Returns `history` with `update` added as a new checkpoint.
    pub(super) fn apply_update(
        &self,
        history: History,
        thread_id: ThreadId,
        thread_metadata: &JsonObject,
        update: StateUpdate,
    ) -> Result<History> {
        let (graph_id, graph_schema) = self.graph_of(thread_metadata)?;
        let metadata = Arc::new(JsonObject::from_iter([
            ("graph_id".to_owned(), graph_id.into()),
            ("thread_id".to_owned(), thread_id.to_string().into()),
        ]));
        let mut branch = Branch::new(
            history,
            update.checkpoint_id,
            &graph_schema.state,
            Author { run_id: None, metadata },
        )?;
        let changes = update
            .values
            .into_iter()
            .map(|values| graph_schema.state.parse(values))
            .collect::<Result<_, _>>();
        let changes = changes.map_err(|error| RuntimeError::BadUpdate(error.to_string()))?;
        branch.check_removals(&changes)?;
        let next = match update.as_node.as_deref() {
            None => branch.tip().next.clone(),
            Some(END) => None,
            Some(INPUT) => (graph_schema.route)(START, &branch.state().with(&changes)).into_node(),
            Some(node) if node == START || graph_schema.has_node(node) => {
                (graph_schema.route)(node, &branch.state().with(&changes)).into_node()
            }
            Some(node) => {
                return Err(RuntimeError::BadUpdate(format!(
                    "as_node: the graph has no node `{node}`"
                )));
            }
        };
        branch.add_checkpoint(Source::Update, changes, next);
        Ok(branch.history().clone())
    }

    /// Returns the id and schema of the thread's graph, which must be a native one.
    fn graph_of<'a>(&'a self, thread_metadata: &'a JsonObject) -> Result<(&'a str, &'a GraphSchema)> {
        let unknown =
            || RuntimeError::BadUpdate("the thread's `metadata.graph_id` must name a graph of this server".into());
        let graph_id = self.graphs.id_for_thread(thread_metadata).ok_or_else(unknown)?;
        let schema = self.graphs.schema(graph_id).map_err(|_| unknown())?;
        Ok((graph_id, schema))
    }
}

fn snapshot(thread: &Thread, history: &History, index: usize) -> Snapshot {
    let checkpoint = &history.checkpoints()[index];
    let later = &history.checkpoints()[index + 1..];
    let mut snapshot = Snapshot::new(thread.thread_id, checkpoint, history.state_at(checkpoint.id));
    if let Some(task) = snapshot.tasks.first_mut() {
        let step = later
            .iter()
            .find(|child| child.parent == Some(checkpoint.id) && child.source == Source::Loop);
        task.result = step.map(|step| json::to_raw(&step.update.for_clients()));
        if later.is_empty() {
            task.error = thread.error.as_ref().map(ToString::to_string);
            task.interrupts = thread.interrupts.values().flatten().cloned().collect();
            snapshot.interrupts = task.interrupts.clone();
        }
    }
    snapshot
}
