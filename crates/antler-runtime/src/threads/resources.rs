//! A thread's resources outside the database: its files, its cached history and its subscribers.

use std::sync::Arc;

use antler_protocol::{Owner, ThreadId};
use antler_sandbox::Workspace;

use crate::environments::Environments;
use crate::histories::Histories;
use crate::hub::EventHub;
use crate::{Result, RuntimeError};

pub(crate) struct ThreadResources {
    environments: Arc<Environments>,
    histories: Arc<Histories>,
    hub: Arc<EventHub>,
}

impl ThreadResources {
    pub(crate) fn new(environments: Arc<Environments>, histories: Arc<Histories>, hub: Arc<EventHub>) -> Self {
        Self {
            environments,
            histories,
            hub,
        }
    }

    pub(crate) fn files(&self, owner: &Owner, thread_id: ThreadId) -> Result<Workspace> {
        let sandbox = self.environments.run_env(owner).sandbox;
        sandbox
            .thread(&thread_id.to_string())
            .map_err(|error| RuntimeError::invalid("thread_id", error))
    }

    /// Deletes the resources of a thread that is no longer in the database.
    pub(crate) async fn delete(&self, owner: &Owner, thread_id: ThreadId) -> Result<()> {
        self.histories.remove(thread_id);
        self.hub.close_thread(owner, thread_id);
        Ok(self.files(owner, thread_id)?.remove().await?)
    }
}
