//! The operations that are specific to threads whose graph is hosted.

use antler_protocol::{CheckpointSelector, JsonObject, State, Thread, ThreadId, Timestamp};
use serde_json::Value;

use super::{ThreadSpec, Threads};
use crate::graphs::Executor;
use crate::{HostedThread, Result};

impl Threads {
    /// Returns the handle on a thread's state if its graph is hosted, and otherwise `None`.
    pub async fn hosted(&self, thread_id: ThreadId) -> Result<Option<HostedThread>> {
        if !self.graphs.has_hosted() {
            return Ok(None);
        }
        let thread = self.storage.thread(thread_id).await?.thread;
        let Some(graph_id) = self.graphs.id_for_thread(&thread.metadata) else {
            return Ok(None);
        };
        let Some(host) = self.graphs.host(graph_id) else {
            return Ok(None);
        };
        let graph = (graph_id, host);
        let storage = self.storage.clone();
        let hosted = HostedThread::new(self.clone(), storage, self.hub.clone(), &self.policy, graph, &thread);
        hosted.await.map(Some)
    }

    /// Creates a thread that starts with `supersteps`, in the format of [`HostedThread::update`]. If the graph rejects
    /// them, the new thread is deleted.
    pub async fn create_hosted(&self, spec: ThreadSpec, supersteps: Value) -> Result<Thread> {
        let threads = self.clone();
        let create = async move {
            let began = Timestamp::now();
            let thread = threads.create(spec).await?;
            let thread_id = thread.thread_id;
            // With `if_exists: do_nothing`, `create` may return an existing thread, which must be left unchanged.
            let existed = thread.created_at < began || thread.values.is_some();
            if existed {
                return Ok(thread);
            }
            let Some(hosted) = threads.hosted(thread_id).await? else {
                return Ok(thread);
            };
            if let Err(error) = hosted.update(&CheckpointSelector::default(), supersteps).await {
                threads.delete(thread_id).await?;
                return Err(error);
            }
            threads.get(thread_id).await
        };
        self.tasks.run_to_completion(create).await
    }

    /// Whether a thread with this metadata has a hosted graph.
    pub fn is_hosted(&self, metadata: &JsonObject) -> bool {
        let graph_id = self.graphs.id_for_thread(metadata);
        graph_id.is_some_and(|id| self.graphs.host(id).is_some())
    }

    /// The values that a hosted graph stored for the thread, even if that graph is no longer served. Returns `None` if
    /// the thread's graph is now a native one, or if this server has no hosted graph at all.
    pub(super) async fn hosted_values(&self, thread: &Thread) -> Result<Option<State>> {
        let graph_id = self.graphs.id_for_thread(&thread.metadata);
        let is_native = graph_id.is_some_and(|id| matches!(self.graphs.executor(id), Ok(Executor::Native(_))));
        if is_native || !self.graphs.has_hosted() {
            return Ok(None);
        }
        Ok(self.storage.hosted_values(thread.thread_id).await?)
    }
}
