//! Reads threads' histories through a cache, so that a turn neither parses nor copies earlier messages.

use std::sync::Arc;

use antler_protocol::{History, ThreadId, ThreadStatus};
use antler_storage::{Storage, ThreadRecord, Tip};
use lru::LruCache;
use parking_lot::Mutex;

use crate::Result;
use crate::hub::EventHub;
use crate::memory_size::{ENTRY_OVERHEAD, update_size};

/// The approximate memory that the cache may take. The most recently used history is never evicted, whatever its size.
const MAX_CACHE_BYTES: usize = 32 << 20;

pub(crate) struct Histories {
    cache: HistoryCache,
    hub: Arc<EventHub>,
}

impl Histories {
    pub(crate) fn new(hub: Arc<EventHub>) -> Self {
        Self {
            cache: HistoryCache::default(),
            hub,
        }
    }

    /// Returns the history as clients have seen it, including the unsaved checkpoints of a run in this process.
    pub(crate) async fn current(&self, storage: &Storage, record: &ThreadRecord) -> Result<History> {
        match self.local_run_history(storage, record) {
            Some(history) => Ok(history),
            None => self.stored(storage, record.thread.thread_id, record.tip).await,
        }
    }

    /// Like [`Self::current`], but does not add to the cache, so that a scan of many threads does not evict the
    /// histories in use.
    pub(crate) async fn current_without_caching(&self, storage: &Storage, record: &ThreadRecord) -> Result<History> {
        let thread_id = record.thread.thread_id;
        if let Some(history) = self.local_run_history(storage, record) {
            return Ok(history);
        }
        let cached = self.cache.peek(thread_id).unwrap_or_default();
        if Tip::from_history(&cached) == record.tip {
            Ok(cached)
        } else {
            Ok(storage.history(thread_id, &cached).await?)
        }
    }

    /// Returns the history that the database holds. It ends at `tip`, unless the thread has changed since `tip` was
    /// read.
    pub(crate) async fn stored(&self, storage: &Storage, thread_id: ThreadId, tip: Option<Tip>) -> Result<History> {
        let Some(tip) = tip else { return Ok(History::default()) };
        // A cached history is used only if it ends at the stored tip, so another process's change cannot be missed.
        let cached = self.cache.get(thread_id).unwrap_or_default();
        if Tip::from_history(&cached) == Some(tip) {
            return Ok(cached);
        }
        let history = storage.history(thread_id, &cached).await?;
        self.cache.put(thread_id, history.clone());
        Ok(history)
    }

    /// Caches a history that has just been saved.
    pub(crate) fn insert(&self, thread_id: ThreadId, history: History) {
        self.cache.put(thread_id, history);
    }

    pub(crate) fn remove(&self, thread_id: ThreadId) {
        self.cache.remove(thread_id);
    }

    fn local_run_history(&self, storage: &Storage, record: &ThreadRecord) -> Option<History> {
        if record.thread.status != ThreadStatus::Busy {
            return None;
        }
        Some(self.hub.recorder(storage.owner(), record.thread.thread_id)?.history())
    }
}

struct HistoryCache(Mutex<CachedHistories>);

struct CachedHistories {
    by_recency: LruCache<ThreadId, CacheEntry>,
    total_bytes: usize,
}

struct CacheEntry {
    history: History,
    /// The approximate memory that the history takes.
    bytes: usize,
}

impl Default for HistoryCache {
    fn default() -> Self {
        Self(Mutex::new(CachedHistories {
            by_recency: LruCache::unbounded(),
            total_bytes: 0,
        }))
    }
}

impl HistoryCache {
    fn get(&self, thread_id: ThreadId) -> Option<History> {
        self.0
            .lock()
            .by_recency
            .get(&thread_id)
            .map(|entry| entry.history.clone())
    }

    /// Like [`Self::get`], but does not update the LRU order.
    fn peek(&self, thread_id: ThreadId) -> Option<History> {
        self.0
            .lock()
            .by_recency
            .peek(&thread_id)
            .map(|entry| entry.history.clone())
    }

    fn put(&self, thread_id: ThreadId, history: History) {
        let (prefix_len, prefix_bytes) = self.cached_prefix(thread_id, &history).unwrap_or((0, ENTRY_OVERHEAD));
        let added = history.checkpoints()[prefix_len..]
            .iter()
            .map(|checkpoint| ENTRY_OVERHEAD + update_size(&checkpoint.update));
        let bytes = prefix_bytes + added.sum::<usize>();
        let mut entries = self.0.lock();
        entries.total_bytes += bytes;
        if let Some(replaced) = entries.by_recency.put(thread_id, CacheEntry { history, bytes }) {
            entries.total_bytes -= replaced.bytes;
        }
        while entries.total_bytes > MAX_CACHE_BYTES && entries.by_recency.len() > 1 {
            if let Some((_, evicted)) = entries.by_recency.pop_lru() {
                entries.total_bytes -= evicted.bytes;
            }
        }
    }

    /// Returns the length and the approximate size in bytes of the thread's cached history, if it is a prefix of
    /// `history`. Only the checkpoints after that prefix then need to be measured.
    fn cached_prefix(&self, thread_id: ThreadId, history: &History) -> Option<(usize, usize)> {
        let entries = self.0.lock();
        let cached = entries.by_recency.peek(&thread_id)?;
        let cached_head = cached.history.head()?;
        let length = cached.history.checkpoints().len();
        let is_prefix = Arc::ptr_eq(cached_head, history.checkpoints().get(length - 1)?);
        is_prefix.then_some((length, cached.bytes))
    }

    fn remove(&self, thread_id: ThreadId) {
        let mut entries = self.0.lock();
        if let Some(removed) = entries.by_recency.pop(&thread_id) {
            entries.total_bytes -= removed.bytes;
        }
    }
}
