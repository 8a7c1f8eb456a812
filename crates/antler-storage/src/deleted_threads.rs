//! The record of deleted threads whose folders may still exist. A database trigger adds to it, so every deletion is
//! recorded, whichever statement made it.

use antler_protocol::{Owner, ThreadId, Timestamp};

use crate::sql::{Row, Sql};
use crate::{Result, Storage};

pub struct DeletedThread {
    pub owner: Owner,
    pub thread_id: ThreadId,
}

impl Storage {
    /// Returns up to `limit` threads, of any owner, that were deleted before `cutoff`.
    pub async fn threads_deleted_before(&self, cutoff: Timestamp, limit: u32) -> Result<Vec<DeletedThread>> {
        let select = Sql::new("SELECT * FROM deleted_threads WHERE deleted_at < $1 ORDER BY deleted_at LIMIT $2");
        let read = |row: Row| {
            Ok(DeletedThread {
                owner: row.owner()?,
                thread_id: row.id("thread_id", ThreadId)?,
            })
        };
        select.bind(cutoff).bind(limit).all(self, read).await
    }

    /// Removes the deletion records of these threads that are older than `cutoff`.
    pub async fn forget_deleted_threads(&self, threads: &[DeletedThread], cutoff: Timestamp) -> Result<()> {
        let delete = Sql::new("DELETE FROM deleted_threads WHERE deleted_at < $1 AND thread_id").bind(cutoff);
        let ids = Vec::from_iter(threads.iter().map(|thread| thread.thread_id.0));
        self.write_one(delete.push_in(ids)).await.map(drop)
    }

    /// Whether any owner has a thread with this id.
    pub async fn thread_exists(&self, thread_id: ThreadId) -> Result<bool> {
        let select = Sql::new("SELECT 1 FROM threads WHERE thread_id = $1").bind(thread_id.0);
        Ok(select.optional(self).await?.is_some())
    }
}
