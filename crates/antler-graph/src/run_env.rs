//! The environment that the runtime gives to each run and background job.

use std::fmt;
use std::sync::Arc;

use antler_config::AppConfig;
use antler_model::Models;
use antler_protocol::{Owner, Requester};
use antler_sandbox::Sandbox;

/// A run's owner, configuration and services. It is cheap to clone.
#[derive(Clone)]
pub struct RunEnv {
    pub owner: Owner,
    /// The user that the project's own `auth.path` handler returned, if the project has such a handler.
    pub requester: Option<Arc<Requester>>,
    /// The configuration as it was when the run started, with the owner's own folders.
    pub config: Arc<AppConfig>,
    /// The workspaces of the owner's threads.
    pub sandbox: Sandbox,
    pub models: Models,
}

impl fmt::Debug for RunEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunEnv")
            .field("owner", &self.owner)
            .finish_non_exhaustive()
    }
}
