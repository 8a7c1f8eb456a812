//! Applies the project's auth handlers to requests for threads.

use antler_protocol::{ThreadFilter, ThreadId};
use serde_json::json;

use super::Threads;
use crate::Result;

/// The actions on an existing thread, as the handlers name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadAction {
    Read,
    Update,
    Delete,
}

impl Threads {
    /// Fails unless the handlers allow the action. A thread that their filter excludes is reported as not found.
    ///
    /// The methods that take a single thread's id do not call this themselves. Their caller must, so that the handlers
    /// are asked only once for each request.
    pub async fn authorize(&self, thread_id: ThreadId, action: ThreadAction) -> Result<()> {
        if !self.policy.has_handlers() {
            return Ok(());
        }
        let (action, value) = match action {
            ThreadAction::Read => ("read", json!({"thread_id": thread_id})),
            ThreadAction::Update => ("update", json!({"thread_id": thread_id, "metadata": {}})),
            ThreadAction::Delete => ("delete", json!({"thread_id": thread_id})),
        };
        let filter = self.policy.filter("threads", action, value).await?;
        Ok(self.storage.filtered(filter).thread(thread_id).await.map(drop)?)
    }

    /// Returns a `Threads` that is limited to the threads that the auth handlers allow, and a copy of `filter` with any
    /// changes that the handlers made to its `metadata`.
    pub(super) async fn authorize_search(&self, filter: &ThreadFilter) -> Result<(Self, ThreadFilter)> {
        let mut authorized_filter = filter.clone();
        let value = || json!({"values": filter.values, "status": filter.status, "ids": filter.ids});
        let access = self
            .policy
            .authorize_metadata("threads", "search", value, &mut authorized_filter.metadata)
            .await?;
        let threads = Self {
            storage: self.storage.filtered(access),
            ..self.clone()
        };
        Ok((threads, authorized_filter))
    }
}
