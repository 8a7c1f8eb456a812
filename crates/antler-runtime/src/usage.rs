//! Reading what runs and threads have spent on models.

use antler_protocol::{Run, ThreadId};
use antler_storage::UsageRecord;

use crate::{Result, Runtime};

impl Runtime {
    /// What each run of a thread, and each job on its behalf, had spent at its last commit.
    pub(crate) async fn usage_records(&self, thread_id: ThreadId) -> Result<Vec<UsageRecord>> {
        Ok(self.storage.usage_records(thread_id).await?)
    }

    pub(crate) async fn fill_in_usage(&self, thread_id: ThreadId, runs: &mut [Run]) -> Result<()> {
        let run_ids = Vec::from_iter(runs.iter().map(|run| run.run_id));
        let mut usage_records = self.storage.usage_by_run(thread_id, &run_ids).await?;
        for run in runs {
            run.usage = usage_records.remove(&run.run_id);
        }
        Ok(())
    }
}
