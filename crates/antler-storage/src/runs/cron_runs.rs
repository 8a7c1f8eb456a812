//! Finds the runs that a cron has started, on any thread.
//!
//! Such a run has the idempotency key `cron/CRON_ID/RUN_ID`, so the index of those keys finds them. A client's key
//! cannot look like this, because it is stored with a prefix: a thread's id, or just a slash.

use antler_protocol::{Cron, CronId, Limit, Run, RunId};

use crate::sql::Sql;
use crate::{Result, Storage, crons};

/// A cron and its runs, read from one database snapshot.
#[derive(Debug)]
pub struct CronRuns {
    pub cron: Cron,
    /// The cron's most recent runs, newest first.
    pub latest: Vec<Run>,
    /// How many of the cron's runs still exist.
    pub total: u64,
}

impl CronRuns {
    /// Returns the idempotency key that links a run to its cron.
    pub fn key(cron_id: CronId, run_id: RunId) -> String {
        format!("cron/{cron_id}/{run_id}")
    }
}

impl Storage {
    pub async fn cron_runs(&self, cron_id: CronId, limit: Limit) -> Result<CronRuns> {
        // The keys between `cron/CRON_ID/` and `cron/CRON_ID/z` cover all of the cron's runs, because a run's id starts
        // with a hex digit, which sorts before `z` in every collation.
        let matching = |columns: &str| {
            let select = format!(
                "SELECT {columns} FROM runs WHERE idempotency_key > $1 AND idempotency_key < $2 AND owner = $3"
            );
            Sql::new(select)
                .bind(format!("cron/{cron_id}/"))
                .bind(format!("cron/{cron_id}/z"))
                .bind(&self.owner)
        };
        // Run ids are UUIDv7, so the keys sort by creation time.
        let newest = matching("*").push(" ORDER BY idempotency_key DESC LIMIT ");
        let newest = newest.push_bind(limit.get() as i64);
        let count = matching("count(*) AS total");
        // Firing advances the cron and adds a run in one commit, so both must be read from one snapshot.
        self.abort_if_unavailable(async {
            let mut snapshot = self.begin_read().await?;
            let runs = CronRuns {
                cron: crons::get(&mut snapshot, self, cron_id).await?,
                latest: newest.all(&mut snapshot, |row| super::read(&row)).await?,
                total: count.one(&mut snapshot).await?.unsigned("total")?,
            };
            snapshot.close().await?;
            Ok(runs)
        })
        .await
    }
}
