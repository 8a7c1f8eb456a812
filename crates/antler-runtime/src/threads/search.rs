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
    /// [`Page::fetch_count`] matching threads.
    pub async fn search(&self, query: &ThreadQuery) -> Result<Vec<FoundThread>> {
        let (sort, skip, take) = (
            (query.sort, query.order),
            query.page.offset as usize,
            query.page.fetch_count(),
        );
        let records = if query.filter.values.is_empty() {
            self.storage.search_threads(&query.filter, sort, skip, take).await?
        } else {
            self.matching_values(&query.filter, sort, skip + take)
                .await?
                .into_iter()
                .skip(skip)
                .collect()
        };
        Ok(records.into_iter().map(FoundThread).collect())
    }

    pub async fn count(&self, filter: &ThreadFilter) -> Result<u64> {
        if filter.values.is_empty() {
            return Ok(self.storage.count_threads(filter).await?);
        }
        Ok(self
            .matching_values(filter, Default::default(), usize::MAX)
            .await?
            .len() as u64)
    }

    /// Returns the first `limit` threads that match. The database rules out most others, and each remaining candidate's
    /// state is replayed.
    async fn matching_values(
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
            for record in candidates
                .into_iter()
                .filter(|record| seen.insert(record.thread.thread_id))
            {
                let history = self.histories.current_without_caching(&self.storage, &record).await?;
                if history.head_state().matches(&filter.values) {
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
