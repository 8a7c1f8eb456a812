//! Builds the configuration and the services that a run or a job gets, for its owner.

use std::sync::Arc;

use antler_config::{AppConfig, LiveConfig};
use antler_graph::RunEnv;
use antler_model::Models;
use antler_protocol::{Owner, Requester};
use antler_sandbox::Sandbox;

pub(crate) struct Environments {
    config: Arc<LiveConfig>,
    sandbox: Sandbox,
    models: Models,
}

impl Environments {
    pub(crate) fn new(config: Arc<LiveConfig>, sandbox: Sandbox, models: Models) -> Self {
        Self {
            config,
            sandbox,
            models,
        }
    }

    /// Returns the current configuration, with `paths.personal` set to the owner's folder. The default owner,
    /// called the operator, gets the configuration unchanged.
    pub(crate) fn config(&self, owner: &Owner) -> Arc<AppConfig> {
        let config = self.config.current();
        if owner.is_operator() {
            config
        } else {
            Arc::new(config.for_user(owner.name()))
        }
    }

    /// The current configuration, for settings that do not depend on the owner.
    pub(crate) fn shared_config(&self) -> Arc<AppConfig> {
        self.config.current()
    }

    pub(crate) fn max_recursion_limit(&self) -> u64 {
        self.config.current().max_recursion_limit.into()
    }

    /// Like [`Self::run_env`], but gives a user who was authenticated by the project's auth handler (`auth.path` in
    /// `langgraph.json`) their own custom agents and profile. Memory is turned off for such users, because they all
    /// share one owner, and so would share one memory.
    pub(crate) fn run_env_for(&self, owner: &Owner, requester: Option<&Requester>) -> RunEnv {
        let mut env = self.run_env(owner);
        env.requester = requester.cloned().map(Arc::new);
        if let Some(personal) = requester.and_then(Requester::personal_owner) {
            let mut config = env.config.for_user(personal.name());
            // The threads still belong to the shared owner, so their folders stay in that owner's location.
            config.paths.workspaces.clone_from(&env.config.paths.workspaces);
            config.memory.enabled = false;
            env.config = Arc::new(config);
        }
        env
    }

    /// The environment of a run or a job that starts now.
    pub(crate) fn run_env(&self, owner: &Owner) -> RunEnv {
        let config = self.config(owner);
        let sandbox = self.sandbox.with_base_folder(&config.paths.workspaces);
        RunEnv {
            owner: owner.clone(),
            requester: None,
            config,
            sandbox,
            models: self.models.clone(),
        }
    }
}
