//! Threads: creating, finding, changing, copying and deleting them.

mod access;
mod deletion;
mod fork;
mod hosted;
mod resources;
mod search;
mod state;
mod subscription;

use std::sync::Arc;

pub use access::ThreadAction;
use antler_protocol::{History, IfExists, JsonObject, Thread, ThreadId, Timestamp, TtlRequest};
use antler_storage::{NewThread, Storage, ThreadRecord, UsageRecord};
pub use fork::ThreadFork;
pub(crate) use resources::ThreadResources;
pub use search::{FoundThread, ThreadQuery};
use serde_json::json;
pub use state::{HistoryQuery, StateUpdate};
pub use subscription::ThreadSubscription;

use crate::Result;
use crate::graphs::Graphs;
use crate::histories::Histories;
use crate::hub::EventHub;
use crate::policy::Policy;
use crate::tasks::Tasks;

#[derive(Debug, Default)]
pub struct ThreadSpec {
    pub thread_id: Option<ThreadId>,
    pub metadata: JsonObject,
    pub if_exists: IfExists,
    pub ttl: Option<TtlRequest>,
    /// The state updates that the new thread starts with.
    pub updates: Vec<StateUpdate>,
}

/// What a derived thread gets from its source, besides the history that it is created with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CopyScope {
    Nothing,
    Files,
    FilesAndHostedCheckpoints,
}

/// One owner's threads.
#[derive(Clone)]
pub struct Threads {
    storage: Storage,
    policy: Policy,
    graphs: Arc<Graphs>,
    histories: Arc<Histories>,
    hub: Arc<EventHub>,
    resources: Arc<ThreadResources>,
    tasks: Arc<Tasks>,
    default_ttl: Option<TtlRequest>,
}

impl Threads {
    pub(crate) fn new(
        storage: Storage,
        graphs: Arc<Graphs>,
        histories: Arc<Histories>,
        hub: Arc<EventHub>,
        resources: Arc<ThreadResources>,
        tasks: Arc<Tasks>,
        default_ttl: Option<TtlRequest>,
    ) -> Self {
        Self {
            storage,
            policy: Policy::default(),
            graphs,
            histories,
            hub,
            resources,
            tasks,
            default_ttl,
        }
    }

    /// Returns a copy of this handle that acts for the owner of `storage` and the client of `policy`.
    pub(crate) fn for_client(&self, storage: Storage, policy: Policy) -> Self {
        Self {
            storage,
            policy,
            ..self.clone()
        }
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    pub async fn create(&self, mut spec: ThreadSpec) -> Result<Thread> {
        let thread_id = spec.thread_id.unwrap_or_else(ThreadId::generate);
        let value = || json!({"thread_id": thread_id, "if_exists": spec.if_exists});
        let access = self
            .policy
            .authorize_metadata("threads", "create", value, &mut spec.metadata)
            .await?;
        let mut history = History::default();
        for update in spec.updates {
            history = self.apply_update(history, thread_id, &spec.metadata, update)?;
        }
        let ttl = spec.ttl.or(self.default_ttl);
        let new = NewThread {
            thread_id,
            metadata: spec.metadata,
            ttl,
            history,
        };
        self.with_values(self.storage.filtered(access).create_thread(new, spec.if_exists).await?)
            .await
    }

    pub async fn get(&self, thread_id: ThreadId) -> Result<Thread> {
        self.with_values(self.storage.thread(thread_id).await?).await
    }

    /// Merges the top-level keys of `metadata` into the thread's, and sets its time to live if one is given.
    pub async fn update(
        &self,
        thread_id: ThreadId,
        mut metadata: JsonObject,
        ttl: Option<TtlRequest>,
    ) -> Result<Thread> {
        let value = || json!({"thread_id": thread_id});
        let access = self
            .policy
            .authorize_metadata("threads", "update", value, &mut metadata)
            .await?;
        self.with_values(
            self.storage
                .filtered(access)
                .update_thread(thread_id, metadata, ttl)
                .await?,
        )
        .await
    }

    /// Gives an imported thread the dates that it had on the source server.
    pub async fn backdate(&self, thread_id: ThreadId, created: Timestamp, updated: Timestamp) -> Result<()> {
        Ok(self.storage.backdate_thread(thread_id, created, updated).await?)
    }

    /// Creates a thread with this one's metadata, history and files, and no runs.
    pub async fn copy(&self, thread_id: ThreadId) -> Result<Thread> {
        let source = self.storage.thread(thread_id).await?;
        let new = NewThread {
            thread_id: ThreadId::generate(),
            history: self.history_of(&source).await?,
            metadata: source.thread.metadata,
            ttl: self.default_ttl,
        };
        self.tasks
            .run_to_completion(
                self.clone()
                    .create_from(thread_id, new, CopyScope::FilesAndHostedCheckpoints),
            )
            .await
    }

    /// Returns the usage of each of a thread's runs and jobs, as of their last commits.
    pub async fn usage_records(&self, thread_id: ThreadId) -> Result<Vec<UsageRecord>> {
        Ok(self.storage.usage_records(thread_id).await?)
    }

    /// The time to live of threads that are created without one.
    pub(crate) fn default_ttl(&self) -> Option<TtlRequest> {
        self.default_ttl
    }

    /// Creates a thread that is derived from the thread `source_id`.
    async fn create_from(self, source_id: ThreadId, mut new: NewThread, copy_scope: CopyScope) -> Result<Thread> {
        let thread_id = new.thread_id;
        let value = || json!({"thread_id": thread_id, "if_exists": IfExists::Raise});
        self.policy
            .authorize_metadata("threads", "create", value, &mut new.metadata)
            .await?;
        let files = self.resources.files(self.storage.owner(), thread_id)?;
        let created = async {
            if copy_scope != CopyScope::Nothing {
                let source = self.resources.files(self.storage.owner(), source_id)?;
                source.copy_to(&files).await?;
            }
            self.storage.create_thread(new, IfExists::Raise).await?;
            if copy_scope == CopyScope::FilesAndHostedCheckpoints
                && let Err(error) = self.storage.copy_hosted(source_id, thread_id).await
            {
                self.storage.delete_thread(thread_id).await?;
                return Err(error.into());
            }
            Ok(self.storage.thread(thread_id).await?)
        };
        match created.await {
            Ok(record) => {
                files.clear_provisional_marker().await?;
                self.with_values(record).await
            }
            Err(cause) => {
                if let Err(error) = files.remove().await {
                    tracing::warn!(%error, "the files of a failed thread copy were left behind");
                }
                Err(cause)
            }
        }
    }

    async fn history_of(&self, record: &ThreadRecord) -> Result<History> {
        self.histories.current(&self.storage, record).await
    }

    async fn with_values(&self, record: ThreadRecord) -> Result<Thread> {
        if let values @ Some(_) = self.hosted_values(&record.thread).await? {
            return Ok(Thread {
                values,
                ..record.thread
            });
        }
        let history = self.history_of(&record).await?;
        let values = if history.head().is_some() {
            Some(history.head_state().clone())
        } else {
            None
        };
        Ok(Thread {
            values,
            ..record.thread
        })
    }
}
