//! Searching and counting threads.

use std::collections::HashSet;

use antler_protocol::{Page, SortOrder, Thread, ThreadFilter, ThreadSort};
use antler_storage::ThreadRecord;

use super::Threads;
use crate::Result;

#[derive(Debug, Default)]
pub struct ThreadQuery {
    pub filter: ThreadFilter,
    pub sort: ThreadSort,
    pub order: SortOrder,
    pub page: Page,
}

/// A thread that a search found. Its `values` are loaded separately, so that a page of long conversations never has to
/// be in memory at once.
pub struct FoundThread(ThreadRecord);

impl FoundThread {
    pub fn without_values(self) -> Thread {
        self.0.thread
    }

    pub async fn with_values(self, threads: &Threads) -> Result<Thread> {
        threads.with_values(self.0).await
    }
}

impl Threads {
    /// Returns up to [`Page::fetch_count`] matching threads.
    pub async fn search(&self, query: &ThreadQuery) -> Result<Vec<FoundThread>> {
        let sort = (query.sort, query.order);
        let skip = query.page.offset as usize;
        let take = query.page.fetch_count();
        let (threads, filter) = self.authorize_search(&query.filter).await?;
        let records = if filter.values.is_empty() {
            threads.storage.search_threads(&filter, sort, skip, take).await?
        } else {
            threads
                .search_by_values(&filter, sort, skip + take)
                .await?
                .into_iter()
                .skip(skip)
                .collect()
        };
        Ok(records.into_iter().map(FoundThread).collect())
    }

    pub async fn count(&self, filter: &ThreadFilter) -> Result<u64> {
        let (threads, filter) = self.authorize_search(filter).await?;
        if filter.values.is_empty() {
            return Ok(threads.storage.count_threads(&filter).await?);
        }
        Ok(threads
            .search_by_values(&filter, Default::default(), usize::MAX)
            .await?
            .len() as u64)
    }

    /// Returns the first `limit` threads that match. The database query excludes most threads that cannot match, and
    /// each remaining candidate's state is then rebuilt and compared.
    async fn search_by_values(
        &self,
        filter: &ThreadFilter,
        sort: (ThreadSort, SortOrder),
        limit: usize,
    ) -> Result<Vec<ThreadRecord>> {
        let mut matching = Vec::new();
        // A thread that is updated during the search can appear in two batches.
        let mut seen = HashSet::new();
        let mut skip = 0;
        let mut take = limit;
        loop {
            let candidates = self.storage.search_threads(filter, sort, skip, take).await?;
            let is_last_batch = candidates.len() < take;
            for record in candidates {
                if !seen.insert(record.thread.thread_id) {
                    continue;
                }
                let values = match self.hosted_values(&record.thread).await? {
                    Some(values) => values,
                    None => {
                        let history = self.histories.current_without_caching(&self.storage, &record).await?;
                        history.head_state().clone()
                    }
                };
                if values.matches(&filter.values) {
                    matching.push(record);
                }
                if matching.len() == limit {
                    return Ok(matching);
                }
            }
            if is_last_batch || take == 0 {
                return Ok(matching);
            }
            skip += take;
            take = take.saturating_mul(4);
        }
    }
}
