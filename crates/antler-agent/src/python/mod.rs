//! The user's own Python tools, chat models and middleware, which `config.yaml` names. They run in the project's
//! worker, outside the sandbox.

mod exchange;
mod middleware;
mod model;
mod tool;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use antler_config::{AppConfig, MiddlewareConfig, Provider};
use antler_graph::{RunConfig, RunEnv};
use antler_host::{Host, HostError, Scope};
use exchange::Caller;
use middleware::{MiddlewareDescription, PythonMiddleware};
pub(crate) use model::PythonModel;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tool::{PythonTool, ToolDescription};

use crate::Additions;

const IMPORT_TIMEOUT: Duration = Duration::from_secs(120);

/// Imports each Python entry of `config.yaml` once, and caches its description or its failure.
pub(crate) struct Python {
    host: Host,
    /// The descriptions, keyed by [`Host::generation`] and the entry. `None` marks an entry that failed to import, and
    /// whose warning has already been reported.
    descriptions: Mutex<HashMap<(u64, String), Option<Value>>>,
}

/// One Python entry of `config.yaml`, and the warning to give if it cannot be imported.
struct Entry {
    method: &'static str,
    params: Value,
    failure_warning: String,
}

impl Entry {
    fn tool(name: &str, import_path: &str) -> Self {
        Self {
            method: "tools.describe",
            params: json!({"use": import_path}),
            failure_warning: format!("Antler cannot run `{import_path}`, so the tool `{name}` is left out"),
        }
    }

    fn middleware(config: &MiddlewareConfig) -> Self {
        Self {
            method: "middleware.describe",
            params: json!({"use": config.class, "arguments": config.arguments.expose()}),
            failure_warning: format!("Antler cannot run `{}`, so that middleware is left out", config.class),
        }
    }

    fn model(name: &str, class: &str) -> Self {
        Self {
            method: "models.describe",
            params: json!({"use": class}),
            failure_warning: format!("Antler cannot run `{class}`, so runs on `{name}` will fail"),
        }
    }
}

impl Python {
    pub(crate) fn new(host: Host) -> Self {
        Self {
            host,
            descriptions: Mutex::default(),
        }
    }

    /// Imports every entry of `config`, and returns a warning for each that fails for the first time. Python is
    /// stopped again if nothing needs it.
    pub(crate) async fn check(&self, config: &AppConfig) -> Vec<String> {
        let tools = config
            .tools
            .iter()
            .filter_map(|tool| Some(Entry::tool(&tool.name, tool.python_import_path()?)));
        let models = config.models.iter().filter_map(|model| match &model.provider {
            Provider::Python(class) => Some(Entry::model(&model.name, class)),
            _ => None,
        });
        let entries = Vec::from_iter(
            tools
                .chain(models)
                .chain(config.middlewares.iter().map(Entry::middleware)),
        );
        let mut warnings = Vec::new();
        for entry in &entries {
            warnings.extend(self.import(entry).await.err());
        }
        let every_import_failed = warnings.len() == entries.len();
        if every_import_failed && !self.host.project().is_in_use() {
            self.host.unload();
        }
        warnings
    }

    /// Adds the Python tools and middleware of one run.
    pub(crate) async fn add_to(&self, additions: &mut Additions, env: &RunEnv, run: &RunConfig) {
        let caller = || Caller {
            host: self.host.clone(),
            scope: Scope::new(&env.owner, env.requester.clone()),
            options: run.options(),
        };
        for tool in &env.config.tools {
            let Some(import_path) = tool.python_import_path() else {
                continue;
            };
            if let Some(description) = self
                .describe::<ToolDescription>(&Entry::tool(&tool.name, import_path))
                .await
            {
                additions.python_tools.insert(
                    import_path.to_owned(),
                    Arc::new(PythonTool::new(caller(), import_path, description)),
                );
            }
        }
        for entry in env.config.middlewares.iter().map(Entry::middleware) {
            if let Some(description) = self.describe::<MiddlewareDescription>(&entry).await {
                additions
                    .middleware
                    .push(Arc::new(PythonMiddleware::new(caller(), entry.params, description)));
            }
        }
    }

    async fn describe<T: DeserializeOwned>(&self, entry: &Entry) -> Option<T> {
        match self.import(entry).await {
            Ok(description) => serde_json::from_value(description?).ok(),
            Err(warning) => {
                tracing::warn!("{warning}");
                None
            }
        }
    }

    /// Returns the entry's description. A failed import gives its warning as the error, and `Ok(None)` once that
    /// failure is cached.
    async fn import(&self, entry: &Entry) -> Result<Option<Value>, String> {
        let current_generation = self.host.generation();
        let key = (current_generation, format!("{} {}", entry.method, entry.params));
        let mut descriptions = self.descriptions.lock().await;
        if let Some(known) = descriptions.get(&key) {
            return Ok(known.clone());
        }
        let answer = tokio::time::timeout(IMPORT_TIMEOUT, self.host.request(entry.method, &entry.params)).await;
        let timed_out = || HostError::CannotStart(format!("its import took over {} seconds", IMPORT_TIMEOUT.as_secs()));
        let answer = answer.unwrap_or_else(|_| Err(timed_out()));
        let description = answer.and_then(|answer| answer.json::<Value>());
        // A worker's death does not show that the entry is broken, so that result is not cached.
        if !matches!(description, Err(HostError::Died)) {
            descriptions.retain(|(generation, _), _| *generation == current_generation);
            descriptions.insert(key, description.as_ref().ok().cloned());
        }
        description
            .map(Some)
            .map_err(|error| format!("{}: {error}", entry.failure_warning))
    }
}
