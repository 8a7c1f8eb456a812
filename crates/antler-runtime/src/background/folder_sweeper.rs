//! Removes the folders of threads that were deleted, or were never created.

use std::sync::Arc;
use std::time::Duration;

use antler_protocol::Timestamp;
use antler_sandbox::Sandbox;
use antler_storage::{DeletedThread, Storage, StorageError};

use crate::outage::log_failure;
use crate::tasks::Tasks;
use crate::threads::ThreadResources;
use crate::{Result, RuntimeError};

const INTERVAL: Duration = Duration::from_secs(10 * 60);
/// A deleted thread's run may write files for a few more seconds, so its folder is checked again after this long.
const DELETION_RECHECK_DELAY: Duration = Duration::from_secs(60);
/// How long uploads are kept if their thread has not been created.
const UPLOAD_RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const BATCH_SIZE: u32 = 256;

pub(crate) struct FolderSweeper {
    storage: Storage,
    sandbox: Sandbox,
    resources: Arc<ThreadResources>,
    tasks: Arc<Tasks>,
}

impl FolderSweeper {
    pub(crate) fn new(storage: Storage, sandbox: Sandbox, resources: Arc<ThreadResources>, tasks: Arc<Tasks>) -> Self {
        Self {
            storage,
            sandbox,
            resources,
            tasks,
        }
    }

    pub(crate) async fn sweep_folders(self) {
        let sweep = async || {
            log_failure("removing deleted threads' folders", self.sweep_deleted().await);
            log_failure("removing uploads without a thread", self.sweep_provisional().await);
            log_failure(
                "finishing interrupted removals",
                self.run_blocking(Sandbox::empty_trash).await,
            );
        };
        while self.tasks.draining().run_until_cancelled(sweep()).await.is_some() {
            if !self.tasks.sleep(INTERVAL).await {
                return;
            }
        }
    }

    async fn sweep_deleted(&self) -> Result<()> {
        let cutoff = Timestamp::now().minus(DELETION_RECHECK_DELAY);
        loop {
            let deleted = self.storage.threads_deleted_before(cutoff, BATCH_SIZE).await?;
            if deleted.is_empty() {
                return Ok(());
            }
            for DeletedThread { owner, thread_id } in &deleted {
                let files = self.resources.files(owner, *thread_id)?;
                // The id may be in use again: by a new thread, or by an upload to a thread that is not created yet.
                // `provisional_age` is `None` only if there is no such upload.
                if !self.storage.thread_exists(*thread_id).await?
                    && let Ok(None) = files.provisional_age().await
                    && let Err(error) = files.remove().await
                {
                    tracing::warn!(%error, %thread_id, "a deleted thread's files were left behind");
                }
            }
            self.storage.forget_deleted_threads(&deleted, cutoff).await?;
        }
    }

    /// Checks the provisional folders, which are those that an upload created before their thread existed.
    async fn sweep_provisional(&self) -> Result<()> {
        for (name, files) in self.run_blocking(Sandbox::provisional_threads).await? {
            let Ok(thread_id) = name.parse() else { continue };
            if self.storage.thread_exists(thread_id).await? {
                files.clear_provisional_marker().await?;
            } else if files.provisional_age().await?.is_some_and(|age| age > UPLOAD_RETENTION) {
                tracing::info!(%thread_id, "removing uploads whose thread was never created");
                files.remove().await?;
            }
        }
        Ok(())
    }

    async fn run_blocking<T: Send + 'static>(&self, operation: fn(&Sandbox) -> std::io::Result<T>) -> Result<T> {
        let sandbox = self.sandbox.clone();
        let result = tokio::task::spawn_blocking(move || operation(&sandbox))
            .await
            .map_err(StorageError::from)?;
        result.map_err(|error| RuntimeError::Internal(format!("the threads' folders: {error}")))
    }
}
