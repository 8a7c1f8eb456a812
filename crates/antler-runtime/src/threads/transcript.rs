//! A thread's messages a page at a time, each with where it came from.

use std::collections::HashMap;

use antler_protocol::{Limit, RunId, SharedMessage, ThreadId, Timestamp};

use super::Threads;
use crate::Result;

#[derive(Clone, Debug)]
pub struct TranscriptEntry {
    /// Its place among the thread's current messages, from 1.
    pub number: usize,
    pub message: SharedMessage,
    /// The run that first wrote it, unless a client did.
    pub run_id: Option<RunId>,
    pub created_at: Timestamp,
}

impl Threads {
    /// The last `limit` messages before the one numbered `before`, or of all, oldest first.
    pub async fn transcript(
        &self,
        thread_id: ThreadId,
        before: Option<usize>,
        limit: Limit,
    ) -> Result<Vec<TranscriptEntry>> {
        let history = self.checkpoints(thread_id).await?;
        let mut origins = HashMap::new();
        for checkpoint in history.checkpoints() {
            for message in checkpoint.update.put_messages() {
                origins.entry(&message.id).or_insert(checkpoint);
            }
        }
        let messages = history.head_state().messages();
        let end = before.map_or(messages.len(), |before| before.saturating_sub(1).min(messages.len()));
        let entries = (end.saturating_sub(limit.get())..end).map(|index| {
            let message = messages[index].clone();
            let origin = origins
                .get(&message.id)
                .expect("a state is made of its checkpoints' messages");
            TranscriptEntry {
                number: index + 1,
                run_id: origin.run_id,
                created_at: origin.created_at,
                message,
            }
        });
        Ok(entries.collect())
    }
}
