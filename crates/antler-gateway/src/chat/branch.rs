//! Continues a conversation in a new thread, from the end of one of its turns.

use antler_protocol::{CheckpointId, JsonObject, ThreadId, ThreadStatus};
use antler_runtime::ThreadFork;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Chat, Timeline, busy_error, conflict};
use crate::error::Result;

/// The thread metadata keys that DeerFlow's web app uses to mark a side chat and a pinned chat.
const SIDE_CHAT_KEY: &str = "deerflow_sidecar";
const PINNED_KEY: &str = "deerflow_pinned";

#[derive(Deserialize, ToSchema)]
pub struct BranchRequest {
    /// The id of a reply. The new thread has the history up to the end of that reply's turn.
    pub message_id: String,
    /// The ids of other replies in the same turn. The turn is found from the latest reply among these and `message_id`.
    /// Ids that match no reply in the thread are ignored.
    #[serde(default)]
    pub message_ids: Vec<String>,
    /// The new thread's title. The default is the title of the original thread.
    pub title: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct BranchedThread {
    thread_id: ThreadId,
    parent_thread_id: ThreadId,
    parent_checkpoint_id: CheckpointId,
    branched_from_message_id: String,
    workspace_clone_mode: FileCopy,
}

/// Whether the thread's files were copied. Earlier versions of files are not kept, so only a branch from the last turn
/// gets a copy.
#[derive(Serialize, ToSchema)]
enum FileCopy {
    #[serde(rename = "current_thread_best_effort")]
    Copied,
    #[serde(rename = "skipped_historical_turn")]
    Skipped,
}

impl Chat<'_> {
    pub async fn branch(&self, request: BranchRequest) -> Result<BranchedThread> {
        let parent = self.thread().await?;
        if parent.metadata.get(SIDE_CHAT_KEY).is_some_and(|flag| flag == true) {
            return Err(conflict("A side chat cannot be branched"));
        }
        let timeline = self.timeline().await?;
        let reply_ids = request.message_ids.iter().chain([&request.message_id]);
        let last_reply = reply_ids
            .filter_map(|id| timeline.position(id))
            .filter(|&index| timeline.messages()[index].as_reply().is_some())
            .max()
            .ok_or_else(|| conflict("The thread has no such reply to branch from"))?;
        let next_user_message = timeline.next_user_message(last_reply);
        let is_last_turn = next_user_message.is_none();
        if is_last_turn && parent.status == ThreadStatus::Busy {
            return Err(busy_error());
        }
        if is_last_turn {
            // The files will be copied. Their size is not known yet, so only a quota that is already exceeded fails.
            self.gateway.check_disk_quota(0).await?;
        }

        let message_count = next_user_message.unwrap_or(timeline.messages().len());
        let (checkpoint_id, mut values) = state_before(&timeline, message_count);
        let title = request.title.filter(|title| !title.trim().is_empty()).map(Value::from);
        if let Some(title) = title.or_else(|| timeline.state().channel("title").cloned()) {
            values.insert("title".to_owned(), title);
        }
        let mut metadata = parent.metadata;
        metadata.shift_remove(PINNED_KEY);
        metadata.insert("branch_parent_thread_id".to_owned(), self.thread_id.to_string().into());
        metadata.insert("branch_parent_message_id".to_owned(), request.message_id.clone().into());
        let fork = ThreadFork {
            checkpoint_id,
            values,
            metadata,
            copies_files: is_last_turn,
        };
        let thread = self.gateway.runtime.threads().fork(self.thread_id, fork).await?;
        Ok(BranchedThread {
            thread_id: thread.thread_id,
            parent_thread_id: self.thread_id,
            parent_checkpoint_id: checkpoint_id,
            branched_from_message_id: request.message_id,
            workspace_clone_mode: if is_last_turn {
                FileCopy::Copied
            } else {
                FileCopy::Skipped
            },
        })
    }
}

/// Returns a checkpoint to fork from, and a state update to apply to it, which together leave only the first `count`
/// messages. `count` must be at least 1.
fn state_before(timeline: &Timeline, count: usize) -> (CheckpointId, JsonObject) {
    // A message's origin is the checkpoint that added it.
    let last_kept_origin = timeline.origin(count - 1);
    if count == timeline.messages().len() {
        let head = timeline.history.head().map_or(last_kept_origin.id, |head| head.id);
        return (head, JsonObject::new());
    }
    let first_dropped_origin = timeline.origin(count);
    match first_dropped_origin.parent {
        Some(parent) if last_kept_origin.step < first_dropped_origin.step => (parent, JsonObject::new()),
        // A single checkpoint added several turns, as after an import or a prune, so the later turns' messages have to
        // be removed.
        _ => {
            let state = timeline.history.state_at(last_kept_origin.id);
            let is_dropped = |id: &str| timeline.position(id).is_none_or(|index| index >= count);
            let dropped = state.messages().iter().filter(|message| is_dropped(&message.id));
            let removals = dropped.map(|message| json!({"type": "remove", "id": message.id, "content": ""}));
            (
                last_kept_origin.id,
                JsonObject::from_iter([("messages".to_owned(), removals.collect())]),
            )
        }
    }
}
