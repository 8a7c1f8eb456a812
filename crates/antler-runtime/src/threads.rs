//! Threads: creating, finding, changing, copying and deleting them.

use antler_protocol::{
    History, IfExists, JsonObject, Page, SortOrder, Thread, ThreadFilter, ThreadId, ThreadSort, Timestamp, TtlRequest,
    TtlStrategy,
};
use antler_sandbox::ThreadFiles;
use antler_storage::{NewThread, Signal, ThreadRecord};

use crate::{Result, Runtime, RuntimeError, StateUpdate};

#[derive(Debug, Default)]
pub struct ThreadSpec {
    pub thread_id: Option<ThreadId>,
    pub metadata: JsonObject,
    pub if_exists: IfExists,
    pub ttl: Option<TtlRequest>,
    /// The state updates that it starts with.
    pub updates: Vec<StateUpdate>,
}

#[derive(Debug, Default)]
pub struct ThreadQuery {
    pub filter: ThreadFilter,
    pub sort: ThreadSort,
    pub order: SortOrder,
    pub page: Page,
    /// Leaves `values` out, which saves reading each thread's history.
    pub without_values: bool,
}

impl Runtime {
    pub(crate) async fn create_thread(&self, seed: ThreadSpec) -> Result<Thread> {
        let thread_id = seed.thread_id.unwrap_or_else(ThreadId::generate);
        let mut history = History::default();
        for update in seed.updates {
            history = self.updated(history, thread_id, &seed.metadata, update)?;
        }
        let ttl = seed.ttl.or(self.settings.thread_expiry.default_ttl);
        let new = NewThread { thread_id, metadata: seed.metadata, ttl, history };
        self.with_values(self.storage.create_thread(new, seed.if_exists).await?).await
    }

    pub(crate) async fn thread(&self, thread_id: ThreadId) -> Result<Thread> {
        self.with_values(self.storage.thread(thread_id).await?).await
    }

    /// Merges the top-level keys of `metadata` into the thread's, and sets its time to live if one is given.
    pub(crate) async fn update_thread(
        &self,
        thread_id: ThreadId,
        metadata: JsonObject,
        ttl: Option<TtlRequest>,
    ) -> Result<Thread> {
        self.with_values(self.storage.update_thread(thread_id, metadata, ttl).await?).await
    }

    /// Gives an imported thread the dates that it had elsewhere.
    pub(crate) async fn backdate_thread(
        &self,
        thread_id: ThreadId,
        created: Timestamp,
        updated: Timestamp,
    ) -> Result<()> {
        Ok(self.storage.backdate_thread(thread_id, created, updated).await?)
    }

    /// [`Page::fetch_count`] matching threads.
    pub(crate) async fn search_threads(&self, query: &ThreadQuery) -> Result<Vec<Thread>> {
        let (sort, skip, take) = ((query.sort, query.order), query.page.offset as usize, query.page.fetch_count());
        let records = if query.filter.values.is_empty() {
            self.storage.search_threads(&query.filter, sort, skip, take).await?
        } else {
            self.matching_values(&query.filter, sort, skip + take).await?.into_iter().skip(skip).collect()
        };
        let mut threads = Vec::with_capacity(records.len());
        for record in records {
            threads.push(if query.without_values { record.thread } else { self.with_values(record).await? });
        }
        Ok(threads)
    }

    pub(crate) async fn count_threads(&self, filter: &ThreadFilter) -> Result<u64> {
        if filter.values.is_empty() {
            return Ok(self.storage.count_threads(filter).await?);
        }
        Ok(self.matching_values(filter, Default::default(), usize::MAX).await?.len() as u64)
    }

    /// A new thread with this one's metadata, history and files, and no runs.
    pub(crate) async fn copy_thread(&self, thread_id: ThreadId) -> Result<Thread> {
        self.run_to_completion(async move |runtime| {
            let source = runtime.storage.thread(thread_id).await?;
            let history = runtime.history_of(&source).await?;
            let (copy_id, ttl) = (ThreadId::generate(), runtime.settings.thread_expiry.default_ttl);
            let new = NewThread { thread_id: copy_id, metadata: source.thread.metadata, ttl, history };
            let files = runtime.files(copy_id)?;
            let copied = async {
                runtime.files(thread_id)?.copy_to(&files).await?;
                Ok(runtime.storage.create_thread(new, IfExists::Raise).await?)
            };
            match copied.await {
                Ok(record) => runtime.with_values(record).await,
                Err(cause) => {
                    if let Err(error) = files.remove().await {
                        tracing::warn!(%error, "the files of a copy that failed were left behind");
                    }
                    Err(cause)
                }
            }
        })
        .await
    }

    /// Deletes a thread with its runs, history and files. A run that is under way is stopped first.
    ///
    /// The files go even if the thread is not found: uploads need no thread, and a crash may have cut a deletion short.
    pub(crate) async fn delete_thread(&self, thread_id: ThreadId) -> Result<()> {
        self.run_to_completion(async move |runtime| {
            match runtime.storage.delete_thread(thread_id).await.map_err(RuntimeError::from) {
                missing @ Err(RuntimeError::NotFound(_)) => {
                    runtime.files(thread_id)?.remove().await?;
                    return missing;
                }
                deleted => deleted?,
            }
            runtime.storage.send(Signal::Deleted(thread_id, runtime.owner().digest()));
            for event_log in runtime.event_logs.of_thread(thread_id) {
                event_log.cancellation().cancel();
                event_log.end_unless_local();
                event_log.ending().await;
            }
            runtime.delete_thread_resources(thread_id).await
        })
        .await
    }

    /// Applies `strategy` to each of the threads that exists, and tells how many did.
    pub(crate) async fn prune_threads(&self, thread_ids: &[ThreadId], strategy: TtlStrategy) -> Result<usize> {
        let mut pruned = 0;
        for &thread_id in thread_ids {
            let outcome = match strategy {
                TtlStrategy::Delete => self.delete_thread(thread_id).await,
                TtlStrategy::KeepLatest => self.fold_history_if(thread_id, |_| true).await,
            };
            match outcome {
                Ok(()) => pruned += 1,
                Err(RuntimeError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(pruned)
    }

    /// Applies `strategy` to a thread that has expired, unless it has just been used.
    pub(crate) async fn expire_thread(&self, thread_id: ThreadId, strategy: TtlStrategy) -> Result<()> {
        match strategy {
            TtlStrategy::KeepLatest => self.fold_history_if(thread_id, Thread::has_expired).await,
            TtlStrategy::Delete if self.storage.delete_thread_if_expired(thread_id).await? => {
                self.storage.send(Signal::Deleted(thread_id, self.owner().digest()));
                self.delete_thread_resources(thread_id).await
            }
            TtlStrategy::Delete => Ok(()),
        }
    }

    /// Drops what a deleted thread has outside the database.
    pub(crate) async fn delete_thread_resources(&self, thread_id: ThreadId) -> Result<()> {
        self.histories.forget(thread_id);
        self.thread_notifier.close(thread_id, |watcher| watcher == self.owner());
        Ok(self.files(thread_id)?.remove().await?)
    }

    /// The write is refused if the thread has moved on since it was found `due`.
    async fn fold_history_if(&self, thread_id: ThreadId, due: fn(&Thread) -> bool) -> Result<()> {
        let record = self.storage.thread(thread_id).await?;
        if due(&record.thread)
            && let Some(folded) = self.history_of(&record).await?.folded_head()
        {
            self.storage.replace_history(thread_id, record.tip, folded.into()).await?;
        }
        Ok(())
    }

    /// The first `limit` threads that match. States are not indexed, so this replays each candidate.
    async fn matching_values(
        &self,
        filter: &ThreadFilter,
        sort: (ThreadSort, SortOrder),
        limit: usize,
    ) -> Result<Vec<ThreadRecord>> {
        let mut matching = Vec::new();
        for record in self.storage.search_threads(filter, sort, 0, usize::MAX).await? {
            if matching.len() == limit {
                break;
            }
            if self.history_of(&record).await?.head_state().matches(&filter.values) {
                matching.push(record);
            }
        }
        Ok(matching)
    }

    async fn with_values(&self, record: ThreadRecord) -> Result<Thread> {
        let history = self.history_of(&record).await?;
        Ok(Thread { values: history.head().map(|_| history.head_state().clone()), ..record.thread })
    }

    fn files(&self, thread_id: ThreadId) -> Result<ThreadFiles> {
        let sandbox = self.settings.sandbox.within(&self.config().paths.personal);
        sandbox.thread(&thread_id.to_string()).map_err(|error| RuntimeError::invalid("thread_id", error))
    }
}
