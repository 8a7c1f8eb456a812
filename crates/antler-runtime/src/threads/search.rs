//! Searching and counting threads.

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
        let (sort, skip, take) = ((query.sort, query.order), query.page.offset as usize, query.page.fetch_count());
        let records = if query.filter.values.is_empty() {
            self.storage.search_threads(&query.filter, sort, skip, take).await?
        } else {
            self.matching_values(&query.filter, sort, skip + take).await?.into_iter().skip(skip).collect()
        };
        Ok(records.into_iter().map(FoundThread).collect())
    }

    pub async fn count(&self, filter: &ThreadFilter) -> Result<u64> {
        if filter.values.is_empty() {
            return Ok(self.storage.count_threads(filter).await?);
        }
        Ok(self.matching_values(filter, Default::default(), usize::MAX).await?.len() as u64)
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
}
