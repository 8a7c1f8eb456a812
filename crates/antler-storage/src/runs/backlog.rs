//! Counts the unfinished runs of all processes.

use crate::sql::Sql;
use crate::{Result, Storage};

#[derive(Clone, Copy, Debug)]
pub struct Backlog {
    pub pending: i64,
    pub running: i64,
}

impl Storage {
    /// Counts the pending and running runs. Each count reads a partial index, so its cost does not grow with the number
    /// of finished runs.
    pub async fn backlog(&self) -> Result<Backlog> {
        let select = Sql::new(
            "SELECT (SELECT count(*) FROM runs WHERE status = 'pending') AS pending,
                    (SELECT count(*) FROM runs WHERE status = 'running') AS running",
        );
        let row = select.one(self).await?;
        Ok(Backlog {
            pending: row.get("pending")?,
            running: row.get("running")?,
        })
    }
}
