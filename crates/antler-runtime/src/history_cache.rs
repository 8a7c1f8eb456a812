//! Recent threads' histories, kept so that a turn parses and copies nothing old.

use std::sync::Arc;

use antler_protocol::{History, ThreadId, ThreadStatus};
use antler_storage::{ThreadRecord, Tip};
use lru::LruCache;
use parking_lot::Mutex;

use crate::memory_size::{ENTRY_OVERHEAD, update_size};
use crate::{Result, Runtime};

/// Roughly the memory that the cache may take. The history used last stays, whatever its size.
const BUDGET: usize = 32 << 20;

pub(crate) struct HistoryCache(Mutex<Entries>);

struct Entries {
    by_recency: LruCache<ThreadId, (History, usize)>,
    weight: usize,
}

impl Default for HistoryCache {
    fn default() -> Self {
        Self(Mutex::new(Entries { by_recency: LruCache::unbounded(), weight: 0 }))
    }
}

impl HistoryCache {
    fn get(&self, thread_id: ThreadId) -> Option<History> {
        self.0.lock().by_recency.get(&thread_id).map(|(history, _)| history.clone())
    }

    pub(crate) fn put(&self, thread_id: ThreadId, history: History) {
        let (weighed, weight_so_far) = self.weighed_part(thread_id, &history).unwrap_or((0, ENTRY_OVERHEAD));
        let added =
            history.checkpoints()[weighed..].iter().map(|checkpoint| ENTRY_OVERHEAD + update_size(&checkpoint.update));
        let weight = weight_so_far + added.sum::<usize>();
        let mut entries = self.0.lock();
        entries.weight += weight;
        entries.weight -= entries.by_recency.put(thread_id, (history, weight)).map_or(0, |(_, old)| old);
        while entries.weight > BUDGET && entries.by_recency.len() > 1 {
            entries.weight -= entries.by_recency.pop_lru().map_or(0, |(_, (_, old))| old);
        }
    }

    /// The length and weight of the thread's entry, if `history` begins with that.
    fn weighed_part(&self, thread_id: ThreadId, history: &History) -> Option<(usize, usize)> {
        let entries = self.0.lock();
        let (cached, weight) = entries.by_recency.peek(&thread_id)?;
        let length = cached.checkpoints().len();
        Arc::ptr_eq(cached.head()?, history.checkpoints().get(length - 1)?).then_some((length, *weight))
    }

    pub(crate) fn forget(&self, thread_id: ThreadId) {
        let mut entries = self.0.lock();
        entries.weight -= entries.by_recency.pop(&thread_id).map_or(0, |(_, old)| old);
    }
}

impl Runtime {
    /// The history that the database holds, which ends at `tip` or has just moved on.
    pub(crate) async fn stored_history(&self, thread_id: ThreadId, tip: Option<Tip>) -> Result<History> {
        let Some(tip) = tip else { return Ok(History::default()) };
        // An entry counts only if it ends where the database says, so no change, by any process, can be missed.
        let cached = self.histories.get(thread_id).unwrap_or_default();
        if Tip::from_history(&cached) == Some(tip) {
            return Ok(cached);
        }
        let history = self.storage.history(thread_id, &cached).await?;
        self.histories.put(thread_id, history.clone());
        Ok(history)
    }

    /// The history as clients have been told of it: with the steps of a live run that are on their way to the disk.
    pub(crate) async fn history_of(&self, record: &ThreadRecord) -> Result<History> {
        let thread_id = record.thread.thread_id;
        match self.live_run(thread_id).filter(|_| record.thread.status == ThreadStatus::Busy) {
            Some(recorder) => Ok(recorder.history()),
            None => self.stored_history(thread_id, record.tip).await,
        }
    }
}
